"""The hidden semi-Markov model: emissions, durations, the filler and outside hints, put together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..oracle import N_PARTS, best_states, cell_offsets, forward_backward, vector_kernel
from .config import Config
from .durations import Durations, DurationStatistics, LengthPriors
from .emission import Emission, EmissionStatistics, Scores
from .filler import Filler, FreeRun
from .grid import Grid, Windows
from .learner import Learner, Weights
from .statistics import Additive, LogLengths, Occupancy

N_SAMPLES = 15
# The outer two bound the next windows. The others are equally likely samples of an edge.
_LEVELS = np.concatenate([[5e-4], (np.arange(N_SAMPLES) + 0.5) / N_SAMPLES, [1 - 5e-4]])
_UNKNOWN_GAIN = 0.5  # In nats a unit: an item of unknown look prefers any action to the background.
_LEAST_PRICE = 0.05
_REACH = 80  # Units on either side of the cheapest path, beyond which a belief is given up.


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


class _End(NamedTuple):
    """The first gaps of all streams, or the last, within their windows."""

    cells: np.ndarray
    run: FreeRun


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
        low, high = windows
        cells = cell_offsets(low, high)
        starts = low[grid.item_states]
        stops = high[grid.item_states + 1]
        item_cells = cells[grid.item_states]

        # Each state's score of each unit in its window, less the background's. An inner gap scores 0.
        scores, action = self._scores(grid, belief.offset)
        table = np.zeros((N_PARTS, cells[-1]), np.float32)
        _score_items(scores.units, scores.weights, scores.bias, scores.gap, starts, stops, item_cells, table)
        if action is not None:
            for item in np.flatnonzero(grid.is_unknown):
                own = action[starts[item] : stops[item]]
                table[:, item_cells[item] : item_cells[item] + len(own)] = own
        for index, hints in grid.hints.items():
            items = grid.items_of(index)
            first = grid.first_unit[index]
            _add_hints(hints, starts[items] - first, stops[items] - first, item_cells[items], table)
        ends = self._ends(grid, scores, windows, cells)
        for end in ends:
            table[:, end.cells] = end.run.score

        priors = priors or self.durations.score(grid, belief.tempo, missing)
        limits = np.column_stack([grid.paths.shortest, grid.paths.longest])
        found = forward_backward(table, grid.novelty, low, high, np.column_stack(priors), limits, _LEVELS)

        held, first, second = found.moments.T
        log_lengths = LogLengths(
            held=held,
            first=first - priors.mean * held,
            second=second - 2 * priors.mean * first + priors.mean**2 * held,
        )
        sums = np.zeros_like(scores.means)
        sizes = np.zeros_like(scores.bias)
        in_gap = np.ones(len(grid.units), np.float32)
        _sum_items(scores.units, found.occupancy, starts, stops, item_cells, sums, sizes, in_gap)
        unscripted = np.zeros_like(in_gap)
        for end in ends:
            unscripted[end.run.units] += found.occupancy[:, end.cells].sum(axis=0) * end.run.action
        occupancy = Occupancy(
            sums=sums,
            sizes=sizes,
            presence=held[grid.item_states].clip(0, 1),
            background=(in_gap - unscripted).clip(0, 1),
            unscripted=unscripted.clip(0, 1),
        )
        offset = self.emission.offsets(grid, scores, occupancy, belief.offset)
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
        """Windows around the cheapest path through each whole recording, and ``belief`` if it is near."""
        guide = self.cheapest_path(grid, belief.offset)
        low = np.clip(belief.quantiles[:, 0], guide - _REACH, guide)
        high = np.clip(belief.quantiles[:, -1], guide, guide + _REACH)
        return grid.windows(low, high, margin)

    def cheapest_path(self, grid: Grid, offset: np.ndarray) -> np.ndarray:
        """The best path without thirds or a prior on durations, which takes little time and memory."""
        scores, action = self._scores(grid, offset)
        # Items lack their thirds here, so a filler that is paid for its action would squeeze them out.
        prices = np.maximum(self.filler.prices, _LEAST_PRICE) if grid.has_gaps else ()
        ends = [self.filler.score(grid, self.emission, scores, price).score for price in prices]
        gains = _Gains(
            scores.units, scores.weights.mean(axis=1), scores.bias.mean(axis=1), scores.gap, ends, action
        )
        path = grid.paths.latest.copy()
        for index, stream in enumerate(grid.streams):
            if not grid.is_pinned[grid.first_state[index] : grid.first_state[index + 1]].all():
                states = best_states(partial(gains.costs, grid, index), grid.n_units[index], stream.chain)
                path[grid.edges_of(index)] = grid.first_unit[index] + stream.chain.edges(states)
        return path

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

    def _ends(self, grid: Grid, scores: Scores, windows: Windows, cells: np.ndarray) -> list[_End]:
        if not grid.has_gaps:
            return []
        ends = []
        for states, price in zip(
            (grid.first_state[:-1], grid.first_state[1:] - 1), self.filler.prices, strict=True
        ):
            starts = windows.low[states]
            stops = np.where(grid.is_pinned[states], starts, windows.high[states + 1])
            run = self.filler.score(grid, self.emission, scores, price, (starts, stops))
            ends.append(_End(run.units + np.repeat(cells[states] - starts, stops - starts), run))
        return ends


class _Gains(NamedTuple):
    """What the search for the cheapest path needs."""

    units: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    gap: np.ndarray
    ends: list[np.ndarray]
    action: np.ndarray | None

    def costs(self, grid: Grid, index: int, start: int, stop: int) -> np.ndarray:
        """Of a stream's units ``start:stop`` in each of its states."""
        stream = grid.streams[index]
        items = grid.items_of(index)
        rows = slice(grid.first_unit[index] + start, grid.first_unit[index] + stop)
        gains = self.units[rows] @ self.weights[items].T + self.bias[items] - self.gap[rows, None]
        if self.action is not None:
            gains[:, grid.is_unknown[items]] = self.action[rows, None]
        if index in grid.hints:
            gains += grid.hints[index][start:stop]
        cost = np.zeros((stop - start, stream.chain.n_states), np.float32)
        cost[:, stream.chain.items] = -gains
        for state, end in zip((0, -1), self.ends, strict=False):
            cost[:, state] = -end[rows]
        if stream.times is not None:
            units = np.arange(rows.start, rows.stop)[:, None]
            edges = grid.edges_of(index)
            cost[(units < grid.paths.earliest[edges][:-1]) | (units >= grid.paths.latest[edges][1:])] = np.inf
        return cost


# In these kernels, item j has the units starts[j]:stops[j], in the cells from cells[j] on.


@vector_kernel
def _score_items(
    units: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    gap: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    cells: np.ndarray,
    table: np.ndarray,
) -> None:
    for j in range(len(cells)):
        own = weights[j]
        for t in range(starts[j], stops[j]):
            unit = units[t]
            first = bias[j, 0]
            middle = bias[j, 1]
            last = bias[j, 2]
            for f in range(len(unit)):
                first += unit[f] * own[0, f]
                middle += unit[f] * own[1, f]
                last += unit[f] * own[2, f]
            cell = cells[j] + t - starts[j]
            table[0, cell] = first - gap[t]
            table[1, cell] = middle - gap[t]
            table[2, cell] = last - gap[t]


@vector_kernel
def _add_hints(
    hints: np.ndarray, starts: np.ndarray, stops: np.ndarray, cells: np.ndarray, table: np.ndarray
) -> None:
    for j in range(len(cells)):
        for t in range(starts[j], stops[j]):
            for part in range(N_PARTS):
                table[part, cells[j] + t - starts[j]] += hints[t, j]


@vector_kernel
def _sum_items(
    units: np.ndarray,
    occupancy: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    cells: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
    in_gap: np.ndarray,
) -> None:
    """The transpose of :func:`_score_items`. What the items take is subtracted from ``in_gap``."""
    for j in range(len(cells)):
        for part in range(N_PARTS):
            own = sums[j, part]
            for t in range(starts[j], stops[j]):
                share = occupancy[part, cells[j] + t - starts[j]]
                if share > 1e-4:
                    sizes[j, part] += share
                    in_gap[t] -= share
                    unit = units[t]
                    for f in range(len(unit)):
                        own[f] += share * unit[f]
