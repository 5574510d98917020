"""The segment-level programme: costs per frame, plus a convex penalty and limits on each length.

For a convex penalty, the best start of a state never moves back as its stop moves on. Divide and
conquer therefore finds all of them in O(n log n) for a state that may hold any of n frames.
"""

import numpy as np
from numpy.typing import ArrayLike

from .jit import kernel


@kernel
def _best_starts(
    entry: np.ndarray,
    earliest: np.ndarray,
    shortest: int,
    target: float,
    weight: float,
    best: np.ndarray,
    starts: np.ndarray,
) -> None:
    """For each stop, minimise ``entry[start] + weight * (stop - start - target)²`` over allowed starts."""
    n = len(starts)
    half = 1
    while 2 * half <= n:
        half *= 2
    # The stops half a step to either side are already solved, and bound this one's start.
    while half:
        for stop in range(half - 1, n, 2 * half):
            low = starts[stop - half] if stop >= half else 0
            high = starts[stop + half] if stop + half < n else n - 1
            low = max(low, earliest[stop])
            lowest, chosen = np.inf, min(low, high)
            for start in range(low, min(high, stop - shortest) + 1):
                value = entry[np.uint64(start)] + weight * (stop - start - target) ** 2
                if value < lowest:
                    lowest, chosen = value, start
            best[stop], starts[stop] = lowest, chosen
        half //= 2


@kernel
def fill_best_edges(
    cost: np.ndarray, windows: np.ndarray, limits: np.ndarray, prior: np.ndarray, edges: np.ndarray
) -> float:
    """Write the best edges, of which the last is given, and return their cost.

    This is :func:`best_edges_in_windows` without its checks, for other kernels to call.
    """
    n_states, n_frames = len(windows), edges[-1]
    starts = np.empty(len(cost) + n_states, np.int32)
    entry, summed, best = np.empty(n_frames + 1), np.empty(n_frames + 1), np.empty(n_frames + 1)
    earliest = np.empty(n_frames + 1, np.int64)
    best[0] = summed[0] = 0.0
    low = high = offset = 0
    for s in range(n_states):
        first, size = windows[s, 0], windows[s, 1] - windows[s, 0]
        for i in range(size + 1):
            entry[i] = best[first + i - low] + summed[first + i - low] if low <= first + i <= high else np.inf
        total, barrier = 0.0, 0
        for i in range(size + 1):
            if i and cost[offset + i - 1] < np.inf:
                total += cost[offset + i - 1]
            elif i:
                barrier = i
            summed[i], earliest[i] = total, max(barrier, i - limits[s, 1])
            entry[i] -= total
        own = starts[offset + s : offset + s + size + 1]
        _best_starts(entry, earliest, limits[s, 0], prior[s, 0], prior[s, 1], best, own)
        low, high, offset = first, first + size, offset + size
    if high != n_frames or not best[high - low] < np.inf:
        return np.inf
    for s in range(n_states - 1, -1, -1):
        first = windows[s, 0]
        offset -= windows[s, 1] - first
        edges[s] = first + starts[offset + s + edges[s + 1] - first]
    return best[high - low] + summed[high - low]


def best_edges_in_windows(
    cost: np.ndarray,
    windows: np.ndarray,
    n_frames: int,
    shortest: ArrayLike,
    longest: ArrayLike = np.inf,
    target: ArrayLike = 0.0,
    weight: ArrayLike = 0.0,
) -> np.ndarray:
    """As :func:`best_edges`, for states confined to windows and costs of moderate range.

    State ``s`` starts and stops within ``windows[s]``, and ``cost`` joins, state after state, the
    costs of the frames ``windows[s, 0]:windows[s, 1]``.
    """
    limits, prior = np.empty((len(windows), 2), np.int64), np.empty((len(windows), 2))
    limits[:, 0], limits[:, 1] = shortest, np.minimum(longest, n_frames)
    prior[:, 0], prior[:, 1] = target, weight
    if not (np.isfinite(prior).all() and (prior[:, 1] >= 0).all()):
        raise ValueError("The duration penalty needs finite targets and weights, and no negative weight.")
    edges = np.full(len(windows) + 1, n_frames)
    cost, windows = np.ascontiguousarray(cost, np.float64), np.ascontiguousarray(windows, np.int64)
    if fill_best_edges(cost, windows, limits, prior, edges) == np.inf:
        raise ValueError("No path keeps to the allowed lengths and avoids every forbidden (inf) cell.")
    return edges


def best_edges(
    cost: np.ndarray,
    shortest: ArrayLike,
    longest: ArrayLike = np.inf,
    target: ArrayLike = 0.0,
    weight: ArrayLike = 0.0,
) -> np.ndarray:
    """Minimise the costs of the frames plus ``weight * (length - target)²`` for each state.

    Parameters
    ----------
    cost : array of shape (n_frames, n_states)
        ``inf`` forbids a cell.
    shortest, longest, target, weight : numbers, or arrays of shape (n_states,)
        A state whose ``shortest`` is 0 may be empty.

    Returns
    -------
    edges : integer array of shape (n_states + 1,)
        State ``s`` holds the frames ``edges[s]:edges[s + 1]``.
    """
    n_frames, n_states = cost.shape
    windows = np.tile([0, n_frames], (n_states, 1))
    table = np.array(cost.T, np.float64, order="C")
    # No path uses a state before those ahead of it have had their frames, or too late for the rest.
    needed = np.cumsum(np.broadcast_to(shortest, n_states))
    frame = np.arange(n_frames)
    if not table.min() > -np.inf:
        raise ValueError(f"Frame {np.argmin(table.min(axis=0) > -np.inf)} has a cost that is NaN or -inf.")
    table[(frame < (needed - shortest)[:, None]) | (frame >= (n_frames - needed[-1] + needed)[:, None])] = (
        np.inf
    )
    while True:
        # Running sums lose small costs beside large ones: take out what every path pays, and solve
        # again if cells far dearer than the whole solution are left to forbid.
        floor = table.min(axis=0)
        table -= np.where(floor < np.inf, floor, 0.0)
        edges = best_edges_in_windows(table.ravel(), windows, n_frames, shortest, longest, target, weight)
        lengths = np.diff(edges)
        paid = table[np.repeat(np.arange(n_states), lengths), frame].sum()
        paid += np.sum(weight * (lengths - np.asarray(target)) ** 2)
        if not np.any((table > 1e3 * paid) & (table < np.inf)):
            return edges
        table[table > 2 * paid] = np.inf
