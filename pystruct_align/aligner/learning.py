"""One round of expectation-maximisation: a shard's sums, and the model that the summed sums give."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.ndimage import minimum_filter1d

from ..streams import Stream
from .evidence import Model
from .grid import ITEM, Grid, known_shares
from .inference import Belief, Inference
from .reduction import UNITS_PER_ITEM, ItemSpace

_EDGE_UNITS = 2
_SHRINKAGE = 0.45  # Of the covariance, toward a multiple of the identity.
_DETAIL_RIDGE = 10.0  # Thirds and lengths are shrunk this many times harder than an item's mean.
_LEAST_SPREAD = np.array([0.6, 0.6, 0.35])  # Of the log lengths, by kind of state.


class Sums(NamedTuple):
    """All that leaves a shard. The sizes do not depend on the number of streams."""

    log_likelihood: float
    n_units: float
    scatter: np.ndarray  # Of the units around their means.
    item_scatter: np.ndarray  # The same, as the items' mean units tell it.
    targets: np.ndarray  # (n_dims, 4, n_features): the items' mean units, and how their thirds differ.
    gap_sums: np.ndarray
    gap_sizes: np.ndarray
    length_targets: np.ndarray
    lengths: np.ndarray  # By kind of state: their number, then the columns of Inference.lengths.
    offsets: np.ndarray  # Per feature: the streams' number, and their offsets' and residuals' squares.


def summarise(
    grid: Grid, design: Any, model: Model, belief: Belief, found: Inference, supervised_weight: float
) -> Sums:
    """The sums for ``found``, which ``model`` inferred from ``belief``."""
    extra = float(supervised_weight) ** 2 - 1
    weight = 1 + extra * grid.known
    item_weight, state_weight = np.repeat(weight, grid.n_items)[:, None], np.repeat(weight, grid.n_states)
    means, width = found.evidence.means, grid.units.shape[1]

    share = found.gap_share.clip(0)
    # Unless the times are known, units near an item go to the first component alone. The others would
    # learn to take the items' ends.
    is_timed = np.repeat(grid.known == 1, grid.n_units)
    gap_shares = found.evidence.components * np.where(
        is_timed, share, minimum_filter1d(share, 2 * _EDGE_UNITS + 1)
    )
    gap_shares[0] += share - gap_shares.sum(axis=0)
    gap_shares *= np.repeat(weight, grid.n_units)
    gap_sums, gap_sizes = gap_shares @ found.evidence.units, gap_shares.sum(axis=1)
    # The scatter around the means is the plain scatter less this, and less its transpose.
    halfway = (found.sums - found.sizes[:, :, None] / 2 * means) * item_weight[:, :, None]
    explained = means.reshape(-1, width).T @ halfway.reshape(-1, width)
    explained += model.gap_means.T @ (gap_sums - gap_sizes[:, None] / 2 * model.gap_means)
    centres, (plain, timed) = grid.scatter
    centres = (centres - belief.offset) * np.sqrt(grid.n_units)[:, None]
    scatter = plain + extra * timed + (centres.T * weight) @ centres
    shared_term = np.sum(model.precision * (plain + centres.T @ centres))
    shared_term -= len(grid.units) * np.linalg.slogdet(model.precision)[1]

    # An item that may be missing is made up with its current mean, which keeps the Gram matrix fixed.
    size = found.size[:, None]
    whole = found.sums.sum(axis=1) + (size - found.sizes.sum(axis=1, keepdims=True)) * means.mean(axis=1)
    whole /= size
    thirds = (found.sums - found.sizes[:, :, None] * whole[:, None]) * (3 / size[:, None])
    targets = np.concatenate([whole[:, None], thirds], axis=1).reshape(len(whole), -1)

    log_lengths = design @ model.lengths + found.lengths[grid.item_states, 1]
    by_state = np.column_stack([np.ones(len(grid.kind)), found.lengths]) * state_weight[:, None]
    noise = (found.residual**2).mean(axis=0)
    uncertainty = (noise / (grid.n_items[:, None] + model.offset_items)).sum(axis=0)
    offsets = (found.belief.offset**2).sum(axis=0) + uncertainty
    return Sums(
        log_likelihood=found.log_likelihood - model.sharpness * shared_term / 2,
        n_units=float(weight @ grid.n_units),
        scatter=scatter - explained - explained.T,
        item_scatter=(found.residual * size * item_weight).T @ found.residual,
        targets=(design.T @ (targets * item_weight)).reshape(-1, 4, width),
        gap_sums=gap_sums,
        gap_sizes=gap_sizes,
        length_targets=design.T @ (item_weight[:, 0] * log_lengths),
        lengths=np.eye(3)[grid.kind].T @ by_state,
        offsets=np.array([np.full(width, len(weight)), offsets, len(weight) * noise]),
    )


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """By Cholesky, which takes a third of the time, unless a tiny ridge leaves it all but singular."""
    factor, failed = lapack.dpotrf(matrix)
    if failed:
        return np.linalg.inv(matrix).astype(np.float32)
    upper = lapack.dpotri(factor, overwrite_c=True)[0].astype(np.float32)
    return upper + np.triu(upper, 1).T


class Learner:
    """Turns sums into models. The items' Gram matrix never changes, so it is inverted once."""

    def __init__(
        self, streams: Sequence[Stream], items: ItemSpace, ridge: float, supervised_weight: float
    ) -> None:
        design = items.design(streams).astype(float)
        weight = np.repeat(
            1 + (supervised_weight**2 - 1) * known_shares(streams), [s.n_items for s in streams]
        )
        self._gram = gram = design.T @ (sparse.diags_array(weight) @ design)
        dense = gram.toarray() if sparse.issparse(gram) else gram
        self._n_items, self._mean_item = dense[-1, -1], dense[-1] / dense[-1, -1]
        # Scripts of one recording repeat its evidence, and the ridge has to keep up.
        repeats = len(streams) / len({stream.recording for stream in streams})
        penalty = np.diag(np.append(np.full(len(dense) - 1, ridge * repeats), 0))
        self._whole, self._detail = (_inverse(dense + k * penalty) for k in (1, _DETAIL_RIDGE))
        # The share of the items' noise that the map would reproduce even if there were no signal.
        self._leverage = repeats * np.sum(self._whole * dense) / self._n_items

    def refit(self, model: Model, sums: Sums, *, temper: float, details: bool) -> Model:
        """The next model, with thirds and durations only if ``details``. ``temper`` scales its sharpness."""
        n_dims, _, width = sums.targets.shape
        whole = self._whole @ sums.targets[:, 0]
        thirds = np.zeros((n_dims, 3 * width))
        if details:
            thirds = self._detail @ sums.targets[:, 1:].reshape(n_dims, -1)
        covariance = sums.scatter / sums.n_units
        # The floor, against standardised features, keeps noiseless data from overflowing the scores.
        level = _SHRINKAGE * max(np.trace(covariance) / width, 0) + 1e-3
        covariance = (1 - _SHRINKAGE) * covariance + level * np.eye(width)
        precision = np.linalg.inv(covariance)

        # Along the directions that tell items apart, compare the noise of a whole item's mean with
        # what independent units would leave. The ratio is the worth of one unit.
        average = self._mean_item @ whole
        between = whole.T @ (self._gram @ whole) / self._n_items - np.outer(average, average)
        telling = precision @ (between + 1e-6 * covariance) @ precision
        independent, found = np.sum(telling * covariance), np.sum(telling * sums.item_scatter) / self._n_items
        item_noise = float(np.sum(precision * sums.item_scatter) / sums.n_units)
        count, offsets, noise = sums.offsets
        model = replace(
            model,
            means=(whole[:, None] + thirds.reshape(n_dims, 3, width)).astype(np.float32),
            gap_means=(sums.gap_sums / (sums.gap_sizes[:, None] + UNITS_PER_ITEM / 2)).astype(np.float32),
            gap_weights=((sums.gap_sizes + 1) / (sums.gap_sizes + 1).sum()).astype(np.float32),
            precision=precision.astype(np.float32),
            sharpness=float(temper * independent / max(found, independent / 4)),
            item_noise=item_noise,
            overfit=float(self._leverage * item_noise / (np.sum(precision * between) + 1e-6)),
            offset_items=(noise + 1e-6 * count) / (offsets + 1e-6 * count),
        )
        return self._with_lengths(model, sums) if details else model

    def _with_lengths(self, model: Model, sums: Sums) -> Model:
        # One imagined state of each kind, held and with its prior's moments, keeps rare kinds defined.
        count, held, first, second = (sums.lengths + np.array([2, 1, 0, 1])).T
        shift = first / held
        spread = np.sqrt(np.maximum(second / held - shift**2, _LEAST_SPREAD**2))
        priors = np.column_stack([model.priors[:, 0] + shift, spread, np.clip(1 - held / count, 0.02, 0.98)])
        priors[ITEM, ::2] = 0
        return replace(model, priors=priors, lengths=self._detail @ sums.length_targets.astype(np.float32))
