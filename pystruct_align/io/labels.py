"""Plain text with a cue on each line: Audacity's labels, and chapters such as "0:06 stir"."""

import re
from collections.abc import Sequence
from itertools import pairwise
from math import nan

from .clocks import parse_time, whole_clock
from .cues import WORD_JOINER, Cue, Media, only_timed
from .tiers import Entry, Tier

_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?+(?:[.,]\d{1,9})?+"
_STAMP = re.compile(
    rf"[\[(]?(?P<start>{_CLOCK})(?:\s{{0,9}}(?:-->|->|[-–—]|to)\s{{0,9}}(?P<end>{_CLOCK}))?+[\])]?"
    r"(?:\s*+[-–—:|](?=\s))?(?:\s++|$|(?<=[\])]))"
    r"(?![ap]\.?m\b|[AP]\.?M\b)"  # a time of day, unlike the chord "Am"
)
# YouTube's rules for chapters.
_SHORTEST_CHAPTER = 10
_FEWEST_CHAPTERS = 3
_LEAD_IN = "(start)"  # the title that we give the time before the first line
_NO_BRACKETS = str.maketrans("<>", "＜＞")


def format_audacity(cues: Sequence[Cue], media: Media) -> str:
    """Tables read these back."""
    lines = []
    for cue in only_timed(cues):
        text = re.sub(r"[\t\n\r]", " ", cue.text)
        guard = WORD_JOINER if text.startswith('"') else ""  # readers of tables would take it for quoting
        lines.append(f"{cue.start:.6f}\t{cue.end:.6f}\t{guard}{text}\n")
    return "".join(lines)


def format_chapters(cues: Sequence[Cue], media: Media) -> str:
    return "".join(
        f"{whole_clock(start)} {title.translate(_NO_BRACKETS)}\n" for start, title in _chapters(cues)
    )


def chapter_fault(cues: Sequence[Cue], duration: float) -> str | None:
    """Why YouTube would not show these lines as chapters."""
    starts = [start for start, _ in _chapters(cues)]
    if len(starts) < _FEWEST_CHAPTERS:
        return f"YouTube shows chapters only if there are {_FEWEST_CHAPTERS} or more"
    if any(end - start < _SHORTEST_CHAPTER for start, end in pairwise([*starts, duration])):
        return f"YouTube shows chapters only if each lasts {_SHORTEST_CHAPTER} s or more"
    return None


def split_stamp(line: str, where: str) -> Cue:
    """A line with the start, or the start and the end, that it opens with."""
    stamp = _STAMP.match(line)
    if not stamp:
        return Cue(line)
    start = parse_time(stamp["start"], where, decimal_comma=True)
    end = parse_time(stamp["end"], where, decimal_comma=True) if stamp["end"] else nan
    return Cue(line[stamp.end() :], start, end)


def without_stamp(line: str) -> str:
    stamp = _STAMP.match(line)
    return line[stamp.end() :] if stamp else line


def join_lone_stamps(lines: Sequence[str]) -> list[str]:
    """A copied YouTube transcript has each time above its text. An empty line keeps the others' numbers."""
    joined = list(lines)
    for index, (line, below) in enumerate(pairwise(line.strip() for line in lines)):
        if _STAMP.fullmatch(line) and below and not _STAMP.match(below):
            joined[index] = f"{line} {below}"
            joined[index + 1] = ""
    return joined


def is_chapters(text: str) -> bool:
    return any(_STAMP.match(line.strip()) for line in text.lstrip().split("\n", 8)[:8])


def parse_chapters(text: str) -> list[Tier]:
    entries: list[Entry] = []
    for number, line in enumerate(join_lone_stamps(text.split("\n")), 1):
        where = f"line {number}"
        cue = split_stamp(line.strip(), where)
        if cue.times:
            entries.append(Entry(where, cue))
        elif cue.text and (entries or re.search(r"\d:|:\d", cue.text)):  # anything else is a title
            raise ValueError(f"{where}: {cue.text[:60]!r} does not start with a time such as 1:05")
    return [Tier([entry for entry in entries if (entry.cue.start, entry.cue.text) != (0, _LEAD_IN)])]


def _chapters(cues: Sequence[Cue]) -> list[tuple[int, str]]:
    """Whole seconds and titles. The first chapter must start at 0:00."""
    chapters = [(int(cue.start), cue.text) for cue in only_timed(cues)]
    if not chapters:
        return []
    start, title = chapters[0]
    if start < _SHORTEST_CHAPTER:
        return [(0, title), *chapters[1:]]
    return [(0, _LEAD_IN), *chapters]
