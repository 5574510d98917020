"""A rough path, without thirds or a prior on durations, around which forward-backward then works."""

import numpy as np

from ..oracle import best_in_band
from .cells import hint_cells
from .emission import Scores
from .grid import Grid, Windows

_REACH = 1000  # In units. These are about 100 lines, so a shorter script is searched whole.
_WIDENINGS = (2, 4, 4, 6, 6)  # Of the reach, for one search after another.
_CLOSE = 50  # A path that comes this near to the edge of its band may have been held back by it.


def guide(
    grid: Grid, scores: Scores, ends: list[np.ndarray], action: np.ndarray | None, near: np.ndarray
) -> np.ndarray:
    """The best path within a band around ``near``. The band follows the path for as long as they touch.

    ``ends`` has each unit's score in a first gap and in a last one, if there are gaps. ``action`` has its
    score in an item whose look is not known.
    """
    signals, weights = _factors(grid, scores, ends, action)
    for widening in (1, *_WIDENINGS):
        # Outside scores are laid out by single units, so with them the band itself has to widen.
        if widening > 1 and not grid.hints:
            near = _roughly(grid, signals, weights, near, widening)
        band = grid.windows(near, near, _REACH * (widening if grid.hints else 1))
        near = best_path(grid, signals, weights, band, hint_cells(grid, band))
        wider = grid.windows(near, near, _CLOSE)
        if (wider.low >= band.low).all() and (wider.high <= band.high).all():
            break
    return near


def best_path(
    grid: Grid, signals: np.ndarray, weights: np.ndarray, band: Windows, extra: np.ndarray | None = None
) -> np.ndarray:
    """The edges for which the sum of ``weights[state] @ signals[:, unit]`` is greatest."""
    return best_in_band(signals, weights, grid.paths.shortest == 0, *band, extra)[0]


def _roughly(grid: Grid, signals: np.ndarray, weights: np.ndarray, near: np.ndarray, run: int) -> np.ndarray:
    """The best path over runs of units, which reaches ``run`` times as far in the same time."""
    pooled = np.add.reduceat(signals, np.arange(0, signals.shape[1], run), axis=1)
    low, high = (-(-bound // run) for bound in grid.windows(near, near, run * _REACH))
    return run * best_in_band(pooled, weights, np.ones(len(weights), bool), low, high)[0]


def _factors(
    grid: Grid, scores: Scores, ends: list[np.ndarray], action: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """A known item scores ``weights · x + bias - gap``. Each other kind of state has a signal of its own."""
    others = list(zip(ends, (grid.first_state[:-1], grid.first_state[1:] - 1), strict=False))
    if action is not None:
        others.append((action, grid.item_states[grid.is_unknown]))
    width = scores.units.shape[1]
    signals = np.empty((width + 2 + len(others), len(scores.units)), np.float32)
    weights = np.zeros((len(grid.kind), len(signals)), np.float32)
    signals[:width] = scores.units.T
    directions = scores.weights.mean(axis=1)
    weights[grid.item_states, :width] = directions
    signals[width] = 1
    # The bias of the mean look, as the filler has it. The mean of the thirds' biases is lower.
    weights[grid.item_states, width] = -np.einsum("jf,jf->j", directions, scores.means.mean(axis=1)) / 2
    signals[width + 1] = scores.gap
    weights[grid.item_states, width + 1] = -1
    for row, (signal, states) in enumerate(others, width + 2):
        signals[row] = signal
        weights[states] = 0
        weights[states, row] = 1
    return signals, weights
