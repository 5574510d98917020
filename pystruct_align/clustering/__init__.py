"""The paper's method: its convex relaxation, the solver and the roundings."""

from .estimator import DiscriminativeClustering
from .problem import Settings, item_energy
from .reference import solve_exactly
from .rounding import round_streams
from .solver import MAX_CELLS, Solution, solve

__all__ = [
    "MAX_CELLS",
    "DiscriminativeClustering",
    "Settings",
    "Solution",
    "item_energy",
    "round_streams",
    "solve",
    "solve_exactly",
]
