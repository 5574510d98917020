"""The model of units and durations, and what it believes about a grid."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..oracle import forward_backward
from ..oracle.posterior import N_PARTS, cell_offsets, vector_kernel
from .grid import ITEM, Grid

N_SAMPLES = 15
# The outer two bound the next windows. The others are equally likely samples of an edge.
_LEVELS = np.concatenate([[5e-4], (np.arange(N_SAMPLES) + 0.5) / N_SAMPLES, [1 - 5e-4]])
_TEMPO_ITEMS = 5.0


@dataclass(frozen=True)
class Model:
    """One set of parameters. Lengths are logarithms, relative to the stream's units per item."""

    means: np.ndarray  # (n_dims, 3, n_features): maps an item's vector to the means of its thirds.
    gap_means: np.ndarray  # (n_components, n_features)
    gap_weights: np.ndarray  # (n_components,)
    precision: np.ndarray  # (n_features, n_features)
    sharpness: float  # Multiplies a unit's log-likelihood, since neighbours are not independent.
    overfit: float  # How much of the difference between the items' means is expected from noise alone.
    offset_items: np.ndarray  # (n_features,): how many items it takes to half believe a stream's offset.
    lengths: np.ndarray  # (n_dims,): maps an item's vector to its mean length.
    priors: np.ndarray  # By kind of state: mean length (gaps only), its spread, the chance of being empty.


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


class Evidence:
    """A model's log-likelihoods of a grid's units, short of a term that all states share."""

    def __init__(self, grid: Grid, design: Any, model: Model, offset: np.ndarray) -> None:
        self.units = grid.units
        if offset.any():
            self.units = np.repeat(-offset.astype(np.float32), grid.n_units, axis=0)
            self.units += grid.units
        sharpness = (model.sharpness / grid.zoom).astype(np.float32)
        self.means = (design @ model.means.reshape(len(model.means), -1)).reshape(-1, *model.means.shape[1:])
        self.weights = (self.means.reshape(-1, len(model.precision)) @ model.precision).reshape(
            self.means.shape
        )
        self.weights *= np.repeat(sharpness, grid.n_items)[:, None, None]
        self.bias = -0.5 * np.einsum("jpf,jpf->jp", self.weights, self.means)

        weights = model.gap_means @ model.precision
        scores = (
            weights @ self.units.T
            + (np.log(model.gap_weights) - (weights * model.gap_means).sum(1) / 2)[:, None]
        )
        # Components are told apart at the resolution they were learned at, where there is less noise.
        smooth, width = scores, round(np.median(grid.zoom))
        if width > 1:
            smooth = uniform_filter1d(scores, width, axis=1)
        best = smooth.max(axis=0)
        self.components = np.exp(np.maximum(smooth - best, -30))
        total = self.components.sum(axis=0)
        self.components /= total
        self.gap = best + np.log(total) + (self.components * (scores - smooth)).sum(axis=0)
        self.gap *= np.repeat(sharpness, grid.n_units)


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
        self.size = np.maximum(self.sizes.sum(axis=1) + 8 * (1 - self.presence), 1).astype(np.float32)
        self.residual = surplus.sum(axis=1) / self.size[:, None]
        counts = grid.n_items[:, None]
        offset = np.add.reduceat(self.residual, grid.first_item[:-1]) + counts * belief.offset
        tempo = np.add.reduceat(self.lengths[states, 1], grid.first_item[:-1]) + grid.n_items * belief.tempo
        self.belief = Belief(
            posterior.quantiles, offset / (counts + model.offset_items), tempo / (grid.n_items + _TEMPO_ITEMS)
        )
