"""Dynamic programmes on plain arrays."""

from .banded import best_gain, best_in_band
from .chain import Background, Chain, earliest_path, latest_path
from .ergodic import Lattice, best_labelling, label_chances
from .frames import best_path, best_states
from .jit import as_floats, inner_kernel, kernel, vector_kernel
from .posterior import N_PARTS, NEVER, cell_offsets, forward_backward, log_normal_lengths, quick_exp
from .segments import fill_best_edges
from .spans import best_spans
from .sweeps import cheapest_states, new_rows

__all__ = [
    "NEVER",
    "N_PARTS",
    "Background",
    "Chain",
    "Lattice",
    "as_floats",
    "best_gain",
    "best_in_band",
    "best_labelling",
    "best_path",
    "best_spans",
    "best_states",
    "cell_offsets",
    "cheapest_states",
    "earliest_path",
    "fill_best_edges",
    "forward_backward",
    "inner_kernel",
    "kernel",
    "label_chances",
    "latest_path",
    "log_normal_lengths",
    "new_rows",
    "quick_exp",
    "vector_kernel",
]
