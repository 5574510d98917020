"""Finding where a video jumps from one shot or slide to the next, to the frame."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby, islice, pairwise, takewhile
from operator import itemgetter
from typing import NamedTuple

from ..extras import require
from .container import PathLike, open_video
from .decoding import Picture, Stride, read_pictures, read_strides
from .tasks import read_ahead

# A cut changes the picture several times as much as any of the steps around it: motion lasts longer.
_NEIGHBOURS = 4  # on each side
_RATIO = 4.0
_LEAST_CHANGE = 9.0  # More than a codec's flicker at a key frame, and less than a new line of text.


class _Step(NamedTuple):
    picture: Picture
    change: float  # from the picture before
    #: If the step may be a cut, the two decoded pictures within it between which most changes.
    jump: tuple[Picture, Picture] | None = None


def shots(path: PathLike, interval: float, area: int) -> Iterator[Iterator[Picture]]:
    """Split the pictures of :func:`read_pictures` at the file's cuts. A shot starts at its first frame."""
    for _, shot in groupby(read_ahead(_numbered(path, interval, area)), itemgetter(0)):
        yield (picture for _, picture in shot)


def _numbered(path: PathLike, interval: float, area: int) -> Iterator[tuple[int, Picture]]:
    """Yield each picture with the number of its shot."""
    with open_video(path) as video:
        period = video.period
    number = 0
    held = None
    for picture, jump in _marked(_steps(read_strides(path, interval=interval, area=area))):
        if jump:
            before, after = jump
            if after.start - before.start > 1.5 * period:
                _, after = _largest_jump(before, _frames_between(path, before, after, area), after)
            picture = picture._replace(start=after.start)
        if held is not None:
            yield number, held._replace(stop=picture.start)
        number += bool(jump)
        held = picture
    if held is not None:
        yield number, held


def _steps(strides: Iterator[Stride]) -> Iterator[_Step]:
    previous = None
    changes: deque[float] = deque(maxlen=_NEIGHBOURS)
    for picture, passed in strides:
        change = 0.0 if previous is None else _change(previous, picture)
        if previous is not None and _stands_out(change, changes):
            yield _Step(picture, change, _largest_jump(previous, passed, picture))
        else:
            yield _Step(picture, change)
        changes.append(change)
        previous = picture


def _marked(steps: Iterator[_Step]) -> Iterator[tuple[Picture, tuple[Picture, Picture] | None]]:
    """Yield each picture, with its step's jump if that is a cut."""
    ahead = deque(islice(steps, _NEIGHBOURS + 1))
    while ahead:
        picture, change, jump = ahead.popleft()
        yield picture, jump if _stands_out(change, (later.change for later in ahead)) else None
        ahead.extend(islice(steps, 1))


def _stands_out(change: float, others: Iterable[float]) -> bool:
    return change > max(_RATIO * max(others, default=0), _LEAST_CHANGE)


def _largest_jump(before: Picture, between: Iterable[Picture], after: Picture) -> tuple[Picture, Picture]:
    inner = [picture for picture in between if picture.start > before.start]
    return max(pairwise([before, *inner, after]), key=lambda pair: _change(*pair))


def _frames_between(path: PathLike, before: Picture, after: Picture, area: int) -> Iterator[Picture]:
    """Decode what was left out. It is slow, but seldom needed, as encoders put a key frame at most cuts."""
    frames = read_pictures(path, interval=0, area=area, start=before.start)
    earlier = takewhile(lambda frame: frame.start < after.start, frames)
    return (frame for frame in earlier if frame.image.shape == before.image.shape)


def _change(first: Picture, second: Picture) -> float:
    """The mean squared difference of levels."""
    cv2 = require("cv2", "video")
    return cv2.norm(first.image, second.image, cv2.NORM_L2SQR) / first.image.size
