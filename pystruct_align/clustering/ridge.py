"""The ridge regression from frames to assigned items (the paper's equation 3), factored once."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import linalg

from ..oracle import as_floats, kernel
from ..shards import Shards
from ..streams import Stream
from .batches import recordings
from .problem import Problem

_RIDGE = 1.0  # The default, as a share of the features' mean variance.
_BLOCK_VALUES = 1 << 18
_MAX_RANK = 20_000
_LARGE_GRAM = 1e11  # Multiplications: some seconds.
_SINGLE_ERROR = 1e-6  # Generous for a Gram matrix whose blocks are multiplied in single precision.


class Ridge:
    """Turns the products of assigned items and frames into the best map.

    ``origin`` is any frame, and ``n_rows`` counts the frames of each recording once. A large Gram matrix
    takes half the time in single precision, which is used if its relative effect on the objective,
    ``error``, is below ``max_error``.
    """

    def __init__(
        self, shards: Shards, problem: Problem, origin: np.ndarray, n_rows: int, max_error: float = 0.0
    ) -> None:
        settings, self.n_frames, width = problem.settings, problem.n_frames, len(origin)
        if (rank := min(width, n_rows)) > _MAX_RANK:
            raise ValueError(
                f"{n_rows} frames of {width} features need a Gram matrix of {8e-9 * rank**2:.1f} GB per "
                f"shard. Reduce the features to at most {_MAX_RANK}, by a random projection for instance."
            )
        sums, mass = shards.total(_sum_frames, problem, origin)
        (mean, square), weighted = sums[0] / self.n_frames, sums[1]
        variance = np.maximum(square - mean**2, 0)
        varies = variance > (1e-14 * origin) ** 2  # By more than rounding.
        self.scale, shift = np.ones(width), -origin
        if settings.standardize:
            self.scale, shift = np.divide(1, np.sqrt(variance), out=np.zeros(width), where=varies), mean
        self.inverse_mass = 1 / mass if settings.fit_intercept and mass else 0.0
        if self.inverse_mass:
            shift = weighted[0] / mass
        self.centre = origin + shift

        typical = np.mean((variance * self.scale**2)[varies]) if varies.any() else 1.0
        self.ridge = float(_RIDGE * typical if settings.ridge is None else settings.ridge)
        design, self.error = (problem, self.centre, self.scale), 0.0
        if n_rows < width:
            self._solve = _dual_inverse(np.concatenate(shards.total(_list_rows, *design)[0]), self.ridge)
            return
        diagonal = (weighted[1] - 2 * shift * weighted[0] + mass * shift**2) * self.scale**2 / self.n_frames
        noise = _SINGLE_ERROR * diagonal.max()
        if n_rows * width**2 > _LARGE_GRAM and 1e-20 < noise < min(max_error * self.ridge, 1e20):
            self.error = noise / self.ridge
        (gram,) = shards.total(_sum_gram, *design, np.float32 if self.error else np.float64)
        self._solve = _inverse(gram, self.ridge)

    def fit(self, moments: np.ndarray) -> tuple[np.ndarray, float]:
        """The map for ``moments`` (see ``Batch``), and how far it lowers the objective from W = 0."""
        totals = moments[:, -1]
        products = (moments[:, :-1] - np.outer(totals, self.centre)) * (self.scale / self.n_frames)
        solved, mean = self._solve(products.T).T, totals * self.inverse_mass
        coef = solved * self.scale
        explained = np.einsum("ij,ij->i", solved, products) + mean * totals / self.n_frames
        return np.column_stack([coef, mean - coef @ self.centre]), float(explained[:-1].sum() / 2)


def _sum_frames(streams: Sequence[Stream], state: Any, problem: Problem, origin: np.ndarray) -> tuple:
    """Sums of the frames and of their squares, once per script and then weighted as in the error."""
    sums, mass = np.zeros((2, 2, len(origin))), 0.0
    for scripts in recordings(streams):
        weights = _recording_weights(scripts, problem)
        mass += weights.sum()
        for start, block in scripts[0].blocks():
            _add_moments(as_floats(block), origin, len(scripts), weights[start:], sums)
        # This reads the frames anyway, and any value that is refused shows in its square.
        if not sums[0, 1].max() < 1e199:
            scripts[0].check_finite()
    return state, (sums, mass)


def _recording_weights(scripts: Sequence[Stream], problem: Problem) -> np.ndarray:
    """Each frame's weight in the error, over all scripts of its recording."""
    return np.sum([problem.frame_weights(stream) for stream in scripts], axis=0)


@kernel
def _add_moments(
    block: np.ndarray, origin: np.ndarray, count: int, weights: np.ndarray, sums: np.ndarray
) -> None:
    for t in range(len(block)):
        for row, factor in enumerate((float(count), weights[t])):
            first, second = sums[row, 0], sums[row, 1]
            for k in range(len(origin)):
                value = block[t, k] - origin[k]
                first[k] += factor * value
                second[k] += factor * value * value


@kernel
def _rescale(
    block: np.ndarray, centre: np.ndarray, scale: np.ndarray, factors: np.ndarray, out: np.ndarray
) -> None:
    for t in range(len(block)):
        for k in range(len(centre)):
            out[t, k] = (block[t, k] - centre[k]) * scale[k] * factors[t]


def _rows(
    streams: Sequence[Stream], problem: Problem, centre: np.ndarray, scale: np.ndarray, dtype: type = float
) -> Iterator[np.ndarray]:
    """The design matrix, in which a recording stands once for all of its scripts, through one buffer."""
    n_rows = min(max(_BLOCK_VALUES // len(centre), 4 * len(centre)), sum(s.n_frames for s in streams))
    buffer: np.ndarray = np.empty((n_rows, len(centre)), dtype)
    used = 0
    for scripts in recordings(streams):
        factors = np.sqrt(_recording_weights(scripts, problem) / problem.n_frames)
        frames = scripts[0].frames
        for start in range(0, len(frames), n_rows):
            block = frames[start : start + n_rows]
            if used + len(block) > len(buffer):
                yield buffer[:used]
                used = 0
            _rescale(as_floats(block), centre, scale, factors[start:], buffer[used:])
            used += len(block)
    yield buffer[:used]


def _sum_gram(streams: Sequence[Stream], state: Any, *design: Any) -> tuple:
    gram = np.zeros((streams[0].n_features,) * 2)
    for rows in _rows(streams, *design):
        gram += rows.T @ rows
    return state, (gram,)


def _list_rows(streams: Sequence[Stream], state: Any, *design: Any) -> tuple:
    return state, ([rows.copy() for rows in _rows(streams, *design)],)


def _inverse(gram: np.ndarray, ridge: float) -> Callable[[np.ndarray], np.ndarray]:
    if ridge > 1e-10 * np.trace(gram):
        gram.flat[:: len(gram) + 1] += ridge
        factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
        return lambda right: linalg.cho_solve(factor, right, check_finite=False)
    values, vectors = _spectrum(gram)
    return lambda right: vectors @ (vectors.T @ right / (values[:, None] + ridge))


def _dual_inverse(rows: np.ndarray, ridge: float) -> Callable[[np.ndarray], np.ndarray]:
    """With more features than frames, work in the span of the frames, where the solution lies."""
    values, left = _spectrum(rows @ rows.T)
    vectors = rows.T @ (left / np.sqrt(values))
    return lambda right: vectors @ (vectors.T @ right / (values[:, None] + ridge))


def _spectrum(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(gram)
    kept = values > len(gram) * np.finfo(float).eps * values[-1]
    return values[kept], vectors[:, kept]
