"""Reading a video file as a stream of small, upright pictures with their times."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..extras import require
from .container import TOLERANCE, PathLike, VideoFile, damaged, open_video

# From this many pixels on, decoding is most of the work.
_LARGE = 640 * 480
_MOST_PASSED = 4  # Frames that are held at full size for a stride.


class Picture(NamedTuple):
    """An RGB image of shape (height, width, 3), and the seconds for which it stands."""

    start: float
    stop: float
    image: np.ndarray


class Frame(NamedTuple):
    """A picture as the codec gives it."""

    start: float
    stop: float
    pixels: Any  # av.VideoFrame


class Stride(NamedTuple):
    """A picture, and those that were decoded but passed over on the way to it.

    These are scaled only if they are asked for, and hold their frames at full size until then.
    """

    picture: Picture
    passed: Iterator[Picture]


def read_pictures(path: PathLike, *, interval: float, area: int, start: float = 0.0) -> Iterator[Picture]:
    """Yield pictures at least ``interval`` seconds apart, scaled to about ``area`` pixels.

    Times are those that a player shows: the container's time stamps, counted from its start.
    Each picture stops where the next starts, and the last at the end of the video.
    """
    return (stride.picture for stride in read_strides(path, interval=interval, area=area, start=start))


def read_strides(path: PathLike, *, interval: float, area: int, start: float = 0.0) -> Iterator[Stride]:
    """As :func:`read_pictures`, with what lies between them."""
    with open_video(path) as video:
        decoder = Decoder(video)
        held = None
        passed: deque[Frame] = deque(maxlen=_MOST_PASSED)
        for frame in decoder.frames(start, interval):
            if held is not None and frame.start < held.picture.start - TOLERANCE:
                raise damaged(path, f"its time stamps run backward at {decoder.end:.1f} s")
            if frame.stop <= start:
                continue
            if held is None:
                # Fixed by the first frame, since size and rotation may change in mid-stream.
                scaled = _scaler(frame.pixels, video.track, area)
            elif frame.start < held.picture.start + interval:
                passed.append(frame)
                continue
            else:
                yield _until(frame.start, held)
            held = Stride(scaled(frame), map(scaled, list(passed)))
            passed.clear()
        if held is not None:
            yield _until(decoder.end, held)


def _until(stop: float, stride: Stride) -> Stride:
    return stride._replace(picture=stride.picture._replace(stop=stop))


class Decoder:
    """Turns a file's packets into frames. ``end`` is the latest time that they have reached."""

    def __init__(self, video: VideoFile) -> None:
        self._video = video
        self.end = 0.0

    def frames(self, start: float = 0.0, interval: float = 0.0) -> Iterator[Frame]:
        """Yield the frames from the key frame before ``start``, less some that ``interval`` makes spare."""
        video = self._video
        stop = 0.0
        for pixels in self._decode(_sparing(video, _packets_from(video, start), start, interval)):
            # AVI stores only decoding times; presentation times guessed from them can be out of order.
            stamp = pixels.dts if video.format == "avi" else pixels.pts
            time = stop if stamp is None else video.seconds(stamp)
            stop = time + (float(pixels.duration * video.track.time_base) or video.period)
            self.end = max(self.end, stop)
            yield Frame(time, stop, pixels)

    def _decode(self, packets: Iterator[Any]) -> Iterator[Any]:
        """Like a player, pass over a brief glitch, and over what comes before the first key frame."""
        av, video = require("av", "video"), self._video
        has_begun = False
        n_lost = 0
        for packet in chain(packets, [None]):  # None draws out the frames that the codec still holds.
            if packet is not None and not packet.size:
                # An empty packet says that the picture stays, as Theora's do for repeated frames.
                self.end = max(self.end, video.stop_of(packet))
                continue
            has_begun = has_begun or packet is None or packet.is_keyframe
            try:
                frames = video.track.codec_context.decode(packet)
            except av.FFmpegError:
                n_lost += has_begun
                if n_lost > max(TOLERANCE / video.period, 1):
                    raise damaged(video.path, f"it is damaged near {self.end:.1f} s") from None
                continue
            has_begun = has_begun or bool(frames)
            yield from frames


def _packets_from(video: VideoFile, start: float) -> Iterator[Any]:
    """Yield the video track's packets, from the last key frame before ``start``."""
    if start > 0 and not video.may_jump:
        video.seek(start)
    packets = filter(video.is_video, video.packets())
    if start > 0 and video.may_jump:
        since_key_frame: list[Any] = []
        for packet in packets:
            is_late = video.stop_of(packet) > start
            if packet.is_keyframe and not is_late:
                since_key_frame.clear()
            since_key_frame.append(packet)
            if is_late:
                break
        yield from since_key_frame
    yield from packets


def _sparing(video: VideoFile, packets: Iterator[Any], start: float, interval: float) -> Iterator[Any]:
    """Yield packets, telling the decoder to pass over B-frames before ``start``, or if the gap is short.

    A B-frame is stored after the two frames that enclose it in time, so the gap is known beforehand.
    """
    codec = video.track.codec_context
    worthwhile = codec.width * codec.height >= _LARGE and video.format != "avi"
    before = after = -math.inf
    for packet in packets:
        spare = False
        if worthwhile and packet.pts is not None:
            time = video.seconds(packet.pts)
            if time > after:
                before, after = after, time
            spare = time < after <= max(start, before + 2.25 * interval)
        codec.skip_frame = "NONREF" if spare else "DEFAULT"
        yield packet


def _scaler(first: Any, track: Any, area: int) -> Callable[[Frame], Picture]:
    reformatter = require("av.video.reformatter", "video").VideoReformatter()
    width, height = _scaled_size(first, track, area)
    matrix = _display_matrix(first)

    def scaled(frame: Frame) -> Picture:
        small = reformatter.reformat(frame.pixels, width, height, "rgb24", interpolation="AREA")
        return Picture(frame.start, frame.stop, _as_displayed(small.to_ndarray(), matrix))

    return scaled


def _scaled_size(pixels: Any, track: Any, area: int) -> tuple[int, int]:
    aspect = np.clip(pixels.width / pixels.height * float(track.sample_aspect_ratio or 1), 1 / 3, 3)
    return 2 * round((area * aspect) ** 0.5 / 2), 2 * round((area / aspect) ** 0.5 / 2)


def _display_matrix(pixels: Any) -> np.ndarray:
    """The 2 × 2 matrix that takes a stored point, as the row (x, y), to where it is shown."""
    stored = pixels.side_data.get("DISPLAYMATRIX")
    if stored is None:
        return np.eye(2)
    return np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2].astype(float)


def _as_displayed(image: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Turn and mirror an image as the matrix says, to the nearest quarter turn."""
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        image = image.swapaxes(0, 1)
        matrix = matrix[::-1]
    across, down = np.where(matrix.diagonal() < 0, -1, 1)
    return np.ascontiguousarray(image[::down, ::across])
