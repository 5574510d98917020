"""The compiled work on a batch of streams: improve their relaxed assignments, or decode them.

Both kernels get the arrays that ``Batch`` describes, and a ``table`` with a column per frame and, for each
stream, a row per item and one for its gaps. The table brings the products of these with the frames'
predictions, and takes back the assignments.
"""

import numpy as np

from ..oracle import fill_best_edges, kernel
from .pairwise import descend

# Repeated items and exact line search leave paths tied. Each state costs this share of a frame's cost more
# than the last, so that position settles ties, and not rounding noise, which varies with the streams' order.
TIE = 1e-10
_GAP_WEIGHT = 0.5  # Background is many things, so its prediction counts for less than an item's.
_FLAT = 1e-9  # Predictions that vary less than this share of an item's squared norm say nothing.


@kernel
def _prior_cost(windows: np.ndarray, band_cost: float, tie: float, t: int, s: int) -> float:
    cost = tie * s + (0.0 if (windows[2, s] <= t) & (t < windows[3, s]) else band_cost)
    return cost if (windows[0, s] <= t) & (t < windows[1, s]) else np.inf


@kernel
def _row(s: int, n_items: int, n_states: int) -> int:
    """The row of the table that belongs to state ``s``."""
    return s if n_states == n_items else (s >> 1 if s & 1 else n_items)


@kernel
def _assign(paths: np.ndarray, weights: np.ndarray, n_states: int, rows: np.ndarray) -> None:
    """Write a mixture of paths to a stream's rows."""
    for j in range(len(rows)):
        for t in range(rows.shape[1]):
            rows[j, t] = 0.0
    for p in range(len(weights)):
        if weights[p] > 0:
            for s in range(n_states):
                row = rows[_row(s, len(rows) - 1, n_states)]
                row[paths[p, s]] += weights[p]
                row[paths[p, s + 1]] -= weights[p]
    for t in range(1, rows.shape[1]):
        for j in range(len(rows)):
            share = rows[j, t] + rows[j, t - 1]
            rows[j, t] = share if abs(share) > 1e-14 else 0.0  # Zeros save work later.


@kernel
def improve(
    sizes: np.ndarray,
    priors: np.ndarray,
    windows: np.ndarray,
    band_cost: float,
    energy: float,
    skips: bool,
    table: np.ndarray,
    paths: np.ndarray,
    weights: np.ndarray,
    frame_weights: np.ndarray,
    item_products: np.ndarray,
    n_steps: int,
    tie: float,
) -> tuple[float, float]:
    """Returns the duality gap before the steps and, after them, the objective at W = 0."""
    gap, value, first, tie = 0.0, 0.0, 0, tie * energy
    for n in range(len(sizes)):
        n_frames, n_items, n_states = sizes[n, 0], sizes[n, 1], sizes[n, 2]
        weight, prior, window, rows = (
            frame_weights[n],
            priors[n],
            windows[n],
            table[first : first + n_items + 1],
        )
        first += n_items + 1
        if n_steps:
            similarity, gradient = np.zeros((n_states, n_states)), np.empty((n_frames, n_states))
            offset, stride = (0, 1) if n_states == n_items else (1, 2)
            for j in range(n_items):
                for k in range(n_items):
                    similarity[offset + stride * j, offset + stride * k] = item_products[n, j, k]
            for t in range(n_frames):
                for s in range(n_states):
                    gradient[t, s] = _prior_cost(window, band_cost, tie, t, s)
                for j in range(n_items):
                    gradient[t, np.uint64(offset + stride * j)] -= weight[t] * rows[j, t]
            gap += descend(gradient, similarity, weight, prior, skips, tie, n_steps, paths[n], weights[n])
            gap += tie * n_frames * n_states  # The most that settling ties can hide.

        _assign(paths[n], weights[n], n_states, rows)
        for s in range(n_states):
            start, stop, length = n_frames, 0, 0.0
            for p in range(weights.shape[1]):
                if weights[n, p] > 0:
                    left, right = paths[n, p, s], paths[n, p, s + 1]
                    inside = max(0, min(right, window[3, s]) - max(left, window[2, s]))
                    value += weights[n, p] * band_cost * (right - left - inside)
                    length += weights[n, p] * (right - left)
                    start, stop = min(start, left), max(stop, right)
            value += prior[1, s] * (length - prior[0, s]) ** 2 / 2
            j = _row(s, n_items, n_states)
            for k in range(j + 1 if j < n_items else 0):
                if item_products[n, j, k] != 0:
                    overlap = 0.0
                    for t in range(np.uint64(start), np.uint64(stop)):
                        overlap += weight[t] * rows[j, t] * rows[k, t]
                    value += item_products[n, j, k] * overlap * (0.5 if j == k else 1.0)
    return gap, value


@kernel
def decode(
    sizes: np.ndarray,
    priors: np.ndarray,
    windows: np.ndarray,
    band_cost: float,
    energy: float,
    skips: bool,
    table: np.ndarray,
    paths: np.ndarray,
) -> None:
    """Write to ``paths[:, 0]`` the best paths for the priors and the standardised rows of the table."""
    first = 0
    for n in range(len(sizes)):
        n_frames, n_items, n_states = sizes[n, 0], sizes[n, 1], sizes[n, 2]
        window, rows = windows[n], table[first : first + n_items + 1]
        first += n_items + 1
        for j in range(n_items + 1):
            mean = variance = 0.0
            for t in range(n_frames):
                mean += rows[j, t]
            mean /= n_frames
            for t in range(n_frames):
                variance += (rows[j, t] - mean) ** 2
            spread, unit = np.sqrt(variance / n_frames), energy if j < n_items else 1.0
            factor = energy * (1.0 if j < n_items else _GAP_WEIGHT) / spread if spread > _FLAT * unit else 0.0
            for t in range(n_frames):
                rows[j, t] = (rows[j, t] - mean) * factor

        cost, size = np.empty(n_frames * n_states), 0
        allowed, limits = np.empty((n_states, 2), np.int64), np.empty((n_states, 2), np.int64)
        prior, edges = np.empty((n_states, 2)), np.full(n_states + 1, n_frames)
        for s in range(n_states):
            j = _row(s, n_items, n_states)
            allowed[s, 0], allowed[s, 1] = window[0, s], window[1, s]
            limits[s, 0], limits[s, 1] = j < n_items or not skips, n_frames
            prior[s, 0], prior[s, 1] = priors[n, 0, s], priors[n, 1, s] / 2
            for t in range(window[0, s], window[1, s]):
                cost[size] = _prior_cost(window, band_cost, 10 * TIE * energy, t, s) - rows[j, t]
                size += 1
        fill_best_edges(cost[:size], allowed, limits, prior, edges)
        for s in range(n_states + 1):
            paths[n, 0, s] = edges[s]
        _assign(paths[n], np.full(1, 1.0), n_states, rows)
