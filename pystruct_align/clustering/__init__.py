"""The paper's method: its convex relaxation, the solver and the roundings."""

from .estimator import DiscriminativeClustering
from .reference import solve_exactly

__all__ = ["DiscriminativeClustering", "solve_exactly"]
