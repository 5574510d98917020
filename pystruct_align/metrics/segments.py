"""The scores of action segmentation, on a class for each frame. A segment is a longest run of one class."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from rapidfuzz.distance import Levenshtein

from ..streams import naming
from .items import Measure, check_lists, span_scores

Classes = Collection[int] | Collection[str] | int | str


class _Video(NamedTuple):
    """Each frame's true and predicted class as a code, which is -1 for all that are ignored."""

    true: np.ndarray
    predicted: np.ndarray


class _Segments(NamedTuple):
    classes: np.ndarray  # (n_segments,)
    spans: np.ndarray  # (n_segments, 2)

    @classmethod
    def of(cls, codes: np.ndarray) -> "_Segments":
        """Those that are not ignored."""
        starts = np.flatnonzero(np.append(True, codes[1:] != codes[:-1]))
        spans = np.column_stack([starts, np.append(starts[1:], len(codes))])
        is_kept = codes[starts] >= 0
        return cls(codes[starts[is_kept]], spans[is_kept])

    def holding(self, frames: np.ndarray) -> np.ndarray:
        """The index of the segment that each of these frames lies in."""
        return np.searchsorted(self.spans[:, 0], frames, side="right") - 1


class _Overlaps(NamedTuple):
    """The pairs of a true and a predicted segment that share a class and a frame, in the order of time."""

    n_true: int
    n_predicted: int
    true: np.ndarray  # Indices of segments.
    predicted: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, video: _Video, measure: Measure) -> "_Overlaps":
        true = _Segments.of(video.true)
        predicted = _Segments.of(video.predicted)
        # What such a pair shares is one run of right frames.
        shared = _Segments.of(np.where(video.true == video.predicted, video.true, -1))
        in_true = true.holding(shared.spans[:, 0])
        in_predicted = predicted.holding(shared.spans[:, 0])
        scores = span_scores(true.spans[in_true], predicted.spans[in_predicted], measure)
        return cls(len(true.classes), len(predicted.classes), in_true, in_predicted, scores)


def mean_over_frames(
    true: Sequence[ArrayLike], predicted: Sequence[ArrayLike], *, ignore: Classes = ()
) -> float:
    """MoF: the share of frames that have the right class, with the frames of all videos pooled.

    Parameters
    ----------
    true, predicted : lists of arrays of shape (n_frames,)
        For each video, each frame's class: a whole number or a name.
    ignore : collection of classes
        Frames whose true class is one of these do not count. With the background, this is MoF-bg.

    Examples
    --------
    >>> true, predicted = [["SIL", "SIL", "cut", "cut"]], [["SIL", "SIL", "SIL", "cut"]]
    >>> mean_over_frames(true, predicted), mean_over_frames(true, predicted, ignore=["SIL"])
    (0.75, 0.5)
    """
    videos = _videos(true, predicted, ignore)
    are_right = [(video.true == video.predicted)[video.true >= 0] for video in videos]
    return float(np.concatenate(are_right).mean())


def intersection_over_union(
    true: Sequence[ArrayLike], predicted: Sequence[ArrayLike], *, ignore: Classes = ()
) -> float:
    """IoU: each true segment's best intersection over union with a predicted segment of its class.

    The mean is over each video's segments, and then over the videos that have any. Segments of the
    classes in ``ignore`` are left out. The other arguments are those of :func:`mean_over_frames`.
    """
    return _mean_best_overlap(_videos(true, predicted, ignore), "jaccard")


def intersection_over_detection(
    true: Sequence[ArrayLike], predicted: Sequence[ArrayLike], *, ignore: Classes = ()
) -> float:
    """IoD: as :func:`intersection_over_union`, but divided by the length of the predicted segment."""
    return _mean_best_overlap(_videos(true, predicted, ignore), "precision")


def edit_score(true: Sequence[ArrayLike], predicted: Sequence[ArrayLike], *, ignore: Classes = ()) -> float:
    """How right the order of the segments is, whatever their times, as a mean over the videos.

    A video scores 1 minus the Levenshtein distance between the two sequences of classes, over the length
    of the longer. The arguments are those of :func:`intersection_over_union`.
    """
    scores = []
    for video in _videos(true, predicted, ignore):
        true_order = _Segments.of(video.true).classes.tolist()
        predicted_order = _Segments.of(video.predicted).classes.tolist()
        scores.append(Levenshtein.normalized_similarity(true_order, predicted_order))
    return float(np.mean(scores))


def segment_f1(
    true: Sequence[ArrayLike], predicted: Sequence[ArrayLike], overlap: float = 0.5, *, ignore: Classes = ()
) -> float:
    """F1@k: the F1 score of the predicted segments, with the counts of all videos pooled.

    A predicted segment claims the true segment of its class with which it has the highest intersection
    over union, if that is at least ``overlap``: 0.1 for F1@10. Only the first claim on a segment is a true
    positive. The other arguments are those of :func:`intersection_over_union`.
    """
    if not 0 < overlap <= 1:
        raise ValueError(f"overlap must be a fraction above 0, such as 0.25 for F1@25, not {overlap!r}.")
    n_found = 0
    n_segments = 0
    for video in _videos(true, predicted, ignore):
        pairs = _Overlaps.of(video, "jaccard")
        best_first = np.argsort(-pairs.scores, kind="stable")
        claims = best_first[np.unique(pairs.predicted[best_first], return_index=True)[1]]
        claims = claims[pairs.scores[claims] >= overlap]
        n_found += len(np.unique(pairs.true[claims]))
        n_segments += pairs.n_true + pairs.n_predicted
    return 2 * n_found / n_segments


def _mean_best_overlap(videos: list[_Video], measure: Measure) -> float:
    means = []
    for video in videos:
        pairs = _Overlaps.of(video, measure)
        if pairs.n_true:
            best = np.zeros(pairs.n_true)
            np.maximum.at(best, pairs.true, pairs.scores)
            means.append(best.mean())
    return float(np.mean(means))


def _videos(true: Sequence[ArrayLike], predicted: Sequence[ArrayLike], ignore: Classes) -> list[_Video]:
    check_lists(true, predicted)
    ignored = [ignore] if isinstance(ignore, int | str | np.integer) else list(ignore)
    videos = []
    for index, (truth, prediction) in enumerate(zip(true, predicted, strict=True)):
        with naming(index):
            videos.append(_encoded(_check_classes(truth), _check_classes(prediction), ignored))
    if all((video.true < 0).all() for video in videos):
        raise ValueError("Every true class is ignored, so there is nothing to score.")
    return videos


def _check_classes(given: ArrayLike) -> np.ndarray:
    classes = np.asarray(given)
    if classes.dtype == object:  # As from a table's column.
        classes = np.array(classes.tolist())
    if classes.ndim != 1 or not classes.size:
        raise ValueError(f"expected a class for each frame, not an array of shape {classes.shape}.")
    is_whole = classes.dtype.kind == "f" and (np.isfinite(classes) & (classes == classes.round())).all()
    if classes.dtype.kind not in "iubU" and not is_whole:
        raise ValueError(f"classes must be whole numbers or names, not {classes.dtype} values.")
    return classes


def _encoded(true: np.ndarray, predicted: np.ndarray, ignored: list) -> _Video:
    if len(true) != len(predicted):
        raise ValueError(f"the truth has {len(true)} frames, and the prediction {len(predicted)}.")
    are_names = {true.dtype.kind == "U", predicted.dtype.kind == "U", *(isinstance(c, str) for c in ignored)}
    if len(are_names) > 1:
        raise ValueError("the truth, the prediction and ignore must all use names, or all use numbers.")
    classes, codes = np.unique(np.concatenate([true, predicted]), return_inverse=True)
    is_ignored = np.array([own in ignored for own in classes.tolist()])
    codes[is_ignored[codes]] = -1
    return _Video(codes[: len(true)], codes[len(true) :])
