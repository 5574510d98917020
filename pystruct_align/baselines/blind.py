"""The paper's two baselines that look at no feature."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from ..oracle import Background, Chain
from ..streams import check_streams
from .base import Baseline

_CONCENTRATION = 4.0  # A length's standard deviation is then about half of its mean.


class _Blind(Baseline):
    def fit(self, X: Sequence[Any], Y: Sequence[Any] | None = None) -> Self:
        """Check the input and set ``labels_``. There is nothing to learn."""
        self._validate_params()
        check_streams(X, Y, background=self.background)
        self.labels_ = self.predict(X)
        return self


class Diagonal(_Blind):
    """Gives every item the same number of frames.

    Parameters
    ----------
    background : {"optional", "required", "none"}
        Gaps are empty or, if required, hold one frame.

    Examples
    --------
    >>> Diagonal().predict([(np.zeros((6, 1)), ["wash", "cut", "fry"])])
    [array([0, 0, 1, 1, 2, 2])]
    """

    def __init__(self, *, background: Background = "optional") -> None:
        self.background = background

    def predict(self, X: Sequence[Any]) -> list[np.ndarray]:
        """An assignment of shape (n_frames,) for each stream."""
        Y = []
        for stream in check_streams(X, background=self.background, scan=False):
            lengths = stream.chain.shortest()
            shared = stream.n_frames - lengths.sum() + stream.n_items
            lengths[stream.chain.items] = np.bincount(np.arange(shared) * stream.n_items // shared)
            Y.append(_assignment(stream.chain, lengths))
        return Y


class RandomAssignment(_Blind):
    """Draws an assignment that follows the paper's priors.

    The lengths of the items and the gaps scatter around one mean, so the path stays near the diagonal.

    Parameters
    ----------
    background : {"optional", "required", "none"}
    random_state : int, RandomState or None
    """

    def __init__(self, *, background: Background = "optional", random_state: Any = 0) -> None:
        self.background = background
        self.random_state = random_state

    def predict(self, X: Sequence[Any]) -> list[np.ndarray]:
        """An assignment of shape (n_frames,) for each stream."""
        rng = check_random_state(self.random_state)
        Y = []
        for stream in check_streams(X, background=self.background, scan=False):
            chain = stream.chain
            shares = rng.dirichlet(np.full(chain.n_states, _CONCENTRATION))
            spare = rng.multinomial(stream.n_frames - chain.min_frames, shares)
            Y.append(_assignment(chain, chain.shortest() + spare))
        return Y


def _assignment(chain: Chain, lengths: np.ndarray) -> np.ndarray:
    return chain.assignment(np.repeat(np.arange(chain.n_states), lengths))
