"""The model where only some times are known: against enumeration, and under PyStruct's latent learners."""

import pickle

import numpy as np
import pytest
from pystruct.learners import (
    FrankWolfeSSVM,
    LatentSSVM,
    NSlackSSVM,
    OneSlackSSVM,
    SubgradientLatentSSVM,
    SubgradientSSVM,
)
from sklearn.base import clone

from pystruct_align import OrderedAssignmentModel
from pystruct_align.baselines import Diagonal
from pystruct_align.datasets import make_digit_strips
from pystruct_align.metrics import jaccard_score, jaccard_scorer
from pystruct_align.model import completion
from pystruct_align.oracle import Chain
from pystruct_align.streams import to_spans

NAN = np.nan
X, Y = make_digit_strips(20)
SPANS = [to_spans(y, y.max() + 1) for y in Y]
A_THIRD = [np.where((np.arange(len(own)) % 3 == n % 3)[:, None], own, NAN) for n, own in enumerate(SPANS)]
TRAIN, TEST = (X[:10], A_THIRD[:10]), (X[10:], Y[10:])
TO_BEAT = Diagonal().score(*TEST) + 0.2


def keeps_to(times, y):
    return not (abs(to_spans(y, len(times)) - times) > 0).any()


@pytest.fixture(scope="module")
def fitted():
    return LatentSSVM(OneSlackSSVM(OrderedAssignmentModel())).fit(*TRAIN)


@pytest.fixture
def quick_start(fitted, monkeypatch):
    """Spares the Aligner's search, whose answer for these streams is known by now."""
    monkeypatch.setattr(completion.FirstCompletion, "fit", lambda _: fitted.model._first_completion)


@pytest.mark.parametrize("background", ["optional", "required", "none"])
def test_completion_and_augmented_inference_attain_the_enumerated_maxima(background, all_edges):
    rng, chain = np.random.default_rng(0), Chain(3, background)
    x = rng.normal(size=(6 if background == "optional" else 9, 2)), ["a", "b", "a"]
    every = [chain.assignment(chain.states(edges)) for edges in all_edges(len(x[0]), chain.shortest())]
    for measure in ["jaccard", "precision", "hamming"]:
        model = OrderedAssignmentModel(measure, background)
        model.initialize([x], [to_spans(every[len(every) // 2], 3)])
        features = np.array([model.joint_feature(x, y) for y in every])
        for y in rng.choice(every, 5):
            times = np.where(rng.random((3, 2)) < 0.5, to_spans(y, 3), NAN)
            allowed = np.array([keeps_to(times, each) for each in every])
            losses = np.array(model.batch_loss([times] * len(every), every))
            assert not losses[allowed].any()
            assert losses.max() <= model.max_loss(times)
            for scale in [0, 0.03, 0.3, 3]:
                w = scale * rng.normal(size=model.size_joint_feature)
                completed = model.latent(x, times, w)
                assert keeps_to(times, completed)
                assert w @ model.joint_feature(x, completed) == pytest.approx((features @ w)[allowed].max())
                augmented = model.loss_augmented_inference(x, times, w)
                found = w @ model.joint_feature(x, augmented) + model.loss(times, augmented)
                assert found == pytest.approx((features @ w + losses).max())


@pytest.mark.parametrize(
    ("measure", "loss", "most"),
    [("jaccard", 2 / 3 + 1 / 2 + 1 / 3, 3), ("precision", 1 / 2 + 0 + 1 / 3, 3), ("hamming", 1 + 1 + 0, 4)],
)
def test_losses_count_only_what_is_known(measure, loss, most):
    model, predicted = OrderedAssignmentModel(measure), [-1, 0, 0, -1, 1, 2, 3, 3, 3, 4]
    times = [[0, 2], [3, NAN], [NAN, NAN], [NAN, 8], [-1, -1]]
    assert model.loss(times, predicted) == pytest.approx(loss)
    assert model.max_loss(times) == most
    assert model.loss(None, predicted) == model.max_loss(None) == 0


def test_the_defaults_come_near_full_supervision(fitted):
    full = FrankWolfeSSVM(OrderedAssignmentModel(), C=0.1, max_iter=10, random_state=0).fit(X[:10], Y[:10])
    assert jaccard_score(TEST[1], fitted.predict(TEST[0])) > full.score(*TEST) - 0.06
    assert all(map(keeps_to, TRAIN[1], fitted.H_init_))


def test_score_is_the_jaccard_score_of_the_timed_lines(fitted):
    for truth in Y[10:], SPANS[10:], [None, *A_THIRD[11:]]:
        assert fitted.score(X[10:], truth) == pytest.approx(jaccard_scorer(fitted, X[10:], truth))
    assert pickle.loads(pickle.dumps(fitted)).score(*TEST) == fitted.score(*TEST)


def test_one_slack_stops_at_the_models_tolerance(fitted):
    base = fitted.base_ssvm
    gap = (base.primal_objective_curve_[-1] - base.objective_curve_[-1]) / len(TRAIN[0])
    assert base.tol < gap < fitted.model.least_tol < 0.02 * fitted.model.max_loss(Y[0])


@pytest.mark.parametrize(
    "learner",
    [
        LatentSSVM(NSlackSSVM(OrderedAssignmentModel(), max_iter=4), latent_iter=2),
        LatentSSVM(SubgradientSSVM(OrderedAssignmentModel(), max_iter=3), latent_iter=2),
        SubgradientLatentSSVM(OrderedAssignmentModel(), max_iter=3, show_loss_every=2),
    ],
)
def test_the_other_latent_learners_learn_and_start_a_second_fit_clean(learner, quick_start):
    first = learner.fit(*TRAIN).w
    assert learner.score(*TEST) > TO_BEAT
    np.testing.assert_allclose(learner.fit(*TRAIN).w, first)
    assert clone(learner).model.size_joint_feature is None


def test_starts_alone_a_whole_assignment_and_no_times_mix():
    starts = [spans * [1, NAN] for spans in SPANS]
    learner = SubgradientLatentSSVM(OrderedAssignmentModel(), max_iter=4).fit(
        X[:8], [Y[0], None, *starts[2:8]]
    )
    assert TO_BEAT < learner.score(*TEST) < learner.score(X[10:], starts[10:]) <= 1


def test_init_latent_answers_for_the_streams_that_it_is_given(fitted):
    assert jaccard_score(TEST[1], fitted.model.init_latent(X[10:], SPANS[10:])) == 1


def test_times_that_cannot_be_kept_are_named():
    absent = SPANS[1].copy()
    absent[2] = -1
    for background, times, message in [
        ("optional", absent, "Stream 1: item 2 is marked as not happening.* Remove it from the script"),
        ("optional", SPANS[1][::-1], "Stream 1: .* out of order"),
        ("none", SPANS[1], "Stream 1: .* background='none' forbids"),
    ]:
        with pytest.raises(ValueError, match=message):
            LatentSSVM(OneSlackSSVM(OrderedAssignmentModel(background=background))).fit(X[:2], [None, times])
    with pytest.raises(ValueError, match=r"Stream 0: .* train with LatentSSVM"):
        FrankWolfeSSVM(OrderedAssignmentModel()).fit(X[:2], SPANS[:2])
