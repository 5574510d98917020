"""Whether a script describes its recording at all.

The best path through the script is set between two others: the best labelling in any order, and the best
paths through scripts drawn at random. With G the log-likelihood of each,

    misfit = (G_any - G_script) / (G_any - G_random)

is near 0 for the right script, and near 1 for one that is no better than chance.
"""

import numpy as np

from ..oracle import best_gain
from .emission import Scores
from .grid import Grid
from .model import Model

_N_RANDOM = 4
_POOLED_UNITS = 3  # So that a line which does not happen cannot hide in one unit.
_MAX_ITEMS = 300  # Of a long script, the beginning is tested.


def misfits(grid: Grid, model: Model, scores: Scores, path: np.ndarray) -> np.ndarray:
    """For each stream. 0 if the model has no prototypes to draw scripts from."""
    filler = model.filler
    if not len(filler.means):
        return np.zeros(len(grid.streams))
    draws = np.random.default_rng(0).random((_N_RANDOM, _MAX_ITEMS))
    random_scripts = np.searchsorted(np.cumsum(filler.shares)[:-1], draws)

    def misfit(index: int) -> float:
        n_items = min(grid.n_items[index], _MAX_ITEMS)
        first_item = grid.first_item[index]
        units = grid.units_of(index)
        if n_items < grid.n_items[index]:
            units = slice(
                units.start, max(path[grid.item_states[first_item + n_items]], units.start + n_items)
            )
        means = np.vstack([filler.means, scores.means[first_item : first_item + n_items].mean(axis=1)])
        gains = (
            scores.sharpness[index] * model.emission.log_densities(means, scores.units[units])
            - scores.gap[units]
        )
        step = _POOLED_UNITS if gains.shape[1] > 5 * n_items else 1
        gains = np.add.reduceat(gains.T, np.arange(0, gains.shape[1], step))

        any_order = float(gains.max(axis=1).clip(0).sum())
        script = best_gain(gains[:, len(filler.means) :])
        random = np.mean([best_gain(gains[:, drawn[:n_items]]) for drawn in random_scripts])
        return max(any_order - script, 0) / (any_order - random + 1)

    return np.array([misfit(index) for index in range(len(grid.streams))])
