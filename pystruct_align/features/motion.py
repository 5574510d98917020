"""The default video features: histograms of motion, edges and colour, with nothing to train or download."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..extras import require
from .cuts import shots
from .decoding import Picture
from .flow import N_DIRECTIONS, gradient, polar, with_flow
from .tasks import Monitor
from .video import Span, VideoTransformer, in_blocks
from .windows import Spans

_GRID = 3
# Speeds are in pixels a second on the small picture, sorted into octaves from the slowest that counts.
_SLOWEST, _N_OCTAVES, _BRISK = 4, 6, 32
_N_ORIENTATIONS = N_DIRECTIONS // 2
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
        pictures = self._pictures(path, monitor, interval=interval)
        for number, shot in enumerate(shots(path, pictures, self._area)):
            blocks = in_blocks(self._describe(shot))
            first = next(blocks)
            yield first._replace(cuts=first.edges[:1].tolist()) if number else first
            yield from blocks

    def _describe(self, pictures: Iterator[Picture]) -> Iterator[Span]:
        for (start, stop, image), grey, flow, seconds in with_flow(pictures):
            velocity = flow / np.float32(seconds)
            yield start, stop, np.concatenate(_histograms(image, grey, velocity), dtype=np.float32)

    def _finish(self, means: np.ndarray) -> np.ndarray:
        return np.sqrt(means)


def _histograms(image: np.ndarray, grey: np.ndarray, velocity: np.ndarray) -> list[np.ndarray]:
    cv2 = require("cv2", "video")
    height, width = grey.shape
    cell = (np.arange(height) * _GRID // height)[:, None] * _GRID + np.arange(width) * _GRID // width

    def histogram(bins: np.ndarray, n_bins: int, weights: np.ndarray) -> np.ndarray:
        return np.bincount(bins.ravel(), weights.ravel(), n_bins) / grey.size

    contrast, edge = polar(*gradient(grey))
    contrast /= 255
    flows = cv2.split(velocity)
    camera = np.array([_typical(component) for component in flows])
    speed, heading = polar(flows[0] - camera[0], flows[1] - camera[1])
    octave = np.log2(np.clip(speed / _SLOWEST, 1, 2 ** (_N_OCTAVES - 1))).astype(np.int32)
    # Flow can be trusted only where there is contrast.
    moving = contrast * (speed > _SLOWEST)
    activity = moving * np.minimum(speed / _BRISK, 1)
    boundaries = [polar(*gradient(component)) for component in flows]
    # Hues are taken against the picture's typical colour, which discounts the lighting.
    _, red, blue = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb))
    saturation, hue = polar(red - _typical(red), blue - _typical(blue))
    return [
        histogram(octave * N_DIRECTIONS + heading, _N_OCTAVES * N_DIRECTIONS, moving),
        *(histogram(direction, N_DIRECTIONS, change) / _BRISK for change, direction in boundaries),
        histogram(cell, _GRID**2, activity),
        histogram(edge, N_DIRECTIONS, activity),
        histogram(hue, N_DIRECTIONS, activity * saturation) / 64,
        np.maximum([*camera, *-camera], 0) / 10_000,
        histogram(cell * _N_ORIENTATIONS + edge % _N_ORIENTATIONS, _GRID**2 * _N_ORIENTATIONS, contrast),
        histogram(hue, N_DIRECTIONS, saturation) / 255,
        cv2.resize(image.astype(np.float32), (_GRID, _GRID), interpolation=cv2.INTER_AREA).ravel() / 2550,
    ]


def _typical(values: np.ndarray) -> np.float32:
    return np.float32(np.median(values[::4, ::4]))
