"""Outside evidence: scores of each frame against each line, from a model that is not ours."""

from collections.abc import Sequence

import numpy as np

from ..oracle import best_gain
from ..streams import Stream
from .items import Classes, ItemSpace

_MAX_STREAMS = 40
_MAX_LINES = 200
_ROWS_PER_LINE = 8
_N_SHUFFLES = 24
_BACKGROUND = 0.5  # What a line has to score, in standard deviations, to beat the background.
_FULL_WEIGHT = 1.0  # In nats a unit and standard deviation.
_DECISIVE_WEIGHT = 8.0  # Enough to overrule what the aligner makes of lines that it has seen only once.
_IN_ORDER = (0.9, 0.97)  # Between these shares of their best gain, scores in order become decisive.


def pool_hints(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Each line's scores as z-scores over the recording, less the background's, averaged over each unit."""
    scores = np.asarray(scores, float)
    deviation = scores.std(axis=0)
    varies = deviation > 1e-9 * abs(scores).max(axis=0)
    standard = (scores - scores.mean(axis=0)) / np.where(varies, deviation, np.inf)
    means = np.add.reduceat(standard.clip(-4, 4), cuts[:-1]) / np.diff(cuts)[:, None]
    # A line that fills most of the recording cannot stand out by much.
    background = np.minimum(_BACKGROUND, standard.max(axis=0) / 2)
    return (means - background).astype(np.float32)


def hint_weight(streams: Sequence[Stream]) -> float:
    """How much the streams' scores count: nothing, unless they fit the scripts' order better than others.

    Where lines happen only once, the aligner can learn no more than its own guess. Scores that by
    themselves lie in the scripts' order then decide.
    """
    hinted = [stream for stream in streams if stream.evidence is not None]
    if not hinted:
        return 0.0
    tables = [_coarse_hints(stream) for stream in hinted[:: -(-len(hinted) // _MAX_STREAMS)]]
    z_scores = [_order_z_score(hints) for hints in tables if hints.shape[1] > 1]
    significance = sum(z_scores) / np.sqrt(max(len(z_scores), 1))
    weight = _FULL_WEIGHT * float(np.clip(significance - 1, 0, 1))
    if _lines_repeat(streams):
        return weight
    free_gain = sum(hints.max(axis=1).clip(min=0).sum() for hints in tables)
    share = sum(map(best_gain, tables)) / max(free_gain, 1e-6)
    return max(weight, float(np.interp(share, _IN_ORDER, [0, _DECISIVE_WEIGHT])))


def _lines_repeat(streams: Sequence[Stream]) -> bool:
    classes = Classes.of(ItemSpace.fit(streams).design(streams))
    return bool(np.mean(classes.sizes[classes.of_item] > 1) >= 0.5)


def _coarse_hints(stream: Stream) -> np.ndarray:
    assert stream.evidence is not None
    n_rows = min(stream.n_frames, _ROWS_PER_LINE * min(max(stream.n_items, 5), _MAX_LINES))
    cuts = np.arange(n_rows + 1) * stream.n_frames // n_rows
    return pool_hints(stream.evidence, cuts)[:, :: -(-stream.n_items // _MAX_LINES)]


def _order_z_score(hints: np.ndarray) -> float:
    """By how many standard deviations the best path beats those of the same lines in random orders."""
    rng = np.random.default_rng(0)
    shuffled = [best_gain(hints[:, rng.permutation(hints.shape[1])]) for _ in range(_N_SHUFFLES)]
    return float((best_gain(hints) - np.mean(shuffled)) / (np.std(shuffled) + 1e-6))
