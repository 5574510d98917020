"""The fit: several starts, annealed side by side and weighed by their likelihoods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ..clustering import MAX_CELLS, Settings, Solution, round_streams, solve
from ..shards import Shards
from ..streams import Stream, to_spans
from .evidence import Model
from .grid import Grid, Rules
from .inference import Belief, Inference
from .learning import Learner, Sums, summarise
from .reduction import UNITS_PER_ITEM, FrameSpace, ItemSpace


class Start(NamedTuple):
    """A guess at the background, which decides the optimum that is found."""

    share: float  # Of the frames.
    empty: float  # The chance that a gap is empty.
    temper: float  # In the first round. A low one makes broad strokes; a high one finds short items.
    relaxed: bool = False  # Whether to begin at the paper's relaxation, and not at the diagonal.


STARTS = (
    Start(0.35, 0.15, 0.15, relaxed=True),
    Start(0.35, 0.15, 0.8),
    Start(0.1, 0.8, 0.3),
    Start(0.65, 0.1, 0.8),
)
GAP_AXES = 3  # The background's mixture has a mean, and two more along each of these.
N_ROUNDS, LAST_TEMPER = 10, 0.8
WARM_UP = 3  # Rounds with one background mean and the starts' own durations.
MARGIN = 12  # Units by which an edge may move in a round.
RARELY_MISSING = 0.002  # A line's prior chance of not happening. If higher, short items are unlearned.
SOFTNESS = 4.0  # In nats an item: how far behind the best a start still has a say.


@dataclass(frozen=True)
class Ensemble:
    """All that a fit learns."""

    frames: FrameSpace
    items: ItemSpace
    models: tuple[Model, ...]  # The most likely first.
    weights: np.ndarray


class _State(NamedTuple):
    grid: Grid
    design: Any
    beliefs: tuple[Belief, ...] = ()


def train(
    shards: Shards,
    streams: Sequence[Stream],
    rules: Rules,
    ridge: float,
    supervised_weight: float,
    progress: Callable[[], Any],
) -> Ensemble:
    """Fit the models. ``progress`` is called ``N_ROUNDS + 1`` times."""
    frames, items = FrameSpace.fit(shards, streams), ItemSpace.fit(streams)
    learner = Learner(streams, items, ridge, supervised_weight)
    (n_too_long,) = shards.total(_load, frames, items, rules)
    starts = [start for start in STARTS if not (start.relaxed and n_too_long)]
    solution = None
    if any(start.relaxed for start in starts):
        settings = Settings(standardize=False, supervised_weight=supervised_weight)
        solution = solve(shards.through(_on_units), items.encoder, settings, max_iter=4)
    shards.total(_begin, starts, solution)
    progress()

    models = [_flat_model(start, len(items.kept) + 1, frames.matrix.shape[1]) for start in starts]
    missing = RARELY_MISSING * rules.allow_missing

    def expect(margins: Sequence[int | None], missing: float) -> list[Sums]:
        joined = shards.total(_expect, models, margins, missing, supervised_weight)
        size = len(Sums._fields)
        return [Sums(*joined[first : first + size]) for first in range(0, len(joined), size)]

    sums = expect([2 if start.relaxed else None for start in starts], 0.0)
    tempers = np.geomspace([start.temper for start in starts], LAST_TEMPER, N_ROUNDS)
    for turn in range(N_ROUNDS):
        models = [
            learner.refit(model, own, temper=temper, details=turn >= WARM_UP)
            for model, own, temper in zip(models, sums, tempers[turn], strict=True)
        ]
        if turn == WARM_UP:
            models = [_split_background(model) for model in models]
        if turn == N_ROUNDS - 1:  # Likelihoods compare only at one sharpness.
            sharpness = float(np.median([model.sharpness for model in models]))
            models = [replace(model, sharpness=sharpness) for model in models]
        sums = expect([MARGIN] * len(models), missing)
        progress()

    n_items = sum(stream.n_items for stream in streams)
    weights = softmax(np.array([own.log_likelihood for own in sums]) / (SOFTNESS * n_items))
    order = [index for index in np.argsort(-weights, kind="stable") if weights[index] > 0.05 * weights.max()]
    return Ensemble(
        frames, items, tuple(models[index] for index in order), weights[order] / weights[order].sum()
    )


def _flat_model(start: Start, n_dims: int, width: int) -> Model:
    """A model that knows only durations."""
    spread = 0.6
    gap = np.log(start.share / (1 - start.empty)) - 0.5
    return Model(
        means=np.zeros((n_dims, 3, width), np.float32),
        gap_means=np.zeros((1, width), np.float32),
        gap_weights=np.ones(1, np.float32),
        precision=np.eye(width, dtype=np.float32),
        sharpness=0.0,
        item_noise=0.0,
        overfit=1.0,
        offset_items=np.full(width, 10.0),
        lengths=np.append(np.zeros(n_dims - 1), np.log(1 - start.share) - spread**2 / 2),
        priors=np.array([[gap, 1.0, start.empty], [gap, 1.0, min(start.empty, 0.3)], [0.0, spread, 0.0]]),
    )


def _split_background(model: Model) -> Model:
    """Spread the background's mean along the directions in which the units are explained worst."""
    values, vectors = np.linalg.eigh(model.precision.astype(float))
    steps = (vectors / np.sqrt(values)).T[:GAP_AXES]
    means = (model.gap_means + np.vstack([0 * steps[:1], steps, -steps])).astype(np.float32)
    return replace(model, gap_means=means, gap_weights=np.full(len(means), 1 / len(means), np.float32))


def _load(streams: Sequence[Stream], _: Any, frames: FrameSpace, items: ItemSpace, rules: Rules) -> tuple:
    grid = Grid(streams, frames, rules)
    too_long = np.count_nonzero(grid.n_units * grid.n_states > MAX_CELLS // 32)
    return (_State(grid, items.design(streams)), _unit_streams(grid), None), (too_long,)


def _unit_streams(grid: Grid) -> list[Stream]:
    """The streams with units for frames, for the paper's solver."""
    streams = []
    for index, stream in enumerate(grid.streams):
        first, stop = grid.first_unit[index : index + 2]
        times = stream.times
        if times is not None:
            edges = grid.paths.latest[grid.edges_of(index)] - first
            times = np.where(np.isnan(times), np.nan, stream.chain.spans(edges))
        streams.append(replace(stream, recording=stream.index, source=grid.units[first:stop], times=times))
    return streams


def _on_units(_: Any, state: tuple, step: Callable[..., tuple], *arguments: Any) -> tuple:
    own, unit_streams, inner = state
    inner, result = step(unit_streams, inner, *arguments)
    return (own, unit_streams, inner), result


def _begin(_: Any, state: tuple, starts: Sequence[Start], solution: Solution | None) -> tuple:
    own, unit_streams, _ = state
    grid = own.grid
    relaxed = grid.paths.latest.copy()
    if solution is not None:
        spans = [
            to_spans(y, n_items) + first
            for y, n_items, first in zip(
                round_streams(unit_streams, solution), grid.n_items, grid.first_unit, strict=False
            )
        ]
        relaxed[grid.item_states], relaxed[grid.item_states + 1] = np.vstack(spans).T
    beliefs = (Belief.around(grid, relaxed if start.relaxed else grid.diagonal()) for start in starts)
    return own._replace(beliefs=tuple(beliefs)), ()


def _expect(
    _: Any,
    state: _State,
    models: Sequence[Model],
    margins: Sequence[int | None],
    missing: float,
    supervised_weight: float,
) -> tuple:
    grid, design, _ = state
    # Durations alone leave an edge uncertain by about the root of the number of items.
    reach = np.minimum(3 + np.sqrt(grid.n_items), 16) * np.minimum(
        grid.n_units / grid.n_items, 2 * UNITS_PER_ITEM
    )
    beliefs: list[Belief] = []
    sums: list[Any] = []
    for model, belief, margin in zip(models, state.beliefs, margins, strict=True):
        windows = belief.windows(grid, margin or grid.per_edge(reach.astype(np.int64)))
        found = Inference(grid, design, model, belief, windows, missing)
        beliefs.append(found.belief)
        sums += summarise(grid, design, model, belief, found, supervised_weight)
    return state._replace(beliefs=tuple(beliefs)), tuple(sums)
