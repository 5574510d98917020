"""Each component's statistics and update, against the same equations in plain dense NumPy."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from pystruct_align.aligner.config import Config
from pystruct_align.aligner.filler import Filler
from pystruct_align.aligner.frontend import FrameSpace
from pystruct_align.aligner.grid import FIRST_GAP, INNER_GAP, ITEM, LAST_GAP, Grid, Reader
from pystruct_align.aligner.items import ItemSpace
from pystruct_align.aligner.learner import Learner, Weights
from pystruct_align.aligner.model import Belief
from pystruct_align.aligner.paths import Rules
from pystruct_align.aligner.starts import PLAIN
from pystruct_align.aligner.training import train
from pystruct_align.streams import check_streams

CONFIG = Config()
TIMED_WEIGHT, STRENGTH = 3.0, 0.7
WEIGHTS = Weights(np.full(7, TIMED_WEIGHT), TIMED_WEIGHT)
CLOSE = {"rtol": 2e-3, "atol": 2e-3}


@pytest.fixture(scope="module")
def setting(streams):
    """A trained model, and its posterior when all the weight is on one path."""
    X, Y = streams(n_streams=5)
    checked = check_streams(X, [Y[0], None, None, None, None])
    reader = Reader(FrameSpace.fit(checked, CONFIG), ItemSpace.fit(checked), 10, CONFIG, Rules())
    tracks = reader.tracks(checked)
    grid = Grid(tracks, reader)
    learner = Learner(grid.design, grid.known, WEIGHTS, STRENGTH, CONFIG.detail_ridge)
    model, belief = train(grid, learner, PLAIN.start(reader, tracks, grid))
    model = replace(model, filler=Filler.empty(grid.units.shape[1], np.zeros(2)))
    belief = belief._replace(quantiles=belief.path[:, None])
    return (
        grid,
        learner,
        model,
        belief,
        model.posterior(grid, belief, belief.windows(grid, 0)),
        reader,
        tracks,
    )


def thirds(start, stop):
    outer = (stop - start + 1) // 3
    return np.split(np.arange(start, stop), [outer, stop - start - outer])


def ridge(grid, targets, strength):
    """Least squares with a row for each item, and a row for the penalty on each dimension but the last."""
    root = np.sqrt(np.where(grid.known, TIMED_WEIGHT, 1))[:, None]
    penalty = np.sqrt(strength) * np.eye(grid.design.shape[1])[:-1]
    rows = root * targets.reshape(len(root), -1)
    stacked = (
        np.vstack([root * grid.design, penalty]),
        np.vstack([rows, np.zeros((len(penalty), rows.shape[1]))]),
    )
    return np.linalg.lstsq(*stacked, rcond=None)[0].reshape(-1, *targets.shape[1:])


def test_emission_scores_are_gaussian_log_likelihood_ratios(setting):
    grid, _, model, belief, *_ = setting
    emission = model.emission.with_mixture(grid.units)
    scores = emission.score(grid, belief.offset)
    units = grid.units - np.repeat(belief.offset, grid.n_units, axis=0)
    covariance = np.linalg.inv(emission.precision.astype(float))
    components = [multivariate_normal(mean, covariance).logpdf(units) for mean in emission.gap_means]
    gap = logsumexp(components, b=emission.gap_weights[:, None], axis=0)
    for item, part in product([0, 7, 29], range(3)):
        own = multivariate_normal(grid.design[item] @ emission.means[:, part], covariance).logpdf(units)
        found = units @ scores.weights[item, part] + scores.bias[item, part] - scores.gap
        np.testing.assert_allclose(found, emission.sharpness * (own - gap), **CLOSE)


def test_emission_update(setting):
    grid, learner, model, belief, found, *_ = setting
    old = model.emission
    units = (grid.units - np.repeat(belief.offset, grid.n_units, axis=0)).astype(float)
    spans = grid.spans(belief.path)
    old_means = np.einsum("jd,dpf->jpf", grid.design, old.means)
    expected = np.tile(old.gap_means[0], (len(units), 1)).astype(float)
    in_gap = np.ones(len(units), bool)
    whole = np.array([units[start:stop].mean(axis=0) for start, stop in spans])
    details = np.zeros(old_means.shape)
    for item, (start, stop) in enumerate(spans):
        in_gap[start:stop] = False
        for part, rows in enumerate(thirds(start, stop)):
            expected[rows] = old_means[item, part]
            details[item, part] = (units[rows] - whole[item]).sum(axis=0) * 3 / (stop - start)
    residuals = units - expected
    covariance = residuals.T @ residuals / len(units)
    level = CONFIG.shrinkage * np.trace(covariance) / len(covariance) + 1e-3
    covariance = (1 - CONFIG.shrinkage) * covariance + level * np.eye(len(covariance))
    gap_weight = in_gap * np.where(np.arange(len(units)) < grid.n_units[0], TIMED_WEIGHT, 1)
    item_residuals = np.array([residuals[start:stop].mean(axis=0) for start, stop in spans])
    offsets = (item_residuals.reshape(5, 6, -1).sum(axis=1) + 6 * belief.offset) / (6 + old.offset_items)

    stats = model.statistics(grid, found, WEIGHTS).emission
    new = old.updated(stats, learner, CONFIG, temper=0.5, thirds=True)
    means = ridge(grid, whole, STRENGTH)[:, None] + ridge(grid, details, STRENGTH * CONFIG.detail_ridge)
    np.testing.assert_allclose(new.means, means, **CLOSE)
    np.testing.assert_allclose(new.precision, np.linalg.inv(covariance), **CLOSE)
    np.testing.assert_allclose(new.gap_means[0], gap_weight @ units / (gap_weight.sum() + 4), **CLOSE)
    np.testing.assert_allclose(found.belief.offset, offsets, **CLOSE)
    item_scatter = (item_residuals * np.diff(spans)).T @ item_residuals
    np.testing.assert_allclose(stats.item_scatter, item_scatter, rtol=1e-2, atol=1e-2)


def test_durations_update(setting):
    grid, learner, model, belief, found, *_ = setting
    old = model.durations
    lengths = np.diff(belief.path)
    held = lengths > 0
    is_inside = (grid.kind != FIRST_GAP) & (grid.kind != LAST_GAP)
    pace = np.repeat(np.log(grid.n_units / 6), 13) + np.repeat(belief.tempo, 13) * is_inside
    relative = np.log(np.maximum(lengths, 1)) - pace
    weight = np.where(np.arange(len(lengths)) < 13, TIMED_WEIGHT, 1)

    new = old.updated(model.statistics(grid, found, WEIGHTS).durations, learner, CONFIG)
    items = relative[grid.kind == ITEM]
    np.testing.assert_allclose(new.lengths, ridge(grid, items, STRENGTH * CONFIG.detail_ridge), **CLOSE)
    tempo = ((items - grid.design @ old.lengths).reshape(5, 6).sum(axis=1) + 6 * belief.tempo) / (6 + 5)
    np.testing.assert_allclose(found.belief.tempo, tempo, **CLOSE)
    for kind in (INNER_GAP, FIRST_GAP, LAST_GAP):
        own = grid.kind == kind
        # The prior adds an empty gap, and one whose log length is the old mean, with a variance of 1.
        values = np.append(relative[own & held], old.mean[kind])
        counts = np.append(weight[own & held], 1)
        mean = np.average(values, weights=counts)
        variance = np.average((values - mean) ** 2, weights=counts) + 1 / counts.sum()
        empty = (weight[own & ~held].sum() + 1) / (weight[own].sum() + 2)
        expected = mean, max(np.sqrt(variance), CONFIG.least_gap_spread), empty
        np.testing.assert_allclose([new.mean[kind], new.spread[kind], new.empty[kind]], expected, **CLOSE)


def test_filler_is_the_likelihood_of_an_ergodic_chain(setting):
    grid, learner, model, belief, *_ = setting
    filler = model.filler.updated(model.emission, learner)
    scores = model.emission.score(grid, belief.offset)
    starts = grid.first_unit[:-1] + 10
    run = filler.score(grid, model.emission, scores, np.array([0.2]), (starts, starts + 4))

    entry = np.append(0.7 * filler.shares, 0.3)
    transition = 0.9 * np.eye(7) + 0.1 * entry
    paths = np.array(list(product(range(7), repeat=4)))
    priors = np.log(entry[paths[:, 0]]) + np.log(transition[paths[:, :-1], paths[:, 1:]]).sum(axis=1)
    covariance = np.linalg.inv(model.emission.precision.astype(float))
    for stream, start in enumerate(starts):
        means = np.vstack([filler.means, model.emission.gap_means])
        logs = np.array(
            [multivariate_normal(m, covariance).logpdf(scores.units[start : start + 4]) for m in means]
        )
        gains = model.emission.sharpness * (logs - logs[-1]) - 0.2 * (np.arange(7) < 6)[:, None]
        joint = priors + gains[paths, np.arange(4)].sum(axis=1)
        own = slice(4 * stream, 4 * stream + 4)
        refund = -np.log(transition[-1, -1]) * (1 - run.action[own]).sum()
        assert run.score[own].sum() - refund == pytest.approx(logsumexp(joint), abs=1e-2)
        action = np.exp(logsumexp(joint[paths[:, -1] < 6]) - logsumexp(joint))
        assert run.action[4 * stream + 3] == pytest.approx(action, abs=1e-3)


def test_the_statistics_of_shards_add_up(setting):
    _, _, model, _, _, reader, tracks = setting

    def statistics(own):
        part = Grid(own, reader)
        belief = Belief.around(part, part.paths.latest)
        return model.statistics(part, model.posterior(part, belief, belief.windows(part, 1000)), WEIGHTS)

    whole, added = statistics(tracks), statistics(tracks[:2]) + statistics(tracks[2:])
    for name in ("emission", "durations"):
        for field, value in vars(getattr(whole, name)).items():
            np.testing.assert_allclose(getattr(getattr(added, name), field), value, rtol=1e-3, atol=1e-2)
