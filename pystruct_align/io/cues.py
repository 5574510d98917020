"""A line of a script with its times: what every format of times holds."""

from collections.abc import Sequence
from math import isnan, nan
from pathlib import Path
from typing import NamedTuple

DOUBTFUL = 0.5  # a line with less confidence is more likely misplaced than not

# Where a format has no escapes, this invisible character breaks up what a program would obey.
# Reading takes it out again.
WORD_JOINER = "\u2060"


class ReadingNote(UserWarning):
    """Says how a file was understood, where its author may have meant something else."""


class Cue(NamedTuple):
    """A line, its start and end in seconds and a confidence in [0, 1]; NaN where there is none.

    A line is ``missing`` if it does not happen. One that only lacks its times is unknown.
    """

    text: str
    start: float = nan
    end: float = nan
    confidence: float = nan
    missing: bool = False

    @property
    def timed(self) -> bool:
        """Whether both times are there."""
        return not (isnan(self.start) or isnan(self.end))

    @property
    def times(self) -> list[float]:
        """Those of the start and the end that are known."""
        return [time for time in (self.start, self.end) if not isnan(time)]


class Media(NamedTuple):
    """What some formats say about the recording."""

    duration: float = 0.0
    path: Path | None = None


def only_timed(cues: Sequence[Cue]) -> list[Cue]:
    """Drop the missing lines, for formats that cannot hold a line without times."""
    return [cue for cue in cues if cue.timed]


def in_milliseconds(cue: Cue) -> tuple[int, int]:
    """Round to the nearest millisecond, but never to an empty span."""
    start = round(cue.start * 1000)
    return start, max(round(cue.end * 1000), start + 1)
