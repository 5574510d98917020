"""Streams cut into units, and joined end to end into one chain of states.

The edges between streams are pinned, so one call to the oracle serves them all.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby, zip_longest
from typing import NamedTuple

import numpy as np

from ..oracle import kernel
from ..shards import one_blas_thread, scratch_array
from ..streams import Stream
from . import units
from .config import Config
from .context import Context
from .frontend import FrameSpace, Projected
from .hints import pool_hints
from .items import Design, ItemSpace
from .levels import Correction
from .paths import Paths, Rules, join_edges, with_room

INNER_GAP, FIRST_GAP, LAST_GAP, ITEM = range(4)  # The kinds of state.
_FEW_ITEMS = 5  # A shorter script gets as many units as one of this length.
_NOT_WORTH_A_FILE = 1 << 20  # In bytes. Each array on disk holds a file open.
_SMALL_BYTES = 1 << 24


class Windows(NamedTuple):
    """Two allowed paths, between which the edges are sought."""

    low: np.ndarray
    high: np.ndarray


class Track(NamedTuple):
    """A stream after the front end."""

    stream: Stream
    projected: Projected
    cuts: np.ndarray  # (n_units + 1,), in frames.
    context: np.ndarray | None  # Further features of each unit, if the model has them.


class Layout(NamedTuple):
    """The part of a track that is small enough to keep."""

    correction: Correction
    cuts: np.ndarray


@dataclass(frozen=True)
class Reader:
    """All that is needed to turn streams into a grid."""

    frames: FrameSpace
    items: ItemSpace
    units_per_item: float
    config: Config
    rules: Rules
    hint_weight: float = 0.0
    context: Context | None = None

    @property
    def width(self) -> int:
        """Of a unit."""
        return self.frames.width + (self.context.width if self.context else 0)

    def tracks(
        self, streams: Sequence[Stream], layouts: Sequence[Layout] | None = None, pool: Executor | None = None
    ) -> list[Track]:
        """Successive scripts of a recording share its projection. Earlier ``layouts`` spare some work."""
        pairs: Iterable[tuple[Stream, Layout | None]] = zip_longest(streams, layouts or [])
        runs = [list(run) for _, run in groupby(pairs, lambda pair: pair[0].recording)]
        firsts = units.running_sum([run[0][0].n_frames for run in runs])
        rooms = np.split(allocate(streams, firsts[-1], self.frames.width), firsts[1:-1])
        read = self._tracks_of_recording
        found = pool.map(one_blas_thread()(read), runs, rooms) if pool else map(read, runs, rooms)
        return list(chain.from_iterable(found))

    def _tracks_of_recording(
        self, scripts: list[tuple[Stream, Layout | None]], out: np.ndarray
    ) -> list[Track]:
        stream, layout = scripts[0]
        projected = self.frames.project(stream, out, layout.correction if layout else None)
        rates = units.clock_rates(projected.frames, self.config.full_speed)
        projected.frames[:, -1] = -self.frames.stillness * np.log(rates)
        tracks = []
        for stream, layout in scripts:
            cuts = layout.cuts if layout else self._cuts(stream, projected, rates)
            context = self.context.of(projected.frames, cuts) if self.context else None
            tracks.append(Track(stream, projected, cuts, context))
        return tracks

    def _cuts(self, stream: Stream, projected: Projected, rates: np.ndarray) -> np.ndarray:
        n_units = round(self.units_per_item * max(stream.n_items, _FEW_ITEMS))
        return with_room(stream, self.rules, units.cut(projected.frames, rates, n_units, self.config))


class Grid:
    """The units of some streams, and the layout of their joined chain.

    ``first_unit``, ``first_item``, ``first_state`` and ``first_frame`` say where each stream begins,
    and end with the total.
    """

    def __init__(self, tracks: Sequence[Track], reader: Reader, zoom: np.ndarray | None = None) -> None:
        """``zoom`` says for each stream how many of these units make one that the model was trained on."""
        self.streams = streams = [track.stream for track in tracks]
        self.layouts = [Layout(track.projected.correction, track.cuts) for track in tracks]
        self.config = reader.config
        self.rules = reader.rules
        self.zoom = np.ones(len(streams)) if zoom is None else zoom
        self.design: Design = reader.items.design(streams)

        self.n_units = np.array([len(track.cuts) - 1 for track in tracks])
        self.n_items = np.array([stream.n_items for stream in streams])
        self.n_states = np.array([stream.chain.n_states for stream in streams])
        self.first_unit = units.running_sum(self.n_units)
        self.first_item = units.running_sum(self.n_items)
        self.first_state = units.running_sum(self.n_states)
        self.first_frame = units.running_sum([stream.n_frames for stream in streams])
        self.stream_of_item = np.repeat(np.arange(len(streams)), self.n_items)
        self.cuts = join_edges([track.cuts for track in tracks])
        self.paths = Paths.joined([Paths.in_units(t.stream, reader.rules, t.cuts) for t in tracks])

        self.kind = np.concatenate([stream.chain.per_state(ITEM, INNER_GAP) for stream in streams])
        self.has_gaps = streams[0].chain.background != "none"
        if self.has_gaps:
            self.kind[self.first_state[:-1]] = FIRST_GAP
            self.kind[self.first_state[1:] - 1] = LAST_GAP
        self.item_states = np.flatnonzero(self.kind == ITEM)
        self.end_states = np.concatenate([np.flatnonzero(self.kind == end) for end in (FIRST_GAP, LAST_GAP)])
        self.known = known_shares(streams)

        self.units = allocate(streams, self.first_unit[-1], reader.width)
        self.hints: dict[int, np.ndarray] = {}  # By the stream's place here: (n_units, n_items), in nats.
        width = reader.frames.width
        for index, track in enumerate(tracks):
            own = self.units[self.units_of(index)]
            units.pool_into(track.projected.frames, track.cuts, own)
            if track.context is not None:
                own[:, width:] = track.context
            if track.stream.evidence is not None and reader.hint_weight:
                weight = reader.hint_weight / self.zoom[index]
                self.hints[index] = np.float32(weight) * pool_hints(track.stream.evidence, track.cuts)
        change = units.novelty(self.units, width, self.first_unit, self.zoom)
        self.novelty = (reader.config.novelty * change).astype(np.float32)

    def units_of(self, index: int) -> slice:
        return slice(self.first_unit[index], self.first_unit[index + 1])

    def items_of(self, index: int) -> slice:
        return slice(self.first_item[index], self.first_item[index + 1])

    def edges_of(self, index: int) -> slice:
        return slice(self.first_state[index], self.first_state[index + 1] + 1)

    def per_edge(self, values: np.ndarray) -> np.ndarray:
        """A value for each stream, repeated for its edges."""
        return np.append(np.repeat(values, self.n_states), values[-1])

    def sum_by_stream(self, values: np.ndarray) -> np.ndarray:
        """The sums of a value, or a row, for each item."""
        return np.add.reduceat(values, self.first_item[:-1])

    def mean_by_stream(self, values: np.ndarray) -> np.ndarray:
        return self.sum_by_stream(values) / self.n_items

    def spans(self, path: np.ndarray) -> np.ndarray:
        """Each item's start and stop, shape (n_items, 2)."""
        return np.column_stack([path[self.item_states], path[self.item_states + 1]])

    def path_through(self, spans: np.ndarray) -> np.ndarray:
        """An allowed path that gives the items these spans, or comes close."""
        path = self.per_edge(self.first_unit[:-1])
        path[self.item_states + 1] = spans[:, 1]
        path[self.item_states] = spans[:, 0]
        path = np.clip(path, self.paths.earliest, self.paths.latest)
        return self.paths.at_most(np.maximum.accumulate(path))

    def windows(self, low: np.ndarray, high: np.ndarray, margin: int | np.ndarray) -> Windows:
        """The two allowed paths that enclose ``low - margin`` and ``high + margin``."""
        return Windows(self.paths.at_most(low - margin), self.paths.at_least(high + margin))

    def without(self, offset: np.ndarray) -> np.ndarray:
        """The units, less each stream's offset."""
        if not offset.any():
            return self.units
        is_small = self.units.nbytes < _SMALL_BYTES
        shifted = np.empty_like(self.units) if is_small else allocate(self.streams, *self.units.shape)
        _subtract(self.units, self.first_unit, offset, shifted)
        return shifted

    @cached_property
    def mean_units(self) -> np.ndarray:
        """Each stream's, shape (n_streams, width)."""
        return np.add.reduceat(self.units, self.first_unit[:-1], dtype=float) / self.n_units[:, None]

    @cached_property
    def pace(self) -> np.ndarray:
        """For each state, the log of its stream's number of units an item."""
        return np.repeat(np.log(self.n_units / self.n_items), self.n_states)

    @cached_property
    def is_unknown(self) -> np.ndarray:
        """For each item, whether its vector is zero, as for a label that the model has not seen."""
        return (self.design != 0).sum(axis=1) == 1

    @cached_property
    def is_pinned(self) -> np.ndarray:
        """For each state, whether known times fix both of its edges."""
        fixed = self.paths.earliest == self.paths.latest
        timed = np.repeat([stream.times is not None for stream in self.streams], self.n_states)
        return fixed[:-1] & fixed[1:] & timed

    @cached_property
    def is_pinned_unit(self) -> np.ndarray:
        return np.repeat(self.is_pinned, np.diff(self.paths.latest))


def known_shares(streams: Sequence[Stream]) -> np.ndarray:
    """For each item: 1 if its start and stop are known, a half if one is, and otherwise 0."""
    shares = [np.zeros(s.n_items) if s.times is None else np.isfinite(s.times).mean(axis=1) for s in streams]
    return np.concatenate(shares).astype(np.float32)


def allocate(streams: Sequence[Stream], n_rows: int, width: int) -> np.ndarray:
    """An array for rows that stem from these streams. If their frames stay on disk, a large one goes too."""
    if 4 * n_rows * width <= _NOT_WORTH_A_FILE or all(type(s.source) is np.ndarray for s in streams):
        return np.empty((n_rows, width), np.float32)
    return scratch_array((n_rows, width), np.float32)


def ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """``arange(start, stop)`` for each pair, end to end."""
    counts = stops - starts
    shifts = np.repeat(stops - counts.cumsum(), counts)
    return shifts + np.arange(len(shifts))


@kernel
def _subtract(units: np.ndarray, first_unit: np.ndarray, offset: np.ndarray, out: np.ndarray) -> None:
    for stream in range(len(offset)):
        for t in range(np.uint64(first_unit[stream]), np.uint64(first_unit[stream + 1])):
            for f in range(units.shape[1]):
                out[t, f] = units[t, f] - offset[stream, f]
