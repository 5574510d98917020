"""What the components share: the expectations of one forward-backward pass, and sums that add up."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np


class Occupancy(NamedTuple):
    """Which state holds each unit, in expectation."""

    sums: np.ndarray  # (n_items, 3, width): Σ γ x over the units x of each third of an item.
    sizes: np.ndarray  # (n_items, 3): Σ γ.
    presence: np.ndarray  # (n_items,): the chance that the item holds any unit.
    background: np.ndarray  # (n_units,): the chance that a unit is plain background.
    unscripted: np.ndarray  # (n_units,): the chance that it is action before or after the script.

    def mean_units(self) -> np.ndarray:
        """Each item's, shape (n_items, width)."""
        return self.sums.sum(axis=1) / np.maximum(self.sizes.sum(axis=1), 1e-3)[:, None]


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
