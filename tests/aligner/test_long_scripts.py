"""Scripts that stray far from the diagonal, and of which only the ends are searched."""

import numpy as np
import pytest

from pystruct_align import Aligner
from pystruct_align.aligner.config import Config
from pystruct_align.aligner.paths import Paths, Rules
from pystruct_align.aligner.sample import shortened
from pystruct_align.metrics import jaccard_score
from pystruct_align.streams import check_streams, to_spans, with_evidence


def test_a_script_is_found_far_outside_the_first_band(fitted, streams):
    [(slow, first)], [y] = streams(n_streams=1, n_items=600, length=20, gap=8, seed=1)
    [(quick, second)], [z] = streams(n_streams=1, n_items=600, length=8, gap=3, seed=2)
    X = [(np.vstack([slow, quick]), np.append(first, second))]
    assert fitted[0].score(X, [np.append(y, np.where(z < 0, -1, z + 600))]) > 0.9


@pytest.mark.parametrize("timed", [[], [3, 150, 290]])
def test_a_model_from_the_ends_aligns_the_whole(streams, monkeypatch, timed):
    monkeypatch.setattr(Aligner, "_config", Config(longest_script=120, generations=0))
    X, Y = streams(n_streams=1, n_items=300)
    times = np.full((300, 2), np.nan)
    times[timed] = to_spans(Y[0], 300)[timed]
    assert jaccard_score(Y, Aligner().fit(X, [times]).labels_) > 0.93


@pytest.mark.parametrize("background", ["optional", "required", "none"])
def test_the_ends_keep_their_own_frames_times_and_evidence(background):
    times = np.full((20, 2), np.nan)
    times[[1, 18]] = [50, 55], [92, 95]
    frames = np.arange(100.0)[:, None]
    evidence = 100 * frames + np.arange(20)
    streams = check_streams([(frames, list(range(20)))], [times], background=background)
    rules = Rules(max_duration=60)
    head, tail = shortened(with_evidence(streams, [evidence]), rules, 8)
    assert (head.items, tail.items) == ((0, 1, 2, 3), (16, 17, 18, 19))
    assert head.frames[head.times[1].astype(int), 0].tolist() == [50, 55]
    assert tail.frames[tail.times[2].astype(int), 0].tolist() == [92, 95]
    for end in (head, tail):
        np.testing.assert_array_equal(end.evidence, 100 * end.frames + end.items)
        assert Paths.in_frames(end, rules).latest[-1] == end.n_frames
