"""The paper's method: its convex relaxation, the solver and the roundings."""

from .estimator import DiscriminativeClustering
from .problem import item_energy
from .reference import solve_exactly

__all__ = ["DiscriminativeClustering", "item_energy", "solve_exactly"]
