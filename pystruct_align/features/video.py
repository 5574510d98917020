"""What all video features share: reading small pictures, and adding the sound track."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..extras import require
from .container import PathLike, open_video
from .decoding import Picture, read_pictures
from .probing import probe
from .recordings import Extent, RecordingTransformer
from .samples import probe_sound
from .sound import SoundSpectra
from .tasks import Monitor
from .windows import Grid, Spans, batches, side_by_side

#: A start and a stop in seconds, and a vector that describes the time between them.
Span = tuple[float, float, np.ndarray]

_BLOCK = 32  # spans
_SOUND_RATE = 16_000  # Nearly every sound track reaches it.


@dataclass(kw_only=True, eq=False, repr=False)
class VideoTransformer(RecordingTransformer):
    """Base of the video features. A subclass turns a stream of pictures into a stream of vectors.

    The parameters are described in :class:`MotionHistograms`.
    """

    #: The least time between the pictures that are looked at, and their size in pixels.
    _interval: ClassVar[float]
    _area: ClassVar[int]
    _longest_step = 0.25

    sound: bool = False
    device: str = "cpu"

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = RecordingTransformer._parameter_constraints | {
        "sound": ["boolean"],
    }

    def check_installed(self) -> None:
        require("av", "video")
        require("cv2", "video")

    def _describe(self, pictures: Iterator[Picture]) -> Iterator[Span]:
        """Yield at least one span, in order of time and without gaps."""
        raise NotImplementedError

    def _extent(self, path: PathLike) -> Extent:
        duration = probe(path).duration
        if self.sound:
            probe_sound(path)
        with open_video(path) as video:
            return Extent(duration, min(video.period, self._longest_step))

    def _spans(self, path: Path, monitor: Monitor) -> Iterator[Spans]:
        return in_blocks(self._describe(self._pictures(path, monitor)))

    def _rows(self, path: Path, grid: Grid, monitor: Monitor) -> Iterator[np.ndarray]:
        return self._with_sound(super()._rows(path, grid, monitor), path, grid)

    def _with_sound(self, seen: Iterator[np.ndarray], path: Path, grid: Grid) -> Iterator[np.ndarray]:
        if not self.sound:
            return seen
        spectra = SoundSpectra(rate=_SOUND_RATE, window=self._window, step=self.step).fit([path])
        return side_by_side(seen, spectra._rows(path, grid, Monitor()))

    def _pictures(self, path: Path, monitor: Monitor, start: float = 0.0) -> Iterator[Picture]:
        return watched(read_pictures(path, interval=self._interval, area=self._area, start=start), monitor)


def watched(pictures: Iterator[Picture], monitor: Monitor) -> Iterator[Picture]:
    for picture in pictures:
        monitor.reach(picture.start)
        yield picture


def in_blocks(spans: Iterator[Span]) -> Iterator[Spans]:
    for block in batches(spans, _BLOCK):
        starts, stops, vectors = zip(*block, strict=True)
        yield Spans(np.array([*starts, stops[-1]]), np.array(vectors))
