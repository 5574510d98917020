"""Recordings and scripts as untidy as real ones."""

import numpy as np
import pytest

from pystruct_align import Aligner
from pystruct_align.metrics import jaccard_score, span_scores
from pystruct_align.streams import OddRecordingWarning, to_spans


@pytest.mark.parametrize("kept", [slice(6), slice(2, 8)])
def test_a_recording_may_run_on_past_its_script(streams, kept):
    X, Y = streams(n_items=8)
    shorter = [(frames, items[kept]) for frames, items in X]
    assert Aligner().fit(shorter).score(shorter, [to_spans(y, 8)[kept] for y in Y]) > 0.92


@pytest.mark.parametrize("place", [0, 6])
def test_a_title_or_a_last_word_costs_the_real_lines_nothing(streams, place):
    X, Y = streams()
    titled = [(frames, np.insert(items, place, 100 + n)) for n, (frames, items) in enumerate(X)]
    aligner = Aligner().fit(titled)
    real = [np.delete(to_spans(y, 7), place, axis=0) for y in aligner.labels_]
    assert span_scores(np.vstack([to_spans(y, 6) for y in Y]), np.vstack(real)).mean() > 0.92
    assert np.mean([found.confidence[place] for found in aligner.alignments_]) < 0.4


def test_a_constant_tail_is_background(streams):
    X, Y = streams()
    padded = [(np.pad(frames, [(0, 60), (0, 0)], constant_values=-23), items) for frames, items in X]
    assert Aligner().fit(padded).score(padded, [to_spans(y, 6) for y in Y]) > 0.93


def test_outliers_are_named_and_do_no_harm(streams):
    X, Y = streams()
    X[2][0][30] = -9999
    X[5] = (255 * X[5][0], X[5][1])
    with pytest.warns(
        OddRecordingWarning, match=r"Stream 2: .* frame 30 .* Stream 5: .* 2\d\d times"
    ) as caught:
        assert jaccard_score(Y, Aligner().fit(X).labels_) > 0.94
    assert caught.pop(OddRecordingWarning).message.indices == [2, 5]


def test_a_shifted_recording_has_all_its_lines(fitted, streams):
    aligner = Aligner.from_state(fitted[0].get_state()).set_params(allow_missing=True)
    X, Y = streams(seed=5)
    rng = np.random.default_rng(0)
    assert aligner.score([(frames + 3 * rng.normal(size=12), items) for frames, items in X], Y) > 0.92


def test_frame_rates_may_differ(streams):
    X, Y = streams()
    X = [(np.repeat(frames, 1 + n % 2 * 4, axis=0), items) for n, (frames, items) in enumerate(X)]
    Y = [np.repeat(y, 1 + n % 2 * 4) for n, y in enumerate(Y)]
    assert jaccard_score(Y, Aligner().fit(X).labels_) > 0.94


def test_a_very_long_idle_lead_costs_no_resolution(fitted, streams):
    X, Y = streams(n_streams=1, seed=6)
    known = np.vstack([frames[y < 0] for (frames, _), y in zip(*fitted[1:], strict=True)])
    idle = known.mean(axis=0) + np.random.default_rng(0).normal(size=(20_000, 12))
    (found,) = fitted[0].align([(np.vstack([idle, X[0][0]]), X[0][1])])
    np.testing.assert_allclose(found.start - 20_000, to_spans(Y[0], 6)[:, 0], atol=2)


def test_a_corpus_larger_than_the_sample_teaches_its_rare_labels(streams, monkeypatch):
    monkeypatch.setattr(Aligner, "_config", type(Aligner._config)(sample_items=60))
    X, Y = streams(n_streams=40)
    renamed = [(frames, items + 6 * (n // 8)) for n, (frames, items) in enumerate(X)]
    assert jaccard_score(Y, Aligner().fit(renamed).labels_) > 0.88


def test_the_search_follows_a_long_script_far_off_the_diagonal(fitted, streams):
    """Halfway through, the script is 300 lines ahead of the diagonal: thrice the first band's reach."""
    [(quick, first)], [early] = streams(n_streams=1, n_items=800, length=6, gap=1, noise=0.5, seed=1)
    [(slow, second)], [late] = streams(n_streams=1, n_items=200, length=24, gap=4, noise=0.5, seed=2)
    X = [(np.vstack([quick, slow]), np.append(first, second))]
    assert fitted[0].score(X, [np.append(early, np.where(late < 0, -1, late + 800))]) > 0.8
