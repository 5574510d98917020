"""From the relaxed solution to one path per stream."""

from typing import Literal

import numpy as np

from ..oracle import best_edges, best_states
from ..streams import Stream
from .batches import Mixture
from .solver import Solution

Rounding = Literal["scaled", "assignment", "text", "model"]

_SCORE_WEIGHT = 0.3


def predictions(stream: Stream, solution: Solution) -> np.ndarray:
    coef, intercept = solution.affine[:, :-1].T, solution.affine[:, -1]
    return np.concatenate([block @ coef for _, block in stream.blocks()]) + intercept


def rounding_costs(
    stream: Stream, solution: Solution, rounding: Rounding = "scaled", mixture: Mixture | None = None
) -> np.ndarray:
    """The (n_frames, n_states) costs that a rounding minimises, without time stamps or durations."""
    problem, chain = solution.problem, stream.chain
    if rounding == "assignment" and mixture:
        return -mixture.table()
    items = problem.encoder.transform(stream)
    cost = np.zeros((stream.n_frames, chain.n_states))
    if rounding == "scaled":
        scores = predictions(stream, solution)
        scores -= scores.mean(axis=0)
        scores /= np.maximum(scores.std(axis=0), 1e-9 * np.sqrt(problem.energy))
        cost[:, chain.items] = -_SCORE_WEIGHT * np.sqrt(problem.energy) * (items @ scores.T).T
        return cost + problem.band_cost * problem.outside(stream)
    targets = (
        mixture.table()[:, chain.items] @ items
        if rounding == "text" and mixture
        else predictions(stream, solution)
    )
    cost[:, chain.items] = ((items**2).sum(axis=1) - 2 * (items @ targets.T).T) / problem.energy
    return cost


def round_stream(
    stream: Stream, solution: Solution, rounding: Rounding, mixture: Mixture | None = None
) -> np.ndarray:
    """The stream's assignment, which keeps to its time stamps."""
    problem, chain = solution.problem, stream.chain
    cost = rounding_costs(stream, solution, rounding, mixture)
    earliest, latest = problem.bounds(stream)
    frame = np.arange(stream.n_frames)[:, None]
    cost[(frame < earliest[:-1]) | (frame >= latest[1:])] = np.inf
    if rounding != "scaled":
        return chain.assignment(best_states(lambda start, stop: cost[start:stop], stream.n_frames, chain))
    target, stiffness = problem.durations(stream)
    edges = best_edges(cost, chain.shortest(), target=target, weight=stiffness / 2)
    return chain.assignment(chain.states(edges))
