import numpy as np
import pytest

from pystruct_align.metrics import span_scores
from pystruct_align.oracle import Chain
from pystruct_align.oracle.spans import best_spans


def random_problem(rng, chain, n_frames):
    """Scores from negligible to overwhelming beside the loss: rough, smooth or tied."""
    knots = np.unique([1, *rng.integers(1, n_frames // 2 + 2, rng.integers(4))])
    scale = rng.choice([0, 0.003, 0.03, 0.3, 3])
    opening, closing = scale * rng.normal(size=(2, chain.n_items, n_frames + 1))
    if rng.random() < 0.5:
        opening, closing = opening.cumsum(axis=1) / 5, closing.cumsum(axis=1) / 5
    lines = scale * rng.normal(size=(chain.n_items, len(knots), 2)) * [1, 0.1]
    shares = rng.dirichlet(np.ones(chain.n_states))
    lengths = chain.shortest() + rng.multinomial(n_frames - chain.min_frames, shares)
    truth = chain.spans(np.append(0, lengths.cumsum()))
    if rng.random() < 0.4:
        truth = np.where(rng.random(truth.shape) < 0.5, truth, np.nan)
    return opening, closing, knots, lines, scale * rng.normal(size=chain.n_items + 1), truth


def span_table(item, opening, closing, knots, lines, truth, measure):
    """The score of every (start, stop) of one item."""
    start, stop = np.triu_indices(opening.shape[1], 1)
    offset, slope = lines[item, np.searchsorted(knots, stop - start, "right") - 1].T
    table = np.full((opening.shape[1],) * 2, -np.inf)
    table[start, stop] = opening[item, start] + closing[item, stop] + offset + slope * (stop - start)
    if measure:
        spans = np.c_[start, stop]
        table[start, stop] -= span_scores(np.where(np.isnan(truth[item]), spans, truth[item]), spans, measure)
    return table


@pytest.mark.parametrize("measure", [None, "jaccard", "precision"])
@pytest.mark.parametrize("background", ["optional", "required", "none"])
def test_equals_the_quadratic_programme(background, measure):
    rng = np.random.default_rng(0)
    for _ in range(150):
        chain = Chain(int(rng.integers(1, 5)), background)
        n_frames = chain.min_frames + int(rng.integers(rng.choice([4, 90])))
        opening, closing, knots, lines, gap_scores, truth = random_problem(rng, chain, n_frames)
        tables = [span_table(j, opening, closing, knots, lines, truth, measure) for j in range(chain.n_items)]
        steps = []
        for gap_score, table in zip(gap_scores, [*tables, None], strict=True):
            gap = np.full((n_frames + 1,) * 2, -np.inf)
            gap[np.triu_indices(n_frames + 1, 1)] = -np.inf if background == "none" else gap_score
            np.fill_diagonal(gap, -np.inf if background == "required" else 0)
            steps += [gap] if table is None else [gap, table]
        best = steps[0][0]
        for step in steps[1:]:
            best = (best[:, None] + step).max(axis=0)

        options = {"true_spans": truth, "precision": measure == "precision"} if measure else {}
        spans = best_spans(chain, opening, closing, knots, lines, gap_scores=gap_scores, **options)
        edges = [0, *spans.ravel(), n_frames]
        found = sum(step[edges[i], edges[i + 1]] for i, step in enumerate(steps))
        assert found == pytest.approx(best[-1], abs=1e-9)


def test_refuses_scores_that_are_not_finite():
    with pytest.raises(ValueError, match="finite"):
        best_spans(Chain(1), np.full((1, 4), np.nan), np.zeros((1, 4)), np.array([1]), np.zeros((1, 1, 2)))
