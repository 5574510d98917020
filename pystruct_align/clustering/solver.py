"""The outer loop: steps on every stream for a fixed map, then the best map for the new assignments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ..shards import Shards
from ..streams import ItemEncoder, Stream, check_memory
from .batches import Batch, recordings, split
from .kernels import TIE
from .problem import Problem, Settings, item_energy
from .ridge import Ridge

_BYTES_PER_CELL = 24
_N_REFITS = 2
_NEGLIGIBLE = 1e-13  # An objective near zero has no relative precision.


@dataclass(frozen=True)
class Solution:
    """Where the solver ended. The relaxed assignments stay with the shards."""

    problem: Problem
    affine: np.ndarray  # The map of raw frames that Batch describes.
    refitted: np.ndarray  # The same for the default rounding.
    history: dict[str, list[float]]  # "objective" and "gap" after each pass.
    converged: bool


def pose(shards: Shards, encoder: ItemEncoder, settings: Settings, tol: float = 0.0) -> tuple[Problem, Ridge]:
    """Derive the defaults and factor the Gram matrix."""
    n_frames, n_rows, n_items, energy, origins = shards.total(_survey)
    tie = float(np.clip(1e-5 * tol, 1e-15, TIE))  # Settling ties must not keep the gap above tol.
    mean_energy = energy / n_items or 1.0
    problem = Problem(settings, encoder, n_frames, mean_energy, tie)
    return problem, Ridge(shards, problem, origins[0], n_rows, max_error=min(tol / 10, 1e-4))


def solve(
    shards: Shards,
    encoder: ItemEncoder,
    settings: Settings,
    *,
    tol: float,
    max_iter: int,
    verbose: bool,
    refit: bool,
) -> Solution:
    """Minimise the relaxation over the streams of ``shards``, whose state it replaces.

    ``refit`` also prepares the map of the default rounding.
    """
    history: dict[str, list[float]] = {"objective": [], "gap": []}
    with tqdm(desc="Frank-Wolfe", unit=" passes", disable=not verbose) as bar:
        problem, ridge = pose(shards, encoder, settings, tol)
        shards.total(start_shard, problem)

        def take_pass(affine: np.ndarray | None) -> tuple[np.ndarray, float, float]:
            """The next map, the objective with it, and the gap before the pass."""
            moments, gap, value = shards.total(_improve, affine)
            affine, explained = ridge.fit(moments)
            objective = max(value / problem.n_frames - explained, 0.0)
            return affine, objective, gap / problem.n_frames

        affine, objective, _ = take_pass(None)
        bound = 0.0  # The minimum is no lower.
        converged = False
        while not converged and len(history["gap"]) < max_iter:
            # A pass measures the gap of the point it starts from, where the map is the best one.
            before = objective
            affine, objective, gap = take_pass(affine)
            bound = max(bound, before * (1 - ridge.error) - gap)
            bound = min(bound, objective)
            history["objective"].append(objective)
            history["gap"].append(objective - bound)
            converged = objective - bound <= max(tol * objective, _NEGLIGIBLE * problem.energy)
            bar.set_postfix(objective=objective, gap=objective - bound, refresh=False)
            bar.update()
        refitted = affine
        for _ in range(_N_REFITS if refit else 0):
            refitted, _ = ridge.fit(*shards.total(_sum_rounded, refitted))
    return Solution(problem, affine, refitted, history, converged)


def check_size(stream: Stream) -> None:
    check_memory(
        stream,
        _BYTES_PER_CELL * stream.n_frames * stream.chain.n_states,
        f"a table of {stream.n_frames} frames by {stream.chain.n_states} states",
        "Use Aligner, which takes long recordings, or fewer frames.",
    )


def _survey(streams: Sequence[Stream], _: Any) -> tuple:
    streams[0].check_finite()  # It lends a frame to measure the others from, and Ridge checks those.
    n_frames = sum(stream.n_frames for stream in streams)
    n_rows = sum(scripts[0].n_frames for scripts in recordings(streams))
    n_items = sum(stream.n_items for stream in streams)
    origin = streams[0].frames[0].astype(float)
    return None, (n_frames, n_rows, n_items, item_energy(streams), [origin])


def start_shard(streams: list[Stream], _: Any, problem: Problem) -> tuple:
    """The step that makes the state which the following ones need."""
    return [Batch.start(part, problem) for part in split(streams)], ()


def _improve(streams: list[Stream], batches: list[Batch], affine: np.ndarray | None) -> tuple:
    """A pass. Without a map it takes no steps, and only measures the assignments."""
    n_dims = batches[0].problem.encoder.n_dims
    moments = np.zeros((n_dims + 1, streams[0].n_features + 1))
    improved = []
    total_gap = value = 0.0
    for batch in batches:
        if affine is not None:
            batch, gap = batch.improved(affine)
            total_gap += gap
        value += batch.add_moments(moments)  # At once, while its frames are in the cache.
        improved.append(batch)
    return improved, (moments, total_gap, value)


def relax(_: Any, batches: list[Batch], solution: Solution) -> tuple:
    """Give new streams as many passes as the fitted ones had, for a fixed map."""
    for _ in solution.history["gap"]:
        batches = [batch.improved(solution.affine)[0] for batch in batches]
    return batches, ()


def _sum_rounded(_: Any, batches: list[Batch], affine: np.ndarray) -> tuple:
    moments = np.zeros(affine.shape)
    for batch in batches:
        batch.rounded(affine).add_moments(moments)
    return batches, (moments,)


def list_mixtures(_: Any, batches: list[Batch]) -> tuple:
    return batches, [mixture for batch in batches for mixture in batch.mixtures()]
