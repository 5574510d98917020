"""Checking a sound file, and reading it in pieces as one channel at a given rate."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from ..extras import require
from .cache import once_per_file
from .container import TOLERANCE, PathLike, clock_may_jump, damaged, demux, open_container

_PIECE = 1 << 16  # samples
_SLACK = 0.1  # seconds by which time stamps and headers may be off, as through a codec's padding
_QUIETEST = 2.0**-14  # Two steps of 16-bit sound, which dither alone does not exceed.
# The byte order of formats that open with their own size. Recorders that cannot seek leave a huge one.
_SIZED: dict[bytes, Any] = {b"RIFF": "little", b"FORM": "big"}
_UNKNOWN_SIZE = 0x7F000000
_OGG, _LARGEST_OGG_PAGE = b"OggS", 65_307


class SoundInfo(NamedTuple):
    """What :func:`probe_sound` finds: the duration in seconds, and the samples a second."""

    duration: float
    rate: int


@once_per_file
def probe_sound(path: PathLike) -> SoundInfo:
    """Check a sound file, or a video's sound track, decoding it only up to the first sound.

    Raises
    ------
    ValueError
        If the file is unreadable, has no sound, is silent or is cut short.
    """
    with _open_sound(path) as (container, track):
        rate = track.codec_context.sample_rate
        duration = _checked_duration(path, container, track)
    if not (duration > 0 and rate):
        raise damaged(path, "it has no samples", "sound")
    if not any(np.ptp(piece) > _QUIETEST for piece in read_samples(path, rate)):
        raise ValueError(f"{path}: the sound is silent throughout. Record or export it again.")
    return SoundInfo(duration, rate)


def read_samples(path: PathLike, rate: int) -> Iterator[np.ndarray]:
    """Yield pieces of the mean of all channels, from the start of the file. Pauses are filled with zeros."""
    with _open_sound(path) as (container, track):
        n_done = 0
        for start, frames in _runs(path, container, track):
            while (n_missing := round(start * rate) - n_done) > 0:
                yield np.zeros(min(n_missing, _PIECE), np.float32)
                n_done += min(n_missing, _PIECE)
            for piece in _resampled(frames, rate):
                if not np.isfinite(piece).all():
                    raise damaged(path, f"it has samples that are not numbers after {start:.1f} s", "sound")
                yield piece
                n_done += len(piece)


@contextmanager
def _open_sound(path: PathLike) -> Iterator[tuple[Any, Any]]:
    with open_container(path, "sound") as container:
        track = container.streams.best("audio")
        if track is None or track.codec_context is None:
            raise ValueError(f"{path}: it has no sound track.")
        yield container, track


def _checked_duration(path: PathLike, container: Any, track: Any) -> float:
    """The seconds to the end of the last packet, if that is where the header says that the sound ends."""
    n_bytes = total = last = 0
    with suppress(require("av", "sound").FFmpegError):
        for packet in demux(container, [track]):
            n_bytes += packet.size
            total += packet.duration or 0
            last = max(last, (packet.pts or 0) + (packet.duration or 0))
    length = float(total * track.time_base)
    end = float(last * track.time_base)
    promised = float((track.duration or 0) * track.time_base)
    if not promised and len(container.streams) == 1:
        promised = (container.duration or 0) / 1e6
    # For want of a header, FFmpeg guesses the length from the size and the first bit rate.
    is_guess = 0 < (track.bit_rate or 0) * promised / 8 < 1.01 * n_bytes
    slack = np.clip(0.05 * promised, _SLACK, TOLERANCE)
    if max(length, end) < promised - slack and not is_guess:
        shortfall = f"at {max(length, end):.1f} s of {promised:.1f} s"
    elif _lacks_bytes(path):
        shortfall = f"at {length:.1f} s"
    else:
        return length if clock_may_jump(container) else end - _origin(container)
    raise ValueError(f"{path}: the sound is cut short, {shortfall}. Copy or download it again.")


def _lacks_bytes(path: PathLike) -> bool:
    """FFmpeg fits the duration of a WAV or Ogg file to what is there, so ask the file's own sizes."""
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        magic = file.read(4)
        if magic in _SIZED:
            return size < int.from_bytes(file.read(4), _SIZED[magic]) < _UNKNOWN_SIZE
        if magic != _OGG:
            return False
        file.seek(max(size - _LARGEST_OGG_PAGE, 0))
        _, _, page = file.read().rpartition(_OGG)
    # After its mark, a page has 22 bytes, the number of its segments, their sizes, and the segments.
    return len(page) < 23 or len(page) < 23 + page[22] + sum(page[23 : 23 + page[22]])


def _origin(container: Any) -> float:
    return (container.start_time or 0) / 1e6


def _runs(path: PathLike, container: Any, track: Any) -> Iterator[tuple[float, Iterator[Any]]]:
    """Yield the start and the frames of each stretch that has no pause and no change of format."""
    origin = _origin(container)
    trusts_clock = not clock_may_jump(container)
    tick = float(track.time_base)
    start = stop = 0.0

    def run_of(frame: Any) -> tuple[float, int, str, str]:
        nonlocal start, stop
        if frame.pts is not None and (trusts_clock or not stop):
            time = frame.pts * tick - origin
            if time > stop + (_SLACK if stop else 0):
                start = stop = time
        stop += frame.samples / frame.sample_rate
        return start, frame.sample_rate, frame.format.name, frame.layout.name

    for (time, *_), frames in groupby(_decoded(path, container, track), run_of):
        yield time, frames


def _decoded(path: PathLike, container: Any, track: Any) -> Iterator[Any]:
    """Like a player, pass over a brief glitch."""
    av = require("av", "sound")
    lost = 0.0
    for packet in demux(container, [track]):
        try:
            yield from packet.decode()
        except av.FFmpegError:
            lost += float((packet.duration or 0) * track.time_base)
            if lost > TOLERANCE:
                time = float((packet.pts or 0) * track.time_base)
                raise damaged(path, f"it is damaged near {time:.1f} s", "sound") from None


def _resampled(frames: Iterator[Any], rate: int) -> Iterator[np.ndarray]:
    # FFmpeg's own mix would drop or weaken channels by the loudspeakers that it takes them for.
    resampler = require("av", "sound").AudioResampler("flt", rate=rate, frame_size=_PIECE)
    for frame in chain(frames, [None]):
        if frame is not None:
            frame.pts = None
        for piece in resampler.resample(frame):
            n_channels = piece.layout.nb_channels
            yield piece.to_ndarray().reshape(-1, n_channels) @ np.full(n_channels, 1 / n_channels, np.float32)
