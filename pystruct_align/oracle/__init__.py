"""Dynamic programmes on plain arrays."""

from .chain import Background, Chain, earliest_path, latest_path
from .frames import best_gain, best_path, best_states, cheapest_states, new_rows
from .jit import as_floats, kernel, vector_kernel
from .posterior import N_PARTS, cell_offsets, forward_backward
from .segments import best_edges, best_edges_in_windows, fill_best_edges
from .spans import best_spans

__all__ = [
    "N_PARTS",
    "Background",
    "Chain",
    "as_floats",
    "best_edges",
    "best_edges_in_windows",
    "best_gain",
    "best_path",
    "best_spans",
    "best_states",
    "cell_offsets",
    "cheapest_states",
    "earliest_path",
    "fill_best_edges",
    "forward_backward",
    "kernel",
    "latest_path",
    "new_rows",
    "vector_kernel",
]
