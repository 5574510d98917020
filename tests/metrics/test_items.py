import numpy as np
import pytest
from sklearn import metrics as reference

from pystruct_align.baselines import Diagonal, RandomAssignment
from pystruct_align.metrics import frame_accuracy, jaccard_score, jaccard_scorer, precision_score


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(jaccard_score, reference.jaccard_score), (precision_score, reference.precision_score)],
)
def test_means_are_over_all_items_of_all_streams(ours, theirs):
    X = [(np.zeros((n, 1)), [0] * k) for n, k in [(30, 2), (50, 9), (4, 1)]]
    true, predicted = (RandomAssignment(random_state=seed).fit(X).predict(X) for seed in (0, 1))
    predicted[1][predicted[1] == 4] = -1
    pairs = list(zip(true, predicted, strict=True))
    each = [theirs(t, p, labels=np.arange(t.max() + 1), average=None, zero_division=0) for t, p in pairs]
    assert ours(true, predicted) == pytest.approx(np.concatenate(each).mean())
    assert frame_accuracy(true, predicted) == reference.accuracy_score(np.hstack(true), np.hstack(predicted))


def test_the_scorer_scores_only_timed_items():
    X = [(np.zeros((8, 1)), ["a", "b"])] * 2
    diagonal = Diagonal(background="none").fit(X)
    assert jaccard_scorer(diagonal, X, [None, np.array([[0, 2], [5, np.nan]])]) == 0.5
    with pytest.raises(ValueError, match="nothing to score"):
        jaccard_scorer(diagonal, X, [None, None])


@pytest.mark.parametrize(
    ("true", "predicted", "cause"),
    [
        ([[0, 1]], [[0, 1, 1]], "Stream 0: y has length 3"),
        ([[0, 1]], [[1, 0]], "Stream 0: y is out of order"),
        ([[0, 1]], [], "as many"),
        ([[(2, 1)]], [[(0, 1)]], "Stream 0: item 0 is timed 2 to 1"),
        ([[(0, 1)]], [[(0, 1), (1, 2)]], r"shape \(1, 2\)"),
        ([[(0, 1), (50, 60)]], [[0, 1, 1]], "past the end"),
        ([0, 1], [0, 1], r"pass \[y\]"),
    ],
)
def test_bad_input(true, predicted, cause):
    with pytest.raises(ValueError, match=cause):
        jaccard_score(true, predicted)


def test_assignments_are_taken_in_order_and_not_by_key():
    # A slice of a pandas Series has no key 0, either.
    assert jaccard_score({7: [0, 0, 1, 1]}.values(), [[0, -1, 1, 1]]) == 0.75


@pytest.mark.parametrize(
    "times",
    [
        [(0, 3), (3, 7), (9, 12)],
        [(0.4, 4.6), (4.2, 7), (9, 12.7)],  # Between frames, overlapping, and past the end.
        [(0, 3), (np.nan, 7), (9, None)],
        [(0, 3), (-1, -1), (9, 12)],
    ],
)
def test_spans_score_as_they_do_in_an_estimator(times):
    X = [(np.zeros((12, 1)), ["a", "b", "c"])] * 3
    Y = [None, times, np.repeat([-1, 0, 1, 2], 3)]
    diagonal = Diagonal().fit(X)
    assert jaccard_score(Y, diagonal.predict(X)) == diagonal.score(X, Y)


@pytest.mark.parametrize("score", [jaccard_score, precision_score, frame_accuracy])
def test_either_side_may_be_spans(score):
    true, true_spans = [-1, 0, 0, 1, 1, -1, 2, 2], [(1, 3), (3, 5), (6, 8)]
    predicted, spans = [0, 0, 0, -1, -1, -1, -1, 2], [(0, 3), (np.nan, np.nan), (7, 8)]
    expected = {jaccard_score: (2 / 3 + 1 / 2) / 3, precision_score: (2 / 3 + 1) / 3, frame_accuracy: 4 / 8}
    for pair in [(true, predicted), (true_spans, predicted), (true, spans)]:
        assert score([pair[0]], [pair[1]]) == pytest.approx(expected[score])


def test_spans_on_both_sides_may_be_seconds():
    true, predicted = [[(0.1, 0.3), (0.3, 0.4)]], [[(0.1, 0.2), (0.2, 0.4)]]
    assert jaccard_score(true, predicted) == pytest.approx(0.5)
    with pytest.raises(ValueError, match="how many frames"):
        frame_accuracy(true, predicted)


def test_frame_accuracy_counts_the_frames_whose_truth_is_known():
    # Frames 0 to 4 are known: a gap, the first line, and the gap up to the third.
    times = [(1, 3), (-1, -1), (5, np.nan)]
    assert frame_accuracy([times], [[-1, 0, 0, 1, -1, -1, -1, 2]]) == 4 / 5
    with pytest.raises(ValueError, match="nothing to score"):
        frame_accuracy([None, [(np.nan, np.nan)]], [[0], [0]])
