"""The model under PyStruct's own learners."""

import pickle

import numpy as np
import pytest
from pystruct.learners import (
    FrankWolfeSSVM,
    NSlackSSVM,
    OneSlackSSVM,
    StructuredPerceptron,
    SubgradientSSVM,
)
from pystruct.utils import SaveLogger
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from pystruct_align import OrderedAssignmentModel, metrics
from pystruct_align.baselines import Diagonal
from pystruct_align.datasets import make_digit_strips

X, Y = make_digit_strips(26)
TRAIN, TEST = (X[:16], Y[:16]), (X[16:], Y[16:])
TO_BEAT = Diagonal().score(*TEST) + 0.2


def frank_wolfe(measure="jaccard", **options):
    return FrankWolfeSSVM(OrderedAssignmentModel(measure), C=0.1, max_iter=4, random_state=0, **options)


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        (FrankWolfeSSVM, {"C": 0.1, "max_iter": 4, "random_state": 0, "verbose": 1}),
        (FrankWolfeSSVM, {"C": 0.1, "max_iter": 25, "batch_mode": True}),
        (OneSlackSSVM, {"C": 0.1, "max_iter": 25, "inference_cache": 5, "break_on_bad": True, "verbose": 1}),
        (NSlackSSVM, {"C": 0.1, "max_iter": 6, "break_on_bad": True, "verbose": 1}),
        (NSlackSSVM, {"C": 0.1, "max_iter": 6, "n_jobs": 2}),
        (SubgradientSSVM, {"C": 0.1, "max_iter": 6, "shuffle": False, "verbose": 1}),
        (StructuredPerceptron, {"max_iter": 6, "average": True}),
    ],
)
def test_every_learner_learns(learner, options):
    assert learner(OrderedAssignmentModel(), **options).fit(*TRAIN).score(*TEST) > TO_BEAT


@pytest.mark.parametrize(
    ("measure", "metric"),
    [
        ("jaccard", metrics.jaccard_score),
        ("precision", metrics.precision_score),
        ("hamming", metrics.frame_accuracy),
    ],
)
def test_score_equals_the_metric(measure, metric):
    learner = frank_wolfe(measure).fit(*TRAIN)
    assert learner.score(*TEST) == pytest.approx(metric(TEST[1], learner.predict(TEST[0])))
    assert learner.score(*TEST) > TO_BEAT


def test_saved_learners_predict_the_same(tmp_path):
    logger = SaveLogger(str(tmp_path / "learner.pickle"))
    learner = frank_wolfe(logger=logger).fit(*TRAIN)
    for copy in logger.load(), pickle.loads(pickle.dumps(learner)):
        assert metrics.frame_accuracy(learner.predict(TEST[0]), copy.predict(TEST[0])) == 1


@pytest.mark.parametrize("learner", [frank_wolfe(), SubgradientSSVM(OrderedAssignmentModel(), max_iter=2)])
def test_a_second_fit_starts_clean(learner):
    fresh = clone(learner.fit(*TRAIN))
    assert fresh.model.size_joint_feature is None
    other = [(frames[:, ::-1] ** 2, items) for frames, items in TEST[0]], TEST[1]
    np.testing.assert_array_equal(learner.fit(*other).w, fresh.fit(*other).w)


def test_grid_search_over_c_and_the_measure():
    grid = {"C": [1e-6, 0.1], "model__measure": ["jaccard", "hamming"]}
    search = GridSearchCV(frank_wolfe(), grid, scoring=metrics.jaccard_scorer, cv=2, error_score="raise")
    search.fit(*TRAIN)
    assert search.best_params_["C"] == 0.1
    assert search.best_estimator_.model.measure == search.best_params_["model__measure"]
    assert search.score(*TEST) > TO_BEAT


def test_finds_a_faint_signal_in_many_features_under_loud_shared_noise():
    rng = np.random.default_rng(0)
    means, nuisance = 0.15 * rng.normal(size=(4, 600)), rng.normal(size=(3, 600))
    X, Y = [], []
    for _ in range(40):
        y, labels = np.repeat([-1, 0, 1, -1, 2], rng.integers(4, 20, 5)), rng.permutation(3)
        noise = rng.normal(size=(len(y), 600)) + rng.normal(size=(len(y), 3)) @ nuisance
        X.append((means[np.append(labels, 3)[y]] + noise, labels))
        Y.append(y)
    assert frank_wolfe().fit(X[:30], Y[:30]).score(X[30:], Y[30:]) > 0.9
