"""Known times, limits on durations, scripts that don't match, and confidence."""

import copy

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pystruct_align import Aligner
from pystruct_align.aligner.config import Config
from pystruct_align.metrics import jaccard_score, span_scores
from pystruct_align.streams import to_spans


def spans_of(alignment):
    return np.column_stack([alignment.start, alignment.stop])


def test_time_stamps_decide_what_the_data_leaves_open(streams):
    # The timed streams say that an item is only the first half of what looks like it.
    X, Y = streams(n_streams=24, length=20)
    halves = [np.floor(to_spans(y, 6) @ [[1, 0.5], [0, 0.5]]) for y in Y]
    X = [(np.column_stack([x[0], 0 * y]), x[1]) for x, y in zip(X, Y, strict=True)]
    for (frames, _), spans in zip(X, halves, strict=True):
        for start, stop in spans.astype(int):
            frames[start:stop, -1] = 1
    given = [None if index % 2 else spans for index, spans in enumerate(halves)]
    timed, untimed = (Aligner().fit(X, times).score(X[1::2], halves[1::2]) for times in (given, None))
    assert timed > 0.8 > untimed


@pytest.mark.parametrize("length", [4, 100])
@pytest.mark.parametrize("allow_missing", [False, True])
def test_known_times_come_back_unchanged_even_if_wrong(streams, length, allow_missing):
    X, _ = streams(length=length, n_streams=8)
    rng = np.random.default_rng(0)
    given = [np.sort(rng.choice(len(x[0]), 12, replace=False)).reshape(6, 2).astype(float) for x in X]
    for times in given:
        times[rng.random((6, 2)) < 0.5] = np.nan
    aligner = Aligner(allow_missing=allow_missing).fit(X, given)
    for alignments in (aligner.alignments_, aligner.align(X, given)):
        for times, found in zip(given, alignments, strict=True):
            known = ~np.isnan(times)
            assert (spans_of(found)[known] == times[known]).all()
            assert (found.confidence[known.all(axis=1)] == 1).all()


@pytest.mark.parametrize(("length", "least", "most"), [(12, 10, 13), (60, 47, 71), (60, 50, 50)])
def test_durations_keep_to_their_limits(streams, length, least, most):
    X, Y = streams(length=length, gap=length // 2)
    aligner = Aligner(min_duration=least, max_duration=most).fit(X)
    lengths = np.concatenate([found.stop - found.start for found in aligner.alignments_])
    assert (lengths.min(), lengths.max()) == (least, most)
    assert jaccard_score(Y, aligner.labels_) > 0.7


def test_lines_that_never_happen_are_reported(streams):
    X, Y = streams(n_streams=24, noise=0.5)
    rng = np.random.default_rng(0)
    false = [(f, np.insert(items, 3, rng.choice(np.setdiff1d(range(6), items[2:4])))) for f, items in X[:8]]
    aligner = Aligner(allow_missing=True).fit(false + X[8:])
    for found, y in zip(aligner.alignments_[:8], Y, strict=False):
        assert 3 not in found.labels
        assert np.isnan(spans_of(found)).any(axis=1).tolist() == [False] * 3 + [True] + [False] * 3
        assert found.confidence[3] == 0
        assert span_scores(to_spans(y, 6), np.delete(spans_of(found), 3, axis=0)).mean() > 0.85
    assert not np.isnan([found.start for found in aligner.alignments_[8:]]).any()
    forced = copy.copy(aligner).set_params(allow_missing=False).align(false)
    assert all(found.stop[3] > found.start[3] for found in forced)
    assert np.mean([found.confidence[3] for found in forced]) < 0.3


@pytest.mark.parametrize("filler", ["background", "zeros"])
def test_a_long_introduction_and_trailing_silence_are_background(fitted, streams, filler):
    aligner, X, Y = fitted
    quiet = np.vstack([frames[y < 0] for (frames, _), y in zip(X, Y, strict=True)])[:400] * (
        filler != "zeros"
    )
    new, truth = streams(seed=3)
    padded = [(np.vstack([quiet, frames, quiet[:200]]), items) for frames, items in new]
    assert aligner.score(padded, [np.pad(y, (400, 200), constant_values=-1) for y in truth]) > 0.85


def test_swapped_lines_get_low_confidence(fitted):
    aligner, X, _ = fitted
    distinct = [(frames, items) for frames, items in X if len(set(items[1:5])) == 4]
    trust = np.array([a.confidence for a in aligner.align([(f, s[[0, 1, 3, 2, 4, 5]]) for f, s in distinct])])
    assert trust[:, 2:4].mean() < 0.5
    assert trust[:, [0, 5]].mean() > 0.85


def test_confidence_tells_right_from_wrong(streams):
    X, Y = streams(n_streams=80, noise=3.5)
    alignments = Aligner().fit(X).alignments_
    right = (
        np.hstack([span_scores(to_spans(y, 6), spans_of(a)) for y, a in zip(Y, alignments, strict=True)])
        >= 0.5
    )
    trust = np.hstack([found.confidence for found in alignments])
    assert roc_auc_score(right, trust) > 0.7
    # Noise that is independent from frame to frame averages out, as real noise does not.
    assert right.mean() - 0.3 < trust.mean() < right.mean()


def test_windows_give_the_answer_of_the_plain_programme(fitted, streams, monkeypatch):
    aligner = fitted[0]
    X, _ = streams(n_streams=1, n_items=60, noise=2, seed=4)
    windowed = aligner.predict(X)
    agreement = []
    for margin in (10**6, 0):
        monkeypatch.setattr(Aligner, "_config", Config(margin=margin))
        agreement.append(np.mean(aligner.predict(X)[0] == windowed[0]))
    assert agreement[0] == 1 > agreement[1]
