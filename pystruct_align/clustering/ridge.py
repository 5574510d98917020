"""The ridge regression from frames to assigned items (the paper's equation 3), factored once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from ..oracle import as_floats, kernel
from ..shards import Shards
from ..streams import Moments, Stream
from .batches import recordings
from .problem import Problem

_RIDGE = 1.0  # The default, as a share of the features' mean variance.
_BLOCK_VALUES = 1 << 18
_MAX_RANK = 20_000
_LARGE_GRAM = 1e11  # Multiplications: some seconds.
_SINGLE_ERROR = 1e-6  # Generous for a Gram matrix whose blocks are multiplied in single precision.

Inverse = Callable[[np.ndarray], np.ndarray]  # Multiplies by the inverse of the Gram matrix plus the ridge.


class Ridge:
    """Turns the products of assigned items and frames into the best map.

    ``origin`` is any frame, and ``n_rows`` counts the frames of each recording once. A large Gram matrix
    takes half the time in single precision, which is used if its relative effect on the objective,
    ``error``, is below ``max_error``.
    """

    def __init__(
        self, shards: Shards, problem: Problem, origin: np.ndarray, n_rows: int, max_error: float = 0.0
    ) -> None:
        _check_rank(n_rows, len(origin))
        settings = problem.settings
        plain, weighted = shards.total(_sum_frames, problem, origin)
        self.n_frames = problem.n_frames
        self.scale = plain.scale if settings.standardize else np.ones(len(origin))
        self.centre = plain.mean if settings.standardize else np.zeros(len(origin))
        self.inverse_mass = 0.0
        if settings.fit_intercept and weighted.mass:
            self.centre = weighted.mean
            self.inverse_mass = 1 / weighted.mass
        self.ridge = _default_ridge(plain, self.scale) if settings.ridge is None else float(settings.ridge)
        self.error = 0.0

        design = _Design(problem, self.centre, self.scale)
        if n_rows < len(origin):
            (blocks,) = shards.total(_list_rows, design)
            self._solve = _dual_inverse(np.concatenate(blocks), self.ridge)
            return
        diagonal = weighted.squares_about(self.centre) * self.scale**2 / self.n_frames
        noise = _SINGLE_ERROR * diagonal.max()
        is_large = n_rows * len(origin) ** 2 > _LARGE_GRAM
        fits_single = 1e-20 < noise < 1e20
        if is_large and fits_single and noise < max_error * self.ridge:
            self.error = noise / self.ridge
        (gram,) = shards.total(_sum_gram, design, np.float32 if self.error else np.float64)
        self._solve = _inverse(gram, self.ridge)

    def fit(self, moments: np.ndarray) -> tuple[np.ndarray, float]:
        """The map for ``moments`` (see ``Batch``), and how far it lowers the objective from W = 0."""
        totals = moments[:, -1]
        products = (moments[:, :-1] - np.outer(totals, self.centre)) * (self.scale / self.n_frames)
        solved = self._solve(products.T).T
        mean_item = totals * self.inverse_mass
        coef = solved * self.scale
        intercept = mean_item - coef @ self.centre
        explained = np.einsum("ij,ij->i", solved, products) + mean_item * totals / self.n_frames
        return np.column_stack([coef, intercept]), float(explained[:-1].sum() / 2)


def _check_rank(n_rows: int, n_features: int) -> None:
    rank = min(n_rows, n_features)
    if rank > _MAX_RANK:
        raise ValueError(
            f"{n_rows} frames of {n_features} features need a Gram matrix of {8e-9 * rank**2:.1f} GB per "
            f"shard. Reduce the features to at most {_MAX_RANK}, by a random projection for instance."
        )


def _default_ridge(moments: Moments, scale: np.ndarray) -> float:
    variances = (moments.variance * scale**2)[moments.varies]
    return _RIDGE * float(variances.mean()) if len(variances) else _RIDGE


def _sum_frames(streams: Sequence[Stream], state: Any, problem: Problem, origin: np.ndarray) -> tuple:
    """The moments of the frames: once per script, and weighted as in the error. Only times set them apart."""
    untimed = Moments.empty(origin)
    plain = Moments.empty(origin)
    weighted = Moments.empty(origin)
    for scripts in recordings(streams):
        if all(stream.times is None for stream in scripts):
            untimed.add_recording(scripts[0], len(scripts))
        else:
            plain.add_recording(scripts[0], len(scripts))
            weighted.add_recording(scripts[0], _recording_weights(scripts, problem))
    return state, (untimed + plain, untimed + weighted)


def _recording_weights(scripts: Sequence[Stream], problem: Problem) -> np.ndarray:
    """Each frame's weight in the error, over all scripts of its recording."""
    return np.sum([problem.frame_weights(stream) for stream in scripts], axis=0)


@kernel
def _rescale(
    block: np.ndarray, centre: np.ndarray, scale: np.ndarray, factors: np.ndarray, out: np.ndarray
) -> None:
    for t in range(len(block)):
        for k in range(len(centre)):
            out[t, k] = (block[t, k] - centre[k]) * scale[k] * factors[t]


@dataclass(frozen=True)
class _Design:
    """The design matrix, in which a recording stands once for all of its scripts."""

    problem: Problem
    centre: np.ndarray
    scale: np.ndarray

    def blocks(self, streams: Sequence[Stream], dtype: type) -> Iterator[np.ndarray]:
        """Runs of its rows, each of which overwrites the last."""
        n_features = len(self.centre)
        n_rows = max(_BLOCK_VALUES // n_features, 4 * n_features)
        n_rows = min(n_rows, sum(stream.n_frames for stream in streams))
        buffer: np.ndarray = np.empty((n_rows, n_features), dtype)
        used = 0
        for scripts in recordings(streams):
            factors = np.sqrt(_recording_weights(scripts, self.problem) / self.problem.n_frames)
            frames = scripts[0].frames
            for start in range(0, len(frames), n_rows):
                block = frames[start : start + n_rows]
                if used + len(block) > len(buffer):
                    yield buffer[:used]
                    used = 0
                _rescale(as_floats(block), self.centre, self.scale, factors[start:], buffer[used:])
                used += len(block)
        yield buffer[:used]


def _sum_gram(streams: Sequence[Stream], state: Any, design: _Design, dtype: type) -> tuple:
    n_features = streams[0].n_features
    gram = np.zeros((n_features, n_features))
    for rows in design.blocks(streams, dtype):
        gram += rows.T @ rows
    return state, (gram,)


def _list_rows(streams: Sequence[Stream], state: Any, design: _Design) -> tuple:
    blocks = [rows.copy() for rows in design.blocks(streams, np.float64)]
    return state, (blocks,)


def _inverse(gram: np.ndarray, ridge: float) -> Inverse:
    if ridge > 1e-10 * np.trace(gram):
        gram[np.diag_indices_from(gram)] += ridge
        factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
        return lambda right: linalg.cho_solve(factor, right, check_finite=False)
    return _spectral_inverse(*_spectrum(gram), ridge)


def _dual_inverse(rows: np.ndarray, ridge: float) -> Inverse:
    """With more features than frames, work in the span of the frames, where the solution lies."""
    values, left = _spectrum(rows @ rows.T)
    return _spectral_inverse(values, rows.T @ (left / np.sqrt(values)), ridge)


def _spectral_inverse(values: np.ndarray, vectors: np.ndarray, ridge: float) -> Inverse:
    return lambda right: vectors @ (vectors.T @ right / (values[:, None] + ridge))


def _spectrum(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(gram)
    kept = values > len(gram) * np.finfo(float).eps * values[-1]
    return values[kept], vectors[:, kept]
