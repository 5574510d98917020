"""The best path within a band, through gains that are a product of two thin matrices.

This is the frame-level programme taken state by state. It never forms the table, so time and memory
follow the band's area, and one call serves any number of streams that are joined end to end.
"""

import numpy as np

from .chain import Chain
from .jit import vector_kernel
from .posterior import NEVER, cell_offsets

_BEGINS = 1  # The best path that has this frame in this state enters the state here.
_EMPTY = 2  # The best path that ends this state before this frame leaves it empty.


def best_in_band(
    signals: np.ndarray,
    weights: np.ndarray,
    may_be_empty: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    extra: np.ndarray | None = None,
) -> tuple[np.ndarray, float]:
    """The edges with the greatest gain, and that gain. One path within the band must be possible.

    Parameters
    ----------
    signals : array of shape (rank, n_frames)
    weights : array of shape (n_states, rank)
        Frame ``t`` gains ``weights[s] @ signals[:, t]`` in state ``s``. A weight of zero takes no time.
    may_be_empty : boolean array of shape (n_states,)
    low, high : integer arrays of shape (n_states + 1,)
        Bounds on the edges, never decreasing. The first edge is 0, and the last is ``n_frames``.
    extra : float32 array of shape (n_cells,), optional
        Further gains, laid out as :func:`cell_offsets` says.
    """
    offsets = cell_offsets(low, high)
    totals = np.full(signals.shape[1] + 1, NEVER)
    totals[0] = 0
    edges = np.array(high)
    _search(
        np.ascontiguousarray(signals, np.float32),
        np.ascontiguousarray(weights, np.float32),
        np.empty(0, np.float32) if extra is None else extra,
        may_be_empty,
        low,
        high,
        offsets,
        np.empty(len(totals), np.float32),
        np.empty(offsets[-1], np.uint8),
        totals,
        edges,
    )
    if not totals[-1] > NEVER / 2:
        raise ValueError("No path keeps to the band.")
    return edges, float(totals[-1])


def best_gain(gain: np.ndarray) -> float:
    """The most that the items, in order, can gain from ``gain`` (n_frames, n_items). A gap gains 0."""
    n_frames, n_items = gain.shape
    chain = Chain(n_items)
    extra = np.zeros((chain.n_states, n_frames + 1), np.float32)
    extra[chain.items, :-1] = gain.T
    low = np.zeros(chain.n_states + 1, np.int64)
    high = np.full_like(low, n_frames)
    signals = np.empty((0, n_frames))
    weights = np.empty((chain.n_states, 0))
    return best_in_band(signals, weights, chain.shortest() == 0, low, high, extra.ravel())[1]


@vector_kernel
def _search(
    signals: np.ndarray,
    weights: np.ndarray,
    extra: np.ndarray,
    may_be_empty: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    offsets: np.ndarray,
    gains: np.ndarray,
    choices: np.ndarray,
    totals: np.ndarray,
    edges: np.ndarray,
) -> None:
    """``totals[t]`` is the best gain of the states so far, if they end before frame ``t``."""
    for s in range(len(weights)):
        first = np.uint64(low[s])
        cell = np.uint64(offsets[s])
        count = np.uint64(high[s + 1] - low[s])
        for i in range(count):
            gains[i] = extra[cell + i] if len(extra) else 0
        for f in range(len(signals)):
            weight = weights[s, f]
            if weight != 0:
                for i in range(count):
                    gains[i] += weight * signals[f, first + i]
        inside = NEVER
        for i in range(count + np.uint64(1)):
            entry = totals[first + i] if first + i <= high[s] else NEVER
            is_empty = may_be_empty[s] & (entry >= inside)
            totals[first + i] = entry if is_empty else inside
            choices[cell + i] = _EMPTY * is_empty + _BEGINS * (entry > inside)
            inside = (entry if entry > inside else inside) + gains[i]
    for s in range(len(weights) - 1, -1, -1):
        t = edges[s + 1]
        if not choices[offsets[s] + t - low[s]] & _EMPTY:
            t -= 1
            while t > low[s] and not choices[offsets[s] + t - low[s]] & _BEGINS:
                t -= 1
        edges[s] = t if t > low[s] else low[s]
