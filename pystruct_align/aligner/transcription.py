"""A script for a recording that has none.

Each model gives the chance of every label at every unit, over all scripts that the grammar allows. The
script is the one that gets the most units right under the mean of these chances.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from ..oracle import N_PARTS, NEVER, Lattice, best_labelling, label_chances, log_normal_lengths
from ..streams import Stream, check_memory
from .config import Config
from .decoding import Ensemble
from .emission import Scores
from .grammar import Grammar
from .grid import FIRST_GAP, INNER_GAP, ITEM, LAST_GAP, Grid, Reader, Track
from .items import predict
from .model import Belief, Model

_LONGEST = 6  # In multiples of the usual length of the longest label. A longer span comes out as two.
_FIRST_OFFSET = 0.25  # The share of a recording's mean that is taken for its offset until it has a script.
_OFFSET_ROUNDS = 2
_BYTES_PER_CELL = 160
_LEAST_VOTE = 0.05
# Of the log-odds that a span is right. ``benchmarks/transcribe.py`` fits them.
COEFFICIENTS = {"constant": -2.04, "chance": 0.6, "placement": 0.71}


class Transcript(NamedTuple):
    classes: np.ndarray  # (n_items,), as the grammar numbers them.
    chance: np.ndarray  # (n_items,): that a unit of the span has its label.


def transcribe_shard(streams: Sequence[Stream], _: Any, ensemble: Ensemble, reader: Reader) -> tuple:
    """A step that gives each stream's :class:`Transcript`. Of its script, only the length counts."""
    for stream in streams:
        stream.check_finite()
    tracks = (reader.tracks([stream])[0] for stream in streams)
    return None, [_transcribe(track, ensemble, reader) for track in tracks]


def check_size(stream: Stream, n_units: float, grammar: Grammar) -> None:
    n_labels = len(grammar.vectors)
    size = _BYTES_PER_CELL * min(n_units, stream.n_frames) * n_labels
    what = f"transcribing {stream.n_frames} frames with {n_labels} labels"
    check_memory(stream, size, what, "Cut the recording into chapters.")


def confidence_cues(transcript: Transcript, placement: np.ndarray) -> dict[str, np.ndarray]:
    """``placement`` is the confidence that the spans would have if the script were known to be right."""
    return {
        "constant": np.ones(len(placement)),
        "chance": logit(transcript.chance.clip(0.01, 0.99)),
        "placement": logit(placement.clip(0.01, 0.99)),
    }


def confidence(transcript: Transcript, placement: np.ndarray) -> np.ndarray:
    cues = confidence_cues(transcript, placement)
    return expit(sum(weight * cues[name] for name, weight in COEFFICIENTS.items()))


def _transcribe(track: Track, ensemble: Ensemble, reader: Reader) -> Transcript:
    grammar = ensemble.grammar
    assert grammar is not None
    grid = Grid([track], reader)
    best = ensemble.models[0]
    offset = (_FIRST_OFFSET * grid.mean_units).astype(np.float32)
    for _ in range(_OFFSET_ROUNDS):
        classes, spans = best_labelling(_lattice(grid, best, grammar, offset))
        script = reader.items.script(grammar.vectors[classes])
        scripted = Grid([track._replace(stream=track.stream.with_script(script))], reader)
        belief = Belief.around(scripted, scripted.path_through(spans))._replace(offset=offset)
        offset = best.posterior(scripted, belief, belief.windows(scripted, 1)).belief.offset

    votes = ensemble.votes * (ensemble.votes >= _LEAST_VOTE)
    voters = [(model, vote) for model, vote in zip(ensemble.models, votes / votes.sum(), strict=True) if vote]
    each = [vote * label_chances(_lattice(grid, model, grammar, offset)) for model, vote in voters]
    chances = np.sum(each, axis=0)
    classes, spans = _most_units_right(_lattice(grid, best, grammar, offset), chances, grid.config)
    chance = [chances[start:stop, own].mean() for (start, stop), own in zip(spans, classes, strict=True)]
    return Transcript(classes, np.array(chance))


def _most_units_right(lattice: Lattice, chances: np.ndarray, config: Config) -> tuple[np.ndarray, np.ndarray]:
    """The priors keep a small say, which tells a label twice from a label once, and prevents flicker."""
    in_gap = 1 - chances.sum(axis=1, keepdims=True)
    gains = (chances - in_gap) / config.prior_weight
    return best_labelling(lattice._replace(score=np.broadcast_to(gains, lattice.score.shape)))


def _lattice(grid: Grid, model: Model, grammar: Grammar, offset: np.ndarray) -> Lattice:
    """For a grid of one stream."""
    scores = model.emission.score(grid, offset)
    pace = np.log(grid.n_units[0] / grid.n_items[0])
    return Lattice(
        score=_class_scores(model, grammar, scores),
        bonus=grid.novelty / 2,
        lengths=_lengths(grid, model, grammar, pace),
        transitions=grammar.transitions + grid.config.insertion_bonus,
        gaps=_gaps(grid, model, pace),
    )


def _class_scores(model: Model, grammar: Grammar, scores: Scores) -> np.ndarray:
    """Each class's score of each unit, less the background's: (3, n_units, K)."""
    emission = model.emission
    means = predict(grammar.vectors, emission.means)
    densities = np.array([emission.log_densities(means[:, part], scores.units).T for part in range(N_PARTS)])
    return emission.sharpness * densities - scores.gap[:, None]


def _lengths(grid: Grid, model: Model, grammar: Grammar, pace: float) -> np.ndarray:
    """log p(d | class) for d = 1, 2, ... units, within the user's limits."""
    mean = grammar.vectors @ model.durations.lengths + pace
    shortest = grid.paths.shortest[grid.item_states[0]]
    longest = min(grid.paths.longest[grid.item_states[0]], max(_LONGEST * np.exp(mean.max()), 2 * shortest))
    weights = log_normal_lengths(int(longest), mean, model.durations.spread[ITEM])
    weights[: shortest - 1] = NEVER
    return weights


def _gaps(grid: Grid, model: Model, pace: float) -> np.ndarray:
    """Geometric lengths with the means of the learned ones."""
    durations = model.durations
    kinds = [FIRST_GAP, INNER_GAP, LAST_GAP]
    mean = 1 + np.exp(durations.mean[kinds] + pace + durations.spread[kinds] ** 2 / 2)
    empty = {"optional": durations.empty[kinds], "required": np.zeros(3), "none": np.ones(3)}
    own = empty[grid.streams[0].chain.background]
    with np.errstate(divide="ignore"):
        return np.maximum(np.log([own, (1 - own) / (mean - 1), 1 - 1 / mean]).T, NEVER)
