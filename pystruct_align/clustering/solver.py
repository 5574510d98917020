"""The outer loop: steps on every stream for a fixed map, then the best map for the new assignments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ..shards import Shards
from ..streams import ItemEncoder, Stream
from .batches import Batch, recordings, split
from .problem import Problem, Settings, item_energy
from .ridge import Ridge

MAX_CELLS = 1 << 27
_STEPS_PER_PASS = 8


@dataclass(frozen=True)
class Solution:
    """Where the solver ended. The relaxed assignments stay with the shards."""

    problem: Problem
    affine: np.ndarray  # (n_dims, n_features + 1): Wᵀ for raw frames, then the intercept.
    history: dict[str, list[float]]  # "objective" and "gap" after each pass.
    converged: bool


def check_size(stream: Stream) -> None:
    cells = stream.n_frames * stream.chain.n_states
    if cells > MAX_CELLS:
        raise ValueError(
            f"Stream {stream.index}: {stream.n_frames} frames by {stream.chain.n_states} states need "
            f"{32 * cells / 1e9:.1f} GB of tables, and the limit is {MAX_CELLS} cells. "
            "Use Aligner, which takes long recordings, or fewer frames."
        )


def _survey(streams: Sequence[Stream], _: Any) -> tuple:
    for stream in streams:
        check_size(stream)
    firsts = [scripts[0] for scripts in recordings(streams)]
    for stream in firsts:
        stream.check_finite()
    n_frames, n_rows = (sum(stream.n_frames for stream in group) for group in (streams, firsts))
    n_items, origin = sum(stream.n_items for stream in streams), streams[0].frames[0].astype(float)
    return None, (n_frames, n_rows, n_items, item_energy(streams), [origin])


def _pass(
    streams: list[Stream], batches: list[Batch] | None, problem: Problem, affine: np.ndarray, n_steps: int
) -> tuple:
    batches = batches or [Batch.start(part, problem) for part in split(streams)]
    moments = np.zeros_like(affine)
    advanced, gaps, values = zip(
        *(b.advance(problem, affine, n_steps, moments) for b in batches), strict=True
    )
    return advanced, (moments, sum(gaps), sum(values))


def mixtures(_: Sequence[Stream], batches: list[Batch]) -> tuple:
    """A step that gathers each stream's relaxed assignment after :func:`solve`."""
    return batches, [mixture for batch in batches for mixture in batch.mixtures()]


def solve(
    shards: Shards,
    encoder: ItemEncoder,
    settings: Settings,
    tol: float = 0.2,
    max_iter: int = 200,
    verbose: bool = False,
) -> Solution:
    """Minimise the relaxation over the streams of ``shards``, whose state it replaces."""
    n_frames, n_rows, n_items, energy, origins = shards.total(_survey)
    problem = Problem(settings, encoder, n_frames, energy / n_items or 1.0)
    ridge = Ridge(shards, problem, origins[0], n_rows)

    def run(affine: np.ndarray, n_steps: int) -> tuple[np.ndarray, float, float]:
        moments, gap, value = shards.total(_pass, problem, affine, n_steps)
        affine, explained = ridge.fit(moments)
        return affine, max(value / n_frames - explained, 0.0), gap / n_frames

    affine, objective, _ = run(np.zeros((encoder.n_dims, len(origins[0]) + 1)), 0)
    history: dict[str, list[float]] = {"objective": [], "gap": []}
    bound, converged = 0.0, False
    with tqdm(desc="Frank-Wolfe", unit=" passes", disable=not verbose) as bar:
        while not converged and len(history["gap"]) < max_iter:
            before = objective
            affine, objective, gap = run(affine, _STEPS_PER_PASS)
            bound = min(max(bound, before - gap), objective)
            history["objective"].append(objective)
            history["gap"].append(objective - bound)
            converged = objective - bound <= max(tol * objective, 1e-12 * problem.energy)
            bar.set_postfix(objective=objective, gap=objective - bound, refresh=False)
            bar.update()
    return Solution(problem, affine, history, converged)
