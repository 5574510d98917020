"""What the names in a table's header mean."""

import re
from collections.abc import Iterable, Sequence
from math import isclose
from typing import NamedTuple

from ..headers import (
    OTHER_UNITS,
    PER_SECOND,
    TIME_WORDS,
    header_words,
    stated_unit,
    unknown_unit,
    without_brackets,
)
from .clocks import looks_like_time, parse_time

# Each list has the most telling name first.
TEXT_NAMES = [
    *("text", "sentence", "behavior", "behaviour", "description", "label", "caption", "action"),
    *("annotation", "narration", "transcript", "transcription", "activity", "event", "word", "species"),
    *("title", "name", "step", "line"),
]
_START_NAMES = ["start", "begin", "onset", "from", "tmin", "xmin", ""]  # "" is a bare "time"
_END_NAMES = ["end", "stop", "offset", "to", "finish", "tmax", "xmax"]
_DURATION_NAMES = ["duration", "dur", "length", "delta"]
_RECORDING_NAMES = ["recording", "video id", "observation id"]

# "Length (cm)" and "Offset (UTC)" are no times, so only these names make one whatever follows in brackets.
_SURE_NAMES = {"start", "begin", "onset", "end", "stop", "finish", "duration", *TIME_WORDS}
_COUNTED = {"frame", "frames", "sample", "samples", "ff", "pal", "ntsc"}
_NOT_A_NAME = {*TIME_WORDS, *PER_SECOND, *OTHER_UNITS, *_COUNTED, "t", "in", "at"} - {"hr"}


class TimeColumn(NamedTuple):
    header: str
    per_second: float | None  # how many of its units make a second, if the header says
    counted: bool  # in frames or samples
    has_unknown_unit: bool
    has_remark: bool


class Columns(NamedTuple):
    """The headers of the columns that play each part."""

    start: TimeColumn | None
    end: TimeColumn | None
    duration: TimeColumn | None  # only in place of an end
    texts: list[str]  # those with one of TEXT_NAMES, in that order
    others: list[str]  # those that play no part here, and so could hold the text too
    confidence: str | None
    missing: str | None
    recording: str | None
    tier: str | None
    subject: str | None
    status: str | None  # BORIS: START, STOP or POINT
    selection: str | None  # Raven: a number that comes again for each view
    has_index: bool  # pandas and R put row numbers in front, under no name

    @property
    def times(self) -> list[TimeColumn]:
        return [column for column in (self.start, self.end, self.duration) if column]


def name_columns(header: Sequence[str]) -> Columns:
    plain = {" ".join(_words(cell)): cell for cell in reversed(header)}
    times = {cell: parsed for cell in header if (parsed := _time_column(cell))}

    def named(*names: str) -> str | None:
        return next((plain[name] for name in names if name in plain), None)

    def timed(names: Sequence[str]) -> TimeColumn | None:
        found = [column for wanted in names for name, column in times.values() if name == wanted]
        return min(found, key=_drawbacks, default=None)

    texts = [plain[name] for name in TEXT_NAMES if name in plain]
    end = timed(_END_NAMES)
    duration = timed(_DURATION_NAMES)
    if end and duration and _drawbacks(duration) < _drawbacks(end):
        end = None
    columns = Columns(
        start=timed(_START_NAMES),
        end=end,
        duration=None if end else duration,
        texts=texts,
        others=[],
        confidence=named("confidence"),
        missing=named("missing"),
        recording=named(*_RECORDING_NAMES),
        tier=named("tier", "tier name"),
        subject=named("subject"),
        status=named("behavior type", "status"),
        selection=named("selection") if named("view") else None,
        has_index="" in header[:1],
    )
    taken = {"", *times, *texts, *(part for part in columns if isinstance(part, str))}
    return columns._replace(others=[cell for cell in dict.fromkeys(header) if cell not in taken])


def is_bare_time(cell: str) -> bool:
    """Whether a header names a time without saying that it is a start, an end or a duration."""
    parsed = _time_column(cell)
    return parsed is not None and not parsed[0]


def repeated_header(header: Iterable[str], columns: Columns) -> str | None:
    """The header of a column in use that stands there twice."""
    names = [_words(cell) for cell in header]
    used = [column.header for column in columns.times] + columns.texts[:1]
    return next((cell for cell in used if names.count(_words(cell)) > 1), None)


def headless_header(row: Sequence[str], delimiter: str) -> list[str] | None:
    """A header for rows like this one, if it is laid out as Audacity's or ELAN's are.

    Audacity writes the start, the end and the text. ELAN puts the tier first, may add the duration, and
    may give each time in several forms.
    """
    cells = list(row)
    while len(cells) > 3 and not cells[-1] and not looks_like_time(cells[-2]):
        cells.pop()
    first = next((index for index, cell in enumerate(cells) if looks_like_time(cell)), len(cells))
    times = cells[first:-1]
    if len(times) < 2 or not all(map(looks_like_time, times)):
        return None
    if delimiter != "\t" and all(time.isdecimal() for time in times):  # "1, 2, go" is a line of a script
        return None
    n_forms = _count_forms([parse_time(time, "a row", decimal_comma=True) for time in times])
    if n_forms is None:
        return None
    header = [""] * len(cells)
    header[0] = "tier"
    header[first] = "start"
    header[first + n_forms] = "end"
    header[-1] = "text"
    return header


def _count_forms(times: Sequence[float]) -> int | None:
    """In how many forms a start, an end and perhaps a duration are given; None if they are something else."""
    for n_parts in (2, 3):
        n_forms, rest = divmod(len(times), n_parts)
        if rest:
            continue
        parts = [times[index : index + n_forms] for index in range(0, len(times), n_forms)]
        agree = all(time == part[0] or isclose(time, 1000 * part[0]) for part in parts for time in part)
        adds_up = n_parts == 2 or isclose(parts[0][0] + parts[2][0], parts[1][0], abs_tol=0.002)
        if agree and adds_up:
            return n_forms
    return None


def _words(cell: str) -> list[str]:
    """The same words for "Start time", "start_time", "startTime" and "STARTTIME"."""
    return header_words(re.sub("(?i)(?=time)", " ", cell))


def _time_column(cell: str) -> tuple[str, TimeColumn] | None:
    """The name of a column of times without its unit, and the column."""
    words = _words(cell)
    outside = _words(without_brackets(cell))
    # The name may stand in brackets, as in "Time (start)".
    names = (" ".join(word for word in part if word not in _NOT_A_NAME) for part in (words, outside))
    name = next((name for name in names if name in _START_NAMES + _END_NAMES + _DURATION_NAMES), None)
    if name is None or not (name or {"t", *TIME_WORDS} & set(outside or words)):
        return None
    if words[:2] == ["time", "offset"]:  # BORIS: a shift of the whole observation
        return None
    counted = bool(_COUNTED & set(words))
    unit = re.sub(name, "", cell, flags=re.IGNORECASE)
    has_unknown_unit = not counted and bool(unknown_unit(unit))
    has_remark = any(word not in _NOT_A_NAME for word in words if word != name)
    if (has_unknown_unit or has_remark) and not _SURE_NAMES & set(outside):
        return None
    return name, TimeColumn(cell, stated_unit(unit), counted, has_unknown_unit, has_remark)


def _drawbacks(column: TimeColumn) -> tuple[bool, bool, bool]:
    """Of several columns that could play a part, the least by this is taken."""
    return column.has_unknown_unit, column.counted, column.has_remark
