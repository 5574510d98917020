"""From a fitted ensemble to a span for every item: locate, judge presence, vote, refine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..streams import Stream, one_per_recording
from . import units
from .confidence import Trust
from .context import Context
from .cues import LineCues, line_cues
from .durations import LengthPriors
from .filler import Filler
from .frontend import FrameSpace
from .grammar import Grammar
from .grid import Grid, Reader, Track
from .items import ItemSpace
from .landmarks import Landmarks
from .levels import median
from .model import N_SAMPLES, Belief, Model
from .paths import Paths, Rules, join_edges
from .training import e_step

_MISSING = 0.02  # The prior chance that a line does not happen.
_LEAST_SHARPNESS = 0.3  # With less, a false line hardly ever outweighs that prior.
_ALL_BUT_SURE = 0.999  # Short of 1, so that windows without room for an empty item still hold a path.
_ZOOM = 8
_LAST_ZOOM = 40  # Units of up to this many frames are cut into frames at once.


@dataclass(frozen=True)
class Ensemble:
    """All that a fit learns."""

    frames: FrameSpace
    context: Context | None
    items: ItemSpace
    units_per_item: float
    models: tuple[Model, ...]  # The best first.
    votes: np.ndarray  # A model without a vote only bears on the confidence.
    trust: Trust
    grammar: Grammar | None  # A model of version 1 has none.
    landmarks: Landmarks | None  # If some times were known.


class Decoded(NamedTuple):
    """What is found in one stream."""

    spans: np.ndarray  # (n_items, 2) frames, NaN for a missing line.
    cues: LineCues
    gain: float  # That was undone.
    wild_frames: np.ndarray


def decode_shard(streams: Sequence[Stream], state: Any, ensemble: Ensemble, reader: Reader) -> tuple:
    """A step that gives each stream's :class:`Decoded`. Training leaves its grid in the ``state``."""
    for stream in one_per_recording(streams) if state is None else ():
        stream.check_finite()
    tracks = (state and state.tracks) or reader.tracks(streams, state and state.grid.layouts)
    grid = state.grid if state else Grid(tracks, reader)
    price = reader.config.inner_price
    models = [replace(model, filler=replace(model.filler, inner_price=price)) for model in ensemble.models]
    best = models[0]
    belief = locate(grid, best, best.expected(grid))
    presence = judge_presence(grid, best, belief)
    absent = (presence < 0.5) & reader.rules.allow_missing

    beliefs = [belief] + [e_step(grid, model, belief, relocates=True).belief for model in models[1:]]
    if absent.any():
        beliefs = [
            model.posterior(grid, own, own.windows(grid, grid.config.margin), _ALL_BUT_SURE * absent).belief
            for model, own in zip(models, beliefs, strict=True)
        ]
    path = vote(beliefs, ensemble.votes)
    is_sparse = ensemble.trust.are_sparse(grid.streams)
    cues = line_cues(grid, best, beliefs, path, np.maximum(presence, absent), is_sparse)
    path = refine(grid, tracks, reader, best, beliefs[0], path)

    decoded = []
    for index, track in enumerate(tracks):
        items = grid.items_of(index)
        edges = path[grid.edges_of(index)] - grid.first_frame[index]
        if ensemble.landmarks is not None:
            edges = ensemble.landmarks.moved(track, grid.design[items], edges)
        spans = _allowed_spans(track.stream, reader.rules, edges, absent[items])
        decoded.append(
            Decoded(spans, cues.sliced(items), track.projected.correction.gain, track.projected.wild_frames)
        )
    return None, decoded


def locate(grid: Grid, model: Model, belief: Belief) -> Belief:
    """Search each whole recording. The first round finds its offset and tempo, which the second uses."""
    for _ in range(2):
        belief = e_step(grid, model, belief, relocates=True).belief
    return belief


def judge_presence(grid: Grid, model: Model, belief: Belief) -> np.ndarray:
    """The chance that each line happens at all. Where none may be missing, it still tells which to doubt."""
    model = model.with_sharpness(max(model.emission.sharpness, _LEAST_SHARPNESS))
    windows = belief.windows(grid, 2 * grid.config.margin)
    return model.posterior(grid, belief, windows, _MISSING).occupancy.presence


def vote(beliefs: Sequence[Belief], votes: np.ndarray) -> np.ndarray:
    """The median of each edge under the mixture of the models' posteriors."""
    samples = np.hstack([belief.samples for belief in beliefs])
    chances = np.repeat(votes / N_SAMPLES, N_SAMPLES)
    order = np.argsort(samples, axis=1, kind="stable")
    middle = (np.cumsum(chances[order], axis=1) < 0.5 - 1e-9).sum(axis=1)
    medians = np.take_along_axis(samples, order, axis=1)[np.arange(len(samples)), middle]
    return np.maximum.accumulate(medians)


def refine(
    grid: Grid, tracks: Sequence[Track], reader: Reader, model: Model, belief: Belief, path: np.ndarray
) -> np.ndarray:
    """The path in frames. Each finer grid may move an edge by one unit of the grid before it.

    The context is left out, since it blurs an edge over the units around it.
    """
    reader = replace(reader, context=None)
    filler = Filler.empty(reader.width, model.filler.prices)
    model = Model(model.emission.narrowed(reader.width), model.durations, filler)
    offset = belief.offset[:, : reader.width]
    belief = belief._replace(offset=np.zeros_like(offset))
    while len(grid.units) < grid.cuts[-1] or grid.units.shape[1] > reader.width:
        coarse = grid
        tracks = [track._replace(cuts=_finer(track.cuts), context=None) for track in tracks]
        cuts = join_edges([track.cuts for track in tracks])
        low = np.searchsorted(cuts, coarse.cuts[np.maximum(path - 1, 0)])
        middle = np.searchsorted(cuts, coarse.cuts[path])
        high = np.searchsorted(cuts, coarse.cuts[np.minimum(path + 1, len(coarse.units))])
        before = coarse.sum_by_stream(np.diff(path)[coarse.item_states])
        after = coarse.sum_by_stream(np.diff(middle)[coarse.item_states])
        grid = Grid(tracks, reader, coarse.zoom * (after + 1) / (before + 1))
        for index, own in enumerate(offset):  # In place, since this grid is large and used once.
            grid.units[grid.units_of(index)] -= own

        # The coarse answer has weighed the durations already, so each state expects the length that it has.
        lengths = np.diff(middle)
        usual = model.durations.score(grid, belief.tempo, 0.0)
        empty = usual.empty.copy()
        empty[grid.item_states] = _ALL_BUT_SURE * (lengths[grid.item_states] == 0)
        priors = LengthPriors(np.log(np.maximum(lengths, 2)), usual.spread, empty)
        path = model.posterior(grid, belief, grid.windows(low, high, 0), priors=priors).belief.path
    return path


def _finer(cuts: np.ndarray) -> np.ndarray:
    return units.subdivide(cuts, _LAST_ZOOM if median(np.diff(cuts)) <= _LAST_ZOOM else _ZOOM)


def _allowed_spans(stream: Stream, rules: Rules, edges: np.ndarray, absent: np.ndarray) -> np.ndarray:
    try:
        paths = Paths.in_frames(stream, rules, absent)
    except ValueError:  # Without gaps, the other items may be unable to cover the frames.
        paths = Paths.in_frames(stream, rules)
        absent = np.zeros_like(absent)
    spans = stream.chain.spans(paths.at_most(edges)).astype(float)
    spans[absent] = np.nan
    return spans
