"""What a unit's mean frame leaves out: which way the frames are moving there, and how much they vary.

A start that knows nothing is misled by these features, so a model gets them only after the search.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..streams import principal_axes
from .units import pool

_N_AXES = 12
# The sizes of the features, beside that of a unit's own.
_SLOPE_SIZE = 0.4
_SPREAD_SIZE = 0.5


@dataclass(frozen=True)
class Context:
    """The slope and the spread over three units, along the units' leading principal axes."""

    axes: np.ndarray  # (width, n_axes)
    centre: np.ndarray  # (2 n_axes,)
    scale: np.ndarray  # (2 n_axes,)

    @classmethod
    def fit(cls, all_frames: Sequence[np.ndarray], all_cuts: Sequence[np.ndarray]) -> "Context":
        """From projected frames, whose last column is the clock's."""
        units = np.vstack(list(map(pool, all_frames, all_cuts)))
        vectors = principal_axes(units[:, :-1], _N_AXES)[1].T
        n_axes = vectors.shape[1]
        raw = cls(np.pad(vectors, ((0, 1), (0, 0))), np.zeros(2 * n_axes), np.ones(2 * n_axes))
        features = np.vstack(list(map(raw.of, all_frames, all_cuts)))
        centre = features.mean(axis=0)
        spread = np.sqrt(features.var(axis=0).reshape(2, n_axes).mean(axis=1))
        # The floor keeps rounding errors small where the frames never vary.
        sizes = np.array([_SLOPE_SIZE, _SPREAD_SIZE]) * units.std() / (spread + 0.01)
        return replace(raw, centre=centre, scale=np.repeat(sizes, n_axes))

    @property
    def width(self) -> int:
        return len(self.centre)

    def of(self, frames: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """The features of each unit, shape (n_units, 2 n_axes)."""
        along = frames @ self.axes
        moments = pool(np.hstack([along, along**2]), cuts)
        padded = np.concatenate([moments[:1], moments, moments[-1:]])
        around = (padded[:-2] + moments + padded[2:]) / 3
        n_axes = along.shape[1]
        slope = padded[2:, :n_axes] - padded[:-2, :n_axes]
        spread = np.sqrt(np.maximum(around[:, n_axes:] - around[:, :n_axes] ** 2, 0))
        return ((np.hstack([slope, spread]) - self.centre) * self.scale).astype(np.float32)
