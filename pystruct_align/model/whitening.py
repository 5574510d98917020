"""The linear map that puts frames of any units and correlations on one footing."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..streams import Moments, Stream, principal_axes

_SAMPLE_FRAMES = 20_000
_SAMPLE_VALUES = 1 << 24
_SHRINKAGE = 0.5
_WHITENED_AXES = 128  # Beyond these, shrinkage leaves little to correct.
_MAIN_AXES = 32


@dataclass(frozen=True)
class Whitening:
    """Standardises frames, then damps the directions in which the frames of one label vary most.

    Frames are never mapped one by one. The map is linear, so it is applied to sums and to weights.
    """

    mean: np.ndarray  # (n_features,)
    scale: np.ndarray  # (n_features,)
    axes: np.ndarray  # (n_axes, n_features), orthogonal; each one's squared length is its damping.
    main: np.ndarray  # (n_features, n_main): centred frames to the leading axes of whitened ones.

    @classmethod
    def fit(cls, streams: Sequence[Stream], Y: Sequence[np.ndarray]) -> "Whitening":
        """After the map, the classes' centres have a mean squared length of 1, as has a frame's main part.

        Scaling by the centres lifts a faint signal in many noisy features to the size of a clear one.
        """
        frames, classes = _sample(streams, Y)
        moments = Moments.of(frames)
        scale = moments.scale
        frames = moments.transform(frames)

        members = sparse.csr_array((np.ones(len(classes)), (classes, np.arange(len(classes)))))
        centres = (members @ frames / np.maximum(members.sum(axis=1), 1)[:, None])[classes]
        residuals = frames - centres
        variances, axes = principal_axes(residuals, _WHITENED_AXES)
        typical = _mean_square(residuals) / max(moments.varies.sum(), 1)
        kept = (1 + variances / typical * (1 - _SHRINKAGE) / _SHRINKAGE) ** -0.5
        axes *= np.sqrt(1 - kept)[:, None]
        frames -= frames @ axes.T @ axes
        signal = max(_mean_square(centres - centres @ axes.T @ axes), 1e-3 * _mean_square(frames))

        variances, main = principal_axes(frames, _MAIN_AXES)
        main = (main - main @ axes.T @ axes) * scale / np.sqrt(variances.sum() or 1.0)
        return cls(moments.mean, scale / np.sqrt(signal), axes, np.ascontiguousarray(main.T))

    def of_sums(self, sums: np.ndarray) -> np.ndarray:
        """Whiten sums of centred frames."""
        return self._damp(sums * self.scale)

    def of_weights(self, weights: np.ndarray) -> np.ndarray:
        """Turn weights on whitened frames into weights on centred ones."""
        return self._damp(weights) * self.scale

    def _damp(self, rows: np.ndarray) -> np.ndarray:
        return rows - rows @ self.axes.T @ self.axes


def _sample(streams: Sequence[Stream], Y: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced frames, and their classes: one for each distinct item, and 0 for background."""
    size = min(_SAMPLE_FRAMES, max(_SAMPLE_VALUES // streams[0].n_features, 1000))
    step = -(-sum(map(len, Y)) // size)
    numbers: dict[Hashable, int] = {}
    frames = []
    classes = []
    first = 0
    for stream, y in zip(streams, Y, strict=True):
        own = [numbers.setdefault(key, len(numbers) + 1) for key in _keys(stream)]
        frames.append(np.array(stream.frames[first::step], float))
        classes.append(np.array([*own, 0])[y[first::step]])
        first = (first - len(y)) % step
    return np.concatenate(frames), np.concatenate(classes)


def _keys(stream: Stream) -> Sequence[Hashable]:
    if isinstance(stream.items, tuple):
        return stream.items
    rows = sparse.lil_array(stream.items)
    return [hash((*columns, *values)) for columns, values in zip(rows.rows, rows.data, strict=True)]


def _mean_square(rows: np.ndarray) -> float:
    """The mean squared length, or 1 for rows of standardised values that are zero but for rounding."""
    value = float(np.vdot(rows, rows)) / len(rows)
    return value if value > 1e-20 else 1.0
