"""The paper's video features: bags of dense trajectories (Wang and Schmid)."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval

from ..extras import require
from .cache import fingerprint, is_cached, save_rows
from .container import PathLike
from .decoding import Picture
from .flow import N_DIRECTIONS, gradient, polar, with_flow
from .tasks import Monitor, run_tasks
from .video import Span, VideoTransformer

_LENGTH = 15  # pictures in a trajectory
_STRIDE = 5  # pixels between tracked points
_CELL = 16  # a trajectory is described in 2 x 2 cells of this side, and 3 stretches of time
_STILL = 0.4  # flow below this many pixels falls in HOF's extra bin
_BINS = (N_DIRECTIONS, N_DIRECTIONS + 1, N_DIRECTIONS, N_DIRECTIONS)  # HOG, HOF, MBHx, MBHy
_BIN_OFFSETS = np.cumsum([0, *_BINS])
_CHANNELS = [slice(12 * start, 12 * stop) for start, stop in pairwise(_BIN_OFFSETS)]
_N_DIMS = _CHANNELS[-1].stop

# The vocabularies are learned from at most this many clips, of so many pictures and trajectories.
_N_CLIPS, _CLIP_PICTURES, _CLIP_TRAJECTORIES = 100, 2 * _LENGTH, 500


@dataclass(kw_only=True, eq=False, repr=False)
class DenseTrajectories(VideoTransformer):
    """Bags of HOG, HOF, MBHx and MBHy words along dense trajectories (section 5.2 of the paper).

    A row holds the square roots of four L1-normalised histograms, or zeros if nothing moves.

    Parameters
    ----------
    n_words : int
        The size of each channel's k-means vocabulary.
    window, step, sound, device, cache
        As in :class:`MotionHistograms`, but the default window is at least a second.

    Attributes
    ----------
    vocabulary_ : ndarray of shape (n_words, 396)
        The words of the four channels, side by side. There are fewer if the videos have few trajectories.
    """

    _learned = ("vocabulary_",)
    _interval = 0.029
    _area = 240 * 180
    _least_window = 1.0  # A shorter one holds too few trajectories for a histogram.

    n_words: int = 500

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = VideoTransformer._parameter_constraints | {
        "n_words": [Interval(Integral, 1, None, closed="left")],
    }

    def fit(self, paths: Sequence[PathLike], y: None = None, *, executor: Executor | None = None) -> Self:
        """Learn the vocabularies from short clips spread over a list of video files."""
        paths = paths[:: -(-len(paths) // _N_CLIPS) or 1]
        durations = [extent.duration for extent in self._extents(paths)]
        key = self._key(self.n_words, [fingerprint(path) for path in paths])
        file = None if self.cache is None else Path(self.cache) / f"{key}.npy"
        if file is not None and is_cached(file):
            self.vocabulary_ = np.load(file)
            return self
        task = partial(self._sample, n_clips=_N_CLIPS // max(len(paths), 1))
        sample = np.concatenate(
            [np.empty((0, _N_DIMS), np.float32), *run_tasks(task, paths, durations, executor)]
        )
        if not len(sample):
            raise ValueError(
                "Nothing moves in these videos, so they have no trajectories. Use the default features."
            )
        from sklearn.cluster import MiniBatchKMeans  # Slow to import, and most runs never come here.

        kmeans = MiniBatchKMeans(
            min(self.n_words, len(sample)), init="random", n_init=1, max_iter=10, random_state=0
        )
        self.vocabulary_ = np.hstack(
            [kmeans.fit(sample[:, channel]).cluster_centers_ for channel in _CHANNELS]
        )
        if file is not None:
            save_rows(file, [self.vocabulary_])
        return self

    def _sample(self, path: Path, duration: float, monitor: Monitor, *, n_clips: int) -> np.ndarray:
        rng = np.random.default_rng(0)
        n_clips = min(n_clips, int(duration / 4) + 1)
        sample = [np.empty((0, _N_DIMS), np.float32)]
        for middle in (np.arange(n_clips) + 0.5) * duration / n_clips:
            clip = islice(self._pictures(path, monitor, max(middle - 0.6, 0)), _CLIP_PICTURES)
            found = np.concatenate([sample[0], *(descriptors for _, descriptors in _trajectories(clip))])
            sample.append(rng.permutation(found)[:_CLIP_TRAJECTORIES])
        return np.concatenate(sample)

    def _describe(self, pictures: Iterator[Picture]) -> Iterator[Span]:
        vocabularies = [np.ascontiguousarray(self.vocabulary_[:, channel].T) for channel in _CHANNELS]
        half_norms = [(words**2).sum(axis=0) / 2 for words in vocabularies]
        for picture, descriptors in _trajectories(pictures):
            counts = [
                np.bincount((descriptors[:, channel] @ words - half).argmax(axis=1), minlength=len(half))
                for channel, words, half in zip(_CHANNELS, vocabularies, half_norms, strict=True)
            ]
            yield picture.start, picture.stop, np.concatenate(counts, dtype=np.float32)

    def _finish(self, means: np.ndarray) -> np.ndarray:
        # Every trajectory counts once in each channel, so the four have the same total.
        totals = means.sum(axis=1, keepdims=True)
        return np.sqrt(means * len(_CHANNELS) / np.where(totals, totals, 1))


def _trajectories(pictures: Iterator[Picture]) -> Iterator[tuple[Picture, np.ndarray]]:
    """Yield each picture with the descriptors (n, 396) of the trajectories whose middle it is."""
    cv2 = require("cv2", "video")
    # For each of the last pictures, the points first seen in it: their positions and histograms so far.
    cohorts: deque[tuple[np.ndarray, np.ndarray]] = deque()
    waiting: deque[Picture] = deque()
    nothing = np.empty((0, _N_DIMS), np.float32)
    for picture, grey, flow, _ in with_flow(pictures):
        waiting.append(picture)
        tracked = [paths[:, len(cohorts) - index] for index, (paths, _) in enumerate(cohorts)]
        seeds = _new_points(grey, np.concatenate([np.empty((0, 2), np.float32), *tracked]))
        paths = np.repeat(seeds[:, None], _LENGTH + 1, axis=1)
        cohorts.append((paths, np.zeros((3, len(seeds), 4, _BIN_OFFSETS[-1]), np.float32)))

        cells = _cell_histograms(grey, flow)
        smooth = cv2.medianBlur(flow, 5)
        for age, (paths, histograms) in enumerate(reversed(cohorts)):
            x, y = np.clip(np.rint(paths[:, age]), 0, np.array(grey.shape[::-1]) - 1).astype(int).T
            histograms[3 * age // _LENGTH] += cells(x, y)
            paths[:, age + 1] = paths[:, age] + smooth[y, x]

        finished = _descriptors(*cohorts.popleft(), grey.shape) if len(cohorts) == _LENGTH else nothing
        if len(waiting) > _LENGTH // 2:
            yield waiting.popleft(), finished
    for picture in waiting:
        yield picture, nothing


def _new_points(grey: np.ndarray, tracked: np.ndarray) -> np.ndarray:
    """Return the grid points (x, y) that have texture enough to follow, and no tracked point nearby."""
    texture = require("cv2", "video").cornerMinEigenVal(grey, 3)
    free = texture[_STRIDE // 2 :: _STRIDE, _STRIDE // 2 :: _STRIDE] > 0.001 * texture.max()
    column, row = np.clip(tracked // _STRIDE, 0, np.array(free.shape[::-1]) - 1).astype(int).T
    free[row, column] = False
    return (np.argwhere(free)[:, ::-1] * _STRIDE + _STRIDE // 2).astype(np.float32)


def _cell_histograms(grey: np.ndarray, flow: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Return a function from points to the histograms (n, 4, 33) of the cells around them."""
    cv2 = require("cv2", "video")
    u, v = cv2.split(flow)
    speed, heading = polar(u, v)
    still = speed < _STILL
    hof = np.where(still, 1, speed), np.where(still, N_DIRECTIONS, heading)
    channels = polar(*gradient(grey)), hof, polar(*gradient(u)), polar(*gradient(v))
    votes = np.zeros((*grey.shape, _BIN_OFFSETS[-1]), np.float32)
    first_bin = np.arange(grey.size).reshape(grey.shape) * _BIN_OFFSETS[-1]
    for offset, (weight, direction) in zip(_BIN_OFFSETS, channels, strict=False):
        votes.ravel()[first_bin + offset + direction] = weight
    sums = cv2.boxFilter(votes, -1, (_CELL, _CELL), dst=votes, normalize=False)

    def around(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        rows = np.clip(y[:, None] + np.array([-1, -1, 1, 1]) * (_CELL // 2), 0, grey.shape[0] - 1)
        columns = np.clip(x[:, None] + np.array([-1, 1, -1, 1]) * (_CELL // 2), 0, grey.shape[1] - 1)
        return sums[rows, columns]

    return around


def _descriptors(paths: np.ndarray, histograms: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Describe the trajectories that move, but neither jump nor leave the picture."""
    steps = np.linalg.norm(np.diff(paths, axis=1), axis=2)
    spread = paths.std(axis=1).max(axis=1)
    inside = ((paths >= 0) & (paths < shape[::-1])).all(axis=(1, 2))
    keep = inside & (spread > 3**0.5) & (spread < 50) & (steps.max(axis=1) < 0.7 * steps.sum(axis=1))
    cells = histograms[:, keep].transpose(1, 3, 0, 2).reshape(-1, _N_DIMS).clip(min=0)
    for channel in _CHANNELS:
        cells[:, channel] /= cells[:, channel].sum(axis=1, keepdims=True) + 1e-9
    return np.sqrt(cells)
