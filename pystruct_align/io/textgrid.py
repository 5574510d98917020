"""Praat TextGrids."""

import re
from collections.abc import Sequence

from praatio.utilities import errors, textgrid_io

from .cues import Cue, only_timed


def format_textgrid(cues: Sequence[Cue], duration: float) -> str:
    # A tier cannot hold overlaps, which known times may have, so those go to further tiers.
    tiers: list[list[tuple[float, float, str]]] = [[]]
    for cue in only_timed(cues):
        free = next((tier for tier in tiers if not tier or tier[-1][1] <= cue.start), None)
        if free is None:
            tiers.append(free := [])
        free.append((float(cue.start), float(cue.end), cue.text))
    extent = {"xmin": 0, "xmax": float(max([duration] + [cue.end for cue in only_timed(cues)]))}
    grid = [
        {"class": "IntervalTier", "name": f"lines {n}" if n > 1 else "lines", "entries": entries, **extent}
        for n, entries in enumerate(tiers, 1)
    ]
    return textgrid_io.getTextgridAsStr({"tiers": grid, **extent}, "long_textgrid", includeBlankSpaces=True)


def parse_textgrid(text: str) -> list[Cue]:
    # praatio splits the file at "item [" and "intervals [" even inside a label, so hide those brackets.
    text = re.sub(r'"[^"]*"', lambda label: label[0].replace("[", "\0"), text.strip() + "\n")
    try:
        tiers = {
            (index, tier["name"]): [
                Cue(label.replace("\0", "[").replace("\n", " "), float(start), float(end))
                for start, end, label in tier["entries"]
            ]
            for index, tier in enumerate(textgrid_io.parseTextgridStr(text)["tiers"])
            if tier["class"] == "IntervalTier"
        }
    except (errors.PraatioException, ValueError, LookupError, TypeError, AttributeError):
        raise ValueError("not a whole TextGrid; save it from Praat as a text file") from None
    ours = [cues for (_, name), cues in tiers.items() if re.fullmatch(r"lines( \d+)?", name.lower())]
    used = [cues for cues in tiers.values() if cues]
    if not ours and len(used) > 1:
        names = ", ".join(repr(name) for _, name in tiers)
        raise ValueError(f"several tiers have text ({names}); rename the one with the script to 'lines'")
    return sorted((cue for cues in ours or used for cue in cues), key=lambda cue: cue.start)
