"""PyStruct's ChainCRF, trained to label frames and then made to align."""

import warnings
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from ..extras import require
from ..oracle import Background, best_spans, best_states
from ..streams import ItemEncoder, Moments, Stream, check_memory, check_streams, to_assignment
from .base import Baseline, frank_wolfe

_VECTOR_CLASSES = 48


class ChainCRFBaseline(Baseline):
    """PyStruct's ChainCRF on standardised frames, with a state per label and one for background.

    Item vectors are first grouped by k-means into at most 48 labels. A label that training lacks
    gets the mean weights of the others.

    Parameters
    ----------
    forced : bool
        If True, decoding follows the script, with the chain's own weights: the fair rival. If False,
        the chain labels the frames without the script, and ``predict`` gives the assignment that
        agrees with most of those labels.
    C, max_iter, random_state
        Passed to FrankWolfeSSVM.
    background : {"optional", "required", "none"}

    Attributes
    ----------
    learner_ : pystruct.learners.FrankWolfeSSVM
        State 0 of its chain is the background, and the labels follow in sorted order.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Baseline._parameter_constraints,
        "forced": ["boolean"],
        "C": [Interval(Real, 0, None, closed="neither")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        *,
        forced: bool = True,
        C: float = 0.01,
        max_iter: int = 30,
        background: Background = "optional",
        random_state: Any = 0,
    ) -> None:
        self.forced = forced
        self.C = C
        self.max_iter = max_iter
        self.background = background
        self.random_state = random_state

    def fit(self, X: Sequence[Any], Y: Sequence[Any]) -> Self:
        """Train on the streams whose times are all known."""
        self._validate_params()
        models = require("pystruct.models", "pystruct")
        streams = [s for s in check_streams(X, Y, background=self.background) if s.fully_timed]
        if not streams:
            raise ValueError("ChainCRF needs at least one stream with a time for every item.")
        self.encoder_ = ItemEncoder.fit(streams)
        self.groups_ = None if self.encoder_.labels else _group(streams, self.random_state)
        n_states = 1 + (self.groups_.n_clusters if self.groups_ else self.encoder_.n_dims)
        _check_memory(streams, n_states)
        self.scaler_ = Moments.empty(streams[0].frames[0])
        for stream in streams:
            self.scaler_.add_recording(stream)
        self.learner_ = frank_wolfe(
            models.ChainCRF(n_states=n_states, n_features=streams[0].n_features + 1),
            [self._features(stream) for stream in streams],
            [np.append(self._states(stream), 0)[stream.assignment] for stream in streams],
            initialize=False,  # It would refuse a state that no frame has.
            C=self.C,
            max_iter=self.max_iter,
            random_state=self.random_state,
        )
        return self

    def predict(self, X: Sequence[Any]) -> list[np.ndarray]:
        """An assignment of shape (n_frames,) for each stream."""
        check_is_fitted(self, "learner_")
        streams = check_streams(X, background=self.background, n_features=len(self.scaler_.mean))
        self.encoder_.check(streams)
        _check_memory(streams, self.learner_.model.n_states)
        return [self._force(stream) if self.forced else self._match(stream) for stream in streams]

    def _match(self, stream: Stream) -> np.ndarray:
        labelled = self.learner_.predict([self._features(stream)])[0]
        states = stream.chain.per_state(self._states(stream), 0)
        path = best_states(lambda a, b: labelled[a:b, None] != states, stream.n_frames, stream.chain)
        return stream.chain.assignment(path)

    def _force(self, stream: Stream) -> np.ndarray:
        n_states = self.learner_.model.n_states
        unary, pairwise = (part.reshape(n_states, -1) for part in np.split(self.learner_.w, [-(n_states**2)]))
        # One more state, for unseen labels, is the mean of the labels' states.
        extend = np.vstack([np.eye(n_states), (np.arange(n_states) > 0) / (n_states - 1)])
        stay = extend @ np.diag(pairwise)
        unary = extend @ unary
        pairwise = extend @ pairwise @ extend.T
        states = self._states(stream)

        # Every frame is paid as a stay in its state. What is left depends only on which gaps are used.
        running = np.zeros((stream.n_items, stream.n_frames + 1))
        np.cumsum((unary[states] - unary[0]) @ self._features(stream).T, axis=1, out=running[:, 1:])
        lines = np.zeros((stream.n_items, 1, 2))
        lines[:, 0, 1] = stay[states] - stay[0]
        gap_scores = np.append(pairwise[0, states], 0) + np.append(0, pairwise[states, 0]) - stay[0]
        gap_scores[1:-1] -= pairwise[states[:-1], states[1:]]
        spans = best_spans(stream.chain, -running, running, np.array([1]), lines, gap_scores=gap_scores)
        return to_assignment(spans, stream.n_frames)

    def _features(self, stream: Stream) -> np.ndarray:
        return np.column_stack([self.scaler_.transform(stream.frames), np.ones(stream.n_frames)])

    def _states(self, stream: Stream) -> np.ndarray:
        """Each item's state in the chain, or -1 for an unseen label."""
        codes = self.groups_.predict(_vectors([stream])) if self.groups_ else self.encoder_.codes(stream)
        return np.where(codes < 0, -1, codes + 1)


def _vectors(streams: Sequence[Stream]) -> Any:
    rows = ItemEncoder.fit(streams).stack(streams)
    return sparse.csr_matrix((rows.data, rows.indices, rows.indptr), rows.shape)  # With 32-bit indices.


def _group(streams: Sequence[Stream], random_state: Any) -> KMeans:
    vectors = _vectors(streams)
    # Distinct vectors have distinct products with a random one.
    products = vectors @ np.random.default_rng(0).normal(size=vectors.shape[1])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return KMeans(min(len(np.unique(products)), _VECTOR_CLASSES), random_state=random_state).fit(vectors)


def _check_memory(streams: Sequence[Stream], n_states: int) -> None:
    for stream in streams:
        check_memory(
            stream,
            16 * stream.n_frames * (n_states**2 + stream.n_items),  # Two copies of the transitions a frame.
            f"ChainCRF, on {stream.n_frames} frames and {n_states - 1} labels,",
            "Use shorter streams or fewer labels, or pass items as vectors.",
        )
