"""Praat TextGrids, in the long and the short text form."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from .clocks import parse_time
from .cues import Cue, Media, only_timed
from .tiers import Entry, Tier, join_overlaps, split_overlaps

# As in Praat, only quoted texts and numbers count. The words around them are there for people.
_TOKEN = re.compile(r'"[^"]*+(?:""[^"]*+)*+"|"|![^\n]*+|[^\s"=]++')


def format_textgrid(cues: Sequence[Cue], media: Media) -> str:
    duration = max([media.duration] + [cue.end for cue in only_timed(cues)])
    extent = ["xmin = 0", f"xmax = {_number(duration)}"]
    tiers = split_overlaps(cues)
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *extent]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for index, (name, tier) in enumerate(tiers.items(), 1):
        intervals = _fill_gaps(tier, duration)
        head = ['class = "IntervalTier"', f'name = "{name}"', *extent, f"intervals: size = {len(intervals)}"]
        lines.append(f"    item [{index}]:")
        lines += [f"        {line}" for line in head]
        for number, cue in enumerate(intervals, 1):
            text = cue.text.replace('"', '""')
            lines.append(f"        intervals [{number}]:")
            lines.append(f"            xmin = {_number(cue.start)}")
            lines.append(f"            xmax = {_number(cue.end)}")
            lines.append(f'            text = "{text}"')
    return "\n".join(lines) + "\n"


def is_textgrid(text: str) -> bool:
    return '"ooTextFile' in text[:100]


def parse_textgrid(text: str) -> list[Tier]:
    values = _Values(text)
    if not is_textgrid(text) or not values.text() or values.text() != "TextGrid":
        raise ValueError("not a whole TextGrid; save it from Praat as a text file")
    values.skip_extent()
    tiers = [_parse_tier(values) for _ in range(values.count())]
    values.expect_end()
    return join_overlaps(tiers)


class _Values:
    """The texts and numbers of a file, in order."""

    def __init__(self, text: str) -> None:
        self._tokens = self._scan(text)
        self.where = "line 1"
        self.promise = "the header is incomplete"  # what to say if the file ends here

    def text(self) -> str:
        token = self._next()
        if len(token) < 2 or not token.startswith('"'):
            raise ValueError(f"{self.where}: expected a text between quotation marks, not {token[:40]!r}")
        return token[1:-1].replace('""', '"')

    def time(self) -> float:
        token = self._next()
        if token.startswith('"'):
            raise ValueError(f"{self.where}: expected a number, not the text {token[:40]!r}; {self.promise}")
        return parse_time(token, self.where)

    def count(self) -> int:
        number = self.time()
        if number < 0 or not number.is_integer():
            raise ValueError(f"{self.where}: expected a size, not {number:g}")
        return int(number)

    def skip_extent(self) -> None:
        self.time()
        self.time()

    def expect_end(self) -> None:
        for line, token in self._tokens:
            raise ValueError(f"line {line}: {token[:40]!r} comes after all that the file's sizes promise")

    def _next(self) -> str:
        for line, token in self._tokens:
            self.where = f"line {line}"
            return token
        raise ValueError(f"cut short after {self.where}: {self.promise}; save it from Praat again")

    @staticmethod
    def _scan(text: str) -> Iterator[tuple[int, str]]:
        line = 1
        position = 0
        for token in _TOKEN.finditer(text):
            if token[0][0] in '"0123456789-+.':
                line += text.count("\n", position, token.start())
                position = token.start()
                yield line, token[0]


def _parse_tier(values: _Values) -> Tier:
    values.promise = "a tier is absent or incomplete"
    kind = values.text()
    if kind not in ("IntervalTier", "TextTier"):
        raise ValueError(f"{values.where}: expected the class of a tier, not {kind[:40]!r}")
    name = values.text()
    values.skip_extent()
    size = values.count()
    entries = []
    for index in range(size):
        values.promise = f"the tier {name[:40]!r} promises {size} intervals or points and holds {index}"
        start = values.time()
        where = values.where
        end = values.time() if kind == "IntervalTier" else start
        if label := values.text().strip():
            entries.append(Entry(where, Cue(label, start, end)))
    return Tier(entries, name)


def _fill_gaps(cues: Sequence[Cue], duration: float) -> list[Cue]:
    intervals = []
    reached = 0.0
    for cue in cues:
        if cue.start > reached:
            intervals.append(Cue("", reached, cue.start))
        intervals.append(cue)
        reached = cue.end
    if duration > reached or not intervals:
        intervals.append(Cue("", reached, duration))
    return intervals


def _number(seconds: float) -> str:
    """Every digit, and no exponent, which several readers fail on."""
    return np.format_float_positional(float(seconds), trim="-")
