"""Whether a script fits better backward, or two scripts fit better in each other's place.

A model of few recordings learns even a wrong script, and then sees nothing amiss. So the scripts in
question are left out of the regression that gives their lines' means.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..oracle import best_gain
from ..streams import Stream
from .decoding import locate
from .grid import Grid, Reader
from .items import Ridge
from .mismatch import run_length
from .model import Model

_N_SUSPECTS = 10
_MAX_ITEMS = 300  # A longer script does not pass for right by being learned.
# Gains are in nats a line.
_CLEAR_GAIN = 2.0  # Where too few changes can be tried to say what is usual.
_TELLING_LOSS = 0.8  # If the usual change loses less, the model cannot tell the scripts apart.
_MARGIN = 0.02  # Of that loss.
_ENOUGH_CHANGES = 6

Change = tuple[int, ...]  # One stream, whose script is reversed, or two, whose scripts are swapped.


def suspects(streams: Sequence[Stream], misfits: Sequence[float]) -> list[Stream]:
    """The untimed streams that fit worst."""
    ranked = [streams[place] for place in np.argsort(misfits, kind="stable")[::-1]]
    return [s for s in ranked if s.times is None and s.evidence is None and s.n_items <= _MAX_ITEMS][
        :_N_SUSPECTS
    ]


def better_changes(
    streams: Sequence[Stream], reader: Reader, model: Model, ridge: Ridge | None
) -> list[Change]:
    """By the streams' positions in ``X``. ``ridge`` is the model's regression, if it was fitted on them."""
    if not streams:
        return []
    trial = _Trial(Grid(reader.tracks(streams), reader), model, ridge)
    places = range(len(streams))
    changes: list[Change] = [*combinations(places, 1), *combinations(places, 2)]
    gains = np.array([trial.gain(change) for change in changes])
    is_better = gains > _least_gain(gains[np.isfinite(gains)])
    named: set[int] = set()
    found = []
    for number in sorted(np.flatnonzero(is_better), key=lambda number: -gains[number]):
        if named.isdisjoint(changes[number]):
            named.update(changes[number])
            found.append(tuple(streams[place].index for place in changes[number]))
    return found


def left_out(fitted: np.ndarray, targets: np.ndarray, hat: np.ndarray) -> np.ndarray:
    """What a regression would predict for some targets without them: their residuals grow by (I - H)⁻¹."""
    return targets - np.linalg.solve((1 + 1e-4) * np.eye(len(hat)) - hat, targets - fitted)


def _least_gain(gains: np.ndarray) -> float:
    if len(gains) < _ENOUGH_CHANGES:
        return _CLEAR_GAIN
    usual_loss = -float(np.median(gains))
    return _MARGIN * usual_loss if usual_loss > _TELLING_LOSS else np.inf


class _Trial:
    def __init__(self, grid: Grid, model: Model, ridge: Ridge | None) -> None:
        belief = locate(grid, model, model.expected(grid))
        found = model.posterior(grid, belief, belief.windows(grid, grid.config.margin))
        self._grid = grid
        self._emission = model.emission
        self._means = found.scores.means.mean(axis=1)
        self._found = found.occupancy.mean_units()
        self._hat = np.zeros((len(self._means),) * 2) if ridge is None else ridge.hat(grid.design)
        self._pooled = []  # For each stream and run of units: their sum, their number and their gap score.
        for index in range(len(grid.streams)):
            units = grid.units_of(index)
            starts = np.arange(0, grid.n_units[index], run_length(grid, model))
            parts = found.scores.units[units], np.ones(grid.n_units[index]), found.scores.gap[units]
            self._pooled.append([np.add.reduceat(part, starts) for part in parts])

    def gain(self, change: Change) -> float:
        """By how many nats a line the best paths are better after the change."""
        scripts = self._left_out_means(change)
        changed = scripts[::-1] if len(change) == 2 else [scripts[0][::-1]]
        before = sum(map(self._best_gain, change, scripts))
        after = sum(map(self._best_gain, change, changed))
        return (after - before) / sum(map(len, scripts)) if np.isfinite(before) else -np.inf

    def _left_out_means(self, change: Change) -> list[np.ndarray]:
        """For each of these streams."""
        items = np.flatnonzero(np.isin(self._grid.stream_of_item, change))
        means = left_out(self._means[items], self._found[items], self._hat[np.ix_(items, items)])
        return np.split(means, self._grid.n_items[list(change[:-1])])

    def _best_gain(self, index: int, means: np.ndarray) -> float:
        sums, sizes, gap = self._pooled[index]
        if len(sums) < len(means):
            return -np.inf
        directions = self._emission.sharpness * means @ self._emission.precision
        bias = -np.sum(directions * means, axis=1) / 2
        return best_gain(sums @ directions.T + np.outer(sizes, bias) - gap[:, None])
