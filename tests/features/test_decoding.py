import re
import wave
from fractions import Fraction

import numpy as np
import pytest

from pystruct_align.features import probe
from pystruct_align.features.decoding import read_pictures


def read(path, interval=0.001, **options):
    return list(read_pictures(path, interval=interval, area=64 * 48, **options))


def first_bright(pictures):
    return next(picture.start for picture in pictures if picture.image.mean() > 128)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("my clip.v2.MP4", "libx264"),
        ("take:2 é 100%d.mov", "libx264"),
        ("a.mkv", "libx264"),
        ("a.ts", "libx264"),
        ("a.flv", "libx264"),
        ("a.webm", "libvpx-vp9"),
        ("a.avi", "mpeg4"),
        ("a.mpg", "mpeg2video"),
    ],
)
def test_times_in_every_container(write_video, plain, name, codec):
    path = write_video(name, plain(30, 0) + plain(20, 255), codec=codec)
    pictures = read(path)
    assert probe(path) == pytest.approx((2, 64, 48), abs=0.05)
    assert [picture.start for picture in pictures] == pytest.approx(np.arange(50) / 25)
    assert pictures[-1].stop == pytest.approx(2)
    assert first_bright(pictures) == pytest.approx(1.2)


def test_reordered_frames_in_avi_keep_their_order(write_video, pan):
    pictures = read(write_video("a.avi", pan(50)))
    assert np.diff([picture.start for picture in pictures]) == pytest.approx([0.04] * 49)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_variable_frame_rate(write_video, plain, name):
    times = [*np.arange(25) / 25, *range(1, 6), *(6 + np.arange(25) / 25)]
    path = write_video(name, plain(28, 0) + plain(27, 255), times=times)
    assert first_bright(read(path)) == pytest.approx(4)
    assert probe(path).duration == pytest.approx(7, abs=0.1)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_times_count_from_the_start_of_the_file(write_video, plain, name):
    path = write_video(name, plain(30, 0) + plain(20, 255), times=100 + np.arange(50) / 25)
    assert first_bright(read(path)) == pytest.approx(1.2)
    assert probe(path).duration == pytest.approx(2, abs=0.05)


def test_ntsc_times_do_not_drift(write_video, plain):
    rate = Fraction(30000, 1001)
    times = [index / rate for index in (0, 1, 2, 107999, 108000, 108001)]
    path = write_video("a.mov", plain(4, 0) + plain(2, 255), rate=rate, times=times, codec="mpeg4")
    assert first_bright(read(path)) == pytest.approx(3603.6, abs=1e-6)


def test_thinning_and_seeking(write_video, plain):
    path = write_video("a.mp4", plain(50, 0))
    pictures = read(path, interval=0.19, start=1.01)
    assert [picture.start for picture in pictures] == pytest.approx([1, 1.2, 1.4, 1.6, 1.8])
    assert [picture.stop for picture in pictures] == pytest.approx([1.2, 1.4, 1.6, 1.8, 2])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_rotated_and_mirrored_video_is_turned_upright(write_video, pan, turns, mirrored):
    upright = pan(3)
    # A player turns the stored picture counter-clockwise, and then mirrors it.
    stored = [np.rot90(np.fliplr(image) if mirrored else image, -turns) for image in upright]
    path = write_video("a.mp4", stored, rotation=90 * turns, mirrored=mirrored)
    assert np.abs(read(path)[0].image.astype(int) - upright[0]).mean() < 15


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_longer_sound_is_not_truncation(write_video, plain, name):
    assert probe(write_video(name, plain(25, 0), sound=5)).duration == pytest.approx(1, abs=0.15)


def test_file_without_a_declared_duration(write_video, plain):
    assert probe(write_video("a.mkv", plain(50, 0), live="1")).duration == pytest.approx(2)


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mp4", {}), ("a.mkv", {}), ("a.avi", {})]
)
def test_truncated_file_is_refused(write_video, pan, name, options):
    path = write_video(name, pan(200), codec="mpeg4", **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match=f"{name}: .*(cut short|not a readable video)"):
        probe(path)


def test_damage_in_the_middle_is_refused(write_video, pan):
    path = write_video("a.mp4", pan(400), movflags="faststart")
    content = bytearray(path.read_bytes())
    content[len(content) * 5 // 10 : len(content) * 9 // 10] = bytes(
        len(content) * 9 // 10 - len(content) // 2
    )
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"a\.mp4: .*damaged near"):
        read(path)


@pytest.mark.parametrize("content", [None, b"", b"not a video" * 100])
def test_other_files_are_refused_by_name(tmp_path, content):
    path = tmp_path / "a.mp4"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ValueError, match=re.escape(str(path))):
        probe(path)


def test_sound_alone_is_refused(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(16000))
    with pytest.raises(ValueError, match="no video track"):
        probe(tmp_path / "a.wav")


def test_large_video_passes_over_frames_only_where_they_are_dense(write_video):
    times = np.r_[np.arange(25) / 25, 1:9]
    path = write_video(
        "a.mp4", [np.full((480, 640, 3), 100 + index, "u1") for index in range(33)], times=times
    )
    every, thinned = read(path), read(path, interval=0.075)
    assert [picture.start for picture in every] == pytest.approx(times)
    assert [picture.start for picture in thinned[-7:]] == pytest.approx(times[-7:])
    assert max(picture.stop - picture.start for picture in thinned if picture.start < 0.9) < 0.25
    images = {picture.start: picture.image for picture in every}
    assert all(np.array_equal(picture.image, images[picture.start]) for picture in thinned)
