"""The recommended estimator. docs/aligner.rst states its model."""

from .estimator import Aligner, check_feasible
from .paths import Rules
from .results import Alignment

__all__ = ["Aligner", "Alignment", "Rules", "check_feasible"]
