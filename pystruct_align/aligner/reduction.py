"""Frames and items as the aligner sees them: few dimensions, of a known scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..oracle import as_floats, kernel
from ..shards import Shards
from ..streams import ItemEncoder, Stream, one_per_recording

UNITS_PER_ITEM = 8
MIN_FEATURES, MAX_FEATURES = 24, 128
MAX_ITEM_DIMS = 4096


@dataclass(frozen=True)
class FrameSpace:
    """Standardised features or, when there are many, their leading principal components."""

    centre: np.ndarray  # (n_features,)
    matrix: np.ndarray  # (n_features, n_kept)
    rate: float  # Units per frame, over the training streams.

    @classmethod
    def fit(cls, shards: Shards, streams: Sequence[Stream]) -> "FrameSpace":
        origin = streams[0].frames[0].astype(float)
        count, first, second = shards.total(_moments, origin)
        deviation = np.sqrt(np.maximum(second / count - (first / count) ** 2, 0))
        varying = np.flatnonzero(deviation)
        rate = UNITS_PER_ITEM * sum(s.n_items for s in streams) / sum(s.n_frames for s in streams)

        def space(basis: np.ndarray) -> "FrameSpace":
            matrix = np.zeros((len(origin), basis.shape[1]))
            matrix[varying] = basis / deviation[varying, None]
            return cls(origin + first / count, matrix, rate)

        # With more dimensions than this, a few items can be told apart by their noise.
        n_items = sum(stream.n_items for stream in one_per_recording(streams))
        n_kept = int(np.clip(n_items // 3, MIN_FEATURES, MAX_FEATURES))
        if len(varying) <= n_kept:
            return space(np.eye(len(varying), max(1, len(varying))))
        # Subspace iteration, whose cost is linear in the number of features.
        basis = np.random.default_rng(0).normal(size=(len(varying), n_kept))
        for _ in range(3):
            (product,) = shards.total(_covariance_times, space(basis))
            basis = np.linalg.qr(product[varying] / deviation[varying, None])[0]
        return space(basis)

    def n_units(self, stream: Stream, zoom: int = 1) -> int:
        usual = UNITS_PER_ITEM * max(stream.n_items, 5)
        return min(stream.n_frames, zoom * min(max(round(self.rate * stream.n_frames), usual), 4 * usual))

    def cuts(self, stream: Stream, zoom: int = 1) -> np.ndarray:
        """The frames at which the stream is cut into units, with ``zoom`` times the usual number."""
        count = self.n_units(stream, zoom)
        return (2 * np.arange(count + 1) * stream.n_frames + count) // (2 * count)

    def unit_means(self, stream: Stream, cuts: np.ndarray) -> Any:
        """The centred mean of each unit's frames, some units at a time."""
        frames, sizes = stream.frames, np.diff(cuts)
        # Few enough for their means to stay in the cache, and for their frames to be copied if need be.
        step = max(1, min(2**21 // (sizes.max() * stream.n_features), max(128, 2**17 // stream.n_features)))
        for first in range(0, len(sizes), step):
            edges = cuts[first : first + step + 1]
            yield _pool(as_floats(frames[edges[0] : edges[-1]]), edges - edges[0], self.centre)


@kernel
def _pool(frames: np.ndarray, cuts: np.ndarray, centre: np.ndarray) -> np.ndarray:
    means = np.zeros((len(cuts) - 1, frames.shape[1]))
    for unit in range(len(means)):
        share = 1 / (cuts[unit + 1] - cuts[unit])
        for t in range(cuts[unit], cuts[unit + 1]):
            for f in range(frames.shape[1]):
                means[unit, f] += share * (frames[t, f] - centre[f])
    return means


def _moments(streams: Sequence[Stream], state: Any, origin: np.ndarray) -> tuple:
    count, first, second = 0, np.zeros(len(origin)), np.zeros(len(origin))
    for stream in one_per_recording(streams):
        stream.check_finite()
        for _, block in stream.blocks():
            shifted = block - origin
            count += len(block)
            first += shifted.sum(axis=0)
            second += np.einsum("ij,ij->j", shifted, shifted)
    return state, (count, first, second)


def _covariance_times(streams: Sequence[Stream], state: Any, space: FrameSpace) -> tuple:
    product = np.zeros_like(space.matrix)
    for stream in one_per_recording(streams):
        for means in space.unit_means(stream, space.cuts(stream)):
            product += means.T @ (means @ space.matrix)
    return state, (product,)


@dataclass(frozen=True)
class ItemSpace:
    """Item vectors of about unit spread, followed by a constant. Labels are indicator vectors."""

    encoder: ItemEncoder
    kept: np.ndarray  # The dimensions in use: at most MAX_ITEM_DIMS, the most frequent.
    scale: float

    @classmethod
    def fit(cls, streams: Sequence[Stream]) -> "ItemSpace":
        encoder = ItemEncoder.fit(streams)
        vectors = _stack(encoder, streams)
        uses = (vectors != 0).sum(axis=0)
        kept = np.sort(np.argsort(-uses, kind="stable")[: min(MAX_ITEM_DIMS, np.count_nonzero(uses))])
        energy = (vectors**2).sum() / vectors.shape[0]
        spread = max(energy - (vectors.mean(axis=0) ** 2).sum(), 1e-6 * energy)
        return cls(encoder, kept, float(np.sqrt(spread)) or 1.0)

    def design(self, streams: Sequence[Stream]) -> Any:
        """The items of all streams, shape (n_items, len(kept) + 1), sparse if most entries are zero."""
        vectors = _stack(self.encoder, streams)[:, self.kept] / self.scale
        design = sparse.hstack([vectors, np.ones((vectors.shape[0], 1))], format="csr", dtype=np.float32)
        return design if 8 * design.nnz < np.prod(design.shape) else design.toarray()


def _stack(encoder: ItemEncoder, streams: Sequence[Stream]) -> sparse.csr_array:
    if encoder.labels is not None:
        labels = tuple(label for stream in streams for label in stream.items)
        return encoder.transform(replace(streams[0], items=labels))
    scripts = [encoder.transform(stream) for stream in streams]
    return sparse.vstack(
        [own if sparse.issparse(own) else sparse.csr_array(own) for own in scripts], format="csr"
    )
