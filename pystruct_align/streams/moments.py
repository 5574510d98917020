"""The means, variances and principal axes of frames."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ..oracle import as_floats, kernel
from .checks import Stream

_ROUNDING = 1e-14  # A feature that varies by less than this share of its value is constant.
_LARGEST_SQUARE = 1e199  # Any value that a stream may not hold has a larger one.
_MAX_EXACT_FEATURES = 512


@dataclass(eq=False)
class Moments:
    """Weighted sums of frames and of their squares, gathered in one pass and without a copy.

    Frames are measured from ``origin``, one of themselves, so that a large mean does not drown the variance.
    Moments with the same origin add up, as those of shards must.
    """

    origin: np.ndarray
    mass: float  # The sum of the weights.
    sums: np.ndarray
    squares: np.ndarray

    @classmethod
    def empty(cls, origin: np.ndarray) -> Self:
        return cls(np.array(origin, float), 0.0, np.zeros(len(origin)), np.zeros(len(origin)))

    @classmethod
    def of(cls, frames: np.ndarray) -> Self:
        moments = cls.empty(frames[0])
        moments._add(frames, np.ones(len(frames)))
        return moments

    def add_recording(self, stream: Stream, weights: np.ndarray | float = 1.0) -> None:
        """Add the stream's frames block by block, and refuse them if they are not finite."""
        each = np.full(stream.n_frames, weights, float)
        for start, block in stream.blocks():
            self._add(block, each[start : start + len(block)])
        if not self.squares.max() < _LARGEST_SQUARE:
            stream.check_finite()

    def __add__(self, other: Self) -> Self:
        mass = self.mass + other.mass
        return type(self)(self.origin, mass, self.sums + other.sums, self.squares + other.squares)

    @property
    def mean(self) -> np.ndarray:
        return self.origin + self.sums / self.mass

    @property
    def variance(self) -> np.ndarray:
        return np.maximum(self.squares / self.mass - (self.sums / self.mass) ** 2, 0)

    @property
    def varies(self) -> np.ndarray:
        """Which features vary by more than rounding."""
        return self.variance > (_ROUNDING * self.origin) ** 2

    @property
    def scale(self) -> np.ndarray:
        """The factors that give each feature a variance of 1, and 0 for those that are constant."""
        return np.divide(1, np.sqrt(self.variance), out=np.zeros(len(self.origin)), where=self.varies)

    def transform(self, frames: np.ndarray) -> np.ndarray:
        """Standardised frames, in a new array."""
        standard = frames - self.mean
        standard *= self.scale
        return standard

    def squares_about(self, centre: np.ndarray) -> np.ndarray:
        """The weighted sums of ``(frames - centre)²``."""
        shift = centre - self.origin
        return self.squares - 2 * shift * self.sums + self.mass * shift**2

    def _add(self, frames: np.ndarray, weights: np.ndarray) -> None:
        self.mass += float(weights.sum())
        _add_powers(as_floats(frames), weights, self.origin, self.sums, self.squares)


@kernel
def _add_powers(
    frames: np.ndarray, weights: np.ndarray, origin: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    for t in range(len(frames)):
        weight = weights[t]
        for k in range(len(origin)):
            value = frames[t, k] - origin[k]
            sums[k] += weight * value
            squares[k] += weight * value * value


def principal_axes(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest mean squares of ``rows`` along orthogonal axes, and those axes as rows."""
    if rows.shape[1] > _MAX_EXACT_FEATURES:
        _, singular, axes = randomized_svd(rows, count, n_iter=2, random_state=0)
        return singular**2 / len(rows), axes
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    return np.maximum(variances[::-1][:count], 0), axes.T[::-1][:count].copy()
