"""The default video features: histograms of motion, edges and colour, with nothing to train or download."""

from collections.abc import Iterator

import numpy as np

from .decoding import Picture
from .flow import N_DIRECTIONS, gradient, polar, with_flow
from .video import Span, VideoTransformer


class MotionHistograms(VideoTransformer):
    """Histograms of optical flow, edges and colour."""

    _interval = 0.075
    _area = 160 * 120

    def _describe(self, pictures: Iterator[Picture]) -> Iterator[Span]:
        for picture, grey, flow in with_flow(pictures):
            velocity = flow / np.float32(max(picture.stop - picture.start, self._interval))
            speed, direction = polar(velocity[..., 0], velocity[..., 1])
            octave = np.clip(np.log2(speed / 2 + 1e-3), 0, 6).astype(np.int32)
            moving = np.bincount((octave * N_DIRECTIONS + direction).ravel(), minlength=7 * N_DIRECTIONS)
            strength, direction = polar(*gradient(grey))
            edges = np.bincount(direction.ravel(), strength.ravel() / 255, N_DIRECTIONS)
            colours = np.bincount(
                ((picture.image >> 6) @ np.array([16, 4, 1], np.uint8)).ravel(), minlength=64
            )
            yield picture.start, picture.stop, np.concatenate([moving, edges, colours]) / grey.size

    def _finish(self, mean: np.ndarray) -> np.ndarray:
        return np.sqrt(mean)
