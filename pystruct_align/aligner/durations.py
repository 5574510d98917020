"""How long items and gaps last, in units.

A state is empty with some chance, and otherwise holds d units with

    log d ~ N(mean + pace + tempo, spread²),    pace = log(n_units / n_items).

An item's mean is ψ·lengths, and a gap's depends on its kind. The tempo belongs to the stream, and
does not apply before the first item or after the last. The oracle makes the tails heavy.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .config import Config
from .grid import INNER_GAP, ITEM, Grid
from .items import moments
from .learner import Learner, Weights
from .statistics import Additive, LogLengths

_N_KINDS = 4
_LEAST_CHANCE = 0.02  # Of a gap's being empty, or not.


class LengthPriors(NamedTuple):
    """For each state. Each is (n_states,)."""

    mean: np.ndarray
    spread: np.ndarray
    empty: np.ndarray


@dataclass(frozen=True)
class DurationStatistics(Additive):
    """Weighted sums. All but the first are by kind of state."""

    length_moments: np.ndarray  # (n_dims,): ΨᵀW (each item's log length, less pace and tempo).
    count: np.ndarray
    held: np.ndarray
    first: np.ndarray
    second: np.ndarray


@dataclass(frozen=True)
class Durations:
    lengths: np.ndarray  # (n_dims,)
    mean: np.ndarray  # (4,), by kind of state. The item's is 0.
    spread: np.ndarray  # (4,)
    empty: np.ndarray  # (4,). The item's is 0.
    heading: float = 0.0  # The chance that a script's first line is only a title.
    closing: float = 0.0  # The same for its last line.
    learns_gaps: bool = True

    def score(self, grid: Grid, tempo: np.ndarray, missing: float | np.ndarray) -> LengthPriors:
        """``missing`` is the chance that an item without a known time does not happen."""
        mean = self.mean[grid.kind]
        mean[grid.item_states] = grid.design @ self.lengths
        own_tempo = tempo.repeat(grid.n_states)
        own_tempo[grid.end_states] = 0
        mean += grid.pace + own_tempo

        absent = np.full(len(grid.known), missing, float)
        for items, chance in ((grid.first_item[:-1], self.heading), (grid.first_item[1:] - 1, self.closing)):
            if chance:
                absent[items] = np.maximum(absent[items], chance * (grid.n_items > 1))
        empty = self.empty[grid.kind] * (grid.paths.shortest == 0)
        empty[grid.item_states] = absent * (grid.known == 0)
        return LengthPriors(mean, self.spread[grid.kind], empty)

    def tempos(self, grid: Grid, found: LogLengths, tempo: np.ndarray) -> np.ndarray:
        """The posterior mean of each stream's tempo."""
        total = grid.sum_by_stream(found.first[grid.item_states]) + grid.n_items * tempo
        return total / (grid.n_items + grid.config.tempo_items)

    def statistics(self, grid: Grid, found: LogLengths, weights: Weights) -> DurationStatistics:
        log_lengths = grid.design @ self.lengths + found.first[grid.item_states]
        state_weight = weights.of_gaps(grid.is_pinned & (grid.kind != ITEM))

        def by_kind(values: np.ndarray | float) -> np.ndarray:
            return np.bincount(grid.kind, state_weight * values, _N_KINDS)

        return DurationStatistics(
            length_moments=moments(grid.design, weights.of_items(grid.design, grid.known), log_lengths),
            count=by_kind(1.0),
            held=by_kind(found.held),
            first=by_kind(found.first),
            second=by_kind(found.second),
        )

    def updated(self, stats: DurationStatistics, learner: Learner, config: Config) -> "Durations":
        """The M-step. Two imagined states of each kind, one of them empty, keep rare kinds defined."""
        held = stats.held + 1
        shift = stats.first / held
        variance = (stats.second + 1) / held - shift**2
        least_spread = np.full(_N_KINDS, config.least_gap_spread)
        least_spread[ITEM] = config.least_item_spread

        mean = self.mean + shift
        spread = np.sqrt(np.maximum(variance, least_spread**2))
        empty = np.clip(1 - held / (stats.count + 2), _LEAST_CHANCE, 1 - _LEAST_CHANCE)
        mean[ITEM] = 0
        empty[ITEM] = 0
        if not self.learns_gaps:
            for new, old in ((mean, self.mean), (spread, self.spread), (empty, self.empty)):
                new[INNER_GAP] = old[INNER_GAP]
        lengths = learner.ridge.solve(stats.length_moments, detail=True)
        return replace(self, lengths=lengths, mean=mean, spread=spread, empty=empty)
