from itertools import combinations, pairwise, product

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from pystruct_align import Aligner
from pystruct_align.features import outline, outlines
from pystruct_align.streams import to_spans

LENGTHS = [30, 12, 45, 20, 38, 25, 16, 34]
EDGES = np.append(0, np.cumsum(LENGTHS))
KEPT = [0, 2, 3, 4, 6, 7]
TRUTH = np.column_stack([EDGES[:-1], EDGES[1:]])[KEPT]


def shots():
    rng = np.random.default_rng(0)
    return np.repeat(rng.normal(size=(8, 10)), LENGTHS, axis=0) + rng.normal(0, 0.2, (EDGES[-1], 10))


def smooth_noise(seed, n_lines):
    return gaussian_filter1d(np.random.default_rng(seed).normal(size=(EDGES[-1], n_lines)), 8, axis=0)


def spans(found):
    evidence = found.evidence()
    return to_spans(np.where(evidence.any(axis=1), evidence.argmax(axis=1), -1), evidence.shape[1])


def test_the_sums_are_those_over_every_division():
    rng = np.random.default_rng(0)
    stretches, gap, *own = rng.normal(size=(4, 6, 6))
    for table in (stretches, gap):
        table[np.tril_indices(6)] = -1e9
    total = 0.0
    held = np.zeros((5, 2))
    for inner in product([False, True], repeat=4):
        parts = list(pairwise([0, *(1 + np.flatnonzero(inner)), 5]))
        for lines in combinations(parts, 2):
            logs = [gap[part] for part in parts if part not in lines]
            weight = np.exp(sum(logs) + sum(stretches[part] + own[n][part] for n, part in enumerate(lines)))
            total += weight
            for n, part in enumerate(lines):
                held[slice(*part), n] += weight
    log_total, chances = outlines._sum_divisions(stretches, own.__getitem__, outlines._runs(gap), 2)
    assert log_total == pytest.approx(np.log(total))
    assert chances == pytest.approx(held / total)


@pytest.mark.parametrize("seed", [None, 0, 1, 2])
def test_as_many_lines_as_shots_take_one_each_whatever_useless_scores_say(seed):
    scores = None if seed is None else smooth_noise(seed, 8)
    assert spans(outline(shots(), 8, scores))[:, 1].tolist() == EDGES[1:].tolist()


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_scores_at_any_scale_tell_which_shots_the_script_leaves_out(scale):
    scores = scale * (7 + np.repeat(np.eye(8)[:, KEPT], LENGTHS, axis=0) + smooth_noise(0, 6))
    read = outline(shots(), 6, scores)
    assert np.array_equal(spans(read), TRUTH)
    assert read.confidence(*TRUTH.T).min() > 0.8 > outline(shots(), 6).confidence(*TRUTH.T).mean()


def test_known_times_hold_and_move_their_neighbours():
    times = np.full((6, 2), np.nan)
    times[[1, 3, 4]] = TRUTH[[1, 3, 4]]
    assert np.array_equal(spans(outline(shots(), 6, times=times))[1:], TRUTH[1:])


def test_without_gaps_every_frame_has_a_line():
    assert outline(shots(), 3, gaps=False).chances.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(("n_frames", "n_lines"), [(1, 1), (2, 2), (3, 1), (40, 4)])
def test_frames_that_never_change_are_shared_evenly(n_frames, n_lines):
    lengths = outline(np.ones((n_frames, 3)), n_lines).evidence().sum(axis=0)
    assert lengths == pytest.approx([n_frames / n_lines] * n_lines, abs=1)


def test_a_long_script_gets_no_outline():
    assert outline(shots(), 101) is None


def test_the_aligner_follows_an_outline_of_lines_that_happen_once():
    evidence = np.repeat(np.eye(8)[:, KEPT], LENGTHS, axis=0)
    (found,) = Aligner().fit([(shots(), list("abcdef"))], evidence=[evidence]).alignments_
    assert np.array_equal(np.column_stack([found.start, found.stop]), TRUTH)
