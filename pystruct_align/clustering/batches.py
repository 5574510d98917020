"""Streams packed into padded arrays, so that one compiled call covers many of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse

from ..streams import Stream
from .pairwise import improve, mix
from .problem import Problem

_BATCH_VALUES = 1 << 20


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
        if stop > start and max(is_new * values, (stop + 1 - start) * longest * widest) > _BATCH_VALUES:
            yield list(streams[start:stop])
            start, longest, widest = stop, stream.n_frames, stream.n_items
            values = stream.n_frames * stream.n_features
    yield list(streams[start:])


@dataclass(frozen=True)
class Batch:
    """Some streams' part of the objective, and their relaxed assignments. Rows are padded with zeros."""

    streams: list[Stream]
    items: Any  # All item vectors, stacked, dense or CSR.
    sizes: np.ndarray  # (n, 3): frames, items and states.
    error_weights: np.ndarray  # (n,)
    item_products: np.ndarray  # (n, n_items, n_items)
    priors: np.ndarray  # (n, 2, n_states): target length and stiffness.
    windows: np.ndarray  # (n, 4, n_states): start and stop of the allowed frames, and of the band.
    paths: np.ndarray  # (n, n_paths, n_states + 1) edges.
    weights: np.ndarray  # (n, n_paths), the positive ones first.

    @classmethod
    def start(cls, streams: list[Stream], problem: Problem) -> "Batch":
        """Put each stream on the allowed path that is closest to its target lengths."""
        sizes = np.array([(s.n_frames, s.n_items, s.chain.n_states) for s in streams])
        n, (_, n_items, n_states) = len(streams), sizes.max(axis=0)
        products, priors = np.zeros((n, n_items, n_items)), np.zeros((n, 2, n_states))
        windows, paths = np.zeros((n, 4, n_states), np.int64), np.zeros((n, 1, n_states + 1), np.int32)
        vectors = [problem.encoder.transform(stream) for stream in streams]
        for row, (stream, own) in enumerate(zip(streams, vectors, strict=True)):
            n_frames, n_items, n_states = sizes[row]
            gram = own @ own.T
            products[row, :n_items, :n_items] = gram.toarray() if sparse.issparse(gram) else gram
            priors[row, :, :n_states] = problem.durations(stream)
            earliest, latest = problem.bounds(stream)
            inside = ~problem.outside(stream)
            entry = inside.argmax(axis=0)
            windows[row, :, :n_states] = earliest[:-1], latest[1:], entry, entry + inside.sum(axis=0)
            least = np.concatenate([[0], np.cumsum(stream.chain.shortest())])
            even = least + np.arange(n_states + 1) * (n_frames - least[-1]) // n_states
            paths[row, 0, : n_states + 1] = np.clip(even, earliest, latest)
        items = sparse.vstack([sparse.csr_array(own) for own in vectors], format="csr")
        error_weights = np.array([problem.weight(stream) for stream in streams])
        return cls(streams, items, sizes, error_weights, products, priors, windows, paths, np.ones((n, 1)))

    def advance(
        self, problem: Problem, affine: np.ndarray, n_steps: int, moments: np.ndarray
    ) -> tuple["Batch", float, float]:
        """Take steps for the map ``affine``, and add the new (YΨ)ᵀ[Φ 1] to ``moments``.

        Both have shape (n_dims, n_features + 1). Also returns what :func:`improve` does.
        """
        # Scripts are short, so it is cheaper to map the items to the frames than the reverse.
        templates = self.items @ affine
        table = np.zeros((len(templates), self.sizes[:, 0].max()))
        parts, row = [], 0
        for scripts in recordings(self.streams):
            frames = np.asarray(scripts[0].frames, float)
            rows = slice(row, row := row + sum(stream.n_items for stream in scripts))
            parts.append((frames, templates[rows, :-1], table[rows, : len(frames)]))
        if n_steps:
            for frames, template, cells in parts:
                np.matmul(template, frames.T, out=cells)
            table += templates[:, -1:]

        paths = np.pad(self.paths, ((0, 0), (0, n_steps), (0, 0)))
        weights = np.pad(self.weights, ((0, 0), (0, n_steps)))
        terms = self.sizes, self.error_weights, self.item_products, self.priors, self.windows
        skips = self.streams[0].chain.skips
        gap, value = improve(*terms, problem.band_cost, skips, problem.energy, n_steps, paths, weights, table)

        for frames, template, cells in parts:
            np.matmul(cells, frames, out=template)
        templates[:, -1] = np.concatenate([cells.sum(axis=1) for _, _, cells in parts])
        moments += self.items.T @ templates
        used = np.count_nonzero(weights.any(axis=0))
        return replace(self, paths=paths[:, :used].copy(), weights=weights[:, :used].copy()), gap, value

    def mixtures(self) -> list["Mixture"]:
        return [
            Mixture(paths[weights > 0, : n_states + 1], weights[weights > 0])
            for paths, weights, n_states in zip(self.paths, self.weights, self.sizes[:, 2], strict=True)
        ]


@dataclass(frozen=True)
class Mixture:
    """A relaxed assignment, as paths and their weights."""

    paths: np.ndarray  # (n_paths, n_states + 1) edges.
    weights: np.ndarray

    def table(self) -> np.ndarray:
        """Each frame's share in each state, shape (n_frames, n_states)."""
        shares = np.zeros((self.paths.shape[1] - 1, self.paths[0, -1]))
        mix(np.ascontiguousarray(self.paths), self.weights, shares)
        return shares.T
