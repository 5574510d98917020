"""Features of sound: its timbre, how that changes, and its harmony."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ..extras import require
from .container import PathLike
from .recordings import Extent, RecordingTransformer
from .samples import probe_sound, read_samples
from .tasks import Monitor
from .windows import Spans

_HIGHEST_RATE = 32_000  # Lossy codecs keep little above half of this.
_ULTRASONIC_RATE = 192_000  # From here on, what is above hearing is the point of the recording.
_FINEST_STEP = 0.005
_LONGEST_HOP = 0.04
_HOPS_PER_FRAME = 4
_N_BANDS, _N_CEPSTRA = 40, 13
_FLOOR = 1e-10  # of power: about the noise of 16-bit sound
_SLOPE_HOPS = 2  # on each side
_PITCHED_FRAME = 0.06  # The seconds that it takes to tell the semitones of a chord apart.
_LOWEST_NOTE, _HIGHEST_NOTE = 48, 96  # as MIDI numbers them


class SoundSpectra(RecordingTransformer):
    """Mel cepstra and their slopes, and at a step of 0.02 s or more the strength of the twelve pitch classes.

    The spectra follow the step: short ones resolve syllables, and long ones notes.

    Parameters
    ----------
    rate : int, optional
        Samples a second to which all files are converted. By default the lowest rate among the fitted
        files, so that all have the same band of frequencies, and at most 32,000 unless all are ultrasonic.
    window, step, cache
        As in :class:`RecordingTransformer`. The default window is one step.

    Attributes
    ----------
    rate_ : int
    """

    _learned = ("rate_",)
    _longest_step = 0.1
    _steps_per_window = 1

    def __init__(
        self,
        *,
        rate: int | None = None,
        window: float | None = None,
        step: float = 0.01,
        cache: PathLike | None = None,
    ) -> None:
        super().__init__(window=window, step=step, cache=cache)
        self.rate = rate

    def check_installed(self) -> None:
        require("av", "sound")

    def fit(self, paths: Sequence[PathLike], y: None = None, *, executor: Executor | None = None) -> Self:
        """Choose the sample rate from a list of sound files."""
        self._extents(paths)
        lowest = min(probe_sound(path).rate for path in paths)
        self.rate_ = self.rate or (lowest if lowest >= _ULTRASONIC_RATE else min(lowest, _HIGHEST_RATE))
        return self

    def _extent(self, path: PathLike) -> Extent:
        return Extent(probe_sound(path).duration, _FINEST_STEP)

    def _spans(self, path: Path, monitor: Monitor) -> Iterator[Spans]:
        hop = max(round(min(self.step, _LONGEST_HOP) * self.rate_), 1)
        analysis = _Analysis(self.rate_, _HOPS_PER_FRAME * hop)
        n_done = 0
        for frames in _frames(read_samples(path, self.rate_), _HOPS_PER_FRAME * hop, hop):
            vectors = analysis.describe(frames)
            edges = (n_done + np.arange(len(vectors) + 1)) * hop / self.rate_
            monitor.reach(edges[0])
            yield Spans(edges, vectors)
            n_done += len(vectors)


class _Analysis:
    """The taper and the filters for frames of one length."""

    def __init__(self, rate: int, length: int) -> None:
        self._taper = (np.hanning(length) / length).astype(np.float32)
        self._size = fft.next_fast_len(length, real=True)
        frequencies = fft.rfftfreq(self._size, 1 / rate)
        self._bands = _mel_bands(frequencies)
        self._notes = _pitch_classes(frequencies) if length >= _PITCHED_FRAME * rate else None

    def describe(self, frames: np.ndarray) -> np.ndarray:
        """A vector for each frame but the ``_SLOPE_HOPS`` at each end."""
        inner = slice(_SLOPE_HOPS, -_SLOPE_HOPS)
        centred = frames - frames.mean(axis=1, keepdims=True)
        amplitudes = np.abs(fft.rfft(centred * self._taper, self._size))
        levels = np.log(amplitudes**2 @ self._bands + _FLOOR)
        cepstra = fft.dct(levels, norm="ortho")[:, :_N_CEPSTRA]
        slopes = cepstra[2 * _SLOPE_HOPS :] - cepstra[: -2 * _SLOPE_HOPS]
        parts = [cepstra[inner], slopes]
        if self._notes is not None:
            strengths = amplitudes[inner] @ self._notes + np.sqrt(_FLOOR)
            parts.append(strengths / np.linalg.norm(strengths, axis=1, keepdims=True))
        return np.hstack(parts)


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
