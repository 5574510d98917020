"""Steady times for formats whose clock may jump, such as TS and VOB."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

# The seconds, forward and backward, from which FFmpeg's own converter takes a step for a jump.
_FORWARD, _BACKWARD = 10.0, 0.1
# A picture is shown at most this many packets after its own.
_REORDERING = 17


@dataclass
class _Track:
    start: float  # Of its latest packet, in seconds on the steady clock.
    stop: float
    shift: int = 0


class _Shifted(NamedTuple):
    """A packet, and what must be added to its decoding time."""

    packet: Any
    shift: int


def without_jumps(packets: Iterable[Any], video: Any, origin: float, period: float) -> Iterator[Any]:
    """Yield the video's packets, restamped so that after a jump it goes on where it had stopped.

    A pause in the video is no jump if the sound goes on meanwhile.

    Parameters
    ----------
    packets : iterable of av.Packet
        Those of the video and of the sound, from the start of the file.
    video : av.VideoStream
    origin : float
        The time at which the file starts.
    period : float
        The seconds for which a packet stands, if it does not say.
    """
    shifted = (entry for entry in _shifts(packets, origin, period) if entry.packet.stream is video)
    ahead = deque(islice(shifted, _REORDERING))
    while ahead:
        packet, shift = ahead[0]
        packet.pts = _steady_pts(ahead)
        if packet.dts is not None:
            packet.dts += shift
        yield packet
        ahead.popleft()
        ahead.extend(islice(shifted, 1))


def _shifts(packets: Iterable[Any], origin: float, period: float) -> Iterator[_Shifted]:
    tracks: dict[int, _Track] = {}
    furthest = origin
    for packet in packets:
        track = tracks.setdefault(packet.stream.index, _Track(start=origin - _FORWARD, stop=furthest))
        if packet.dts is not None:
            tick = float(packet.time_base)
            time = (packet.dts + track.shift) * tick
            if not track.start - _BACKWARD <= time <= furthest + _FORWARD:
                track.shift += round((track.stop - time) / tick)
            track.start = (packet.dts + track.shift) * tick
            track.stop = track.start + ((packet.duration or 0) * tick or period)
            furthest = max(furthest, track.stop)
        yield _Shifted(packet, track.shift)


def _steady_pts(ahead: deque[_Shifted]) -> int | None:
    """When the first packet is shown. That may be after a jump, although it is decoded before it."""
    first = ahead[0].packet
    if first.pts is None:
        return None
    reach = _FORWARD / float(first.time_base)
    for packet, shift in ahead:
        if packet.dts is None or abs(first.pts - packet.dts) <= reach:
            return first.pts + shift
    return None  # A stray time stamp: the picture then follows the one before it.
