"""The front end and the units."""

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d
from scipy.stats import skew

from pystruct_align import Aligner
from pystruct_align.aligner import units
from pystruct_align.aligner.config import Config
from pystruct_align.aligner.context import Context
from pystruct_align.aligner.frontend import FrameSpace
from pystruct_align.metrics import jaccard_score
from pystruct_align.streams import check_streams

CONFIG = Config()


def project(space, frames):
    (stream,) = check_streams([(frames, [0])])
    return space.project(stream, np.empty((len(frames), space.width), np.float32))


@pytest.fixture(scope="module")
def skewed():
    rng = np.random.default_rng(0)
    recordings = [np.exp(rng.normal(size=(300, 6))) for _ in range(12)]
    return FrameSpace.fit(check_streams([(frames, [0]) for frames in recordings]), CONFIG), recordings


def test_the_map_is_as_documented_and_evens_out_skew(skewed):
    space, recordings = skewed
    scaled = (recordings[0] - space.centre) / space.scale
    mapped = np.transpose(
        [np.interp(*own) for own in zip(scaled.T, space.knots.T, space.values.T, strict=True)]
    )
    rows = mapped @ space.matrix
    sizes = np.mean(rows**2, axis=1, keepdims=True) / space.radius**2
    found = project(space, recordings[0]).frames[:, :-1]
    np.testing.assert_allclose(found, rows * ((sizes + 0.5) / 1.5) ** (-CONFIG.compression / 2), atol=1e-4)
    assert abs(skew(found)).max() < 1 < skew(recordings[0]).min()


@pytest.mark.parametrize(("gain", "shift"), [(255, 0), (1 / 255, 0), (1, 10), (1, -4)])
def test_a_recording_that_stands_apart_is_brought_back(skewed, gain, shift):
    space, recordings = skewed
    moved = project(space, gain * recordings[0] + shift).frames
    assert np.corrcoef(moved.ravel(), project(space, recordings[0]).frames.ravel())[0, 1] > 0.97


def test_a_long_pause_is_neither_a_gain_nor_a_shift(skewed):
    space, recordings = skewed
    pause = 1 + 1e-4 * np.random.default_rng(1).normal(size=(50_000, 6))
    assert project(space, np.vstack([pause, recordings[0]])).correction == (1, 0)


def test_novelty_compares_the_means_on_either_side():
    def of_stream(rows, zoom):
        logs = []
        for reach in (zoom, 3 * zoom):
            jumps = [
                rows[t : t + reach].mean(axis=0) - rows[max(t - reach, 0) : t].mean(axis=0)
                for t in range(1, len(rows))
            ]
            change = np.sum(np.square(jumps), axis=1) + 3e-4
            logs.append(np.log(change / change.mean()))
        return np.mean(logs, axis=0)

    # The second stream has one unit, the third is shorter than its reach, and the last feature is ignored.
    rows = np.random.default_rng(0).normal(size=(25, 4)).astype(np.float32)
    found = units.novelty(rows, 3, np.array([0, 20, 21, 25]), np.array([1.0, 1.0, 2.0]))
    expected = np.hstack([0, of_stream(rows[:20, :3], 1), 0, 0, of_stream(rows[21:, :3], 2), 0])
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_held_frames_share_the_jumps_around_them():
    frames = np.array([0, 0, 4, 6, 6, 6, 16], np.float32)[:, None]
    speeds = np.array([4 / 2, 4 / 2, (4 + 2) / 2, 2, 2, 2, 10])  # The three sixes share (2 + 10) / 2.
    np.testing.assert_allclose(units.clock_rates(frames, full_speed=0.5), np.minimum(speeds / 5, 1))
    np.testing.assert_array_equal(units.clock_rates(0 * frames, full_speed=0.5), 1)


def test_units_are_subdivided_evenly_and_never_below_a_frame():
    assert units.subdivide(np.array([0, 2, 12, 13]), 3).tolist() == [0, 1, 2, 5, 9, 12, 13]


def cuts_of(frames):
    frames = frames.astype(np.float32)
    return units.cut(frames, units.clock_rates(frames, CONFIG.full_speed), 100, CONFIG)


@pytest.mark.parametrize("noise", [0, 1])
def test_idle_time_takes_few_units(noise):
    rng = np.random.default_rng(0)
    action = np.repeat(3 * rng.normal(size=(10, 8)), 40, axis=0) + rng.normal(size=(400, 8))
    cuts = cuts_of(np.vstack([action, noise * rng.normal(size=(10_000, 8))]))
    assert np.sum(cuts <= 400) > 65  # Units of equal length would leave 4.


def test_units_do_not_depend_on_the_frame_rate():
    frames = np.cumsum(np.random.default_rng(0).normal(size=(700, 5)), axis=0)
    np.testing.assert_allclose(cuts_of(np.repeat(frames, 5, axis=0)) / 5, cuts_of(frames), atol=4)


def test_a_faint_direction_among_many_features_is_kept():
    rng = np.random.default_rng(0)
    direction = rng.choice([-1, 1], 600) / np.sqrt(600)
    signal = 0.5 * np.repeat(rng.choice([-1, 1], 40), 400)
    frames = rng.normal(size=(16_000, 600)) + np.outer(signal, direction)
    space = FrameSpace.fit(check_streams([(frames, np.arange(40) % 2)]), CONFIG)
    assert np.linalg.norm(direction @ space.matrix) > 0.8


def test_the_context_is_the_slope_and_the_spread_over_three_units():
    frames = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32)
    axes = np.eye(4, 2, dtype=np.float32)
    found = Context(axes, np.zeros(4), np.ones(4)).of(frames, np.arange(0, 41, 5))
    for unit in range(1, 7):
        around = frames[5 * unit - 5 : 5 * unit + 10, :2]
        slope = around[10:].mean(axis=0) - around[:5].mean(axis=0)
        np.testing.assert_allclose(found[unit], np.append(slope, around.std(axis=0)), atol=1e-5)


def test_only_units_that_depend_on_each_other_get_a_context(fitted):
    aligner, X, Y = fitted
    smooth = Aligner().fit([(uniform_filter1d(frames, 4, axis=0), items) for frames, items in X])
    assert "context.axes" in smooth.get_state()
    assert "context.axes" not in aligner.get_state()
    assert jaccard_score(Y, smooth.labels_) > 0.8


@pytest.mark.parametrize("seed", range(5))
def test_the_nth_smallest(seed):
    values = np.exp(10 * np.random.default_rng(seed).normal(size=30)).round(2)
    assert [units._nth_smallest(values, n) for n in range(1, 31)] == sorted(values)
