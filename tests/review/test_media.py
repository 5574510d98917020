from fractions import Fraction
from io import BytesIO

import av
import numpy as np
import pytest
from matplotlib.image import imread

from pystruct_align.io import Cue, format_page
from pystruct_align.review import Playable, spectrogram

# The name, the codec, the second at which the file's clock starts, and whether browsers need a copy.
VIDEOS = [
    ("plain.mp4", "libx264", 0, False),
    ("plain.webm", "libvpx", 0, False),
    ("late.mp4", "libx264", 5, True),
    ("late.webm", "libvpx", 5, True),
    ("old.avi", "mpeg4", 0, True),
    ("broadcast.ts", "libx264", 100, True),
    ("disc.mpg", "mpeg2video", 0, True),
]


def write_counter(path, codec, origin):
    """Two seconds in which frame n has the shade 5 n."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, width=64, height=48)
        for index in range(50):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 5 * index, "u1"))
            frame.pts, frame.time_base = 25 * origin + index, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_beep(path, codec):
    """Two seconds, with 2 kHz from 1 s on."""
    times = np.arange(32_000) / 16_000
    samples = (9000 * np.sin(2 * np.pi * 2000 * times) * (times >= 1)).astype("i2")
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
        frame.sample_rate = 16_000
        container.mux(stream.encode(frame) + stream.encode())


@pytest.mark.parametrize(("name", "codec", "origin", "needs_copy"), VIDEOS)
def test_a_copy_is_made_only_if_needed_and_starts_at_zero(tmp_path, name, codec, origin, needs_copy):
    write_counter(tmp_path / name, codec, origin)
    path = Playable(tmp_path / name, tmp_path / "copies").make()
    assert (path != tmp_path / name) == needs_copy
    with av.open(str(path)) as container:
        shown = [(frame.time, frame.to_ndarray(format="rgb24").mean()) for frame in container.decode(video=0)]
    assert [time for time, _ in shown] == pytest.approx(np.arange(50) / 25, abs=0.001)
    assert [shade for _, shade in shown] == pytest.approx(5 * np.arange(50), abs=6)  # twice lossy


@pytest.mark.parametrize(("name", "codec"), [("a.aiff", "pcm_s16be"), ("a.mp3", "mp3"), ("a.flac", "flac")])
def test_sound_keeps_its_place_in_the_copy_and_the_spectrogram(tmp_path, name, codec):
    write_beep(tmp_path / name, codec)
    # Some releases of FFmpeg write too short a delay into an MP3 file, so ask the file where its beep is.
    with av.open(str(tmp_path / name)) as container:
        samples = np.abs(np.hstack([frame.to_ndarray()[0] for frame in container.decode(audio=0)]))
    expected = np.argmax(samples > samples.max() / 3) / 16_000
    with av.open(str(Playable(tmp_path / name, tmp_path).make())) as container:
        loud = (frame for frame in container.decode(audio=0) if np.abs(frame.to_ndarray()).max() > 0.1)
        frame = next(loud)
    onset = frame.time + np.argmax(np.abs(frame.to_ndarray()[0]) > 0.1) / frame.sample_rate
    assert onset == pytest.approx(expected, abs=0.005)
    ink = spectrogram(tmp_path / name).picture(0, 2, 100)
    assert 1 - ink[:, 75].argmax() / len(ink) == pytest.approx(2000 / 8000, abs=0.02)
    assert np.argmax(ink.max(axis=0) > 200) == pytest.approx(50 * expected, abs=1)


@pytest.mark.heavy
def test_the_browser_shows_the_frame_at_which_a_line_starts(tmp_path, browser):
    from selenium.webdriver.support.wait import WebDriverWait

    recordings = []
    for name, codec, origin, _ in VIDEOS:
        write_counter(tmp_path / name, codec, origin)
        path = Playable(tmp_path / name, tmp_path / "copies").make()
        recordings.append((name, path, 2.0, [Cue("from frame 30", 1.2, 1.6)]))
    (tmp_path / "page.html").write_text(format_page(recordings, tmp_path), "utf-8")
    browser.get((tmp_path / "page.html").as_uri())
    video = browser.find_element("css selector", "video")

    def shows_frame_30(_):
        picture = imread(BytesIO(video.screenshot_as_png))
        shade = 255 * picture[len(picture) // 2, picture.shape[1] // 2, 1]
        return video.get_property("readyState") >= 2 and abs(shade - 150) < 4

    for entry in browser.find_elements("css selector", "#recordings li"):
        entry.click()
        WebDriverWait(browser, 10, 0.05).until(lambda _: video.get_property("readyState") >= 2)
        assert WebDriverWait(browser, 10, 0.05).until(shows_frame_30, entry.text)
