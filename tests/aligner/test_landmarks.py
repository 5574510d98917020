"""Edges that are moved to where the known times put them."""

import numpy as np
import pytest

from pystruct_align import Aligner
from pystruct_align.aligner.config import Config
from pystruct_align.io import load_model, save_model
from pystruct_align.metrics import frame_accuracy
from pystruct_align.streams import to_spans


def clicked(X, Y):
    """Each line starts at a click, which comes up to four frames after its look does."""
    rng = np.random.default_rng(0)
    new_X, all_spans = [], []
    for (frames, items), y in zip(X, Y, strict=True):
        spans = to_spans(y, len(items))
        spans[:, 0] += rng.integers(0, 5, len(items))
        clicks = np.isin(np.arange(len(y)), spans[:, 0])
        new_X.append((np.column_stack([frames, clicks + 0.1 * rng.normal(size=len(y))]), items))
        all_spans.append(spans)
    return new_X, all_spans


def exact_starts(aligner, X, spans):
    return np.mean([found.start == own[:, 0] for found, own in zip(aligner.align(X), spans, strict=True)])


@pytest.mark.parametrize("stops", [1, np.nan])
def test_starts_go_to_the_landmark_that_the_times_follow(streams, monkeypatch, tmp_path, stops):
    X, spans = clicked(*streams(n_streams=40, length=24))
    known = [own * [1, stops] for own in spans[:30]]
    save_model(tmp_path / "m", Aligner().fit(X[:30], known))
    monkeypatch.setattr(Aligner, "_config", Config(landmark_items=0))
    without = exact_starts(Aligner().fit(X[:30], known), X[30:], spans[30:])
    assert exact_starts(load_model(tmp_path / "m").aligner, X[30:], spans[30:]) > 0.85 > 0.6 > without


@pytest.mark.parametrize("n_timed", [1, 6, 48])
def test_sharp_edges_stay_on_their_frames(streams, n_timed):
    X, Y = streams(length=150, gap=50, noise=0.3)
    known = np.array([to_spans(y, 6) for y in Y])
    known.reshape(-1, 2)[n_timed:] = np.nan
    assert frame_accuracy(Y, Aligner().fit(X, list(known)).labels_) > 0.997


def test_a_label_without_an_example_and_a_missing_line_keep_their_places(streams):
    X, Y = streams(length=24, noise=0.5)
    aligner = Aligner(allow_missing=True).fit(X, [Y[0]] + [None] * 15)
    assert set(X[0][1]) != set(range(6))
    assert frame_accuracy(Y, aligner.labels_) > 0.98
    frames, items = X[1]
    [found] = aligner.align([(frames, np.insert(items, 3, np.setdiff1d(range(6), items[2:4])[0]))])
    np.testing.assert_allclose(found.start, np.insert(to_spans(Y[1], 6)[:, 0], 3, np.nan), atol=1)


@pytest.mark.parametrize("margin", [1, 2])
def test_an_edge_near_the_end_of_a_recording_is_not_drawn_there(streams, margin):
    X, Y = streams(length=24, noise=0.3)
    spans = np.array([to_spans(y, 6) for y in Y])
    aligner = Aligner().fit(X, list(spans[:1] * [1, np.nan]) + [None] * 15)
    stops = spans[:, -1, 1].astype(int)
    roomy = [n for n, y in enumerate(Y) if len(y) >= stops[n] + margin]
    found = aligner.align([(X[n][0][: stops[n] + margin], X[n][1]) for n in roomy])
    assert set([own.stop[-1] for own in found] - stops[roomy]) <= {-1, 0}
