"""Recordings that differ as a whole from the others: by a gain, or by a shift of each feature.

Such a difference has to go before the front end bends the features. What is left of it, and the
small differences that are usual, become the emission model's offsets.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_LEVELS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
_ROWS = 256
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
        return self.correction(some_frames(frames, _ROWS), frames)

    def correction(self, sample: np.ndarray, frames: np.ndarray | None = None) -> Correction:
        """What brings a recording back among the others, from a ``sample`` of its ``frames``."""
        varies = self.usual[-1] > self.usual[0]
        if not varies.any():
            return Correction()
        quantiles = _quantiles(sample)
        gain = self._gain(quantiles, sample if frames is None else frames, varies)
        excess = (quantiles / gain - self.usual)[:, varies]
        deviation = self.deviation[:, varies]

        # A shift moves all levels one way. Other content, such as a long pause, moves them apart or together.
        shared = np.clip(0, excess.min(axis=0), excess.max(axis=0))
        if np.mean((shared / np.median(deviation, axis=0)) ** 2) < _ODD_SHIFT**2:
            return Correction(gain)
        weights = (deviation.min(axis=0) / deviation) ** 4  # Trust the levels that depend least on content.
        shift = np.zeros(len(varies))
        shift[varies] = np.average(excess, axis=0, weights=weights)
        return Correction(gain, shift)

    def _gain(self, quantiles: np.ndarray, frames: np.ndarray, varies: np.ndarray) -> float:
        """1, unless even the recording's bulk is wider than a usual range, or its extremes are narrower."""

        def relative(ranges: np.ndarray) -> float:
            return float(np.median(ranges[varies] / (self.usual[-1] - self.usual[0])[varies]))

        gain = relative(quantiles[-1] - quantiles[0])
        if relative(quantiles[-2] - quantiles[1]) > _ODD_GAIN:
            return gain
        if 0 < gain < 1 / _ODD_GAIN**2:
            extremes = frames.max(axis=0).astype(float) - frames.min(axis=0)
            if relative(extremes) < 1 / _ODD_GAIN:
                return gain
        return 1.0


def some_frames(frames: np.ndarray, count: int) -> np.ndarray:
    """About ``count`` frames from all over a recording. One that is held, as in silence, counts once."""
    places = np.unique(np.linspace(0, len(frames) - 1, count).astype(np.int64))
    rows = frames[places].astype(float)
    is_new = np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
    return rows[is_new]


def _quantiles(rows: np.ndarray) -> np.ndarray:
    return np.sort(rows, axis=0)[np.round(_LEVELS * (len(rows) - 1)).astype(np.int64)]
