"""The hidden semi-Markov model: emissions, durations, the filler and outside hints, put together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..oracle import N_PARTS, forward_backward
from .cells import Cells, collect_cells, fill_cells, hint_cells, score_cells, sum_cells
from .config import Config
from .durations import Durations, DurationStatistics, LengthPriors
from .emission import Emission, EmissionStatistics, Scores
from .filler import Filler
from .grid import Grid, Windows, ranges
from .guide import guide
from .learner import Learner, Weights
from .statistics import Additive, LogLengths, Occupancy

N_SAMPLES = 15
# The outer two bound the next windows. The others are equally likely samples of an edge.
_LEVELS = np.concatenate([[5e-4], (np.arange(N_SAMPLES) + 0.5) / N_SAMPLES, [1 - 5e-4]])
_UNKNOWN_GAIN = 0.5  # In nats a unit: an item of unknown look prefers any action to the background.
_LEAST_PRICE = 0.05
_REACH = 80  # Units on either side of the guide, beyond which a belief is given up.


class Belief(NamedTuple):
    """Where a model places the edges, and how it takes each stream to differ from the others."""

    quantiles: np.ndarray  # (n_edges, N_SAMPLES + 2)
    offset: np.ndarray  # (n_streams, width), added to all means.
    tempo: np.ndarray  # (n_streams,), added to log lengths.

    @classmethod
    def around(cls, grid: Grid, path: np.ndarray) -> "Belief":
        n_streams = len(grid.streams)
        return cls(path[:, None], np.zeros((n_streams, grid.units.shape[1]), np.float32), np.zeros(n_streams))

    @property
    def samples(self) -> np.ndarray:
        return self.quantiles[:, 1:-1]

    @property
    def path(self) -> np.ndarray:
        """The median of each edge."""
        return np.maximum.accumulate(self.quantiles[:, self.quantiles.shape[1] // 2])

    def windows(self, grid: Grid, margin: int | np.ndarray) -> Windows:
        return grid.windows(self.quantiles[:, 0], self.quantiles[:, -1], margin)


class Posterior(NamedTuple):
    """The result of one forward-backward pass."""

    belief: Belief
    scores: Scores
    occupancy: Occupancy
    log_lengths: LogLengths


@dataclass(frozen=True)
class Statistics(Additive):
    emission: EmissionStatistics
    durations: DurationStatistics


@dataclass(frozen=True)
class Model:
    emission: Emission
    durations: Durations
    filler: Filler

    def posterior(
        self,
        grid: Grid,
        belief: Belief,
        windows: Windows,
        missing: float | np.ndarray = 0.0,
        priors: LengthPriors | None = None,
    ) -> Posterior:
        """Sum over the paths within ``windows``, with the offsets and tempos of ``belief``.

        ``missing`` is the chance that an untimed item does not happen. ``priors`` replaces the durations.
        """
        cells, n_cells = Cells.of(windows)
        items = cells.select(grid.item_states)

        # Each state's score of each unit in its window, less the background's. An inner gap scores 0.
        scores, action = self._scores(grid, belief.offset)
        table = np.zeros((N_PARTS, n_cells), np.float32)
        score_cells(scores.units, scores.weights, scores.bias, scores.gap, *items, table)
        if action is not None:
            unknown = items.select(grid.is_unknown)
            fill_cells(action[ranges(unknown.starts, unknown.stops)], *unknown, table)
        if (hints := hint_cells(grid, windows)) is not None:
            table += hints
        # A first or last gap may hold unscripted action, unless known times make it plain background.
        ends = cells.select(grid.end_states)
        ends = ends._replace(stops=np.where(grid.is_pinned[grid.end_states], ends.starts, ends.stops))
        free = self.filler.score(grid, self.emission, scores, self.filler.prices, (ends.starts, ends.stops))
        fill_cells(free.score, *ends, table)

        priors = priors or self.durations.score(grid, belief.tempo, missing)
        found = forward_backward(
            table, grid.novelty, *windows, np.column_stack(priors), grid.paths.limits, _LEVELS
        )

        log_lengths = LogLengths(*found.moments.T)
        sums, sizes, in_gap = sum_cells(scores.units, found.occupancy, items)
        unscripted = np.zeros_like(in_gap)
        collect_cells(free.action, *ends, found.occupancy, unscripted)
        presence = log_lengths.held[grid.item_states].clip(0, 1)
        occupancy = Occupancy.of(
            sums, sizes, presence, in_gap, unscripted, scores.means, grid.config.units_per_item
        )
        offset = self.emission.offsets(grid, occupancy, belief.offset)
        tempo = self.durations.tempos(grid, log_lengths, belief.tempo)
        return Posterior(Belief(found.quantiles, offset, tempo), scores, occupancy, log_lengths)

    def statistics(self, grid: Grid, found: Posterior, weights: Weights) -> Statistics:
        return Statistics(
            self.emission.statistics(grid, found.scores, found.occupancy, found.belief.offset, weights),
            self.durations.statistics(grid, found.log_lengths, weights),
        )

    def updated(
        self, stats: Statistics, learner: Learner, config: Config, temper: float, details: bool
    ) -> "Model":
        """The M-step. Thirds and durations are learned only with ``details``."""
        emission = self.emission.updated(stats.emission, learner, config, temper, details)
        durations = self.durations.updated(stats.durations, learner, config) if details else self.durations
        return Model(emission, durations, self.filler.updated(emission, learner))

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> "Model":
        """The model for other item vectors: ``change`` gets each array with a row for each dimension."""
        emission = replace(self.emission, means=change(self.emission.means))
        return Model(emission, replace(self.durations, lengths=change(self.durations.lengths)), self.filler)

    def widened(self, count: int) -> "Model":
        """The same model for units with further features."""
        filler = replace(self.filler, means=np.pad(self.filler.means, ((0, 0), (0, count))))
        return Model(self.emission.widened(count), self.durations, filler)

    def with_sharpness(self, sharpness: float) -> "Model":
        return replace(self, emission=replace(self.emission, sharpness=sharpness))

    def expected(self, grid: Grid) -> Belief:
        """Where the durations alone put the edges, give or take an item."""
        priors = self.durations.score(grid, np.zeros(len(grid.streams)), 0.0)
        lengths = (1 - priors.empty) * np.exp(priors.mean + priors.spread**2 / 2)
        totals = np.add.reduceat(lengths, grid.first_state[:-1])
        edges = np.append(0, np.cumsum(lengths * np.repeat(grid.n_units / totals, grid.n_states)))
        path = np.round(edges).astype(np.int64)
        slack = round(grid.config.units_per_item)
        return Belief.around(grid, path)._replace(quantiles=path[:, None] + [-slack, 0, slack])

    def relocated(self, grid: Grid, belief: Belief, margin: int) -> Windows:
        """Windows around the guide through each whole recording, and around ``belief`` if it is near."""
        scores, action = self._scores(grid, belief.offset)
        # The guide's items lack their thirds, so a filler that is paid for its action would squeeze them out.
        prices = np.maximum(self.filler.prices, _LEAST_PRICE).tolist() if grid.has_gaps else []
        by_price = {
            price: self.filler.score(grid, self.emission, scores, np.array([price])).score
            for price in set(prices)
        }
        path = guide(grid, scores, [by_price[price] for price in prices], action, belief.path)
        low = np.clip(belief.quantiles[:, 0], path - _REACH, path)
        high = np.clip(belief.quantiles[:, -1], path, path + _REACH)
        return grid.windows(low, high, margin)

    def _scores(self, grid: Grid, offset: np.ndarray) -> tuple[Scores, np.ndarray | None]:
        """The emissions' scores and, once training is over, those of an item whose look is not known.

        Any gap may then hold action at a price, or one step that a script lacks would upset its neighbours.
        """
        scores = self.emission.score(grid, offset)
        if self.filler.inner_price == np.inf:
            return scores, None
        gains = self.filler.best_gains(grid, self.emission, scores)
        gap = scores.gap + np.maximum(gains - np.float32(self.filler.inner_price), 0)
        return scores._replace(gap=gap), np.tanh(gains) * _UNKNOWN_GAIN
