"""The default video features: histograms of motion, edges and colour, with nothing to train or download."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..extras import require
from ..oracle import kernel
from .cuts import shots
from .decoding import Picture
from .flow import N_DIRECTIONS, gradient, with_flow
from .tasks import Monitor
from .video import Span, VideoTransformer, in_blocks, watched
from .windows import Spans

_GRID = 3
# Speeds are in pixels a second on the small picture, sorted into octaves from the slowest that counts.
_SLOWEST, _N_OCTAVES, _BRISK = 4, 6, 32
_N_ORIENTATIONS = N_DIRECTIONS // 2
# The vector fields of a picture: its gradient, flow and colour, and the gradients of the flow's two parts.
_EDGE, _FLOW, _HUE, _ACROSS, _DOWN = range(5)
_PER_RADIAN = np.float32(N_DIRECTIONS / (2 * np.pi))
#: The last so many columns say how a picture looks, and not how it moves: its edges, hues and colours.
N_LOOKS = _GRID**2 * _N_ORIENTATIONS + N_DIRECTIONS + _GRID**2 * 3


class MotionHistograms(VideoTransformer):
    """Square roots of histograms of optical flow, edges and colour, on small pictures.

    The camera's own motion is measured apart, so that hand-held video looks like video from a tripod.
    Where the video has a cut, a row begins at that very frame, and no window reaches across it.

    Parameters
    ----------
    window : float, optional
        Seconds of video averaged into a row, centred on it. By default, two steps.
    step : float
        Seconds from one row to the next. :meth:`adapt` fits it to the videos and their scripts.
    sound : bool
        Add the :class:`SoundSpectra` of the video's sound track to each row.
    device : str
        Where PyTorch runs a pretrained model, such as "cuda" or "mps". Other features use the CPU.
    cache : path, optional
        A folder for the results. Without it they are held in memory.
    """

    _interval = 0.075
    _area = 160 * 120

    def _spans(self, path: Path, monitor: Monitor) -> Iterator[Spans]:
        # At a short step, every picture counts.
        interval = min(self._interval, 0.75 * self.step)
        for number, shot in enumerate(shots(path, interval, self._area)):
            blocks = in_blocks(self._describe(watched(shot, monitor)))
            first = next(blocks)
            yield first._replace(cuts=first.edges[:1].tolist()) if number else first
            yield from blocks

    def _describe(self, pictures: Iterator[Picture]) -> Iterator[Span]:
        for (start, stop, image), grey, flow, seconds in with_flow(pictures):
            yield start, stop, _histograms(image, grey, flow / np.float32(seconds))

    def _finish(self, means: np.ndarray) -> np.ndarray:
        return np.sqrt(means)


def _histograms(image: np.ndarray, grey: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    cv2 = require("cv2", "video")
    flows = cv2.split(velocity)
    camera = np.array([_typical(component) for component in flows])
    # Hues are taken against the picture's typical colour, which discounts the lighting.
    _, red, blue = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb))
    fields = [
        gradient(grey),
        (flows[0] - camera[0], flows[1] - camera[1]),
        (red - _typical(red), blue - _typical(blue)),
        *map(gradient, flows),
    ]
    lengths, angles = np.empty((2, len(fields), *grey.shape), np.float32)
    for (x, y), length, angle in zip(fields, lengths, angles, strict=True):
        cv2.cartToPolar(x, y, length, angle)

    flow = np.zeros((_N_OCTAVES, N_DIRECTIONS))
    edges = np.zeros((_GRID**2, _N_ORIENTATIONS))
    places = np.zeros(_GRID**2)
    overall, moving = np.zeros((2, len(fields), N_DIRECTIONS))
    _count(lengths, angles, flow, edges, places, overall, moving)
    movement = [flow, overall[[_ACROSS, _DOWN]] / _BRISK, places, moving[_EDGE], moving[_HUE] / 64]
    parts = [
        np.concatenate(movement, axis=None) / grey.size,
        np.maximum([*camera, *-camera], 0) / 10_000,
        np.append(edges, overall[_HUE] / 255) / grey.size,
        cv2.resize(image.astype(np.float32), (_GRID, _GRID), interpolation=cv2.INTER_AREA) / 2550,
    ]
    return np.concatenate(parts, axis=None, dtype=np.float32)


@kernel
def _count(
    lengths: np.ndarray,
    angles: np.ndarray,
    flow: np.ndarray,
    edges: np.ndarray,
    places: np.ndarray,
    overall: np.ndarray,
    moving: np.ndarray,
) -> None:
    """Add each pixel of the fields to the histograms. The last two are by field and direction."""
    _, height, width = lengths.shape
    for y in range(height):
        for x in range(width):
            cell = y * _GRID // height * _GRID + np.uint32(x * _GRID) // np.uint32(width)
            contrast, edge = lengths[_EDGE, y, x] * (1 / 255), _direction(angles[_EDGE, y, x])
            speed, heading = lengths[_FLOW, y, x], _direction(angles[_FLOW, y, x])
            saturation, hue = lengths[_HUE, y, x], _direction(angles[_HUE, y, x])
            edges[cell, edge % _N_ORIENTATIONS] += contrast
            overall[_HUE, hue] += saturation
            overall[_ACROSS, _direction(angles[_ACROSS, y, x])] += lengths[_ACROSS, y, x]
            overall[_DOWN, _direction(angles[_DOWN, y, x])] += lengths[_DOWN, y, x]
            if speed > _SLOWEST:
                octave = 0
                while octave < _N_OCTAVES - 1 and speed >= _SLOWEST << (octave + 1):
                    octave += 1
                # Flow can be trusted only where there is contrast.
                flow[octave, heading] += contrast
                activity = contrast * (speed / _BRISK if speed < _BRISK else 1.0)
                places[cell] += activity
                moving[_EDGE, edge] += activity
                moving[_HUE, hue] += activity * saturation


@kernel
def _direction(angle: float) -> np.int32:
    return np.int32(angle * _PER_RADIAN + 0.5) & (N_DIRECTIONS - 1)


def _typical(values: np.ndarray) -> np.float32:
    ordered = np.sort(values[::4, ::4].astype(np.float32), axis=None)  # Several times faster than np.median.
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / np.float32(2)
