"""Features of sound: its timbre, how that changes, and its harmony."""

import warnings
from collections.abc import Iterator, Sequence, Sized
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import chain
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from sklearn.utils._param_validation import Interval

from ..extras import require
from .container import PathLike
from .recordings import Extent, RecordingTransformer
from .samples import probe_sound, read_samples
from .tasks import Monitor
from .windows import Spans

_HIGHEST_RATE = 32_000  # Lossy codecs keep little above half of this.
_ULTRASONIC_RATE = 192_000  # From here on, what is above hearing is the point of the recording.
_FINEST_STEP = 0.005
_FINEST_GLIDING_STEP = 0.01  # Sounds that glide into each other have no sharper edges.
# From this step on, a frame is twice as long, which tells the semitones of a chord apart.
_PITCHED_STEP = 0.02
_LONGEST_HOP = 0.04
_N_BANDS = 40
_N_CEPSTRA, _N_GLIDING_CEPSTRA = 13, 20
_FLOOR = 1e-10  # of power: about the noise of 16-bit sound
_SLOPE_HOPS = 2  # on each side
_FEW_BURSTS = 0.3  # for each line. Speech has about 0.1, and calls have about one.
_MOST_HEARD_FILES, _MOST_HEARD_SECONDS = 12, 60.0
_LOWEST_NOTE, _HIGHEST_NOTE = 48, 96  # as MIDI numbers them


@dataclass(kw_only=True, eq=False, repr=False)
class SoundSpectra(RecordingTransformer):
    """Mel cepstra, and at a step of 0.02 s or more the strength of the twelve pitch classes.

    The spectra follow the step: short ones resolve syllables, and long ones notes.

    Parameters
    ----------
    rate : int, optional
        Samples a second to which all files are converted. By default the lowest rate among the fitted
        files, so that all have the same band of frequencies, and at most 32,000 unless all are ultrasonic.
    gliding : bool
        Whether lines glide into each other, as phones do. More cepstra are then kept, and their slopes.
        Those would harm separate calls, whose onsets they make look like one line and their ends like
        another. :meth:`adapt` sets this.
    window, step, cache
        As in :class:`RecordingTransformer`. The default window is one step.

    Attributes
    ----------
    rate_ : int
    """

    _learned = ("rate_",)
    _longest_step = 0.1
    _steps_per_window = 1

    rate: int | None = None
    gliding: bool = False
    step: float = 0.01

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = RecordingTransformer._parameter_constraints | {
        "rate": [Interval(Integral, 1, None, closed="left"), None],
        "gliding": ["boolean"],
    }

    def check_installed(self) -> None:
        require("av", "sound")

    def adapt(self, paths: Sequence[PathLike], scripts: Sequence[Sized]) -> Self:
        """Set ``step`` to resolve the lines, and ``gliding`` if they are brief and few stand alone."""
        super().adapt(paths, scripts)
        self.gliding = False
        if self.step < _PITCHED_STEP:
            some = slice(None, None, -(-len(paths) // _MOST_HEARD_FILES))
            pairs = zip(paths[some], scripts[some], strict=True)
            self.gliding = bool(
                np.median([_bursts(path) / len(script) for path, script in pairs]) < _FEW_BURSTS
            )
        if self.gliding:
            self.step = max(self.step, _FINEST_GLIDING_STEP)
        return self

    def fit(self, paths: Sequence[PathLike], y: None = None, *, executor: Executor | None = None) -> Self:
        """Choose the sample rate from a list of sound files."""
        self._extents(paths)
        lowest = min(probe_sound(path).rate for path in paths)
        self.rate_ = self.rate or (lowest if lowest >= _ULTRASONIC_RATE else min(lowest, _HIGHEST_RATE))
        return self

    def _extent(self, path: PathLike) -> Extent:
        return Extent(probe_sound(path).duration, _FINEST_STEP)

    def _check_like_fitted(self, path: PathLike) -> None:
        rate = probe_sound(path).rate
        if rate < self.rate_ and not self.rate:
            warnings.warn(
                f"{path}: at {rate} Hz, it lacks the high frequencies of the fitted files ({self.rate_} Hz), "
                "and may be aligned badly. Fit again with such a file among them.",
                stacklevel=1,
            )

    def _spans(self, path: Path, monitor: Monitor) -> Iterator[Spans]:
        hop = max(round(min(self.step, _LONGEST_HOP) * self.rate_), 1)
        is_pitched = self.step >= _PITCHED_STEP
        length = hop * (4 if is_pitched else 2)
        analysis = _Analysis(self.rate_, length, is_pitched, self.gliding)
        n_done = 0
        for frames in _frames(read_samples(path, self.rate_), length, hop):
            vectors = analysis.describe(frames)
            edges = (n_done + np.arange(len(vectors) + 1)) * hop / self.rate_
            monitor.reach(edges[0])
            yield Spans(edges, vectors)
            n_done += len(vectors)


class _Analysis:
    """The taper and the filters for frames of one length."""

    def __init__(self, rate: int, length: int, is_pitched: bool, is_gliding: bool) -> None:
        self._is_gliding = is_gliding
        self._taper = (np.hanning(length) / length).astype(np.float32)
        self._size = fft.next_fast_len(length, real=True)
        frequencies = fft.rfftfreq(self._size, 1 / rate)
        self._bands = _mel_bands(frequencies)
        self._notes = _pitch_classes(frequencies) if is_pitched else None

    def describe(self, frames: np.ndarray) -> np.ndarray:
        """A vector for each frame but the ``_SLOPE_HOPS`` at each end."""
        inner = slice(_SLOPE_HOPS, -_SLOPE_HOPS)
        centred = frames - frames.mean(axis=1, keepdims=True)
        amplitudes = np.abs(fft.rfft(centred * self._taper, self._size))
        levels = np.log(amplitudes**2 @ self._bands + _FLOOR)
        cepstra = fft.dct(levels, norm="ortho")[:, : _N_GLIDING_CEPSTRA if self._is_gliding else _N_CEPSTRA]
        parts = [cepstra[inner]]
        if self._is_gliding:
            parts.append(cepstra[2 * _SLOPE_HOPS :] - cepstra[: -2 * _SLOPE_HOPS])
        if self._notes is not None:
            strengths = amplitudes[inner] @ self._notes + np.sqrt(_FLOOR)
            parts.append(strengths / np.linalg.norm(strengths, axis=1, keepdims=True))
        return np.hstack(parts)


def _bursts(path: PathLike) -> float:
    """How often a file's sound rises out of its silence, judging by its beginning."""
    duration, rate = probe_sound(path)
    hop = max(round(_FINEST_STEP * rate), 2)
    powers: list[float] = []
    for frames in _frames(read_samples(path, rate), 2 * hop, hop):
        powers.extend(np.diff(frames[_SLOPE_HOPS:-_SLOPE_HOPS]).var(axis=1))  # Differences leave out rumble.
        if len(powers) * hop / rate > _MOST_HEARD_SECONDS:
            break
    levels = np.log(np.array(powers) + _FLOOR)
    quiet, loud = np.quantile(levels, [0.05, 0.99])
    # Between the two thresholds nothing changes, so that a level which hovers is no string of bursts.
    shares = (levels - quiet) / max(loud - quiet, 1e-9)
    is_sounding = shares[(shares < 0.3) | (shares > 0.5)] > 0.5
    n_bursts = np.count_nonzero(is_sounding[1:] > is_sounding[:-1])
    return float(n_bursts * duration / (len(levels) * hop / rate))


def _frames(pieces: Iterator[np.ndarray], length: int, hop: int) -> Iterator[np.ndarray]:
    """Yield blocks of frames centred on successive hops, with ``_SLOPE_HOPS`` more at each end."""
    margin = (length - hop) // 2 + _SLOPE_HOPS * hop
    held = np.pad(next(pieces), (margin, 0), "reflect")
    for piece in chain(pieces, [None]):
        held = np.pad(held, (0, margin + hop), "reflect") if piece is None else np.concatenate([held, piece])
        n_hops = (len(held) - length) // hop + 1 - 2 * _SLOPE_HOPS
        if n_hops > 0:
            yield sliding_window_view(held, length)[::hop]
            held = held[n_hops * hop :]


def _mel_bands(frequencies: np.ndarray) -> np.ndarray:
    """(n_frequencies, n_bands) triangles. They stop short of the top, which resampling dulls."""
    mels = np.log1p(frequencies / 700)
    corners = np.linspace(np.log1p(40 / 700), np.log1p(0.9 * frequencies[-1] / 700), _N_BANDS + 2)
    return _triangles((mels[:, None] - corners[1:-1]) / (corners[1] - corners[0]))


def _pitch_classes(frequencies: np.ndarray) -> np.ndarray:
    """(n_frequencies, 12): how near each frequency is to C, to C sharp and so on, in any octave."""
    notes = 69 + 12 * np.log2(np.maximum(frequencies, 1) / 440)
    semitones = (notes[:, None] - np.arange(12) + 6) % 12 - 6
    in_range = (notes >= _LOWEST_NOTE) & (notes <= _HIGHEST_NOTE)
    return _triangles(semitones) * in_range[:, None]


def _triangles(distances: np.ndarray) -> np.ndarray:
    return np.maximum(1 - np.abs(distances), 0).astype(np.float32)
