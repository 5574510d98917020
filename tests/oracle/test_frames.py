from fractions import Fraction

import numpy as np
import pytest

from pystruct_align import best_path
from pystruct_align.oracle import Chain, best_states, cheapest_states, frames, new_rows


@pytest.fixture(params=["all rows", "checkpoints"])
def either_way(request, monkeypatch):
    if request.param == "checkpoints":
        monkeypatch.setattr(frames, "_SMALL_CELLS", {False: 0, True: 0})
        monkeypatch.setattr(frames, "_MIN_STRIDE", 4)
        monkeypatch.setattr(frames, "_BLOCK_CELLS", 500)


def textbook_states(cost, chain):
    """Viterbi's algorithm with back-pointers, on the full matrix of transitions."""
    state = np.arange(chain.n_states)
    moves = state - state[:, None]
    allowed = (moves == 0) | (moves == 1) | ((moves == 2) & (state % 2 == 1) & chain.skips)
    totals, pointers = np.where(state <= chain.skips, cost[0], np.inf), []
    for row in cost[1:]:
        options = np.where(allowed, totals[:, None], np.inf)
        pointers.append(options.argmin(axis=0))
        totals = options.min(axis=0) + row
    path = [np.where(state >= state[-1] - chain.skips, totals, np.inf).argmin()]
    for pointer in reversed(pointers):
        path.append(pointer[path[-1]])
    return np.array(path[::-1])


def exact_cost(cost, states):
    picked = cost[np.arange(len(cost)), states]
    return sum(map(Fraction, picked.tolist())) if np.isfinite(picked).all() else np.inf


@pytest.mark.parametrize("background", ["optional", "required", "none"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-30, 0), (1e30, 0), (1, 1e6), (1, -1e15)])
def test_equals_enumeration(all_edges, either_way, background, dtype, scale, offset):
    rng = np.random.default_rng(0)
    for _ in range(12):
        chain = Chain(rng.integers(1, 3 + (background == "none")), background)
        n_frames = chain.min_frames + rng.integers(0, 4)
        cost = (rng.normal(size=(n_frames, chain.n_states)) * scale + offset).astype(dtype)
        cost[rng.random(cost.shape) < 0.1] = np.inf
        least = min(exact_cost(cost, chain.states(edges)) for edges in all_edges(n_frames, chain.shortest()))
        if least == np.inf:
            with pytest.raises(ValueError, match="forbidden"):
                best_states(lambda a, b, cost=cost: cost[a:b], n_frames, chain)
        else:
            states = best_states(lambda a, b, cost=cost: cost[a:b], n_frames, chain)
            assert (np.diff(chain.edges(states)) >= chain.shortest()).all()
            assert exact_cost(cost, states) == least


@pytest.mark.parametrize(
    ("dtype", "large"), [(np.float32, 1e8), (np.float32, 3e38), (np.float64, 1e30), (np.float64, -1e300)]
)
def test_a_large_cost_does_not_drown_small_ones(either_way, dtype, large):
    assert best_path(np.array([[large, large], [0, 1], [0, 1], [0, 0]], dtype)).tolist() == [0, 0, 0, 1]
    assert best_path(np.array([[large, 0], [1, 0], [1, 0], [0, 0]], dtype)).tolist() == [0, 1, 1, 1]


def test_a_large_cost_does_not_drown_a_small_gap_cost(either_way):
    cost = np.array([[1e30, 1e30], [0, 9], [2, 2], [2, 2], [9, 0]])
    assert best_path(cost, [np.inf, 9, 1, 1, 9]).tolist() == [0, 0, -1, -1, 1]


@pytest.mark.parametrize("gap", [None, np.zeros(40)])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_bad_cost_is_found_in_any_cell(either_way, gap, bad):
    for t, j in np.ndindex(40, 19):
        cost = np.ones((40, 19), np.float32)
        cost[t, j] = bad
        with pytest.raises(ValueError, match=f"Frame {t} "):
            best_path(cost, gap)


def test_a_large_cost_does_not_drown_one_far_from_the_path(either_way):
    cost = np.zeros((12, 4))
    cost[0], cost[7, 0] = 1e30, -1
    assert best_path(cost)[7] == 0


@pytest.mark.parametrize("gap", [None, np.full(90, 0.3)])
def test_ties_are_solved_once(either_way, monkeypatch, gap):
    monkeypatch.setattr(frames, "_relative_to", lambda *_: pytest.fail("solved again"))
    tenths = np.random.default_rng(0).random((90, 8)).round(1)
    repeated_lines = np.random.default_rng(0).random((90, 4)).repeat(2, axis=1)
    chain = Chain(8, "none" if gap is None else "optional")
    for cost in tenths, repeated_lines, np.ones((90, 8)):
        table = np.full((90, chain.n_states), 0.3)
        table[:, chain.items] = cost
        y = best_path(cost, gap)
        total = np.where(y < 0, 0.3, cost[np.arange(90), y]).sum()
        assert total == pytest.approx(float(exact_cost(table, textbook_states(table, chain))), rel=1e-14)


def test_sums_that_overflow():
    assert best_path(np.array([[1, 1], [1, 1.5], [1, 1.5], [1, 1]]) * 1e308).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("with_gaps", [False, True])
@pytest.mark.parametrize(("n_frames", "n_items"), [(300, 7), (333, 120), (97, 96), (64, 1)])
def test_long_tables_agree_with_the_textbook(either_way, with_gaps, n_frames, n_items):
    rng = np.random.default_rng(1)
    chain = Chain(n_items, "optional" if with_gaps else "none")
    gap = rng.normal(size=n_frames)
    table = np.repeat(gap[:, None], chain.n_states, axis=1)
    table[:, chain.items] = rng.normal(size=(n_frames, n_items))
    expected = textbook_states(table, chain)
    assert (best_path(table[:, chain.items], gap if with_gaps else None) == chain.assignment(expected)).all()
    states = np.empty(n_frames, np.int64)
    cheapest_states(table, chain.skips, new_rows(n_frames + 1, chain.n_states), states)
    assert (states == expected).all()


@pytest.mark.parametrize("gap", [None, np.zeros(3001)])
def test_sparse_checkpoints_give_the_same_path(monkeypatch, gap):
    cost = np.random.default_rng(2).normal(size=(3001, 400))
    expected = best_path(cost, gap)
    monkeypatch.setattr(frames, "_CHECKPOINT_BYTES", 70_000)
    assert (best_path(cost, gap) == expected).all()


def test_right_past_two_to_the_31_cells():
    n_frames, n_items = 1_100_000, 2_000
    assert n_frames * n_items > 2**31
    # Overlapping windows on one vector: frame t is free for item t % n_items alone.
    free = np.where(np.arange(n_frames + n_items) % n_items == n_items - 1, 0, 1).astype(np.float32)
    free[: n_frames - n_items] = 1
    cost = np.lib.stride_tricks.sliding_window_view(free[::-1].copy(), n_items)[:0:-1]
    y = best_path(cost)
    assert (y[-n_items:] == np.arange(n_items)).all()
    assert not y[:-n_items].any()


@pytest.mark.parametrize(
    ("cost", "gap", "cause"),
    [
        (np.zeros((3, 5)), None, "3 frames are too few for 5 items"),
        ([[0, np.nan], [0, 0]], None, "Frame 0 .* NaN"),
        ([[0, 0], [0, 0], [-np.inf, 0]], None, "Frame 2 .* -inf"),
        ([[0, np.nan], [0, 0]], [0, 0], "Frame 0 .* NaN"),
        ([[0, 0], [0, 0]], [0, np.nan], "Frame 1 .* NaN"),
        ([[0, 0], [np.inf, np.inf], [0, 0]], None, "Frame 1 has every cell forbidden"),
        ([[np.inf, 0], [0, 0]], None, "Every path"),
        (np.zeros((0, 2)), None, "empty"),
        (np.zeros(4), None, "n_frames, n_items"),
        (np.zeros((4, 2)), np.zeros(3), "background_cost"),
    ],
)
def test_bad_costs_are_refused(cost, gap, cause):
    with pytest.raises(ValueError, match=cause):
        best_path(cost, gap)


def test_takes_read_only_integer_and_strided_input():
    cost = np.array([[0, 0, 9], [9, 9, 0]]).T
    cost.flags.writeable = False
    assert best_path(cost).tolist() == [0, 0, 1]
    assert best_path([[5.0]], [0.0]).tolist() == [0]
