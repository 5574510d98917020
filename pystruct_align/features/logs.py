"""Features of sensor logs: the level of each measurement, and how it varies."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.utils._param_validation import Interval

from .container import PathLike
from .recordings import Extent, RecordingTransformer
from .tables import GAP, Log, probe_log, read_log
from .tasks import Monitor
from .windows import Spans

_CELLS_AT_A_TIME = 200_000
_QUIETEST = 0.01  # Of a column's spread. What varies less counts as still.
_Value = TypeVar("_Value")


@dataclass(kw_only=True, eq=False, repr=False)
class LogStatistics(RecordingTransformer):
    """For each column of a CSV or TSV log: its mean, and the logarithms of its spread and of its roughness.

    Empty cells are interpolated. A gap in the log takes after what lies on each side of it.

    Parameters
    ----------
    fps : float, optional
        Rows a second, for logs without a column of times.
    window, step, cache
        As in :class:`RecordingTransformer`. The default window is four steps.

    Attributes
    ----------
    columns_ : list of str
        The measurements that are used. Every log must have them, in any order and letter case.
    centre_, scale_ : ndarray of shape (n_columns,)
        Their usual level and spread.
    """

    _learned = ("columns_", "centre_", "scale_")
    _rows_per_line = 48
    _steps_per_window = 4

    fps: float | None = None
    step: float = 0.25

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = RecordingTransformer._parameter_constraints | {
        "fps": [Interval(Real, 0, None, closed="neither"), None],
    }

    def fit(self, paths: Sequence[PathLike], y: None = None, *, executor: Executor | None = None) -> Self:
        """Find the measurements that a list of logs have in common."""
        self._extents(paths)
        logs = [_by_key(probe_log(path, self.fps).moments) for path in paths]
        columns = list(logs[0])
        for path, log in zip(paths, logs, strict=True):
            columns = [name for name in columns if name in log]
            if not columns:
                raise ValueError(
                    f"{path}: shares no column of measurements with all of the logs before it, such as "
                    f"{paths[0]}. Name the columns alike, or align the logs apart."
                )
        means, spreads = np.array([[log[name] for name in columns] for log in logs]).transpose(2, 0, 1)
        scale = spreads.mean(axis=0)
        self.columns_ = columns
        self.centre_ = means.mean(axis=0)
        self.scale_ = np.where(scale > 0, scale, 1.0)
        return self

    def _extent(self, path: PathLike) -> Extent:
        info = probe_log(path, self.fps)
        return Extent(info.duration, info.period, info.start, info.paused)

    def _check_like_fitted(self, path: PathLike) -> None:
        columns = _by_key(probe_log(path, self.fps).moments)
        for name in self.columns_:
            if name not in columns:
                raise ValueError(f"{path}: has no numbers in a column {name!r}, as the fitted logs had.")

    def _spans(self, path: Path, monitor: Monitor) -> Iterator[Spans]:
        log = read_log(path, self.fps)
        values = self._standardised(log)
        period = log.period
        edges = np.append(log.times, log.times[-1] + period) - log.times[0]
        n_rows = max(_CELLS_AT_A_TIME // values.shape[1], 1)
        for first in range(0, len(values), n_rows):
            monitor.reach(edges[first])
            rows = np.arange(first, min(first + n_rows, len(values)))
            spans = Spans(edges[first : first + n_rows + 1], _powers(values, rows))
            yield _bridged(spans, period, self._window)

    def _finish(self, means: np.ndarray) -> np.ndarray:
        level, square, roughness = np.split(means, 3, axis=1)
        variance = np.maximum(square - level**2, 0)
        return np.hstack([level, np.log(variance + _QUIETEST**2), np.log(roughness + _QUIETEST**2)])

    def _standardised(self, log: Log) -> np.ndarray:
        """(n_rows, n_columns), without empty cells."""
        columns = _by_key(log.columns)
        values = np.empty((len(log.times), len(self.columns_)))
        for index, name in enumerate(self.columns_):
            is_filled = np.isfinite(columns[name])
            filled = np.interp(log.times, log.times[is_filled], columns[name][is_filled])
            values[:, index] = (filled - self.centre_[index]) / self.scale_[index]
        return values


def _by_key(columns: dict[str, _Value]) -> dict[str, _Value]:
    return {name.casefold(): value for name, value in columns.items()}


def _powers(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """What is averaged over a window: the levels in these rows, their squares, and those of the changes."""
    levels = values[rows]
    changes = levels - values[np.maximum(rows - 1, 0)]
    return np.hstack([levels, levels**2, changes**2])


def _bridged(spans: Spans, period: float, window: float) -> Spans:
    """Give each half of a gap the mean of the window beside it. One sample, held, would look like rest."""
    edges, vectors, _ = spans
    gaps = np.flatnonzero(np.diff(edges) > GAP * period)
    reach = max(round(window / period), 1)
    later = np.empty((len(gaps), vectors.shape[1]))
    filled = vectors.copy()
    for index, gap in enumerate(gaps):
        filled[gap] = vectors[max(gap + 1 - reach, 0) : gap + 1].mean(axis=0)
        later[index] = vectors[min(gap + 1, len(vectors) - 1) : gap + 1 + reach].mean(axis=0)
    middles = (edges[gaps] + edges[gaps + 1]) / 2
    return Spans(np.insert(edges, gaps + 1, middles), np.insert(filled, gaps + 1, later, axis=0))
