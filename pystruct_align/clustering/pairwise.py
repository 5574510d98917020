"""Pairwise Frank-Wolfe steps on one stream's assignment, for a fixed map W.

A relaxed assignment is a mixture of paths, each written as its edges. The product of two paths under
the Hessian depends on their edges alone, so weight moves between known paths at a small part of the
cost of the oracle, which only has to find new ones.

``states`` holds the stream's ``STATE`` records, and ``similarity``, of shape (n_states, n_states), the
products of their vectors. ``mass[t]`` is the weight in the error of the frames before ``t``.
Indices in the inner loops are unsigned, which spares a test for negative ones.
"""

import numpy as np

from ..oracle import cheapest_states, inner_kernel, kernel, new_rows

_ENOUGH = 0.03  # Once its gap has shrunk to this share, a stream waits for the next map.
_ONE = np.uint64(1)


@inner_kernel
def descend(
    gradient: np.ndarray,
    similarity: np.ndarray,
    frame_weights: np.ndarray,
    states: np.ndarray,
    skips: bool,
    noise: float,
    n_steps: int,
    paths: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Improve one stream's mixture, which has ``n_steps`` free slots. Returns its gap beforehand.

    ``gradient`` comes as the objective's linear term, and is overwritten. Slopes within ``noise`` of each
    other are tied.
    """
    n_frames, n_states = gradient.shape
    n_slots = len(weights)
    totals = new_rows(n_frames + 1, n_states)
    state_at = np.empty(n_frames, dtype=np.int64)
    similar, bounds = _similar_states(similarity)
    mass = np.zeros(n_frames + 1, dtype=np.float64)
    for t in range(n_frames):
        mass[t + 1] = mass[t] + frame_weights[t]

    applied = np.zeros(n_slots, dtype=np.float64)  # The weights that the gradient holds.
    slopes = np.empty(n_slots, dtype=np.float64)
    squares = np.empty(n_slots, dtype=np.float64)
    products = np.empty((n_slots, n_slots), dtype=np.float64)
    known = np.zeros(n_slots, dtype=np.int32)
    n_paths = np.int64(0)
    while weights[n_paths] > 0:
        n_paths += 1

    gap = 0.0
    for step in range(n_steps):
        _add_paths(gradient, paths, weights, applied, similarity, similar, bounds, frame_weights, states)
        cheapest_states(gradient, skips, totals, state_at)
        _find_edges(state_at, n_states, paths[n_paths])
        for p in range(n_paths if step else 0, n_paths + 1):
            slopes[p], squares[p] = _measure(paths[p], gradient, similarity, mass, states)
        excess = 0.0
        is_new = True
        for p in range(n_paths):
            excess += weights[p] * (slopes[p] - slopes[n_paths])
            is_new &= slopes[n_paths] < slopes[p] - noise
        if step == 0:
            gap = excess
        if excess <= noise or excess <= _ENOUGH * gap:
            break
        n_paths += is_new
        _reweight(paths, similarity, mass, states, noise, n_paths, weights, slopes, squares, products, known)
    _drop_unused(paths, weights)
    return gap


@kernel
def _similar_states(similarity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """State ``s`` is similar to the states ``similar[bounds[s]:bounds[s + 1]]``. Labels have few."""
    n_states = len(similarity)
    similar = np.empty(n_states * n_states, dtype=np.int32)
    bounds = np.zeros(n_states + 1, dtype=np.int32)
    count = 0
    for s in range(n_states):
        for other in range(n_states):
            similar[count] = other
            count += similarity[s, other] != 0
        bounds[s + 1] = count
    return similar, bounds


@kernel
def _add_paths(
    gradient: np.ndarray,
    paths: np.ndarray,
    weights: np.ndarray,
    applied: np.ndarray,
    similarity: np.ndarray,
    similar: np.ndarray,
    bounds: np.ndarray,
    frame_weights: np.ndarray,
    states: np.ndarray,
) -> None:
    """Update the gradient from the ``applied`` weights of the paths to the present ones.

    What is added to a frame's row differs from the last frame's only where a path enters or leaves an item.
    Those events are kept in a linked list for each frame, which event 0 ends.
    """
    n_frames, n_states = gradient.shape
    max_events = 2 * len(weights) * n_states + 1
    first_event = np.zeros(n_frames + 1, dtype=np.int32)
    next_event = np.empty(max_events, dtype=np.int32)
    event_state = np.empty(max_events, dtype=np.int32)
    event_amount = np.empty(max_events, dtype=np.float64)
    pull = np.zeros(n_states, dtype=np.float64)  # Of the prior on each length.
    n_events = np.uint64(0)
    for p in range(len(weights)):
        change = weights[p] - applied[p]
        if change == 0:
            continue
        applied[p] = weights[p]
        for s in range(np.uint64(n_states)):
            length = paths[p, s + _ONE] - paths[p, s]
            pull[s] += change * states[s].stiffness * (length - states[s].target)
            if bounds[s] < bounds[s + _ONE]:
                for leaves in range(np.uint64(2)):
                    edge = np.uint32(paths[p, s + leaves])
                    n_events += _ONE
                    event_state[n_events] = s
                    event_amount[n_events] = -change if leaves else change
                    next_event[n_events] = first_event[edge]
                    first_event[edge] = n_events

    added = np.zeros(n_states, dtype=np.float64)
    pending = np.zeros(n_states, dtype=np.float64)  # A frame's events, summed by state.
    touched = np.empty(max_events, dtype=np.int32)
    for t in range(n_frames):
        event = np.uint32(first_event[t])
        n_touched = np.uint64(0)
        while event:
            state = np.uint32(event_state[event])
            touched[n_touched] = state
            n_touched += np.uint64(pending[state] == 0)
            pending[state] += event_amount[event]
            event = np.uint32(next_event[event])
        for i in range(n_touched):
            state = np.uint32(touched[i])
            amount = pending[state]
            pending[state] = 0.0
            for k in range(np.uint64(bounds[state]), np.uint64(bounds[state + _ONE])):
                other = np.uint32(similar[k])
                added[other] += amount * similarity[state, other]
        weight = frame_weights[t]
        for s in range(np.uint64(n_states)):
            gradient[t, s] += pull[s] + weight * added[s]


@kernel
def _find_edges(state_at: np.ndarray, n_states: int, edges: np.ndarray) -> None:
    t = 0
    for s in range(n_states + 1):
        while t < len(state_at) and state_at[t] < s:
            t += 1
        edges[s] = t


@kernel
def _measure(
    edges: np.ndarray, gradient: np.ndarray, similarity: np.ndarray, mass: np.ndarray, states: np.ndarray
) -> tuple[float, float]:
    """A path's product with the gradient, and that with itself under the Hessian."""
    slope = square = 0.0
    for s in range(len(states)):
        start = np.uint64(edges[s])
        stop = np.uint64(edges[s + 1])
        for t in range(start, stop):
            slope += gradient[t, s]
        excess = np.int64(stop - start) - states[s].target
        square += (mass[stop] - mass[start]) * similarity[s, s]
        square += states[s].stiffness * (excess * excess)
    return slope, square


@kernel
def _reweight(
    paths: np.ndarray,
    similarity: np.ndarray,
    mass: np.ndarray,
    states: np.ndarray,
    noise: float,
    n_paths: int,
    weights: np.ndarray,
    slopes: np.ndarray,
    squares: np.ndarray,
    products: np.ndarray,
    known: np.ndarray,
) -> None:
    """Move weight to the best of the first ``n_paths`` paths from the one that gains most, again and again.

    Row ``p`` of ``products`` is filled when needed, and is known up to ``known[p]``.
    """
    # A mixture that grows large is ill-conditioned, and needs more moves to shed its paths.
    for _ in range(min(16 + n_paths * n_paths // 256, 4096)):
        best = np.int64(0)
        for p in range(n_paths):
            if slopes[p] < slopes[best] - noise:
                best = np.int64(p)
        if known[best] < n_paths:
            _fill_row(paths, similarity, mass, states, best, n_paths, products, known)

        source = np.int64(-1)
        gain = moved = 0.0
        for p in range(n_paths):
            descent = slopes[p] - slopes[best]
            curvature = squares[best] - 2 * products[best, p] + squares[p]
            floored = curvature if curvature > noise else noise
            if weights[p] > 0 and descent > noise and descent * descent > gain * floored:
                source = np.int64(p)
                gain = 1.001 * (descent * descent) / floored
                moved = weights[p] if descent + noise >= curvature * weights[p] else descent / curvature
        if source < 0:
            break
        if known[source] < n_paths:
            _fill_row(paths, similarity, mass, states, source, n_paths, products, known)

        weights[best] += moved
        weights[source] -= moved
        for p in range(n_paths):
            slopes[p] += moved * (products[best, p] - products[source, p])


@kernel
def _fill_row(
    paths: np.ndarray,
    similarity: np.ndarray,
    mass: np.ndarray,
    states: np.ndarray,
    p: int,
    n_paths: int,
    products: np.ndarray,
    known: np.ndarray,
) -> None:
    """Complete the products under the Hessian of path ``p`` with the others, lengths less their targets."""
    while known[p] < n_paths and known[known[p]] > p:
        products[p, known[p]] = products[known[p], p]
        known[p] += 1
    if known[p] == n_paths:
        return

    n_states = np.uint64(len(states))
    state_at = np.empty(len(mass), dtype=np.int32)
    pull = np.empty(len(states), dtype=np.float64)
    offset = 0.0
    # If p is in state i at frame t, its similarity to s has summed to base[i, s] + mass[t] similarity[i, s].
    base = np.empty(similarity.shape, dtype=np.float64)
    for i in range(n_states):
        start = paths[p, i]
        stop = paths[p, i + _ONE]
        for t in range(np.uint64(start), np.uint64(stop + 1)):
            state_at[t] = i
        pull[i] = states[i].stiffness * (stop - start - states[i].target)
        offset -= pull[i] * states[i].target
        passed = mass[start]
        for s in range(n_states):
            base[i, s] = base[i - _ONE, s] + passed * (similarity[i - _ONE, s] - similarity[i, s]) if i else 0

    for q in range(known[p], n_paths):
        if known[q] > p:
            products[p, q] = products[q, p]
            continue
        total = offset
        for s in range(n_states):
            enters = np.uint32(paths[q, s])
            leaves = np.uint32(paths[q, s + _ONE])
            term = pull[s] * np.int64(leaves - enters)
            if similarity[s, s]:
                first = np.uint32(state_at[enters])
                last = np.uint32(state_at[leaves])
                term += base[last, s] + mass[leaves] * similarity[last, s]
                term -= base[first, s] + mass[enters] * similarity[first, s]
            total += term
        products[p, q] = total
    known[p] = n_paths


@kernel
def _drop_unused(paths: np.ndarray, weights: np.ndarray) -> None:
    """Move the paths that have weight to the front."""
    n_kept = 0
    for p in range(len(weights)):
        weight = weights[p]
        weights[p] = 0.0
        if weight > 0:
            weights[n_kept] = weight
            for s in range(paths.shape[1]):
                paths[n_kept, s] = paths[p, s]
            n_kept += 1
