from unittest.mock import Mock

import numpy as np
import pytest

from pystruct_align.features import MotionHistograms, read_pictures
from pystruct_align.features.pieces import blend, split_into_pieces
from pystruct_align.features.windows import Grid, Spans, window_means


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize(("step", "window"), [(0.1, 0.2), (0.25, 3), (0.5, 0.1)])
def test_means_are_those_of_the_milliseconds_within_a_shot_whatever_the_blocks(size, step, window):
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 90, 200)
    edges = np.append(0, np.cumsum(lengths)) / 1000
    vectors = rng.normal(size=(200, 2))
    cuts = edges[[50, 120]]
    blocks = []
    for first in range(0, 200, size):
        own = edges[first : first + size + 1]
        blocks.append(Spans(own, vectors[first : first + size], [cut for cut in cuts if cut in own[:-1]]))
    grid = Grid(edges[-1], step)
    found = np.concatenate(list(window_means(blocks, grid, window)))

    assert set(cuts) <= set(grid.edges)
    assert np.diff(grid.edges).min() >= step / 2
    fine = np.repeat(vectors, 4 * lengths, axis=0)
    times = (np.arange(len(fine)) + 0.5) / 4000
    for row, centre in zip(found, (grid.edges[:-1] + grid.edges[1:]) / 2, strict=True):
        same_shot = np.searchsorted(cuts, times) == np.searchsorted(cuts, centre)
        assert row == pytest.approx(fine[same_shot & (abs(times - centre) < window / 2)].mean(axis=0))


@pytest.mark.parametrize(
    ("size", "among_b_frames"), [((64, 48), False), ((640, 480), False), ((640, 480), True)]
)
def test_a_row_begins_at_the_very_frame_of_a_cut(write_video, pan, monkeypatch, size, among_b_frames):
    moving = pan(83, size=size)
    images = moving[:27] + [255 - image for image in moving[27:56]] + moving[56:]
    encoder = {"preset": "veryfast", "x264-params": "scenecut=0:b-adapt=0" if among_b_frames else ""}
    path = write_video("a.mp4", images, encoder=encoder)
    monkeypatch.setattr("pystruct_align.features.cuts.read_pictures", reread := Mock(wraps=read_pictures))
    ((frames, edges),) = MotionHistograms().transform([path])
    assert reread.called == among_b_frames
    off_the_grid = [edge for edge in edges[:-1] if abs(edge / 0.2 - round(edge / 0.2)) > 1e-6]
    assert off_the_grid == pytest.approx([27 / 25, 56 / 25])
    changes = np.linalg.norm(np.diff(frames[:, -27:], axis=0), axis=1)
    assert sorted(edges[1:-1][np.argsort(changes)[-2:]]) == off_the_grid


def test_the_step_follows_the_script_down_to_one_frame(write_video, pan):
    path = write_video("a.mp4", pan(500))
    steps = [MotionHistograms().adapt([path], [["line"] * n]).step for n in (1, 6, 40)]
    assert steps == pytest.approx([0.16, 0.08, 0.04])


def test_pieces_are_the_stretches_that_look_alike_and_no_more_than_allowed():
    looks = np.repeat([[0.0], [0.5], [0.55], [0.0]], [10, 20, 5, 15], axis=0)
    grid = Grid(10, 0.2)
    assert split_into_pieces(looks, grid, 8).tolist() == [0, 10, 30, 35, 50]
    assert split_into_pieces(looks, grid, 3).tolist() == [0, 10, 35, 50]
    grid.cut(6.0)
    assert split_into_pieces(looks, grid, 2).tolist() == [0, 30, 50]


def test_rows_mix_the_pictures_around_them_by_their_looks_but_not_across_a_cut():
    looks = np.array([[0.0], [0.0], [0.1], [0.7], [1.0], [1.2], [3.0], [5.0]])
    grid = Grid(8, 1)
    grid.cut(6.0)
    shares = blend(looks, grid, np.array([0, 3, 6, 8]), np.array([1, 4, 7]))
    assert shares @ looks[[1, 4, 7], 0] == pytest.approx([0, 0, 0.1, 0.7, 1, 1, 5, 5])
