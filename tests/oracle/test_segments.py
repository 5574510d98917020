from fractions import Fraction

import numpy as np
import pytest

from pystruct_align.oracle import Chain, fill_best_edges


def best_edges(cost, windows, shortest, target, weight):
    """The kernel's edges for a table of (n_frames, n_states)."""
    joined = np.concatenate([cost[low:high, s] for s, (low, high) in enumerate(windows)])
    fields = [*windows.T, shortest, target, 2 * weight]
    states = np.rec.fromarrays(fields, names="start,stop,shortest,target,stiffness")
    edges = np.full(len(windows) + 1, len(cost))
    fill_best_edges(joined, np.asarray(states), edges)
    return edges


def objective(cost, edges, target, weight):
    picked = cost[np.arange(len(cost)), np.repeat(np.arange(cost.shape[1]), np.diff(edges))]
    terms = [*picked.tolist(), *(weight * (np.diff(edges) - target) ** 2).tolist()]
    return sum(map(Fraction, terms))


@pytest.mark.parametrize("background", ["optional", "required", "none"])
@pytest.mark.parametrize("scale", [1, 1e-20, 1e20])
def test_equals_enumeration(all_edges, background, scale):
    rng = np.random.default_rng(0)
    for _ in range(40):
        chain = Chain(rng.integers(1, 3 + 2 * (background == "none")), background)
        size = chain.n_states
        shortest = chain.shortest() + (rng.random(size) < 0.15)
        n_frames = shortest.sum() + rng.integers(0, 6)
        cost = rng.normal(size=(n_frames, size)) * scale
        prior = rng.random(size) * 4, rng.random(size) * scale * (rng.random(size) < 0.7)
        least = min(
            objective(cost, e, *prior) for e in all_edges(n_frames, shortest, np.full(size, n_frames))
        )
        edges = best_edges(cost, np.tile([0, n_frames], (size, 1)), shortest, *prior)
        assert (np.diff(edges) >= shortest).all()
        assert objective(cost, edges, *prior) == least


@pytest.mark.parametrize("seed", range(20))
def test_windows_equal_the_quadratic_programme(seed):
    rng = np.random.default_rng(seed)
    n_frames, size = 70, 6
    middle = np.linspace(0, n_frames, size + 1).astype(int)
    windows = np.column_stack(
        [middle[:-1] - rng.integers(0, 25, size), middle[1:] + rng.integers(0, 25, size)]
    )
    windows = windows.clip(0, n_frames)
    cost = rng.normal(size=(n_frames, size))
    shortest = rng.integers(0, 8, size)
    target, weight = rng.random(size) * 20, rng.random(size) * 0.05

    best = {0: 0.0}
    for s, (low, high) in enumerate(windows):
        best = {
            stop: min(
                (
                    paid + cost[start:stop, s].sum() + weight[s] * (stop - start - target[s]) ** 2
                    for start, paid in best.items()
                    if start >= low and shortest[s] <= stop - start
                ),
                default=np.inf,
            )
            for stop in range(low, high + 1)
        }
    edges = best_edges(cost, windows, shortest, target, weight)
    assert float(objective(cost, edges, target, weight)) == pytest.approx(best[n_frames])
