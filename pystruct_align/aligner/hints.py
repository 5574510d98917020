"""Outside evidence: scores of each frame against each line, from a model that is not ours."""

from collections.abc import Sequence

import numpy as np

from ..oracle import Chain, best_states
from ..streams import Stream

_MAX_STREAMS = 40
_MAX_LINES = 200
_ROWS_PER_LINE = 8
_N_SHUFFLES = 24
_BACKGROUND = 0.5  # What a line has to score, in standard deviations, to beat the background.
_FULL_WEIGHT = 1.0  # In nats a unit and standard deviation.


def pool_hints(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Each line's scores as z-scores over the recording, less the background's, averaged over each unit."""
    scores = np.asarray(scores, float)
    deviation = scores.std(axis=0)
    varies = deviation > 1e-9 * abs(scores).max(axis=0)
    standard = (scores - scores.mean(axis=0)) / np.where(varies, deviation, np.inf)
    means = np.add.reduceat(standard.clip(-4, 4), cuts[:-1]) / np.diff(cuts)[:, None]
    return (means - _BACKGROUND * varies).astype(np.float32)


def hint_weight(streams: Sequence[Stream]) -> float:
    """How much the streams' scores count: nothing, unless they fit the scripts' order better than others."""
    hinted = [stream for stream in streams if stream.evidence is not None and stream.n_items > 1]
    if not hinted:
        return 0.0
    z_scores = [_order_z_score(stream) for stream in hinted[:: -(-len(hinted) // _MAX_STREAMS)]]
    significance = sum(z_scores) / np.sqrt(len(z_scores))
    return _FULL_WEIGHT * float(np.clip(significance - 1, 0, 1))


def _order_z_score(stream: Stream) -> float:
    """By how many standard deviations the best path beats those of the same lines in random orders."""
    assert stream.evidence is not None
    n_rows = min(stream.n_frames, _ROWS_PER_LINE * min(max(stream.n_items, 5), _MAX_LINES))
    cuts = np.arange(n_rows + 1) * stream.n_frames // n_rows
    hints = pool_hints(stream.evidence, cuts)[:, :: -(-stream.n_items // _MAX_LINES)]
    chain = Chain(hints.shape[1])

    def gain(order: np.ndarray) -> float:
        cost = np.zeros((n_rows, chain.n_states), np.float32)
        cost[:, chain.items] = -hints[:, order]
        states = best_states(lambda start, stop: cost[start:stop], n_rows, chain)
        return -float(cost[np.arange(n_rows), states].sum())

    rng = np.random.default_rng(0)
    shuffled = [gain(rng.permutation(chain.n_items)) for _ in range(_N_SHUFFLES)]
    return float((gain(np.arange(chain.n_items)) - np.mean(shuffled)) / (np.std(shuffled) + 1e-6))
