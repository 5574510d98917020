"""The PyStruct that the recipe installs."""

import itertools

import numpy as np
import pytest
from pystruct.datasets import load_letters
from pystruct.inference._viterbi import viterbi
from pystruct.learners import FrankWolfeSSVM
from pystruct.models import ChainCRF
from pystruct.models.utils import crammer_singer_joint_feature, loss_augment_unaries


def test_the_user_guides_letters_example_scores_as_published():
    letters = load_letters()
    X, y = (np.array(letters[name], dtype=object) for name in ["data", "labels"])
    train = letters["folds"] == 1
    learner = FrankWolfeSSVM(model=ChainCRF(), C=0.1, max_iter=10, random_state=0).fit(X[train], y[train])
    assert 0.78 <= learner.score(X[~train], y[~train]) < 0.79


@pytest.mark.parametrize("n_nodes", [1, 2, 5])
def test_viterbi_equals_enumeration(n_nodes):
    rng = np.random.default_rng(n_nodes)
    unary, pairwise = rng.normal(size=(n_nodes, 3)), rng.normal(size=(n_nodes - 1, 3, 3))
    nodes = np.arange(n_nodes)
    best = max(
        itertools.product(range(3), repeat=n_nodes),
        key=lambda y: unary[nodes, y].sum() + sum(pairwise[i, y[i], y[i + 1]] for i in nodes[:-1]),
    )
    assert tuple(viterbi(unary, pairwise)) == best


def test_viterbi_ties_go_to_the_lowest_label():
    assert viterbi(np.zeros((3, 2)), np.zeros((2, 2, 2))).tolist() == [0, 0, 0]


def test_updates_happen_in_place_or_are_refused():
    unary, out = np.zeros((2, 3)), np.zeros((2, 1))
    loss_augment_unaries(unary, np.array([0, 2]), np.array([1.0, 2.0, 3.0]))
    assert unary.tolist() == [[0, 1, 1], [3, 3, 0]]
    crammer_singer_joint_feature(np.array([[1.0], [2.0], [4.0]]), np.array([1, 0, 1]), out)
    assert out.tolist() == [[2], [5]]
    with pytest.raises(ValueError, match="float64"):
        loss_augment_unaries(unary.astype(np.float32), np.array([0, 2]), np.ones(3))
    with pytest.raises(ValueError, match="labels from 0 to 2"):
        loss_augment_unaries(unary, np.array([0, 3]), np.ones(3))
