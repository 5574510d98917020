"""A whole fit: the front end, the search on a sample, and some rounds over all streams."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..shards import Shards, executor
from ..streams import Stream
from .confidence import Trust
from .config import Config
from .cues import label_cues
from .decoding import Ensemble
from .frontend import FrameSpace
from .grid import Grid, Reader, known_shares
from .hints import hint_weight
from .items import ItemSpace
from .learner import Learner, Weights
from .model import Belief, Model
from .paths import Rules
from .search import Search, choose_sample
from .training import e_step, m_step, short_schedule

_SAMPLE_DIMS = 512
_LEAST_UNITS = 4  # For the median timed item.
_MAX_DENSITY = 16


class _ShardState(NamedTuple):
    grid: Grid
    beliefs: tuple[Belief, ...]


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

    def run(self, shards: Shards, earlier: Ensemble | None = None) -> Ensemble:
        """Learn an ensemble. One from an ``earlier`` fit of the same streams spares most of the search."""
        sample = choose_sample(self.streams, self.config)
        reader = self._reader(sample, earlier)
        items = reader.items
        narrow = items.narrowed(sample, _SAMPLE_DIMS)
        narrow_reader = replace(reader, items=narrow)
        tracks = list(narrow_reader.tracks(sample))
        learner = self._learner(sample, narrow)
        with executor(self.n_jobs) as pool:
            search = Search(tracks, narrow_reader, learner, pool, self.progress)
            if earlier is None:
                search.explore()
            else:
                search.resume([earlier.models[0].mapped(lambda array: items.narrow(array, narrow))])

        voters, votes = search.voters()
        models = [voter.model.mapped(lambda array: items.widen(array, narrow)) for voter in voters]
        if len(sample) < len(self.streams) or narrow.n_dims < items.n_dims:
            n_rounds = self.config.corpus_rounds if earlier is None else 2
            learner = self._learner(self.streams, items)
            models = self._train_on_all(shards, reader, learner, models, n_rounds)
        cues = label_cues(self.streams, items, search)
        n_recordings = len({stream.recording for stream in self.streams})
        trust = Trust.fit(cues, learner.ridge.design, learner.ridge.leverage, n_recordings)
        return Ensemble(reader.frames, items, reader.units_per_item, tuple(models), votes, trust)

    def _reader(self, sample: Sequence[Stream], earlier: Ensemble | None) -> Reader:
        frames = earlier.frames if earlier else FrameSpace.fit(self.streams, self.config)
        items = earlier.items if earlier else ItemSpace.fit(self.streams)
        reader = Reader(
            frames, items, self.config.units_per_item, self.config, self.rules, hint_weight(self.streams)
        )
        return replace(reader, units_per_item=reader.units_per_item * _density(sample, reader))

    def _learner(self, streams: Sequence[Stream], items: ItemSpace) -> Learner:
        design = items.design(streams)
        weights = Weights.balanced(streams, design, self.supervised_weight**2, self.config)
        # Scripts of one recording repeat its evidence, and the ridge has to keep up.
        repeats = len(streams) / len({stream.recording for stream in streams})
        return Learner(design, known_shares(streams), weights, self.ridge * repeats, self.config.detail_ridge)

    def _train_on_all(
        self, shards: Shards, reader: Reader, learner: Learner, models: list[Model], n_rounds: int
    ) -> list[Model]:
        shards.total(_load, reader, models)
        relocates = True
        for turn in short_schedule(self.config, n_rounds):
            statistics = shards.total(_expect, models, relocates, learner.weights)
            models = [
                m_step(model, stats, learner, self.config, turn)
                for model, stats in zip(models, statistics, strict=True)
            ]
            relocates = turn.relocates
            self.progress()
        return models


def _density(sample: Sequence[Stream], reader: Reader) -> float:
    """How many times the usual number of units it takes to resolve the timed items, which may be brief."""
    timed = [stream for stream in sample if stream.times is not None]
    lengths = [np.empty(0)]
    for stream, track in zip(timed, reader.tracks([replace(s, times=None) for s in timed]), strict=True):
        in_units = np.interp(np.asarray(stream.times), track.cuts, np.arange(len(track.cuts)))
        if len(track.cuts) <= stream.n_frames:
            lengths.append(np.diff(in_units[~np.isnan(in_units).any(axis=1)]).ravel())
    known = np.concatenate(lengths)
    return float(np.clip(_LEAST_UNITS / np.median(known), 1, _MAX_DENSITY)) if len(known) else 1.0


def _load(streams: Sequence[Stream], _: Any, reader: Reader, models: Sequence[Model]) -> tuple:
    for stream in streams:
        stream.check_finite()
    grid = Grid(list(reader.tracks(streams)), reader)
    return _ShardState(grid, tuple(model.expected(grid) for model in models)), ()


def _expect(_: Any, state: _ShardState, models: Sequence[Model], relocates: bool, weights: Weights) -> tuple:
    beliefs = []
    statistics = []
    for model, belief in zip(models, state.beliefs, strict=True):
        found = e_step(state.grid, model, belief, relocates)
        beliefs.append(found.belief)
        statistics.append(model.statistics(state.grid, found, weights))
    return state._replace(beliefs=tuple(beliefs)), tuple(statistics)
