"""The terms of the score, in both directions: spans to features, and weights to scores of spans.

``w`` is a matrix, flattened, and one last weight for the band. The matrix has a row for each dimension
of the item vectors, and a last row that all items share and that sets them off from the background.
Its columns describe a span: its frames, what lies around its start and its stop, and its length.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..oracle import kernel
from ..streams import ItemEncoder, Stream
from .whitening import Whitening

# Lengths, as multiples of the mean item's.
_KNOTS = np.array([0.25, 0.5, 1.0, 2.0])
_REACHES = np.array([0.25, 0.05, 0.15, 0.4])  # Context is read at the first, and change at the others.

# The size of each term beside the others, which sets how strongly it is regularised.
_FRAMES = 1.5
_CONTEXT = 1.7
_CHANGE = 1.0
_DURATION = 1.0
_BAND = 0.3


@kernel
def _accumulate(rows: np.ndarray, mean: np.ndarray) -> None:
    for t in range(1, len(rows)):
        for k in range(len(mean)):
            rows[t, k] = rows[t - 1, k] + (rows[t, k] - mean[k])


@partial(kernel, fastmath={"reassoc"})  # So that the sum of squares vectorises.
def _surroundings(sums: np.ndarray, edges: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """For each edge, the mean frame before it and after it, then how far these differ at other reaches."""
    n_frames = len(sums) - 1
    width = sums.shape[1]
    described = np.zeros((len(edges), 2 * width + len(reaches) - 1))
    for i, edge in enumerate(edges):
        for r, reach in enumerate(reaches):
            low = max(edge - reach, 0)
            high = min(edge + reach, n_frames)
            back = 1 / max(edge - low, 1)
            ahead = 1 / max(high - edge, 1)
            before = sums[low]
            here = sums[edge]
            after = sums[high]
            row = described[i]
            if r == 0:
                for k in range(width):
                    row[k] = _CONTEXT * back * (here[k] - before[k])
                    row[width + k] = _CONTEXT * ahead * (after[k] - here[k])
            elif 0 < edge < n_frames:
                change = 0.0
                for k in range(width):
                    change += (ahead * (after[k] - here[k]) - back * (here[k] - before[k])) ** 2
                row[2 * width + r - 1] = _CHANGE * np.sqrt(change)
    return described


def _script(encoder: ItemEncoder, stream: Stream) -> Any:
    """The item vectors. For a few labels, a dense array is much quicker to make than a sparse one."""
    if encoder.labels and stream.n_items * encoder.n_dims < 10_000:
        return (encoder.codes(stream)[:, None] == np.arange(encoder.n_dims)).astype(float)
    return encoder.transform(stream)


@dataclass(eq=False)
class Terms:
    """Holds the scales of a training set, and nothing about any one stream."""

    encoder: ItemEncoder
    whitening: Whitening
    length: float  # Of the mean item, in frames.
    reaches: np.ndarray
    knots: np.ndarray
    pieces: np.ndarray  # From each knot on, the offsets and the slopes of the features of a length.
    item_mean: np.ndarray
    item_scale: float

    def __post_init__(self) -> None:
        """Lay out the matrix."""
        self.n_features = len(self.whitening.mean)
        around = 2 * self.whitening.main.shape[1] + len(self.reaches) - 1
        cuts = np.cumsum([0, self.n_features, 1, around, around, self.pieces.shape[2]])
        self.frames, self.count, self.start, self.stop, self.duration = map(slice, cuts[:-1], cuts[1:])
        self.shape = self.encoder.n_dims + 1, int(cuts[-1])
        self.size = self.shape[0] * self.shape[1] + 1

    @classmethod
    def fit(cls, streams: Sequence[Stream], Y: Sequence[np.ndarray]) -> "Terms":
        """Measure the scales of a training set."""
        encoder = ItemEncoder.fit(streams)
        whitening = Whitening.fit(streams, Y)
        n_items = sum(stream.n_items for stream in streams)
        length = sum(np.count_nonzero(y >= 0) for y in Y) / n_items
        reaches = np.maximum(np.round(_REACHES * length), 1).astype(np.int64)
        knots = np.unique(np.maximum(np.round([1, *(_KNOTS * length)]), 1)).astype(np.int64)

        # A length is shared between the knots on either side, and has one more feature past the last.
        steps = np.append(np.diff(knots), 2 * length)[:, None]
        at_knots = np.eye(len(knots), len(knots) + 1)
        slopes = (np.roll(at_knots, 1, axis=1) - at_knots) / steps
        slopes[-1, -2] = 0
        pieces = _DURATION * np.stack([at_knots - slopes * knots[:, None], slopes], axis=1)

        scripts = [_script(encoder, stream) for stream in streams]
        item_mean: Any = sum(script.sum(axis=0) for script in scripts) / n_items
        square = sum((script * script).sum() for script in scripts) / n_items
        spread = square - np.vdot(item_mean, item_mean)
        item_scale = spread**-0.5 if spread > 1e-12 * square else 0.0
        return cls(encoder, whitening, length, reaches, knots, pieces, item_mean, item_scale)

    def features(self, stream: Stream, spans: np.ndarray) -> np.ndarray:
        """The joint feature of integer ``spans`` (n_items, 2)."""
        sums = self._running_sums(stream)
        starts, stops = spans.T
        lengths = stops - starts
        around = _surroundings(sums @ self.whitening.main, spans.ravel(), self.reaches)
        offsets, slopes = self.pieces[np.searchsorted(self.knots, lengths, "right") - 1].transpose(1, 0, 2)
        described = np.concatenate(
            [
                self.whitening.of_sums(sums[stops] - sums[starts]) * (_FRAMES / self.length),
                lengths[:, None] / self.length,
                around.reshape(len(spans), -1),
                offsets + slopes * lengths[:, None],
            ],
            axis=1,
        )
        joint = np.empty(self.size)
        matrix = joint[:-1].reshape(self.shape)
        matrix[-1] = described.sum(axis=0)
        np.multiply(-self.item_scale * self.item_mean[:, None], matrix[-1], out=matrix[:-1])
        matrix[:-1] += _script(self.encoder, stream).T @ (self.item_scale * described)
        of_items, of_edges = self._band(stream, spans.ravel())
        joint[-1] = np.vdot(of_items, of_edges[1::2] - of_edges[::2])
        return joint

    def scores(self, stream: Stream, w: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ``opening``, ``closing`` and ``lines`` of :func:`best_spans`, which total ``w · features``."""
        own, shared = self._split(w)
        weights = _script(self.encoder, stream) @ own * self.item_scale + shared
        sums = self._running_sums(stream)
        edges = np.arange(stream.n_frames + 1)
        of_items, of_edges = self._band(stream, edges)
        running = self._on_frames(weights) @ sums.T
        running += w[-1] * of_items @ of_edges.T
        around = _surroundings(sums @ self.whitening.main, edges, self.reaches)
        opening = weights[:, self.start] @ around.T
        closing = weights[:, self.stop] @ around.T
        opening -= running
        closing += running
        lines = (self.pieces @ weights[:, self.duration].T).transpose(2, 0, 1)
        lines[:, :, 1] += weights[:, self.count] / self.length
        return opening, closing, lines

    def linear_map(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Slopes and intercepts on raw frames, for each dimension of the items and then the background."""
        own, shared = self._split(w)
        weights = np.vstack([own * self.item_scale, -shared])
        coef = self._on_frames(weights)
        return coef, weights[:, self.count].ravel() / self.length - coef @ self.whitening.mean

    def _split(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows for the items' dimensions, and the weights of an item whose vector is zero."""
        matrix = w[:-1].reshape(self.shape)
        return matrix[:-1], matrix[-1] - self.item_scale * self.item_mean @ matrix[:-1]

    def _on_frames(self, weights: np.ndarray) -> np.ndarray:
        return self.whitening.of_weights(weights[:, self.frames]) * (_FRAMES / self.length)

    def _running_sums(self, stream: Stream) -> np.ndarray:
        sums = np.empty((stream.n_frames + 1, self.n_features))
        sums[0] = 0
        sums[1:] = stream.frames
        _accumulate(sums, self.whitening.mean)
        if not (abs(sums[-1]) < 1e100).all():
            stream.check_finite()
        return sums

    def _band(self, stream: Stream, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two factors of the running sum of an item's squared distance from the diagonal."""
        place = (np.arange(stream.n_items) + 0.5) / stream.n_items
        time = edges / stream.n_frames
        of_items = np.vander(place, 3) * (_BAND * stream.n_frames / self.length)
        return of_items, np.array([time, -time * time, time * time * time / 3]).T
