"""What the M-step needs of the scripts, which never change during a fit: weights, and the regression."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..streams import Stream
from .config import Config
from .grid import known_shares
from .items import Classes, Design, Ridge, over_dimensions, over_items, prototypes


class Weights(NamedTuple):
    """How much more than an untimed one a timed line counts, and a gap that lies between known times."""

    lines: np.ndarray  # (n_dims,), as :func:`over_dimensions` gives it.
    gaps: float

    @classmethod
    def balanced(cls, streams: Sequence[Stream], design: Design, least: float, config: Config) -> "Weights":
        """The timed lines of a label weigh as much as all its others, so that they are not outvoted.

        Where its neighbours vary, the order tells what it means, and one example need not stand for all.
        """
        known = known_shares(streams)
        if not known.any():
            return cls(np.ones(design.shape[1]), 1.0)
        n_lines = np.asarray((design != 0).sum(axis=0))
        timed_share = np.maximum(over_dimensions(design, known, prior=0), 1 / np.maximum(n_lines, 1) / 2)
        openness = 1 - over_dimensions(design, Classes.of(design).variety(streams), prior=0)
        lines = config.timed_odds * openness * (1 - timed_share) / timed_share
        n_whole = sum(stream.n_items for stream in streams if known_shares([stream]).mean() > 0.5)
        gaps = config.timed_odds * (len(known) - n_whole) / n_whole if n_whole else 0
        return cls(np.maximum(lines, least), max(gaps, least))

    def of_items(self, design: Design, known: np.ndarray) -> np.ndarray:
        if not known.any():
            return np.ones(len(known), np.float32)
        return (1 + known * (over_items(design, self.lines) - 1)).astype(np.float32)

    def of_gaps(self, is_pinned: np.ndarray) -> np.ndarray:
        return np.where(is_pinned, np.float32(self.gaps), np.float32(1))

    def times(self, factor: float) -> "Weights":
        return Weights(factor * self.lines, factor * self.gaps)


class Learner:
    def __init__(
        self, design: Design, known: np.ndarray, weights: Weights, strength: float, detail: float
    ) -> None:
        """``strength`` and ``detail`` are those of :class:`Ridge`."""
        self.weights = weights
        self.strength = strength
        self.ridge = Ridge(design, weights.of_items(design, known), strength, detail)
        self.prototypes, self.prototype_shares = prototypes(design)
        self._known = known
        self._detail = detail

    def reweighted(self, weights: Weights) -> "Learner":
        return Learner(self.ridge.design, self._known, weights, self.strength, self._detail)
