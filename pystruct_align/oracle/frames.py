"""The frame-level programme: the cheapest monotone path through a table of costs.

A sweep forward keeps no back-pointers, only rows of totals: all of them for a small table, and otherwise one
every few frames. A path moves at most two states a frame, so the way back recomputes just a narrow strip
from each of these checkpoints.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .chain import Chain
from .sweeps import PAD, has_faint, leap, sweep, trace, trace_strips

NO_GAP_COST = np.empty(0)
_START = np.array([np.inf, 0.0])  # The totals before the first frame.
_FLOAT32 = np.dtype(np.float32)
_BLOCK_CELLS = 1 << 20
# Up to so many cells, all rows are kept. Strips are twice as wide with skips, and so save less.
_SMALL_CELLS = {False: 1 << 16, True: 1 << 19}
_CHECKPOINT_BYTES = 1 << 27
_MIN_STRIDE = 24  # Balances the writing of checkpoints against the width of the strips.
_ROUNDING = 2.0**-52
_FAINT = 2.0**-44  # A difference of this share of a total keeps only eight of its bits when added to it.

#: The costs of the frames ``start:stop``: a table, and what all gaps share if it has only the items.
CostBlock = Callable[[int, int], tuple[np.ndarray, np.ndarray]]
#: The cheapest path (None if none is finite), and whether large totals may have drowned the choice of it.
_Decoded = tuple[np.ndarray | None, bool]


def _decode(block: CostBlock, n_frames: int, n_states: int, skips: bool) -> _Decoded:
    if n_frames * n_states > _SMALL_CELLS[skips]:
        return _decode_large(block, n_frames, n_states, skips)
    return _decode_small(*block(0, n_frames), n_states, skips)


def _decode_small(cost: np.ndarray, gap_cost: np.ndarray, n_states: int, skips: bool) -> _Decoded:
    n_frames = len(cost)
    rows = np.empty((n_frames + 1, PAD + n_states + 1))
    if sweep(cost, gap_cost, skips, 0, n_states, _START, rows, 1) == np.inf:
        return None, False
    states = np.empty(n_frames, np.int64)
    margin, largest = trace(rows, skips, 0, n_states, states)
    is_close = margin < _ROUNDING * n_frames * largest
    return states, is_close and has_faint(cost, gap_cost, states, _FAINT * largest)


def _decode_large(block: CostBlock, n_frames: int, n_states: int, skips: bool) -> _Decoded:
    stride = max(_MIN_STRIDE, 8 * n_frames * n_states // _CHECKPOINT_BYTES) & ~3  # For leap.
    step = stride * max(1, _BLOCK_CELLS // (stride * n_states))
    parts = [(start, min(start + step, n_frames)) for start in range(0, n_frames, step)]
    checkpoints = np.empty((-(-n_frames // stride) + 3, PAD + n_states + 1))
    checkpoints[0] = np.inf
    checkpoints[0, :PAD] = _START
    for start, stop in parts:
        costs = block(start, stop)
        cost, gap_cost = costs
        rows = checkpoints[start // stride :]
        if not skips:
            n_leaps = (len(cost) - 1) // stride
            leap(cost[: n_leaps * stride], rows, stride)
            cost = cost[n_leaps * stride :]
            rows = rows[n_leaps:]
        total = sweep(cost, gap_cost, skips, 0, n_states, rows[0], rows, stride)
    if total == np.inf:
        return None, False

    states = np.empty(n_frames, np.int64)
    strip = np.empty((stride + 1, PAD + min(n_states, (1 + skips) * stride + 4) + 1))
    state = n_states
    margin = np.inf
    largest = 0.0
    for start, stop in reversed(parts):
        if stop < n_frames:
            costs = block(start, stop)
        rows = checkpoints[start // stride :]
        closest, peak = trace_strips(*costs, skips, stride, rows, strip, state, states[start:stop])
        state = states[start]
        margin = min(margin, closest)
        largest = max(largest, peak)
    is_close = margin < _ROUNDING * n_frames * largest
    faint = (has_faint(*block(a, b), states[a:b], _FAINT * largest) for a, b in reversed(parts))
    return states, is_close and any(faint)


def best_states(cost_rows: Callable[[int, int], np.ndarray], n_frames: int, chain: Chain) -> np.ndarray:
    """The state of each frame on the cheapest path, in far less memory than the table of costs.

    ``cost_rows(start, stop)`` gives the costs of those frames, shape (stop - start, n_states), with
    ``inf`` where forbidden. It may be asked for the same frames again. There must be enough for the chain.
    """

    def block(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        return _as_costs(cost_rows(start, stop)), NO_GAP_COST

    return _solve(block, n_frames, chain.n_states, chain.skips)


def _solve(block: CostBlock, n_frames: int, n_states: int, skips: bool) -> np.ndarray:
    states, doubtful = _decode(block, n_frames, n_states, skips)
    if states is None:
        _check_costs(block, n_frames, n_states)
        shrunk = _shrunk(block)  # The sums may have overflowed.
        if _decode(shrunk, n_frames, n_states, skips)[0] is None:
            raise ValueError("Every path crosses a forbidden (inf) cell.")
        return _solve(shrunk, n_frames, n_states, skips)
    # Large costs can drown small differences. Measured from the path's own costs, they cancel.
    for _ in range(8 if doubtful else 0):
        better, doubtful = _decode(_relative_to(block, states), n_frames, n_states, skips)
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
        cost, gap_cost = block(start, stop)
        path = states[start:stop]
        columns = np.maximum(path - 1, 0) // 2 if len(gap_cost) else path
        own = cost[np.arange(len(cost)), columns].astype(float)
        with np.errstate(over="ignore"):
            if len(gap_cost):
                own = np.where(path & 1, own, gap_cost)
                gap_cost = gap_cost - own
            return cost - own[:, None], gap_cost

    return relative


def _check_costs(block: CostBlock, n_frames: int, n_states: int) -> None:
    step = max(1, _BLOCK_CELLS // n_states)
    for start in range(0, n_frames, step):
        cost, gap_cost = block(start, min(start + step, n_frames))
        lowest = np.minimum(cost.min(axis=1), gap_cost if len(gap_cost) else np.inf)
        for t in np.flatnonzero(~np.isfinite(lowest))[:1]:
            cause = "has every cell forbidden (inf)" if lowest[t] > 0 else "has a cost that is NaN or -inf"
            raise ValueError(f"Frame {start + t} {cause}.")


def _as_costs(cost: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(cost, None if cost.dtype is _FLOAT32 else np.float64)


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
    n_frames, n_items = table.shape
    if n_frames < n_items:
        raise ValueError(f"{n_frames} frames are too few for {n_items} items.")
    if background_cost is None:
        if table.size <= _SMALL_CELLS[False]:  # The calls that _solve adds would take a fifth of the time.
            states, doubtful = _decode_small(_as_costs(table), NO_GAP_COST, n_items, False)
            if states is not None and not doubtful:
                return states
        return _solve(lambda a, b: (_as_costs(table[a:b]), NO_GAP_COST), n_frames, n_items, False)
    gaps = np.asarray(background_cost)
    if gaps.shape != (n_frames,) or gaps.dtype.kind not in "fiub":
        raise ValueError(
            f"background_cost must be real, of shape {(n_frames,)}; got {gaps.dtype} {gaps.shape}."
        )
    gaps = gaps.astype(np.float64)
    chain = Chain(n_items)
    return chain.assignment(
        _solve(lambda a, b: (_as_costs(table[a:b]), gaps[a:b]), n_frames, chain.n_states, True)
    )
