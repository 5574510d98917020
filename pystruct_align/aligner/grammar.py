"""What the training scripts say about one that is not given: its labels, their order and their number."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..streams import Stream
from .items import Classes, ItemSpace

MAX_CLASSES = 512
_SLOPE_PRIOR = 0.1  # Recordings of nearly one length say little, and the number then follows the length.


@dataclass(frozen=True)
class Grammar:
    """A bigram over the most frequent classes of items, and log n_items = intercept + slope log n_frames."""

    vectors: np.ndarray  # (K, n_dims): each class's ψ.
    transitions: np.ndarray  # (K + 1, K + 1): log p(next | previous). K stands for either end of a script.
    intercept: float
    slope: float

    @classmethod
    def fit(cls, streams: Sequence[Stream], items: ItemSpace) -> "Grammar":
        design = items.design(streams)
        classes = Classes.of(design)
        chosen = np.argsort(-classes.sizes, kind="stable")[:MAX_CLASSES]
        if items.encoder.labels is not None:  # Labels too rare for a dimension share a class, and no name.
            chosen = chosen[(design[classes.first_item[chosen]] != 0).sum(axis=1) > 1]
        vectors = sparse.csr_array(design[classes.first_item[chosen]]).toarray()

        end = len(chosen)
        number = np.full(len(classes.sizes), -1)
        number[chosen] = np.arange(end)
        lengths = [stream.n_items for stream in streams]
        text = np.insert(number[classes.of_item], np.cumsum([0, *lengths]), end)
        text = text[text >= 0]
        counts = np.zeros((end + 1, end + 1))
        np.add.at(counts, (text[:-1], text[1:]), 1)

        log_frames = np.log([stream.n_frames for stream in streams])
        log_items = np.log(lengths)
        centred = log_frames - log_frames.mean()
        slope = float(
            np.clip((centred @ log_items + _SLOPE_PRIOR) / (centred @ centred + _SLOPE_PRIOR), 0, 1)
        )
        intercept = float(log_items.mean() - slope * log_frames.mean())
        return cls(vectors, np.log(_witten_bell(counts)).astype(np.float32), intercept, slope)

    def n_items(self, n_frames: int) -> int:
        """How many lines to expect in a recording."""
        return max(1, round(np.exp(self.intercept) * n_frames**self.slope))


def _witten_bell(counts: np.ndarray) -> np.ndarray:
    """p(column | row). A row that many different columns have followed leans more on the unigram."""
    unigram = counts.sum(axis=0) / counts.sum()
    n_kinds = np.count_nonzero(counts, axis=1, keepdims=True)
    return (counts + n_kinds * unigram) / (counts.sum(axis=1, keepdims=True) + n_kinds)
