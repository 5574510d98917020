"""What the timeline shows behind the lines: a spectrogram, a log's traces, or an array's values."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..features import probe_sound, read_log, read_samples

_HEIGHT = 128  # rows of a picture, about
_HIGHEST_RATE = 22_050
_MOST_COLUMNS = 400_000
_DECIBELS = 60  # from no ink to full ink
_MOST_TRACES = 8
_MOST_FEATURES = 64


class Backdrop(NamedTuple):
    """Values in 0 to 255 over time, drawn as shades or, if they have ``names``, as a trace each."""

    times: np.ndarray  # (n_columns,) the seconds at which each column starts
    values: np.ndarray  # (n_columns, n_rows), the top row first
    names: Sequence[str] = ()

    def picture(self, start: float, end: float, width: int) -> np.ndarray:
        """The ink, of shape (height, width), for a stretch of time."""
        edges = np.searchsorted(self.times, np.linspace(start, end, width + 1), side="right")
        edges = np.maximum(edges - 1, 0)
        shown = self.values[: edges[-1] + 1]
        highest = np.maximum.reduceat(shown, edges[:-1]).T
        if not self.names:
            return highest
        # Each column reaches to the next one's first value, so that a trace has no holes.
        following = shown[edges[1:]].T
        highest = np.maximum(highest, following)
        lowest = np.minimum(np.minimum.reduceat(shown, edges[:-1]).T, following)
        n_levels = 2 * _HEIGHT // len(self.names)
        levels = np.linspace(280, -25, n_levels)[:, None]  # with a margin between traces
        thickness = 305 / n_levels
        is_inked = (levels <= highest[:, None] + thickness) & (levels >= lowest[:, None] - thickness)
        return 255 * is_inked.reshape(-1, width).astype(np.uint8)


def spectrogram(path: Path) -> Backdrop:
    sound = probe_sound(path)
    rate = min(sound.rate, _HIGHEST_RATE)
    size = 2 * _HEIGHT
    hop = max(size // 4, round(sound.duration * rate / _MOST_COLUMNS))
    blocks = []
    rest = np.zeros(size // 2, np.float32)  # centres the windows on their times
    for piece in read_samples(path, rate):
        rest = np.concatenate([rest, piece])
        if n_windows := max(len(rest) - size, 0) // hop:
            windows = sliding_window_view(rest, size)[: n_windows * hop : hop]
            spectra = np.abs(np.fft.rfft(windows * np.hanning(size)))[:, :0:-1]
            blocks.append((20 * np.log10(spectra + 1e-9)).astype(np.float16))
            rest = rest[n_windows * hop :]
    levels = np.concatenate(blocks or [np.zeros((1, _HEIGHT), np.float16)])
    median, loudest = np.quantile(levels[:: len(levels) // 2000 + 1].astype(float), [0.5, 0.999])
    times = (np.arange(len(levels)) - 0.5) * hop / rate
    return Backdrop(times, _scaled(levels, max(median, loudest - _DECIBELS), loudest))


def traces(path: Path, fps: float | None) -> Backdrop:
    import pandas as pd

    log = read_log(path, fps)
    table = pd.DataFrame(log.columns).ffill().bfill()
    table = table.loc[:, table.max() > table.min()].iloc[:, :_MOST_TRACES]
    return Backdrop(log.times, _spread(table.to_numpy()), list(table.columns))


def shades(frames: Any, edges: np.ndarray) -> Backdrop:
    values = np.asarray(frames)
    return Backdrop(edges[:-1], _spread(values[:, :: -(-values.shape[1] // _MOST_FEATURES)].astype(float)))


def _spread(values: np.ndarray) -> np.ndarray:
    """Each column over its own range, less its outliers."""
    return _scaled(values, *np.quantile(values, [0.001, 0.999], axis=0))


def _scaled(values: np.ndarray, low: Any, high: Any) -> np.ndarray:
    shares = (values - low) / np.where(high > low, high - low, 1)
    return (255 * shares.clip(0, 1)).astype(np.uint8)
