"""The span programme: any score on each item's start, stop and length, less its overlap with the truth.

The score of a length is piecewise linear and need not be concave, since a learner hands over weights
of either sign. Within one piece, the best start for every stop is a sliding maximum.

The Jaccard and precision losses are one minus an overlap, which is zero for most spans: those get the
same sliding maxima. The rest are searched by branch and bound. Among the starts of a given stop, the
overlap rises and then falls, so a run of starts overlaps no less than one of its two ends does.
"""

import numpy as np

from .chain import Chain
from .jit import kernel

Piece = tuple[int, int, float, float]  # Shortest and longest length, and offset + slope * length.
Truth = tuple[int, int, bool]  # Start, stop, and whether overlap is precision rather than Jaccard.
_OPEN = 1 << 40  # Stands for a true stop that is not known, and its negative for such a start.


@kernel
def _overlap(start: int, stop: int, truth: Truth) -> float:
    true_start, true_stop, precision = truth
    if true_start == -_OPEN:
        true_start = start
    if true_stop == _OPEN:
        true_stop = stop
    shared = max(min(stop, true_stop) - max(start, true_start), 0)
    return shared / (stop - start if precision else max(stop, true_stop) - min(start, true_start))


@kernel
def _slide(entry: np.ndarray, piece: Piece, best: np.ndarray, behind: np.ndarray) -> None:
    """Raise ``best[stop]`` to the most that ``entry[start]`` and a length within the piece give.

    A window is the end of one block of its own width and the beginning of the next.
    """
    shortest, longest, offset, slope = piece
    n_starts = len(best) - shortest
    width = longest - shortest + 1
    for i in range(min(width, n_starts)):
        behind[i] = -np.inf
    for first in range(0, n_starts, width):
        size = min(width, n_starts - first)
        entries = entry[first:]
        bests = best[first + shortest :]
        top = -np.inf
        for i in range(size):
            top = max(top, entries[i] - slope * i)
            bests[i] = max(bests[i], max(top, behind[i]) + (offset + slope * (i + shortest)))
        if first + width < n_starts:
            top = -np.inf
            for i in range(width):
                at = np.uint64(width - 1 - i)
                behind[at] = top
                top = max(top, entries[at] + slope * (i + 1))


@kernel
def _search(entry: np.ndarray, piece: Piece, truth: Truth, best: np.ndarray, tree: np.ndarray) -> None:
    """As :func:`_slide`, for the spans that meet the true one, less their overlap."""
    shortest, longest, offset, slope = piece
    true_start, true_stop, _ = truth
    first = max(0, true_start + 1 - longest)
    last = min(true_stop, len(best) - shortest) - 1
    if last < first:
        return
    leaves = 1
    while leaves <= last - first:
        leaves *= 2
    for i in range(leaves):
        tree[leaves + i] = entry[first + i] - slope * (first + i) if first + i <= last else -np.inf
    for node in range(leaves - 1, 0, -1):
        tree[node] = max(tree[2 * node], tree[2 * node + 1])

    winner = last
    for stop in range(max(true_start + 1, first + shortest), min(len(best), last + longest + 1)):
        line = offset + slope * stop
        if not tree[1] > best[stop] - line:
            continue
        earliest = max(first, stop - longest)
        latest = min(last, stop - shortest)
        # The previous stop's start is seldom beaten. Climb from it, and open only what could beat it.
        winner = min(max(winner, earliest), latest)
        climber = leaves + winner - first
        height = 0
        value = max(best[stop] - line, tree[climber] - _overlap(winner, stop, truth))
        while climber > 1:
            node = climber ^ 1
            level = height
            while True:
                if tree[node] > value:
                    left = first + (node << level) - leaves
                    low = max(left, earliest)
                    high = min(left + (1 << level) - 1, latest)
                    if low <= high:
                        bound = tree[node] - min(_overlap(low, stop, truth), _overlap(high, stop, truth))
                        if bound > value and level:
                            node *= 2
                            level -= 1
                            continue
                        if bound > value:
                            value = bound
                            winner = low
                while level < height and node & 1:
                    node >>= 1
                    level += 1
                if level == height:
                    break
                node += 1
            climber >>= 1
            height += 1
        best[stop] = max(best[stop], value + line)


@kernel
def _forward(
    opening: np.ndarray,
    closing: np.ndarray,
    limits: np.ndarray,
    lines: np.ndarray,
    gaps: np.ndarray,
    true_spans: np.ndarray,
    precision: bool,
) -> None:
    """Add to ``opening`` and ``closing`` the best score of all that comes before."""
    n_items, n_edges = opening.shape
    best = np.empty(n_edges)
    scratch = np.empty(4 * n_edges)
    for item in range(n_items):
        entry = opening[item]
        earlier = -np.inf
        for edge in range(n_edges):
            done = closing[item - 1, edge] if item else (-np.inf if edge else 0.0)
            entry[edge] += max(done + gaps[item, 0], earlier + gaps[item, 1])
            earlier = max(earlier, done)
            best[edge] = -np.inf
        start = true_spans[item, 0]
        stop = true_spans[item, 1]
        for k in range(len(limits) - 1, 0, -1):
            piece = limits[k - 1], limits[k] - 1, lines[item, k - 1, 0], lines[item, k - 1, 1]
            if start >= 0:
                _slide(entry[: start + 1], piece, best[: start + 1], scratch)
            if stop < n_edges:
                _slide(entry[stop:], piece, best[stop:], scratch)
        for k in range(len(limits) - 1 if stop else 0):
            piece = limits[k], limits[k + 1] - 1, lines[item, k, 0], lines[item, k, 1]
            _search(entry, piece, (start, stop, precision), best, scratch)
        for edge in range(n_edges):
            closing[item, edge] += best[edge]


@kernel
def _backward(
    opening: np.ndarray,
    closing: np.ndarray,
    limits: np.ndarray,
    lines: np.ndarray,
    gaps: np.ndarray,
    true_spans: np.ndarray,
    precision: bool,
    spans: np.ndarray,
) -> bool:
    """Write the spans that attain the totals, and tell whether these are finite."""
    start = opening.shape[1] - 1
    for item in range(len(spans) - 1, -1, -1):
        top = closing[item, start] + gaps[item + 1, 0]
        stop = start
        for edge in range(start):
            if closing[item, edge] + gaps[item + 1, 1] > top:
                top = closing[item, edge] + gaps[item + 1, 1]
                stop = edge
        truth = (true_spans[item, 0], true_spans[item, 1], precision)
        top = -np.inf
        for k in range(len(limits) - 1):
            for length in range(limits[k], min(limits[k + 1], stop + 1)):
                value = opening[item, stop - length] + lines[item, k, 0] + lines[item, k, 1] * length
                if value > top:  # The overlap can only lower it.
                    value -= _overlap(stop - length, stop, truth)
                if value > top:
                    top = value
                    start = stop - length
        if not -np.inf < top < np.inf:
            return False
        spans[item, 0] = start
        spans[item, 1] = stop
    return True


def best_spans(
    chain: Chain,
    opening: np.ndarray,
    closing: np.ndarray,
    knots: np.ndarray,
    lines: np.ndarray,
    *,
    gap_scores: np.ndarray | float = 0.0,
    true_spans: np.ndarray | None = None,
    precision: bool = False,
) -> np.ndarray:
    """The ordered spans of the highest total score.

    Parameters
    ----------
    opening, closing : C-ordered float64 arrays of shape (n_items, n_frames + 1)
        The scores of starting and of stopping at each edge. Scores per frame go in as running sums,
        measured from the background's. Both arrays are overwritten.
    knots : rising integer array of shape (n_pieces,)
        The length at which each piece begins; the first is 1.
    lines : array of shape (n_items, n_pieces, 2)
        The offset and the slope of the score of a length within each piece.
    gap_scores : number, or array of shape (n_items + 1,)
        Earned by each gap that is not empty.
    true_spans : array of shape (n_items, 2), optional
        Adds each item's loss: one minus its Jaccard index or, with ``precision``, its precision.
        A start or a stop that is NaN counts as found. An item with both NaN has no loss.

    Returns
    -------
    spans : integer array of shape (n_items, 2)
    """
    gaps = np.empty((chain.n_items + 1, 2))
    gaps[:, 0] = -np.inf if chain.background == "required" else 0.0
    gaps[:, 1] = -np.inf if chain.background == "none" else gap_scores
    limits = np.append(knots, knots[-1] + opening.shape[1]).astype(np.int64)
    spans = np.zeros((chain.n_items, 2), np.int64)
    truth = spans.copy()  # Nothing overlaps (0, 0), so its loss is constant.
    if true_spans is not None:
        unknown = np.isnan(true_spans)
        timed = ~unknown.all(axis=1)
        truth[timed] = np.where(unknown, [-_OPEN, _OPEN], true_spans)[timed]
    problem = opening, closing, limits, np.array(lines, float, order="C"), gaps, truth, precision
    _forward(*problem)
    if not _backward(*problem, spans):
        raise ValueError("No assignment has a finite score.")
    return spans
