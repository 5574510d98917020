"""Scripts as people type them: which lines are steps, and what times they carry."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from .cues import Cue, ReadingNote
from .files import read_text
from .formats import export_parser
from .labels import join_lone_stamps, split_stamp, without_stamp
from .matching import MARKER, without_emphasis
from .tiers import Entry, in_time_order
from .times import read_cues

_HEADING = re.compile(r"#{1,6}\s+\S")
_RULE = re.compile(r"([-*_=~])(?: ?\1){2,}+|```\w*")
_UNDERLINE = re.compile(r"={3,}|-{3,}|~{3,}")
_LEAD_IN = re.compile(r".{4}:$|.：$")  # but not a long vowel such as "a:"
_STEPS = re.compile(r"(?:steps|instructions|directions|method|procedure)\s?[:：]?", re.IGNORECASE)
_SUPPLIES = re.compile(r"(?:ingredients|materials|equipment|tools|supplies)\s?[:：]?", re.IGNORECASE)
_LATER_NUMBER = re.compile(r"\D{0,6}(?!0*[01]\D)\d")
_TITLE_LINES = 3  # more unmarked lines than this above a list are steps, unless the list outnumbers them
_SHOWN = 3


@dataclass
class _Line:
    number: int
    text: str
    indent: int
    opens_paragraph: bool

    def __post_init__(self) -> None:
        self.plain = without_emphasis(self.text)
        self.marker = MARKER.match(self.plain)
        self.is_stamped = without_stamp(self.plain) != self.plain


def read_script(path: str | Path) -> list[str]:
    """Return the steps of a script as written, without any times that they start with.

    Titles, headings and rules are left out with a warning, and an indented line continues its step.
    """
    return [step.text for step in read_steps(path)]


def read_steps(path: str | Path, *, tier: str | None = None, duration: float = 0.0) -> list[Cue]:
    """Return the steps of a script with the times that it gives, as in "0:06 stir".

    The script may also be a file of times, which is read as by :func:`read_cues`.
    """
    # Joining files leaves byte-order marks inside them.
    text = read_text(Path(path)).replace("\ufeff", "")
    if export_parser(text):
        return as_script(read_cues(path, tier=tier, duration=duration), path)
    lines = _split_lines(text)
    if not lines:
        raise ValueError(f"{path}: the script is empty. Write one line for each thing that happens.")
    headings = _headings(lines)
    continuations = _continuations(lines, headings)
    candidates = [line for line in lines if line.number not in headings and line.number not in continuations]
    headings |= _titles(candidates)
    steps = {line.number: [line.text] for line in candidates if line.number not in headings}
    if not steps:
        raise ValueError(f"{path}: holds only headings. Write one plain line for each thing that happens.")
    joined = [line for line in lines if continuations.get(line.number) in steps]
    for line in joined:
        steps[continuations[line.number]].append(line.text)
    try:
        cues = [_to_cue(" ".join(parts), f"line {number}") for number, parts in steps.items()]
    except ValueError as error:
        raise ValueError(f"{path}: {error}.") from None

    used = steps.keys() | {line.number for line in joined}
    stamped = {number for number, cue in zip(steps, cues, strict=True) if cue.times}
    _note(path, "left out as a title, heading or rule", [line for line in lines if line.number not in used])
    _note(path, "joined to the step above, being indented", joined)
    _note(path, "taken to start at the time in front", [line for line in lines if line.number in stamped])
    return cues


def as_script(cues: Sequence[Cue], path: str | Path) -> list[Cue]:
    """The cues of a file of times as the steps of a script."""
    if not cues:
        raise ValueError(f"{path}: holds no lines. Fill it in, or move it away.")
    return in_time_order(cues)


def _split_lines(text: str) -> list[_Line]:
    lines: list[_Line] = []
    for number, raw in enumerate(join_lone_stamps(text.splitlines()), 1):
        if stripped := raw.strip():
            indent = len(raw[: len(raw) - len(raw.lstrip())].expandtabs(4))
            opens_paragraph = not lines or lines[-1].number < number - 1
            lines.append(_Line(number, stripped, indent, opens_paragraph))
    return lines


def _headings(lines: list[_Line]) -> set[int]:
    """The numbers of the lines that are no steps by their own look: headings, rules and "Steps:"."""
    found = {line.number for line in lines if _HEADING.match(line.text) or _RULE.fullmatch(line.text)}
    at_top = True
    for line, below in pairwise(lines):
        if line.number in found:
            continue
        stands_alone = at_top or line.opens_paragraph
        heads_paragraph = stands_alone and not below.opens_paragraph
        is_underlined = heads_paragraph and _UNDERLINE.fullmatch(below.text)
        leads_in = _LEAD_IN.search(line.plain) and (at_top or heads_paragraph or below.marker)
        if not (line.marker or line.is_stamped) and (is_underlined or leads_in):
            found.add(line.number)
        else:
            at_top = False
    return found | _preamble(lines)


def _preamble(lines: list[_Line]) -> set[int]:
    """The numbers of the lines down to a heading such as "Steps:", unless there may be steps above it."""
    names = [line.plain.lstrip("# ") for line in lines]
    last = next((index for index, name in enumerate(names) if _STEPS.fullmatch(name)), None)
    if last is None or not (names[last].endswith((":", "：")) or _HEADING.match(lines[last].text)):
        return set()
    supplies = next((index for index, name in enumerate(names[:last]) if _SUPPLIES.fullmatch(name)), last)
    opening = lines[:supplies]
    heads_list = any(line.marker for line in lines[last + 1 : last + 2])
    if any(line.marker or line.is_stamped for line in opening):
        return set()
    if len(opening) > _TITLE_LINES and not heads_list:
        return set()
    return {line.number for line in lines[: last + 1]}


def _continuations(lines: list[_Line], headings: set[int]) -> dict[int, int]:
    """For each line that continues a step, the number of the line where that step begins."""
    found = {}
    step = None
    for line in lines:
        if line.number in headings:
            step = None
        elif step and _continues(line, step):
            found[line.number] = step.number
        else:
            step = line
    # If all lines but the first are indented, that is how the text was pasted.
    swallows_all = len(found) == len(lines) - len(headings) - 1
    return {} if swallows_all and not (step and step.marker) else found


def _continues(line: _Line, step: _Line) -> bool:
    if line.marker or line.is_stamped:
        return False
    if step.marker:
        return line.indent > step.indent
    return line.indent > step.indent + 1 and not line.opens_paragraph  # one space is a slip of the hand


def _titles(lines: list[_Line]) -> set[int]:
    """The numbers of the unmarked lines that stand above a marked list, where lists make up the script."""
    first = next((index for index, line in enumerate(lines) if line.marker or _starts_at_zero(line)), None)
    if first is None:
        return set()
    n_marked = sum(bool(line.marker or line.is_stamped) for line in lines)
    n_unmarked = len(lines) - first - n_marked
    if n_marked <= n_unmarked or first > max(n_marked, _TITLE_LINES) or first > n_marked == 1:
        return set()
    found = {line.number for line in lines[:first] if not line.is_stamped and _opens_list(lines[first])}
    for line, below in pairwise(lines[first:]):
        is_set_off = line.opens_paragraph or line.plain != line.text
        if is_set_off and not (line.marker or line.is_stamped) and below.marker and _opens_list(below):
            found.add(line.number)
    return found


def _starts_at_zero(line: _Line) -> bool:
    return line.is_stamped and not re.search("[1-9]", line.plain.split()[0])


def _opens_list(line: _Line) -> bool:
    """Above "2." stands the first step, and no title."""
    return not (line.marker and _LATER_NUMBER.match(line.marker[0]))


def _to_cue(text: str, where: str) -> Cue:
    """The time may stand behind a list marker, and be emphasised."""
    plain = without_emphasis(text)
    marker = MARKER.match(plain)
    prefix = marker[0] if marker else ""
    cue = split_stamp(plain.removeprefix(prefix), where)
    if not (cue.times and cue.text):
        return Cue(text)
    return Entry(where, cue._replace(text=prefix + cue.text)).checked()


def _note(path: str | Path, what: str, lines: list[_Line]) -> None:
    if lines:
        shown = ", ".join(f"line {line.number} ({line.text[:40]!r})" for line in lines[:_SHOWN])
        more = f" and {len(lines) - _SHOWN:,} more" if len(lines) > _SHOWN else ""
        warnings.warn(f"{path}: {what}: {shown}{more}.", ReadingNote, stacklevel=3)
