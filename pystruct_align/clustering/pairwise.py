"""Pairwise Frank-Wolfe steps on the streams' assignments, for a fixed map W.

A relaxed assignment is a mixture of paths, each written as its edges. The product of two paths under
the Hessian depends on their edges alone, so weight moves between known paths at a small part of the
cost of the oracle, which only has to find new ones.

In a stream's kernels, ``similarity`` is (n_states, n_states), the products of the states' vectors, and
``prior`` is (2, n_states), their target lengths and stiffnesses. ``mass[t]`` is the weight in the error of
the frames before ``t``.
"""

import numpy as np

from ..oracle import cheapest_states, kernel, new_rows

_ENOUGH = 0.03  # Once its gap has shrunk to this share, a stream waits for the next map.


@kernel
def _square(edges: np.ndarray, similarity: np.ndarray, mass: np.ndarray, prior: np.ndarray) -> float:
    total = 0.0
    for s in range(len(similarity)):
        length = edges[s + 1] - edges[s]
        total += (mass[edges[s + 1]] - mass[edges[s]]) * similarity[s, s]
        total += prior[1, s] * (length - prior[0, s]) ** 2
    return total


@kernel
def _similar_states(similarity: np.ndarray) -> np.ndarray:
    """For each state, the count and then the list of those it is similar to. Labels have few."""
    similar = np.zeros((len(similarity), len(similarity) + 1), np.uint32)
    for s in range(len(similarity)):
        for other in range(len(similarity)):
            similar[s, similar[s, 0] + 1] = other
            similar[s, 0] += similarity[s, other] != 0
    return similar


@kernel
def _add_paths(
    gradient: np.ndarray,
    paths: np.ndarray,
    weights: np.ndarray,
    applied: np.ndarray,
    similarity: np.ndarray,
    similar: np.ndarray,
    frame_weights: np.ndarray,
    prior: np.ndarray,
) -> None:
    """Update the gradient from the ``applied`` weights of the paths to the present ones.

    What is added to a frame's row differs from the last frame's only where a path enters or leaves an item.
    """
    n_frames, n_states = gradient.shape
    pull, added, n_events = np.zeros(n_states), np.zeros(n_states), np.uint64(0)
    # Those events, in a linked list for each frame. Event 0 ends a list.
    first, size = np.zeros(n_frames + 1, np.uint32), 2 * len(weights) * n_states + 1
    links, amounts = np.empty((size, 2), np.uint32), np.empty(size)
    for p in range(len(weights)):
        change, applied[p] = weights[p] - applied[p], weights[p]
        for s in range(np.uint64(n_states if change else 0)):
            start, stop = np.uint32(paths[p, s]), np.uint32(paths[p, s + np.uint64(1)])
            pull[s] += change * prior[1, s] * (stop - start - prior[0, s])
            if similar[s, 0]:
                for edge, amount in ((start, change), (stop, -change)):
                    n_events += np.uint64(1)
                    links[n_events, 0], links[n_events, 1], amounts[n_events] = first[edge], s, amount
                    first[edge] = n_events
    pending, touched = np.zeros(n_states), np.empty(size, np.uint32)
    for t in range(n_frames):
        event, count = first[t], 0
        while event:
            state = links[event, 1]
            touched[count] = state
            count += pending[state] == 0
            pending[state] += amounts[event]
            event = links[event, 0]
        for state in touched[:count]:
            amount, pending[state] = pending[state], 0.0
            for k in range(np.uint64(1), similar[state, 0] + np.uint64(1)):
                added[similar[state, k]] += amount * similarity[state, similar[state, k]]
        weight = frame_weights[t]
        for s in range(np.uint64(n_states)):
            gradient[t, s] += pull[s] + weight * added[s]


@kernel
def _along(table: np.ndarray, edges: np.ndarray) -> float:
    total = 0.0
    for s in range(table.shape[1]):
        for t in range(np.uint64(edges[s]), np.uint64(edges[s + 1])):
            total += table[t, s]
    return total


@kernel
def _fill_row(
    paths: np.ndarray,
    similarity: np.ndarray,
    mass: np.ndarray,
    prior: np.ndarray,
    p: int,
    count: int,
    products: np.ndarray,
    known: np.ndarray,
) -> None:
    """Complete the products under the Hessian of path ``p`` with the others, lengths less their targets."""
    while known[p] < count and known[known[p]] > p:
        products[p, known[p]] = products[known[p], p]
        known[p] += 1
    if known[p] == count:
        return
    # If p is in state i at frame t, its similarity to s has summed to base[i, s] + mass[t] similarity[i, s].
    n_states, one = len(similarity), np.uint64(1)
    base, pull = np.zeros(similarity.shape), np.zeros(n_states)
    state_at, offset = np.empty(paths[p, n_states] + 1, np.uint32), 0.0
    for i in range(n_states):
        for t in range(np.uint64(paths[p, i]), np.uint64(paths[p, i + 1] + 1)):
            state_at[t] = i
        pull[i] = prior[1, i] * (paths[p, i + 1] - paths[p, i] - prior[0, i])
        offset -= pull[i] * prior[0, i]
    for i in range(one, np.uint64(n_states)):
        passed = mass[paths[p, i]]
        for s in range(np.uint64(n_states)):
            base[i, s] = base[i - one, s] + passed * (similarity[i - one, s] - similarity[i, s])
    for q in range(known[p], count):
        if known[q] > p:
            products[p, q] = products[q, p]
            continue
        total = offset
        for s in range(np.uint64(n_states)):
            start, stop = paths[q, s], paths[q, s + one]
            term = pull[s] * (stop - start)
            if similarity[s, s]:
                i, j = state_at[np.uint32(start)], state_at[np.uint32(stop)]
                term += base[j, s] + mass[np.uint32(stop)] * similarity[j, s]
                term -= base[i, s] + mass[np.uint32(start)] * similarity[i, s]
            total += term
        products[p, q] = total
    known[p] = count


@kernel
def _reweight(
    paths: np.ndarray,
    similarity: np.ndarray,
    mass: np.ndarray,
    prior: np.ndarray,
    noise: float,
    count: int,
    weights: np.ndarray,
    slopes: np.ndarray,
    products: np.ndarray,
    known: np.ndarray,
) -> None:
    """Move weight to the best of the first ``count`` paths from the one that gains most, again and again.

    Row ``p`` of ``products`` is filled when needed, and is known up to ``known[p]``; its last row holds the
    diagonal. Slopes within ``noise`` of each other are tied.
    """
    squares = products[-1]
    # A mixture that grows large is ill-conditioned, and needs more moves to shed its paths.
    for _ in range(min(16 + count * count // 256, 4096)):
        best = np.int64(0)
        for p in range(count):
            if slopes[p] < slopes[best] - noise:
                best = np.int64(p)
        if known[best] < count:
            _fill_row(paths, similarity, mass, prior, best, count, products, known)
        source, gain = np.int64(-1), 0.0
        for p in range(count):
            descent, curvature = slopes[p] - slopes[best], squares[best] - 2 * products[best, p] + squares[p]
            if weights[p] > 0 and descent > noise and descent**2 > gain * max(curvature, noise):
                source, gain = np.int64(p), 1.001 * descent**2 / max(curvature, noise)
        if source < 0:
            return
        if known[source] < count:
            _fill_row(paths, similarity, mass, prior, source, count, products, known)
        descent, curvature = (
            slopes[source] - slopes[best],
            squares[best] - 2 * products[best, source] + squares[source],
        )
        moved = weights[source] if descent + noise >= curvature * weights[source] else descent / curvature
        weights[best] += moved
        weights[source] -= moved
        for p in range(count):
            slopes[p] += moved * (products[best, p] - products[source, p])


@kernel
def descend(
    gradient: np.ndarray,
    similarity: np.ndarray,
    frame_weights: np.ndarray,
    prior: np.ndarray,
    skips: bool,
    tie: float,
    n_steps: int,
    paths: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Improve one stream's mixture, which has ``n_steps`` free slots. Returns its gap beforehand.

    ``gradient`` comes as the objective's linear term, and is overwritten.
    """
    n_frames, n_states = gradient.shape
    rows, states = new_rows(n_frames + 1, n_states), np.empty(n_frames, np.int64)
    slopes, applied = np.zeros(len(weights)), np.zeros(len(weights))
    products, known = np.empty((len(weights) + 1, len(weights))), np.full(len(weights), 0)
    count, gap, noise = np.int64(0), 0.0, tie * n_frames
    similar = _similar_states(similarity)
    mass = np.zeros(n_frames + 1)
    for t in range(n_frames):
        mass[t + 1] = mass[t] + frame_weights[t]
    while weights[count] > 0:
        count += 1
    for step in range(n_steps):
        _add_paths(gradient, paths, weights, applied, similarity, similar, frame_weights, prior)
        cheapest_states(gradient, skips, rows, states)
        t = 0
        for s in range(n_states + 1):
            while t < n_frames and states[t] < s:
                t += 1
            paths[count, s] = t
        for p in range(count if step else 0, count + 1):
            slopes[p] = _along(gradient, paths[p])
            products[-1, p] = _square(paths[p], similarity, mass, prior)
        lowest, excess = np.inf, 0.0
        for p in range(count):
            lowest = min(lowest, slopes[p])
            excess += weights[p] * (slopes[p] - slopes[count])
        if step == 0:
            gap = excess
        if excess <= max(noise, _ENOUGH * gap):
            break
        count += slopes[count] < lowest - noise
        _reweight(paths, similarity, mass, prior, noise, count, weights, slopes, products, known)

    kept = 0
    for p in range(count):
        weight, weights[p] = weights[p], 0.0
        if weight > 0:
            weights[kept] = weight
            for s in range(n_states + 1):
                paths[kept, s] = paths[p, s]
            kept += 1
    return gap
