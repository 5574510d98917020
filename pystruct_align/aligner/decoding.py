"""From a fitted ensemble to a span and a confidence for every item."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..oracle import best_states
from ..streams import Stream, to_assignment
from .confidence import confidence
from .grid import Grid, Paths, Rules
from .inference import N_SAMPLES, Belief, Evidence, Inference, Model
from .training import MARGIN, MISSING, Ensemble

REACH = 80  # Units searched on either side of the cheapest path.
THR = 0.5
_ZOOM = 8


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
    best, missing = ensemble.models[0], MISSING * rules.allow_missing
    belief = Belief.around(grid, grid.diagonal())
    for _ in range(2):  # The first round finds each stream's offset and tempo.
        guide = _cheapest_path(grid, Evidence(grid, design, best, belief.offset))
        belief = Inference(grid, design, best, belief, grid.windows(guide, guide, REACH), missing).belief

    windows = belief.windows(grid, 2 * MARGIN)
    # Which lines happen at all? This also lowers the confidence of a line that has to be forced in.
    presence = ensemble.weights @ [
        Inference(grid, design, model, belief, windows, MISSING).presence for model in ensemble.models
    ]
    absent = (presence < THR) & rules.allow_missing
    beliefs = [
        Inference(grid, design, model, belief, windows, 0.999 * absent).belief for model in ensemble.models
    ]
    samples = np.hstack([own.quantiles[:, 1:-1] for own in beliefs])
    chances = np.repeat(ensemble.weights / N_SAMPLES, N_SAMPLES)
    path = _median(samples, chances)
    trust = confidence(
        grid,
        samples,
        chances,
        path,
        presence,
        design,
        best,
        Inference(grid, design, best, beliefs[0], grid.windows(path, path, 0), 0.999 * absent),
    )

    # Each finer grid may move an edge by one unit of the grid before it.
    zoom = 1
    while len(grid.units) < grid.cuts[-1]:
        zoom *= _ZOOM
        low, high = (grid.cuts[np.clip(path + step, 0, len(grid.units))] for step in (-1, 1))
        grid = Grid(streams, ensemble.frames, rules, zoom)
        windows = grid.windows(np.searchsorted(grid.cuts, low), np.searchsorted(grid.cuts, high), 0)
        quantiles = Inference(grid, design, best, beliefs[0], windows, 0.999 * absent).belief.quantiles
        path = quantiles[:, 1 + N_SAMPLES // 2]

    alignments = []
    for index, stream in enumerate(streams):
        items = slice(*grid.first_item[index : index + 2])
        edges = path[grid.first_state[index] : grid.first_state[index + 1] + 1] - grid.first_frame[index]
        alignments.append(_alignment(stream, rules, edges, absent[items], trust[items]))
    return None, alignments


def _cheapest_path(grid: Grid, evidence: Evidence) -> np.ndarray:
    """The best path without a prior on durations: a search of the whole recording, in little memory."""
    path = grid.paths.latest.copy()
    for index, stream in enumerate(grid.streams):
        first, items = grid.first_unit[index], slice(*grid.first_item[index : index + 2])
        edges = slice(grid.first_state[index], grid.first_state[index + 1] + 1)
        earliest, latest = grid.paths.earliest[edges], grid.paths.latest[edges]
        weights, bias = evidence.weights[items].mean(axis=1), evidence.bias[items].mean(axis=1)

        def costs(start: int, stop: int) -> np.ndarray:
            units = np.arange(first + start, first + stop)  # noqa: B023
            cost = np.zeros((len(units), stream.chain.n_states), np.float32)  # noqa: B023
            cost[:, stream.chain.items] = evidence.gap[units, None] - evidence.units[units] @ weights.T - bias  # noqa: B023
            cost[(units[:, None] < earliest[:-1]) | (units[:, None] >= latest[1:])] = np.inf  # noqa: B023
            return cost

        path[edges] = first + stream.chain.edges(best_states(costs, grid.n_units[index], stream.chain))
    return path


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
    trust = np.select([absent, known], [0.0, 1.0], trust)
    return Alignment(to_assignment(spans, stream.n_frames), spans[:, 0], spans[:, 1], trust)
