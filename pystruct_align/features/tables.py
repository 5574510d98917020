"""Reading a sensor log: a CSV or TSV table with a row for each sample."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .cache import once_per_file
from .container import PathLike
from .layout import MISSING, Layout, find_layout, too_many_cells
from .stamps import counted_seconds, spread_ties, time_columns, written_seconds

_CELLS_AT_A_TIME = 1_000_000
_LEAST_ROWS = 2
#: A step of more than so many usual ones is a gap in the log.
GAP = 5
# A column that follows the clock as closely as this would tell the aligner the time, and nothing else.
_COUNTER_CORRELATION = 0.9999
# As accounts write them: 1,234.5 or (0.5) or 0.5-.
_DRESSED_NUMBER = r"[-+(]?\d+(?:[.,' \s]\d{3})*(?:[.,]\d+)?[-)]?"
_SURPLUS = ""  # No column of a layout has this name.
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
    first = next(_chunks(path, layout, as_text=layout.names, n_rows=1))
    clock = time_columns(layout.names, first.fillna("").iloc[0].str.strip())
    if not (clock or fps):
        raise ValueError("no column holds times; name one time, or give the rows a second with --fps")
    stamps = []
    columns = {name: _Column(name, layout) for name in layout.names if name not in clock}
    for chunk in _chunks(path, layout, as_text=clock):
        stamps.append(chunk[clock])
        for name, column in columns.items():
            column.add(chunk[name])
    table = pd.concat(stamps)
    notes: list[str] = []
    times = (
        _times(table, layout, fps, notes) if clock else pd.Series(np.arange(len(table)), table.index) / fps
    )
    if len(times) < _LEAST_ROWS:
        raise ValueError("the log has only one row")
    has_time = table.index.isin(times.index)
    texts = [name for name, column in columns.items() if column.is_text]
    numbers = {name: columns.pop(name).numbers()[has_time] for name in list(columns) if name not in texts}
    return _measurements(Log(times.to_numpy(), numbers, notes), texts)


class _Column:
    """Gathers a column as numbers. A stray word, such as "error", is an empty cell."""

    def __init__(self, name: str, layout: Layout) -> None:
        self._name = name
        self._layout = layout
        self._parts: list[np.ndarray] = []
        self._n_numbers = 0
        self._n_words = 0
        self._fault: str | None = None

    def add(self, cells: Any) -> None:
        numbers = _numbers(cells, self._layout)
        unread = cells[cells.notna() & numbers.isna()].astype(str)
        garbled = unread[unread.str.fullmatch(_DRESSED_NUMBER)]
        if len(garbled) and not self._fault:
            self._fault = f"line {garbled.index[0]}: cannot read {garbled.iloc[0]!r}"
        self._parts.append(numbers.to_numpy())
        self._n_numbers += numbers.count() + len(garbled)
        self._n_words += len(unread) - len(garbled)

    @property
    def is_text(self) -> bool:
        return self._n_words > self._n_numbers

    def numbers(self) -> np.ndarray:
        if self._fault:
            raise ValueError(
                f"{self._fault} in the column {self._name!r}; "
                "write plain numbers such as -1234.5, with one kind of decimal mark"
            )
        return np.concatenate(self._parts)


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
        names=[*layout.names, _SURPLUS],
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
                if line := chunk.pop(_SURPLUS).first_valid_index():
                    raise too_many_cells(line)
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
    """The log without its counters and its empty columns, and with notes on those and on the ``texts``."""
    numeric = {name: own for name, own in log.columns.items() if np.isfinite(own).any()}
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
