"""Forward-backward over segments: how likely each edge and each frame is, over all paths.

A state that holds ``d`` frames scores its first, middle and last third separately, adds a bonus for
the place where it stops, and pays a log-normal prior on ``d``. Each edge is confined to a window, so
the work is the sum over states of the product of their two windows, whatever the recording's length.
"""

from typing import NamedTuple

import numpy as np

from .jit import vector_kernel

N_PARTS = 3
# Beyond this many standard deviations the prior falls off linearly, so that no length is ruled out.
TAIL = 2.0
NEVER = -1e30  # The logarithm of zero. Finite, so that sums may be reordered.

_NEGLIGIBLE = 1e-6
_f32, _u64 = np.float32, np.uint64


class Posterior(NamedTuple):
    """What :func:`forward_backward` finds."""

    log_total: float  # The logarithm of the summed weight of all paths.
    occupancy: np.ndarray  # (3, n_cells): the chance that a frame is in each third of a state.
    moments: np.ndarray  # (n_states, 3): the expectations of 1, log d and (log d)² where d > 0.
    quantiles: np.ndarray  # (n_states + 1, n_levels): of each edge.


def cell_offsets(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Where each state's cells begin. State ``s`` has one for each frame of ``low[s]:high[s + 1] + 1``."""
    return np.concatenate([[0], np.cumsum(high[1:] - low[:-1] + 1)])


@vector_kernel
def quick_exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, to 1e-5. A polynomial, since numba's own exp does not vectorise."""
    x = min(max(x, _f32(-32)), _f32(0)) * _f32(1 / 32)
    y = _f32(1) + x * (
        _f32(1) + x * (_f32(1 / 2) + x * (_f32(1 / 6) + x * (_f32(1 / 24) + x * _f32(1 / 120))))
    )
    for _ in range(5):
        y *= y
    return y


@vector_kernel
def _log_prior(log_length: float, centre: float, sharpness: float, log_scale: float) -> np.float32:
    distance = abs(log_length - centre) * sharpness
    near = min(distance, TAIL)
    return _f32(log_scale - log_length - near * (distance - near / 2))


@vector_kernel
def log_normal_lengths(longest: int, centres: np.ndarray, spread: float) -> np.ndarray:
    """The prior's log-weights of the lengths from 1 to ``longest``, for each centre: (longest, n_centres)."""
    weights = np.empty((longest, len(centres)))
    log_scale = -np.log(spread * np.sqrt(2 * np.pi))
    for d in range(1, longest + 1):
        for k, centre in enumerate(centres):
            weights[d - 1, k] = _log_prior(np.log(d), centre, 1 / spread, log_scale)
    return weights


@vector_kernel
def _forward(
    score: np.ndarray,
    bonus: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    offsets: np.ndarray,
    prior: np.ndarray,
    limits: np.ndarray,
    log_length: np.ndarray,
    terms: np.ndarray,
) -> float:
    """Fill the six rows of ``terms``, which hold for each cell of a state:

    0-3: what a path gains if the state starts, ends its first third, starts its last, or stops there;
    4, 5: the log-weight of the paths that stop the state there: those that leave it empty, and all.
    """
    peak, summed = np.zeros(len(log_length), _f32), np.zeros(len(log_length), _f32)
    log_total = 0.0
    for s in range(len(prior)):
        base, origin = offsets[s] - low[s], low[s + 1]
        first = middle = last = 0.0
        for t in range(low[s], high[s + 1] + 1):
            cell, entry = _u64(base + t), peak[_u64(t - low[s])] if t <= high[s] else NEVER
            terms[0, cell], terms[1, cell], terms[2, cell] = entry - first, first - middle, middle - last
            terms[3, cell], terms[4, cell] = last + bonus[_u64(t)], entry + prior[s, 3]
            first, middle, last = first + score[0, cell], middle + score[1, cell], last + score[2, cell]
        n_stops, cell = _u64(high[s + 1] + 1 - origin), _u64(base + origin)
        for i in range(n_stops):
            peak[i], summed[i] = terms[4, cell + i], 1
        for d in range(max(limits[s, 0], origin - high[s]), min(limits[s, 1], high[s + 1] - low[s]) + 1):
            begin = max(origin, low[s] + d)
            stop, slot, third = _u64(base + begin), _u64(begin - origin), _u64(d + 1) // _u64(3)
            start, paid = stop - _u64(d), _log_prior(log_length[d], prior[s, 0], prior[s, 1], prior[s, 2])
            for i in range(_u64(min(high[s + 1], high[s] + d) + 1 - begin)):
                span = terms[0, start + i] + terms[1, start + third + i] + terms[2, stop - third + i]
                span += terms[3, stop + i] + paid
                # Each stop's sum is kept relative to its largest term so far.
                top, rest = peak[slot + i], summed[slot + i]
                ratio = quick_exp(-abs(span - top))
                peak[slot + i], summed[slot + i] = (
                    max(span, top),
                    rest * ratio + _f32(1) if span > top else rest + ratio,
                )
        largest = _f32(-np.inf)
        for i in range(n_stops):
            terms[5, cell + i] = peak[i] + np.log(summed[i])
            largest = max(largest, terms[5, cell + i])
        for i in range(n_stops):
            peak[i] = max(terms[5, cell + i] - largest, NEVER)
        log_total += float(largest)
    return log_total


@vector_kernel
def _backward(
    low: np.ndarray,
    high: np.ndarray,
    offsets: np.ndarray,
    prior: np.ndarray,
    limits: np.ndarray,
    log_length: np.ndarray,
    terms: np.ndarray,
    levels: np.ndarray,
    occupancy: np.ndarray,
    moments: np.ndarray,
    quantiles: np.ndarray,
) -> None:
    """Share the chance of each stop among the spans that end there, from the last state to the first."""
    stops, spans = np.ones(len(log_length), _f32), np.empty(len(log_length), _f32)
    earliest = latest = high[-1]  # The stops that are worth the work.
    for s in range(len(prior) - 1, -1, -1):
        base, origin = offsets[s] - low[s], low[s + 1]
        # Until the running sums below, ``occupancy`` holds the chance that each third begins at a cell.
        for t in range(earliest, min(latest, high[s]) + 1):
            cell = _u64(base + t)
            chance = stops[_u64(t - origin)] * quick_exp(terms[4, cell] - terms[5, cell])
            occupancy[0, cell] = occupancy[1, cell] = occupancy[2, cell] = chance
        for d in range(max(limits[s, 0], earliest - high[s]), min(limits[s, 1], latest - low[s]) + 1):
            begin = max(earliest, low[s] + d)
            stop, slot, third = _u64(base + begin), _u64(begin - origin), _u64(d + 1) // _u64(3)
            start, paid = stop - _u64(d), _log_prior(log_length[d], prior[s, 0], prior[s, 1], prior[s, 2])
            count, mass = _u64(min(latest, high[s] + d) + 1 - begin), _f32(0)
            for i in range(count):
                span = terms[0, start + i] + terms[1, start + third + i] + terms[2, stop - third + i]
                span += terms[3, stop + i] + paid
                spans[i] = stops[slot + i] * quick_exp(span - terms[5, stop + i])
                mass += spans[i]
            if mass > _NEGLIGIBLE:
                moments[s, 0] += mass
                moments[s, 1] += mass * log_length[d]
                moments[s, 2] += mass * log_length[d] ** 2
                for i in range(count):
                    occupancy[0, start + i] += spans[i]
                    occupancy[1, start + third + i] += spans[i]
                    occupancy[2, stop - third + i] += spans[i]
        total = first = middle = last = done = 0.0
        for t in range(low[s], high[s] + 1):
            total += occupancy[0, _u64(base + t)]
        level, next_earliest, next_latest = 0, high[s], low[s]
        for t in range(low[s], latest + 1):
            cell = _u64(base + t)
            spans[_u64(t - low[s])] = chance = occupancy[0, cell] / total
            first, middle, last = (
                first + occupancy[0, cell],
                middle + occupancy[1, cell],
                last + occupancy[2, cell],
            )
            done += stops[t - origin] if t >= earliest else 0.0
            occupancy[0, cell], occupancy[1, cell], occupancy[2, cell] = (
                first - middle,
                middle - last,
                last - done,
            )
            if chance > _NEGLIGIBLE:
                next_earliest, next_latest = min(next_earliest, t), t
            while level < len(levels) and first >= levels[level] * total:
                quantiles[s, level] = t
                level += 1
        stops, spans, earliest, latest = spans, stops, next_earliest, next_latest


def forward_backward(
    score: np.ndarray,
    bonus: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    prior: np.ndarray,
    limits: np.ndarray,
    levels: np.ndarray,
) -> Posterior:
    """Sum over the paths whose edges lie between ``low`` and ``high``, of which one must be possible.

    Parameters
    ----------
    score : float32 array of shape (3, n_cells)
        The log-weight of each frame in each third of a state, laid out as :func:`cell_offsets` says.
        A state of ``d`` frames has ``(d + 1) // 3`` in its first third and as many in its last.
    bonus : float32 array of shape (n_frames + 1,)
        The log-weight for a state that is not empty to stop at each place.
    low, high : integer arrays of shape (n_states + 1,)
        Never decreasing, from 0 to ``n_frames``.
    prior : array of shape (n_states, 3)
        The mean and the standard deviation of ``log d``, and the chance that the state is empty.
    limits : integer array of shape (n_states, 2)
        The least and the greatest length of a state that is not empty.
    levels : increasing array within (0, 1)
        The quantiles to report.
    """
    offsets = cell_offsets(low, high)
    centre, spread, empty = prior.T
    with np.errstate(divide="ignore"):
        logs = np.maximum(np.log([(1 - empty) / (spread * np.sqrt(2 * np.pi)), empty]), NEVER)
    log_length = np.log(np.maximum(np.arange(np.diff(offsets).max()), 1))
    shared = (
        low,
        high,
        offsets,
        np.column_stack([centre, 1 / spread, *logs]),
        np.maximum(limits, [1, 0]),
        log_length,
    )
    terms = np.empty((6, offsets[-1]), _f32)
    log_total = _forward(score, bonus, *shared, terms)
    if not log_total > NEVER / 2:
        raise ValueError("No path keeps to the windows and the allowed lengths.")
    found = np.zeros_like(score), np.zeros((len(prior), 3)), np.full((len(low), len(levels)), high[-1])
    _backward(*shared, terms, levels, *found)
    return Posterior(log_total, *found)
