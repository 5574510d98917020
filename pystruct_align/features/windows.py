"""From a stream of vectors to their means over sliding windows, some rows at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

_MOST_WEIGHTS = 1 << 20  # at a time
_Thing = TypeVar("_Thing")


class Spans(NamedTuple):
    """Vector ``i`` describes the seconds from ``edges[i]`` to ``edges[i + 1]``."""

    edges: np.ndarray  # (n + 1,)
    vectors: np.ndarray  # (n, n_dims)
    cuts: Sequence[float] = ()  # those of the edges at which the recording jumps


class Grid:
    """The edges of a recording's rows: ``step`` seconds apart, except that the nearest one moves to a cut."""

    def __init__(self, duration: float, step: float) -> None:
        self.step = step
        # The last row takes up the remainder, so that none is a sliver.
        self.edges = np.append(np.arange(max(round(duration / step), 1)) * step, duration)
        self.cuts: list[float] = []

    @property
    def n_rows(self) -> int:
        return len(self.edges) - 1

    @property
    def shots(self) -> np.ndarray:
        """The number of cuts before each row."""
        return np.searchsorted(self.cuts, self.edges[:-1], side="right")

    def cut(self, time: float) -> None:
        nearest = round(time / self.step)
        if 0 < nearest < self.n_rows and self.edges[nearest] not in self.cuts[-1:]:
            self.edges[nearest] = time
            self.cuts.append(time)

    def windows(self, first: int, stop: int, window: float) -> tuple[np.ndarray, np.ndarray]:
        """Where the windows of some rows begin and end. None reaches across a cut."""
        edges = self.edges[first : stop + 1]
        centres = (edges[:-1] + edges[1:]) / 2
        limits = np.array([-np.inf, *self.cuts, np.inf])
        following = np.searchsorted(limits, centres)
        left = np.maximum(centres - window / 2, limits[following - 1])
        right = np.minimum(centres + window / 2, limits[following])
        return left, right


def window_means(blocks: Iterable[Spans], grid: Grid, window: float) -> Iterator[np.ndarray]:
    """Yield blocks of rows, each row the average over time around its centre.

    The spans come in order and without gaps. A window that none reaches takes the nearest.
    """
    # A row is settled once no later cut can move its edges or its window.
    reach = window / 2 + 2 * grid.step
    held = None
    n_done = 0
    for block in blocks:
        for time in block.cuts:
            grid.cut(time)
        held = block if held is None else _joined(held, block)
        n_settled = min(int((held.edges[-1] - reach) / grid.step), grid.n_rows)
        if n_settled > n_done:
            yield from _means(held, *grid.windows(n_done, n_settled, window))
            n_done = n_settled
            held = _since(held, n_done * grid.step - reach)
    if held is not None and n_done < grid.n_rows:
        yield from _means(held, *grid.windows(n_done, grid.n_rows, window))


def batches(things: Iterable[_Thing], size: int) -> Iterator[list[_Thing]]:
    remaining = iter(things)
    while batch := list(islice(remaining, size)):
        yield batch


def side_by_side(blocks: Iterable[np.ndarray], others: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Join the columns of two streams of as many rows, however each is cut into blocks."""
    rows = (row for block in others for row in block)
    for block in blocks:
        yield np.hstack([block, [next(rows) for _ in block]])


def _joined(first: Spans, second: Spans) -> Spans:
    return Spans(np.append(first.edges[:-1], second.edges), np.concatenate([first.vectors, second.vectors]))


def _since(spans: Spans, time: float) -> Spans:
    first = max(np.searchsorted(spans.edges[:-1], time) - 1, 0)
    return Spans(spans.edges[first:], spans.vectors[first:])


def _means(spans: Spans, left: np.ndarray, right: np.ndarray) -> Iterator[np.ndarray]:
    inner = spans.edges[1:-1]
    first = np.searchsorted(inner, left, side="right")
    counts = np.maximum(np.searchsorted(inner, right) - first, 0) + 1
    n_rows = max(_MOST_WEIGHTS // max(counts.max(), spans.vectors.shape[1]), 1)
    for start in range(0, len(left), n_rows):
        rows = slice(start, start + n_rows)
        yield _overlaps(spans.edges, left[rows], right[rows], first[rows], counts[rows]) @ spans.vectors


def _overlaps(
    edges: np.ndarray, left: np.ndarray, right: np.ndarray, first: np.ndarray, counts: np.ndarray
) -> sparse.csr_array:
    """(n_windows, n_spans): each span's share of each window, which meets ``counts`` from ``first`` on."""
    offsets = np.append(0, np.cumsum(counts))
    window = np.repeat(np.arange(len(counts)), counts)
    span = first[window] + np.arange(offsets[-1]) - offsets[window]
    seconds = np.minimum(edges[span + 1], right[window]) - np.maximum(edges[span], left[window])
    seconds = np.maximum(seconds, 1e-12)
    shares = seconds / np.bincount(window, seconds)[window]
    return sparse.csr_array((shares, span, offsets), shape=(len(counts), len(edges) - 1))
