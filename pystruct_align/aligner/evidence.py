"""The model's parameters, and how well each item and the background explain each unit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..oracle import vector_kernel
from .grid import Grid
from .reduction import UNITS_PER_ITEM

_END_PRICE = 3.0  # In multiples of an item's usual squared distance from its mean.


@dataclass(frozen=True)
class Model:
    """One set of parameters. Lengths are logarithms, relative to the stream's units per item."""

    means: np.ndarray  # (n_dims, 3, n_features): maps an item's vector to the means of its thirds.
    gap_means: np.ndarray  # (n_components, n_features)
    gap_weights: np.ndarray  # (n_components,)
    precision: np.ndarray  # (n_features, n_features)
    sharpness: float  # Multiplies a unit's log-likelihood, since neighbours are not independent.
    item_noise: float  # The usual squared distance, under the precision, of an item from its mean.
    overfit: float  # How much of the difference between the items' means is expected from noise alone.
    offset_items: np.ndarray  # (n_features,): how many items it takes to half believe a stream's offset.
    lengths: np.ndarray  # (n_dims,): maps an item's vector to its mean length.
    priors: np.ndarray  # By kind of state: mean length (gaps only), its spread, the chance of being empty.


class Evidence:
    """A model's log-likelihoods of a grid's units, short of a term that all states share."""

    def __init__(self, grid: Grid, design: Any, model: Model, offset: np.ndarray) -> None:
        self.units = grid.without(offset)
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
        price = _END_PRICE * model.item_noise
        layout = np.column_stack([grid.first_unit, grid.first_item]), np.ceil(UNITS_PER_ITEM * grid.zoom)
        _excuse_ends(
            self.units, *layout, self.weights, self.bias, model.precision, sharpness, price, self.gap
        )


@vector_kernel
def _dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = np.float32(0)
    for f in range(len(left)):
        total += left[f] * right[f]
    return total


@vector_kernel
def _excuse_ends(
    units: np.ndarray,
    firsts: np.ndarray,
    reach: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    precision: np.ndarray,
    sharpness: np.ndarray,
    price: float,
    gap: np.ndarray,
) -> None:
    """Let the background, at a price, look as each recording does at its very start and its very end.

    A title card or digital silence may resemble nothing that was learned, least of all the background.
    The look holds for as long as it beats both the background and the nearest item.
    """
    look, own = np.empty(units.shape[1], np.float32), np.empty(units.shape[1], np.float32)
    for stream in range(len(reach)):
        n_units = firsts[stream + 1, 0] - firsts[stream, 0]
        count = min(int(reach[stream]), n_units)
        for end in range(2):
            edge, item, step = firsts[stream + end, 0] - end, firsts[stream + end, 1] - end, 1 - 2 * end
            for f in range(len(look)):
                look[f] = 0
                for i in range(count):
                    look[f] += units[edge + step * i, f] / count
            for f in range(len(look)):
                own[f] = sharpness[stream] * _dot(precision[f], look)
            level = -(_dot(own, look) + sharpness[stream] * price) / 2
            lead, best, length = 0.0, 0.0, 0
            for i in range(n_units):
                t = edge + step * i
                lead += (
                    _dot(own, units[t])
                    + level
                    - max(gap[t], _dot(weights[item, 1], units[t]) + bias[item, 1])
                )
                if lead > best:
                    best, length = lead, i + 1
                elif i > length + count:
                    break
            for i in range(length):
                gap[edge + step * i] = max(gap[edge + step * i], _dot(own, units[edge + step * i]) + level)
