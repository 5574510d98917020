"""What the confidence in a line depends on: the line's own posterior, and what the fit saw of its label."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from ..streams import Stream
from .grid import Grid, known_shares
from .items import Classes, Design, ItemSpace
from .model import N_SAMPLES, Model, Posterior
from .search import Search

_UNLIKE = ("plain", "no gaps", "relaxation", "required gaps", "islands", "timed lines", "earlier fit")
_SOFTNESS = 1.5  # In the judge's points: how far behind the best an answer still casts doubt.
_N_RIVALS = 8


class LineCues(NamedTuple):
    """Each is (n_items,)."""

    expected_jaccard: np.ndarray  # Of the span, under the voters' posteriors.
    presence: np.ndarray  # The chance that the line happens at all.
    regret: np.ndarray  # In nats a unit: how much better the filler explains the span than the line does.
    contrast: np.ndarray  # How much better the line explains it than the background does.
    log_frames: np.ndarray

    def sliced(self, items: slice) -> "LineCues":
        return LineCues(*(cue[items] for cue in self))


class LabelCues(NamedTuple):
    """Each has an entry for each dimension of the item vectors, and last for a line that uses none."""

    agreement: np.ndarray  # The mean Jaccard index between the best answer and those of unlike starts.
    consensus: np.ndarray  # The same for the answers that the judge likes nearly as much.
    mark: np.ndarray  # The judge's.
    variety: np.ndarray  # The chance that two lines with the label have different neighbours.
    rarity: np.ndarray  # 1 / √(number of lines with the label).
    anchored: np.ndarray  # n / (n + 1) for n timed lines with the label.

    def sliced(self, items: slice) -> "LabelCues":
        return LabelCues(*(cue[items] for cue in self))

    def of(self, design: Design) -> "LabelCues":
        """For each item, the mean over the dimensions that it uses."""
        weights = abs(design)
        table = np.column_stack(self)
        total = weights[:, :-1] @ table[:-1] + 1e-6 * table[-1]
        return LabelCues(*(total / (weights[:, :-1] @ np.ones(len(table) - 1) + 1e-6)[:, None]).T)


def line_cues(
    grid: Grid,
    model: Model,
    found: Posterior,
    path: np.ndarray,
    samples: np.ndarray,
    chances: np.ndarray,
    presence: np.ndarray,
) -> LineCues:
    """``found`` is the posterior of ``model``. ``samples`` has all voters' edges, with ``chances``."""
    spans = grid.spans(path)
    start = spans[:, :1]
    stop = spans[:, 1:]
    # A model's samples are sorted. The stride pairs early starts with early and late stops alike.
    column = np.arange(samples.shape[1])
    partner = column - column % N_SAMPLES + (4 * column + 2) % N_SAMPLES
    starts = samples[grid.item_states]
    stops = samples[grid.item_states + 1][:, partner]
    shared = np.maximum(np.minimum(stop, stops) - np.maximum(start, starts), 0)
    union = np.maximum(np.maximum(stop, stops) - np.minimum(start, starts), 1)

    # Each line's score, without its thirds, and the filler's over the same units.
    scores = model.emission.score(grid, found.belief.offset)
    occupancy = found.occupancy
    size = np.maximum(occupancy.sizes.sum(axis=1), 1e-3)
    mean_unit = occupancy.sums.sum(axis=1) / size[:, None]
    weights = scores.weights.mean(axis=1)
    own = np.einsum("jf,jf->j", weights, mean_unit - scores.means.mean(axis=1) / 2)
    free = model.filler.score(grid, model.emission, scores, price=0.0)
    own_spans = grid.spans(found.belief.path)
    contrast = own - _span_means(scores.gap, own_spans)
    return LineCues(
        expected_jaccard=(shared / union) @ chances,
        presence=presence,
        regret=(_span_means(free.score, own_spans) - contrast) * (own_spans[:, 1] > own_spans[:, 0]),
        contrast=contrast,
        log_frames=np.log(np.maximum(np.diff(grid.cuts[spans])[:, 0], 1)),
    )


def label_cues(streams: Sequence[Stream], items: ItemSpace, search: Search) -> LabelCues:
    best = search.candidates[0]
    unlike = [search.overlaps(best, other) for other in search.candidates if other.name in _UNLIKE]
    rivals = search.distinct(_N_RIVALS)
    votes = softmax([rival.score / _SOFTNESS for rival in rivals])
    consensus = votes @ [search.overlaps(best, rival) for rival in rivals]
    sample = items.design(search.grid.streams)
    untimed = 1.001 - search.grid.known

    design = items.design(streams)
    uses = sparse.csr_array(design[:, :-1] != 0).T.astype(float)
    n_lines = uses @ np.ones(design.shape[0])
    n_timed = uses @ known_shares(streams)
    return LabelCues(
        agreement=_by_dimension(sample, np.mean(unlike or [consensus], axis=0), untimed),
        consensus=_by_dimension(sample, consensus, untimed),
        mark=_by_dimension(sample, best.marks[search.judge.classes.of_item], np.ones(len(untimed))),
        variety=_by_dimension(design, _variety(streams, Classes.of(design)), np.ones(design.shape[0])),
        rarity=np.append(1 / np.sqrt(np.maximum(n_lines, 1)), 1.5),
        anchored=np.append(n_timed / (n_timed + 1), 0),
    )


def _variety(streams: Sequence[Stream], classes: Classes) -> np.ndarray:
    """For each item, the share of the others of its class that have another neighbour."""
    edge = len(classes.sizes)
    first = np.cumsum([0] + [stream.n_items for stream in streams[:-1]])
    before = np.roll(classes.of_item, 1)
    before[first] = edge
    after = np.roll(classes.of_item, -1)
    after[first - 1] = edge
    n_others = classes.sizes[classes.of_item] - 1
    variety = np.zeros(len(n_others))
    for neighbour in (before, after):
        _, pair, count = np.unique(
            classes.of_item * (edge + 1) + neighbour, return_inverse=True, return_counts=True
        )
        variety += (1 - (count[pair] - 1) / np.maximum(n_others, 1)) / 2
    return variety


def _by_dimension(design: Design, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weighted mean of ``values`` over the items that use each dimension, shrunk toward that over all."""
    uses = sparse.csr_array(design != 0).T.astype(float)
    overall = np.average(values, weights=weight)
    return (uses @ (values * weight) + overall / 2) / (uses @ weight + 1 / 2)


def _span_means(values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    summed = np.append(0, np.cumsum(values, dtype=float))
    return np.diff(summed[spans])[:, 0] / np.maximum(spans[:, 1] - spans[:, 0], 1)
