"""The recommended estimator. docs/aligner.rst states its model."""

from .decoding import Alignment
from .estimator import Aligner

__all__ = ["Aligner", "Alignment"]
