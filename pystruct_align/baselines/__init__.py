"""Rivals to measure against, with the same ``fit``, ``predict`` and ``score`` as the estimators."""

from .base import frank_wolfe
from .blind import Diagonal, RandomAssignment
from .chain_crf import ChainCRFBaseline

__all__ = ["ChainCRFBaseline", "Diagonal", "RandomAssignment", "frank_wolfe"]
