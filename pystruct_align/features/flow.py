"""Optical flow and oriented gradients, the raw material of the histogram features."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..extras import require
from .decoding import Picture

N_DIRECTIONS = 8
_FLICKER, _MEAN_FLICKER = 12, 0.25  # grey levels


class Motion(NamedTuple):
    """A picture, its grey levels, and each pixel's displacement (height, width, 2) to the next picture."""

    picture: Picture
    grey: np.ndarray
    flow: np.ndarray
    seconds: float  # that the displacement takes


def with_flow(pictures: Iterator[Picture]) -> Iterator[Motion]:
    """Add optical flow to a stream of pictures. The last repeats the flow before it."""
    cv2 = require("cv2", "video")
    estimator = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    # The pictures are small already, so work at a finer scale, and pay for it by not smoothing.
    estimator.setFinestScale(1)
    estimator.setVariationalRefinementIterations(0)
    held = None
    for picture in pictures:
        grey = cv2.cvtColor(picture.image, cv2.COLOR_RGB2GRAY)
        if held is None:
            flow = np.zeros((*grey.shape, 2), np.float32)
            seconds = 1.0
        else:
            flow = (
                np.zeros_like(held.flow)
                if _is_still(held.grey, grey)
                else estimator.calc(held.grey, grey, None)
            )
            seconds = picture.start - held.picture.start
            yield held._replace(flow=flow, seconds=seconds)
        held = Motion(picture, grey, flow, seconds)
    if held is not None:
        yield held


def _is_still(before: np.ndarray, after: np.ndarray) -> bool:
    """A codec goes on sharpening a slide. Where nothing else moves, that would count as an event."""
    change = require("cv2", "video").absdiff(before, after)
    return bool(change.max() <= _FLICKER and change.mean() < _MEAN_FLICKER)


def gradient(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an image's central differences along x and y."""
    cv2 = require("cv2", "video")
    return cv2.Sobel(image, cv2.CV_32F, 1, 0, ksize=1), cv2.Sobel(image, cv2.CV_32F, 0, 1, ksize=1)


def polar(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the length of each vector, and the nearest of ``N_DIRECTIONS`` directions."""
    length, angle = require("cv2", "video").cartToPolar(x, y)
    return length, (angle * np.float32(N_DIRECTIONS / (2 * np.pi)) + 0.5).astype(np.int32) & (
        N_DIRECTIONS - 1
    )
