"""A shard's streams, cut into units of a few frames and joined end to end into one chain.

The edges between streams are pinned, so one call to the oracle serves them all.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..oracle import earliest_path, kernel, latest_path
from ..streams import Stream, edge_bounds, naming, nudge
from .reduction import FrameSpace

INNER_GAP, OUTER_GAP, ITEM = range(3)
_NOVELTY_UNITS = 2
_SMALL_BYTES = 1 << 24


@dataclass(frozen=True)
class Rules:
    """What the user allows. Durations are in frames."""

    allow_missing: bool = False
    min_duration: float | None = None
    max_duration: float | None = None


@dataclass(frozen=True)
class Paths:
    """The paths that keep to the known times and to the limits on durations."""

    shortest: np.ndarray
    longest: np.ndarray
    earliest: np.ndarray
    latest: np.ndarray

    @classmethod
    def _unbound(cls, stream: Stream, rules: Rules, length: int) -> "Paths | None":
        """The usual case, in a few operations: they hold the GIL, and every stream pays them many times."""
        if stream.times is not None or rules.min_duration or rules.max_duration:
            return None
        shortest = stream.chain.shortest()
        earliest = np.zeros(len(shortest) + 1, np.int64)
        shortest.cumsum(out=earliest[1:])
        latest = earliest + (length - earliest[-1])
        earliest[-1], latest[0] = length, 0
        return cls(shortest, np.full(len(shortest), length), earliest, latest)

    @classmethod
    def in_frames(cls, stream: Stream, rules: Rules, missing: np.ndarray | None = None) -> "Paths":
        chain, n_frames = stream.chain, stream.n_frames
        if (missing is None or not missing.any()) and (paths := cls._unbound(stream, rules, n_frames)):
            return paths
        shortest, longest = chain.shortest(), np.full(chain.n_states, n_frames)
        free = np.ones(chain.n_items, bool) if stream.times is None else np.isnan(stream.times).any(axis=1)
        shortest[chain.items][free] = max(1, np.ceil(rules.min_duration or 1))
        longest[chain.items][free] = min(n_frames, rules.max_duration or n_frames)
        if missing is not None:
            shortest[chain.items][missing] = longest[chain.items][missing] = 0
        with naming(stream.index):
            bounds = edge_bounds(chain, n_frames, stream.times, shortest=shortest, longest=longest)
        return cls(shortest, longest, *bounds)

    @classmethod
    def in_units(cls, stream: Stream, rules: Rules, n_units: int) -> "Paths":
        """The nearest thing to :meth:`in_frames` on a coarser grid."""
        if paths := cls._unbound(stream, rules, n_units):
            return paths
        exact, ratio = cls.in_frames(stream, rules), n_units / stream.n_frames
        if ratio == 1:
            return exact
        least = stream.chain.shortest()
        needed, pinned = np.concatenate([[0], np.cumsum(least)]), exact.earliest == exact.latest
        low, high = np.zeros_like(needed), np.full_like(needed, n_units)
        low[pinned] = high[pinned] = nudge(exact.latest[pinned] * ratio, needed[pinned], n_units - needed[-1])
        low[0], high[0], low[-1], high[-1] = 0, 0, n_units, n_units
        limited = (
            np.maximum(least, exact.shortest * ratio).astype(int),
            np.ceil(exact.longest * ratio).astype(int),
        )
        if (
            earliest_path(low, *limited) > high
        ).any():  # Rounding broke them: frames alone will keep to them.
            limited = least, np.full_like(least, n_units)
        return cls(*limited, earliest_path(low, *limited), latest_path(high, *limited))

    def at_most(self, edges: np.ndarray) -> np.ndarray:
        return latest_path(np.clip(edges, self.earliest, self.latest), self.shortest, self.longest)

    def at_least(self, edges: np.ndarray) -> np.ndarray:
        return earliest_path(np.clip(edges, self.earliest, self.latest), self.shortest, self.longest)


class Grid:
    """The streams' units, and the layout of their joined chain."""

    def __init__(self, streams: Sequence[Stream], space: FrameSpace, rules: Rules, zoom: int = 1) -> None:
        self.streams = streams
        cuts = [space.cuts(stream, zoom) for stream in streams]
        self.n_units = np.array([len(own) - 1 for own in cuts])
        self.n_items = np.array([stream.n_items for stream in streams])
        self.n_states = np.array([stream.chain.n_states for stream in streams])
        self.first_unit, self.first_item, self.first_state, self.first_frame = (
            np.concatenate([[0], np.cumsum(counts)])
            for counts in (self.n_units, self.n_items, self.n_states, [s.n_frames for s in streams])
        )
        self.cuts = _join(cuts, self.first_frame)
        # How many of these units make one of those that the model is trained on.
        self.zoom = self.n_units / [space.n_units(stream) for stream in streams]

        paths = [Paths.in_units(stream, rules, n) for stream, n in zip(streams, self.n_units, strict=True)]
        self.paths = Paths(
            np.concatenate([own.shortest for own in paths]),
            np.concatenate([own.longest for own in paths]),
            _join([own.earliest for own in paths], self.first_unit),
            _join([own.latest for own in paths], self.first_unit),
        )
        self.kind = np.concatenate([stream.chain.per_state(ITEM, INNER_GAP) for stream in streams])
        ends = np.concatenate([self.first_state[:-1], self.first_state[1:] - 1])
        self.kind[ends] = np.maximum(self.kind[ends], OUTER_GAP)
        self.item_states = np.flatnonzero(self.kind == ITEM)
        self.known = known_shares(streams)
        self.untimed = np.concatenate(
            [np.ones(s.n_items, bool) if s.times is None else np.isnan(s.times).all(axis=1) for s in streams]
        )

        self.units = self._allocate((self.first_unit[-1], space.matrix.shape[1]))
        self.novelty = np.zeros(len(self.units) + 1, np.float32)
        for stream, own, first, zoomed in zip(streams, cuts, self.first_unit, self.zoom, strict=False):
            stop = first
            for means in space.unit_means(stream, own):
                self.units[stop : stop + len(means)] = (means @ space.matrix).clip(-1e4, 1e4)
                stop += len(means)
            self.novelty[first + 1 : stop] = _novelty(self.units[first:stop], round(_NOVELTY_UNITS * zoomed))

    def _allocate(self, shape: tuple[int, ...]) -> np.ndarray:
        """Units of frames that stay on disk go there too."""
        if all(type(stream.source) is np.ndarray for stream in self.streams):
            return np.empty(shape, np.float32)
        with tempfile.TemporaryFile() as file:
            return np.asarray(np.memmap(file, np.float32, "w+", shape=shape))

    def without(self, offset: np.ndarray) -> np.ndarray:
        """The units, less each stream's offset."""
        if not offset.any():
            return self.units
        offset = offset.astype(np.float32)
        if self.units.nbytes < _SMALL_BYTES:
            shifted = np.repeat(offset, self.n_units, axis=0)
            return np.subtract(self.units, shifted, out=shifted)
        shifted = self._allocate(self.units.shape)
        for own, first, stop in zip(offset, self.first_unit, self.first_unit[1:], strict=False):
            np.subtract(self.units[first:stop], own, out=shifted[first:stop])
        return shifted

    @cached_property
    def scatter(self) -> tuple[np.ndarray, np.ndarray]:
        """Each stream's mean unit, and the summed scatter around these means: plain, and by ``known``."""
        width = self.units.shape[1]
        means, scatter = np.empty((len(self.streams), width)), np.zeros((2, width, width))
        for index, units in enumerate(np.split(self.units, self.first_unit[1:-1])):
            means[index] = units.mean(axis=0, dtype=float)
            centred = units - means[index]
            scatter += np.multiply.outer([1, self.known[index]], centred.T @ centred)
        return means, scatter

    def diagonal(self) -> np.ndarray:
        """The path that gives all states of a stream the same length."""
        return np.interp(np.arange(len(self.kind) + 1), self.first_state, self.first_unit).astype(np.int64)

    def windows(
        self, low: np.ndarray, high: np.ndarray, margin: int | np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The two allowed paths that enclose ``low - margin`` and ``high + margin``."""
        return self.paths.at_most(low - margin), self.paths.at_least(high + margin)

    def items_of(self, index: int) -> slice:
        return slice(self.first_item[index], self.first_item[index + 1])

    def edges_of(self, index: int) -> slice:
        return slice(self.first_state[index], self.first_state[index + 1] + 1)

    def per_edge(self, values: np.ndarray) -> np.ndarray:
        """A value for each stream, repeated for its edges."""
        return np.append(np.repeat(values, self.n_states), values[-1])


def known_shares(streams: Sequence[Stream]) -> np.ndarray:
    """The share of each stream's starts and stops that is known."""
    return np.array([0 if s.times is None else np.isfinite(s.times).mean() for s in streams], np.float32)


def _join(edges: Sequence[np.ndarray], offsets: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], *(own[1:] + offset for own, offset in zip(edges, offsets, strict=False))])


@kernel
def _changes(units: np.ndarray, reach: int) -> np.ndarray:
    """For each place between units, the squared difference of the mean units before and after it."""
    n_units, width = units.shape
    change, before, after = np.zeros(n_units - 1), np.zeros(width), np.zeros(width)
    for place in range(1 - reach, n_units):
        enters, crosses, leaves = place + reach - 1, place - 1, place - reach - 1
        for unit, sums, sign in (
            (enters, after, 1.0),
            (crosses, after, -1.0),
            (crosses, before, 1.0),
            (leaves, before, -1.0),
        ):
            if 0 <= unit < n_units:
                for f in range(width):
                    sums[f] += sign * units[unit, f]
        if place > 0:
            early, late, total = 1 / min(reach, place), 1 / min(reach, n_units - place), 0.0
            for f in range(width):
                jump = late * after[f] - early * before[f]
                total += jump * jump
            change[place - 1] = total
    return change


def _novelty(units: np.ndarray, reach: int) -> np.ndarray:
    """For each place between units, the log of how much they change there, relative to the mean change."""
    change = _changes(units, reach) + 1e-4 * units.shape[1]
    return np.log(change / change.mean()) if len(change) else change
