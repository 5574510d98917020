import pickle
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils import estimator_checks

from pystruct_align import DiscriminativeClustering
from pystruct_align.shards import NpyFile, runners
from pystruct_align.streams import (
    NothingToLearnWarning,
    UnseenLabelWarning,
    check_assignment,
    check_streams,
    to_spans,
)

pytestmark = pytest.mark.filterwarnings("error")
ROUNDINGS = ["scaled", "assignment", "text", "model"]


def labels(X, **options):
    return [y.tolist() for y in DiscriminativeClustering(**options).fit(X).labels_]


@given(st.integers(0, 1000), st.sampled_from(ROUNDINGS), st.sampled_from(["optional", "required", "none"]))
def test_units_order_and_names_change_nothing(make_streams, seed, rounding, background):
    X, _ = make_streams(seed, n_streams=5, n_items=4, longest=3 + seed % 10)
    options = {"rounding": rounding, "background": background}
    expected = labels(X, **options)
    changed = [
        (
            np.column_stack([1000 * frames - 7, np.full(len(frames), 0.1)]),
            [f"label {9 - item}" for item in items],
        )
        for frames, items in X[::-1]
    ]
    assert labels(changed, **options)[::-1] == expected
    assert labels([(frames, 50 * np.eye(4)[items]) for frames, items in X], **options) == expected
    for y, (frames, items) in zip(expected, X, strict=True):
        check_assignment(y, len(frames), len(items))


def test_defaults_ignore_frame_rate_number_of_streams_and_units(make_streams):
    X, _ = make_streams(0, n_streams=6, longest=24)

    def objective(X, **options):
        return DiscriminativeClustering(tol=0.01, **options).fit(X).objective_

    assert objective(X + X) == pytest.approx(objective(X))
    assert objective([(f.repeat(3, axis=0), items) for f, items in X]) == pytest.approx(
        objective(X), rel=0.02
    )
    raw = objective(X, standardize=False)
    assert objective([(1000 * f, items) for f, items in X], standardize=False) == pytest.approx(raw)


def test_threads_give_the_same_bits(make_streams, monkeypatch):
    monkeypatch.setattr(runners, "_MAX_SHARD_FRAMES", 400)
    X, _ = make_streams(1, n_streams=40, longest=30, n_features=100)
    assert len(runners._partition(check_streams(X))) > 6
    one, three = (DiscriminativeClustering(n_jobs=n_jobs).fit(X) for n_jobs in (1, 3))
    assert one.history_ == three.history_
    np.testing.assert_array_equal(one.coef_, three.coef_)
    np.testing.assert_array_equal(np.concatenate(one.labels_), np.concatenate(three.labels_))


def test_files_are_fitted_without_being_held(make_streams, tmp_path):
    X, _ = make_streams(2, n_streams=60, longest=400, n_features=200)
    X, files = [(frames.astype(np.float32), items) for frames, items in X], []
    for n, (frames, items) in enumerate(X):
        np.save(tmp_path / f"{n}.npy", frames)
        files.append((NpyFile(tmp_path / f"{n}.npy"), items))
    expected = labels(X)
    tracemalloc.start()
    model = DiscriminativeClustering(n_jobs=1).fit(files)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [y.tolist() for y in model.labels_] == expected
    assert peak < sum(frames.nbytes for frames, _ in X) / 4


FRAMES = np.random.default_rng(0).normal(size=(12, 3))
FRAMES.flags.writeable = False


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(
    "X",
    [
        [(FRAMES, ["stir"])],
        [(FRAMES[:1], ["stir"])],
        [(FRAMES[:3], ["stir", "stir", "pour"]), (FRAMES, ["stir", "stir", "pour"])],
        [(FRAMES, [0, 7, 22]), (FRAMES[::-1], [22, 7])],
        [(np.zeros((5, 2)), [1, 2])],
        [(FRAMES, np.zeros((2, 4)))],
        [(FRAMES, sparse.csr_array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0]]))],
        [(FRAMES.T, [0, 1]), (FRAMES.T[:2], [1])],
        [(FRAMES > 0, [0, 1]), (FRAMES.astype(np.int8), [1, 0]), (FRAMES.astype(np.float16), [1])],
        [(1e90 * FRAMES, 1e-30 * np.eye(2))],
    ],
)
def test_unusual_streams_get_valid_assignments(X, rounding):
    warnings.simplefilter("ignore", NothingToLearnWarning)
    before = pickle.dumps(X)
    model = DiscriminativeClustering(rounding=rounding).fit(X)
    assert pickle.dumps(X) == before
    for (frames, items), fitted, predicted, relaxed in zip(
        X, model.labels_, model.predict(X), model.relaxed_, strict=True
    ):
        check_assignment(fitted, len(frames), np.shape(items)[0])
        check_assignment(predicted, len(frames), np.shape(items)[0])
        np.testing.assert_allclose(relaxed.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("stream", "y", "message"),
    [
        ((FRAMES[:3], [0] * 5), None, "3 frames are too few"),
        ((np.where(FRAMES > 1, np.nan, FRAMES), [0]), None, "is nan"),
        ((np.where(FRAMES > 1, np.inf, FRAMES).astype(np.float32), [0]), None, "is inf"),
        ((FRAMES, []), None, "empty"),
        ((FRAMES[:, :2], [0]), None, "2 features"),
        ((FRAMES, [0, 1]), [1] * 6 + [0] * 6, "out of order"),
        ((FRAMES, [0, 1]), [0, 1], "length 2"),
        ((FRAMES, [0, 1]), [0] * 6 + [1] * 6, "background='required'"),
        ((np.broadcast_to(0.0, (300_000, 3)), [0] * 1500), None, r"21\.6 GB.*Use Aligner"),
    ],
)
def test_bad_streams_are_named(stream, y, message):
    with pytest.raises(ValueError, match=f"Stream 1: .*{message}"):
        DiscriminativeClustering(background="required").fit([(FRAMES, [0, 1]), stream], [None, y])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ridge", -1),
        ("duration", "3"),
        ("duration_std", 0),
        ("band_penalty", np.inf),
        ("band_width", np.nan),
        ("band_shape", "wedge"),
        ("supervised_weight", None),
        ("supervision", "soft"),
        ("rounding", "W"),
        ("background", "yes"),
        ("standardize", "no"),
        ("tol", -1),
        ("max_iter", 0),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"'{name}' parameter .* must be"):
        DiscriminativeClustering(**{name: value}).fit([(FRAMES, [0, 0])])


def test_labels_that_never_repeat_warn():
    with pytest.warns(NothingToLearnWarning):
        DiscriminativeClustering().fit([(FRAMES, ["Open the door.", "Sit down."])])


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_unseen_label_is_placed_with_a_warning(make_streams, rounding):
    X, _ = make_streams(3, longest=8)
    model = DiscriminativeClustering(rounding=rounding).fit(X)
    with pytest.warns(UnseenLabelWarning, match="99"):
        (y,) = model.predict([(X[0][0], [X[0][1][0], 99, X[0][1][2]])])
    check_assignment(y, len(X[0][0]), 3)
    with pytest.raises(ValueError, match=r"Stream 0: .*3 features"):
        model.predict([(FRAMES, [0])])


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("items", ["labels", "sparse"])
def test_a_line_that_does_not_happen_is_as_if_struck_out(make_streams, rounding, items):
    X, _ = make_streams(3, n_streams=5, n_items=4, longest=8, items=items)
    frames, script = X[0]
    times = np.full((5, 2), np.nan)
    times[1] = -1
    with_extra = [(frames, script[[0, 3, 1, 2, 3]]), (FRAMES @ np.ones((3, 4)), script), *X[1:]]
    known = [times, np.full((4, 2), -1)] + [None] * 4
    model = DiscriminativeClustering(rounding=rounding).fit(with_extra, known)
    plain = DiscriminativeClustering(rounding=rounding).fit(X)
    assert model.objective_ == plain.objective_
    for found, (first, *others) in [
        (model.labels_, plain.labels_),
        (model.predict(with_extra, known), plain.predict(X)),
    ]:
        np.testing.assert_equal(found, [first + (first > 0), np.full(12, -1), *others])
    assert [table.shape[1] for table in model.relaxed_[:2]] == [9, 1]
    with pytest.raises(ValueError, match="every line as missing"):
        model.fit(with_extra[1:2], known[1:2])


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_predict_keeps_to_known_times(make_streams, rounding):
    X, _ = make_streams(3, longest=8)
    model = DiscriminativeClustering(rounding=rounding).fit(X)
    (y,) = model.predict(X[:1], [[[np.nan, np.nan], [2, 4], [5, np.nan]]])
    assert to_spans(y, 3).ravel()[2:5].tolist() == [2, 4, 5]


def test_second_fit_starts_clean_and_pickles(make_streams):
    X, _ = make_streams(4, longest=8)
    model = DiscriminativeClustering().fit(*make_streams(5, n_features=7, items="dense")).fit(X)
    assert model.history_ == clone(model).fit(X).history_
    assert [y.tolist() for y in pickle.loads(pickle.dumps(model)).predict(X)] == labels(X)


def test_follows_scikit_learn(make_streams):
    for check in (
        "no_attributes_set_in_init",
        "get_params_invariance",
        "set_params",
        "parameters_default_constructible",
    ):
        getattr(estimator_checks, f"check_{check}")("DiscriminativeClustering", DiscriminativeClustering())
    X, Y = make_streams(6, n_streams=8, n_items=4, longest=12)
    with pytest.raises(NotFittedError):
        DiscriminativeClustering().predict(X)
    search = GridSearchCV(DiscriminativeClustering(), {"rounding": ["assignment", "scaled"]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"rounding": "scaled"}


def test_progress_bar_is_shown_on_request(make_streams, capsys):
    X, _ = make_streams(7)
    labels(X)
    assert capsys.readouterr().err == ""
    labels(X, verbose=True)
    assert "gap=" in capsys.readouterr().err


def test_in_band_follows_the_definition():
    X = [(np.arange(20.0)[:, None], ["a", "b", "a"])]
    inside = DiscriminativeClustering(band_width=0.2).fit(X).in_band(20, 3)
    distance = abs((np.arange(20)[:, None] + 0.5) / 20 - (np.arange(7) + 0.5) / 7)
    assert np.array_equal(inside, distance <= 0.2)
