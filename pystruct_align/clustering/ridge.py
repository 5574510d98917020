"""The ridge regression from frames to assigned items (the paper's equation 3), factored once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import linalg

from ..shards import Shards
from ..streams import Stream
from .batches import recordings
from .problem import Problem

_RIDGE = 0.3  # The default, as a share of the features' mean variance.
_BLOCK_VALUES = 1 << 21


def _sum_frames(streams: Sequence[Stream], state: Any, problem: Problem, origin: np.ndarray) -> tuple:
    """Sums of frames and of their squares, counted per script; then sums weighted as in the error."""
    total, squares, weighted, mass = np.zeros(len(origin)), np.zeros(len(origin)), np.zeros(len(origin)), 0.0
    for scripts in recordings(streams):
        weight = sum(map(problem.weight, scripts))
        for _, block in scripts[0].blocks():
            shifted = block - origin
            sums = shifted.sum(axis=0)
            total += len(scripts) * sums
            squares += len(scripts) * np.einsum("ij,ij->j", shifted, shifted)
            weighted += weight * sums
            mass += weight * len(block)
    return state, (total, squares, weighted, mass)


def _rows(streams: Sequence[Stream], problem: Problem, centre: np.ndarray, scale: np.ndarray) -> Any:
    """Blocks of the design matrix, in which a recording stands once for all of its scripts."""
    pending, size = [], 0
    for scripts in recordings(streams):
        factor = scale * np.sqrt(sum(map(problem.weight, scripts)) / problem.n_frames)
        for _, block in scripts[0].blocks():
            pending.append((block - centre) * factor)
            size += block.size
            if size >= _BLOCK_VALUES:
                yield np.concatenate(pending)
                pending, size = [], 0
    if pending:
        yield np.concatenate(pending)


def _sum_gram(streams: Sequence[Stream], state: Any, *design: Any) -> tuple:
    return state, (sum(rows.T @ rows for rows in _rows(streams, *design)),)


def _list_rows(streams: Sequence[Stream], state: Any, *design: Any) -> tuple:
    return state, (list(_rows(streams, *design)),)


class Ridge:
    """Turns the products of assigned items and frames into the best map."""

    def __init__(self, shards: Shards, problem: Problem, origin: np.ndarray, n_rows: int) -> None:
        """``origin`` is any frame, and ``n_rows`` counts the frames of each recording once."""
        settings, self.n_frames = problem.settings, problem.n_frames
        total, squares, weighted, mass = shards.total(_sum_frames, problem, origin)
        variance = np.maximum(squares / self.n_frames - (total / self.n_frames) ** 2, 0)
        varies = variance > 0
        self.scale, self.centre = np.ones(len(origin)), np.zeros(len(origin))
        if settings.standardize:
            self.scale = np.divide(1, np.sqrt(variance), out=np.zeros(len(origin)), where=varies)
            self.centre = origin + total / self.n_frames
        self.inverse_mass = 1 / mass if settings.fit_intercept and mass else 0.0
        if self.inverse_mass:
            self.centre = origin + weighted / mass
        self.ridge = settings.ridge
        if self.ridge is None:
            self.ridge = _RIDGE * (np.mean((variance * self.scale**2)[varies]) if varies.any() else 1.0)
        design = problem, self.centre, self.scale
        if n_rows >= len(origin):
            self._solve = _inverse(shards.total(_sum_gram, *design)[0], self.ridge)
        else:
            self._solve = _dual_inverse(np.concatenate(shards.total(_list_rows, *design)[0]), self.ridge)

    def fit(self, moments: np.ndarray) -> tuple[np.ndarray, float]:
        """From (YΨ)ᵀ[Φ 1], the map [Wᵀ b] of raw frames and how far it lowers the objective from W = 0."""
        totals = moments[:, -1]
        products = (moments[:, :-1] - np.outer(totals, self.centre)) * (self.scale / self.n_frames)
        solved, mean = self._solve(products.T).T, totals * self.inverse_mass
        coef = solved * self.scale
        explained = (np.vdot(solved, products) + mean @ totals / self.n_frames) / 2
        return np.column_stack([coef, mean - coef @ self.centre]), float(explained)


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
