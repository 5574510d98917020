"""Opening a video file, choosing its track, and reading its packets."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from ..extras import require
from .clock import without_jumps

PathLike = str | os.PathLike[str]
Kind = Literal["video", "sound"]  # Each is also the name of its extra.

#: Seconds that may be missing or undecodable before a file counts as damaged.
TOLERANCE = 1.0
# Among so many packets of all video tracks, a track that moves has at least two.
_FIRST_PACKETS = 1000
# Each thread holds a frame. With fewer, the decoder runs dry whenever the reader stops to scale a picture.
_DECODING_THREADS = 6
_PLAYLISTS = (b"ffconcat", b"#EXTM3U")
# FFmpeg searches a WAV file's first packets for compressed sound, such as DTS, which takes longer than
# decoding a short file. One packet of this many bytes is enough, unless the file opens with padding.
# Packets of this size are also read faster than the usual ones.
_WAV_OPTIONS = {"max_probe_packets": "1", "max_size": "16384"}
_FIRST_SAMPLES = slice(1024, 4096)  # bytes, past the usual headers
_NOUNS = {"video": "video", "sound": "sound file"}
_USUAL = {"video": "MP4", "sound": "WAV"}


class VideoFile:
    """An open file and its video track.

    Attributes
    ----------
    origin : float
        The time stamp, in seconds, at which the file starts.
    period : float
        The usual seconds from one picture to the next.
    may_jump : bool
        Whether the format lets the clock jump. Such a file can only be timed from its start.
    """

    def __init__(self, path: PathLike, container: Any, track: Any) -> None:
        self.path = path
        self.container = container
        self.track = track
        self.format = container.format.name.partition(",")[0]
        self.origin = (container.start_time or 0) / 1e6
        self.period = 1 / float(track.guessed_rate or 25)
        self.may_jump = clock_may_jump(container)

    def packets(self) -> Iterator[Any]:
        """Yield the packets of all tracks, or those of the video alone if the file ``may_jump``."""
        if not self.may_jump:
            return demux(self.container, list(self.container.streams))
        packets = demux(self.container, [self.track, *self.container.streams.audio])
        return without_jumps(packets, self.track, self.origin, self.period)

    def is_video(self, packet: Any) -> bool:
        return packet.stream.index == self.track.index

    def seconds(self, stamp: int) -> float:
        """A time stamp of the video track, counted from the start of the file."""
        return float(stamp * self.track.time_base) - self.origin

    def stop_of(self, packet: Any) -> float:
        """When a packet of any track ends, or 0 if it has no time or is not shown."""
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is None or packet.is_discard:
            return 0.0
        stop = float((stamp + (packet.duration or 0)) * packet.time_base) - self.origin
        return stop + self.period if self.is_video(packet) and not packet.duration else stop

    def seek(self, seconds: float) -> None:
        """Go to the key frame before that time. Not for a file that ``may_jump``."""
        self.container.seek(int((self.origin + seconds) * 1e6))


@contextmanager
def open_video(path: PathLike) -> Iterator[VideoFile]:
    """Open a file. FFmpeg's errors, also those within the block, become a ValueError that names it."""
    with open_container(path) as container:
        track = _choose_track(container, path)
        if track.codec_context is None:
            raise damaged(path, "its codec is unknown")
        track.codec_context.thread_type = "AUTO"
        track.codec_context.thread_count = _DECODING_THREADS
        yield VideoFile(path, container, track)


def clock_may_jump(container: Any) -> bool:
    return bool(container.format.flags & require("av.format", "sound").Flags.ts_discont.value)


def damaged(path: PathLike, cause: str, kind: Kind = "video") -> ValueError:
    return ValueError(
        f"{path}: not a readable {_NOUNS[kind]} ({cause}). Copy it again, or convert it to {_USUAL[kind]}."
    )


def without_video(path: PathLike, cause: str) -> ValueError:
    return ValueError(f"{path}: it has no video track{cause}. To align its sound, end its name in .mka.")


@contextmanager
def open_container(path: PathLike, kind: Kind = "video") -> Iterator[Any]:
    """Open any file that FFmpeg reads. Errors, also those within the block, say that it is no such kind."""
    av = require("av", kind)
    if not Path(path).is_file():
        raise ValueError(f"{path}: no such file.")
    # Before PyAV 19, a title that is not UTF-8 is an error unless it is ignored.
    options = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        with open(os.fspath(path), "rb") as file:
            head = file.peek()
            if not head:
                raise damaged(path, "it is empty", kind)
            if head.startswith(_PLAYLISTS):
                raise ValueError(f"{path}: a playlist, not a {_NOUNS[kind]}. Join its parts into one file.")
            # FFmpeg is handed this one file and allowed no protocol, so nothing in it can open another.
            settings = {"protocol_whitelist": "none"}
            if head[8:12] == b"WAVE" and any(head[_FIRST_SAMPLES]):
                settings |= _WAV_OPTIONS
            with av.open(file, "r", container_options=settings, **options) as container:
                yield container
    except (av.FFmpegError, OSError) as error:
        raise damaged(path, error.strerror or str(error), kind) from error


def _choose_track(container: Any, path: PathLike) -> Any:
    """Of the tracks that move, the one that FFmpeg would take: the default one, or else the largest."""
    flags = require("av", "video").stream.Disposition
    tracks = [track for track in container.streams.video if not track.disposition & flags.attached_pic]
    if not tracks:
        raise without_video(path, "")
    if len(tracks) == 1:
        return tracks[0]
    # A cover is often stored as a track of one picture, with nothing to mark it.
    with open_container(path) as again:
        packets = islice(demux(again, list(again.streams.video)), _FIRST_PACKETS)
        n_pictures = Counter(packet.stream.index for packet in packets if packet.size)

    def merit(track: Any) -> tuple[bool, bool, int]:
        area = track.codec_context.width * track.codec_context.height if track.codec_context else 0
        return area > 0 and n_pictures[track.index] > 1, bool(track.disposition & flags.default), area

    return max(tracks, key=merit)


def demux(container: Any, tracks: list[Any]) -> Iterator[Any]:
    # After the last packet, PyAV stumbles over any track that began too late for it to be listed.
    with suppress(IndexError):
        yield from container.demux(tracks)
