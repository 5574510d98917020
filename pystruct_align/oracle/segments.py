"""The segment-level programme: costs per frame, plus a convex penalty on each length.

For a convex penalty, the best start of a state never moves back as its stop moves on. Divide and
conquer therefore finds all of them in O(n log n) for a state that may hold any of n frames.
"""

from typing import Any

import numpy as np

from .jit import inner_kernel, kernel


@kernel
def _best_starts(entry: np.ndarray, state: Any, best: np.ndarray, starts: np.ndarray) -> None:
    """For each stop, minimise ``entry[start]`` plus the cost of the length, over the starts."""
    n_stops = len(starts)
    target = state.target
    weight = state.stiffness / 2
    half = 1
    while 2 * half <= n_stops:
        half *= 2
    # The stops half a step to either side are already solved, and bound this one's start.
    while half:
        stop = half - 1
        while stop < n_stops:
            low = starts[stop - half] if stop >= half else 0
            high = starts[stop + half] if stop + half < n_stops else n_stops - 1
            lowest = np.inf
            chosen = low
            for start in range(low, min(high, stop - state.shortest) + 1):
                excess = stop - start - target
                value = entry[np.uint64(start)] + weight * (excess * excess)
                if value < lowest:
                    lowest = value
                    chosen = start
            best[stop] = lowest
            starts[stop] = chosen
            stop += 2 * half
        half >>= 1


@inner_kernel
def fill_best_edges(cost: np.ndarray, states: np.ndarray, edges: np.ndarray) -> None:
    """For kernels: write the best edges, of which the last is given. No checks; a path must exist.

    ``states`` are records. Each lies within the frames ``start:stop``, holds at least ``shortest`` of them,
    and pays ``stiffness * (length - target)² / 2``. ``cost`` joins, state after state, the costs of the
    frames ``start:stop``, which must be finite and of moderate range.
    """
    n_frames = edges[len(states)]
    starts = np.empty(len(cost) + len(states), dtype=np.int32)  # For each state and each of its stops.
    # These three count from the start of a state's window. Until the end, ``best`` lacks ``summed``.
    entry = np.empty(n_frames + 1, dtype=np.float64)
    summed = np.empty(n_frames + 1, dtype=np.float64)
    best = np.empty(n_frames + 1, dtype=np.float64)
    best[0] = summed[0] = 0.0
    last_start = last_size = offset = np.int64(0)
    for s in range(len(states)):
        state = states[s]
        size = state.stop - state.start
        for i in range(size + 1):
            before = i + state.start - last_start
            entry[i] = best[before] + summed[before] if 0 <= before <= last_size else np.inf
        for i in range(size):
            summed[i + 1] = summed[i] + cost[offset + i]
            entry[i + 1] -= summed[i + 1]
        _best_starts(entry, state, best, starts[offset + s : offset + s + size + 1])
        last_start = state.start
        last_size = size
        offset += size
    for s in range(len(states) - 1, -1, -1):
        state = states[s]
        offset -= state.stop - state.start
        edges[s] = state.start + starts[offset + s + edges[s + 1] - state.start]
