"""Whether a script describes its recording at all.

The best path through the script is set between two others: the best labelling in any order, and the best
paths through scripts drawn at random. With G the log-likelihood of each,

    misfit = (G_any - G_script) / (G_any - G_random)

is near 0 for the right script, and near 1 for one that is no better than chance. It is raised if the
lines seem not to happen.
"""

import numpy as np

from ..oracle import best_in_band
from .emission import Scores
from .grid import FIRST_GAP, LAST_GAP, Grid
from .model import Model
from .paths import Paths
from .units import pool

_LONGEST_RUN = 3
_N_RANDOM = 4
_REACH = 300  # In runs, on either side of the answer.


def misfits(
    grid: Grid, model: Model, scores: Scores, path: np.ndarray, presence: np.ndarray, is_sparse: np.ndarray
) -> np.ndarray:
    """For each stream. 0 if the model has no prototypes to draw scripts from.

    A stream ``is_sparse`` if it is far longer than its script suggests, so that its lines get few units.
    """
    filler = model.filler
    if not len(filler.means):
        return np.zeros(len(grid.streams))
    runs = _Runs(grid, path, np.where(is_sparse, 1, run_length(grid, model)))
    cuts = np.append(runs.starts, len(scores.units))
    signals = pool(np.column_stack([scores.units, np.ones_like(scores.gap), scores.gap]), cuts).T
    signals *= np.diff(cuts).astype(np.float32)
    # Where recordings usually run on, or this one must, no script is to blame for that.
    for kind, price in zip((FIRST_GAP, LAST_GAP), filler.prices, strict=True):
        signals[:, (runs.kind == kind) & (is_sparse[runs.stream] | (price < 0))] = 0

    def weights(means: np.ndarray) -> np.ndarray:
        directions = model.emission.sharpness * means @ model.emission.precision
        return np.column_stack([directions, -np.sum(directions * means, axis=1) / 2, -np.ones(len(means))])

    prototypes = weights(filler.means) @ signals
    own = runs.best_gains(signals, weights(scores.means.mean(axis=1)))
    any_order = runs.sums(np.maximum(prototypes.max(axis=0), own).clip(0))
    # A stream's random scripts do not depend on the other streams of its shard.
    draws = np.random.default_rng(0).random((grid.n_items.max(), _N_RANDOM))
    places = np.arange(len(grid.known)) - grid.first_item[grid.stream_of_item]
    scripts = np.searchsorted(np.cumsum(filler.shares)[:-1], draws[places].T)
    indicators = np.eye(len(prototypes), dtype=np.float32)
    random = np.mean([runs.best_gains(prototypes, indicators[script]) for script in scripts], axis=0)
    misfit = (any_order - runs.sums(own)) / (np.maximum(any_order - runs.sums(random), 0) + 1)
    surprise = log_odds(np.ones(1)) - grid.mean_by_stream(log_odds(presence))
    return misfit * np.exp(surprise / 3 * ~is_sparse)


def log_odds(chance: np.ndarray) -> np.ndarray:
    """They stay finite for 0 and 1."""
    return np.log((chance + 0.01) / (1.01 - chance))


def run_length(grid: Grid, model: Model) -> int:
    """How many units to pool, so that a line which does not happen cannot hide in one: half of an item."""
    usual = grid.config.units_per_item * np.exp(
        np.median(model.durations.lengths[:-1]) + model.durations.lengths[-1]
    )
    return int(np.clip(usual / 2, 1, _LONGEST_RUN))


class _Runs:
    """The grid's chain over runs of units, within a band around a path."""

    def __init__(self, grid: Grid, path: np.ndarray, lengths: np.ndarray) -> None:
        steps = np.where(grid.n_units > 2 * lengths * grid.n_items, lengths, 1)
        bounds = zip(grid.first_unit, grid.first_unit[1:], steps, strict=False)
        starts = [np.arange(*own) for own in bounds]
        self.starts = np.concatenate(starts)
        self._firsts = np.searchsorted(self.starts, grid.first_unit[:-1])
        self.stream = np.repeat(np.arange(len(starts)), list(map(len, starts)))
        self._item_states = grid.item_states
        paths = Paths.joined(
            [Paths.unbound(s, len(own)) for s, own in zip(grid.streams, starts, strict=True)]
        )
        near = np.searchsorted(self.starts, path)
        self._band = paths.at_most(near - _REACH), paths.at_least(near + _REACH)
        self.kind = np.repeat(grid.kind, np.diff(near))  # Of the state that the path gives each run.
        self._may_be_empty = paths.shortest == 0

    def best_gains(self, signals: np.ndarray, item_weights: np.ndarray) -> np.ndarray:
        """What each run gains on the best path."""
        weights = np.zeros((len(self._may_be_empty), len(signals)), np.float32)
        weights[self._item_states] = item_weights
        edges, _ = best_in_band(signals, weights, self._may_be_empty, *self._band)
        return np.einsum("tf,ft->t", np.repeat(weights, np.diff(edges), axis=0), signals)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Over each stream's runs."""
        return np.add.reduceat(values, self._firsts, dtype=float)
