"""A whole fit: the front end, the search on a sample, and some rounds over all streams."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..shards import Shards, executor
from ..streams import Stream, one_per_recording
from .confidence import Trust
from .config import Config
from .context import Context
from .cues import label_cues
from .decoding import Ensemble
from .frontend import FrameSpace
from .grammar import Grammar
from .grid import Grid, Reader, Track, known_shares
from .hints import hint_weight
from .items import Classes, ItemSpace, Ridge
from .landmarks import Landmarks
from .learner import Learner, Weights
from .model import Belief, Model
from .paths import Rules
from .sample import choose_sample, shortened
from .search import Search
from .starts import PLAIN, REQUIRED_GAPS, Guess
from .training import Round, e_step, long_schedule, m_step

_SAMPLE_DIMS = 512
_LEARNED_BY_HEART = 0.2  # The leverage of labels that have five lines each.
_SLIGHT_LEVERAGE = 0.05
_SMALL_VALUES = 1 << 25
_REFIT_ROUNDS = 2
_LEAST_UNITS = 4  # For the median timed item.
_MAX_DENSITY = 16


class _ShardState(NamedTuple):
    grid: Grid
    beliefs: tuple[Belief, ...]
    tracks: list[Track] | None  # Kept for decoding, if the corpus is small.


@dataclass(frozen=True)
class Fit:
    """The streams, and the user's parameters."""

    streams: Sequence[Stream]
    rules: Rules
    config: Config
    ridge: float
    supervised_weight: float
    n_jobs: int | None
    progress: Callable[[], Any]

    def run(self, shards: Shards, earlier: Ensemble | None = None) -> tuple[Ensemble, Ridge]:
        """The ensemble, and the regression on all items, which may be in another order than the streams.

        An ensemble from an ``earlier`` fit of the same streams spares most of the search.
        """
        sample = choose_sample(self.streams, self.config.sample_items)
        sample = shortened(sample, self.rules, self.config.longest_script)
        with executor(self.n_jobs) as pool:
            reader = self._reader(sample, earlier, pool)
            items = reader.items
            narrow = items.narrowed(sample, _SAMPLE_DIMS)
            sample_learner = self._learner(sample, narrow)
            search = Search(sample, replace(reader, items=narrow), sample_learner, pool, self.progress)
            if earlier is None:
                search.explore()
            else:
                search.resume(earlier.models[0].mapped(lambda array: items.narrow(array, narrow)))
        voters, votes = search.voters()
        models = [voter.model.mapped(lambda array: items.widen(array, narrow)) for voter in voters]

        is_whole = set(sample) == set(self.streams) and narrow.n_dims == items.n_dims
        learner = sample_learner if is_whole else self._learner(self.streams, items)
        leverage = learner.ridge.leverage
        n_rounds = self.config.corpus_rounds if earlier is None else _REFIT_ROUNDS
        if _says_little(sample_learner.ridge, leverage):
            if earlier is None:
                guesses = [guess for guess in (PLAIN, REQUIRED_GAPS) if guess.applies(search.grid)]
                models = self._begin_anew(shards, reader, learner, guesses)
                votes = np.full(len(models), 1 / len(models))
            else:
                models = self._go_on(shards, reader, learner, list(earlier.models), n_rounds)
                votes = earlier.votes
        elif earlier is None and self._wants_context(models[0], leverage):
            tracks = search.tracks
            context = Context.fit(
                [track.projected.frames for track in tracks], [track.cuts for track in tracks]
            )
            reader = replace(reader, context=context)
            models = self._go_on(
                shards, reader, learner, [m.widened(context.width) for m in models], n_rounds
            )
        elif not is_whole:
            models = self._go_on(shards, reader, learner, models, n_rounds)

        cues = label_cues(self.streams, items, search)
        trust = Trust.fit(self.streams, cues, learner.ridge.design, leverage, models[0].emission.sharpness)
        ensemble = Ensemble(
            frames=reader.frames,
            context=reader.context,
            items=items,
            units_per_item=reader.units_per_item,
            models=tuple(models),
            votes=votes,
            trust=trust,
            grammar=Grammar.fit(self.streams, items),
            landmarks=self._landmarks(reader, models[0]),
        )
        return ensemble, learner.ridge

    def _landmarks(self, reader: Reader, model: Model) -> Landmarks | None:
        timed = [stream for stream in self.streams if known_shares([stream]).any()]
        if not timed or not self.config.landmark_items:
            return None
        tracks = reader.tracks(choose_sample(timed, self.config.landmark_items))
        grid = Grid(tracks, reader)
        path = e_step(grid, model, model.expected(grid), relocates=True).belief.path
        return Landmarks.fit(grid, tracks, grid.cuts[path])

    def _reader(self, sample: Sequence[Stream], earlier: Ensemble | None, pool: Executor) -> Reader:
        frames = earlier.frames if earlier else FrameSpace.fit(self.streams, self.config, pool)
        items = earlier.items if earlier else ItemSpace.fit(self.streams)
        context = earlier.context if earlier else None
        weight = hint_weight(self.streams)
        reader = Reader(frames, items, self.config.units_per_item, self.config, self.rules, weight, context)
        return replace(reader, units_per_item=reader.units_per_item * _density(sample, reader))

    def _learner(self, streams: Sequence[Stream], items: ItemSpace) -> Learner:
        design = items.design(streams)
        weights = Weights.balanced(streams, design, self.supervised_weight**2, self.config)
        # Scripts of one recording repeat its evidence, and the ridge has to keep up.
        repeats = len(streams) / len(one_per_recording(streams))
        return Learner(design, known_shares(streams), weights, self.ridge * repeats, self.config.detail_ridge)

    def _go_on(
        self, shards: Shards, reader: Reader, learner: Learner, models: list[Model], n_rounds: int
    ) -> list[Model]:
        shards.total(_load, reader, [model.expected for model in models], self._is_small(reader))
        rounds = [Round(self.config.last_temper, details=True, relocates=False)] * n_rounds
        return self._train(shards, learner, models, rounds, relocates=True)

    def _begin_anew(
        self, shards: Shards, reader: Reader, learner: Learner, guesses: list[Guess]
    ) -> list[Model]:
        models = [guess.model(reader, self.streams) for guess in guesses]
        shards.total(_load, reader, [guess.belief for guess in guesses], self._is_small(reader))
        return self._train(shards, learner, models, long_schedule(self.config), relocates=False)

    def _wants_context(self, model: Model, leverage: float) -> bool:
        """Among independent units it can tell nothing, and with few examples it is learned by heart."""
        worth = model.emission.sharpness / self.config.last_temper
        return worth < self.config.context_below and leverage < _LEARNED_BY_HEART

    def _is_small(self, reader: Reader) -> bool:
        return sum(stream.n_frames for stream in self.streams) * reader.frames.width <= _SMALL_VALUES

    def _train(
        self, shards: Shards, learner: Learner, models: list[Model], rounds: Sequence[Round], relocates: bool
    ) -> list[Model]:
        """EM over all streams. ``relocates`` is for the first E-step."""
        for turn in rounds:
            statistics = shards.total(_expect, models, relocates, learner.weights)
            pairs = zip(models, statistics, strict=True)
            models = [m_step(model, stats, learner, self.config, turn) for model, stats in pairs]
            relocates = turn.relocates
            self.progress()
        return models


def _says_little(sample: Ridge, corpus_leverage: float) -> bool:
    """Whether a sample's lines are so varied that a model of it is a worse start than none.

    Where a map ties the lines together, as one of word vectors does, the leverage alone understates that.
    """
    n_distinct = len(Classes.of(sample.design).sizes)
    is_varied = n_distinct >= _LEARNED_BY_HEART * sample.design.shape[0]
    return is_varied and sample.leverage >= max(_SLIGHT_LEVERAGE, 3 * corpus_leverage)


def _density(sample: Sequence[Stream], reader: Reader) -> float:
    """How many times the usual number of units it takes to resolve the timed items, which may be brief.

    They have to be brief both in their own recording's units and in those of a usual one.
    """
    times = [stream.times for stream in sample]
    if all(own is None or np.isnan(own).any(axis=1).all() for own in times):
        return 1.0
    all_cuts = [track.cuts for track in reader.tracks([replace(stream, times=None) for stream in sample])]
    timed = [(own, cuts) for own, cuts in zip(times, all_cuts, strict=True) if own is not None]
    in_frames = np.vstack([np.diff(own) for own, _ in timed])
    in_units = np.vstack([np.diff(np.interp(own, cuts, np.arange(len(cuts)))) for own, cuts in timed])
    usual_unit = np.median([np.median(np.diff(cuts)) for cuts in all_cuts])
    length = max(np.nanmedian(in_units), np.nanmedian(in_frames) / usual_unit)
    return float(np.clip(min(_LEAST_UNITS / length, usual_unit), 1, _MAX_DENSITY))


def _load(
    streams: Sequence[Stream],
    _: Any,
    reader: Reader,
    beliefs: Sequence[Callable[[Grid], Belief]],
    keeps: bool,
) -> tuple:
    for stream in one_per_recording(streams):
        stream.check_finite()
    tracks = reader.tracks(streams)
    grid = Grid(tracks, reader)
    return _ShardState(grid, tuple(belief(grid) for belief in beliefs), tracks if keeps else None), ()


def _expect(_: Any, state: _ShardState, models: Sequence[Model], relocates: bool, weights: Weights) -> tuple:
    beliefs = []
    statistics = []
    for model, belief in zip(models, state.beliefs, strict=True):
        found = e_step(state.grid, model, belief, relocates)
        beliefs.append(found.belief)
        statistics.append(model.statistics(state.grid, found, weights))
    return state._replace(beliefs=tuple(beliefs)), tuple(statistics)
