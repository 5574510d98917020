"""What the components share: the expectations of one forward-backward pass, and sums that add up."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from ..oracle import N_PARTS, kernel


class Occupancy(NamedTuple):
    """Which state holds each unit, in expectation."""

    sums: np.ndarray  # (n_items, 3, width): Σ γ x over the units x of each third of an item.
    sizes: np.ndarray  # (n_items, 3): Σ γ.
    presence: np.ndarray  # (n_items,): the chance that the item holds any unit.
    background: np.ndarray  # (n_units,): the chance that a unit is plain background.
    unscripted: np.ndarray  # (n_units,): the chance that it is action before or after the script.
    # An item that may be absent is made up with its current mean, which keeps the Gram matrix fixed.
    n_units: np.ndarray  # (n_items,): those that it holds, and those made up.
    residuals: np.ndarray  # (n_items, width): its mean unit less its mean.

    @classmethod
    def of(
        cls,
        sums: np.ndarray,
        sizes: np.ndarray,
        presence: np.ndarray,
        in_gap: np.ndarray,
        unscripted: np.ndarray,
        means: np.ndarray,
        usual_units: float,
    ) -> "Occupancy":
        """``means`` are those of the items' thirds, and an item that is absent counts as ``usual_units``."""
        n_units = np.maximum(sizes.sum(axis=1) + usual_units * (1 - presence), 1).astype(np.float32)
        residuals = np.zeros((len(sums), sums.shape[2]), np.float32)
        _residuals(sums, sizes, n_units, means, residuals)
        background = (in_gap - unscripted).clip(0, 1)
        return cls(sums, sizes, presence, background, unscripted.clip(0, 1), n_units, residuals)

    def mean_units(self) -> np.ndarray:
        """Each item's, shape (n_items, width)."""
        return self.sums.sum(axis=1) / np.maximum(self.sizes.sum(axis=1), 1e-3)[:, None]

    def looks(self, means: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What the M-step needs of the items, given their thirds' ``means`` μ, (n_items, 3, width).

        whole, (n_items, width): the mean unit, (Σ γ x + the made-up units) / n_units.
        thirds, (n_items, 3, width): how each third differs from that, 3 Σ γ (x - whole) / n_units.
        halves, (n_items, 3, width): Σ γ (x - μ / 2), for the covariance.
        """
        found = np.empty_like(self.residuals), np.empty_like(self.sums), np.empty_like(self.sums)
        _looks(self.sums, self.sizes, self.n_units, means, *found)
        return found


class LogLengths(NamedTuple):
    """For each state, with d its number of units and m the prior mean of log d. Each is (n_states,)."""

    held: np.ndarray  # P(d > 0)
    first: np.ndarray  # E[(log d - m); d > 0]
    second: np.ndarray  # E[(log d - m)²; d > 0]


@dataclass(frozen=True)
class Additive:
    """Sufficient statistics. Their sizes do not depend on the number of streams, and shards add them."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@kernel
def _residuals(
    sums: np.ndarray, sizes: np.ndarray, n_units: np.ndarray, means: np.ndarray, out: np.ndarray
) -> None:
    """Add Σ γ (x - μ) / n_units over all thirds of each item to ``out``."""
    for j in range(len(out)):
        for part in range(N_PARTS):
            for f in range(out.shape[1]):
                out[j, f] += (sums[j, part, f] - sizes[j, part] * means[j, part, f]) / n_units[j]


@kernel
def _looks(
    sums: np.ndarray,
    sizes: np.ndarray,
    n_units: np.ndarray,
    means: np.ndarray,
    whole: np.ndarray,
    thirds: np.ndarray,
    halves: np.ndarray,
) -> None:
    for j in range(len(whole)):
        made_up = (n_units[j] - sizes[j, 0] - sizes[j, 1] - sizes[j, 2]) / np.float32(N_PARTS)
        for f in range(whole.shape[1]):
            total = sums[j, 0, f] + sums[j, 1, f] + sums[j, 2, f]
            whole[j, f] = (total + made_up * (means[j, 0, f] + means[j, 1, f] + means[j, 2, f])) / n_units[j]
        per_third = np.float32(N_PARTS) / n_units[j]
        for part in range(N_PARTS):
            size = sizes[j, part]
            for f in range(whole.shape[1]):
                thirds[j, part, f] = (sums[j, part, f] - size * whole[j, f]) * per_third
                halves[j, part, f] = sums[j, part, f] - size / np.float32(2) * means[j, part, f]
