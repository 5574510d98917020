"""A model of action that no line describes, for a recording that runs on before or after its script.

It is an ergodic HMM over the background and the most frequent items, in any order. A unit's score is
its predictive log-likelihood log p(x[t] | x[:t]), less the background's.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..oracle import quick_exp, vector_kernel
from .emission import Emission, Scores
from .grid import Grid, ranges
from .learner import Learner

_BLOCK = 1 << 16
_SWITCH = 0.1  # The chance of drawing a new state at a unit.
_BACKGROUND = 0.3  # The chance that the new state is the background.


class FreeRun(NamedTuple):
    """The filler's view of some runs of units. Each array has an entry for each of them, run after run."""

    score: np.ndarray
    action: np.ndarray  # The chance that the unit is not background.


@dataclass(frozen=True)
class Filler:
    means: np.ndarray  # (n_prototypes, width)
    shares: np.ndarray  # (n_prototypes,)
    prices: np.ndarray  # (2,): nats for a unit of action before the script, and after it.
    inner_price: float = np.inf  # The same between two lines. Training allows none there.

    @classmethod
    def empty(cls, width: int, prices: np.ndarray) -> "Filler":
        """One that knows only the background."""
        return cls(np.zeros((0, width), np.float32), np.zeros(0, np.float32), prices)

    def score(
        self,
        grid: Grid,
        emission: Emission,
        scores: Scores,
        prices: np.ndarray,
        bounds: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> FreeRun:
        """A run over each stream's units at each price, from its start to its stop in ``bounds``.

        Without them, there is one price, and the runs are whole streams.
        """
        starts, stops = bounds or (grid.first_unit[:-1], grid.first_unit[1:])
        rows = scores.units if bounds is None else scores.units.take(ranges(starts, stops), axis=0)
        run = FreeRun(*np.zeros((2, len(rows)), np.float32))
        if len(self.means):
            densities = emission.log_densities(self.means, rows).T.copy()
            room = np.empty((2, len(self._entry)), np.float32)
            settings = scores.sharpness, grid.zoom, prices, self._entry
            _filter(densities, scores.gap, starts, stops, *settings, *room, *run)
        return run

    @cached_property
    def _entry(self) -> np.ndarray:
        """The chance of each new state. The background is the last."""
        return np.append((1 - _BACKGROUND) * self.shares, _BACKGROUND).astype(np.float32)

    def best_gains(self, grid: Grid, emission: Emission, scores: Scores) -> np.ndarray:
        """For each unit, how much better than the background the best prototype explains it."""
        best = np.zeros_like(scores.gap)
        for start in range(0, len(best) if len(self.means) else 0, _BLOCK):
            rows = slice(start, start + _BLOCK)
            best[rows] = emission.log_densities(self.means, scores.units[rows]).max(axis=0)
        return (best * np.repeat(scores.sharpness, grid.n_units) - scores.gap) * (len(self.means) > 0)

    def updated(self, emission: Emission, learner: Learner) -> "Filler":
        means = learner.prototypes @ emission.means.mean(axis=1)
        return replace(self, means=means, shares=learner.prototype_shares)


@vector_kernel
def _filter(
    densities: np.ndarray,
    gap: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    sharpness: np.ndarray,
    zoom: np.ndarray,
    prices: np.ndarray,
    entry: np.ndarray,
    gains: np.ndarray,
    belief: np.ndarray,
    score: np.ndarray,
    action: np.ndarray,
) -> None:
    """The forward algorithm within each run. ``densities`` and the results have the runs' units in a row."""
    last = len(entry) - 1
    t = 0
    for run in range(len(starts)):
        stream = run % len(zoom)
        price = prices[run // len(zoom)] / zoom[stream]
        switch = _SWITCH / zoom[stream]
        # Staying in the background is free, as it is between two lines. Or idle time would be sought there.
        staying = np.log(1 - (1 - _BACKGROUND) * switch)
        stay = np.float32(0)
        move = np.float32(1)
        for k in range(len(entry)):
            belief[k] = 0
        for unit in range(starts[run], stops[run]):
            top = np.float32(0)
            for k in range(last):
                gains[k] = sharpness[stream] * densities[t, k] - np.float32(gap[unit] + price)
                top = gains[k] if gains[k] > top else top
            gains[last] = 0
            predictive = np.float32(0)
            for k in range(len(entry)):
                belief[k] = quick_exp(gains[k] - top) * (stay * belief[k] + move * entry[k])
                predictive += belief[k]
            background = belief[last] / predictive
            score[t] = top + np.log(predictive) - background * staying
            action[t] = 1 - background
            move = np.float32(switch)
            stay = (np.float32(1) - move) / predictive
            t += 1
