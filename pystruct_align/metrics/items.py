"""Scores of the times that were predicted for the items of a script."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..streams import Stream, check_assignment, check_streams, check_times, naming, to_assignment, to_spans

Measure = Literal["jaccard", "precision"]
Truths = Sequence[ArrayLike | None]


class _Pair(NamedTuple):
    """The (n_items, 2) spans of one stream."""

    true: np.ndarray  # NaN where a time is not known, and -1 for a line that does not happen.
    predicted: np.ndarray  # NaN for an item that is absent.
    n_frames: int | None  # None if neither was an assignment.


def span_scores(
    true_spans: ArrayLike, predicted_spans: ArrayLike, measure: Measure = "jaccard"
) -> np.ndarray:
    """Each item's score from (n_items, 2) starts and stops, in any unit. A NaN span scores 0."""
    if measure not in ("jaccard", "precision"):
        raise ValueError(f"measure must be 'jaccard' or 'precision', not {measure!r}.")
    true_start, true_stop = np.transpose(true_spans)
    start, stop = np.transpose(predicted_spans)
    shared = np.minimum(stop, true_stop) - np.maximum(start, true_start)
    whole = stop - start if measure == "precision" else stop - start + true_stop - true_start - shared
    return np.divide(shared, whole, out=np.zeros(len(shared)), where=shared > 0)


def jaccard_score(Y_true: Truths, Y_pred: Sequence[ArrayLike]) -> float:
    """Intersection over union, averaged over all items whose start and stop are both known.

    Parameters
    ----------
    Y_true : list
        For each stream what an estimator's ``score`` takes: None, an assignment, or (n_items, 2) starts
        and stops, with NaN for what is not known and (-1, -1) for a line that does not happen.
    Y_pred : list
        For each stream an assignment, or (n_items, 2) starts and stops. An item that is absent, or NaN,
        scores 0. Times that meet an assignment are frames, and are rounded as ``score`` does. Times that
        meet other times may be in any unit, and are compared as they are.

    Examples
    --------
    >>> jaccard_score([[0, 0, 1, 1]], [[0, -1, 1, 1]])
    0.75
    >>> jaccard_score([[(0, 2), (2, np.nan)]], [[0, -1, 1, 1]])
    0.5
    """
    return _mean_over_items(_pairs(Y_true, Y_pred), "jaccard")


def precision_score(Y_true: Truths, Y_pred: Sequence[ArrayLike]) -> float:
    """Intersection over the prediction, averaged over the same items: the paper's measure.

    One right frame per item scores 1, so report :func:`jaccard_score` beside it.
    """
    return _mean_over_items(_pairs(Y_true, Y_pred), "precision")


def frame_accuracy(Y_true: Truths, Y_pred: Sequence[ArrayLike]) -> float:
    """The share of all frames, background included, that go to the right item.

    The arguments are those of :func:`jaccard_score`, with an assignment on at least one side. Where
    only some times are known, it counts the items and the gaps whose two ends are known.
    """
    are_right = np.concatenate([np.empty(0, bool), *map(_right_frames, _pairs(Y_true, Y_pred))])
    if not len(are_right):
        raise ValueError("Y holds no frame whose item is known, so there is nothing to score.")
    return float(are_right.mean())


def jaccard_scorer(estimator: Any, X: Sequence[Any], Y: Sequence[Any]) -> float:
    """The Jaccard score of ``estimator.predict(X)``, for scikit-learn's ``scoring=``.

    ``Y`` may hold any kind of time stamps. Items whose start and stop are both known are scored.
    """
    return timed_jaccard(check_streams(X, Y, scan=False, may_lack_lines=True), estimator.predict(X))


def timed_jaccard(streams: Sequence[Stream], Y_pred: Sequence[ArrayLike]) -> float:
    pairs = (
        _Pair(stream.times, to_spans(np.asarray(y), stream.places[-1] + 1)[stream.places], stream.n_frames)
        for stream, y in zip(streams, Y_pred, strict=True)
        if stream.times is not None
    )
    return _mean_over_items(pairs, "jaccard")


def check_lists(Y_true: Truths, Y_pred: Sequence[ArrayLike]) -> None:
    if len(Y_true) != len(Y_pred) or len(Y_true) == 0:
        raise ValueError(
            f"Expected as many predictions as truths, and some; got {len(Y_pred)} and {len(Y_true)}."
        )
    if np.isscalar(next(iter(Y_true))) or np.isscalar(next(iter(Y_pred))):
        raise ValueError("Expected lists with an array for each stream. For one stream, pass [y].")


def _mean_over_items(pairs: Iterator[_Pair], measure: Measure) -> float:
    scores = [np.empty(0)]
    for pair in pairs:
        is_known = (pair.true >= 0).all(axis=1)
        scores.append(span_scores(pair.true, pair.predicted, measure)[is_known])
    if not sum(map(len, scores)):
        raise ValueError("Y holds no item with a known start and stop, so there is nothing to score.")
    return float(np.concatenate(scores).mean())


def _right_frames(pair: _Pair) -> np.ndarray:
    """For each frame whose truth is known, whether the prediction has it."""
    if pair.n_frames is None:
        raise ValueError(
            "Starts and stops do not say how many frames there are. Give the truth or the prediction "
            "as an assignment, which streams.to_assignment makes."
        )
    predicted = to_assignment(pair.predicted, pair.n_frames)
    places = np.flatnonzero(_happens(pair.true))
    edges = np.concatenate([[0], pair.true[places].ravel(), [pair.n_frames]])
    owners = np.full(len(edges) - 1, -1)
    owners[1::2] = places
    known = np.flatnonzero(~np.isnan(np.diff(edges)))
    runs = [predicted[int(edges[state]) : int(edges[state + 1])] == owners[state] for state in known]
    return np.concatenate([np.empty(0, bool), *runs])


def _pairs(Y_true: Truths, Y_pred: Sequence[ArrayLike]) -> Iterator[_Pair]:
    check_lists(Y_true, Y_pred)
    for index, (true, predicted) in enumerate(zip(Y_true, Y_pred, strict=True)):
        if true is not None:
            with naming(index):
                pair = _pair(np.asarray(true), np.asarray(predicted))
            yield pair


def _pair(true: np.ndarray, predicted: np.ndarray) -> _Pair:
    if true.ndim == 2:
        n_frames = None if predicted.ndim == 2 else predicted.size
        true_spans = _check_spans(true, len(true))
    else:
        assignment = check_assignment(true)
        n_frames = len(assignment)
        true_spans = to_spans(assignment, assignment.max() + 1)

    n_items = len(true_spans)
    if predicted.ndim == 2:
        spans = _check_spans(predicted, n_items)
        spans[np.isnan(spans).any(axis=1) | ~_happens(spans)] = np.nan
    else:
        spans = to_spans(check_assignment(predicted, n_frames, n_items, complete=False), n_items)

    if n_frames is not None:
        _to_whole_frames(true_spans, _happens(true_spans), n_frames)
        _to_whole_frames(spans, ~np.isnan(spans[:, 0]), n_frames)
    return _Pair(true_spans, spans, n_frames)


def _check_spans(given: np.ndarray, n_items: int) -> np.ndarray:
    if given.shape != (n_items, 2) or given.dtype.kind not in "fiuO":
        raise ValueError(f"times must be numbers of shape ({n_items}, 2), not {given.dtype} {given.shape}.")
    spans = given.astype(float)
    is_wrong = ((spans < 0) | np.isinf(spans)).any(axis=1) | (spans[:, 1] < spans[:, 0])
    for item in np.flatnonzero(is_wrong & _happens(spans))[:1]:
        raise ValueError(
            f"item {item} is timed {spans[item, 0]:g} to {spans[item, 1]:g}. "
            "Times are finite and not negative, and an item starts before it stops."
        )
    return spans


def _happens(spans: np.ndarray) -> np.ndarray:
    return (spans != -1).any(axis=1)


def _to_whole_frames(spans: np.ndarray, is_present: np.ndarray, n_frames: int) -> None:
    """Round, cut and nudge the items that are present, in place, as the estimators do with ``Y``."""
    places = np.flatnonzero(is_present)
    if len(places) > n_frames:
        raise ValueError(f"{n_frames} frames are too few for {len(places)} items.")
    settled = check_times(spans[places], n_frames, len(places), places)
    if settled is not None:
        spans[places] = settled
