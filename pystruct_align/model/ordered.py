"""The interface that PyStruct's learners call."""

import os
import warnings
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ..metrics import span_scores
from ..oracle import Background, best_spans
from ..streams import Stream, StreamError, check_assignment, check_streams, naming, to_assignment, to_spans
from .terms import Terms

_MEASURES = ("jaccard", "precision", "hamming")
_BYTES_PER_CELL = 24


class LearnedMap(NamedTuple):
    """The scores per frame that ``w`` holds, in the units of the user's frames and item vectors.

    A frame scores ``item_vector @ (coef @ frame + intercept)`` in an item, and
    ``background_coef @ frame + background_intercept`` in a gap. A label's vector picks its row.
    """

    labels: tuple[int | str, ...] | None  #: The label of each row; None for item vectors.
    coef: np.ndarray  #: Shape (n_dims, n_features).
    intercept: np.ndarray  #: Shape (n_dims,).
    background_coef: np.ndarray  #: Shape (n_features,).
    background_intercept: float


class OrderedAssignmentModel(BaseEstimator):
    """A PyStruct model whose outputs are the assignments of frames to an ordered script.

    An item scores its vector times a linear map of its frames, of the frames around its start and
    its stop, and of its length. One more term measures the distance from the diagonal.
    :meth:`initialize` scales the terms to the data, so that ``C`` near 0.1 suits any of it.
    Inference is exact for every ``w``, with and without the loss.

    Parameters
    ----------
    measure : {"jaccard", "precision", "hamming"}
        The loss is the sum over a stream's items of one minus the measure, or for ``"hamming"`` the
        number of wrong frames. A learner's ``score`` is then the matching metric.
    background : {"optional", "required", "none"}
        Whether the gaps before, between and after the items may, must or cannot hold frames.

    Attributes
    ----------
    size_joint_feature : int or None
        The length of ``w``, set by :meth:`initialize`.
    inference_calls : int

    Examples
    --------
    >>> from pystruct.learners import FrankWolfeSSVM
    >>> from pystruct_align.datasets import make_digit_strips
    >>> X, Y = make_digit_strips(40)
    >>> learner = FrankWolfeSSVM(OrderedAssignmentModel(), C=0.1, max_iter=10).fit(X[:30], Y[:30])
    >>> bool(learner.score(X[30:], Y[30:]) > 0.8)
    True
    """

    size_joint_feature: int | None = None
    inference_calls = 0
    # Makes the recipe's learners drop their old weights, which belong to the last training set's scales.
    restarts_on_fit = True

    def __init__(
        self,
        measure: Literal["jaccard", "precision", "hamming"] = "jaccard",
        background: Background = "optional",
    ) -> None:
        self.measure = measure
        self.background = background

    def initialize(self, X: Sequence[Any], Y: Sequence[ArrayLike]) -> None:
        """Check the training set and scale the terms to it. Every learner's ``fit`` calls this.

        Parameters
        ----------
        X : list of (frames, items)
        Y : list of assignments, each of shape (n_frames,)
        """
        self._by_frames()
        streams = check_streams(X, background=self.background)
        if Y is None or len(Y) != len(streams):
            raise ValueError(f"Y must hold an assignment for each of the {len(streams)} streams.")
        assignments = [_assignment(stream, y) for stream, y in zip(streams, Y, strict=True)]
        for stream, y in zip(streams, assignments, strict=True):
            _check_room(stream)
            if self.background == "none" and y.min() < 0:
                raise StreamError(stream.index, "y has background frames, but background='none'.")
        self.terms_ = Terms(streams, assignments)
        self.size_joint_feature, self.inference_calls = self.terms_.size, 0
        # Besides one vector per stream, a step of FrankWolfeSSVM holds about eight.
        needed = 8 * (len(streams) + 8) * self.terms_.size
        if needed > min(_memory() / 2, 8e9):
            warnings.warn(
                f"FrankWolfeSSVM keeps a weight vector for each stream: {needed / 1e9:.1f} GB of memory for "
                f"{len(streams)} streams, {self.terms_.n_features} features and {self.terms_.encoder.n_dims} "
                "item dimensions. Reduce the dimensions of the frames or the items (with scikit-learn's PCA "
                "or TruncatedSVD), or use SubgradientSSVM, which keeps one vector.",
                stacklevel=2,
            )

    def joint_feature(self, x: Any, y: ArrayLike) -> np.ndarray:
        """The vector of shape (size_joint_feature,) whose product with ``w`` scores ``y``."""
        return self.batch_joint_feature([x], [y])

    def inference(self, x: Any, w: ArrayLike, relaxed: bool | None = None) -> np.ndarray:
        """The assignment that maximises ``w · joint_feature``. It is never relaxed."""
        return self.batch_inference([x], w)[0]

    def loss_augmented_inference(
        self, x: Any, y: ArrayLike, w: ArrayLike, relaxed: bool | None = None
    ) -> np.ndarray:
        """The assignment that maximises ``w · joint_feature`` plus its loss against ``y``."""
        return self.batch_loss_augmented_inference([x], [y], w)[0]

    def loss(self, y: ArrayLike, y_hat: ArrayLike) -> float:
        """The loss of predicting ``y_hat`` where ``y`` is true."""
        y = check_assignment(y)
        n_items = y.max() + 1
        y_hat = check_assignment(y_hat, len(y), n_items, complete=False)
        if self.measure == "hamming":
            return float(np.count_nonzero(y != y_hat))
        return float(
            n_items - span_scores(to_spans(y, n_items), to_spans(y_hat, n_items), self.measure).sum()
        )

    def max_loss(self, y: ArrayLike) -> float:
        """The number of items, or for ``"hamming"`` of frames."""
        y = check_assignment(y)
        return float(len(y) if self._by_frames() else y.max() + 1)

    def batch_joint_feature(self, X: Sequence[Any], Y: Sequence[ArrayLike], Y_true: Any = None) -> np.ndarray:
        """The sum of :meth:`joint_feature` over the streams. Learners may pass ``Y_true``, to no effect."""
        streams, total = self._streams(X), np.zeros(self.terms_.size)
        for stream, y in zip(streams, Y, strict=True):
            total += self.terms_.features(
                stream, to_spans(_assignment(stream, y), stream.n_items).astype(int)
            )
        total *= self._gain()
        return total

    def batch_inference(
        self, X: Sequence[Any], w: ArrayLike, relaxed: bool | None = None
    ) -> list[np.ndarray]:
        """:meth:`inference` for each stream."""
        streams, w = self._streams(X), self._weights(w)
        return [self._decode(stream, w) for stream in streams]

    def batch_loss_augmented_inference(
        self, X: Sequence[Any], Y: Sequence[ArrayLike], w: ArrayLike, relaxed: bool | None = None
    ) -> list[np.ndarray]:
        """:meth:`loss_augmented_inference` for each stream."""
        streams, w = self._streams(X), self._weights(w)
        return [self._decode(stream, w, _assignment(stream, y)) for stream, y in zip(streams, Y, strict=True)]

    def batch_loss(self, Y: Sequence[ArrayLike], Y_hat: Sequence[ArrayLike]) -> list[float]:
        """:meth:`loss` for each stream."""
        losses = []
        for index, (y, y_hat) in enumerate(zip(Y, Y_hat, strict=True)):
            with naming(index):
                losses.append(self.loss(y, y_hat))
        return losses

    def learned_map(self, w: ArrayLike) -> LearnedMap:
        """Read the map from items to frames out of a learner's ``w``."""
        coef, intercept = self._initialized().linear_map(self._weights(w))
        return LearnedMap(self.terms_.encoder.labels, coef[:-1], intercept[:-1], coef[-1], intercept[-1])

    def _decode(self, stream: Stream, w: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
        _check_room(stream)
        self.inference_calls += 1
        opening, closing, lines = self.terms_.scores(stream, w)
        true_spans = None if y is None else to_spans(y, stream.n_items)
        if y is not None and true_spans is not None and self._by_frames():
            # Beside leaving it in a gap, giving a frame to an item is one error more, or one fewer.
            gap_frames, edges = np.append(0, np.cumsum(y < 0)), np.arange(len(y) + 1.0)
            for item, (start, stop) in enumerate(true_spans):
                errors = gap_frames - np.minimum(np.maximum(edges, start), stop)
                opening[item] -= errors
                closing[item] += errors
            true_spans = None
        precision = self.measure == "precision"
        spans = best_spans(
            stream.chain,
            opening,
            closing,
            self.terms_.knots,
            lines,
            true_spans=true_spans,
            precision=precision,
        )
        return to_assignment(spans, stream.n_frames)

    def _by_frames(self) -> bool:
        if self.measure not in _MEASURES:
            raise ValueError(f"measure must be one of {_MEASURES}, not {self.measure!r}.")
        return self.measure == "hamming"

    def _gain(self) -> float:
        """The Hamming loss is larger by an item's length. Features larger by its root keep C's meaning."""
        return self.terms_.length**0.5 if self._by_frames() else 1.0

    def _initialized(self) -> Terms:
        if not hasattr(self, "terms_"):
            raise NotFittedError("Call initialize(X, Y) first, or fit a learner with this model.")
        return self.terms_

    def _streams(self, X: Sequence[Any]) -> list[Stream]:
        terms = self._initialized()
        streams = check_streams(X, background=self.background, n_features=terms.n_features, scan=False)
        terms.encoder.check(streams)
        return streams

    def _weights(self, w: ArrayLike) -> np.ndarray:
        weights = np.asarray(w, float)
        if weights.shape != (self.size_joint_feature,):
            raise ValueError(
                f"w has shape {weights.shape}, not ({self.size_joint_feature},). If it was learned on other "
                "data, fit a new learner (sklearn.base.clone makes one)."
            )
        if not np.isfinite(weights).all():
            raise ValueError("w holds NaN or inf.")
        return weights * self._gain()


def _assignment(stream: Stream, y: ArrayLike) -> np.ndarray:
    with naming(stream.index):
        if y is None or np.ndim(y) == 2:
            raise ValueError(
                "this model needs each frame's item. pystruct_align.streams.to_assignment makes that from "
                "spans, and the labels_ of Aligner or DiscriminativeClustering serve where times are unknown."
            )
        return check_assignment(y, stream.n_frames, stream.n_items)


def _memory() -> float:
    """The machine's memory in bytes, or a guess on Windows."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 16e9


def _check_room(stream: Stream) -> None:
    needed = _BYTES_PER_CELL * stream.n_frames * stream.n_items
    if needed > 1e8 and needed > min(_memory() / 2, 8e9):
        raise StreamError(
            stream.index,
            f"{stream.n_frames} frames by {stream.n_items} items need "
            f"{needed / 1e9:.1f} GB. Cut the stream into shorter ones, lower the frame rate, or use Aligner.",
        )
