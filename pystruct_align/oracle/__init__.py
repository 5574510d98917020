"""Dynamic programmes on plain arrays."""

from .chain import Background, Chain, earliest_path, latest_path
from .frames import best_path, best_states
from .posterior import forward_backward
from .segments import best_edges, best_edges_in_windows

__all__ = [
    "Background",
    "Chain",
    "best_edges",
    "best_edges_in_windows",
    "best_path",
    "best_states",
    "earliest_path",
    "forward_backward",
    "latest_path",
]
