"""How well each item, and the background, explains each unit.

A unit x in third p of an item with vector ψ is Gaussian:   x ~ N(ψ·M[p] + offset, Σ).
A unit in a gap follows a mixture with the same covariance: x ~ Σ_c π[c] N(g[c] + offset, Σ).
The offset belongs to the stream. Log-likelihoods are multiplied by a sharpness below 1, since
neighbouring units are not independent.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.ndimage import minimum_filter1d

from ..oracle import N_PARTS
from .config import Config
from .grid import Grid
from .items import moments, predict
from .learner import Learner, Weights
from .statistics import Additive, Occupancy
from .units import pool

_EDGE_UNITS = 2
_PRIOR_UNITS = 4  # Imagined units at the origin, which keep the mean of an unused component defined.
_SURE_ITEMS = 20
_SPLIT_AXES = 3
_K_MEANS_ROUNDS = 8


class Scores(NamedTuple):
    """Log-likelihoods, short of a term that all states share. An item's is ``weights · x + bias``."""

    units: np.ndarray  # (n_units, width), less their stream's offset.
    sharpness: np.ndarray  # (n_streams,)
    means: np.ndarray  # (n_items, 3, width)
    weights: np.ndarray  # (n_items, 3, width): sharpness Σ⁻¹ μ.
    bias: np.ndarray  # (n_items, 3): -sharpness μ·Σ⁻¹ μ / 2.
    gap: np.ndarray  # (n_units,): the background's.
    components: np.ndarray | None  # (n_components, n_units): their responsibilities, if there are several.


@dataclass(frozen=True)
class EmissionStatistics(Additive):
    item_moments: np.ndarray  # (n_dims, width): ΨᵀW (each item's mean unit).
    third_moments: np.ndarray  # (n_dims, 3, width): ΨᵀW (how each third differs from that).
    gap_sums: np.ndarray  # (n_components, width)
    gap_sizes: np.ndarray  # (n_components,)
    scatter: np.ndarray  # (width, width): Σ γ (x - μ)(x - μ)ᵀ over all units and states.
    n_units: float
    item_scatter: np.ndarray  # (width, width): Σ size r rᵀ, with r an item's mean unit less its mean.
    n_items: int
    residual_squares: np.ndarray  # (width,): Σ r².
    offset_squares: np.ndarray  # (width,): Σ E[offset²] over the streams.
    level_sums: np.ndarray  # (width,): Σ of each stream's mean unit.
    level_squares: np.ndarray  # (width,): Σ of its square.
    n_streams: int


@dataclass(frozen=True)
class Emission:
    means: np.ndarray  # M, (n_dims, 3, width).
    gap_means: np.ndarray  # g, (n_components, width).
    gap_weights: np.ndarray  # π, (n_components,).
    precision: np.ndarray  # Σ⁻¹, (width, width).
    sharpness: float
    offset_items: np.ndarray  # (width,): how many items it takes to half believe a stream's offset.

    @classmethod
    def flat(cls, n_dims: int, width: int, offset_items: float) -> "Emission":
        """One that gives no evidence."""
        return cls(
            means=np.zeros((n_dims, N_PARTS, width), np.float32),
            gap_means=np.zeros((1, width), np.float32),
            gap_weights=np.ones(1, np.float32),
            precision=np.eye(width, dtype=np.float32),
            sharpness=0.0,
            offset_items=np.full(width, offset_items),
        )

    def score(self, grid: Grid, offset: np.ndarray) -> Scores:
        units = grid.without(offset)
        sharpness = (self.sharpness / grid.zoom).astype(np.float32)
        means = predict(grid.design, self.means)
        item_weights = (means.reshape(-1, len(self.precision)) @ self.precision).reshape(means.shape)
        item_weights *= sharpness[grid.stream_of_item, None, None]
        bias = -0.5 * np.einsum("jpf,jpf->jp", item_weights, means)

        gap, components = self._mixture(units)
        gap *= sharpness.repeat(grid.n_units)
        return Scores(units, sharpness, means, item_weights, bias, gap, components)

    def log_densities(self, means: np.ndarray, units: np.ndarray) -> np.ndarray:
        """μ·Σ⁻¹ x - μ·Σ⁻¹ μ / 2 for each mean and unit, shape (n_means, n_units)."""
        directions = means @ self.precision
        return directions @ units.T - (directions * means).sum(axis=1, keepdims=True) / 2

    def offsets(self, grid: Grid, found: Occupancy, offset: np.ndarray) -> np.ndarray:
        """The posterior mean of each stream's offset: Σ (r + offset) / (n_items + offset_items)."""
        counts = grid.n_items[:, None]
        total = counts * (pool(found.residuals, grid.first_item) + offset)
        return (total / (counts + self.offset_items)).astype(np.float32)

    def statistics(
        self, grid: Grid, scores: Scores, found: Occupancy, offset: np.ndarray, weights: Weights
    ) -> EmissionStatistics:
        """``offset`` is the result of :meth:`offsets`. An item counts once in Ψᵀ W, however long it is."""
        residual = found.residuals
        whole, thirds, halves = found.looks(scores.means)
        item_weight = weights.of_items(grid.design, grid.known)

        # Unlike the operator, np.dot lets other threads run even if the result is small.
        gap_shares = self._gap_shares(grid, scores, found)
        gap_sums = np.dot(gap_shares, scores.units)
        gap_sizes = gap_shares.sum(axis=1)

        # Σ γ (x - μ)(x - μ)ᵀ = Σ γ x xᵀ - C - Cᵀ, with C = Σ μ (Σ γ x - μ Σ γ / 2)ᵀ over the states.
        width = len(self.precision)
        cross = scores.means.reshape(-1, width).T @ halves.reshape(-1, width)
        cross += self.gap_means.T @ (gap_sums - gap_sizes[:, None] / 2 * self.gap_means)
        used = 1 - found.unscripted
        scatter = (scores.units.T * used) @ scores.units - cross - cross.T

        if grid.known.any():  # Known gaps weigh more in the background's means, but not in the covariance.
            gap_shares = gap_shares * weights.of_gaps(grid.is_pinned_unit)
            gap_sums = np.dot(gap_shares, scores.units)
            gap_sizes = gap_shares.sum(axis=1)

        residual_squares = (residual**2).sum(axis=0, dtype=float)
        uncertainty = residual_squares / len(residual) / (grid.n_items[:, None] + self.offset_items)
        return EmissionStatistics(
            item_moments=moments(grid.design, item_weight, whole),
            third_moments=moments(grid.design, item_weight, thirds),
            gap_sums=gap_sums,
            gap_sizes=gap_sizes,
            scatter=scatter.astype(float),
            n_units=float(used.sum(dtype=float)),
            item_scatter=((residual * found.n_units[:, None]).T @ residual).astype(float),
            n_items=len(residual),
            residual_squares=residual_squares,
            offset_squares=(offset**2 + uncertainty).sum(axis=0),
            level_sums=grid.mean_units.sum(axis=0),
            level_squares=(grid.mean_units**2).sum(axis=0),
            n_streams=len(offset),
        )

    def updated(
        self, stats: EmissionStatistics, learner: Learner, config: Config, temper: float, thirds: bool
    ) -> "Emission":
        """The M-step. ``temper`` scales the sharpness."""
        whole = learner.ridge.solve(stats.item_moments)
        means = np.repeat(whole[:, None], N_PARTS, axis=1)
        if thirds:
            means += learner.ridge.solve(stats.third_moments, detail=True)
        covariance = shrunk(stats.scatter / max(stats.n_units, 1), config.shrinkage)
        precision = np.linalg.inv(covariance)

        # Along the directions that tell items apart, compare the noise that independent units would
        # leave in an item's mean with the noise found there. The ratio is the worth of one unit.
        directions = precision @ (learner.ridge.covariance(whole) + 1e-6 * covariance) @ precision
        expected = np.sum(directions * covariance)
        # An item that the map has not seen would have a residual larger by 1 / (1 - leverage).
        found = np.sum(directions * stats.item_scatter) / stats.n_items / (1 - learner.ridge.leverage) ** 2
        worth = expected / max(found, expected / 4) if expected > 0 else 0.0

        item_variance = stats.residual_squares / stats.n_items
        # Offsets vary no more than the streams' means do, or they would excuse a wrong answer.
        level_variance = stats.level_squares / stats.n_streams - (stats.level_sums / stats.n_streams) ** 2
        bound = np.maximum(level_variance, 0) + item_variance / _SURE_ITEMS
        offset_variance = np.minimum(stats.offset_squares / stats.n_streams, bound)
        return Emission(
            means=means,
            gap_means=(stats.gap_sums / (stats.gap_sizes[:, None] + _PRIOR_UNITS)).astype(np.float32),
            gap_weights=((stats.gap_sizes + 1) / (stats.gap_sizes + 1).sum()).astype(np.float32),
            precision=precision.astype(np.float32),
            sharpness=float(temper * worth),
            offset_items=(item_variance + 1e-6) / (offset_variance + 1e-6),
        )

    def widened(self, count: int) -> "Emission":
        """With further features, which give no evidence until the next M-step."""
        return replace(
            self,
            means=np.pad(self.means, ((0, 0), (0, 0), (0, count))),
            gap_means=np.pad(self.gap_means, ((0, 0), (0, count))),
            precision=block_diag(self.precision, np.eye(count, dtype=np.float32)),
            offset_items=np.pad(self.offset_items, (0, count), constant_values=_SURE_ITEMS),
        )

    def narrowed(self, width: int) -> "Emission":
        """The marginal of the first ``width`` features."""
        covariance = np.linalg.inv(self.precision.astype(float))[:width, :width]
        return replace(
            self,
            means=self.means[:, :, :width],
            gap_means=self.gap_means[:, :width],
            precision=np.linalg.inv(covariance).astype(np.float32),
            offset_items=self.offset_items[:width],
        )

    def with_mixture(self, background: np.ndarray) -> "Emission":
        """Give the background several components, by k-means on its units (n_units, width)."""
        # The seeds lie along the directions in which the units are explained worst.
        values, vectors = np.linalg.eigh(self.precision.astype(float))
        steps = (vectors / np.sqrt(values)).T[:_SPLIT_AXES]
        means = (self.gap_weights @ self.gap_means + np.vstack([0 * steps[:1], steps, -steps])).astype(
            np.float32
        )
        for _ in range(_K_MEANS_ROUNDS):
            members = np.eye(len(means), dtype=np.float32)[
                self.log_densities(means, background).argmax(axis=0)
            ]
            means = (members.T @ background + means) / (members.sum(axis=0) + 1)[:, None]
        order = np.argsort(-members.sum(axis=0), kind="stable")
        return replace(
            self, gap_means=means[order], gap_weights=np.full(len(means), 1 / len(means), np.float32)
        )

    def _mixture(self, units: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The background's log density at each unit and, if it has several components, their shares."""
        densities = self.log_densities(self.gap_means, units)
        if len(densities) == 1:
            return densities[0], None
        joint = densities + np.log(self.gap_weights)[:, None]
        best = joint.max(axis=0)
        components = np.exp(np.maximum(joint - best, -30))
        total = components.sum(axis=0)
        return best + np.log(total), components / total

    def _gap_shares(self, grid: Grid, scores: Scores, found: Occupancy) -> np.ndarray:
        """The chance that each component holds each unit, shape (n_components, n_units)."""
        if scores.components is None:
            return found.background[None]
        # Unless the times are known, units near an item go to the first component alone. The others would
        # learn to take the items' ends.
        deep = minimum_filter1d(found.background, 2 * _EDGE_UNITS + 1)
        shares = scores.components * np.where(grid.is_pinned_unit, found.background, deep)
        shares[0] += found.background - shares.sum(axis=0)
        return shares


def shrunk(covariance: np.ndarray, share: float) -> np.ndarray:
    """(1 - share) Σ + share (tr Σ / width) I. A floor keeps noiseless data from overflowing the scores."""
    level = share * max(np.trace(covariance) / len(covariance), 0) + 1e-3
    blend = (1 - share) * covariance.astype(float, copy=False)
    blend.flat[:: len(blend) + 1] += level
    return blend
