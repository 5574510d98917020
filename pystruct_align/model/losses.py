"""The losses of a predicted assignment against all that is known of the truth.

The truth ``y`` is an assignment, or (n_items, 2) starts and stops with NaN for what is not known, or
None if nothing is. An item with no known time has no loss.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..metrics import span_scores
from ..streams import check_assignment, check_times, to_spans

Measure = Literal["jaccard", "precision", "hamming"]


def is_assignment(y: ArrayLike | None) -> bool:
    return y is not None and np.ndim(y) != 2


def loss(y: ArrayLike | None, y_hat: ArrayLike, measure: Measure) -> float:
    if y is None:
        return 0.0
    spans = true_spans(y, np.size(y_hat))
    n_frames = np.size(y if is_assignment(y) else y_hat)
    y_hat = check_assignment(y_hat, n_frames, len(spans), complete=False)
    if measure == "hamming":
        if is_assignment(y):
            return float(np.count_nonzero(y_hat != y))
        held = enumerate(_surely_held(spans))
        return float(sum(np.count_nonzero(y_hat[start:stop] != item) for item, (start, stop) in held))
    found = to_spans(y_hat, len(spans))
    unknown = np.isnan(spans)
    # An unknown start or stop is taken to be the one found, which gives the least loss.
    scores = span_scores(np.where(unknown, found, spans), found, measure)
    return float((1 - scores)[~unknown.all(axis=1)].sum())


def max_loss(y: ArrayLike | None, measure: Measure) -> float:
    if y is None:
        return 0.0
    spans = true_spans(y)
    if measure != "hamming":
        return float(np.count_nonzero(~np.isnan(spans).all(axis=1)))
    return float(np.size(y) if is_assignment(y) else np.diff(_surely_held(spans)).sum())


def add_hamming(opening: np.ndarray, closing: np.ndarray, y: ArrayLike) -> None:
    """Add the Hamming loss to the scores of the items' starts and stops, up to a constant.

    Beside leaving it in a gap, giving a frame to an item is one error more if the frame is known to be
    background, and one fewer if it is known to be the item's.
    """
    edges = np.arange(opening.shape[1])
    gap_frames = np.append(0, np.cumsum(np.less(y, 0))) if is_assignment(y) else 0
    for item, (start, stop) in enumerate(_surely_held(true_spans(y, edges[-1]))):
        errors = gap_frames - np.minimum(np.maximum(edges, start), stop)
        opening[item] -= errors
        closing[item] += errors


def true_spans(y: ArrayLike, n_frames: int = 1 << 40) -> np.ndarray:
    """``y`` as whole starts and stops, with NaN for what is not known and for lines that do not happen."""
    if is_assignment(y):
        y = check_assignment(y)
        return to_spans(y, y.max() + 1)
    given = np.asarray(y)
    happens = (given != -1).any(axis=1)
    spans = np.full((len(given), 2), np.nan)
    if (times := check_times(given[happens], n_frames, happens.sum(), np.flatnonzero(happens))) is not None:
        spans[happens] = times
    return spans


def _surely_held(spans: np.ndarray) -> np.ndarray:
    """The frames known to be each item's: its span, the one frame at a lone start or stop, or none."""
    one_frame = spans[:, ::-1] + [-1, 1]
    return np.nan_to_num(np.where(np.isnan(spans), one_frame, spans)).astype(np.int64)
