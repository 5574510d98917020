"""The paper's method as a first guess: a few steps of plain Frank-Wolfe, and a rounding.

With Y the relaxed assignment, Ψ the item vectors and X the units, it minimises

    min_W |YΨ - XW|² / 2 + ridge + Σ stiffness (length - target)² / 2 + Σ band (time - place)² Y.

A guess need not be the optimum. So this runs on the aligner's own programmes, which spares a first run
the compilation of :class:`DiscriminativeClustering`'s solver.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ..oracle import N_PARTS, forward_backward
from . import units
from .cells import Cells, score_cells
from .grid import ITEM, Grid, Track, Windows
from .guide import best_path
from .paths import join_edges

_N_STEPS = 24
_N_ROUNDINGS = 3
_GAP_SHARE = 0.25
_GAP_STIFFNESS = 0.2  # An item's is 1.
_BAND = 0.4  # The cost of a unit that lies 1 / √n_items of its recording off the diagonal.
_GAP_WEIGHT = 0.5  # Background is many things, so its prediction counts for less than an item's.
_REACH = 60  # Units by which a rounding may move an edge.


def relaxed_spans(grid: Grid, tracks: Sequence[Track], diagonal: np.ndarray, in_time: bool) -> np.ndarray:
    """Each item's span, in the grid's frames. ``in_time`` replaces the units by runs of equal length."""
    cuts = [track.cuts for track in tracks]
    if in_time:
        cuts = [np.arange(len(own)) * own[-1] // (len(own) - 1) for own in cuts]
    rows = np.vstack([units.pool(t.projected.frames, own) for t, own in zip(tracks, cuts, strict=True)])
    problem = _Relaxation(grid, rows[:, :-1])
    path, assigned = problem.solve(diagonal)
    for _ in range(_N_ROUNDINGS):
        path = problem.rounded(path, assigned)
        assigned = problem.assigned(path)
    return join_edges(cuts)[grid.spans(path)]


class _Relaxation:
    def __init__(self, grid: Grid, rows: np.ndarray) -> None:
        self._grid = grid
        self._rows = rows = (rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-6)
        gram = rows.T @ rows + len(rows) * np.eye(rows.shape[1], dtype=np.float32)
        self._regression = np.linalg.inv(gram) @ rows.T

        # Each state's ψ, with a mean square of 1 over the items. The last column marks the gaps.
        self._is_item = is_item = grid.kind == ITEM
        items = sparse.csr_array(grid.design).toarray()[:, :-1]
        self._vectors = np.zeros((len(is_item), items.shape[1] + 1), np.float32)
        self._vectors[is_item, :-1] = items / (np.sqrt(np.sum(items**2) / len(items)) or 1)
        self._vectors[~is_item, -1] = 1

        pace = np.repeat(grid.n_units / grid.n_items, grid.n_states)
        self._target = pace * np.where(is_item, 1 - _GAP_SHARE * grid.has_gaps, _GAP_SHARE)
        self._stiffness = np.where(is_item, 1, _GAP_STIFFNESS) / pace

    def assigned(self, path: np.ndarray) -> np.ndarray:
        """YΨ for one path."""
        return np.repeat(self._vectors, np.diff(path), axis=0)

    def solve(self, path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean edges of the relaxed assignment, and its YΨ."""
        grid = self._grid
        time = _places(grid.n_units)
        place = _places(grid.n_states)
        band = _BAND * np.repeat(grid.n_items, grid.n_states)
        everywhere = Windows(grid.paths.earliest, grid.paths.latest)
        edges = path.astype(float)
        assigned = self.assigned(path)
        for step in range(_N_STEPS):
            targets = assigned[:, :-1]
            residuals = self._rows @ (self._regression @ targets) + targets.mean(axis=0) - targets
            # Minus the gradient, as a product. Apart from ψ · residual, it is a polynomial in time.
            constant = self._stiffness * (self._target - np.diff(edges)) - band * place**2
            signals = np.vstack([residuals.T, np.ones_like(time), time, time**2], dtype=np.float32)
            weights = np.column_stack([self._vectors[:, :-1], constant, 2 * band * place, -band])
            path = best_path(grid, signals, weights, everywhere)
            share = 2 / (step + 3)
            edges += share * (path - edges)
            assigned += share * (self.assigned(path) - assigned)
        return np.round(edges).astype(np.int64), assigned

    def rounded(self, near: np.ndarray, assigned: np.ndarray) -> np.ndarray:
        """The median path for each state's prediction, standardised so that a rare label counts as much."""
        grid = self._grid
        rows = self._rows - np.repeat(units.pool(self._rows, grid.first_unit), grid.n_units, axis=0)
        weights = self._vectors @ (self._regression @ assigned).T
        spread = np.sqrt(np.sum(weights @ (rows.T @ rows) * weights, axis=1) / len(rows))
        weights *= (np.where(self._is_item, 1, _GAP_WEIGHT) / (spread + 1e-6))[:, None]

        windows = grid.windows(near, near, _REACH)
        cells, n_cells = Cells.of(windows)
        table = np.zeros((N_PARTS, n_cells), np.float32)
        thirds = np.repeat(weights[:, None], N_PARTS, axis=1)
        no_bias = np.zeros(thirds.shape[:2], np.float32)
        score_cells(rows, thirds, no_bias, np.zeros(len(rows), np.float32), *cells, table)
        priors = np.column_stack(
            [np.log(self._target), np.where(self._is_item, 0.5, 1), 0.15 * (grid.paths.shortest == 0)]
        )
        found = forward_backward(
            table, 0 * grid.novelty, *windows, priors, grid.paths.limits, np.array([0.5])
        )
        return np.maximum.accumulate(found.quantiles[:, 0])


def _places(counts: np.ndarray) -> np.ndarray:
    """The middles of each stream's units or states, from 0 to 1."""
    return np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
