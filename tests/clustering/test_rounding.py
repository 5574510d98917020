import numpy as np
import pytest

from pystruct_align import DiscriminativeClustering
from pystruct_align.baselines import Diagonal
from pystruct_align.metrics import jaccard_score
from pystruct_align.oracle import Chain
from pystruct_align.streams import check_assignment, to_spans

ROUNDINGS = ["scaled", "assignment", "text", "model"]


@pytest.mark.parametrize("background", ["optional", "required", "none"])
@pytest.mark.parametrize("rounding", ROUNDINGS[1:])
def test_published_roundings_find_the_closest_path(make_streams, all_edges, rounding, background):
    X, _ = make_streams(0, n_items=2, items="dense")
    model, chain = (
        DiscriminativeClustering(rounding=rounding, background=background).fit(X),
        Chain(2, background),
    )
    for (frames, items), relaxed, y in zip(X, model.relaxed_, model.labels_, strict=True):
        vectors = np.eye(chain.n_states)
        if rounding != "assignment":
            vectors = vectors[:, chain.items] @ items
        goal = frames @ model.coef_ + model.intercept_ if rounding == "model" else relaxed @ vectors
        paths = [chain.states(edges) for edges in all_edges(len(frames), chain.shortest())]
        distances = {tuple(chain.assignment(path)): np.sum((vectors[path] - goal) ** 2) for path in paths}
        assert distances[tuple(y)] == pytest.approx(min(distances.values()))


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_time_stamps_are_kept(make_streams, rounding):
    X, Y = make_streams(1, n_streams=4, longest=8)
    spans = to_spans(Y[1], 3)
    partial = np.where([[0, 0], [1, 1], [1, 0]], spans, np.nan)
    fixed = DiscriminativeClustering(rounding=rounding, supervision="fixed").fit(
        X, [Y[0], partial, None, None]
    )
    np.testing.assert_array_equal(fixed.labels_[0], Y[0])
    np.testing.assert_array_equal(
        to_spans(fixed.labels_[1], 3)[~np.isnan(partial)], spans[~np.isnan(partial)]
    )
    within = DiscriminativeClustering(rounding=rounding, supervision="within").fit(X, Y)
    for y, true, relaxed in zip(within.labels_, Y, within.relaxed_, strict=True):
        assert ((check_assignment(y, len(true), 3) == true) | (y == -1)).all()
        assert not relaxed[:, 1::2][true[:, None] != np.arange(3)].any()


def test_default_rounding_learns_and_carries_over(make_streams):
    X, Y = make_streams(2, n_streams=40, n_items=4, longest=30, n_features=10, noise=1.0)
    model = DiscriminativeClustering().fit(X[:30])
    assert jaccard_score(Y[:30], model.labels_) > 0.85 > 0.6 > Diagonal().fit(X).score(X, Y)
    assert model.score(X[30:], Y[30:]) > 0.85
    np.testing.assert_array_equal(np.concatenate(model.predict(X[:30])), np.concatenate(model.labels_))


@pytest.mark.parametrize("rounding", ROUNDINGS[1:])
def test_prediction_repeats_the_published_roundings(make_streams, rounding):
    X, _ = make_streams(3, n_streams=6, longest=6)
    model = DiscriminativeClustering(rounding=rounding, tol=1e-6).fit(X)
    assert np.mean(np.concatenate(model.predict(X)) == np.concatenate(model.labels_)) > 0.95


def test_default_rounding_obeys_a_given_duration(make_streams):
    X = [(frames[:21], items) for frames, items in make_streams(4, longest=20)[0]]
    for y in DiscriminativeClustering(duration=3, duration_std=0.5).fit(X).labels_:
        np.testing.assert_array_equal(y, np.repeat([-1, 0, -1, 1, -1, 2, -1], 3))
