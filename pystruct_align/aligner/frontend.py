"""Frames as the aligner sees them: few dimensions, of a known scale, that no outlier can upset."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ..oracle import as_floats, vector_kernel
from ..streams import Moments, Stream, one_per_recording
from .config import Config
from .levels import Correction, Levels, some_frames, sorted_columns

_KNOT_LEVELS = ndtr([-3.2, -2.4, -1.7, -1.1, -0.55, 0, 0.55, 1.1, 1.7, 2.4, 3.2])
_LINEAR_LIMIT = 4.0  # In standard deviations.
_WILD = 20.0  # In multiples of a feature's whole range.
_LONG_UNIT = 16  # In frames.
_RUNS_AT_ONCE = 128
_MAX_RECORDINGS = 100
_MAX_ROWS = 8000
_MAX_VALUES = 1 << 23


class Projected(NamedTuple):
    frames: np.ndarray  # (n_frames, n_kept + 1). The last column is left for the clock's stillness.
    correction: Correction
    wild_frames: np.ndarray  # The indices of frames that lie far outside the range of all others.


@dataclass(frozen=True)
class FrameSpace:
    """A frame x becomes ``g((x / gain - shift - centre) / scale) @ matrix``.

    ``gain`` and ``shift`` belong to the recording. ``g`` is piecewise linear in each feature, through
    the points (``knots``, ``values``), and constant beyond them.
    """

    levels: Levels | None
    centre: np.ndarray  # (n_features,)
    scale: np.ndarray  # (n_features,)
    knots: np.ndarray  # (n_knots, n_features), never decreasing.
    values: np.ndarray  # (n_knots, n_features)
    matrix: np.ndarray  # (n_features, n_kept): the leading principal components, or all features.
    radius: float  # The usual size of a projected feature.
    compression: float
    stillness: float  # The scale of the last column.

    @classmethod
    def fit(cls, streams: Sequence[Stream], config: Config, pool: Executor | None = None) -> "FrameSpace":
        """Fit on a bounded number of frames."""
        recordings = one_per_recording(streams)
        chosen = _some_recordings(recordings)
        samples = [some_frames(stream.frames, _n_rows(chosen)) for stream in chosen]
        levels = Levels.fit(samples)
        rows = np.vstack([levels.correction(sample).applied(sample) for sample in samples])

        columns = sorted_columns(rows, pool)
        knots = columns.T[np.ceil(_KNOT_LEVELS * len(rows)).astype(np.int64) - 1]
        centre = knots[len(knots) // 2]
        scale = np.where(knots[-1] > knots[0], knots[-1] - knots[0], 1.0)
        values = _knot_values(columns, knots, config.linear_share)
        space = cls(levels, centre, scale, (knots - centre) / scale, values, np.empty(0), 1.0, 0.0, 0.0)

        mapped, _ = space._mapped(rows, Correction())
        moments = Moments.of(mapped)
        mean = moments.mean
        deviation = np.sqrt(moments.variance)
        varying = np.flatnonzero(knots[-1] > knots[0])
        standard = (mapped[:, varying] - mean[varying]) / deviation[varying]

        # With more dimensions than this, a few items can be told apart by their noise.
        n_items = sum(stream.n_items for stream in recordings)
        n_kept = int(np.clip(n_items // 3, config.min_features, config.max_features))
        observations = standard
        unit_length = int(np.median([s.n_frames / (config.units_per_item * s.n_items) for s in chosen]))
        if len(varying) > n_kept and unit_length >= _LONG_UNIT:
            # Long units show directions that the noise of single frames hides.
            means = np.vstack([space._run_means(s, _LONG_UNIT, _n_rows(chosen)) for s in chosen])
            observations = (means[:, varying] - mean[varying]) / deviation[varying]
        basis = _principal_axes(observations.astype(np.float32), n_kept)
        matrix = np.zeros((len(centre), basis.shape[1]), np.float32)
        matrix[varying] = basis
        radius = float(np.sqrt(np.mean((standard @ basis) ** 2))) or 1.0
        return replace(
            space,
            values=(values - mean) / np.where(deviation > 0, deviation, 1),
            matrix=matrix,
            radius=radius,
            compression=config.compression,
            stillness=config.stillness * radius,
        )

    @property
    def width(self) -> int:
        return self.matrix.shape[1] + 1

    def project(self, stream: Stream, out: np.ndarray, correction: Correction | None = None) -> Projected:
        """Write the stream's frames into ``out``, of shape (n_frames, width)."""
        if correction is None:
            correction = self.levels.of_recording(stream.frames) if self.levels else Correction()
        wild = []
        for start, block in stream.blocks():
            mapped, is_wild = self._mapped(block, correction)
            rows = mapped if self._keeps_all else mapped @ self.matrix
            _compress(rows, self.radius, self.compression, out[start : start + len(block)])
            wild.append(start + np.flatnonzero(is_wild))
        return Projected(out, correction, np.concatenate(wild))

    @cached_property
    def _keeps_all(self) -> bool:
        n_features, n_kept = self.matrix.shape
        return n_features == n_kept and np.array_equal(self.matrix, np.eye(n_kept))

    @cached_property
    def _ramps(self) -> tuple[np.ndarray, np.ndarray]:
        """The knots, and the value at the first followed by each slope."""
        slopes = np.diff(self.values, axis=0) / np.maximum(np.diff(self.knots, axis=0), 1e-30)
        return self.knots.astype(np.float32), np.vstack([self.values[0], slopes]).astype(np.float32)

    def _run_means(self, stream: Stream, length: int, count: int) -> np.ndarray:
        """The mean of g over each of up to ``count`` runs of ``length`` frames."""
        frames = stream.frames
        correction = self.levels.of_recording(frames) if self.levels else Correction()
        runs = frames[: len(frames) // length * length].reshape(-1, length, frames.shape[1])
        runs = runs[:: max(1, -(-len(runs) // count))]
        means = np.empty((len(runs), frames.shape[1]), np.float32)
        for start in range(0, len(runs), _RUNS_AT_ONCE):
            block = runs[start : start + _RUNS_AT_ONCE]
            mapped, _ = self._mapped(block.reshape(-1, frames.shape[1]), correction)
            means[start : start + len(block)] = mapped.reshape(block.shape).mean(axis=1)
        return means

    def _mapped(self, frames: np.ndarray, correction: Correction) -> tuple[np.ndarray, np.ndarray]:
        """g of each frame, and whether most of its features lie far beyond the knots."""
        mapped = np.empty(frames.shape, np.float32)
        n_wild = np.empty(len(frames), np.int64)
        _map_frames(
            as_floats(frames),
            correction.gain * (self.centre + correction.shift),
            1 / (correction.gain * self.scale),
            *self._ramps,
            mapped,
            n_wild,
        )
        return mapped, 2 * n_wild > frames.shape[1]


@vector_kernel
def _map_frames(
    frames: np.ndarray,
    centre: np.ndarray,
    factor: np.ndarray,
    knots: np.ndarray,
    ramps: np.ndarray,
    out: np.ndarray,
    n_wild: np.ndarray,
) -> None:
    """``ramps`` has the value at the first knot, then each slope. Adding up ramps needs no branch."""
    width = frames.shape[1]
    row = np.empty(width, np.float32)
    for t in range(len(frames)):
        count = 0
        for f in range(width):
            row[f] = min(max((frames[t, f] - centre[f]) * factor[f], -1e9), 1e9)
            count += abs(row[f]) > _WILD
        n_wild[t] = count
        mapped = out[t]
        for f in range(width):
            mapped[f] = ramps[0, f]
        for k in range(1, len(knots)):
            low = knots[k - 1]
            high = knots[k]
            slope = ramps[k]
            for f in range(width):
                mapped[f] += slope[f] * (min(max(row[f], low[f]), high[f]) - low[f])


@vector_kernel
def _compress(rows: np.ndarray, radius: float, compression: float, out: np.ndarray) -> None:
    """Pull large rows in, so that loud frames do not decide everything. ``out`` gets a last column of 0."""
    width = rows.shape[1]
    for t in range(len(rows)):
        size = np.float32(0)
        for f in range(width):
            size += rows[t, f] * rows[t, f]
        factor = np.float32(((size / (width * radius**2) + 0.5) / 1.5) ** (-compression / 2))
        for f in range(width):
            out[t, f] = factor * rows[t, f]
        out[t, width] = 0


def _some_recordings(recordings: Sequence[Stream]) -> list[Stream]:
    """Chosen without regard to the order of the streams."""
    ordered = sorted(recordings, key=lambda stream: (stream.n_frames, stream.n_items))
    chosen = ordered[:: -(-len(ordered) // _MAX_RECORDINGS)]
    for stream in chosen:
        stream.check_finite()
    return chosen


def _n_rows(chosen: Sequence[Stream]) -> int:
    """How many to take from each."""
    return max(min(_MAX_ROWS, _MAX_VALUES // chosen[0].n_features) // len(chosen), 8)


def _knot_values(columns: np.ndarray, knots: np.ndarray, linear_share: float) -> np.ndarray:
    """A blend of each knot's normal quantile and its z-score, from each feature's sorted values.

    Quantiles alone would magnify the noise of a recording that is mostly silence.
    """
    pairs = zip(columns, knots.T, strict=True)
    middles = [(column.searchsorted(own) + column.searchsorted(own, "right")) / 2 for column, own in pairs]
    ranks = np.transpose(middles) / columns.shape[1]
    trimmed = np.clip(columns.T, knots[1], knots[-2])
    deviation = np.maximum(trimmed.std(axis=0), 1e-9 * (knots[-1] - knots[0]) + 1e-300)
    z_scores = np.clip((knots - trimmed.mean(axis=0)) / deviation, -_LINEAR_LIMIT, _LINEAR_LIMIT)
    return (1 - linear_share) * ndtri(ranks) + linear_share * z_scores


def _principal_axes(rows: np.ndarray, n_kept: int) -> np.ndarray:
    """An orthonormal basis, (n_features, n_kept), by subspace iteration: linear in the number of features."""
    n_features = rows.shape[1]
    if n_features <= n_kept:
        return np.eye(n_features, max(n_features, 1), dtype=np.float32)
    basis = np.random.default_rng(0).standard_normal((n_features, n_kept), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    return basis
