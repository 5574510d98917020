"""Expectation-maximisation from one start."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .config import Config
from .grid import Grid, Windows
from .learner import Learner
from .model import Belief, Model, Posterior, Statistics

RARELY_MISSING = 0.002  # A line's prior chance of not happening. If higher, short items are unlearned.


class Round(NamedTuple):
    """An M-step, and the E-step after it."""

    temper: float
    details: bool  # Whether to learn thirds and durations.
    relocates: bool  # Whether to search the whole recording, and not only near the last answer.


class Start(NamedTuple):
    """Where EM begins: the first E-step, and the rounds that follow."""

    name: str
    model: Model
    belief: Belief
    windows: Windows
    rounds: Sequence[Round]


def long_schedule(config: Config) -> list[Round]:
    """From a start that knows nothing: weak evidence and a plain model first."""
    tempers = np.geomspace(config.first_temper, config.last_temper, config.rounds)
    relocating = (config.plain_rounds + 1, config.rounds - 2)
    return [Round(temper, n >= config.plain_rounds, n in relocating) for n, temper in enumerate(tempers)]


def short_schedule(config: Config, n_rounds: int, plain_rounds: int = 0) -> list[Round]:
    """From a start that is nearly an answer."""
    return [Round(config.last_temper, n >= plain_rounds, n % 3 == 1) for n in range(n_rounds)]


def e_step(grid: Grid, model: Model, belief: Belief, relocates: bool) -> Posterior:
    margin = grid.config.margin
    windows = model.relocated(grid, belief, margin) if relocates else belief.windows(grid, margin)
    return model.posterior(grid, belief, windows, RARELY_MISSING * grid.rules.allow_missing)


def m_step(model: Model, stats: Statistics, learner: Learner, config: Config, turn: Round) -> Model:
    return model.updated(stats, learner, config, turn.temper, turn.details)


def train(grid: Grid, learner: Learner, start: Start) -> tuple[Model, Belief]:
    """The model after the last M-step, and the belief that it was learned from."""
    model = start.model
    found = model.posterior(grid, start.belief, start.windows)
    for number, turn in enumerate(start.rounds, 1):
        stats = model.statistics(grid, found, learner.weights)
        model = m_step(model, stats, learner, grid.config, turn)
        if number < len(start.rounds):
            found = e_step(grid, model, found.belief, turn.relocates)
    return model, found.belief
