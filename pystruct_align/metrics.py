"""Scores of predicted assignments against true ones. All are fractions, and higher is better."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .streams import Stream, check_assignment, check_streams, naming, to_spans

__all__ = ["frame_accuracy", "jaccard_score", "jaccard_scorer", "precision_score", "span_scores"]

Measure = Literal["jaccard", "precision"]


def span_scores(
    true_spans: ArrayLike, predicted_spans: ArrayLike, measure: Measure = "jaccard"
) -> np.ndarray:
    """Each item's score from (n_items, 2) starts and stops, in any unit. A NaN span scores 0."""
    if measure not in ("jaccard", "precision"):
        raise ValueError(f"measure must be 'jaccard' or 'precision', not {measure!r}.")
    (true_start, true_stop), (start, stop) = np.transpose(true_spans), np.transpose(predicted_spans)
    shared = np.minimum(stop, true_stop) - np.maximum(start, true_start)
    whole = stop - start if measure == "precision" else stop - start + true_stop - true_start - shared
    return np.divide(shared, whole, out=np.zeros(len(shared)), where=shared > 0)


def jaccard_score(Y_true: Sequence[ArrayLike], Y_pred: Sequence[ArrayLike]) -> float:
    """Intersection over union, averaged over all items of all streams.

    Parameters
    ----------
    Y_true, Y_pred : lists of assignments
        An item that is absent from a prediction scores 0.

    Examples
    --------
    >>> jaccard_score([[0, 0, 1, 1]], [[0, -1, 1, 1]])
    0.75
    """
    return _mean_over_items(Y_true, Y_pred, "jaccard")


def precision_score(Y_true: Sequence[ArrayLike], Y_pred: Sequence[ArrayLike]) -> float:
    """Intersection over the prediction, averaged over all items: the paper's measure.

    One right frame per item scores 1, so report :func:`jaccard_score` beside it.
    """
    return _mean_over_items(Y_true, Y_pred, "precision")


def frame_accuracy(Y_true: Sequence[ArrayLike], Y_pred: Sequence[ArrayLike]) -> float:
    """The share of all frames, background included, that go to the right item."""
    return float(np.concatenate([true == predicted for true, predicted in _pairs(Y_true, Y_pred)]).mean())


def jaccard_scorer(estimator: Any, X: Sequence[Any], Y: Sequence[Any]) -> float:
    """The Jaccard score of ``estimator.predict(X)``, for scikit-learn's ``scoring=``.

    ``Y`` may hold any kind of time stamps. Items whose start and stop are both known are scored.
    """
    return timed_jaccard(check_streams(X, Y, scan=False, may_lack_lines=True), estimator.predict(X))


def timed_jaccard(streams: Sequence[Stream], Y_pred: Sequence[ArrayLike]) -> float:
    scores = [np.empty(0)]
    for stream, y in zip(streams, Y_pred, strict=True):
        if stream.times is not None:
            known = ~np.isnan(stream.times).any(axis=1)
            predicted = to_spans(np.asarray(y), stream.places[-1] + 1)[stream.places]
            scores.append(span_scores(stream.times, predicted)[known])
    if not sum(map(len, scores)):
        raise ValueError("Y holds no item with a known start and stop, so there is nothing to score.")
    return float(np.concatenate(scores).mean())


def _pairs(
    Y_true: Sequence[ArrayLike], Y_pred: Sequence[ArrayLike]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    if len(Y_true) != len(Y_pred) or len(Y_true) == 0:
        raise ValueError(
            f"Expected as many predictions as truths, and some; got {len(Y_pred)} and {len(Y_true)}."
        )
    if np.ndim(next(iter(Y_true))) == 0:
        raise ValueError("Expected lists of assignments, one per stream. For one stream, pass [y].")
    for index, (true, predicted) in enumerate(zip(Y_true, Y_pred, strict=True)):
        with naming(index):
            true = check_assignment(true)
            pair = true, check_assignment(predicted, len(true), true.max() + 1, complete=False)
        yield pair


def _mean_over_items(Y_true: Sequence[ArrayLike], Y_pred: Sequence[ArrayLike], measure: Measure) -> float:
    scores = [
        span_scores(to_spans(true, true.max() + 1), to_spans(predicted, true.max() + 1), measure)
        for true, predicted in _pairs(Y_true, Y_pred)
    ]
    return float(np.concatenate(scores).mean())
