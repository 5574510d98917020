"""From a fitted ensemble to a span and a confidence for every item."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..oracle import best_states
from ..streams import Stream, to_assignment
from .confidence import confidence, cues
from .evidence import Evidence
from .grid import Grid, Paths, Rules
from .inference import N_SAMPLES, Belief, Inference
from .training import MARGIN, RARELY_MISSING, Ensemble

REACH = 80  # Units searched on either side of the cheapest path.
_MISSING = 0.02  # The prior chance that a line does not happen.
_LEAST_SHARPNESS = 0.3  # With less, a false line hardly ever outweighs that prior.
_ZOOM = 8
_ALL_BUT_SURE = 0.999  # Short of 1, so that windows without room for an empty item still hold a path.


@dataclass(frozen=True, eq=False)
class Alignment:
    """When each item of one stream happens.

    Attributes
    ----------
    labels : integer array of shape (n_frames,)
        Each frame's item, or -1 for background.
    start, stop : float arrays of shape (n_items,)
        In frames; ``stop`` is exclusive. NaN for a line that is reported as missing.
    confidence : array of shape (n_items,)
        The chance that the span has a Jaccard score of at least 0.5. It is 1 where both times were
        given, and 0 for a missing line.
    """

    labels: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    confidence: np.ndarray


def align_shard(streams: Sequence[Stream], _: Any, ensemble: Ensemble, rules: Rules) -> tuple:
    """A step that gives each stream's :class:`Alignment`."""
    grid, design = Grid(streams, ensemble.frames, rules), ensemble.items.design(streams)
    best = ensemble.models[0]
    belief = Belief.around(grid, grid.diagonal())
    for _ in range(2):  # The first round finds each stream's offset and tempo.
        guide = _cheapest_path(grid, Evidence(grid, design, best, belief.offset))
        windows = grid.windows(guide, guide, REACH)
        belief = Inference(grid, design, best, belief, windows, RARELY_MISSING * rules.allow_missing).belief
    infer = partial(Inference, grid, design, belief=belief, windows=belief.windows(grid, 2 * MARGIN))

    # Which lines happen at all? Where none may be missing, the answer still tells which to doubt.
    judges = [replace(model, sharpness=max(model.sharpness, _LEAST_SHARPNESS)) for model in ensemble.models]
    presence = ensemble.weights @ [infer(model, missing=_MISSING).presence for model in judges]
    absent = (presence < 0.5) & rules.allow_missing
    beliefs = [infer(model, missing=_ALL_BUT_SURE * absent).belief for model in ensemble.models]
    samples = np.hstack([own.samples for own in beliefs])
    chances = np.repeat(ensemble.weights / N_SAMPLES, N_SAMPLES)
    path = _median(samples, chances)
    trust = confidence(cues(grid, path, samples, chances, np.maximum(presence, absent), best.overfit))

    # Each finer grid may move an edge by one unit of the grid before it.
    zoom = 1
    while len(grid.units) < grid.cuts[-1]:
        zoom *= _ZOOM
        low, high = (grid.cuts[np.clip(path + step, 0, len(grid.units))] for step in (-1, 1))
        grid = Grid(streams, ensemble.frames, rules, zoom)
        windows = grid.windows(np.searchsorted(grid.cuts, low), np.searchsorted(grid.cuts, high), 0)
        finer = Inference(grid, design, best, beliefs[0], windows, _ALL_BUT_SURE * absent).belief
        path = finer.samples[:, N_SAMPLES // 2]

    alignments = []
    for index, stream in enumerate(streams):
        items, edges = grid.items_of(index), path[grid.edges_of(index)] - grid.first_frame[index]
        alignments.append(_alignment(stream, rules, edges, absent[items], trust[items]))
    return None, alignments


def _cheapest_path(grid: Grid, evidence: Evidence) -> np.ndarray:
    """The best path without a prior on durations: a search of the whole recording, in little memory."""
    path = grid.paths.latest.copy()
    for index, stream in enumerate(grid.streams):
        states = best_states(partial(_costs, grid, evidence, index), grid.n_units[index], stream.chain)
        path[grid.edges_of(index)] = grid.first_unit[index] + stream.chain.edges(states)
    return path


def _costs(grid: Grid, evidence: Evidence, index: int, start: int, stop: int) -> np.ndarray:
    stream, items, edges = grid.streams[index], grid.items_of(index), grid.edges_of(index)
    units = grid.first_unit[index] + np.arange(start, stop)
    scores = evidence.units[units] @ evidence.weights[items].mean(axis=1).T + evidence.bias[items].mean(
        axis=1
    )
    cost = np.zeros((len(units), stream.chain.n_states), np.float32)
    cost[:, stream.chain.items] = evidence.gap[units, None] - scores
    if stream.times is not None:
        earliest, latest = grid.paths.earliest[edges], grid.paths.latest[edges]
        cost[(units[:, None] < earliest[:-1]) | (units[:, None] >= latest[1:])] = np.inf
    return cost


def _median(samples: np.ndarray, chances: np.ndarray) -> np.ndarray:
    order = np.argsort(samples, axis=1, kind="stable")
    middle = (np.cumsum(chances[order], axis=1) < 0.5 - 1e-9).sum(axis=1)
    return np.take_along_axis(samples, order, axis=1)[np.arange(len(samples)), middle]


def _alignment(
    stream: Stream, rules: Rules, edges: np.ndarray, absent: np.ndarray, trust: np.ndarray
) -> Alignment:
    try:
        paths = Paths.in_frames(stream, rules, absent)
    except ValueError:  # Without gaps, the other items may be unable to cover the frames.
        paths, absent = Paths.in_frames(stream, rules), np.zeros_like(absent)
    spans = stream.chain.spans(paths.at_most(edges)).astype(float)
    spans[absent] = np.nan
    known = np.zeros_like(absent) if stream.times is None else ~np.isnan(stream.times).any(axis=1)
    trust = np.where(absent, 0.0, np.where(known, 1.0, trust))
    return Alignment(to_assignment(spans, stream.n_frames), spans[:, 0], spans[:, 1], trust)
