"""Starts that are made from a finished answer, to take it out of a wrong optimum."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .grid import ITEM, Grid
from .items import Classes, predict
from .judge import Marks, Merits
from .learner import Learner
from .model import Belief, Model
from .training import Start, short_schedule


class Candidate(NamedTuple):
    """A finished answer on the sample, as the judge sees it."""

    name: str
    model: Model
    belief: Belief
    spans: np.ndarray  # Of its median path.
    merits: Merits
    score: float
    marks: Marks


class Mover:
    """Makes starts from ``base``. ``others`` are further good answers."""

    def __init__(
        self, grid: Grid, learner: Learner, classes: Classes, base: Candidate, others: Sequence[Candidate]
    ) -> None:
        self._grid = grid
        self._learner = learner
        self._classes = classes
        self._base = base
        self._others = others
        self._rounds = short_schedule(grid.config, grid.config.move_rounds, plain_rounds=1)

    def moves(self) -> list[Callable[[], Start]]:
        """The most useful first."""
        everything = np.ones(len(self._grid.known), bool)
        moves: dict[str, Callable[[str], Start]] = {
            "join": self._join,
            "forget": partial(self._forget, chosen=self._worst(1 / 2)),
            "shift later": partial(self._shift, chosen=everything, step=1),
            "shift earlier": partial(self._shift, chosen=everything, step=-1),
            "mixture": self._mixture,
            "narrow": self.narrow,
            "shift the worst later": partial(self._shift, chosen=self._worst(1 / 3), step=1),
            "shift the worst earlier": partial(self._shift, chosen=self._worst(1 / 3), step=-1),
        }
        if len(self._base.model.emission.gap_means) > 1 or not self._grid.has_gaps:
            del moves["mixture"]
        if not self._grid.has_gaps:
            del moves["narrow"]
        names = [name for name in moves if name not in self._grid.config.skipped]
        return [partial(moves[name], f"{self._base.name}, {name}") for name in names]

    def _worst(self, share: float) -> np.ndarray:
        """The items of the classes with the lowest marks."""
        order = np.argsort(self._base.marks.total, kind="stable")
        return np.isin(self._classes.of_item, order[: max(1, int(share * len(order)))])

    def _shift(self, name: str, chosen: np.ndarray, step: int) -> Start:
        """The chosen items take the span of their neighbour, as when every label is one syllable off."""
        grid = self._grid
        spans = self._base.spans
        items = np.arange(len(spans))
        neighbour = np.where(chosen, items + step, items).clip(0, len(spans) - 1)
        shifted = spans[neighbour]
        # The item at the end of a script has no neighbour, and takes the one unit beyond its span.
        at_end = chosen & ((grid.stream_of_item[neighbour] != grid.stream_of_item) | (neighbour == items))
        shifted[at_end] = spans[at_end, 1:] + [0, 1] if step > 0 else spans[at_end, :1] - [1, 0]
        return self._from_spans(name, shifted, self._base.model)

    def narrow(self, name: str) -> Start:
        """Each item gives its outer fifths to the background, as when items have swallowed the pauses."""
        spans = self._base.spans
        fifth = np.round(np.diff(spans) / 5).astype(np.int64)
        model = self._base.model
        model = replace(model, durations=replace(model.durations, learns_gaps=True))
        return self._from_spans(name, spans + fifth * [1, -1], model)

    def _forget(self, name: str, chosen: np.ndarray) -> Start:
        """The chosen items look like the average item, so that their neighbours place them anew."""
        means = self._item_means(self._base)
        return self._with_means(name, chosen, means.mean(axis=(0, 1)))

    def _join(self, name: str) -> Start:
        """Each class looks as it does in the answer that has the highest mark for it."""
        answers = [self._base, *self._others]
        source = np.argmax([answer.marks.total for answer in answers], axis=0)[self._classes.of_item]
        means = np.array([self._item_means(answer).mean(axis=1) for answer in answers])
        return self._with_means(name, source > 0, means[source, np.arange(len(source))][:, None])

    def _mixture(self, name: str) -> Start:
        """The background has several looks, as when the scripts leave out some kinds of action."""
        grid = self._grid
        base = self._base
        in_gap = np.repeat(grid.kind != ITEM, np.diff(base.belief.path))
        emission = base.model.emission.with_mixture(grid.without(base.belief.offset)[in_gap])
        return self._from_model(name, replace(base.model, emission=emission))

    def _item_means(self, answer: Candidate) -> np.ndarray:
        return predict(self._grid.design, answer.model.emission.means)

    def _with_means(self, name: str, chosen: np.ndarray, new_means: np.ndarray) -> Start:
        """Give the chosen items other means, and the average length."""
        model = self._base.model
        ridge = self._learner.ridge
        means = np.where(chosen[:, None, None], new_means, self._item_means(self._base))
        lengths = self._grid.design @ model.durations.lengths
        lengths = np.where(chosen, lengths.mean(), lengths)
        emission = replace(model.emission, means=ridge.fit(means))
        durations = replace(model.durations, lengths=ridge.fit(lengths))
        return self._from_model(
            name, Model(emission, durations, model.filler.updated(emission, self._learner))
        )

    def _from_spans(self, name: str, spans: np.ndarray, model: Model) -> Start:
        belief = self._base.belief._replace(quantiles=self._grid.path_through(spans)[:, None])
        return Start(name, model.with_sharpness(0.0), belief, belief.windows(self._grid, 0), self._rounds)

    def _from_model(self, name: str, model: Model) -> Start:
        windows = model.relocated(self._grid, self._base.belief, self._grid.config.margin)
        return Start(name, model, self._base.belief, windows, self._rounds)
