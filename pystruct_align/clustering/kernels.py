"""The compiled work on a batch of streams: improve their relaxed assignments, or decode them.

The kernels get the arrays that ``Batch`` describes, and a ``table`` with a column per frame and, for each
stream, a row per item and one for its gaps. The table brings the products of these with the frames'
predictions, and takes back the assignments.
"""

from typing import Any

import numpy as np

from ..oracle import fill_best_edges, kernel
from .pairwise import descend

# Repeated items and exact line search leave paths tied. Each state costs this share of a frame's cost more
# than the last, so that position settles ties, and not rounding noise, which varies with the streams' order.
TIE = 1e-10
_GAP_WEIGHT = 0.5  # Background is many things, so its prediction counts for less than an item's.
_FLAT = 1e-9  # Predictions that vary less than this share of an item's squared norm say nothing.


@kernel
def improve(
    sizes: np.ndarray,
    states: np.ndarray,
    frame_weights: np.ndarray,
    item_products: np.ndarray,
    table: np.ndarray,
    band_cost: float,
    tie: float,
    skips: bool,
    n_steps: int,
    paths: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Take Frank-Wolfe steps on each stream's mixture. Returns the duality gap before them."""
    gap = 0.0
    for n in range(len(sizes)):
        size = sizes[n]
        own = states[n][: size.n_states]
        weight = frame_weights[n]
        similarity = np.empty((size.n_states, size.n_states), dtype=np.float64)
        gradient = np.empty((size.n_frames, size.n_states), dtype=np.float64)
        for s in range(size.n_states):
            state = own[s]
            for other in range(size.n_states):
                similarity[s, other] = item_products[n, state.row, own[other].row]
            is_item = state.row < size.n_items
            scores = table[size.first_row + state.row]
            for t in range(size.n_frames):
                cost = tie * s + _band_cost(state, t, band_cost) - (weight[t] * scores[t] if is_item else 0.0)
                gradient[t, s] = cost if (state.start <= t) & (t < state.stop) else np.inf
        noise = tie * size.n_frames
        gap += descend(gradient, similarity, weight, own, skips, noise, n_steps, paths[n], weights[n])
        gap += noise * size.n_states  # The most that settling ties can hide.
    return gap


@kernel
def decode(
    sizes: np.ndarray,
    states: np.ndarray,
    table: np.ndarray,
    band_cost: float,
    tie: float,
    edges: np.ndarray,
) -> None:
    """Write to ``edges`` each stream's best path for its priors and the scores in the table."""
    for n in range(len(sizes)):
        size = sizes[n]
        own = states[n][: size.n_states]
        cost = np.empty(size.n_frames * size.n_states, dtype=np.float64)
        n_cells = 0
        for s in range(size.n_states):
            state = own[s]
            scores = table[size.first_row + state.row]
            for t in range(state.start, state.stop):
                cost[n_cells] = tie * s + _band_cost(state, t, band_cost) - scores[t]
                n_cells += 1
        edges[n, size.n_states] = size.n_frames
        fill_best_edges(cost, own, edges[n])


@kernel
def _band_cost(state: Any, t: int, band_cost: float) -> float:
    return band_cost * ((t < state.band_start) | (t >= state.band_stop))


@kernel
def standardise(sizes: np.ndarray, energy: float, table: np.ndarray) -> None:
    """Give each row a mean of zero, and a spread that is in proportion to the priors' costs."""
    for size in sizes:
        for j in range(size.n_items + 1):
            scores = table[size.first_row + j]
            mean = variance = 0.0
            for t in range(size.n_frames):
                mean += scores[t]
            mean /= size.n_frames
            for t in range(size.n_frames):
                scores[t] -= mean
                variance += scores[t] * scores[t]
            spread = np.sqrt(variance / size.n_frames)
            if j < size.n_items:
                factor = energy / spread if spread > _FLAT * energy else 0.0
            else:
                factor = energy * _GAP_WEIGHT / spread if spread > _FLAT else 0.0
            for t in range(size.n_frames):
                scores[t] *= factor


@kernel
def assign(
    sizes: np.ndarray, states: np.ndarray, paths: np.ndarray, weights: np.ndarray, table: np.ndarray
) -> None:
    """Write each stream's mixture of paths to its rows of a table of zeros."""
    for n in range(len(sizes)):
        size = sizes[n]
        for p in range(weights.shape[1]):
            if weights[n, p] > 0:
                for s in range(size.n_states):
                    j = size.first_row + states[n, s].row
                    table[j, paths[n, p, s]] += weights[n, p]
                    table[j, paths[n, p, s + 1]] -= weights[n, p]
        rows = range(np.uint64(size.first_row), np.uint64(size.first_row + size.n_items + 1))
        for t in range(size.n_frames):
            for j in rows:
                share = table[j, t + 1] + table[j, t]
                table[j, t + 1] = share if abs(share) > 1e-14 else 0.0  # Zeros save work later.


@kernel
def evaluate(
    sizes: np.ndarray,
    states: np.ndarray,
    frame_weights: np.ndarray,
    item_products: np.ndarray,
    table: np.ndarray,
    band_cost: float,
    paths: np.ndarray,
    weights: np.ndarray,
) -> float:
    """The objective at W = 0 of the mixtures, whose assignments are in the table."""
    value = 0.0
    for n in range(len(sizes)):
        size = sizes[n]
        for s in range(size.n_states):
            state = states[n, s]
            length = 0.0
            earliest = size.n_frames
            latest = np.int64(0)
            for p in range(weights.shape[1]):
                if weights[n, p] > 0:
                    start = np.int64(paths[n, p, s])
                    stop = np.int64(paths[n, p, s + 1])
                    inside = min(stop, state.band_stop) - max(start, state.band_start)
                    value += weights[n, p] * band_cost * (stop - start - inside * (inside > 0))
                    length += weights[n, p] * (stop - start)
                    earliest = min(earliest, start)
                    latest = max(latest, stop)
            excess = length - state.target
            value += state.stiffness * (excess * excess) / 2

            shares = table[size.first_row + state.row]
            for j in range(state.row + 1):
                product = item_products[n, state.row, j]
                if product != 0:
                    overlap = 0.0
                    for t in range(np.uint64(earliest), np.uint64(latest)):
                        overlap += frame_weights[n, t] * shares[t] * table[size.first_row + j, t]
                    value += product * overlap * (0.5 if j == state.row else 1.0)
    return value
