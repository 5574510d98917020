"""Which of several answers is best, without the truth.

The likelihood is a poor judge: it prefers a script that is stretched over all of a recording. So this
asks the paper's question, how well the frames of a span predict its line in recordings that the
classifier has not seen. It also likes an answer whose lines keep their lengths, and whose edges are sure.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ..metrics import span_scores
from .config import Config
from .emission import shrunk
from .grid import INNER_GAP, Grid
from .items import Classes, Ridge, one_order
from .model import Model, Posterior
from .training import e_step

_N_FOLDS = 3
_SHRINKAGE = 0.3
_FLOOR = 0.02  # Under each probability, so that a hopeless line weighs no more than a doubtful one.
_MAX_UNITS = 5000
_MAX_RIVALS = 128  # An item's own class competes with this many, the most frequent.
_CLEAR_CONTRAST = 0.1  # This much shows that gaps exist. More would reward widening them.
_FEW_TIMED = 5  # With this many timed lines, reproducing them counts half.


class Merits(NamedTuple):
    recognition: float  # The mean over items of log p(its class | one of its units).
    contrast: float  # The sum over gap units of log p(background | unit) / p(background), over all units.
    regularity: float  # The mean over items of -log(the spread of its class's log length in frames).
    certainty: float  # The mean over edges of -log(1 + the width of the posterior).
    reproduction: float  # The mean Jaccard index of the timed lines, when aligned without their times.
    coverage: float  # The mean over items of log(its number of units). A narrow span is easier to recognise.
    evenness: float  # -log(the spread of all log lengths in frames).
    guess: float  # The evenness again, if all scripts have one order: little else then tells answers apart.
    run_on: float  # The ends with action that the script leaves out: 1 for either, and 3 for both.
    absence: float  # The share of items without a span.
    assumptions: float  # How many unusual things the model allows for, such as a title. They lose ties.

    def total(self, config: Config) -> float:
        return sum(getattr(config, name) * merit for name, merit in self._asdict().items())


class Marks(NamedTuple):
    """For each class, how good an answer is. Each is (n_classes,)."""

    recognition: np.ndarray
    regularity: np.ndarray
    chance: np.ndarray  # The recognition that guessing would give.

    @property
    def total(self) -> np.ndarray:
        return self.recognition + self.regularity / 2


class Judge:
    """Linear discriminant analysis in three folds, with class means from a ridge regression on ψ."""

    def __init__(self, grid: Grid, blind: Grid | None, strength: float) -> None:
        """``blind`` is ``grid`` without its known times, if it has some."""
        self.classes = Classes.of(grid.design)
        self._grid = grid
        self._blind = blind
        self._one_order = 0.0 if grid.known.any() else one_order(self.classes.variety(grid.streams).mean())
        self._fold = _folds(grid)
        self._ridges = [
            Ridge(grid.design, (self._fold != fold).astype(np.float32), strength) for fold in range(_N_FOLDS)
        ]
        self._class_vectors = grid.design[self.classes.first_item]
        frequent = np.argsort(-self.classes.sizes, kind="stable")[:_MAX_RIVALS]
        self._background = len(self.classes.sizes)  # Its number as a class.
        self._rivals = np.append(frequent, self._background)

    def merits(self, model: Model, found: Posterior) -> tuple[Merits, Marks]:
        """An answer's merits, and marks for each class, by which moves tell its good parts from its bad."""
        spans = self._grid.spans(found.belief.path)
        present = spans[:, 1] > spans[:, 0]
        if not present.any():
            nothing = Merits._make([0.0] * len(Merits._fields))._replace(
                recognition=np.log(_FLOOR), absence=1.0
            )
            return nothing, Marks(*np.zeros((3, len(self.classes.sizes))))
        recognition, contrast = self._recognition(found, spans)
        regularity = self._regularity(spans, present)
        evenness = -float(np.log(np.log(np.diff(self._grid.cuts[spans])[present]).var() + 0.01)) / 2
        samples = found.belief.samples
        before, after = self._run_on(found, spans)
        merits = Merits(
            recognition=float(recognition[present].mean()),
            contrast=min(contrast, _CLEAR_CONTRAST),
            regularity=float(regularity[self.classes.of_item[present]].mean()),
            certainty=-float(np.log1p(samples[:, -3] - samples[:, 2]).mean()),
            reproduction=self._reproduction(model, found, spans),
            coverage=float(np.log(np.diff(spans)[present]).mean()),
            evenness=evenness,
            guess=self._one_order * evenness,
            run_on=float(np.mean(before + after + before * after)),
            absence=1 - float(present.mean()),
            assumptions=_assumptions(model, np.array([before.mean(), after.mean()])),
        )
        shares = np.bincount(self.classes.of_item, np.diff(spans)[:, 0]) / len(self._grid.units)
        return merits, Marks(self.classes.mean(recognition), regularity, np.log(_FLOOR + shares))

    def _recognition(self, found: Posterior, spans: np.ndarray) -> tuple[np.ndarray, float]:
        """Each item's mean log p(its class | unit), as the other folds tell it, and the gaps' contrast."""
        grid = self._grid
        state_class = np.full(len(grid.kind), self._background)
        state_class[grid.item_states] = self.classes.of_item
        nearest_item = np.searchsorted(grid.item_states, np.arange(len(grid.kind))).clip(0, len(spans) - 1)
        step = -(-len(grid.units) // _MAX_UNITS)
        units = np.union1d(
            np.arange(0, len(grid.units), step), spans.sum(axis=1).clip(0, 2 * len(grid.units) - 1) // 2
        )
        states = np.searchsorted(found.belief.path, units, side="right") - 1
        rows = found.scores.units[units]
        own = state_class[states]

        counts = np.bincount(own, minlength=self._background + 1)
        gap_mean = rows[own == self._background].sum(axis=0) / np.float32(max(counts[-1], 1))
        span_means = found.occupancy.mean_units()
        means = np.array(
            [np.vstack([self._class_vectors @ r.fit(span_means), gap_mean]) for r in self._ridges]
        )
        chance = self._own_chance(rows, own, self._fold[nearest_item[states]], means, counts)

        total = np.bincount(states, np.log(1 + chance / _FLOOR), len(grid.kind))[grid.item_states]
        n_units = np.bincount(states, minlength=len(grid.kind))[grid.item_states]
        in_gap = grid.kind[states] == INNER_GAP
        contrast = np.log((_FLOOR + chance[in_gap]) / (_FLOOR + counts[-1] / len(own))).sum() / len(own)
        return np.log(_FLOOR) + total / np.maximum(n_units, 1), float(contrast)

    def _own_chance(
        self, rows: np.ndarray, own: np.ndarray, fold: np.ndarray, means: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """p(own class | row), under the class ``means`` (n_folds, n_classes, width) of the row's fold."""
        residuals = rows - means[fold, own]
        precision = np.linalg.inv(shrunk(residuals.T @ residuals / len(rows), _SHRINKAGE)).astype(np.float32)
        directions = means @ precision
        bias = (np.log(counts + 0.5) - (directions * means).sum(axis=2) / 2).astype(np.float32)

        rivals = np.empty((len(self._rivals), len(rows)), np.float32)
        for number in range(_N_FOLDS):
            chosen = fold == number
            rivals[:, chosen] = (
                directions[number, self._rivals] @ rows[chosen].T + bias[number, self._rivals, None]
            )
        rivals[self._rivals[:, None] == own] = -np.inf
        logit = np.einsum("nf,nf->n", rows, directions[fold, own]) + bias[fold, own]
        return softmax(np.vstack([logit, rivals]), axis=0)[0]

    def _regularity(self, spans: np.ndarray, present: np.ndarray) -> np.ndarray:
        """For each class, -log of the spread of its log lengths, after each stream's tempo is taken out."""
        grid = self._grid
        own = self.classes.of_item
        log_lengths = np.log(np.maximum(np.diff(grid.cuts[spans])[:, 0], 1)) * present
        tempo = grid.sum_by_stream(log_lengths) / np.maximum(grid.sum_by_stream(present.astype(int)), 1)
        log_lengths = (log_lengths - tempo[grid.stream_of_item]) * present
        count = np.maximum(np.bincount(own, present), 1)
        deviations = (log_lengths - (np.bincount(own, log_lengths) / count)[own]) * present
        # The degree of freedom that a class's mean takes is made up with the variance of all lengths.
        variance = (np.bincount(own, deviations**2) + log_lengths[present].var() + 0.01) / count
        return -np.log(variance) / 2

    def _run_on(self, found: Posterior, spans: np.ndarray) -> list[np.ndarray]:
        """For each stream, from 0 to 1: whether there is action before its script, and whether after it."""
        grid = self._grid
        summed = np.append(0, np.cumsum(found.occupancy.unscripted))
        before = summed[spans[grid.first_item[:-1], 0]] - summed[grid.first_unit[:-1]]
        after = summed[grid.first_unit[1:]] - summed[spans[grid.first_item[1:] - 1, 1]]
        half_an_item = np.maximum(grid.mean_by_stream(spans[:, 1] - spans[:, 0]), 1) / 2
        return [end**2 / (end**2 + half_an_item**2) for end in (before, after)]

    def _reproduction(self, model: Model, found: Posterior, spans: np.ndarray) -> float:
        timed = self._grid.known == 1
        if self._blind is None or not timed.any():
            return 0.0
        unaided = e_step(self._blind, model, found.belief, relocates=True).belief.path
        total = span_scores(spans, self._grid.spans(unaided))[timed].sum()
        return float(total / (np.count_nonzero(timed) + _FEW_TIMED))


def _assumptions(model: Model, run_on: np.ndarray) -> float:
    durations = model.durations
    unusual = [
        *((model.filler.prices < 0) * (1 - run_on)),  # Ends that are open for nothing.
        durations.heading > 0,
        durations.closing > 0,
        not durations.learns_gaps,
        len(model.emission.gap_means) > 1,
    ]
    return float(sum(unusual))


def _folds(grid: Grid) -> np.ndarray:
    """Each item's fold: by recording if there are enough, and otherwise by runs of items."""
    recordings = [stream.recording for stream in grid.streams]
    number = {recording: n for n, recording in enumerate(dict.fromkeys(recordings))}
    if len(number) >= _N_FOLDS:
        return np.array([number[recording] for recording in recordings])[grid.stream_of_item] % _N_FOLDS
    n_items = len(grid.known)
    return np.arange(n_items) // max(1, n_items // (4 * _N_FOLDS)) % _N_FOLDS
