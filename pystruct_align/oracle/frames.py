"""The frame-level programme: the cheapest monotone path through a table of costs.

The forward sweep keeps no back-pointers, only a row of totals every few frames. A path moves at most
two states a frame, so the way back recomputes just a narrow strip from each of these checkpoints.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .chain import Chain
from .jit import kernel

PAD = 2  # A row of totals starts with two entries for the states before the first.
NO_GAP_COST = np.empty(0)
_BLOCK_CELLS = 1 << 20
_CHECKPOINT_BYTES = 1 << 27
_MIN_STRIDE = 24  # Balances the writing of checkpoints against the width of the strips.

CostBlock = Callable[[int, int], tuple[np.ndarray, np.ndarray]]


@kernel
def _enter(before: float, gap: float, item: float) -> tuple[float, float]:
    """The best totals with which to be in a gap and in the item after it, given the item before."""
    entry = before if before < gap else gap
    return entry, entry if entry < item else item


@kernel
def _sweep(
    cost: np.ndarray, gap_cost: np.ndarray, skips: bool, first: int, width: int, rows: np.ndarray, mask: int
) -> None:
    """From the totals in ``rows[0]``, put those after frame ``t`` in ``rows[(t + 1) & mask]``.

    Only the states ``first:first + width`` take part; with gaps, ``first`` is even. ``cost`` has a
    column per state or, when there is a ``gap_cost`` that all gaps share, per item.
    """
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)  # Unsigned indices let the loops vectorise.
    start, count = np.uint64(first), np.uint64(width)
    for t in range(len(cost)):
        old, new = np.uint64(t & mask), np.uint64((t + 1) & mask)
        if t == 1:
            rows[new, 1] = np.inf  # If this is the first row again, no path may start from it.
        # Each comparison keeps a NaN in the state's own total, so that it reaches the last row.
        if not skips:
            for j in range(count):
                stay, step = rows[old, j + two], rows[old, j + one]
                rows[new, j + two] = cost[t, start + j] + (step if step < stay else stay)
            continue
        last = _enter(rows[old, count], rows[old, count + one], np.inf)[0]
        if len(gap_cost):
            shared = gap_cost[t]
            for j in range(count // two):
                s = two * j
                gap, item = _enter(rows[old, s + one], rows[old, s + two], rows[old, s + three])
                rows[new, s + two], rows[new, s + three] = gap + shared, item + cost[t, start // two + j]
            rows[new, count + one] = last + shared
        else:
            for j in range(count // two):
                s = two * j
                gap, item = _enter(rows[old, s + one], rows[old, s + two], rows[old, s + three])
                rows[new, s + two] = gap + cost[t, start + s]
                rows[new, s + three] = item + cost[t, start + s + one]
            rows[new, count + one] = last + cost[t, start + count - one]


@kernel
def _leap(cost: np.ndarray, row: np.ndarray) -> None:
    """As :func:`_sweep` without gaps, in place and four frames at a time, whose totals stay in registers."""
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for t in range(np.uint64(0), np.uint64(len(cost)), np.uint64(4)):
        a, b, c, d = row[PAD - 1], np.inf, np.inf, np.inf  # The previous state's, before each frame.
        row[PAD - 1] = np.inf
        for s in range(np.uint64(cost.shape[1])):
            total = row[s + two]
            a, total = total, cost[t, s] + (a if a < total else total)
            b, total = total, cost[t + one, s] + (b if b < total else total)
            c, total = total, cost[t + two, s] + (c if c < total else total)
            d, total = total, cost[t + three, s] + (d if d < total else total)
            row[s + two] = total


@kernel
def _trace(rows: np.ndarray, skips: bool, first: int, state: int, states: np.ndarray) -> tuple[int, float]:
    """Fill ``states`` backward from ``state``, the one that follows them.

    Also returns how close the closest decision was.
    """
    margin = np.inf
    for t in range(len(states) - 1, -1, -1):
        row, at = np.uint64(t + 1), np.uint64(state - first + PAD)
        stay, step = rows[row, at], rows[row, at - np.uint64(1)]
        skip = rows[row, at - np.uint64(2)] if skips and state & 1 else np.inf
        move = skip if skip < step else step
        if move - stay < margin:  # Seldom, so that staying costs one comparison.
            margin = min(margin, abs(stay - move))
            if move < stay:
                margin = min(margin, abs(step - skip))
                state -= 2 if skip < step else 1
        states[np.uint64(t)] = state
    return state, margin


@kernel
def new_rows(n_rows: int, n_states: int) -> np.ndarray:
    """Rows of totals, the first of which starts a path. One more state, never entered, ends it."""
    rows = np.empty((n_rows, PAD + n_states + 1))
    for s in range(rows.shape[1]):
        rows[0, s] = np.inf
    for t in range(n_rows):
        rows[t, 0] = rows[t, 1] = rows[t, -1] = np.inf
    rows[0, PAD - 1] = 0.0
    return rows


@kernel
def cheapest_states(cost: np.ndarray, skips: bool, rows: np.ndarray, states: np.ndarray) -> None:
    """For kernels: write the cheapest path to ``states``. No checks; a finite path must exist.

    ``cost`` is (n_frames, n_states), and ``rows``, from ``new_rows(n_frames + 1, n_states)``, is reusable.
    """
    zero, n_states = np.int64(0), cost.shape[1]  # Not literals, which would compile the callees again.
    _sweep(cost, np.empty(0), skips, zero, n_states, rows, zero - 1)
    rows[len(cost), -1] = np.inf
    _trace(rows, skips, zero, n_states, states)


@kernel
def _forward(
    cost: np.ndarray, gap_cost: np.ndarray, skips: bool, stride: int, checkpoints: np.ndarray
) -> float:
    """Fill the checkpoints after the first. Returns the least total of a whole path, or inf if unsound."""
    size = checkpoints.shape[1]
    rows = new_rows(np.int64(2), size - PAD - 1)
    for block, t in enumerate(range(0, len(cost), stride)):
        part = cost[t : t + stride]
        if not skips and len(part) % 4 == 0:
            for s in range(np.uint64(size)):
                checkpoints[block + 1, s] = checkpoints[block, s]
            _leap(part, checkpoints[block + 1])
            continue
        for s in range(size):
            rows[0, s] = checkpoints[block, s]
        _sweep(part, gap_cost[t : t + stride], skips, np.int64(0), size - PAD - 1, rows, np.int64(1))
        for s in range(size - 1):
            checkpoints[block + 1, s] = rows[len(part) & 1, s]
    last = checkpoints[(len(cost) - 1) // stride + 1]
    for total in last:
        if not total > -np.inf:
            return np.inf
    return min(last[-2], last[-3]) if skips else last[-2]


@kernel
def _backward(
    cost: np.ndarray,
    gap_cost: np.ndarray,
    skips: bool,
    stride: int,
    checkpoints: np.ndarray,
    state: int,
    states: np.ndarray,
) -> tuple[int, float, float]:
    """Returns the first state, the closest decision and the largest total met on the way."""
    n_states = checkpoints.shape[1] - PAD - 1
    reach = 2 * stride if skips else stride
    rows = new_rows(stride + 1, min(n_states, reach + 4))
    margin, largest = np.inf, 0.0
    for block in range((len(cost) - 1) // stride, -1, -1):
        t = block * stride
        first = max(0, state - reach) & ~1
        width = min(state + 1 + (state & skips), n_states) - first
        for s in range(PAD + width + 1):
            rows[0, s] = checkpoints[block, first + s]
        part = cost[t : t + stride]
        _sweep(part, gap_cost[t : t + stride], skips, first, width, rows, np.int64(-1))
        rows[len(part), PAD + width] = np.inf
        state, closest = _trace(rows, skips, first, state, states[t : t + stride])
        margin, largest = min(margin, closest), max(largest, abs(rows[1, state - first + PAD]))
    return state, margin, largest


def _decode(block: CostBlock, n_frames: int, chain: Chain) -> tuple[np.ndarray | None, bool]:
    """The cheapest path (None if none is finite), and whether rounding may have picked it."""
    n_states, skips = chain.n_states, chain.skips
    stride = max(_MIN_STRIDE, 8 * n_frames * n_states // _CHECKPOINT_BYTES) & ~3  # For _leap.
    step = stride * max(1, _BLOCK_CELLS // (stride * n_states))
    checkpoints = new_rows(-(-n_frames // stride) + 1, n_states)
    starts = range(0, n_frames, step)
    for t in starts:
        costs = block(t, min(t + step, n_frames))
        total = _forward(*costs, skips, stride, checkpoints[t // stride :])
    if total == np.inf:
        return None, False

    states = np.empty(n_frames, np.int64)
    state, margin, largest = n_states, np.inf, abs(total)
    for t in reversed(starts):
        if t != starts[-1]:
            costs = block(t, t + step)
        state, closest, peak = _backward(*costs, skips, stride, checkpoints[t // stride :], state, states[t:])
        margin, largest = min(margin, closest), max(largest, peak)
    return states, margin < 2.0**-52 * n_frames * largest


def best_states(cost_rows: Callable[[int, int], np.ndarray], n_frames: int, chain: Chain) -> np.ndarray:
    """The state of each frame on the cheapest path, in far less memory than the table of costs.

    ``cost_rows(start, stop)`` gives the costs of those frames, shape (stop - start, n_states), with
    ``inf`` where forbidden. It may be asked for the same frames again.
    """
    return _solve(lambda start, stop: (_as_costs(cost_rows(start, stop)), NO_GAP_COST), n_frames, chain)


def _solve(block: CostBlock, n_frames: int, chain: Chain) -> np.ndarray:
    if n_frames < chain.min_frames:
        raise ValueError(f"{n_frames} frames are too few for {chain.n_items} items.")
    states, doubtful = _decode(block, n_frames, chain)
    if states is None:
        _check_costs(block, n_frames, chain)
        shrunk = _shrunk(block)  # The sums may have overflowed.
        if _decode(shrunk, n_frames, chain)[0] is None:
            raise ValueError("Every path crosses a forbidden (inf) cell.")
        return _solve(shrunk, n_frames, chain)
    # Large costs can drown small differences. Measured from the path's own costs, they cancel.
    for _ in range(8 if doubtful else 0):
        better, doubtful = _decode(_relative_to(block, states), n_frames, chain)
        if better is None or np.array_equal(better, states):
            break
        states = better
    return states


def _shrunk(block: CostBlock) -> CostBlock:
    """A power of two rescales without rounding."""

    def shrunk(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        cost, gap_cost = block(start, stop)
        return np.multiply(cost, 2.0**-64, dtype=float), gap_cost * 2.0**-64

    return shrunk


def _relative_to(block: CostBlock, states: np.ndarray) -> CostBlock:
    def relative(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        (cost, gap_cost), path = block(start, stop), states[start:stop]
        columns = np.maximum(path - 1, 0) // 2 if len(gap_cost) else path
        own = cost[np.arange(len(cost)), columns].astype(float)
        with np.errstate(over="ignore"):
            if len(gap_cost):
                own = np.where(path & 1, own, gap_cost)
                gap_cost = gap_cost - own
            return cost - own[:, None], gap_cost

    return relative


def _check_costs(block: CostBlock, n_frames: int, chain: Chain) -> None:
    step = max(1, _BLOCK_CELLS // chain.n_states)
    for start in range(0, n_frames, step):
        cost, gap_cost = block(start, min(start + step, n_frames))
        lowest = np.minimum(cost.min(axis=1), gap_cost if len(gap_cost) else np.inf)
        for t in np.flatnonzero(~np.isfinite(lowest))[:1]:
            cause = "has every cell forbidden (inf)" if lowest[t] > 0 else "has a cost that is NaN or -inf"
            raise ValueError(f"Frame {start + t} {cause}.")


def _as_costs(cost: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(cost, np.float32 if cost.dtype == np.float32 else np.float64)


def best_path(cost: ArrayLike, background_cost: ArrayLike | None = None) -> np.ndarray:
    """Assign frames to items, in order, at the least total cost.

    Parameters
    ----------
    cost : array of shape (n_frames, n_items)
        The cost of giving each frame to each item. ``inf`` forbids a cell.
    background_cost : array of shape (n_frames,), optional
        The cost of leaving each frame in a gap. Without it there are no gaps.

    Returns
    -------
    y : integer array of shape (n_frames,)
        Each frame's item, or -1 for background. Every item holds one run of at least one frame.

    Examples
    --------
    >>> best_path([[0, 9], [9, 9], [9, 0]], background_cost=[1, 1, 1])
    array([ 0, -1,  1])
    """
    table = np.asarray(cost)
    if table.ndim != 2 or table.size == 0 or table.dtype.kind not in "fiub":
        raise ValueError(
            f"cost must be a real (n_frames, n_items) array, not empty; got {table.dtype} {table.shape}."
        )
    gaps = NO_GAP_COST
    if background_cost is not None:
        gaps = np.asarray(background_cost)
        if gaps.shape != table.shape[:1] or gaps.dtype.kind not in "fiub":
            raise ValueError(
                f"background_cost must be real, of shape {table.shape[:1]}; got {gaps.dtype} {gaps.shape}."
            )
        gaps = gaps.astype(np.float64)
    chain = Chain(table.shape[1], "none" if background_cost is None else "optional")
    return chain.assignment(_solve(lambda a, b: (_as_costs(table[a:b]), gaps[a:b]), len(table), chain))


def best_gain(gain: np.ndarray) -> float:
    """The most that the items, in order, can gain from ``gain`` (n_frames, n_items). A gap gains 0."""
    gaps = np.zeros(len(gain))
    cost = _as_costs(-gain)
    chain = Chain(gain.shape[1])
    items = chain.assignment(
        _solve(lambda start, stop: (cost[start:stop], gaps[start:stop]), len(cost), chain)
    )
    return float(gain[np.arange(len(gain)), items][items >= 0].sum())
