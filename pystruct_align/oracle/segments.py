"""The segment-level programme: costs per frame, plus a convex penalty and limits on each length.

For a convex penalty, the best start of a state never moves back as its stop moves on. Divide and
conquer therefore finds all of them in O(n log n) for a state that may hold any of n frames.
"""

import numpy as np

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
    """For kernels: write the best edges, of which the last is given. Returns their cost, or inf if none fit.

    State ``s`` starts and stops within ``windows[s]``. Its length keeps to ``limits[s]``, the least and the
    most, and costs ``weight * (length - target)²``, where ``prior[s]`` is the target and the weight.
    ``cost`` joins, state after state, the costs of the frames ``windows[s, 0]:windows[s, 1]``. They must be
    of moderate range, or ``inf`` where forbidden.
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
