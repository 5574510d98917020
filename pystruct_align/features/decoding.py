"""Reading a video file as a stream of small, upright pictures with their times."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..extras import require

PathLike = str | os.PathLike[str]

# Seconds that may be missing or undecodable before a file counts as damaged.
_TOLERANCE = 1.0
# From this many pixels on, decoding is most of the work.
_LARGE = 640 * 480


class VideoInfo(NamedTuple):
    """What :func:`probe` finds: the duration in seconds, and the size of the pictures as stored."""

    duration: float
    width: int
    height: int


class Picture(NamedTuple):
    """An RGB image of shape (height, width, 3), and the seconds for which it stands."""

    start: float
    stop: float
    image: np.ndarray


def probe(path: PathLike) -> VideoInfo:
    """Check a video quickly, by reading its beginning and its end.

    Raises
    ------
    ValueError
        If the file is unreadable, has no moving pictures or is cut short.
    """
    with _open(path) as (container, stream):
        first = next(_frames(container, stream, path), None)
        promised = _promised_duration(container, stream)
    if first is None:
        raise _damaged(path, "no picture can be decoded")
    video_end, end = _ends(path, from_tail=True)
    if not video_end or end < promised - _TOLERANCE:
        video_end, end = _ends(path, from_tail=False)
    if end < promised - _TOLERANCE:
        raise ValueError(
            f"{path}: the video is cut short, at {end:.1f} s of {promised:.1f} s. Copy or download it again."
        )
    if not video_end:
        raise _damaged(path, "it has no time stamps")
    return VideoInfo(video_end, first[2].width, first[2].height)


def read_pictures(path: PathLike, *, interval: float, area: int, start: float = 0.0) -> Iterator[Picture]:
    """Yield pictures at least ``interval`` seconds apart, scaled to about ``area`` pixels.

    Times are those that a player shows: the container's time stamps, counted from its start.
    Each picture stops where the next starts, and the last at the end of the video.
    """
    reformatter = require("av.video.reformatter", "video").VideoReformatter()
    with _open(path) as (container, stream):
        if start > 0:
            container.seek(int((start + _origin(container)) * 1e6))
        held = None
        end = 0.0
        for time, stop, frame in _frames(container, stream, path, interval):
            end = max(end, stop)
            if held is not None and time < held.start - _TOLERANCE:
                raise _damaged(path, f"its time stamps run backward at {end:.1f} s")
            if stop <= start or (held is not None and time < held.start + interval):
                continue
            if held is None:
                # Fixed by the first frame, since size and rotation may change in mid-stream.
                width, height = _scaled_size(frame, stream, area)
                turns = round(frame.rotation / 90)
            else:
                yield held._replace(stop=time)
            small = reformatter.reformat(frame, width, height, "rgb24", interpolation="AREA")
            held = Picture(time, stop, np.ascontiguousarray(np.rot90(small.to_ndarray(), turns)))
        if held is not None:
            yield held._replace(stop=end)


@contextmanager
def _open(path: PathLike) -> Iterator[tuple[Any, Any]]:
    av = require("av", "video")
    if not Path(path).is_file():
        raise ValueError(f"{path}: no such file.")
    # Before PyAV 19, a title that is not UTF-8 is an error unless it is ignored.
    options = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        # An absolute path, so that FFmpeg never takes a name such as "take:2.mp4" for an address.
        with av.open(os.path.abspath(path), **options) as container:
            cover = av.stream.Disposition.attached_pic
            streams = [stream for stream in container.streams.video if not stream.disposition & cover]
            if not streams:
                raise ValueError(f"{path}: it has no video track. For sound alone, give features as .npy.")
            if streams[0].codec_context is None:
                raise _damaged(path, "its codec is unknown")
            streams[0].codec_context.thread_type = "AUTO"
            streams[0].codec_context.thread_count = 2
            yield container, streams[0]
    except av.FFmpegError as error:
        raise _damaged(path, error.strerror) from error


def _frames(
    container: Any, stream: Any, path: PathLike, interval: float = 0.0
) -> Iterator[tuple[float, float, Any]]:
    """Yield each frame's start, stop and pixels. Like a player, pass over a brief glitch."""
    invalid = require("av", "video").InvalidDataError
    origin, period = _origin(container), _period(stream)
    stop = lost = 0.0
    for packet in _packets(container, stream, interval):
        try:
            frames = packet.decode()
        except invalid:
            lost += period
            if lost > _TOLERANCE:
                raise _damaged(path, f"it is damaged near {stop:.1f} s") from None
            continue
        for frame in frames:
            # AVI stores only decoding times; presentation times guessed from them can be out of order.
            stamp = frame.dts if container.format.name == "avi" else frame.pts
            start = stop if stamp is None else float(stamp * stream.time_base) - origin
            stop = start + (float(frame.duration * stream.time_base) or period)
            yield start, stop, frame


def _packets(container: Any, stream: Any, interval: float) -> Iterator[Any]:
    """Yield packets, telling the decoder to pass over B-frames where that leaves no long gap.

    A B-frame is stored after the two frames that enclose it in time, so the gap is known beforehand.
    """
    codec = stream.codec_context
    worthwhile = codec.width * codec.height >= _LARGE and container.format.name != "avi"
    before = after = -math.inf
    for packet in container.demux(stream):
        spare = False
        if worthwhile and packet.pts is not None:
            time = float(packet.pts * stream.time_base)
            if time > after:
                before, after = after, time
            spare = time < after <= before + 2.25 * interval
        stream.codec_context.skip_frame = "NONREF" if spare else "DEFAULT"
        yield packet


def _ends(path: PathLike, *, from_tail: bool) -> tuple[float, float]:
    """Return where the video track and the longest track end, without decoding."""
    video_end = end = 0.0
    with _open(path) as (container, stream), suppress(require("av", "video").FFmpegError):
        origin = _origin(container)
        if from_tail and container.duration:
            container.seek(int(origin * 1e6) + container.duration)
        for packet in container.demux():
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is None or packet.is_discard:
                continue
            stop = float((stamp + (packet.duration or 0)) * packet.time_base) - origin
            if packet.stream.index == stream.index:
                stop += 0 if packet.duration else _period(stream)
                video_end = max(video_end, stop)
            end = max(end, stop)
    return video_end, end


def _promised_duration(container: Any, stream: Any) -> float:
    """Return the least that the header claims, in seconds."""
    if container.format.name == "avi":
        # FFmpeg shrinks an AVI's duration to fit the file's size, but leaves the count of frames.
        return float(stream.frames * stream.time_base)
    # Some containers count their duration from zero, and others from their first time stamp.
    return (container.duration or 0) / 1e6 - max(_origin(container), 0)


def _origin(container: Any) -> float:
    return (container.start_time or 0) / 1e6


def _period(stream: Any) -> float:
    return 1 / float(stream.guessed_rate or 25)


def _scaled_size(frame: Any, stream: Any, area: int) -> tuple[int, int]:
    aspect = np.clip(frame.width / frame.height * float(stream.sample_aspect_ratio or 1), 1 / 3, 3)
    return 2 * round((area * aspect) ** 0.5 / 2), 2 * round((area / aspect) ** 0.5 / 2)


def _damaged(path: PathLike, cause: str) -> ValueError:
    return ValueError(f"{path}: not a readable video ({cause}). Copy it again, or convert it to MP4.")
