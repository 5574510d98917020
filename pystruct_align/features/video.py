"""What all video features share: from pictures to cached means over sliding windows."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import joblib
import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..extras import require
from ..shards import NpyFile
from .base import Transformer
from .cache import fingerprint, is_cached, save_rows
from .container import PathLike
from .decoding import Picture, read_pictures
from .probing import probe
from .tasks import Monitor, Progress, run_tasks

#: A start and a stop in seconds, and a vector that describes the time between them.
Span = tuple[float, float, np.ndarray]

# Raise this when the same settings come to give other numbers, so that old caches are passed over.
_CACHE_VERSION = 2
_SHORTEST_STEP = 0.001
_MOST_ROWS = 2_000_000


class VideoFeatures(NamedTuple):
    """The features of one video.

    Attributes
    ----------
    frames : array-like of shape (n_frames, n_features)
        A file in the cache, read on demand, or an array if there is no cache.
    edges : ndarray of shape (n_frames + 1,)
        Row ``i`` stands for the seconds from ``edges[i]`` to ``edges[i + 1]``.
    """

    frames: Any
    edges: np.ndarray


class VideoTransformer(Transformer):
    """Base of the video features. A subclass turns a stream of pictures into a stream of vectors.

    The parameters are described in :class:`MotionHistograms`.
    """

    #: The least time between the pictures that are looked at, and their size in pixels.
    _interval: ClassVar[float]
    _area: ClassVar[int]
    #: The default window is two steps, or this many seconds if that is longer.
    _least_window: ClassVar[float] = 0.0

    def __init__(
        self,
        *,
        window: float | None = None,
        step: float = 0.2,
        device: str = "cpu",
        cache: PathLike | None = None,
    ) -> None:
        self.window = window
        self.step = step
        self.device = device
        self.cache = cache

    def check_installed(self) -> None:
        require("av", "video")
        require("cv2", "video")

    def fit(self, paths: Sequence[PathLike], y: None = None, *, executor: Executor | None = None) -> Self:
        """Learn from a list of video files, if these features need it."""
        return self

    def transform(
        self, paths: Sequence[PathLike], executor: Executor | None = None, progress: Progress | None = None
    ) -> list[VideoFeatures]:
        """Extract the features of each file, or find them in the cache.

        Parameters
        ----------
        paths : list of paths
        executor : concurrent.futures.Executor, optional
            Runs one task for each file. Workers on other machines must see the files and the cache.
        progress : callable, optional
            Is told the seconds of video done since its last call, as ``tqdm.update`` expects.
        """
        check_is_fitted(self)
        durations = self._durations(paths)
        # Workers may have another working directory.
        cache = None if self.cache is None else Path(self.cache).absolute()
        task = partial(self._features, cache=cache, settings=self._key(self.get_state()))
        return run_tasks(task, paths, durations, executor, progress)

    def check_windows(self) -> None:
        """Raise ValueError unless ``window`` and ``step`` make sense."""
        for name, seconds in (("step", self.step), ("window", self._window)):
            if not _SHORTEST_STEP <= seconds < math.inf:
                raise ValueError(
                    f"{name} must be a number of seconds, {_SHORTEST_STEP} or more, not {seconds}."
                )

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in self._learned)

    @property
    def _window(self) -> float:
        return max(2 * self.step, self._least_window) if self.window is None else self.window

    def _describe(self, pictures: Iterator[Picture]) -> Iterator[Span]:
        """Yield at least one span, in order of time and without gaps."""
        raise NotImplementedError

    def _finish(self, mean: np.ndarray) -> np.ndarray:
        """Turn a window's mean vector into a row."""
        return mean

    def _durations(self, paths: Sequence[PathLike]) -> list[float]:
        if isinstance(paths, str | Path):
            raise ValueError(f"Pass a list of video files, such as [{str(paths)!r}].")
        self.check_windows()
        durations = [probe(path).duration for path in paths]
        for path, duration in zip(paths, durations, strict=True):
            if duration / self.step > _MOST_ROWS:
                raise ValueError(
                    f"{path}: {duration:.0f} s in steps of {self.step} s is over {_MOST_ROWS:,} rows. "
                    "Choose a longer step."
                )
        return durations

    def _key(self, *content: object) -> str:
        return joblib.hash((_CACHE_VERSION, type(self).__name__, content))

    def _pictures(self, path: Path, monitor: Monitor, start: float = 0.0) -> Iterator[Picture]:
        return monitor.watch(read_pictures(path, interval=self._interval, area=self._area, start=start))

    def _features(
        self, path: Path, duration: float, monitor: Monitor, *, cache: Path | None, settings: str
    ) -> VideoFeatures:
        # The last row takes up the remainder, so that none is a sliver.
        edges = np.append(np.arange(max(round(duration / self.step), 1)) * self.step, duration)
        spans = self._describe(self._pictures(path, monitor))
        rows = map(self._finish, _window_means(spans, (edges[:-1] + edges[1:]) / 2, self._window))
        if cache is None:
            return VideoFeatures(np.array(list(rows), dtype=np.float32), edges)
        file = cache / f"{self._key(settings, fingerprint(path))}.npy"
        if not is_cached(file):
            save_rows(file, rows)
        return VideoFeatures(NpyFile(file), edges)


def _window_means(spans: Iterator[Span], centres: Iterable[float], window: float) -> Iterator[np.ndarray]:
    """Average over time around each centre. A window that no span reaches takes the nearest."""
    held = deque([next(spans)])
    for centre in centres:
        left, right = centre - window / 2, centre + window / 2
        while held[-1][1] < right and (span := next(spans, None)) is not None:
            held.append(span)
        while len(held) > 1 and held[0][1] <= left:
            held.popleft()
        weights = np.array([max(min(stop, right) - max(start, left), 1e-9) for start, stop, _ in held])
        yield (weights / weights.sum()).astype(np.float32) @ np.array([vector for _, _, vector in held])
