from fractions import Fraction

import av
import cv2
import numpy as np
import pytest


@pytest.fixture
def write_video(tmp_path):
    """Write RGB images to a file: at a constant ``rate``, or at ``times`` in seconds."""

    def write(
        name,
        images,
        *,
        rate=25,
        times=None,
        codec="libx264",
        encoder=None,
        rotation=0,
        mirrored=False,
        sound=0,
        **muxer,
    ):
        path = tmp_path / name
        with av.open(str(path), "w", options=muxer) as container:
            height, width, _ = images[0].shape
            stream = container.add_stream(codec, rate=rate, width=width, height=height, options=encoder)
            tick = 1 / Fraction(rate)
            if rotation or mirrored:
                stream.set_display_rotation(rotation, hflip=mirrored)
            if sound:
                audio = container.add_stream("aac", rate=8000, layout="mono")
                silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), "f4"), "fltp", "mono")
                silence.sample_rate, silence.pts = 8000, 0
                container.mux(audio.encode(silence) + audio.encode())
            for index, image in enumerate(images):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
                frame.pts, frame.time_base = index if times is None else round(times[index] / tick), tick
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path

    return write


@pytest.fixture
def pan():
    """Images of a random texture that moves by (dx, dy) pixels each time."""

    def images(count, dx=1, dy=0, size=(64, 48)):
        texture = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 16, 3), dtype=np.uint8), size)
        return [np.roll(texture, (index * dy, index * dx), axis=(0, 1)) for index in range(count)]

    return images


@pytest.fixture
def plain():
    """Images of one grey level."""
    return lambda count, level: [np.full((48, 64, 3), level, np.uint8)] * count
