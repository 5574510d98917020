"""The paper's method: its convex relaxation, the solver and the roundings."""

from .estimator import DiscriminativeClustering
from .problem import item_energy
from .reference import solve_exactly
from .rounding import relaxed_assignments
from .solver import MAX_CELLS

__all__ = ["MAX_CELLS", "DiscriminativeClustering", "item_energy", "relaxed_assignments", "solve_exactly"]
