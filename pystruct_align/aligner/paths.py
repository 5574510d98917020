"""Which paths the user allows: known times, and limits on durations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..oracle import earliest_path, latest_path
from ..streams import Stream, edge_bounds, naming


@dataclass(frozen=True)
class Rules:
    """What the user allows. Durations are in frames."""

    allow_missing: bool = False
    min_duration: float | None = None
    max_duration: float | None = None

    def bind(self, stream: Stream) -> bool:
        """Whether anything but the order of its lines restricts this stream."""
        return stream.times is not None or bool(self.min_duration or self.max_duration)

    def nearest_count(self, stream: Stream, n_items: int) -> int:
        """The number of items nearest to ``n_items`` that the recording has room for."""
        gap = stream.chain.background == "required"
        most = (stream.n_frames - gap) // (np.ceil(self.min_duration or 1) + gap)
        covers = stream.chain.background == "none" and self.max_duration
        least = np.ceil(stream.n_frames / np.floor(self.max_duration or 1)) if covers else 1
        return int(max(min(n_items, most), least))


@dataclass(frozen=True)
class Paths:
    """The paths that keep to the known times and to the limits on durations.

    A path is an array of edges: state s holds the units ``edges[s]:edges[s + 1]``.
    """

    shortest: np.ndarray  # (n_states,)
    longest: np.ndarray  # (n_states,)
    earliest: np.ndarray  # (n_states + 1,)
    latest: np.ndarray  # (n_states + 1,)

    @classmethod
    def in_frames(cls, stream: Stream, rules: Rules, absent: np.ndarray | None = None) -> "Paths":
        """The paths over single frames, in which the ``absent`` items are empty."""
        chain = stream.chain
        if not rules.bind(stream) and (absent is None or not absent.any()):
            return cls.unbound(stream, stream.n_frames)
        shortest = chain.shortest()
        longest = np.full(chain.n_states, stream.n_frames)
        free = np.ones(chain.n_items, bool) if stream.times is None else np.isnan(stream.times).any(axis=1)
        shortest[chain.items][free] = max(1, np.ceil(rules.min_duration or 1))
        longest[chain.items][free] = min(stream.n_frames, rules.max_duration or stream.n_frames)
        if absent is not None:
            shortest[chain.items][absent] = 0
            longest[chain.items][absent] = 0
        with naming(stream.index):
            bounds = edge_bounds(chain, stream.n_frames, stream.times, shortest=shortest, longest=longest)
        return cls(shortest, longest, *bounds)

    @classmethod
    def in_units(cls, stream: Stream, rules: Rules, cuts: np.ndarray) -> "Paths":
        """The nearest thing to :meth:`in_frames` over units, whose ``cuts`` come from :func:`with_room`."""
        n_units = len(cuts) - 1
        if not rules.bind(stream):
            return cls.unbound(stream, n_units)
        exact = cls.in_frames(stream, rules)
        if n_units == stream.n_frames:
            return exact
        pinned = exact.earliest == exact.latest
        low = np.where(pinned, np.searchsorted(cuts, exact.latest), 0)
        high = np.where(pinned, low, n_units)
        least = stream.chain.shortest()
        unit_length = np.median(np.diff(cuts))
        shortest = np.maximum(least, exact.shortest // unit_length).astype(np.int64)
        longest = np.ceil(exact.longest / unit_length).astype(np.int64)
        longest[exact.longest == stream.n_frames] = n_units
        if (earliest_path(low, shortest, longest) > high).any():
            # Units differ in length, which broke the limits. The frames alone will keep to them.
            shortest = least
            longest = np.full_like(least, n_units)
        earliest = earliest_path(low, shortest, longest)
        return cls(shortest, longest, earliest, latest_path(high, shortest, longest))

    @classmethod
    def joined(cls, parts: Sequence["Paths"]) -> "Paths":
        """The paths through several streams, end to end."""
        return cls(
            np.concatenate([part.shortest for part in parts]),
            np.concatenate([part.longest for part in parts]),
            join_edges([part.earliest for part in parts]),
            join_edges([part.latest for part in parts]),
        )

    @classmethod
    def unbound(cls, stream: Stream, length: int) -> "Paths":
        """Restricted by the order alone. In few operations, since every stream pays them many times."""
        shortest = stream.chain.shortest()
        earliest = np.zeros(len(shortest) + 1, np.int64)
        shortest.cumsum(out=earliest[1:])
        latest = earliest + (length - earliest[-1])
        earliest[-1] = length
        latest[0] = 0
        return cls(shortest, np.full(len(shortest), length), earliest, latest)

    @cached_property
    def limits(self) -> np.ndarray:
        return np.column_stack([self.shortest, self.longest])

    def at_most(self, edges: np.ndarray) -> np.ndarray:
        """The latest allowed path that is nowhere after ``edges``, as far as there is one."""
        return latest_path(edges.clip(self.earliest, self.latest), self.shortest, self.longest)

    def at_least(self, edges: np.ndarray) -> np.ndarray:
        return earliest_path(edges.clip(self.earliest, self.latest), self.shortest, self.longest)


def with_room(stream: Stream, rules: Rules, cuts: np.ndarray) -> np.ndarray:
    """``cuts``, and further ones at the known times and wherever items would lack a unit."""
    if not rules.bind(stream) and len(cuts) > stream.chain.min_frames:
        return cuts
    exact = Paths.in_frames(stream, rules)
    pinned = exact.earliest == exact.latest
    cuts = np.union1d(cuts, exact.latest[pinned])
    needed = np.append(0, np.cumsum(stream.chain.shortest()))[pinned]
    if (np.diff(np.searchsorted(cuts, exact.latest[pinned])) < np.diff(needed)).any():
        return np.union1d(cuts, (exact.earliest + exact.latest) // 2)
    return cuts


def join_edges(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Edges that each run from 0 to a length, laid end to end."""
    offsets = np.cumsum([0] + [edges[-1] for edges in parts[:-1]])
    return np.concatenate([[0], *(edges[1:] + offset for edges, offset in zip(parts, offsets, strict=True))])
