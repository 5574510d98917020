"""Streams packed into padded arrays, so that one compiled call covers many of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse

from ..oracle import as_floats
from ..streams import Stream
from .kernels import decode, improve
from .problem import Problem
from .products import score_frames, sum_frames

_BATCH_VALUES = 1 << 20
_BATCH_STREAMS = 64  # Each may hold a file open.


def recordings(streams: Sequence[Stream]) -> list[list[Stream]]:
    """The streams of a shard, grouped by their frames."""
    return [list(scripts) for _, scripts in groupby(streams, lambda stream: stream.recording)]


def split(streams: Sequence[Stream]) -> Iterator[list[Stream]]:
    """Runs of streams whose frames and padded tables are small enough to hold at once."""
    start = values = longest = widest = 0
    for stop, stream in enumerate(streams):
        is_new = stop == start or stream.recording != streams[stop - 1].recording
        values += is_new * stream.n_frames * stream.n_features
        longest, widest = max(longest, stream.n_frames), max(widest, stream.n_items)
        size = max(is_new * values, (stop + 1 - start) * longest * widest)
        if stop - start == _BATCH_STREAMS or (stop > start and size > _BATCH_VALUES):
            yield list(streams[start:stop])
            start, longest, widest = stop, stream.n_frames, stream.n_items
            values = stream.n_frames * stream.n_features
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
        n_frames, states = self.paths[0, -1], np.arange(self.paths.shape[1] - 1)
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
    sizes: np.ndarray  # (n, 3): frames, items and states.
    frame_weights: np.ndarray  # (n, n_frames), from Problem.frame_weights.
    priors: np.ndarray  # (n, 2, n_states), from Problem.durations.
    windows: np.ndarray  # (n, 4, n_states), from Problem.windows.
    item_products: np.ndarray  # (n, n_items, n_items)
    paths: np.ndarray  # (n, n_paths, n_states + 1) edges.
    weights: np.ndarray  # (n, n_paths), the positive ones first.

    @classmethod
    def start(cls, streams: list[Stream], problem: Problem) -> "Batch":
        """Put each stream as close to the diagonal as its time stamps allow."""
        sizes = np.array([(s.n_frames, s.n_items, s.chain.n_states) for s in streams])
        n, (n_frames, n_items, n_states) = len(streams), sizes.max(axis=0)
        frame_weights = np.zeros((n, n_frames))
        products, priors = np.zeros((n, n_items, n_items)), np.zeros((n, 2, n_states))
        windows, paths = np.zeros((n, 4, n_states), np.int64), np.zeros((n, 1, n_states + 1), np.int32)
        for row, stream in enumerate(streams):
            n_frames, n_items, n_states = sizes[row]
            frame_weights[row, :n_frames] = problem.frame_weights(stream)
            products[row, :n_items, :n_items] = _item_products(stream, problem)
            priors[row, :, :n_states] = problem.durations(stream)
            windows[row, :, :n_states] = problem.windows(stream)
            least = np.cumsum(stream.chain.shortest())
            even = least + np.arange(1, n_states + 1) * (n_frames - least[-1]) // n_states
            paths[row, 0, 1 : n_states + 1] = np.minimum(even, windows[row, 1, :n_states])
            paths[row, 0, :n_states] = np.maximum(paths[row, 0, :n_states], windows[row, 0, :n_states])
        terms = sizes, frame_weights, priors, windows, products
        return cls(problem, streams, *_vectors(streams, problem), *terms, paths, np.ones((n, 1)))

    def improved(self, affine: np.ndarray | None, moments: np.ndarray | None) -> tuple["Batch", float, float]:
        """The batch after some Frank-Wolfe steps (none without a map), and the sums of :func:`improve`."""
        # The wider the frames, the more steps are worth taking for one product with them.
        n_steps = 0 if affine is None else min(8 + affine.shape[1] // 128, 16)
        paths = np.pad(self.paths, ((0, 0), (0, n_steps), (0, 0)))
        weights = np.pad(self.weights, ((0, 0), (0, n_steps)))
        with self._arguments(affine, moments) as arguments:
            error = self.frame_weights, self.item_products
            gap, value = improve(*arguments, paths, weights, *error, n_steps, self.problem.tie)
        used = np.count_nonzero(weights.any(axis=0))
        return replace(self, paths=paths[:, :used].copy(), weights=weights[:, :used].copy()), gap, value

    def decoded(self, affine: np.ndarray, moments: np.ndarray | None) -> list[np.ndarray]:
        """Each stream's edges under the default rounding."""
        paths = np.zeros(self.paths[:, :1].shape, np.int32)
        with self._arguments(affine, moments) as arguments:
            decode(*arguments, paths)
        return [own[0, : n_states + 1] for own, n_states in zip(paths, self.sizes[:, 2], strict=True)]

    def mixtures(self) -> list[Mixture]:
        return [
            Mixture(paths[weights > 0, : n_states + 1], weights[weights > 0])
            for paths, weights, n_states in zip(self.paths, self.weights, self.sizes[:, 2], strict=True)
        ]

    @contextmanager
    def _arguments(self, affine: np.ndarray | None, moments: np.ndarray | None) -> Iterator[tuple]:
        """What both kernels start with. Afterwards, the assignments in the table are added to ``moments``."""
        n_rows, problem = self.vectors.shape[0], self.problem
        table = np.zeros((n_rows, self.sizes[:, 0].max() + 1))
        parts, row = [], 0
        for scripts in recordings(self.streams):
            rows = slice(row, row := row + sum(stream.n_items + 1 for stream in scripts))
            parts.append((as_floats(scripts[0].frames), rows))
        if affine is not None:
            # Scripts are short, so it is cheaper to map the items to the frames than the reverse.
            templates = np.ascontiguousarray(self.vectors @ affine[self.dims])
            for frames, rows in parts:
                score_frames(frames, templates[rows], table[rows])
        terms = self.sizes, self.priors, self.windows
        yield *terms, problem.band_cost, problem.energy, self.streams[0].chain.skips, table
        if moments is not None:
            if any(stream.times is not None for stream in self.streams):
                table[:, :-1] *= self.frame_weights.repeat(self.sizes[:, 1] + 1, axis=0)
            sums = np.zeros((n_rows, moments.shape[1]))
            for frames, rows in parts:
                sum_frames(frames, table[rows], sums[rows])
            moments[self.dims] += self.vectors.T @ sums


def _item_products(stream: Stream, problem: Problem) -> np.ndarray:
    if isinstance(stream.items, tuple):
        codes = problem.encoder.codes(stream)
        return (codes[:, None] == codes) & (codes >= 0)
    products = stream.items @ stream.items.T
    return products.toarray() if sparse.issparse(products) else products


def _vectors(streams: list[Stream], problem: Problem) -> tuple[np.ndarray, Any]:
    """A batch's ``dims`` and ``vectors``."""
    items = problem.encoder.stack(streams)
    stacked = sparse.block_diag([items, np.ones((len(streams), 1))], format="csr")
    owners = np.arange(len(streams))
    order = np.argsort(np.append(owners.repeat([s.n_items for s in streams]), owners), kind="stable")
    dims = np.unique(stacked.indices)
    vectors = stacked[order][:, dims]
    return dims, vectors.toarray() if vectors.nnz > 0.1 * np.prod(vectors.shape) else vectors
