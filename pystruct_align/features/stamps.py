"""A log's column of times: which one it is, and what its cells come to in seconds."""

import re
import warnings
from collections.abc import Sequence
from math import isclose
from typing import Any

import numpy as np

from ..headers import PER_SECOND, TIME_WORDS, header_words, stated_unit, unit_fault, unknown_unit

# Only a log has such clocks. Its timecode counts a camera's frames, and is no clock to go by.
_TIME_WORDS = {*TIME_WORDS, "date", "datetime", "elapsed", "epoch", "unix"} - {"timecode"}
_PLAIN_WORDS = {"t", *_TIME_WORDS, *PER_SECOND}
_UNITS_ALONE = {"sec", "secs", "seconds", "ms", "millis", "milliseconds", "micros", "microseconds", "nanos"}
_UNIT_AT_END = re.compile(r"[(\[]m?s[)\]]$")
_UNITS = (1.0, 1e3, 1e6, 1e9)
_UNIX_SECONDS = (1e9, 2.5e9)  # the years from 2001 to 2049
_LONGEST_STEP = 7200  # Beyond it, the number is a finer unit since the device was switched on.
_SPREADSHEET_DAYS = (37_000, 54_500)  # the same years
_CLOCK = re.compile(r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?")
_DAY = 86_400


def names_time(name: str) -> bool:
    words = _words(name)
    return bool(_TIME_WORDS.intersection(words)) or words[:1] == ["t"] or " ".join(words) in _UNITS_ALONE


def time_columns(names: Sequence[str], first_row: Sequence[str]) -> list[str]:
    """The column of times, or those of the date and the time of day, or none."""
    cells = dict(zip(names, first_row, strict=True))
    dated = [name for name in names if re.fullmatch(r"\d+[-/.]\d+[-/.]\d+", cells[name])]
    clocked = [name for name in names if re.match(r"(?:\d.*)?\d:\d\d", cells[name])]
    temperatures = [name for name in names[1:] if re.match(r"T(?![^\W_])", name)]
    named = [name for name in names if names_time(name) and name not in dated + temperatures]
    named = [name for name in named if re.search(r"\d|^$", cells[name])]
    named.sort(key=lambda name: not set(_words(name)) <= _PLAIN_WORDS)  # "time" before "lap time"
    found = [*named, *clocked, *dated, *filter(_UNIT_AT_END.search, names[:1])][:1]
    if found and _CLOCK.match(cells[found[0]]):
        return dated[:1] + found
    return found


def counted_seconds(numbers: np.ndarray, name: str, fps: float | None) -> np.ndarray:
    """Numbers in the unit that the column's name states, or else that their size or ``fps`` leaves."""
    if stated := stated_unit(name):
        return numbers / stated
    step = (numbers[-1] - numbers[0]) / (len(numbers) - 1)
    if _SPREADSHEET_DAYS[0] < numbers[0] < _SPREADSHEET_DAYS[1] and step < 1e-3:
        raise ValueError(
            f"the column {name!r} seems to count days, as a spreadsheet does; "
            "format it as dates with seconds, or if it is in seconds, name it time_s"
        )
    if fps and step > 0:
        # The last is a column that counts the rows.
        unit = min([*_UNITS, fps], key=lambda unit: abs(np.log(step / unit * fps)))
        if not unknown_unit(name) or isclose(step / unit, 1 / fps, rel_tol=0.1):
            return numbers / unit
    for unit in _UNITS:
        if _UNIX_SECONDS[0] < numbers[0] / unit < _UNIX_SECONDS[1] and step / unit < _LONGEST_STEP:
            return numbers / unit
    if unknown_unit(name):
        raise unit_fault(name, "time_s")
    if np.median(np.diff(numbers)) < 2:
        return numbers
    raise ValueError(
        f"the column {name!r} rises by about {step:.3g} a row, which may be seconds or milliseconds; "
        "name it time_s or time_ms, or give the rows a second with --fps"
    )


def written_seconds(cells: Any) -> tuple[np.ndarray, bool]:
    """The seconds of a pandas series of clock times or dates, NaN where unreadable, and if it has dates."""
    import pandas as pd

    cells = cells.str.strip().str.replace(r"(?<=:\d\d),(?=\d)", ".", regex=True)
    if not _CLOCK.fullmatch(cells.iloc[0]):
        return _since_first_date(cells), True
    if cells.iloc[0].count(":") == 1:
        if "." not in cells.iloc[0]:
            raise ValueError(f"the time {cells.iloc[0]!r} may count hours or minutes; write it as h:mm:ss")
        cells = cells.where(cells.str.count(":") > 1, "0:" + cells)
    seconds = pd.to_timedelta(cells, errors="coerce").dt.total_seconds().to_numpy()
    is_midnight = np.diff(seconds, prepend=seconds[0]) < -_DAY / 2
    return seconds + _DAY * np.cumsum(is_midnight), False


def _since_first_date(cells: Any) -> np.ndarray:
    """Whether 01/02 is in January matters only past midnight, where the wrong order leaps a month."""
    import pandas as pd

    def read(**options: Any) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # of the order that it finds
            dates = pd.to_datetime(cells, errors="coerce", utc=True, **options)
        return (dates - dates.iloc[0]).dt.total_seconds().to_numpy()

    def faults(seconds: np.ndarray) -> tuple[int, float]:
        return int(np.isnan(seconds).sum()), float(np.nansum(np.abs(np.diff(seconds))))

    readings = [read(format="ISO8601")]
    for style in (None, "mixed"):  # The second reads cell by cell, which is slow.
        if min(map(faults, readings))[0]:
            readings += [read(format=style, dayfirst=dayfirst) for dayfirst in (False, True)]
    return min(readings, key=faults)


def spread_ties(times: np.ndarray) -> np.ndarray:
    """Space out rows that share a time, as they do under a clock that is coarser than the sampling."""
    ticks, first, counts = np.unique(times, return_index=True, return_counts=True)
    gaps = np.diff(ticks, append=np.inf)
    room = np.minimum(gaps, np.median(gaps[:-1]))
    place = np.arange(len(times)) - np.repeat(first, counts)
    return times + place * np.repeat(room / counts, counts)


def _words(name: str) -> list[str]:
    return [word for word in header_words(name) if not word.isdecimal()]
