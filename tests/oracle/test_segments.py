from fractions import Fraction

import numpy as np
import pytest

from pystruct_align.oracle import Chain, fill_best_edges


def best_edges(cost, windows, shortest, longest, target, weight):
    """The kernel's edges for a table of (n_frames, n_states), or None if it finds none."""
    joined = np.concatenate([cost[low:high, s] for s, (low, high) in enumerate(windows)])
    limits, prior = np.column_stack([shortest, longest]), np.column_stack([target, weight])
    edges = np.full(len(windows) + 1, len(cost))
    total = fill_best_edges(joined, windows, limits, prior, edges)
    if total == np.inf:
        return None
    assert total == pytest.approx(float(objective(cost, edges, target, weight)), rel=1e-9, abs=0)
    return edges


def objective(cost, edges, target, weight):
    picked = cost[np.arange(len(cost)), np.repeat(np.arange(cost.shape[1]), np.diff(edges))]
    terms = [*picked.tolist(), *(weight * (np.diff(edges) - target) ** 2).tolist()]
    return sum(map(Fraction, terms)) if np.isfinite(picked).all() else np.inf


@pytest.mark.parametrize("background", ["optional", "required", "none"])
@pytest.mark.parametrize("scale", [1, 1e-20, 1e20])
def test_equals_enumeration(all_edges, background, scale):
    rng = np.random.default_rng(0)
    solved = 0
    for _ in range(40):
        chain = Chain(rng.integers(1, 3 + 2 * (background == "none")), background)
        n_frames, size = chain.min_frames + rng.integers(0, 6), chain.n_states
        cost = rng.normal(size=(n_frames, size)) * scale
        cost[rng.random(cost.shape) < 0.07] = np.inf
        shortest, longest = chain.shortest() + (rng.random(size) < 0.15), rng.integers(2, 9, size)
        prior = rng.random(size) * 4, rng.random(size) * scale * (rng.random(size) < 0.7)
        least = min(
            (objective(cost, e, *prior) for e in all_edges(n_frames, shortest, longest)), default=np.inf
        )
        edges = best_edges(cost, np.tile([0, n_frames], (size, 1)), shortest, longest, *prior)
        if least == np.inf:
            assert edges is None
            continue
        assert ((np.diff(edges) >= shortest) & (np.diff(edges) <= longest)).all()
        assert objective(cost, edges, *prior) == least
        solved += 1
    assert solved > 3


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
    off_diagonal = np.arange(size) != np.repeat(np.arange(size), np.diff(middle))[:, None]
    cost[off_diagonal & (rng.random(cost.shape) < 0.05)] = np.inf
    shortest, longest = rng.integers(0, 8, size), rng.integers(12, 40, size)
    target, weight = rng.random(size) * 20, rng.random(size) * 0.05

    best = {0: 0.0}
    for s, (low, high) in enumerate(windows):
        best = {
            stop: min(
                (
                    paid + cost[start:stop, s].sum() + weight[s] * (stop - start - target[s]) ** 2
                    for start, paid in best.items()
                    if start >= low and shortest[s] <= stop - start <= longest[s]
                ),
                default=np.inf,
            )
            for stop in range(low, high + 1)
        }
    edges = best_edges(cost, windows, shortest, longest, target, weight)
    assert float(objective(cost, edges, target, weight)) == pytest.approx(best[n_frames])
