import numpy as np
import pytest

from pystruct_align.baselines import Diagonal, RandomAssignment
from pystruct_align.streams import check_assignment, to_spans


def test_diagonal_shares_the_frames_equally():
    X = [(np.zeros((7, 1)), ["stir", "stir", "pour"])]
    assert Diagonal().fit(X).labels_[0].tolist() == [0, 0, 0, 1, 1, 2, 2]
    assert Diagonal(background="required").predict(X)[0].tolist() == [-1, 0, -1, 1, -1, 2, -1]
    assert Diagonal().score(X, [[0, 0, 0, 1, -1, -1, 2]]) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("background", "n_gaps"), [("required", {4}), ("none", {0}), ("optional", {0, 1, 2, 3, 4})]
)
def test_random_assignments_have_all_the_numbers_of_gaps_that_are_allowed(background, n_gaps):
    X = [(np.zeros((7, 1)), [0, 1, 2])] * 300
    found = set()
    for y in RandomAssignment(background=background).fit(X).labels_:
        check_assignment(y, 7, 3)
        found.add(np.count_nonzero(np.diff(y < 0, prepend=False) & (y < 0)))
    assert found == n_gaps


def test_random_assignments_scatter_around_the_diagonal_and_follow_the_seed():
    X = [(np.zeros((90, 1)), [0, 1, 2])] * 300
    Y = RandomAssignment(background="none").predict(X)
    stops = np.array([to_spans(y, 3)[:2, 1] for y in Y])
    np.testing.assert_allclose(stops.mean(axis=0), [30, 60], atol=2)
    assert (stops.std(axis=0) > 5).all()
    np.testing.assert_array_equal(Y, RandomAssignment(background="none").predict(X))
    assert not np.array_equal(Y, RandomAssignment(background="none", random_state=1).predict(X))
