"""What a learner has found, kept without the learner."""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..metrics import jaccard_scorer
from ..oracle import Background
from ..streams import Stream, UnseenLabelWarning, check_streams, naming
from .ordered import OrderedAssignmentModel
from .state import read, write


@dataclass(frozen=True, eq=False)
class TrainedOrderedModel:
    """An ordered model with its weights, which predicts as its learner does and needs no PyStruct.

    :func:`pystruct_align.io.load_model` returns one for a saved learner.

    Attributes
    ----------
    model : OrderedAssignmentModel
    w : array of shape (size_joint_feature,)
    """

    model: OrderedAssignmentModel
    w: np.ndarray

    @classmethod
    def of(cls, learner: Any) -> "TrainedOrderedModel":
        """Take the model and the weights of any fitted PyStruct learner."""
        if getattr(learner, "w", None) is None or learner.model.size_joint_feature is None:
            raise ValueError(f"This {type(learner).__name__} is not fitted yet. Call fit first.")
        learner.model._weights(learner.w)  # They may be left from another training set.
        return cls(copy(learner.model), np.array(learner.w, float))

    @property
    def background(self) -> Background:
        return self.model.background

    @property
    def n_features_in_(self) -> int:
        return self.model.terms_.n_features

    def predict(self, X: Sequence[Any], Y: Sequence[Any] | None = None) -> list[np.ndarray]:
        """The best assignment for each stream, of those that keep to its known times.

        Parameters
        ----------
        X : list of (frames, items)
        Y : list, optional
            For each stream None, an assignment, or (n_items, 2) start and stop frames, with NaN for
            what is not known and (-1, -1) for a line that is known not to happen.
        """
        streams = check_streams(
            X, Y, background=self.background, n_features=self.n_features_in_, scan=False, may_lack_lines=True
        )
        self.model.terms_.encoder.check(streams)
        with warnings.catch_warnings(action="ignore", category=UnseenLabelWarning):  # Said once, above.
            return [self._decode(stream) for stream in streams]

    def score(self, X: Sequence[Any], Y: Sequence[Any]) -> float:
        """The Jaccard score of ``predict(X)`` against ``Y``."""
        return jaccard_scorer(self, X, Y)

    def get_state(self) -> dict[str, Any]:
        """The model and its weights as plain values, for :func:`pystruct_align.io.save_model`."""
        return write(self.model, self.w)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "TrainedOrderedModel":
        """The inverse of :meth:`get_state`."""
        return cls(*read(state))

    def _decode(self, stream: Stream) -> np.ndarray:
        if not stream.n_items:
            return np.full(stream.n_frames, -1)
        x = stream.source, stream.items
        with naming(stream.index):
            return stream.as_given(self.model.latent(x, stream.times, self.w))
