"""Finding where a video jumps from one shot or slide to the next, to the frame."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, groupby, pairwise, takewhile
from operator import itemgetter
from typing import NamedTuple

from ..extras import require
from .container import PathLike, open_video
from .decoding import Picture, read_pictures

# A cut changes the picture several times as much as any of the steps around it: motion lasts longer.
_NEIGHBOURS = 4  # on each side
_RATIO = 4.0
_LEAST_CHANGE = 9.0  # More than a codec's flicker at a key frame, and less than a new line of text.


class _Step(NamedTuple):
    picture: Picture
    change: float  # from the picture before


def shots(path: PathLike, pictures: Iterator[Picture], area: int) -> Iterator[Iterator[Picture]]:
    """Split a file's pictures, of about ``area`` pixels, at its cuts. A shot starts at its first frame."""
    for _, shot in groupby(_numbered(path, pictures, area), itemgetter(0)):
        yield (picture for _, picture in shot)


def _numbered(path: PathLike, pictures: Iterator[Picture], area: int) -> Iterator[tuple[int, Picture]]:
    """Yield each picture with the number of its shot."""
    with open_video(path) as video:
        period = video.period
    number = 0
    held = None
    for picture, is_cut in _marked(_steps(pictures)):
        if held is not None:
            if is_cut and picture.start - held.start > 1.5 * period:
                picture = picture._replace(start=_exact_time(path, held, picture, area))
            yield number, held._replace(stop=picture.start)
        number += is_cut
        held = picture
    if held is not None:
        yield number, held


def _steps(pictures: Iterator[Picture]) -> Iterator[_Step]:
    previous = None
    for picture in pictures:
        yield _Step(picture, 0.0 if previous is None else _change(previous, picture))
        previous = picture


def _marked(steps: Iterator[_Step]) -> Iterator[tuple[Picture, bool]]:
    """Yield each picture, and whether a cut comes before it."""
    padding = [None] * _NEIGHBOURS
    around: deque[_Step | None] = deque(padding, maxlen=2 * _NEIGHBOURS + 1)
    for step in chain(steps, padding):
        around.append(step)
        if len(around) == around.maxlen and (middle := around[_NEIGHBOURS]):
            others = [other.change for other in around if other and other is not middle]
            yield middle.picture, middle.change > max(_RATIO * max(others, default=0), _LEAST_CHANGE)


def _exact_time(path: PathLike, before: Picture, after: Picture, area: int) -> float:
    """Read the frames that were passed over between two pictures, and find the first of the new shot."""
    frames = read_pictures(path, interval=0, area=area, start=before.start)
    earlier = takewhile(lambda frame: frame.start < after.start, frames)
    between = [f for f in earlier if f.start > before.start and f.image.shape == before.image.shape]
    _, first = max(pairwise([before, *between, after]), key=lambda pair: _change(*pair))
    return first.start


def _change(first: Picture, second: Picture) -> float:
    """The mean squared difference of levels."""
    cv2 = require("cv2", "video")
    return cv2.norm(first.image, second.image, cv2.NORM_L2SQR) / first.image.size
