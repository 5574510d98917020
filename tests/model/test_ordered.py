import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from pystruct_align import OrderedAssignmentModel
from pystruct_align.oracle import Chain
from pystruct_align.streams import UnseenLabelWarning, check_assignment

MEASURES = ["jaccard", "precision", "hamming"]


def make_streams(background="optional", n_streams=4, n_frames=30, n_items=3, n_features=4, seed=0):
    rng, chain = np.random.default_rng(seed), Chain(n_items, background)
    means = rng.normal(size=(4, n_features))
    X, Y = [], []
    for _ in range(n_streams):
        spare = rng.multinomial(n_frames - chain.min_frames, rng.dirichlet(chain.per_state(3, 1)))
        y = chain.assignment(np.repeat(np.arange(chain.n_states), chain.shortest() + spare))
        labels = rng.integers(3, size=n_items)
        X.append((means[np.append(labels, 3)[y]] + rng.normal(size=(n_frames, n_features)), labels))
        Y.append(y)
    return X, Y


def initialized(X, Y, **parameters):
    model = OrderedAssignmentModel(**parameters)
    model.initialize(X, Y)
    return model


def random_w(model, seed=0):
    return np.random.default_rng(seed).normal(size=model.size_joint_feature)


@pytest.mark.parametrize(
    ("background", "as_items"),
    [
        ("optional", list),
        ("required", lambda labels: np.sin(labels[:, None] + np.arange(4))),
        ("none", lambda labels: sparse.csr_matrix(np.triu(np.ones((3, 5)))[labels])),
    ],
)
def test_inference_attains_the_enumerated_maximum(background, as_items, all_edges):
    X, Y = make_streams(background, n_frames=12)
    X = [(frames, as_items(labels)) for frames, labels in X]
    frames, chain = X[0][0][: 8 if background == "optional" else 11], Chain(3, background)
    x = frames, X[0][1]
    every = [chain.assignment(chain.states(edges)) for edges in all_edges(len(frames), chain.shortest())]
    rng = np.random.default_rng(0)
    for measure in MEASURES:
        model = initialized(X, Y, measure=measure, background=background)
        features = np.array([model.joint_feature(x, y) for y in every])
        for y in rng.choice(every, 2):
            losses = np.array(model.batch_loss([y] * len(every), every))
            for scale in [0, 0.003, 0.03, 0.3, 3]:
                w = scale * rng.normal(size=model.size_joint_feature)
                for signed in w, -w:
                    plain, augmented = (
                        model.inference(x, signed),
                        model.loss_augmented_inference(x, y, signed),
                    )
                    assert signed @ model.joint_feature(x, plain) == pytest.approx((features @ signed).max())
                    found = signed @ model.joint_feature(x, augmented) + model.loss(y, augmented)
                    assert found == pytest.approx((features @ signed + losses).max())


@pytest.mark.parametrize(
    ("measure", "loss", "most"), [("jaccard", 1, 2), ("precision", 0.5, 2), ("hamming", 2, 5)]
)
def test_losses(measure, loss, most):
    model = OrderedAssignmentModel(measure)
    assert model.loss([0, 0, -1, 1, -1], [0, -1, -1, 1, 1]) == loss
    assert model.max_loss([0, 0, -1, 1, -1]) == most


def test_units_and_forms_of_the_input_change_nothing():
    X, Y = make_streams()
    expected = initialized(X, Y).batch_joint_feature(X, Y)
    for change in [
        lambda frames, labels: (frames * [1e6, 1, 1e-6, 3] + 50, labels),
        lambda frames, labels: (frames, ["abc"[label] for label in labels]),
        lambda frames, labels: (frames, 1000 * np.eye(3)[labels] + 7),
        lambda frames, labels: (frames, sparse.coo_matrix(np.eye(3)[labels])),
    ]:
        changed = [change(*x) for x in X]
        found = initialized(changed, Y).batch_joint_feature(changed, Y, Y)
        np.testing.assert_allclose(abs(found), abs(expected), atol=1e-5)  # An axis has no set sign.


def test_the_learned_map_gives_the_scores_of_frames():
    X, Y = make_streams(n_frames=60)
    model = initialized(X, Y)
    (frames, labels), w = X[0], random_w(model)
    learned = model.learned_map(w)
    assert learned.labels == (0, 1, 2)
    # A frame that is far from every boundary acts through the map alone.
    frames, step = np.tile(frames, (3, 1)), np.array([1.0, -2.0, 0.5, 3.0])
    inside, outside = np.repeat([0, 1, 2, -1], [50, 10, 10, 110]), np.repeat([-1, 0, 1, 2], [150, 10, 10, 10])
    moved = frames.copy()
    moved[25] += step
    lead = [
        w @ (model.joint_feature((f, labels), inside) - model.joint_feature((f, labels), outside))
        for f in (frames, moved)
    ]
    assert lead[1] - lead[0] == pytest.approx((learned.coef[labels[0]] - learned.background_coef) @ step)


def test_the_learned_map_holds_all_of_the_terms_per_frame():
    X, Y = make_streams()
    model = initialized(X, Y)
    w = np.zeros(model.size_joint_feature)
    w[:-1].reshape(4, -1)[:, :5] = np.random.default_rng(0).normal(size=(4, 5))
    learned, (frames, labels) = model.learned_map(w), X[0]
    lead = (
        frames @ (learned.coef - learned.background_coef).T + learned.intercept - learned.background_intercept
    )
    held = Y[0] >= 0
    assert w @ model.joint_feature(X[0], Y[0]) == pytest.approx(lead[held, labels[Y[0][held]]].sum())


@pytest.mark.parametrize(
    ("frames", "items", "y"),
    [
        (np.ones((1, 1)), ["a"], [0]),
        (np.zeros((4, 3), np.uint8), ["stir", "stir", "pour"], [0, 1, 1, 2]),
        (np.eye(5, 600, dtype=np.float16), [0, 7, 22], [0, -1, 1, 2, 2]),
        (np.asfortranarray(np.eye(3, dtype=bool)), np.zeros((2, 4)), [0, 1, -1]),
    ],
)
def test_degenerate_read_only_streams_work(frames, items, y):
    frames.setflags(write=False)
    model = initialized([(frames, items)], [y])
    assert np.isfinite(model.joint_feature((frames, items), y)).all()
    check_assignment(model.loss_augmented_inference((frames, items), y, random_w(model)), len(y), len(items))


def test_an_unseen_label_is_placed_with_a_warning():
    X, Y = make_streams()
    model = initialized(X, Y)
    with pytest.warns(UnseenLabelWarning, match="'new'"):
        check_assignment(model.inference((X[0][0], [0, "new", 2]), random_w(model)), 30, 3)


def test_frames_that_change_in_place_are_read_again():
    X, Y = make_streams()
    model = initialized(X, Y)
    model.joint_feature(X[0], Y[0])
    X[0][0][:] = X[1][0]
    np.testing.assert_array_equal(
        model.joint_feature(X[0], Y[0]), model.joint_feature((X[1][0], X[0][1]), Y[0])
    )


def test_bad_input_is_named():
    X, Y = make_streams()
    model, with_nan = initialized(X, Y), (np.full((30, 4), np.nan), [0])
    w = random_w(model)
    for call, message in [
        (lambda: initialized(X, Y, measure="iou"), "'measure' parameter"),
        (lambda: initialized(X, Y, background="some"), "'background' parameter"),
        (lambda: initialized(X, Y, background="none"), "Stream 0: y has background"),
        (lambda: initialized(X, Y[:2]), "4 streams but Y has 2"),
        (lambda: model.batch_joint_feature(X, [Y[0], None, *Y[2:]]), "Stream 1: .* LatentSSVM"),
        (lambda: initialized(X, [Y[0], Y[1][::-1], *Y[2:]]), "Stream 1: y is out of order"),
        (lambda: model.batch_inference([X[0], with_nan], w), "Stream 1: feature 0 of frame 0 is nan"),
        (lambda: model.inference((np.ones((2, 4)), [0, 1, 2]), w), "2 frames are too few"),
        (lambda: model.inference((np.ones((9, 5)), [0]), w), "5 features"),
        (lambda: model.inference((np.ones((9, 4)), np.eye(3)), w), "the model has labels"),
        (lambda: model.inference((np.broadcast_to(1.0, (10**6, 4)), [0] * 2000), w), "48.0 GB"),
        (lambda: model.inference(X[0], w[1:]), "w has shape"),
        (lambda: model.inference(X[0], w * np.nan), "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(NotFittedError, match="initialize"):
        OrderedAssignmentModel().inference(X[0], w)


def test_initialize_warns_when_frank_wolfe_would_not_fit_in_memory():
    x = np.eye(4), sparse.eye(2, 100_000, format="csr")
    with pytest.warns(UserWarning, match=r"GB of memory for 600 streams.* Reduce the dimensions"):
        initialized([x] * 600, [[0, 0, 1, 1]] * 600)


def test_only_what_needs_pystruct_asks_for_it():
    code = """
import sys; sys.modules["pystruct"] = None
import pystruct_align.model, pystruct_align.comparison
pystruct_align.baselines.ChainCRFBaseline().fit([([[0.0]], ["a"])], [[0]])
"""
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "in fit" in error
    assert "pip install . ./recipes/pystruct" in error
