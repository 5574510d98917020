"""The kernels of the frame-level programme, which ``frames.py`` calls.

``cost`` has a column for each state or, when there is a ``gap_cost`` that all gaps share, for each item.
Comparisons stand in for ``min`` and ``max``, which take long to compile.
"""

import numpy as np

from .jit import inner_kernel, kernel

PAD = 2  # A row of totals starts with two entries for the states before the first, and ends with one more.


@kernel
def sweep(
    cost: np.ndarray,
    gap_cost: np.ndarray,
    skips: bool,
    first: int,
    width: int,
    before: np.ndarray,
    rows: np.ndarray,
    stride: int,
) -> float:
    """Fill ``rows`` with the totals ``before``, and those after every ``stride`` frames and after the last.

    Only the states ``first:first + width`` take part; with skips, ``first`` is even. A stride above 1 needs
    two spare rows at the end. Returns the least total of a whole path, or inf if a cost is NaN or -inf.
    """
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)  # Unsigned indices let the loops vectorise.
    start = np.uint64(first)
    count = np.uint64(width)
    for i in range(PAD + width):
        rows[0, i] = before[first + i] if first + i < len(before) else np.inf
    new = np.uint64(0)
    n_kept = 0
    for t in range(len(cost)):
        is_kept = t + 1 == (n_kept + 1) * stride or t + 1 == len(cost)
        n_kept += is_kept
        old = new
        new = np.uint64(n_kept if is_kept else len(rows) - 1 - (t & 1))
        rows[new, 0] = rows[new, 1] = np.inf
        # Each comparison keeps a NaN in the state's own total, so that it reaches the last row.
        if not skips:
            for j in range(count):
                stay = rows[old, j + two]
                step = rows[old, j + one]
                rows[new, j + two] = cost[t, start + j] + (step if step < stay else stay)
            continue
        last = _enter(rows[old, count], rows[old, count + one], np.inf)[0]
        if len(gap_cost):
            shared = gap_cost[t]
            for j in range(count // two):
                s = two * j
                gap, item = _enter(rows[old, s + one], rows[old, s + two], rows[old, s + three])
                rows[new, s + two] = gap + shared
                rows[new, s + three] = item + cost[t, start // two + j]
            rows[new, count + one] = last + shared
        else:
            for j in range(count // two):
                s = two * j
                gap, item = _enter(rows[old, s + one], rows[old, s + two], rows[old, s + three])
                rows[new, s + two] = gap + cost[t, start + s]
                rows[new, s + three] = item + cost[t, start + s + one]
            rows[new, count + one] = last + cost[t, start + count - one]
    rows[new, count + two] = np.inf  # The state after the last, from which the way back starts.
    for j in range(count):
        if not rows[new, j + two] > -np.inf:
            return np.inf
    return _enter(rows[new, count] if skips else np.inf, rows[new, count + one], np.inf)[0]


@kernel
def _enter(before: float, gap: float, item: float) -> tuple[float, float]:
    """The best totals with which to be in a gap and in the item after it, given the item before."""
    entry = before if before < gap else gap
    return entry, entry if entry < item else item


@kernel
def leap(cost: np.ndarray, rows: np.ndarray, stride: int) -> None:
    """As :func:`sweep` from ``rows[0]``, without skips and for whole strides, which four must divide.

    It takes four frames at a time, which draws a table that is too large for the cache faster from memory.
    """
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for block in range(len(cost) // stride):
        for s in range(np.uint64(rows.shape[1])):
            rows[block + 1, s] = rows[block, s]
        row = rows[block + 1]
        for quarter in range(stride // 4):
            t = np.uint64(block * stride + 4 * quarter)
            # The previous state's totals before each of the four frames.
            before0 = row[PAD - 1]
            before1 = before2 = before3 = np.inf
            row[PAD - 1] = np.inf
            for s in range(np.uint64(cost.shape[1])):
                total0 = row[s + two]
                total1 = cost[t, s] + (before0 if before0 < total0 else total0)
                total2 = cost[t + one, s] + (before1 if before1 < total1 else total1)
                total3 = cost[t + two, s] + (before2 if before2 < total2 else total2)
                row[s + two] = cost[t + three, s] + (before3 if before3 < total3 else total3)
                before0, before1, before2, before3 = total0, total1, total2, total3


@kernel
def trace(rows: np.ndarray, skips: bool, first: int, state: int, states: np.ndarray) -> tuple[float, float]:
    """Fill ``states`` backward from ``state``, the one that follows them.

    Returns how close the closest decision was, and the largest total on the way.
    """
    margin = np.inf
    largest = 0.0
    t = len(states)
    while t:
        row = np.uint64(t)
        at = np.uint64(state - first + PAD)
        stay = rows[row, at]
        step = rows[row, at - np.uint64(1)]
        skip = rows[row, at - np.uint64(2)] if skips and state & 1 else np.inf
        move, other = (skip, step) if skip < step else (step, skip)
        if move < stay:
            state -= 2 if skip < step else 1
            best = move
            second = stay if stay < other else other
        else:
            best = stay
            second = move
        margin = second - best if second - best < margin else margin
        largest = abs(best) if abs(best) > largest else largest
        t -= 1
        states[np.uint64(t)] = state
    return margin, largest


@kernel
def trace_strips(
    cost: np.ndarray,
    gap_cost: np.ndarray,
    skips: bool,
    stride: int,
    checkpoints: np.ndarray,
    strip: np.ndarray,
    state: int,
    states: np.ndarray,
) -> tuple[float, float]:
    """As :func:`trace`, from checkpoints. ``strip`` is room for the rows between two of them."""
    n_states = checkpoints.shape[1] - PAD - 1
    reach = 2 * stride if skips else stride
    margin = np.inf
    largest = 0.0
    block = (len(cost) - 1) // stride
    while block >= 0:
        frames = slice(block * stride, (block + 1) * stride)
        first = (state - reach) & ~1 if state > reach else 0
        stop = state + 1 + (state & skips) if state < n_states else n_states
        sweep(
            cost[frames], gap_cost[frames], skips, first, stop - first, checkpoints[block], strip, np.int64(1)
        )
        closest, peak = trace(strip, skips, first, state, states[frames])
        margin = closest if closest < margin else margin
        largest = peak if peak > largest else largest
        state = states[block * stride]
        block -= 1
    return margin, largest


@kernel
def has_faint(cost: np.ndarray, gap_cost: np.ndarray, states: np.ndarray, faint: float) -> bool:
    """Whether any cost differs from the path's own in its frame, but by less than ``faint``."""
    own = np.empty(len(cost))
    count = 0
    for t in range(len(cost)):
        if len(gap_cost):
            own[t] = cost[t, states[t] >> 1] if states[t] & 1 else gap_cost[t]
            count += _is_faint(gap_cost[t] - own[t], faint)
        else:
            own[t] = cost[t, states[t]]
    # Both halves at once, since two streams come faster from memory than one.
    for t in range((len(cost) + 1) // 2):
        later = t + len(cost) // 2
        for j in range(np.uint64(cost.shape[1])):
            count += _is_faint(cost[t, j] - own[t], faint) | _is_faint(cost[later, j] - own[later], faint)
    return count > 0  # Counting vectorises, and an early return would not.


@kernel
def _is_faint(difference: float, faint: float) -> bool:
    return (difference != 0) & (abs(difference) < faint)


@kernel
def new_rows(n_rows: int, n_states: int) -> np.ndarray:
    """For kernels: room for rows of totals."""
    return np.empty((n_rows, PAD + n_states + 1))


@inner_kernel
def cheapest_states(cost: np.ndarray, skips: bool, rows: np.ndarray, states: np.ndarray) -> None:
    """For kernels: write the cheapest path to ``states``. No checks; a finite path must exist.

    ``cost`` is (n_frames, n_states), and ``rows``, from ``new_rows(n_frames + 1, n_states)``, is reusable.
    """
    zero = np.int64(0)  # Not a literal, which would compile the callees again.
    n_states = cost.shape[1]
    rows[0, 0] = np.inf
    rows[0, 1] = 0.0
    sweep(cost, rows[0, :0], skips, zero, n_states, rows[0, :PAD], rows, zero + 1)
    trace(rows, skips, zero, n_states, states)
