"""Dynamic programmes on plain arrays."""

from .chain import Background, Chain
from .frames import best_path, best_states
from .segments import best_edges, best_edges_in_windows

__all__ = ["Background", "Chain", "best_edges", "best_edges_in_windows", "best_path", "best_states"]
