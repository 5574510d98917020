"""First guesses that differ in kind. EM stays near its start, and starts that are alike fail together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..oracle import best_in_band
from ..streams import Stream
from .durations import Durations
from .emission import Emission
from .filler import Filler
from .grid import FIRST_GAP, LAST_GAP, Grid, Reader, Track
from .learner import Learner
from .model import Belief, Model
from .relaxation import relaxed_spans
from .training import Start, long_schedule, short_schedule

_ITEM_SPREAD = 0.6
_MAX_CELLS = 1 << 22  # Units by states, of a recording that is searched whole.
_OVERRIDING = 30.0
_LIKELY_TITLE = 0.95

Guide = Callable[[Grid, Sequence[Track]], np.ndarray | None]  # Gives a path, or None if it cannot.


def _even_in_time(grid: Grid, _: Sequence[Track]) -> np.ndarray:
    """Items of equal numbers of frames, without gaps."""
    edges = np.interp(np.arange(len(grid.known) + 1), grid.first_item, grid.first_frame)
    return _through_frames(grid, np.column_stack([edges[:-1], edges[1:]]))


def _relaxation(grid: Grid, tracks: Sequence[Track], in_time: bool = True) -> np.ndarray | None:
    if (grid.n_units * grid.n_states).max() > _MAX_CELLS:
        return None
    return _through_frames(grid, relaxed_spans(grid, tracks, PLAIN.diagonal(grid), in_time))


def _islands(grid: Grid, _: Sequence[Track], titled: bool = False) -> np.ndarray | None:
    """Items on what stands out, as calls do from silence. The first line of a ``titled`` script gets nothing.

    That is the side of the first principal component on which the recordings do not begin and end.
    """
    if (grid.n_units * grid.n_states).max() > _MAX_CELLS or (grid.n_units < grid.n_states).any():
        return None
    height = grid.units @ np.linalg.eigh(grid.units.T @ grid.units)[1][:, -1]
    height -= height.mean()
    if height[np.append(grid.first_unit[:-1], grid.first_unit[1:] - 1)].mean() > 0:
        height = -height
    threshold = 0.0
    for _round in range(10 if np.ptp(height) > 1e-3 else 0):  # Two-means clustering.
        threshold = (height[height > threshold].mean() + height[height <= threshold].mean()) / 2

    # Every gap is required here. A title is paid for nothing but the second unit.
    is_second = np.isin(np.arange(len(height)), grid.first_unit[:-1] + 1)
    weights = np.zeros((len(grid.kind), 2))
    weights[grid.item_states, 0] = 1
    if titled:
        weights[grid.item_states[grid.first_item[:-1]]] = 0, 1
    signals = np.array([height - threshold, -1e3 * ~is_second])
    low = grid.per_edge(grid.first_unit[:-1])
    high = np.append(0, np.repeat(grid.first_unit[1:], grid.n_states))
    low[-1] = high[-1]
    edges, _gain = best_in_band(signals, weights, np.zeros(len(weights), bool), low, high)
    return grid.path_through(grid.spans(edges))


def _through_frames(grid: Grid, spans: np.ndarray) -> np.ndarray:
    in_units = np.interp(spans, grid.cuts, np.arange(len(grid.cuts)))
    return grid.path_through(np.round(in_units).astype(np.int64))


@dataclass(frozen=True)
class Guess:
    """What a start takes the recordings to be like."""

    name: str
    background: float = 0.35  # Its share of the scripted part.
    empty: float = 0.15  # The chance that a gap is empty.
    learns_gaps: bool = True
    before: float = 0.0  # The share of a recording that comes before its script.
    after: float = 0.0
    heading: float = 0.0
    closing: float = 0.0
    centred: bool = False  # Whether recordings differ by their means.
    guide: Guide | None = None  # Without one, the durations alone give the first answer.
    margin: int = 0  # Around the guide.

    def applies(self, grid: Grid) -> bool:
        """Without gaps, guesses about gaps would all be the same."""
        is_about_gaps = self.before or self.after or "islands" in self.name or self is REQUIRED_GAPS
        return self.name not in grid.config.skipped and (grid.has_gaps or not is_about_gaps)

    def start(self, reader: Reader, tracks: Sequence[Track], grid: Grid) -> Start | None:
        belief = self.belief(grid)
        if self.guide:
            path = self.guide(grid, tracks)
            if path is None:
                return None
            belief = belief._replace(quantiles=path[:, None] + [-self.margin, 0, self.margin])
        model = self.model(reader, grid.streams)
        return Start(self.name, model, belief, belief.windows(grid, 0), long_schedule(grid.config))

    def belief(self, grid: Grid) -> Belief:
        """Around the diagonal. Durations alone leave an edge uncertain by about √n_items items."""
        path = self.diagonal(grid)
        reach = 0.7 * np.minimum(3 + np.sqrt(grid.n_items), 16) * np.minimum(grid.n_units / grid.n_items, 20)
        margin = grid.per_edge(reach.astype(np.int64) + 1)
        belief = Belief.around(grid, path)._replace(
            quantiles=np.column_stack([path - margin, path, path + margin])
        )
        if self.centred:
            return belief._replace(offset=(grid.mean_units - grid.mean_units.mean(axis=0)).astype(np.float32))
        return belief

    def model(self, reader: Reader, streams: Sequence[Stream]) -> Model:
        """One that knows only durations."""
        config = reader.config
        n_dims = reader.items.n_dims
        width = reader.width
        scripted = 1 - self.before - self.after
        gap = np.log(self.background * scripted / (1 - self.empty)) - 0.5
        mean = np.array([gap, gap, gap, 0])
        spread = np.array([1, 1, 1, _ITEM_SPREAD])
        outer_empty = min(self.empty, 0.3) if self.learns_gaps else self.empty
        empty = np.array([self.empty, outer_empty, outer_empty, 0])
        prices = np.full(2, config.closed_price)
        for end, (kind, share) in enumerate([(FIRST_GAP, self.before), (LAST_GAP, self.after)]):
            if share:
                mean[kind] = np.log(share * np.median([stream.n_items for stream in streams]))
                spread[kind] = 0.4
                empty[kind] = 0.02
                prices[end] = config.open_price
        lengths = np.zeros(n_dims, np.float32)
        lengths[-1] = np.log((1 - self.background) * scripted) - _ITEM_SPREAD**2 / 2
        return Model(
            Emission.flat(n_dims, width, offset_items=0.1 if self.centred else 10.0),
            Durations(lengths, mean, spread, empty, self.heading, self.closing, self.learns_gaps),
            Filler.empty(width, prices),
        )

    def diagonal(self, grid: Grid) -> np.ndarray:
        """States of equal length over the scripted part of each recording."""
        edge = np.arange(len(grid.kind) + 1) - grid.per_edge(grid.first_state[:-1])
        share = self.before + (1 - self.before - self.after) * edge / grid.per_edge(grid.n_states)
        return grid.per_edge(grid.first_unit[:-1]) + (share * grid.per_edge(grid.n_units)).astype(np.int64)


PLAIN = Guess("plain")
REQUIRED_GAPS = Guess("required gaps", background=0.5, empty=0.02, learns_gaps=False)
# The most useful first: a large sample gets only some of them.
GUESSES = (
    PLAIN,
    Guess("no gaps", background=0.003, empty=0.997, learns_gaps=False, guide=_even_in_time, margin=3),
    Guess("relaxation", guide=_relaxation, margin=1),
    REQUIRED_GAPS,
    Guess("runs on", background=0.1, empty=0.8, after=0.25),
    Guess("starts late", background=0.1, empty=0.8, before=0.25),
    Guess("heading", heading=_LIKELY_TITLE),
    Guess("islands", guide=_islands),
    Guess("heading and islands", heading=_LIKELY_TITLE, guide=partial(_islands, titled=True), margin=2),
    Guess("relaxation in units", guide=partial(_relaxation, in_time=False), margin=3),
    Guess("runs on a little", after=0.13),
    Guess("starts a little late", before=0.13),
    Guess("runs on far", after=0.35),
    Guess("starts very late", before=0.35),
    Guess("middle", before=0.15, after=0.15, centred=True),
    Guess("closing", closing=_LIKELY_TITLE, centred=True),
)


def from_timed(reader: Reader, grid: Grid, learner: Learner) -> Start:
    """The model that the timed lines alone give. Labels that they lack begin at the diagonal."""
    config = grid.config
    flat = PLAIN.model(reader, grid.streams)
    belief = PLAIN.belief(grid)
    found = flat.posterior(grid, belief, belief.windows(grid, 0))
    overriding = learner.reweighted(learner.weights.times(_OVERRIDING))
    stats = flat.statistics(grid, found, overriding.weights)
    model = flat.updated(stats, overriding, config, config.last_temper, details=True)
    return from_model("timed lines", grid, model, config.move_rounds)


def from_model(name: str, grid: Grid, model: Model, n_rounds: int) -> Start:
    belief = model.expected(grid)
    windows = model.relocated(grid, belief, grid.config.margin)
    return Start(name, model, belief, windows, short_schedule(grid.config, n_rounds))
