"""The paper's method: its convex relaxation, the solver and the roundings."""

from .estimator import DiscriminativeClustering

__all__ = ["DiscriminativeClustering"]
