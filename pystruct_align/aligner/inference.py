"""What a model believes about a grid, after one forward-backward pass."""

from typing import Any, NamedTuple

import numpy as np

from ..oracle import N_PARTS, cell_offsets, forward_backward, vector_kernel
from .evidence import Evidence, Model
from .grid import ITEM, Grid
from .reduction import UNITS_PER_ITEM

N_SAMPLES = 15
# The outer two bound the next windows. The others are equally likely samples of an edge.
_LEVELS = np.concatenate([[5e-4], (np.arange(N_SAMPLES) + 0.5) / N_SAMPLES, [1 - 5e-4]])
_TEMPO_ITEMS = 5.0


class Belief(NamedTuple):
    """Where a model places the edges, and how it takes each stream to differ from the others."""

    quantiles: np.ndarray  # (n_edges, N_SAMPLES + 2)
    offset: np.ndarray  # (n_streams, n_features), added to all means.
    tempo: np.ndarray  # (n_streams,), added to all lengths.

    @classmethod
    def around(cls, grid: Grid, path: np.ndarray) -> "Belief":
        return cls(
            path[:, None], np.zeros((len(grid.streams), grid.units.shape[1])), np.zeros(len(grid.streams))
        )

    @property
    def samples(self) -> np.ndarray:
        return self.quantiles[:, 1:-1]

    def windows(self, grid: Grid, margin: int | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return grid.windows(self.quantiles[:, 0], self.quantiles[:, -1], margin)


@vector_kernel
def _dot_in_windows(
    units: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    floor: np.ndarray,
    spans: np.ndarray,
    out: np.ndarray,
) -> None:
    """Score item ``j`` on the units ``spans[j, 0]:spans[j, 1]``, into the cells from ``spans[j, 2]`` on."""
    for j in range(len(spans)):
        own = weights[j]
        for t in range(spans[j, 0], spans[j, 1]):
            unit, cell = units[t], spans[j, 2] + t - spans[j, 0]
            first, middle, last = bias[j, 0], bias[j, 1], bias[j, 2]
            for f in range(len(unit)):
                first, middle, last = (
                    first + unit[f] * own[0, f],
                    middle + unit[f] * own[1, f],
                    last + unit[f] * own[2, f],
                )
            out[0, cell], out[1, cell], out[2, cell] = first - floor[t], middle - floor[t], last - floor[t]


@vector_kernel
def _sum_in_windows(
    units: np.ndarray,
    occupancy: np.ndarray,
    spans: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """The transpose of :func:`_dot_in_windows`. What the items take is subtracted from ``gaps``."""
    for j in range(len(spans)):
        for part in range(N_PARTS):
            own = sums[j, part]
            for t in range(spans[j, 0], spans[j, 1]):
                unit, share = units[t], occupancy[part, spans[j, 2] + t - spans[j, 0]]
                if share > 1e-4:
                    sizes[j, part] += share
                    gaps[t] -= share
                    for f in range(len(unit)):
                        own[f] += share * unit[f]


class Inference:
    """One forward-backward pass of a model over a grid."""

    def __init__(
        self,
        grid: Grid,
        design: Any,
        model: Model,
        belief: Belief,
        windows: tuple[np.ndarray, np.ndarray],
        missing: float | np.ndarray = 0.0,
    ) -> None:
        """``missing`` is the prior chance that an item without a known time does not happen."""
        low, high = windows
        states, cells = grid.item_states, cell_offsets(low, high)
        self.evidence = evidence = Evidence(grid, design, model, belief.offset)
        spans = np.column_stack([low[states], high[states + 1], cells[states]])
        score = np.zeros((N_PARTS, cells[-1]), np.float32)
        _dot_in_windows(evidence.units, evidence.weights, evidence.bias, evidence.gap, spans, score)

        expected = design @ model.lengths
        pace = np.repeat(np.log(grid.n_units / grid.n_items) + belief.tempo, grid.n_states)
        prior = model.priors[grid.kind]
        prior[:, 2] *= grid.paths.shortest == 0
        prior[states, 0], prior[states, 2] = expected, missing * grid.untimed
        prior[:, 0] += pace
        limits = np.column_stack([grid.paths.shortest, grid.paths.longest])
        posterior = forward_backward(score, grid.novelty, low, high, prior, limits, _LEVELS)
        self.log_likelihood = posterior.log_total + evidence.gap.sum(dtype=float)

        self.sums, self.sizes = np.zeros_like(evidence.means), np.zeros_like(evidence.bias)
        self.gap_share = np.ones(len(grid.units), np.float32)
        _sum_in_windows(evidence.units, posterior.occupancy, spans, self.sums, self.sizes, self.gap_share)
        # By state: the chance of holding a unit, and the first two moments of the length less its prior mean.
        held, first, second = posterior.moments.T
        centre = prior[:, 0]
        self.lengths = np.column_stack(
            [held, first - centre * held, second - centre * (2 * first - centre * held)]
        )
        self.presence = np.clip(held[grid.kind == ITEM], 0, 1)

        # Each item's mean unit, less what the model expects of it. An item counts once, however long.
        surplus = self.sums - self.sizes[:, :, None] * evidence.means
        self.size = np.maximum(self.sizes.sum(axis=1) + UNITS_PER_ITEM * (1 - self.presence), 1).astype(
            np.float32
        )
        self.residual = surplus.sum(axis=1) / self.size[:, None]
        counts = grid.n_items[:, None]
        offset = np.add.reduceat(self.residual, grid.first_item[:-1]) + counts * belief.offset
        tempo = np.add.reduceat(self.lengths[states, 1], grid.first_item[:-1]) + grid.n_items * belief.tempo
        self.belief = Belief(
            posterior.quantiles, offset / (counts + model.offset_items), tempo / (grid.n_items + _TEMPO_ITEMS)
        )
