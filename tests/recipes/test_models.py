"""PyStruct's own models train through the recipe, on samples of different sizes."""

from functools import partial

import numpy as np
import pytest
from pystruct import learners, models
from pystruct.utils import make_grid_edges

rng = np.random.default_rng(0)
GRID_LABELS = [np.indices(shape)[1] // 2 for shape in [(1, 3), (2, 3), (2, 4), (1, 4)]]
GRIDS = [np.eye(2)[y] + 0.1 * rng.normal(size=(*y.shape, 2)) for y in GRID_LABELS]
NODES, LABELS = [grid.reshape(-1, 2) for grid in GRIDS], [y.ravel() for y in GRID_LABELS]
GRAPHS = [(nodes, make_grid_edges(grid)) for nodes, grid in zip(NODES, GRIDS, strict=True)]
# Each node hangs on one of two hidden ones.
TREES = [(nodes, np.c_[np.arange(len(y)), len(y) + y], 2) for nodes, y in zip(NODES, LABELS, strict=True)]
ROWS, CLASSES = np.vstack(NODES), np.hstack(LABELS)
TAGS = np.c_[CLASSES, 1 - CLASSES, CLASSES]


def with_edge_features(samples):
    return [(nodes, edges, np.ones((len(edges), 1)), *rest) for nodes, edges, *rest in samples]


@pytest.mark.parametrize(
    "learner",
    [
        partial(learners.FrankWolfeSSVM, max_iter=2, random_state=0),
        partial(learners.OneSlackSSVM, max_iter=4, inference_cache=5),
        partial(learners.NSlackSSVM, max_iter=2),
    ],
    ids=lambda learner: learner.func.__name__,
)
@pytest.mark.parametrize(
    ("model", "X", "Y"),
    [
        (models.BinaryClf, ROWS, 2 * CLASSES - 1),
        (models.MultiClassClf, ROWS, CLASSES),
        (models.MultiLabelClf, ROWS, TAGS),
        (partial(models.MultiLabelClf, edges=np.array([[0, 1], [0, 2]])), ROWS, TAGS),
        (models.ChainCRF, NODES, LABELS),
        (models.GraphCRF, GRAPHS, LABELS),
        (models.EdgeFeatureGraphCRF, with_edge_features(GRAPHS), LABELS),
        (models.GridCRF, GRIDS, GRID_LABELS),
        (models.DirectionalGridCRF, GRIDS, GRID_LABELS),
    ],
)
def test_a_model_learns_its_samples(learner, model, X, Y):
    assert learner(model()).fit(X, Y).score(X, Y) > 0.9


@pytest.mark.parametrize(
    ("model", "X", "Y"),
    [
        (models.LatentGraphCRF, GRAPHS, LABELS),
        (models.LatentGridCRF, GRIDS, GRID_LABELS),
        (models.LatentDirectionalGridCRF, GRIDS, GRID_LABELS),
        (models.LatentNodeCRF, TREES, LABELS),
        (partial(models.EdgeFeatureLatentNodeCRF, 2, 2, 1), with_edge_features(TREES), LABELS),
    ],
)
def test_a_latent_model_learns_its_samples(model, X, Y):
    learner = learners.LatentSSVM(learners.NSlackSSVM(model(), C=10, max_iter=5), latent_iter=2).fit(X, Y)
    assert [y.shape for y in learner.predict(X)] == [y.shape for y in Y]
    assert learner.score(X, Y) > 0.9


def test_the_subgradient_latent_learner_scores_labels_and_not_latent_states():
    learner = learners.SubgradientLatentSSVM(models.LatentGraphCRF(), max_iter=2).fit(GRAPHS, LABELS)
    learner.w = np.zeros_like(learner.w)
    learner.w[:8] = [1, 0, 2, 0, 0, 1, 0, 2]  # States 1 and 3 answer to the features of labels 0 and 1.
    assert learner.score(GRAPHS, LABELS) == 1


def test_grids_of_one_size_still_get_their_latent_states_as_one_array():
    X, Y = np.array([GRIDS[2]] * 3), np.array([GRID_LABELS[2]] * 3)
    model = models.LatentGridCRF()
    model.initialize(X, Y)
    np.testing.assert_array_equal(model.init_latent(X, Y) // 2, Y)


def test_the_latent_learner_passes_c_on():
    learner = learners.LatentSSVM(learners.OneSlackSSVM(models.LatentGraphCRF()))
    learner.C = 5
    assert learner.base_ssvm.C == 5


def test_relaxed_solutions_are_compared():
    nodes, edges = np.eye(2), np.full((1, 4), 0.25)
    assert learners.OneSlackSSVM.constraint_equal((nodes, edges), (nodes, edges))
    assert not learners.OneSlackSSVM.constraint_equal((nodes, edges), (nodes, 0 * edges))
