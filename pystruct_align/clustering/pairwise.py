"""Pairwise Frank-Wolfe steps on the streams' assignments, for a fixed map W.

A relaxed assignment is a mixture of paths, each written as its edges. The product of two paths under
the Hessian takes one walk along their edges, so weight moves between known paths at a small part of the
cost of the oracle, which only has to find new ones.
"""

import numpy as np

from ..oracle.frames import cheapest_states, new_rows
from ..oracle.jit import kernel


@kernel
def _product(a: np.ndarray, b: np.ndarray, similarity: np.ndarray, prior: np.ndarray) -> float:
    """The product of two paths under the Hessian, with lengths measured from their targets."""
    total, n_states = 0.0, len(similarity)
    for s in range(np.uint64(n_states)):
        after = s + np.uint64(1)
        total += prior[1, s] * (a[after] - a[s] - prior[0, s]) * (b[after] - b[s] - prior[0, s])
    i = j = np.uint64(0)
    start, one = 0, np.uint64(1)
    while start < a[n_states]:
        stop = min(a[i + one], b[j + one])
        total += (stop - start) * similarity[i, j]
        i, j, start = i + np.uint64(a[i + one] == stop), j + np.uint64(b[j + one] == stop), stop
    return total


@kernel
def _add_paths(
    gradient: np.ndarray, paths: np.ndarray, change: np.ndarray, similarity: np.ndarray, prior: np.ndarray
) -> None:
    """Update the gradient for a change in the weights of the paths.

    What is added to a frame's row differs from the last frame's only where a path has an edge.
    """
    n_frames, n_states = gradient.shape
    added = np.zeros(n_states)
    # The edges at each frame, as linked lists.
    first, following = np.full(n_frames + 1, -1), np.empty(paths.shape, np.int64)
    for p in range(len(change)):
        if change[p] != 0:
            for s in range(n_states):
                added[s] += change[p] * prior[1, s] * (paths[p, s + 1] - paths[p, s] - prior[0, s])
                added[s] += change[p] * similarity[0, s]
            for s in range(1, n_states):
                following[p, s], first[paths[p, s]] = first[paths[p, s]], p << 32 | s
    for t in range(n_frames):
        edge = first[t]
        while edge >= 0:
            p, state = edge >> 32, edge & 0xFFFFFFFF
            amount, entered, left = change[p], np.uint64(state), np.uint64(state - 1)
            for s in range(np.uint64(n_states)):
                added[s] += amount * (similarity[entered, s] - similarity[left, s])
            edge = following[p, state]
        for s in range(np.uint64(n_states)):
            gradient[t, s] += added[s]


@kernel
def _along(table: np.ndarray, edges: np.ndarray) -> float:
    total = 0.0
    for s in range(table.shape[1]):
        for t in range(np.uint64(edges[s]), np.uint64(edges[s + 1])):
            total += table[t, s]
    return total


@kernel
def descend(
    gradient: np.ndarray,
    similarity: np.ndarray,
    prior: np.ndarray,
    skips: bool,
    tie: float,
    n_steps: int,
    n_moves: int,
    paths: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Improve one stream's mixture, whose last ``n_steps`` slots are free. Returns its gap beforehand."""
    n_frames, n_states = gradient.shape
    rows, states = new_rows(n_frames + 1, n_states), np.empty(n_frames, np.int64)
    slopes, change = np.zeros(len(weights)), np.zeros(len(weights))
    # Products of paths, each row filled as far as it has been needed.
    products, known = np.empty((len(weights), len(weights))), np.full(len(weights), 0)
    count, gap, noise = 0, 0.0, tie * n_frames
    while weights[count] > 0:
        change[count] = weights[count]
        count += 1
    for step in range(n_steps):
        _add_paths(gradient, paths, change, similarity, prior)
        cheapest_states(gradient, skips, rows, states)
        for s in range(n_states + 1):
            paths[count, s] = 0
        for t in range(n_frames):
            paths[count, states[t] + 1] = t + 1
        for s in range(n_states):
            paths[count, s + 1] = max(paths[count, s], paths[count, s + 1])
        slopes[count] = _along(gradient, paths[count])
        lowest, excess = np.inf, 0.0
        for p in range(count):
            if step == 0:
                slopes[p] = _along(gradient, paths[p])
            lowest, change[p] = min(lowest, slopes[p]), 0.0
            excess += weights[p] * (slopes[p] - slopes[count])
        if step == 0:
            gap = excess
        if excess <= max(noise, 0.1 * gap) and step:
            break
        count += slopes[count] < lowest - noise

        for _ in range(n_moves):
            best = worst = -1
            for p in range(count):
                if best < 0 or slopes[p] < slopes[best] - noise:
                    best = p
                if weights[p] > 0 and (worst < 0 or slopes[p] > slopes[worst] + noise):
                    worst = p
            descent = slopes[worst] - slopes[best]
            if descent <= noise:
                break
            for p in (best, worst):
                for q in range(known[p], count):
                    mirrored = known[q] > p
                    products[p, q] = (
                        products[q, p] if mirrored else _product(paths[p], paths[q], similarity, prior)
                    )
                known[p] = count
            curvature = products[best, best] - 2 * products[best, worst] + products[worst, worst]
            moved = weights[worst] if descent + noise >= curvature * weights[worst] else descent / curvature
            for p, amount in ((best, moved), (worst, -moved)):
                weights[p] += amount
                change[p] += amount
            for q in range(count):
                slopes[q] += moved * (products[best, q] - products[worst, q])

    kept = 0
    for p in range(count):
        weight, weights[p] = weights[p], 0.0
        if weight > 0:
            weights[kept] = weight
            for s in range(n_states + 1):
                paths[kept, s] = paths[p, s]
            kept += 1
    return gap
