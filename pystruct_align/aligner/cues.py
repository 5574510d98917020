"""What the confidence in a line depends on: the line's own posterior, and what the fit saw of its label."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ..metrics import span_scores
from ..streams import Stream
from .durations import LengthPriors
from .grid import Grid, known_shares
from .items import Classes, Design, ItemSpace, over_dimensions, over_items
from .mismatch import misfits
from .model import N_SAMPLES, Belief, Model
from .search import Search

_TEMPER = 0.3  # The posterior is too bold. With this share of the evidence it tells more about errors.
_SOFTNESS = 1.5  # In the judge's points: how far behind the best an answer still casts doubt.
_N_RIVALS = 8
_NO_CHANGE = -1.0  # The least novelty that counts.


class LineCues(NamedTuple):
    """Each is (n_items,)."""

    expected_jaccard: np.ndarray  # Of the span, under a tempered posterior.
    agreement: np.ndarray  # Its mean Jaccard index with the spans that the other models find.
    presence: np.ndarray  # The chance that the line happens at all.
    novelty: np.ndarray  # The mean at its two edges.
    inner_novelty: np.ndarray  # The highest between them.
    background: np.ndarray  # Its share of the line's stream.
    misfit: np.ndarray  # Its stream's.
    residual: np.ndarray  # The log of the squared Mahalanobis distance of its mean unit from the model's.
    odd_length: np.ndarray  # How far its log length is from the usual, in standard deviations.
    is_hinted: np.ndarray  # Whether outside evidence counts in its stream.

    def sliced(self, items: slice) -> "LineCues":
        return LineCues(*(cue[items] for cue in self))

    @classmethod
    def joined(cls, parts: Sequence["LineCues"]) -> "LineCues":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class LabelCues(NamedTuple):
    """Each has an entry for each dimension of the item vectors, and last for a line that uses none."""

    consensus: np.ndarray  # The mean Jaccard index between the best answer and those nearly as good.
    information: np.ndarray  # By how many nats other recordings recognise the label better than chance.
    variety: np.ndarray  # The chance that two lines with the label have different neighbours.
    anchored: np.ndarray  # 1 if a line with the label is timed.

    def of(self, design: Design) -> "LabelCues":
        """For each item, the mean over the dimensions that it uses."""
        return LabelCues(*(over_items(design, cue) for cue in self))


def line_cues(
    grid: Grid,
    model: Model,
    beliefs: Sequence[Belief],
    path: np.ndarray,
    presence: np.ndarray,
    is_sparse: np.ndarray,
) -> LineCues:
    """For the items of ``path``. The first of the models' ``beliefs`` is that of ``model``."""
    belief = beliefs[0]
    spans = grid.spans(path)
    tempered = model.with_sharpness(_TEMPER * model.emission.sharpness)
    found = tempered.posterior(grid, belief, belief.windows(grid, 2 * grid.config.margin))
    others = [span_scores(spans, grid.spans(other.path)) for other in beliefs[1:] or beliefs]
    scores = model.emission.score(grid, belief.offset)
    residuals = found.occupancy.mean_units() - scores.means.mean(axis=1)
    return LineCues(
        expected_jaccard=_expected_jaccard(grid, spans, found.belief.samples),
        agreement=np.mean(others, axis=0),
        presence=presence,
        novelty=grid.novelty[spans].mean(axis=1),
        inner_novelty=_inner_novelty(grid, path),
        background=(1 - grid.sum_by_stream(np.diff(spans)[:, 0]) / grid.n_units)[grid.stream_of_item],
        misfit=misfits(grid, model, scores, path, presence, is_sparse)[grid.stream_of_item],
        residual=np.log(np.sum(residuals @ model.emission.precision * residuals, axis=1) + 0.1),
        odd_length=_odd_length(grid, model.durations.score(grid, belief.tempo, 0.0), spans),
        is_hinted=np.isin(grid.stream_of_item, list(grid.hints)),
    )


def label_cues(streams: Sequence[Stream], items: ItemSpace, search: Search) -> LabelCues:
    best = search.candidates[0]
    rivals = search.distinct(_N_RIVALS)
    votes = softmax([rival.score / _SOFTNESS for rival in rivals])
    consensus = votes @ [search.overlaps(best, rival) for rival in rivals]
    classes = search.judge.classes.of_item
    sample = items.design(search.grid.streams)

    design = items.design(streams)
    n_timed = (design != 0).T[:-1].astype(float) @ known_shares(streams)
    return LabelCues(
        consensus=over_dimensions(sample, consensus, 1.001 - search.grid.known),
        information=over_dimensions(sample, (best.marks.recognition - best.marks.chance)[classes]),
        variety=over_dimensions(design, Classes.of(design).variety(streams)),
        anchored=np.append(np.minimum(n_timed, 1), 0),
    )


def _inner_novelty(grid: Grid, path: np.ndarray) -> np.ndarray:
    novelty = grid.novelty.copy()
    novelty[np.clip(path[:, None] + [-1, 0, 1], 0, len(grid.units))] = _NO_CHANGE
    highest = np.maximum.reduceat(novelty, path[:-1]).clip(_NO_CHANGE)
    # A brief line has no inside to look at, and gets the usual change.
    return np.where(np.diff(path) > 3, highest, 0)[grid.item_states]


def _odd_length(grid: Grid, priors: LengthPriors, spans: np.ndarray) -> np.ndarray:
    log_lengths = np.log(np.maximum(spans[:, 1] - spans[:, 0], 1))
    z_scores = (log_lengths - priors.mean[grid.item_states]) / priors.spread[grid.item_states]
    return np.minimum(abs(z_scores), 3)


def _expected_jaccard(grid: Grid, spans: np.ndarray, samples: np.ndarray) -> np.ndarray:
    # The samples are sorted. The stride pairs early starts with early and late stops alike.
    starts = samples[grid.item_states]
    stops = samples[grid.item_states + 1][:, (4 * np.arange(N_SAMPLES) + 2) % N_SAMPLES]
    shared = np.minimum(spans[:, 1:], stops) - np.maximum(spans[:, :1], starts)
    union = np.maximum(spans[:, 1:], stops) - np.minimum(spans[:, :1], starts)
    return (np.maximum(shared, 0) / np.maximum(union, 1)).mean(axis=1)
