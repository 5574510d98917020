"""The interface that PyStruct's learners call."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import StrOptions

from ..oracle import Background, best_spans
from ..streams import (
    Stream,
    StreamError,
    check_assignment,
    check_memory,
    check_streams,
    memory_limit,
    naming,
    to_assignment,
    to_spans,
)
from . import losses
from .completion import FirstCompletion, keep_to_times
from .losses import Measure, is_assignment
from .terms import Terms

_BYTES_PER_CELL = 24
# For the latent learners, which solve anew in every round and are mostly left at their defaults:
_LATENT_C = 0.1  # What their C = 1 comes to.
_LATENT_PRECISION = 0.01  # The share of the largest loss below which a finer solution is no more accurate.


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

    ``LatentSSVM`` and ``SubgradientLatentSSVM`` train it where only some times are known. Their ``Y``
    holds (n_items, 2) start and stop frames with NaN for the rest, and their default ``C=1`` suits it.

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
    # The recipe's OneSlackSSVM stops at this tolerance if its own is finer.
    least_tol = 0.0
    _first_completion: FirstCompletion | None = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "measure": [StrOptions(set(get_args(Measure)))],
        "background": [StrOptions(set(get_args(Background)))],
    }

    def __init__(
        self,
        measure: Measure = "jaccard",
        background: Background = "optional",
    ) -> None:
        self.measure = measure
        self.background = background

    def initialize(self, X: Sequence[Any], Y: Sequence[ArrayLike | None]) -> None:
        """Check the training set and scale the terms to it. Every learner's ``fit`` calls this.

        Parameters
        ----------
        X : list of (frames, items)
        Y : list
            An assignment of shape (n_frames,) for each stream. For the latent learners, an entry may
            also be (n_items, 2) start and stop frames with NaN for what is not known, or None.
        """
        streams = self._training_streams(X, Y)
        completion = FirstCompletion.fit(streams)
        assignments = completion.assignments(streams)
        self._first_completion = None
        self.least_tol = 0.0
        if not all(map(is_assignment, Y)):
            self._first_completion = completion
            self.least_tol = _LATENT_PRECISION * float(np.mean([self.max_loss(y) for y in assignments]))
        self.terms_ = Terms.fit(streams, assignments)
        self.size_joint_feature = self.terms_.size
        self.inference_calls = 0
        # Besides one vector per stream, a step of FrankWolfeSSVM holds about eight.
        needed = 8 * (len(streams) + 8) * self.terms_.size
        if needed > memory_limit():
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
        self, x: Any, y: ArrayLike | None, w: ArrayLike, relaxed: bool | None = None
    ) -> np.ndarray:
        """The assignment that maximises ``w · joint_feature`` plus its loss against ``y``."""
        return self.batch_loss_augmented_inference([x], [y], w)[0]

    def loss(self, y: ArrayLike | None, y_hat: ArrayLike) -> float:
        """The loss of predicting the assignment ``y_hat``, on as much as ``y`` tells of the truth."""
        return losses.loss(y, y_hat, self.measure)

    def max_loss(self, y: ArrayLike | None) -> float:
        """The number of items that ``y`` times, or for ``"hamming"`` of frames."""
        return losses.max_loss(y, self.measure)

    def init_latent(self, X: Sequence[Any], Y: Sequence[ArrayLike | None]) -> list[np.ndarray]:
        """For each stream, the assignment that an ``Aligner`` finds within the known times."""
        streams = self._training_streams(X, Y)
        completion = self._first_completion
        if completion is None or not completion.is_of(streams):
            completion = FirstCompletion.fit(streams)
        return completion.assignments(streams)

    def latent(self, x: Any, y: ArrayLike | None, w: ArrayLike) -> np.ndarray:
        """The assignment that maximises ``w · joint_feature``, of those that keep to the times in ``y``."""
        (stream,) = self._streams([x], [y])
        stream.check_feasible()
        return self._decode(stream, self._weights(w))

    def label_from_latent(self, h: np.ndarray) -> np.ndarray:
        """``h`` itself: the latent learners predict whole assignments."""
        return h

    def base_loss(self, y: ArrayLike | None, y_hat: ArrayLike) -> float:
        """:meth:`loss`, by the name that ``LatentSSVM.score`` calls."""
        return self.loss(y, y_hat)

    def batch_joint_feature(self, X: Sequence[Any], Y: Sequence[ArrayLike], Y_true: Any = None) -> np.ndarray:
        """The sum of :meth:`joint_feature` over the streams. Learners may pass ``Y_true``, to no effect."""
        streams = self._streams(X)
        total = np.zeros(self.terms_.size)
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
        streams = self._streams(X)
        w = self._weights(w)
        return [self._decode(stream, w) for stream in streams]

    def batch_loss_augmented_inference(
        self, X: Sequence[Any], Y: Sequence[ArrayLike | None], w: ArrayLike, relaxed: bool | None = None
    ) -> list[np.ndarray]:
        """:meth:`loss_augmented_inference` for each stream."""
        streams = self._streams(X, Y)
        w = self._weights(w)
        return [self._decode(stream, w, against=y) for stream, y in zip(streams, Y, strict=True)]

    def batch_loss(self, Y: Sequence[ArrayLike | None], Y_hat: Sequence[ArrayLike]) -> list[float]:
        """:meth:`loss` for each stream."""
        found = []
        for index, (y, y_hat) in enumerate(zip(Y, Y_hat, strict=True)):
            with naming(index):
                found.append(self.loss(y, y_hat))
        return found

    def learned_map(self, w: ArrayLike) -> LearnedMap:
        """Read the map from items to frames out of a learner's ``w``."""
        coef, intercept = self._initialized().linear_map(self._weights(w))
        return LearnedMap(self.terms_.encoder.labels, coef[:-1], intercept[:-1], coef[-1], intercept[-1])

    def _decode(self, stream: Stream, w: np.ndarray, against: ArrayLike | None = None) -> np.ndarray:
        """The best assignment within the stream's times, or else with the loss ``against`` them."""
        _check_memory(stream)
        self.inference_calls += 1
        opening, closing, lines = self.terms_.scores(stream, w)
        true_spans = None
        if against is None:
            keep_to_times(opening, closing, stream)
        elif self.measure == "hamming":
            losses.add_hamming(opening, closing, against)
        else:
            true_spans = stream.times
        spans = best_spans(
            stream.chain,
            opening,
            closing,
            self.terms_.knots,
            lines,
            true_spans=true_spans,
            precision=self.measure == "precision",
        )
        return to_assignment(spans, stream.n_frames)

    def _gain(self) -> float:
        """A factor on the features, which acts as its square does on C."""
        # The Hamming loss is larger by an item's length.
        on_c = self.terms_.length if self.measure == "hamming" else 1.0
        if self._first_completion is not None:
            on_c *= _LATENT_C
        return on_c**0.5

    def _training_streams(self, X: Sequence[Any], Y: Sequence[ArrayLike | None]) -> list[Stream]:
        self._validate_params()
        if Y is None:
            raise ValueError("Y must hold an assignment, or the known times, for each stream.")
        streams = check_streams(X, Y, background=self.background)
        for stream, y in zip(streams, Y, strict=True):
            _check_memory(stream)
            if not is_assignment(y):
                stream.check_feasible()
            elif self.background == "none" and np.asarray(y).min() < 0:
                raise StreamError(stream.index, "y has background frames, but background='none'.")
        return streams

    def _initialized(self) -> Terms:
        if not hasattr(self, "terms_"):
            raise NotFittedError("Call initialize(X, Y) first, or fit a learner with this model.")
        return self.terms_

    def _streams(self, X: Sequence[Any], Y: Sequence[ArrayLike | None] | None = None) -> list[Stream]:
        terms = self._initialized()
        streams = check_streams(X, Y, background=self.background, n_features=terms.n_features, scan=False)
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
        if not is_assignment(y):
            raise ValueError(
                "this learner needs each frame's item. pystruct_align.streams.to_assignment makes that from "
                "spans. Where some times are unknown, train with LatentSSVM or SubgradientLatentSSVM."
            )
        return check_assignment(y, stream.n_frames, stream.n_items)


def _check_memory(stream: Stream) -> None:
    check_memory(
        stream,
        _BYTES_PER_CELL * stream.n_frames * stream.n_items,
        f"a table of {stream.n_frames} frames by {stream.n_items} items",
        "Cut the stream into shorter ones, lower the frame rate, or use Aligner.",
    )
