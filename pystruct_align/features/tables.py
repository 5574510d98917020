"""Reading a sensor log: a CSV or TSV table with a row for each sample."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .cache import once_per_file
from .container import PathLike
from .layout import MISSING, Layout, find_layout
from .stamps import counted_seconds, spread_ties, time_columns, written_seconds

_CELLS_AT_A_TIME = 1_000_000
_LEAST_ROWS = 2
#: A step of more than so many usual ones is a gap in the log.
GAP = 5
# A column that follows the clock as closely as this would tell the aligner the time, and nothing else.
_COUNTER_CORRELATION = 0.9999
_MISSING = [spelling for word in MISSING for spelling in (word, word.upper(), word.title())] + ["NaN"]


class Log(NamedTuple):
    times: np.ndarray  # (n_rows,) seconds, rising
    columns: dict[str, np.ndarray]  # (n_rows,) each, with NaN for an empty cell
    notes: list[str]

    @property
    def period(self) -> float:
        """The usual seconds from one row to the next."""
        steps = np.diff(self.times)
        # The mean of the steps but the gaps, since rows may come in bursts. Rounded, as clocks jitter.
        return float(f"{steps[steps <= GAP * np.quantile(steps, 0.99, method='lower')].mean():.3g}")


class LogInfo(NamedTuple):
    """What :func:`probe_log` finds. Times are seconds on the log's own clock.

    Attributes
    ----------
    start, duration : float
    period : float
        The usual time from one row to the next.
    paused : float
        The total length of the gaps.
    moments : dict
        The mean and the standard deviation of each column of measurements, by its name.
    notes : list of str
        How the log was understood, and what was left out.
    """

    start: float
    duration: float
    period: float
    paused: float
    moments: dict[str, tuple[float, float]]
    notes: list[str]


@once_per_file
def probe_log(path: PathLike, fps: float | None = None) -> LogInfo:
    """Check a whole log. ``fps``, its rows a second, is needed only if it has no times.

    Raises
    ------
    ValueError
        If the file is no table of numbers, is cut short or never changes, or if its time runs backward.
    """
    log = read_log(path, fps)
    steps = np.diff(log.times)
    paused = steps[steps > GAP * log.period].sum()
    moments = {name: (float(np.nanmean(own)), float(np.nanstd(own))) for name, own in log.columns.items()}
    duration = round(log.times[-1] - log.times[0] + log.period, 6)
    return LogInfo(float(log.times[0]), float(duration), log.period, float(paused), moments, log.notes)


def read_log(path: PathLike, fps: float | None) -> Log:
    try:
        return _read(path, fps)
    except ValueError as error:
        raise ValueError(f"{path}: {error}.") from None


def _read(path: PathLike, fps: float | None) -> Log:
    import pandas as pd

    layout = find_layout(path)
    first = next(_chunks(path, layout, layout.names, n_rows=1))
    clock = time_columns(layout.names, first.fillna("").iloc[0].str.strip())
    if not (clock or fps):
        raise ValueError("no column holds times; name one time, or give the rows a second with --fps")
    measured = [name for name in layout.names if name not in clock]
    stamps = []
    parts = []
    words: dict[str, tuple[int, str]] = {}
    n_words = dict.fromkeys(measured, 0)
    for chunk in _chunks(path, layout, clock):
        stamps.append(chunk[clock])
        parts.append(pd.DataFrame({name: _numbers(chunk[name], layout) for name in measured}, chunk.index))
        for name in measured:
            unread = chunk[name][chunk[name].notna() & parts[-1][name].isna()].astype(str)
            n_words[name] += len(unread)
            for line, cell in unread[unread.str.fullmatch(r"[-+]?\d[\d.,' \xa0]*")].head(1).items():
                words.setdefault(name, (line, cell))
    table = pd.concat(parts)
    parts.clear()
    notes: list[str] = []
    if clock:
        times = _times(pd.concat(stamps), layout, fps, notes)
    else:
        times = pd.Series(np.arange(len(table)) / (fps or 1), table.index)
    if len(times) < _LEAST_ROWS:
        raise ValueError("the log has only one row")
    kept = table.index.isin(times.index)
    columns = {name: table.pop(name).to_numpy()[kept] for name in measured}
    texts = [name for name in measured if n_words[name] > np.isfinite(columns[name]).sum()]
    for name, (line, cell) in words.items():
        if name not in texts or not re.search(r"\..*\.", cell):
            raise ValueError(f"line {line}: cannot read {cell!r} in the column {name!r}; write plain numbers")
    return _measurements(Log(times.to_numpy(), columns, notes), texts)


def _chunks(path: PathLike, layout: Layout, as_text: list[str], n_rows: int | None = None) -> Iterator[Any]:
    """Yield data frames of the rows that are not empty, indexed by their line numbers."""
    import pandas as pd

    reader = pd.read_csv(
        path,
        sep=r"\s+" if layout.separator == " " else layout.separator,
        decimal=layout.decimal,
        encoding=layout.encoding,
        encoding_errors="replace",
        skiprows=layout.n_skipped,
        header=None,
        names=layout.names,
        index_col=False,
        dtype=dict.fromkeys(as_text, object),
        na_values=_MISSING,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        chunksize=n_rows or max(_CELLS_AT_A_TIME // len(layout.names), 1),
    )
    with reader:
        try:
            for chunk in reader:
                chunk.index += layout.n_skipped + 1
                yield chunk.dropna(how="all")
        except pd.errors.ParserError as error:
            cause = str(error).rpartition("error: ")[2].strip()
            raise ValueError(f"not a table ({cause}); mend or delete that row") from None


def _numbers(cells: Any, layout: Layout) -> Any:
    """A pandas series as floats, with NaN for any word."""
    import pandas as pd

    if not pd.api.types.is_numeric_dtype(cells):
        cells = cells.astype(str).str.strip().str.replace("−", "-")
        if layout.decimal == ",":
            cells = cells.where(~cells.str.contains(".", regex=False, na=False)).str.replace(",", ".")
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))


def _times(stamps: Any, layout: Layout, fps: float | None, notes: list[str]) -> Any:
    """The seconds of the rows that have a time, as a pandas series."""
    import pandas as pd

    name = stamps.columns[-1]
    cells = stamps[name] if stamps.shape[1] == 1 else stamps.iloc[:, 0] + " " + stamps[name]
    is_stamped = cells.str.match(r"\s*(?:[-+−.,]?\d|\w{3,9},? .*\d:\d\d)", na=False)
    if 2 * is_stamped.sum() <= len(cells) or is_stamped.sum() < _LEAST_ROWS:
        raise ValueError(f"the column {name!r} has too few times; fill it in, or delete it and give --fps")
    if not is_stamped.all():
        notes.append(f"left out the rows without a time, such as line {is_stamped.idxmin()}")
    cells = cells[is_stamped]
    is_counted = _numbers(cells.head(1), layout).notna().all()
    if is_counted:
        seconds, are_dates = _numbers(cells, layout).to_numpy(), False
    else:
        seconds, are_dates = written_seconds(cells)
    _check_rising(seconds, cells)
    if is_counted:
        seconds = counted_seconds(seconds, name, fps)
    if are_dates or seconds[0] < 0:  # Subtitles and their like can hold neither.
        notes.append(f"times are the seconds since its first row, at {cells.iloc[0].strip()}")
        seconds = seconds - seconds[0]
    return pd.Series(spread_ties(seconds), cells.index)


def _check_rising(seconds: np.ndarray, cells: Any) -> None:
    for row in np.flatnonzero(np.isnan(seconds))[:1]:
        raise ValueError(f"line {cells.index[row]}: {cells.iloc[row][:40]!r} is not a time like the others")
    for row in np.flatnonzero(np.diff(seconds) < 0)[:1]:
        raise ValueError(
            f"time runs backward at line {cells.index[row + 1]}, from {cells.iloc[row]} to "
            f"{cells.iloc[row + 1]}; sort the rows, or split the log there"
        )
    if seconds[0] == seconds[-1]:
        raise ValueError("time stands still; delete its column, and give the rows a second with --fps")


def _measurements(log: Log, texts: list[str]) -> Log:
    """The log without its columns of text, its counters and its empty columns."""
    numeric = {name: own for name, own in log.columns.items() if name not in texts and np.isfinite(own).any()}
    counters = [name for name, own in numeric.items() if _is_counter(own, log.times)]
    notes = [
        f"left out the column{'s' * (len(names) > 1)} {', '.join(map(repr, names))}: {reason}"
        for names, reason in ((texts, "text is no measurement"), (counters, "a counter is no measurement"))
        if names
    ]
    columns = {name: own for name, own in numeric.items() if name not in counters}
    if not columns:
        raise ValueError("no column holds measurements, as numbers")
    if all(np.nanmin(own) == np.nanmax(own) for own in columns.values()):
        raise ValueError("no measurement ever changes; check the sensor and the export")
    return Log(log.times, columns, log.notes + notes)


def _is_counter(values: np.ndarray, times: np.ndarray) -> bool:
    rows = np.flatnonzero(np.isfinite(values))
    values = values[rows]
    if values[0] == values[-1] or (np.diff(values) < 0).any():
        return False
    return any(np.corrcoef(values, clock)[0, 1] > _COUNTER_CORRELATION for clock in (times[rows], rows))
