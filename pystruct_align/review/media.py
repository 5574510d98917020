"""Recordings as a browser can play them: the file itself, or a copy on the clock that the aligner used."""

import heapq
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from ..extras import require
from ..features import open_container, probe, read_pictures, read_samples
from ..io import atomic_write

_OPEN_CODECS = {"vp8", "vp9", "av1", "opus", "vorbis"}
# By FFmpeg's name for the container: its media type, and the codecs that browsers play in it.
# MP3 files are left out, since browsers only estimate where a time lies in them.
_PLAYABLE = {
    "mov": ("video/mp4", {"h264", "vp9", "av1", "aac", "mp3", "opus"}),
    "matroska": ("video/webm", _OPEN_CODECS),
    "ogg": ("audio/ogg", {"opus", "vorbis"}),
    "flac": ("audio/flac", {"flac"}),
    "wav": ("audio/wav", {"pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_f32le"}),
}
_PLAYABLE_PIXELS = {"yuv420p", "yuvj420p"}
_PLAYABLE_RATES = range(8000, 96_001)
_LATEST_ORIGIN = 0.01  # seconds; a codec's padding
_COPY_AREA = 640 * 480
_COPY_RATE = 44_100
_TICK = Fraction(1, 90_000)
# Frequent key frames make stepping quick, and without B-frames the clock starts at zero.
_X264 = {"preset": "superfast", "crf": "25", "g": "25", "bf": "0"}


class _Tracks(NamedTuple):
    media_type: str | None  # None if browsers cannot be trusted with the file
    frame_period: float | None = None  # None without moving pictures
    has_sound: bool = False


class Playable:
    """A video or a sound file, and the copy of it in ``folder`` that browsers may need."""

    def __init__(self, source: Path, folder: Path) -> None:
        self.source = source
        self._folder = folder
        self._copying = Lock()

    @cached_property
    def tracks(self) -> _Tracks:
        try:
            with open_container(self.source) as container:
                return _inspect(container)
        except (ValueError, ImportError):
            # Such a file only lies beside an array or a log. The browser may try it, and says if it fails.
            return _Tracks("application/octet-stream")

    @cached_property
    def path(self) -> Path:
        """The file to play, which may not be made yet."""
        if self.tracks.media_type:
            return self.source
        status = self.source.stat()
        identity = ascii((self.source.name, status.st_size, status.st_mtime_ns, status.st_ino))
        return self._folder / f"{sha256(identity.encode()).hexdigest()[:24]}.mp4"

    @property
    def media_type(self) -> str:
        return self.tracks.media_type or "video/mp4"

    def make(self) -> Path:
        """Return :attr:`path`, once it is there."""
        with self._copying:
            if not self.path.exists():
                self._folder.mkdir(parents=True, exist_ok=True)
                try:
                    _copy(self.source, self.tracks, self.path)
                except ValueError:
                    if not (self.tracks.frame_period and self.tracks.has_sound):
                        raise
                    # A video is aligned whatever state its sound is in.
                    _copy(self.source, self.tracks._replace(has_sound=False), self.path)
        return self.path


def _inspect(container: Any) -> _Tracks:
    cover = require("av", "sound").stream.Disposition.attached_pic
    videos = [track for track in container.streams.video if not track.disposition & cover]
    sounds = [track for track in container.streams.audio if track.codec_context]
    media_type, codecs = _PLAYABLE.get(container.format.name.partition(",")[0], (None, set()))
    is_playable = (
        abs(container.start_time or 0) / 1e6 < _LATEST_ORIGIN
        and max(len(videos), len(sounds)) == 1  # of several, a browser may choose another than we did
        and all(track.codec_context and track.codec.canonical_name in codecs for track in videos + sounds)
        and all(track.codec_context.pix_fmt in _PLAYABLE_PIXELS for track in videos)
        and all(track.codec_context.sample_rate in _PLAYABLE_RATES for track in sounds)
    )
    period = 1 / float(videos[0].guessed_rate or 25) if videos else None
    return _Tracks(media_type if is_playable else None, period, bool(sounds))


def _copy(source: Path, tracks: _Tracks, target: Path) -> None:
    """Encode what the features' own readers give, so that the times cannot differ."""
    av = require("av", "sound")
    with atomic_write(target) as file, av.open(file, "w", format="mp4") as container:
        feeds = []
        if tracks.frame_period:
            rate = Fraction(1 / tracks.frame_period).limit_denominator(1001)
            video = container.add_stream("libx264", rate=rate, options=_X264, time_base=_TICK)
            feeds.append(_pictures(source, video))
        if tracks.has_sound:
            sound = container.add_stream("aac", rate=_COPY_RATE, layout="mono", options={"aac_coder": "fast"})
            feeds.append(_samples(source, sound))
        for _, stream, frame in heapq.merge(*feeds, key=lambda entry: entry[0]):
            container.mux(stream.encode(frame))
        for stream in container.streams:
            container.mux(stream.encode())


def _pictures(source: Path, stream: Any) -> Iterator[tuple[float, Any, Any]]:
    """Yield the time, the stream and the frame of each picture. The first sets the stream's size."""
    av = require("av", "video")
    info = probe(source)
    area = min(info.width * info.height, _COPY_AREA)
    for index, picture in enumerate(read_pictures(source, interval=0.001, area=area)):
        if not index:
            stream.height, stream.width = picture.image.shape[:2]
        time = picture.start if index else 0.0  # the sound may begin first
        frame = av.VideoFrame.from_ndarray(picture.image, format="rgb24")
        frame.time_base = _TICK
        frame.pts = max(round(time / _TICK), index)
        yield time, stream, frame


def _samples(source: Path, stream: Any) -> Iterator[tuple[float, Any, Any]]:
    av = require("av", "sound")
    n_done = 0
    for piece in read_samples(source, _COPY_RATE):
        frame = av.AudioFrame.from_ndarray(piece[None], format="fltp", layout="mono")
        frame.sample_rate = _COPY_RATE
        frame.time_base = Fraction(1, _COPY_RATE)
        frame.pts = n_done
        yield n_done / _COPY_RATE, stream, frame
        n_done += len(piece)
