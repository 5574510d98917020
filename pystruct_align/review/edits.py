"""Finding the cues that the user changed in a result file, and only those."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from math import isclose, isnan
from pathlib import Path
from typing import NamedTuple

from ..io import FORMATS, Cue, TimesFile, format_cues, match_lines
from .history import Content

_SUBTITLES = {".srt": "srt", ".vtt": "vtt"}
_WORD = re.compile(r"[^\W\d]+")


class Edit(NamedTuple):
    """How one recording's cues differ from those that were written."""

    written: Sequence[Cue]
    changes: dict[int, Cue]  # by line
    outdated: Sequence[int] = ()  # known lines that the file has as they were in an older version

    @property
    def cues(self) -> list[Cue]:
        """What the file now holds. As in any result, what is known has a confidence of 1."""
        changed = {line: cue._replace(confidence=1.0) for line, cue in self.changes.items()}
        return [changed.get(line, cue) for line, cue in enumerate(self.written)]


def find_edits(path: Path, versions: Sequence[Content]) -> dict[str, Edit]:
    """Compare a file with its ``versions``, the latest first. Raises ValueError if more than times differ."""
    if path.name.endswith(FORMATS["chapters"].suffix):
        raise ValueError("chapters have only whole seconds, and no ends")
    file = TimesFile(path)
    if spare := file.spare_columns:
        raise ValueError(f"it has a column of your own, {spare[0][:40]!r}")
    if file.n_tiers > 1:
        raise ValueError("it has a tier or a column of your own")
    if file.recordings and set(file.recordings) != set(versions[0]):
        raise ValueError("it names other recordings than were written")
    since_latest = {}
    likeliest = {}
    for name, latest in versions[0].items():
        cues = file.cues(recording=name, script=[cue.text for cue in latest])
        if not cues:
            raise ValueError("it holds no lines")
        _check_is_plain(path, cues)
        since_latest[name] = _compare(cues, latest)
        older = [version[name] for version in versions[1:] if name in version]
        likeliest[name] = _likeliest_edit(cues, since_latest[name], older)
    # If one known line is all that differs in the whole file, it was set back on purpose.
    differing = [edit.written[line] for edit in since_latest.values() for line in edit.changes]
    return since_latest if [cue.confidence for cue in differing] == [1] else likeliest


def _check_is_plain(path: Path, cues: Sequence[Cue]) -> None:
    """Reading subtitles passes over their styling and their comments, which writing would then drop."""
    if format := _SUBTITLES.get(path.suffix):
        words = Counter(_WORD.findall(path.read_text("utf-8", "replace")))
        if words - Counter(_WORD.findall(format_cues(cues, format))):
            raise ValueError("it has styling or comments")


def _likeliest_edit(cues: Sequence[Cue], since_latest: Edit, older: Sequence[Sequence[Cue]]) -> Edit:
    """An editor that held an older version saves that one's guesses, which are no corrections either."""
    latest = since_latest.written
    edits = [since_latest]
    for written in older:
        if [cue.text for cue in written] == [cue.text for cue in latest]:
            with suppress(ValueError):
                edits.append(_compare(cues, written))
    known = {line for line, cue in enumerate(latest) if cue.confidence == 1}
    # Known lines only break ties, since the user may well have changed those again.
    best = min(edits, key=lambda edit: (len(edit.changes.keys() - known), len(edit.changes)))
    return best._replace(outdated=sorted((known & since_latest.changes.keys()) - best.changes.keys()))


def _compare(cues: Sequence[Cue], written: Sequence[Cue]) -> Edit:
    found = dict(zip(_lines_of(cues, written), cues, strict=True))
    # Some subtitle editors round every time to hundredths.
    is_coarse = all(isclose(time, round(time, 2), abs_tol=1e-9, rel_tol=0) for c in cues for time in c.times)
    tolerance = 0.0099 if is_coarse else 0.00099
    changes = {}
    for line, old in enumerate(written):
        new = found.get(line, Cue(old.text, missing=True))
        if new.text.split() != old.text.split():
            raise ValueError(f"the text {old.text[:80]!r} was changed, which belongs in the script")
        has_moved = _differ(new.start, old.start, tolerance) or _differ(new.end, old.end, tolerance)
        if has_moved or new.missing != old.missing:
            changes[line] = Cue(old.text, new.start, new.end, missing=new.missing)
    return Edit(written, changes)


def _lines_of(cues: Sequence[Cue], written: Sequence[Cue]) -> list[int]:
    """Most formats leave missing lines out, so their texts alone could stand for other repeats."""
    texts = [cue.text for cue in cues]
    timed = [line for line, cue in enumerate(written) if cue.timed]
    if texts == [written[line].text for line in timed]:
        return timed
    return match_lines(texts, [cue.text for cue in written])


def _differ(one: float, other: float, tolerance: float) -> bool:
    return isnan(one) != isnan(other) or abs(one - other) > tolerance
