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
        ([0, 1], [0, 1], r"pass \[y\]"),
    ],
)
def test_bad_input(true, predicted, cause):
    with pytest.raises(ValueError, match=cause):
        jaccard_score(true, predicted)


def test_assignments_are_taken_in_order_and_not_by_key():
    # A slice of a pandas Series has no key 0, either.
    assert jaccard_score({7: [0, 0, 1, 1]}.values(), [[0, -1, 1, 1]]) == 0.75
