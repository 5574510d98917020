"""Recordings that differ as a whole from the others: by a gain, or by a shift of each feature.

Such a difference has to go before the front end bends the features. What is left of it, and the
small differences that are usual, become the emission model's offsets.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

_LEVELS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
_ROWS = 256
_FEW_ROWS = 64
_VALUES = 1 << 17
_SORTING_TASKS = 8  # Enough to share among a few threads.
_ODD_GAIN = 6.0
_ODD_SHIFT = 2.0  # In multiples of what is usual between recordings.
_MAD_TO_DEVIATION = 1.48


class Correction(NamedTuple):
    gain: float = 1.0
    shift: np.ndarray | float = 0.0

    def applied(self, frames: np.ndarray) -> np.ndarray:
        return frames / self.gain - self.shift


@dataclass(frozen=True)
class Levels:
    """The quantiles of each feature in a usual recording, both of shape (n_levels, n_features)."""

    usual: np.ndarray
    deviation: np.ndarray  # Between recordings.

    @classmethod
    def fit(cls, samples: Sequence[np.ndarray]) -> "Levels":
        quantiles = np.array([_quantiles(sample) for sample in samples])
        # A median that is one of the values: of two recordings in different units, one sets the standard.
        usual = np.quantile(quantiles, 0.5, axis=0, method="lower")
        deviation = _MAD_TO_DEVIATION * np.median(abs(quantiles - usual), axis=0)
        # Few recordings say little about how much the next one may differ.
        floor = (0.02 + 0.5 / len(samples)) * (usual[-1] - usual[0])
        return cls(usual, np.hypot(deviation, floor))

    def of_recording(self, frames: np.ndarray) -> Correction:
        # A small sample of many features says as much as a large one of few.
        n_rows = min(max(_VALUES // frames.shape[1], _FEW_ROWS), _ROWS)
        return self.correction(some_frames(frames, n_rows), frames)

    def correction(self, sample: np.ndarray, frames: np.ndarray | None = None) -> Correction:
        """What brings a recording back among the others, from a ``sample`` of its ``frames``."""
        varies = self._varies
        if not len(varies):
            return Correction()
        quantiles = _quantiles(sample).take(varies, axis=1)
        gain = self._gain(quantiles, sample if frames is None else frames)
        excess = quantiles / gain - self._usual_quantiles

        # A shift moves all levels one way. Other content, such as a long pause, moves them apart or together.
        shared = np.maximum(excess.min(axis=0), 0) + np.minimum(excess.max(axis=0), 0)
        relative = shared / self._usual_deviation
        if relative @ relative / len(varies) < _ODD_SHIFT**2:
            return Correction(gain)
        deviation = self.deviation[:, varies]
        weights = (deviation.min(axis=0) / deviation) ** 4  # Trust the levels that depend least on content.
        shift = np.zeros(sample.shape[1])
        shift[varies] = np.average(excess, axis=0, weights=weights)
        return Correction(gain, shift)

    def _gain(self, quantiles: np.ndarray, frames: np.ndarray) -> float:
        """1, unless even the recording's bulk is wider than a usual range, or its extremes are narrower."""
        gain = median((quantiles[-1] - quantiles[0]) / self._usual_range)
        if gain > _ODD_GAIN and median((quantiles[-2] - quantiles[1]) / self._usual_range) > _ODD_GAIN:
            return gain
        if 0 < gain < 1 / _ODD_GAIN**2:
            extremes = frames.max(axis=0).astype(float) - frames.min(axis=0)
            if median(extremes[self._varies] / self._usual_range) < 1 / _ODD_GAIN:
                return gain
        return 1.0

    @cached_property
    def _varies(self) -> np.ndarray:
        """The indices of the features that are not constant. The next three have an entry for each."""
        return np.flatnonzero(self.usual[-1] > self.usual[0])

    @cached_property
    def _usual_quantiles(self) -> np.ndarray:
        return self.usual[:, self._varies]

    @cached_property
    def _usual_range(self) -> np.ndarray:
        return (self.usual[-1] - self.usual[0])[self._varies]

    @cached_property
    def _usual_deviation(self) -> np.ndarray:
        return np.median(self.deviation[:, self._varies], axis=0)


def some_frames(frames: np.ndarray, count: int) -> np.ndarray:
    """About ``count`` frames from all over a recording. One that is held, as in silence, counts once."""
    count = min(count, len(frames))
    places = np.arange(count) * (len(frames) - 1) // max(count - 1, 1)
    rows = frames[places].astype(float)
    is_new = (rows[1:] != rows[:-1]).any(axis=1)
    return rows if is_new.all() else rows[np.append(True, is_new)]


def sorted_columns(rows: np.ndarray, pool: Executor | None = None) -> np.ndarray:
    """Each feature's values in order, shape (n_features, n_rows). Far quicker than ``np.quantile``."""
    columns = rows.T.copy()
    if pool is None:
        columns.sort()
    else:
        list(pool.map(np.ndarray.sort, np.array_split(columns, _SORTING_TASKS)))
    return columns


def _quantiles(rows: np.ndarray) -> np.ndarray:
    return sorted_columns(rows).T[(_LEVELS * (len(rows) - 1)).round().astype(np.int64)]


def median(values: np.ndarray) -> float:
    """Of a short vector. ``np.median`` takes ten times as long, which every recording would pay often."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2
