"""Streams packed into padded arrays, so that one compiled call covers many of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse

from ..oracle import as_floats
from ..streams import Stream
from .kernels import TIE, assign, decode, evaluate, improve, standardise
from .problem import STATE, Problem
from .products import score_frames, sum_frames

_BATCH_VALUES = 1 << 21
_BATCH_STREAMS = 64  # Each may hold a file open.

# A stream's counts, and where its rows begin in the batch's table.
_SIZE = np.dtype((np.record, [(name, np.int64) for name in ("n_frames", "n_items", "n_states", "first_row")]))


def recordings(streams: Sequence[Stream]) -> list[list[Stream]]:
    """The streams of a shard, grouped by their frames."""
    return [list(scripts) for _, scripts in groupby(streams, lambda stream: stream.recording)]


def split(streams: Sequence[Stream]) -> Iterator[list[Stream]]:
    """Runs of streams whose frames and padded tables are small enough to hold at once."""
    start = values = longest = widest = 0
    for stop, stream in enumerate(streams):
        is_new = stop == start or stream.recording != streams[stop - 1].recording
        own_values = stream.n_frames * stream.n_features
        values += is_new * own_values
        longest = max(longest, stream.n_frames)
        widest = max(widest, stream.n_items)
        size = max(is_new * values, (stop + 1 - start) * longest * widest)
        if stop - start == _BATCH_STREAMS or (stop > start and size > _BATCH_VALUES):
            yield list(streams[start:stop])
            start = stop
            values = own_values
            longest = stream.n_frames
            widest = stream.n_items
    yield list(streams[start:])


@dataclass(frozen=True)
class Mixture:
    """A relaxed assignment, as paths and their weights."""

    paths: np.ndarray  # (n_paths, n_states + 1) edges.
    weights: np.ndarray

    @classmethod
    def of_one_gap(cls, n_frames: int) -> "Mixture":
        return cls(np.array([[0, n_frames]]), np.ones(1))

    def table(self) -> np.ndarray:
        """Each frame's share in each state, shape (n_frames, n_states)."""
        n_frames = self.paths[0, -1]
        states = np.arange(self.paths.shape[1] - 1)
        shares = np.zeros((n_frames, len(states)))
        for edges, weight in zip(self.paths, self.weights, strict=True):
            shares[np.arange(n_frames), np.repeat(states, np.diff(edges))] += weight
        return shares


@dataclass(frozen=True)
class Batch:
    """Some streams' part of the objective, and their assignments. Arrays are padded with zeros.

    The map ``affine`` is [Wᵀ b] with one more row, which predicts the gaps and takes no part in the
    objective. ``moments``, of the same shape, sums (YΨ)ᵀ[Φ 1] and is what the next map is fitted to.
    """

    problem: Problem
    streams: list[Stream]
    dims: np.ndarray  # The rows of the map that these streams use.
    vectors: Any  # Over those, each stream's items and then its gap; dense or CSR.
    sizes: np.ndarray  # (n,) _SIZE records.
    states: np.ndarray  # (n, n_states) STATE records.
    frame_weights: np.ndarray  # (n, n_frames), from Problem.frame_weights.
    item_products: np.ndarray  # (n, n_items + 1, n_items + 1), zero for the gaps.
    paths: np.ndarray  # (n, n_paths, n_states + 1) edges.
    weights: np.ndarray  # (n, n_paths), the positive ones first.

    @classmethod
    def start(cls, streams: list[Stream], problem: Problem) -> "Batch":
        """Put each stream as close to the diagonal as its time stamps allow."""
        sizes = _sizes(streams)
        n_streams = len(streams)
        n_rows = sizes["n_items"].max() + 1
        states = np.zeros((n_streams, sizes["n_states"].max()), STATE)
        frame_weights = np.zeros((n_streams, sizes["n_frames"].max()))
        products = np.zeros((n_streams, n_rows, n_rows))
        paths = np.zeros((n_streams, 1, states.shape[1] + 1), np.int32)
        weights = np.ones((n_streams, 1))
        for n, stream in enumerate(streams):
            own = problem.states(stream)
            states[n, : len(own)] = own
            frame_weights[n, : stream.n_frames] = problem.frame_weights(stream)
            products[n, : stream.n_items, : stream.n_items] = _item_products(stream, problem)
            paths[n, 0, : len(own) + 1] = _diagonal(own, stream.n_frames)
        dims, vectors = _vectors(streams, problem)
        return cls(problem, streams, dims, vectors, sizes, states, frame_weights, products, paths, weights)

    def improved(self, affine: np.ndarray) -> tuple["Batch", float]:
        """The batch after some Frank-Wolfe steps, and its duality gap before them."""
        # The wider the frames, the more steps are worth taking for one product with them.
        n_steps = min(8 + affine.shape[1] // 128, 16)
        paths = np.pad(self.paths, ((0, 0), (0, n_steps), (0, 0)))
        weights = np.pad(self.weights, ((0, 0), (0, n_steps)))
        gap = improve(
            self.sizes,
            self.states,
            self.frame_weights,
            self.item_products,
            self._scores(affine),
            self.problem.band_cost,
            self.problem.tie * self.problem.energy,
            self.streams[0].chain.skips,
            n_steps,
            paths,
            weights,
        )
        used = np.count_nonzero(weights.any(axis=0))
        return replace(self, paths=paths[:, :used].copy(), weights=weights[:, :used].copy()), gap

    def rounded(self, affine: np.ndarray) -> "Batch":
        """The batch with one path for each stream, which the default rounding finds."""
        energy = self.problem.energy
        table = self._scores(affine)
        standardise(self.sizes, energy, table)
        edges = np.zeros(self.paths[:, 0].shape, np.int32)
        decode(self.sizes, self.states, table, self.problem.band_cost, 10 * TIE * energy, edges)
        return replace(self, paths=edges[:, None], weights=np.ones((len(edges), 1)))

    def add_moments(self, moments: np.ndarray) -> float:
        """Add the assignments to ``moments``. Returns their objective at W = 0."""
        table = self._new_table()
        assign(self.sizes, self.states, self.paths, self.weights, table)
        value = evaluate(
            self.sizes,
            self.states,
            self.frame_weights,
            self.item_products,
            table,
            self.problem.band_cost,
            self.paths,
            self.weights,
        )
        if any(stream.times is not None for stream in self.streams):
            table[:, :-1] *= self.frame_weights.repeat(self.sizes["n_items"] + 1, axis=0)
        sums = np.zeros((len(table), moments.shape[1]))
        for frames, rows in self._recordings:
            sum_frames(frames, table[rows], sums[rows])
        moments[self.dims] += self.vectors.T @ sums
        return value

    def mixtures(self) -> list[Mixture]:
        return [
            Mixture(paths[weights > 0, : n_states + 1], weights[weights > 0])
            for paths, weights, n_states in zip(self.paths, self.weights, self.sizes["n_states"], strict=True)
        ]

    def _new_table(self) -> np.ndarray:
        return np.zeros((self.vectors.shape[0], self.frame_weights.shape[1] + 1))

    def _scores(self, affine: np.ndarray) -> np.ndarray:
        """The table of the products of the items and gaps with the frames' predictions."""
        table = self._new_table()
        # Scripts are short, so it is cheaper to map the items to the frames than the reverse.
        templates = np.ascontiguousarray(self.vectors @ affine[self.dims])
        for frames, rows in self._recordings:
            score_frames(frames, templates[rows], table[rows])
        return table

    @property
    def _recordings(self) -> Iterator[tuple[np.ndarray, slice]]:
        """Each recording's frames, and the rows of the table that belong to its scripts."""
        start = 0
        for scripts in recordings(self.streams):
            stop = start + sum(stream.n_items + 1 for stream in scripts)
            yield as_floats(scripts[0].frames), slice(start, stop)
            start = stop


def _sizes(streams: list[Stream]) -> np.ndarray:
    sizes = np.empty(len(streams), _SIZE)
    sizes["n_frames"] = [stream.n_frames for stream in streams]
    sizes["n_items"] = [stream.n_items for stream in streams]
    sizes["n_states"] = [stream.chain.n_states for stream in streams]
    n_rows = sizes["n_items"] + 1
    sizes["first_row"] = np.cumsum(n_rows) - n_rows
    return sizes


def _diagonal(states: np.ndarray, n_frames: int) -> np.ndarray:
    """Edges that share the spare frames evenly, moved into the states' windows."""
    least = np.cumsum(states["shortest"])
    even = least + np.arange(1, len(states) + 1) * (n_frames - least[-1]) // len(states)
    edges = np.zeros(len(states) + 1, np.int32)
    edges[1:] = np.minimum(even, states["stop"])
    edges[:-1] = np.maximum(edges[:-1], states["start"])
    return edges


def _item_products(stream: Stream, problem: Problem) -> np.ndarray:
    if isinstance(stream.items, tuple):
        codes = problem.encoder.codes(stream)
        return (codes[:, None] == codes) & (codes >= 0)
    products = stream.items @ stream.items.T
    return products.toarray() if sparse.issparse(products) else products


def _vectors(streams: list[Stream], problem: Problem) -> tuple[np.ndarray, Any]:
    """A batch's ``dims`` and ``vectors``."""
    items = problem.encoder.stack(streams)
    # After each stream's items comes a row for its gap, with a 1 in a further dimension.
    ends = np.cumsum([stream.n_items for stream in streams])
    values = np.insert(items.data.astype(float), items.indptr[ends], 1)
    used = np.insert(items.indices, items.indptr[ends], items.shape[1])
    counts = np.insert(np.diff(items.indptr), ends, 1)
    dims, columns = np.unique(used, return_inverse=True)
    vectors = sparse.csr_array((values, columns, np.append(0, counts.cumsum())), (len(counts), len(dims)))
    return dims, vectors.toarray() if vectors.nnz > 0.1 * np.prod(vectors.shape) else vectors
