"""Frank-Wolfe and the cvxopt reference, against each other and against the formula."""

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from pystruct_align.clustering import DiscriminativeClustering, batches, ridge, solve_exactly
from pystruct_align.oracle import Chain
from pystruct_align.streams import to_spans

PLAIN = {
    "ridge": 0.05,
    "duration": 2.0,
    "duration_std": 8.0,
    "band_penalty": 0.004,
    "band_width": 0.15,
    "standardize": False,
    "fit_intercept": False,
    "tol": 1e-7,
    "max_iter": 5000,
}


def state_vectors(model, items):
    if sparse.issparse(items):
        items = items.toarray()
    elif np.ndim(items) == 1:
        items = np.equal.outer(items, model.classes_)
    chain = Chain(len(items), model.background)
    vectors = np.zeros((chain.n_states, items.shape[1]))
    vectors[chain.items] = items
    return vectors


def timed_share(y, n_frames):
    """For each frame, the share of known times among the lines that no known time separates from it."""
    if y is None or np.ndim(y) == 1:
        return np.full(n_frames, y is not None)
    shares = []
    for t in range(n_frames):
        near = [np.isfinite(y[j]) for j in range(len(y)) if t not in _ruled_out(y, j, n_frames)]
        shares.append(np.mean(near) if near else 1)
    return np.array(shares)


def _ruled_out(y, line, n_frames):
    before, after = np.split(y.ravel(), [2 * line + 1])
    return {*range(int(np.nanmax([0, *before]))), *range(int(np.nanmin([n_frames, *after])), n_frames)}


def formula(model, X, Y, relaxed, coef, intercept=0.0):
    total, value = sum(len(frames) for frames, _ in X), model.ridge * np.sum(coef**2) / 2
    for (frames, items), y, table in zip(X, Y or [None] * len(X), relaxed, strict=True):
        weights = 1 + (model.supervised_weight**2 - 1) * timed_share(y, len(frames))
        errors = np.sum((table @ state_vectors(model, items) - frames @ coef - intercept) ** 2, axis=1)
        value += weights @ errors / (2 * total)
        value += np.sum((table.sum(axis=0) - model.duration) ** 2) / (2 * model.duration_std**2)
        for (i, s), share in np.ndenumerate(table):
            u, v = (i + 0.5) / table.shape[0], (s + 0.5) / table.shape[1]
            taper = min(u + v, 2 - u - v) if model.band_shape == "parallelogram" else 1
            value += model.band_penalty * share * (abs(u - v) > model.band_width * taper)
    return value


def timed(X, Y):
    """One stream with all its times, one with some, and one with none."""
    some = to_spans(Y[1], X[1][1].shape[0])
    some[0], some[-1, 1] = np.nan, np.nan
    return [Y[0], some, None]


@pytest.mark.parametrize("background", ["optional", "required", "none"])
@pytest.mark.parametrize("supervision", [None, "fixed", "within"])
@pytest.mark.parametrize(
    ("data", "options"),
    [
        ({}, {}),
        ({"items": "dense"}, {"band_shape": "parallelogram", "band_width": 0.33, "fit_intercept": True}),
        ({"items": "sparse"}, {"duration_std": 2.0}),
        ({"n_features": 50}, {"ridge": 2.0, "fit_intercept": True}),
        ({}, {"ridge": 0, "band_penalty": 0, "duration_std": np.inf}),
    ],
)
def test_reaches_the_optimum_and_bounds_it(make_streams, background, supervision, data, options):
    X, Y = make_streams(1, gaps=background != "none", **data)
    X, Y = [*X, (X[0][0], X[2][1][:2])], supervision and [*timed(X, Y), None]
    model = DiscriminativeClustering(
        **PLAIN | options, background=background, supervision=supervision or "fixed", supervised_weight=1.7
    ).fit(X, Y)
    exact = solve_exactly(model, X, Y).objective
    assert model.objective_ == pytest.approx(exact, rel=1e-6, abs=1e-9)
    assert max(np.subtract(model.history_["objective"], model.history_["gap"])) <= exact + 1e-12
    assert np.diff(model.history_["objective"]).max(initial=0) < 1e-9
    recomputed = formula(model, X, Y, model.relaxed_, model.coef_, model.intercept_)
    assert model.objective_ == pytest.approx(recomputed, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("background", ["optional", "required", "none"])
def test_reference_equals_the_best_mixture_of_all_paths(all_edges, background):
    X = [(np.random.default_rng(0).normal(size=(6, 2)), np.array([[1.0, 0.5], [0.0, 1.0]]))]
    model, chain = DiscriminativeClustering(**PLAIN, background=background), Chain(2, background)
    paths = np.array(
        [np.eye(chain.n_states)[chain.states(edges)] for edges in all_edges(6, chain.shortest())]
    )

    def value(point):
        return formula(model, X, None, [np.tensordot(point[4:], paths, 1)], point[:4].reshape(2, 2))

    best = optimize.minimize(
        value,
        np.append(np.zeros(4), np.full(len(paths), 1 / len(paths))),
        bounds=[(None, None)] * 4 + [(0, 1)] * len(paths),
        constraints={"type": "eq", "fun": lambda point: point[4:].sum() - 1},
        options={"ftol": 1e-12, "maxiter": 500},
    )
    exact = solve_exactly(model, X)
    assert exact.objective == pytest.approx(best.fun, rel=1e-6)
    assert formula(model, X, None, exact.relaxed, best.x[:4].reshape(2, 2)) == pytest.approx(
        best.fun, rel=1e-5
    )


def test_reference_takes_lines_that_do_not_happen(make_streams):
    X, _ = make_streams(2)
    Y = [np.full((3, 2), -1), [[np.nan, np.nan], [-1, -1], [np.nan, np.nan]], None]
    model = DiscriminativeClustering(**PLAIN).fit(X, Y)
    exact = solve_exactly(model, X, Y)
    assert model.objective_ == pytest.approx(exact.objective, rel=1e-6)
    assert [table.shape[1] for table in exact.relaxed] == [1, 5, 7]


def test_defaults_bound_the_optimum(make_streams):
    X, _ = make_streams(2, longest=6)
    model = DiscriminativeClustering().fit(X)
    assert 0 < model.objective_ - model.gap_ <= solve_exactly(model, X).objective <= model.objective_
    assert model.gap_ <= model.tol * model.objective_


@pytest.mark.filterwarnings("error")
def test_a_tiny_tolerance_is_met(make_streams):
    model = DiscriminativeClustering(**PLAIN | {"tol": 1e-11}).fit(make_streams(1)[0])
    assert model.gap_ <= 1e-11 * model.objective_


def test_reference_refuses_large_problems():
    with pytest.raises(ValueError, match="5000"):
        solve_exactly(DiscriminativeClustering(), [(np.ones((2000, 1)), [0, 0])])


@pytest.mark.parametrize("n_features", [4, 80])
def test_map_is_the_ridge_regression_of_standardised_frames(make_streams, n_features):
    X, Y = make_streams(3, n_features=n_features)
    model = DiscriminativeClustering(ridge=0.2, supervised_weight=3).fit(X, [Y[0], None, None])
    frames = np.concatenate([frames for frames, _ in X])
    targets = np.concatenate([y @ state_vectors(model, x[1]) for x, y in zip(X, model.relaxed_, strict=True)])
    scaled, weights = (
        StandardScaler().fit_transform(frames),
        np.where(np.arange(len(frames)) < len(Y[0]), 9, 1),
    )
    expected = Ridge(alpha=0.2 * len(frames)).fit(scaled, targets, sample_weight=weights).predict(scaled)
    np.testing.assert_allclose(frames @ model.coef_ + model.intercept_, expected, atol=1e-9)


def test_shared_frames_and_batches_change_nothing(make_streams, monkeypatch):
    X, _ = make_streams(4, n_streams=4, n_items=5, longest=8)
    X = [(X[n // 3][0], X[n % 4][1][: 2 + n % 4]) for n in range(12)]
    shared = DiscriminativeClustering().fit(X)
    copied = DiscriminativeClustering().fit([(frames.copy(), items) for frames, items in X])
    monkeypatch.setattr(batches, "_BATCH_VALUES", 400)
    monkeypatch.setattr(ridge, "_BLOCK_VALUES", 8)
    for other in (copied, DiscriminativeClustering().fit(X)):
        np.testing.assert_allclose(other.coef_, shared.coef_, atol=1e-9)
        np.testing.assert_array_equal(np.concatenate(other.labels_), np.concatenate(shared.labels_))


def test_single_precision_gram_keeps_the_bound_true(make_streams, monkeypatch):
    X, Y = make_streams(5, n_streams=30, longest=8, n_features=40)
    exact = DiscriminativeClustering().fit(X, Y)
    monkeypatch.setattr(ridge, "_LARGE_GRAM", 0)
    quick = DiscriminativeClustering().fit(X, Y)
    assert 0 < abs(quick.objective_ / exact.objective_ - 1) < 1e-6
    assert quick.objective_ - quick.gap_ <= exact.objective_
    assert DiscriminativeClustering(tol=1e-6).fit(X, Y).objective_ == exact.objective_


def test_warns_when_max_iter_ends_the_run(make_streams):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = DiscriminativeClustering(tol=1e-9, max_iter=2).fit(make_streams(0, longest=8)[0])
    assert model.n_iter_ == len(model.history_["gap"]) == 2
