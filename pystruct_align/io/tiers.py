"""What a parser finds in a file: one or several runs of cues, each cue with its place."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from heapq import heappop, heappush
from math import isnan
from typing import NamedTuple

from .cues import WORD_JOINER, Cue, only_timed

MAX_SECONDS = 1_000_000 * 3600  # a log may be on the Unix clock
_OURS = re.compile(r"lines( \d+)?", re.IGNORECASE)
_BREAKS = re.compile(r"[\x00-\x08\n-\x1f]")


class Entry(NamedTuple):
    where: str  # such as "line 7"
    cue: Cue

    def checked(self) -> Cue:
        """The cue on one line, and a point event as a lone start. Raises ValueError for impossible times."""
        cue = self.cue._replace(text=_BREAKS.sub(" ", self.cue.text.replace(WORD_JOINER, "")).strip())
        if cue.missing and cue.times:
            fault = "is marked as missing, but has a time; remove one or the other"
        elif any(time < 0 for time in cue.times):
            fault = f"has the negative time {min(cue.times):g} s; count from the start of the recording"
        elif any(time > MAX_SECONDS for time in cue.times):
            fault = "has a time that is too large; the limit is a million hours"
        elif cue.start > cue.end:
            fault = f"runs from {cue.start:g} to {cue.end:g} s; give it an end after its start"
        else:
            return Cue(cue.text, cue.start, confidence=cue.confidence) if cue.start == cue.end else cue
        raise ValueError(f"{self.where}: {cue.text[:80]!r} {fault}")


class Unit(Enum):
    SECONDS = auto()  # as the format or the header says
    UNSTATED = auto()  # plain numbers
    WHISPER = auto()  # plain numbers under the very header that Whisper puts over milliseconds
    WHISPER_TSV = auto()  # and between tabs, as Whisper writes them


class Tier(NamedTuple):
    """Cues that could be a script's: a tier of a TextGrid or an ELAN file, or a text column of a table."""

    entries: list[Entry]
    name: str = ""  # none in a format without tiers
    preferred: bool = False  # the one to take if nothing else decides
    recording: str = ""  # in a table of several recordings
    unit: Unit = Unit.SECONDS
    spare: tuple[str, ...] = ()  # the file's columns or keys that our own results lack


def in_time_order(cues: Sequence[Cue]) -> list[Cue]:
    """Sort by start. A cue without one stays behind the cue before it."""
    return [cues[index] for index in _time_order(cues)]


def sorted_entries(entries: Sequence[Entry]) -> list[Entry]:
    """:func:`in_time_order` for entries."""
    return [entries[index] for index in _time_order([entry.cue for entry in entries])]


def split_overlaps(cues: Sequence[Cue]) -> dict[str, list[Cue]]:
    """Name tiers "lines", "lines 2" and so on: a tier cannot hold overlaps, which known times may have."""
    tiers: list[list[Cue]] = [[]]
    free = [0]
    busy: list[tuple[float, int]] = []  # (until when, tier)
    for cue in in_time_order(only_timed(cues)):
        while busy and busy[0][0] <= cue.start:
            heappush(free, heappop(busy)[1])
        if not free:
            free.append(len(tiers))
            tiers.append([])
        index = heappop(free)
        tiers[index].append(cue)
        heappush(busy, (cue.end, index))
    return {f"lines {number}" if number > 1 else "lines": tier for number, tier in enumerate(tiers, 1)}


def join_overlaps(tiers: Iterable[Tier]) -> list[Tier]:
    """Undo :func:`split_overlaps`, and keep the other tiers."""
    ours: list[Tier] = []
    others: list[Tier] = []
    for tier in tiers:
        (ours if _OURS.fullmatch(tier.name) else others).append(tier)
    if not ours:
        return others
    entries = sorted_entries([entry for tier in ours for entry in tier.entries])
    return [Tier(entries, "lines", preferred=True), *others]


def _time_order(cues: Sequence[Cue]) -> list[int]:
    starts = []
    latest = 0.0
    for cue in cues:
        latest = latest if isnan(cue.start) else cue.start
        starts.append(latest)
    return sorted(range(len(cues)), key=starts.__getitem__)
