"""From the relaxed solution to one path per stream."""

from typing import Literal

import numpy as np

from ..oracle import best_states
from ..streams import Stream
from .batches import Batch, Mixture
from .kernels import TIE
from .solver import Solution

Rounding = Literal["scaled", "assignment", "text", "model"]


def round_shard(streams: list[Stream], batches: list[Batch], solution: Solution, rounding: Rounding) -> tuple:
    """A step, after ``solve``, that gathers each stream's assignment. It keeps to the time stamps."""
    if rounding == "scaled":
        rounded = [mixture for batch in batches for mixture in batch.rounded(solution.refitted).mixtures()]
        paths = [s.chain.states(mixture.paths[0]) for s, mixture in zip(streams, rounded, strict=True)]
    else:
        relaxed = [mixture for batch in batches for mixture in batch.mixtures()]
        paths = [_as_published(*pair, solution, rounding) for pair in zip(streams, relaxed, strict=True)]
    return batches, [s.as_given(s.chain.assignment(path)) for s, path in zip(streams, paths, strict=True)]


def _as_published(stream: Stream, relaxed: Mixture, solution: Solution, rounding: Rounding) -> np.ndarray:
    """The path closest to Y, to YΨ or to ΦW (section 3.2)."""
    problem = solution.problem
    chain = stream.chain
    if rounding == "assignment":
        cost = -relaxed.table()
    else:
        items = problem.encoder.transform(stream)
        if rounding == "text":
            products = relaxed.table()[:, chain.items] @ (items @ items.T)
        else:
            templates = items @ solution.affine[:-1]
            products = np.concatenate([block @ templates[:, :-1].T for _, block in stream.blocks()])
            products += templates[:, -1]
        cost = np.zeros((stream.n_frames, chain.n_states))
        cost[:, chain.items] = ((items**2).sum(axis=1) - 2 * products) / problem.energy
    cost += TIE * np.arange(chain.n_states)
    states = problem.states(stream)
    frame = np.arange(stream.n_frames)[:, None]
    cost[(frame < states["start"]) | (frame >= states["stop"])] = np.inf
    return best_states(lambda first, last: cost[first:last], stream.n_frames, chain)
