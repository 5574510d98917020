import numpy as np
import pytest
from scipy.special import huber, logsumexp

from pystruct_align.oracle import earliest_path, forward_backward, latest_path
from pystruct_align.oracle.posterior import TAIL, cell_offsets

LEVELS = np.array([0.11, 0.5, 0.93])


def thirds(length):
    outer = (length + 1) // 3
    return np.repeat([0, 1, 2], [outer, length - 2 * outer, outer])


@pytest.mark.parametrize("seed", range(25))
def test_equals_enumeration(all_edges, seed):
    rng = np.random.default_rng(seed)
    n_frames, n_states = rng.integers(5, 12), rng.integers(1, 5)
    table = rng.normal(size=(3, n_states, n_frames + 1)).astype(np.float32) * rng.choice([0.3, 2, 50])
    bonus = rng.normal(size=n_frames + 1).astype(np.float32)
    centre, spread = rng.normal(1, 0.5, n_states), rng.uniform(0.2, 1, n_states)
    empty = rng.random(n_states) * (rng.random(n_states) < 0.5)
    middle = np.linspace(0, n_frames, n_states + 1).astype(int)
    limits = np.column_stack([np.minimum(rng.integers(1, 3, n_states), np.diff(middle)), np.diff(middle) + 3])
    low, high = np.maximum(middle - rng.integers(1, 6), 0), np.minimum(middle + rng.integers(1, 6), n_frames)
    low[-1], high[0] = n_frames, 0

    paths, logs = [], []
    for edges in all_edges(n_frames, np.zeros(n_states), limits[:, 1]):
        lengths = np.diff(edges)
        if ((edges < low) | (edges > high)).any() or np.where(
            lengths, lengths < limits[:, 0], empty == 0
        ).any():
            continue
        log = 0.0
        for s, d in enumerate(lengths):
            if d == 0:
                log += np.log(empty[s])
                continue
            log += table[thirds(d), s, np.arange(edges[s], edges[s + 1])].sum() + bonus[edges[s + 1]]
            log += np.log((1 - empty[s]) / (d * spread[s] * np.sqrt(2 * np.pi)))
            log -= huber(TAIL, (np.log(d) - centre[s]) / spread[s])
        paths.append(edges)
        logs.append(log)
    chances, paths = np.exp(logs - logsumexp(logs)), np.array(paths)
    occupancy, moments = np.zeros(table.shape), np.zeros((n_states, 3))
    for edges, chance in zip(paths, chances, strict=True):
        for s, d in enumerate(np.diff(edges)):
            occupancy[thirds(d), s, np.arange(edges[s], edges[s + 1])] += chance
            moments[s] += chance * (np.log(d) - centre[s]) ** np.arange(3) if d else 0

    def in_cells(values):
        return np.hstack([values[:, s, low[s] : high[s + 1] + 1] for s in range(n_states)])

    score = np.ascontiguousarray(in_cells(table))
    assert score.shape[1] == cell_offsets(low, high)[-1]
    found = forward_backward(
        score, bonus, low, high, np.column_stack([centre, spread, empty]), limits, LEVELS
    )
    assert found.log_total == pytest.approx(logsumexp(logs), abs=1e-3)
    np.testing.assert_allclose(found.occupancy, in_cells(occupancy), atol=1e-3)
    np.testing.assert_allclose(found.moments, moments, atol=2e-3)
    below = (paths[:, :, None] <= np.arange(n_frames + 1)).transpose(1, 2, 0) @ chances
    expected = [np.searchsorted(cumulative, LEVELS) for cumulative in below]
    np.testing.assert_array_equal(found.quantiles, expected)


def test_refuses_windows_without_a_path():
    edges = np.array([0, 5])
    with pytest.raises(ValueError, match="No path"):
        forward_backward(
            np.zeros((3, 6), "f"),
            np.zeros(6, "f"),
            edges,
            edges,
            np.array([[1.0, 1, 0]]),
            np.array([[1, 3]]),
            LEVELS,
        )


@pytest.mark.parametrize("seed", range(10))
def test_latest_and_earliest_paths_are_the_envelopes_of_the_enumerated_ones(all_edges, seed):
    rng = np.random.default_rng(seed)
    shortest, longest = rng.integers(0, 3, 4), rng.integers(3, 7, 4)
    paths = np.array(list(all_edges(10, shortest, longest)))
    some, slack = paths[rng.integers(len(paths))], np.array([0, *rng.integers(0, 5, 3), 0])
    below, above = paths[(paths <= some + slack).all(axis=1)], paths[(paths >= some - slack).all(axis=1)]
    assert (latest_path(some + slack, shortest, longest) == below.max(axis=0)).all()
    assert (earliest_path(some - slack, shortest, longest) == above.min(axis=0)).all()
