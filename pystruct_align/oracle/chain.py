"""The chain of states that a script unrolls to, and the ways of writing a path through it.

With gaps, the states of a script are ``gap, item 0, gap, item 1, ..., gap``; without, they are the
items. A path is either ``states``, one per frame, or ``edges``, where state ``s`` holds the frames
``edges[s]:edges[s + 1]``.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from .jit import kernel

Background = Literal["optional", "required", "none"]


@dataclass(frozen=True)
class Chain:
    """The states of a script of ``n_items`` items."""

    n_items: int
    background: Background = "optional"

    def __post_init__(self) -> None:
        if self.background not in get_args(Background):
            raise ValueError(f"background must be one of {get_args(Background)}, not {self.background!r}.")

    @property
    def n_states(self) -> int:
        return self.n_items if self.background == "none" else 2 * self.n_items + 1

    @property
    def items(self) -> slice:
        """Selects the items from anything indexed by state."""
        return slice(None) if self.background == "none" else slice(1, None, 2)

    @property
    def min_frames(self) -> int:
        return self.n_states if self.background == "required" else self.n_items

    @property
    def skips(self) -> bool:
        """Whether a path may pass over a gap."""
        return self.background == "optional"

    def per_state(self, for_items: float | np.ndarray, for_gaps: float | np.ndarray) -> np.ndarray:
        """Interleave values for the items and for the gaps into one array over the states."""
        values = np.empty(self.n_states, np.result_type(for_items, for_gaps))
        if self.background != "none":
            values[::2] = for_gaps
        values[self.items] = for_items
        return values

    def shortest(self) -> np.ndarray:
        """The fewest frames that each state holds."""
        return self.per_state(1, 0 if self.skips else 1)

    def assignment(self, states: np.ndarray) -> np.ndarray:
        """Each frame's item, or -1 in a gap."""
        return states if self.background == "none" else np.where(states & 1, states >> 1, -1)

    def spans(self, edges: np.ndarray) -> np.ndarray:
        """The start and stop of each item, shape (n_items, 2)."""
        return np.column_stack([edges[:-1][self.items], edges[1:][self.items]])

    def states(self, edges: np.ndarray) -> np.ndarray:
        return np.repeat(np.arange(self.n_states), np.diff(edges))

    def edges(self, states: np.ndarray) -> np.ndarray:
        return np.searchsorted(states, np.arange(self.n_states + 1))


@kernel
def latest_path(edges: np.ndarray, shortest: np.ndarray, longest: np.ndarray) -> np.ndarray:
    """The latest edges, none after those given, whose states keep to the finite limits on length."""
    path = edges.copy()
    for s in range(len(shortest) - 1, -1, -1):
        if path[s] > path[s + 1] - shortest[s]:
            path[s] = path[s + 1] - shortest[s]
    for s in range(len(longest)):
        if path[s + 1] > path[s] + longest[s]:
            path[s + 1] = path[s] + longest[s]
    return path


@kernel
def earliest_path(edges: np.ndarray, shortest: np.ndarray, longest: np.ndarray) -> np.ndarray:
    """The mirror image of :func:`latest_path`."""
    path = edges.copy()
    for s in range(len(shortest)):
        if path[s + 1] < path[s] + shortest[s]:
            path[s + 1] = path[s] + shortest[s]
    for s in range(len(longest) - 1, -1, -1):
        if path[s] < path[s + 1] - longest[s]:
            path[s] = path[s + 1] - longest[s]
    return path
