import json
import multiprocessing
import os
import resource
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from threading import Event

import cv2
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from pystruct_align.features import (
    TRANSFORMERS,
    DenseTrajectories,
    MotionHistograms,
    decoding,
    motion,
    video,
    video_transformer,
)
from pystruct_align.features.flow import gradient, polar


class Brightness(video.VideoTransformer):
    _interval, _area = 0.001, 64 * 48

    def _describe(self, pictures):
        return ((start, stop, np.array([image.mean() / 255])) for start, stop, image in pictures)


def rows(transformer, path, **options):
    return np.asarray(transformer.transform([path], **options)[0].frames)


def forbid_decoding(monkeypatch):
    monkeypatch.setattr(decoding, "open_video", lambda _: pytest.fail("decoded again"))


def nearest_mean_accuracy(train, test):
    """``train`` and ``test`` hold the rows of each class."""
    means = np.array([part.mean(axis=0) for part in train])
    distances = [np.linalg.norm(part[:, None] - means, axis=2) for part in test]
    return np.mean([np.mean(distance.argmin(axis=1) == label) for label, distance in enumerate(distances)])


@pytest.mark.parametrize(("window", "step"), [(None, 0.2), (1.0, 0.25), (0.1, 0.5), (0.01, 0.01), (9, 9)])
def test_rows_are_time_averages_over_centred_windows(write_video, plain, window, step):
    times = [*np.arange(25) / 25, 1, 2, *(3 + np.arange(25) / 25)]
    path = write_video("a.mkv", plain(26, 0) + plain(26, 255), times=times)
    (frames, edges), *_ = Brightness(window=window, step=step).transform([path])
    assert (edges[0], edges[-1], len(edges)) == (0, pytest.approx(4), len(frames) + 1)
    centres, half = (edges[:-1] + edges[1:]) / 2, (window or 2 * step) / 2
    left, right = np.maximum(centres - half, 0), np.minimum(centres + half, 4)
    assert frames[:, 0] == pytest.approx(np.clip((right - 2) / (right - left), 0, 1), abs=0.01)


def test_one_frame_gives_one_row(write_video, pan):
    (frames, edges), *_ = video_transformer().transform([write_video("a.mp4", pan(1))])
    assert len(frames) == 1 and np.isfinite(frames).all()
    assert edges == pytest.approx([0, 0.04])


@pytest.mark.parametrize("transformer", [MotionHistograms(), DenseTrajectories(n_words=20)], ids=repr)
def test_directions_of_motion_are_told_apart(write_video, pan, transformer):
    moves = [(1, 0), (-1, 0), (0, 1)]
    paths = [write_video(f"{index}.mp4", pan(36, *move)) for index, move in enumerate(moves)]
    parts = [features.frames[2:5] for features in transformer.fit_transform(paths)]
    assert nearest_mean_accuracy([part[:1] for part in parts], [part[2:] for part in parts]) == 1


def test_default_features_hardly_depend_on_frame_rate_or_size(write_video, pan):
    slow, same, fast = (
        rows(video_transformer(), path).mean(axis=0)
        for path in (
            write_video("slow.mp4", pan(20, 1), rate=10),
            write_video("same.mp4", pan(60, 1, size=(192, 144)), rate=30),
            write_video("fast.mp4", pan(20, 3), rate=10),
        )
    )
    assert np.linalg.norm(slow - same) < np.linalg.norm(slow - fast) / 2


def test_histograms_equal_plain_numpy(pan):
    """Saved models rely on these very columns."""
    (image,) = pan(1)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    velocity = np.random.default_rng(0).normal(3, 50, (48, 64, 2)).astype(np.float32)

    def centred(values):
        return values - np.float32(np.median(values[::4, ::4]))

    def histogram(bins, n_bins, weights):
        return np.bincount(bins.ravel(), weights.ravel(), n_bins) / grey.size

    u, v = cv2.split(velocity)
    _, red, blue = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb))
    contrast, edge = polar(*gradient(grey))
    speed, heading = polar(centred(u), centred(v))
    saturation, hue = polar(centred(red), centred(blue))
    cell = (np.arange(48) // 16)[:, None] * 3 + np.arange(64) * 3 // 64
    moving = contrast / 255 * (speed > 4)
    activity = moving * np.minimum(speed / 32, 1)
    camera = np.median(velocity[::4, ::4], axis=(0, 1))
    expected = [
        histogram(np.log2(np.clip(speed / 4, 1, 32)).astype(int) * 8 + heading, 48, moving),
        *(histogram(way, 8, change) / 32 for change, way in (polar(*gradient(u)), polar(*gradient(v)))),
        histogram(cell, 9, activity),
        histogram(edge, 8, activity),
        histogram(hue, 8, activity * saturation) / 64,
        np.maximum([*camera, *-camera], 0) / 10_000,
        histogram(cell * 4 + edge % 4, 36, contrast / 255),
        histogram(hue, 8, saturation) / 255,
    ]
    assert motion._histograms(image, grey, velocity)[:-27] == pytest.approx(
        np.concatenate(expected), rel=1e-4
    )


def test_trajectories_are_hellinger_histograms_centred_on_the_motion(write_video, pan, tmp_path, monkeypatch):
    moving = pan(25)
    path = write_video("a.mp4", moving[:1] * 25 + moving + moving[-1:] * 25)
    fitted = DenseTrajectories(n_words=10, window=0.2, cache=tmp_path / "cache").fit([path])
    frames = rows(fitted, path)
    active = np.flatnonzero(frames.any(axis=1))
    assert active.mean() == pytest.approx(7, abs=1) and len(active) < 10
    assert (frames[active].reshape(-1, 4, 10) ** 2).sum(axis=2) == pytest.approx(1, abs=1e-5)

    restored = TRANSFORMERS["DenseTrajectories"].from_state(fitted.get_state())
    assert restored.cache is None
    assert np.array_equal(rows(restored, path), frames)
    restored.set_params(cache=fitted.cache).vocabulary_ = fitted.vocabulary_[::-1]
    assert not np.array_equal(rows(restored, path), frames)
    forbid_decoding(monkeypatch)
    assert np.array_equal(rows(clone(fitted).fit([path]), path), frames)


def test_trajectories_need_a_fit_and_motion(write_video, plain):
    path = write_video("a.mp4", plain(20, 0))
    with pytest.raises(NotFittedError):
        DenseTrajectories().transform([path])
    with pytest.raises(ValueError, match="Nothing moves"):
        DenseTrajectories().fit([path])


def test_cache_serves_the_same_rows_without_decoding(write_video, pan, tmp_path, monkeypatch):
    path = write_video("a.mp4", pan(25))
    expected = rows(video_transformer(), path)
    cached = video_transformer(cache=tmp_path / "cache")
    assert np.array_equal(rows(cached, path), expected)
    forbid_decoding(monkeypatch)
    restored = MotionHistograms.from_state(json.loads(json.dumps(cached.get_state())))
    assert np.array_equal(rows(restored.set_params(cache=cached.cache), path), expected)


def test_cache_notices_new_content_new_settings_and_damage(write_video, plain, tmp_path):
    transformer = Brightness(cache=tmp_path / "cache")
    path = write_video("a.avi", plain(25, 0), codec="rawvideo")
    before = path.stat()
    assert rows(transformer, path).max() < 0.1
    write_video("a.avi", plain(25, 255), codec="rawvideo")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert rows(transformer, path).min() > 0.9
    assert len(rows(transformer.set_params(step=0.5), path)) == 2
    for file in transformer.cache.iterdir():
        file.write_bytes(file.read_bytes()[:-1])
    assert len(rows(transformer, path)) == 2


@pytest.mark.parametrize("transformer", [MotionHistograms(), DenseTrajectories(n_words=10)], ids=repr)
def test_half_zeroed_cache_entries_are_made_again(write_video, pan, tmp_path, transformer):
    path = write_video("a.mp4", pan(25))
    transformer = clone(transformer).set_params(cache=tmp_path / "cache")
    expected = rows(transformer.fit([path]), path).copy()
    for file in transformer.cache.iterdir():
        content = file.read_bytes()
        file.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    assert np.array_equal(rows(transformer.fit([path]), path), expected)


def test_a_cache_without_room_is_named_and_left_clean(write_video, pan, tmp_path):
    path = write_video("a.mp4", pan(50))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="choose another cache") as refusal:
            rows(MotionHistograms(cache=tmp_path / "cache"), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert refusal.value.filename == str(tmp_path / "cache")
    assert not list((tmp_path / "cache").iterdir())


def test_interrupt_stops_the_work_and_leaves_only_whole_files(write_video, plain, tmp_path):
    paths = [write_video("short.mp4", plain(5, 0)), write_video("long.mp4", plain(400, 0))]
    seen, under_way = [], Event()

    class Slow(Brightness):
        def _describe(self, pictures):
            for span in super()._describe(pictures):
                seen.append(span)
                if len(seen) > 30:
                    under_way.set()
                    Event().wait(0.02)
                yield span

    def interrupt(seconds):
        if under_way.is_set():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Slow(cache=tmp_path / "cache").transform(paths, progress=interrupt)
    assert len(seen) < 400
    assert sorted(np.load(file).shape for file in (tmp_path / "cache").iterdir()) == [(1, 1), (2,)]


def test_threads_and_processes_agree_and_report_progress(write_video, pan, tmp_path):
    paths = [write_video("a.mp4", pan(25)), write_video("b.mp4", pan(50, 0, 1))]
    expected = video_transformer().transform(paths)
    for index, pool in enumerate(
        [ThreadPoolExecutor(2), ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))]
    ):
        reports = []
        with pool:
            found = video_transformer(cache=tmp_path / str(index)).transform(paths, pool, reports.append)
        assert all(np.array_equal(a.frames, b.frames) for a, b in zip(found, expected, strict=True))
        assert sum(reports) == pytest.approx(3)


def test_memory_does_not_grow_with_length(write_video, plain, tmp_path):
    def peak(count):
        path = write_video(f"{count}.mp4", plain(count, 0))
        tracemalloc.start()
        Brightness(cache=tmp_path / "cache").transform([path])
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(500) - peak(50) < 20 * 64 * 48 * 3


@pytest.mark.parametrize(
    "options", [{"name": "sift"}, {"name": "model:"}, {"step": 0}, {"window": -1}, {"step": float("nan")}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(ValueError, match=r"Unknown video features|parameter of MotionHistograms must be"):
        video_transformer(**options)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "n_features"), [("facebook/dinov2-small", 384), ("microsoft/resnet-50", 2048)]
)
def test_image_models_tell_scenes_apart(write_video, pan, plain, name, n_features):
    path = write_video("a.mp4", pan(40) + plain(40, 128))
    transformer = video_transformer(f"model:{name}")
    transformer.check_installed()
    frames = rows(transformer, path)
    assert frames.shape == (16, n_features)
    assert nearest_mean_accuracy([frames[:2], frames[-2:]], [frames[3:6], frames[10:13]]) == 1


@pytest.mark.heavy
def test_bad_model_or_device_is_named(tmp_path):
    with pytest.raises(ValueError, match="Cannot load the model"):
        video_transformer(f"model:{tmp_path}").check_installed()
    with pytest.raises(ValueError, match="device 'abacus'"):
        video_transformer("model:facebook/dinov2-small", device="abacus").check_installed()


@pytest.mark.parametrize(
    ("transformer", "name"),
    [(DenseTrajectories(n_words=0), "n_words"), (MotionHistograms(sound="no"), "sound")],
)
def test_bad_parameters_are_refused_before_any_file_is_read(transformer, name):
    with pytest.raises(ValueError, match=f"'{name}' parameter"):
        transformer.fit_transform(["missing.mp4"])


def test_too_many_rows_are_refused(write_video, plain):
    path = write_video("a.mkv", plain(2, 0), times=[0, 3600])
    with pytest.raises(ValueError, match=r"a\.mkv: .*longer step"):
        video_transformer(step=0.001).transform([path])
