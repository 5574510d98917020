"""A line of a script with its times: what every format of times holds."""

from collections.abc import Sequence
from math import isnan, nan
from typing import NamedTuple

DOUBTFUL = 0.5  # a line with less confidence is more likely misplaced than not


class Cue(NamedTuple):
    """A line, its start and end in seconds and a confidence in [0, 1]; NaN where there is none."""

    text: str
    start: float = nan
    end: float = nan
    confidence: float = nan

    @property
    def timed(self) -> bool:
        """Whether both times are there."""
        return not (isnan(self.start) or isnan(self.end))


def only_timed(cues: Sequence[Cue]) -> list[Cue]:
    """Drop the missing lines, for formats that cannot hold a line without times."""
    return [cue for cue in cues if cue.timed]
