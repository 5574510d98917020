from fractions import Fraction

import numpy as np
import pytest

from pystruct_align.oracle import Chain, best_edges, best_edges_in_windows


def objective(cost, edges, target, weight):
    picked = cost[np.arange(len(cost)), np.repeat(np.arange(cost.shape[1]), np.diff(edges))]
    terms = [*picked.tolist(), *(weight * (np.diff(edges) - target) ** 2).tolist()]
    return sum(map(Fraction, terms)) if np.isfinite(picked).all() else np.inf


@pytest.mark.parametrize("background", ["optional", "required", "none"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("scale", "offset", "wall"), [(1, 0, np.inf), (1e-20, 0, np.inf), (1, 1e15, np.inf), (1, 0, 1e30)]
)
def test_equals_enumeration(all_edges, background, dtype, scale, offset, wall):
    rng = np.random.default_rng(0)
    solved = 0
    for _ in range(15):
        chain = Chain(rng.integers(1, 3 + 2 * (background == "none")), background)
        n_frames, size = chain.min_frames + rng.integers(0, 6), chain.n_states
        cost = (rng.normal(size=(n_frames, size)) * scale + offset).astype(dtype)
        blocked = rng.random(cost.shape) < 0.07
        cost[blocked] = np.inf
        shortest, longest = chain.shortest() + (rng.random(size) < 0.15), rng.integers(2, 9, size)
        prior = rng.random(size) * 4, rng.random(size) * scale * (rng.random(size) < 0.7)
        least = min(
            (objective(cost, e, *prior) for e in all_edges(n_frames, shortest, longest)), default=np.inf
        )
        if least == np.inf:
            with pytest.raises(ValueError, match="No path"):
                best_edges(cost, shortest, longest, *prior)
            continue
        cost[blocked] = wall
        edges = best_edges(cost, shortest, longest, *prior)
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
    joined = np.concatenate([cost[low:high, s] for s, (low, high) in enumerate(windows)])
    edges = best_edges_in_windows(joined, windows, n_frames, shortest, longest, target, weight)
    assert float(objective(cost, edges, target, weight)) == pytest.approx(best[n_frames])


def test_refuses_nan_and_a_concave_penalty():
    with pytest.raises(ValueError, match=r"Frame 1 .* NaN"):
        best_edges(np.array([[0, 0], [np.nan, 0]]), 1)
    with pytest.raises(ValueError, match="negative weight"):
        best_edges(np.zeros((4, 2)), 1, weight=-1)
