"""What the features of video, sound and logs share: the step, the cache, and a task for each file."""

import math
import os
from collections.abc import Iterator, Sequence, Sized
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import joblib
import numpy as np
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from ..shards import NpyFile
from .base import Transformer
from .cache import fingerprint, is_cached, save_rows
from .container import PathLike
from .tasks import Monitor, Progress, run_tasks
from .windows import Grid, Spans, window_means

# Raise this when the same settings come to give other numbers, so that old caches are passed over.
_CACHE_VERSION = 4
_SHORTEST_STEP = 0.001
_SECONDS = Interval(Real, _SHORTEST_STEP, None, closed="left")
_MOST_ROWS = 2_000_000


class Features(NamedTuple):
    """The features of one recording.

    Attributes
    ----------
    frames : array-like of shape (n_frames, n_features)
        A file in the cache, read on demand, or an array if there is no cache.
    edges : ndarray of shape (n_frames + 1,)
        Row ``i`` stands for the seconds from ``edges[i]`` to ``edges[i + 1]``.
    """

    frames: Any
    edges: np.ndarray


class Extent(NamedTuple):
    """A recording's place on its own clock, in seconds."""

    duration: float
    period: float  # the shortest step that shows anything new
    start: float = 0.0
    paused: float = 0.0  # the part of the duration in which nothing was recorded


@dataclass(kw_only=True, eq=False, repr=False)
class RecordingTransformer(Transformer):
    """Base of the features of video, sound and logs. A subclass turns a file into a stream of vectors.

    Parameters
    ----------
    window : float, optional
        Seconds that are averaged into a row, centred on it. By default it follows the step.
    step : float
        Seconds from one row to the next. :meth:`adapt` fits it to the recordings.
    cache : path, optional
        A folder for the results. Without it they are held in memory.
    """

    #: Lines may fill a small part of a recording and differ much in length, so the average one needs many.
    _rows_per_line: ClassVar[int] = 32
    _longest_step: ClassVar[float] = math.inf
    #: The default window is so many steps, or so many seconds if that is longer.
    _steps_per_window: ClassVar[int] = 2
    _least_window: ClassVar[float] = 0.0

    window: float | None = None
    step: float = 0.2
    cache: PathLike | None = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "window": [_SECONDS, None],
        "step": [_SECONDS],
        "cache": [str, os.PathLike, None],
    }

    def adapt(self, paths: Sequence[PathLike], scripts: Sequence[Sized]) -> Self:
        """Set ``step`` so that it resolves the lines of these scripts, one script for each file."""
        extents = [self._extent(path) for path in paths]
        paces = [(e.duration - e.paused) / len(script) for e, script in zip(extents, scripts, strict=True)]
        # The recordings that are busiest show best how short a line is.
        wanted = min(np.quantile(paces, 0.25) / self._rows_per_line, self._longest_step)
        period = float(np.quantile([extent.period for extent in extents], 0.5, method="lower"))
        least = max(_SHORTEST_STEP, max(extent.duration for extent in extents) / _MOST_ROWS)
        # A power of two keeps the step, and so the cache, through most edits of the scripts.
        n_periods = 2 ** max(math.floor(math.log2(wanted / period)), math.ceil(math.log2(least / period)), 0)
        self.step = n_periods * period
        return self

    def fit(self, paths: Sequence[PathLike], y: None = None, *, executor: Executor | None = None) -> Self:
        """Learn from a list of files, if these features need it."""
        return self

    def transform(
        self, paths: Sequence[PathLike], executor: Executor | None = None, progress: Progress | None = None
    ) -> list[Features]:
        """Extract the features of each file, or find them in the cache.

        Parameters
        ----------
        paths : list of paths
        executor : concurrent.futures.Executor, optional
            Runs one task for each file. Workers on other machines must see the files and the cache.
        progress : callable, optional
            Is told the seconds of recording done since its last call, as ``tqdm.update`` expects.
        """
        check_is_fitted(self)
        extents = self._extents(paths)
        for path in paths:
            self._check_like_fitted(path)
        # Workers may have another working directory.
        cache = None if self.cache is None else Path(self.cache).absolute()
        task = partial(self._features, cache=cache, settings=self._key(self.get_state()))
        found = run_tasks(task, paths, [extent.duration for extent in extents], executor, progress)
        return [own._replace(edges=own.edges + e.start) for own, e in zip(found, extents, strict=True)]

    def evidence(self, features: Sequence[Features], scripts: Sequence[Sequence[str]]) -> list[Any] | None:
        """Scores of each frame against each line, if these features can read. See :class:`ImageTextModel`."""
        return None

    def check(self, path: PathLike) -> None:
        """Raise ValueError, with the file and the cause, if :meth:`transform` would refuse it at once."""
        self._extents([path])
        if self.__sklearn_is_fitted__():
            self._check_like_fitted(path)

    def check_windows(self) -> None:
        """Raise ValueError unless ``window``, ``step`` and the other parameters make sense."""
        self._validate_params()

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in self._learned)

    @property
    def _window(self) -> float:
        default = max(self._steps_per_window * self.step, self._least_window)
        return default if self.window is None else self.window

    def _extent(self, path: PathLike) -> Extent:
        """Check a file, quickly."""
        raise NotImplementedError

    def _check_like_fitted(self, path: PathLike) -> None:
        """Object to a file that lacks what the fitted ones had."""

    def _spans(self, path: Path, monitor: Monitor) -> Iterator[Spans]:
        """Yield at least one span, in order and without gaps, with times from the recording's start."""
        raise NotImplementedError

    def _finish(self, means: np.ndarray) -> np.ndarray:
        """Turn the mean vectors of some windows into rows."""
        return means

    def _rows(self, path: Path, grid: Grid, monitor: Monitor) -> Iterator[np.ndarray]:
        """Yield the rows in blocks, and tell the grid of any cuts."""
        return map(self._finish, window_means(self._spans(path, monitor), grid, self._window))

    def _extents(self, paths: Sequence[PathLike]) -> list[Extent]:
        if isinstance(paths, str | Path):
            raise ValueError(f"Pass a list of files, such as [{str(paths)!r}].")
        self.check_windows()
        extents = [self._extent(path) for path in paths]
        for path, extent in zip(paths, extents, strict=True):
            if extent.duration / self.step > _MOST_ROWS:
                raise ValueError(
                    f"{path}: {extent.duration:.0f} s in steps of {self.step} s is over {_MOST_ROWS:,} rows. "
                    "Choose a longer step."
                )
        return extents

    def _key(self, *content: object) -> str:
        return joblib.hash((_CACHE_VERSION, type(self).__name__, content))

    def _features(
        self, path: Path, duration: float, monitor: Monitor, *, cache: Path | None, settings: str
    ) -> Features:
        grid = Grid(duration, self.step)

        def blocks() -> Iterator[np.ndarray]:
            return (block.astype(np.float32) for block in self._rows(path, grid, monitor))

        if cache is None:
            frames = np.concatenate(list(blocks()))
            return Features(frames, grid.edges)
        key = self._key(settings, fingerprint(path))
        frames_file = cache / f"{key}.npy"
        edges_file = cache / f"{key}.edges.npy"
        if not (is_cached(edges_file) and is_cached(frames_file)):
            save_rows(frames_file, blocks())
            save_rows(edges_file, [grid.edges])
        return Features(NpyFile(frames_file), np.load(edges_file))
