import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

from pystruct_align import Aligner
from pystruct_align.metrics import frame_accuracy, jaccard_score
from pystruct_align.streams import NothingToLearnWarning, UnseenLabelWarning, check_assignment, to_spans


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


def test_learns_without_time_stamps_and_carries_over_to_new_streams(fitted, streams):
    aligner, X, Y = fitted
    assert jaccard_score(Y, aligner.labels_) > 0.95
    assert same(aligner.predict(X), aligner.labels_)
    assert aligner.score(*streams(seed=1)) > 0.95


@pytest.mark.parametrize(
    "shape", [{"gap": 0}, {"gap": 20}, {"length": 3, "gap": 3, "noise": 0.7}, {"length": 200, "gap": 40}]
)
def test_one_set_of_defaults_suits_other_shapes(streams, shape):
    X, Y = streams(**shape)
    assert jaccard_score(Y, Aligner().fit(X).labels_) > 0.9


def test_noiseless_boundaries_are_found_to_the_frame(streams):
    X, Y = streams(length=150, gap=50, noise=0)
    assert frame_accuracy(Y, Aligner().fit(X).labels_) > 0.999


def test_each_recording_may_have_an_offset_of_its_own(streams):
    X, Y = streams()
    rng = np.random.default_rng(1)
    X = [(frames + 2 * rng.normal(size=12), items) for frames, items in X]
    assert jaccard_score(Y, Aligner().fit(X).labels_) > 0.9


def test_more_features_than_frames(streams):
    X, Y = streams(n_streams=8)
    lift = np.random.default_rng(0).normal(size=(12, 1500))
    assert jaccard_score(Y, Aligner().fit([(frames @ lift, items) for frames, items in X]).labels_) > 0.9


@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix, sparse.coo_array])
def test_indicator_vectors_take_the_same_path_as_labels(fitted, kind):
    aligner, X, _ = fitted
    assert same(Aligner().fit([(f, kind(np.eye(6)[items])) for f, items in X]).labels_, aligner.labels_)


def test_dense_vectors_of_any_scale(fitted):
    _, X, Y = fitted
    vectors = 1e4 * (np.random.default_rng(0).normal(size=(6, 40)) + 3)
    assert jaccard_score(Y, Aligner().fit([(frames, vectors[items]) for frames, items in X]).labels_) > 0.95


@settings(max_examples=4)
@given(st.permutations(range(16)), st.permutations(["f", "e", 7, 22, "b", 0]), st.sampled_from([1e-3, 1000]))
def test_order_names_units_and_constant_features_change_nothing(fitted, order, names, scale):
    aligner, X, _ = fitted
    changed = [
        (
            np.column_stack([scale * X[n][0] + 5, np.full(len(X[n][0]), 0.1)]),
            [names[label] for label in X[n][1]],
        )
        for n in order
    ]
    assert same(Aligner().fit(changed).labels_, [aligner.labels_[n] for n in order])


@pytest.mark.filterwarnings("ignore:All frames are the same")
@settings(max_examples=25)
@given(st.data())
def test_every_result_is_an_assignment(data):
    rng = np.random.default_rng(data.draw(st.integers(0, 10**6)))
    background = data.draw(st.sampled_from(["optional", "required", "none"]))
    missing, scale, width = (
        data.draw(st.booleans()),
        data.draw(st.sampled_from([0, 1, 1e30])),
        rng.integers(1, 4),
    )
    X = []
    for n_items in rng.integers(1, 6, rng.integers(1, 4)):
        n_frames = (2 * n_items + 1 if background == "required" else n_items) + rng.choice([0, 1, 9, 300])
        X.append((scale * rng.normal(size=(n_frames, width)), rng.integers(0, 2, n_items)))
    X.append((X[0][0], X[0][1][::-1]))
    aligner = Aligner(background=background, allow_missing=missing).fit(X)
    for (frames, items), found in zip(X, aligner.alignments_, strict=True):
        y = check_assignment(found.labels, len(frames), len(items), complete=not missing)
        np.testing.assert_array_equal(to_spans(y, len(items)), np.column_stack([found.start, found.stop]))
        assert ((found.confidence >= 0) & (found.confidence <= 1)).all()
        if background == "none":
            assert y.min() >= 0
        if background == "required":
            assert y[0] == y[-1] == -1
            assert not ((y[1:] != y[:-1]) & (y[1:] >= 0) & (y[:-1] >= 0)).any()


def test_input_is_left_alone_and_may_be_read_only(streams):
    X, Y = streams(n_streams=4)
    X = [(frames.astype(np.float32), np.eye(6)[items] * (np.arange(6) > 0)[:, None]) for frames, items in X]
    before = copy.deepcopy((X, Y))
    for array in [*Y, *(part for x in X for part in x)]:
        array.flags.writeable = False
    assert same(Aligner().fit(X, Y).labels_, Y)
    np.testing.assert_equal((X, Y), before)


def test_an_unseen_label_is_placed_between_its_neighbours(fitted):
    aligner, X, Y = fitted
    changed = [(frames, [*items[:2], "new", *items[3:]]) for frames, items in X]
    with pytest.warns(UnseenLabelWarning, match="'new'"):
        assert aligner.score(changed, Y) > 0.85


def test_warns_when_nothing_repeats():
    with pytest.warns(NothingToLearnWarning, match="bag of"):
        assert Aligner().fit([(np.ones((1, 1)), ["only"])]).labels_[0].tolist() == [0]


def test_a_second_fit_starts_clean(fitted, streams):
    aligner, X, _ = fitted
    other = [(frames[:, :5], items) for frames, items in streams(n_streams=3, seed=2)[0]]
    assert same(Aligner().fit(other).fit(X).labels_, aligner.labels_)


@pytest.mark.parametrize(
    "check",
    [
        "check_parameters_default_constructible",
        "check_no_attributes_set_in_init",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_do_not_raise_errors_in_init_or_set_params",
    ],
)
def test_scikit_learn_checks(check):
    getattr(estimator_checks, check)("Aligner", Aligner())


def test_pickle_and_clone(fitted):
    aligner, X, _ = fitted
    assert same(pickle.loads(pickle.dumps(aligner)).predict(X), aligner.labels_)
    with pytest.raises(NotFittedError):
        clone(aligner).predict(X)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ridge": 0}, "'ridge' parameter"),
        ({"ridge": np.inf}, "'ridge' parameter"),
        ({"supervised_weight": None}, "'supervised_weight' parameter"),
        ({"min_duration": np.nan}, "'min_duration' parameter"),
        ({"min_duration": 5, "max_duration": 4}, "No whole number"),
        ({"min_duration": 500}, "Stream 0: .*limits on durations"),
        ({"background": "never"}, "background must be"),
    ],
)
def test_bad_parameters(fitted, options, cause):
    with pytest.raises(ValueError, match=cause):
        Aligner(**options).fit(fitted[1])


def test_bad_new_streams(fitted):
    aligner, X, _ = fitted
    frames, items = X[0]
    for x, cause in [
        ((frames * np.nan, items), "nan"),
        ((frames[:, :3], items), "3 features"),
        ((frames, np.eye(6)), "vectors"),
        ((np.zeros((30_000, 12)), [0] * 30_000), "limit of"),
    ]:
        with pytest.raises(ValueError, match=f"Stream 0: .*{cause}"):
            aligner.predict([x])


def test_a_streams_confidence_does_not_depend_on_the_streams_beside_it(streams):
    X, _ = streams()
    aligner = Aligner().fit(X)
    frames, script = X[0]
    # Lines that do not happen cast doubt on their neighbours, but not on those in another stream.
    doubtful = frames, [script[2], *script, script[2]]
    together = aligner.align([X[1], doubtful, X[2]])
    assert together[1].confidence[[0, -1]].max() < 0.5
    for stream, found in (X[1], together[0]), (X[2], together[2]):
        np.testing.assert_allclose(found.confidence, aligner.align([stream])[0].confidence, atol=1e-4)
