import numpy as np
import pytest

from pystruct_align.oracle import Chain, best_gain, best_in_band


@pytest.mark.parametrize("background", ["optional", "required", "none"])
@pytest.mark.parametrize("seed", range(12))
def test_the_best_path_in_a_band_equals_enumeration(all_edges, background, seed):
    rng = np.random.default_rng(seed)
    chain, n_frames = Chain(rng.integers(1, 4), background), 8
    paths = np.array(list(all_edges(n_frames, chain.shortest())))
    some = paths[rng.integers(len(paths), size=3)]
    low, high = some.min(axis=0), some.max(axis=0)
    signals = rng.normal(size=(3, n_frames))
    weights = rng.normal(size=(chain.n_states, 3)) * rng.integers(2, size=(chain.n_states, 3))
    extra = rng.normal(size=(chain.n_states, n_frames + 1)).astype(np.float32)
    table = weights @ signals + extra[:, :-1]

    inside = paths[((low <= paths) & (paths <= high)).all(axis=1)]
    gains = [table[chain.states(edges), range(n_frames)].sum() for edges in inside]
    cells = np.hstack([extra[s, low[s] : high[s + 1] + 1] for s in range(chain.n_states)])
    edges, gain = best_in_band(signals, weights, chain.shortest() == 0, low, high, cells)
    np.testing.assert_array_equal(edges, inside[np.argmax(gains)])
    assert gain == pytest.approx(max(gains), abs=1e-4)


def test_a_band_without_a_path_is_refused():
    edges = np.array([0, 0, 3])
    with pytest.raises(ValueError, match="No path"):
        best_in_band(np.ones((1, 3)), np.ones((2, 1)), np.zeros(2, bool), edges, edges)


@pytest.mark.parametrize("seed", range(5))
def test_best_gain_equals_enumeration(all_edges, seed):
    gain = np.random.default_rng(seed).normal(size=(7, 2))
    paths = all_edges(7, np.array([0, 1, 0, 1, 0]))
    best = max(gain[e[1] : e[2], 0].sum() + gain[e[3] : e[4], 1].sum() for e in paths)
    assert best_gain(gain) == pytest.approx(best, abs=1e-5)
