"""Checking a video file, and finding its length."""

import re
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ..extras import require
from .cache import once_per_file
from .container import TOLERANCE, PathLike, VideoFile, damaged, open_video, without_video
from .decoding import Decoder


class VideoInfo(NamedTuple):
    """What :func:`probe` finds: the duration in seconds, and the size of the pictures as stored."""

    duration: float
    width: int
    height: int


class _Ends(NamedTuple):
    """The seconds at which the video track ends, and the longest track of any kind."""

    video: float
    longest: float


@once_per_file
def probe(path: PathLike) -> VideoInfo:
    """Check a video quickly, decoding only its first pictures.

    Raises
    ------
    ValueError
        If the file is unreadable, has no moving pictures or is cut short.
    """
    with open_video(path) as video:
        first = [frame.pixels for frame in islice(Decoder(video).frames(), 2)]
        promised = _promised_ends(video)
        has_long_sound = video.container.streams.audio and (video.container.duration or 0) / 1e6 > TOLERANCE
    if not first:
        raise damaged(path, "no picture can be decoded")
    found = _found_ends(path, from_tail=not video.may_jump)
    if not video.may_jump and (not found.video or _shortfall(found, promised)):
        found = _found_ends(path, from_tail=False)
    if shortfall := _shortfall(found, promised):
        raise ValueError(f"{path}: the video is cut short, {shortfall}. Copy or download it again.")
    if not found.video:
        raise damaged(path, "it has no time stamps")
    if len(first) == 1 and has_long_sound:
        raise without_video(path, ", only sound and one picture")
    return VideoInfo(found.video, first[0].width, first[0].height)


def _shortfall(found: _Ends, promised: _Ends) -> str | None:
    for end, promise in zip(found, promised, strict=True):
        if end < promise - TOLERANCE:
            return f"at {end:.1f} s of {promise:.1f} s"
    return None


def _found_ends(path: PathLike, *, from_tail: bool) -> _Ends:
    video_end = longest = 0.0
    with open_video(path) as video, suppress(require("av", "video").FFmpegError):
        if from_tail and video.container.duration:
            video.seek(video.container.duration / 1e6)
        for packet in video.packets():
            stop = video.stop_of(packet)
            longest = max(longest, stop)
            if video.is_video(packet):
                video_end = max(video_end, stop)
    return _Ends(video_end, longest)


def _promised_ends(video: VideoFile) -> _Ends:
    """The least that the header claims.

    The video's own length matters, since one early packet of a timecode or a subtitle can span the file.
    """
    if video.may_jump:
        return _Ends(0, 0)  # These formats state no length: FFmpeg estimates it from the last time stamp.
    if video.format == "avi":
        # FFmpeg shrinks an AVI's duration to fit the file's size, but leaves the count of frames.
        return _Ends(0, float(video.track.frames * video.track.time_base))
    longest = (video.container.duration or 0) / 1e6
    own = min(_track_duration(video), longest)
    # Some containers count a duration from zero, and others from their first time stamp.
    start = max(video.origin, 0)
    return _Ends(own - start, longest - start)


def _track_duration(video: VideoFile) -> float:
    """The length that the header states for the video track, or 0."""
    if video.format == "mov":
        return float((video.track.duration or 0) * video.track.time_base)
    tag = re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", video.track.metadata.get("DURATION", ""))
    if video.format == "matroska" and tag:
        hours, minutes, seconds = map(float, tag.groups())
        return 3600 * hours + 60 * minutes + seconds
    return 0.0
