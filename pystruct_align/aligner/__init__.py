"""The recommended estimator. docs/aligner.rst states its model."""

from .decoding import Alignment
from .estimator import Aligner, check_feasible
from .grid import Rules

__all__ = ["Aligner", "Alignment", "Rules", "check_feasible"]
