"""Forward-backward over segments: how likely each edge and each frame is, over all paths.

A state that holds ``d`` frames scores its first, middle and last third separately, adds a bonus for
the place where it stops, and pays a log-normal prior on ``d``. Each edge is confined to a window, so
the work is the sum over states of the product of their two windows, whatever the recording's length.
"""

from typing import NamedTuple

import numpy as np

from .jit import kernel, vector_kernel

N_PARTS = 3
# Beyond this many standard deviations the prior falls off linearly, so that no length is ruled out.
TAIL = 2.0
NEVER = -1e30  # The logarithm of zero. Finite, so that sums may be reordered.

_NEGLIGIBLE = 1e-6
_f32 = np.float32
_u64 = np.uint64  # Unsigned indices let the loops vectorise.

# The columns of the kernels' ``prior``.
_CENTRE, _SHARPNESS, _LOG_SCALE, _LOG_EMPTY = range(4)
# The rows of ``terms``. The first four are what a path gains if the state starts, begins its middle third,
# begins its last, or stops at a cell. The others are the log-weights of the paths that stop the state
# there: those that leave it empty, and all.
_START, _MIDDLE, _LAST, _STOP, _IF_EMPTY, _TOTAL = range(6)


class Posterior(NamedTuple):
    """What :func:`forward_backward` finds."""

    log_total: float  # The logarithm of the summed weight of all paths.
    occupancy: np.ndarray  # (3, n_cells): the chance that a frame is in each third of a state.
    moments: np.ndarray  # (n_states, 3): of 1, log d - its prior mean, and the square of that, if d > 0.
    quantiles: np.ndarray  # (n_states + 1, n_levels): of each edge.


@kernel
def cell_offsets(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Where each state's cells begin. State ``s`` has one for each frame of ``low[s]:high[s + 1] + 1``."""
    offsets = low.copy()
    offsets[0] = 0
    for s in range(len(low) - 1):
        offsets[s + 1] = offsets[s] + high[s + 1] - low[s] + 1
    return offsets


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


@kernel
def _prepare(given: np.ndarray, offsets: np.ndarray, prior: np.ndarray) -> int:
    """Fill the kernels' ``prior``, and return the most cells that a state has."""
    widest = 0
    for s in range(len(given)):
        spread = given[s, 1]
        empty = given[s, 2]
        prior[s, _CENTRE] = given[s, 0]
        prior[s, _SHARPNESS] = 1 / spread
        prior[s, _LOG_SCALE] = np.log((1 - empty) / (spread * np.sqrt(2 * np.pi))) if empty < 1 else NEVER
        prior[s, _LOG_EMPTY] = np.log(empty) if empty > 0 else NEVER
        widest = max(widest, offsets[s + 1] - offsets[s])
    return widest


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
    peak: np.ndarray,
    summed: np.ndarray,
) -> float:
    """Fill ``terms``, and return the log of the total weight. ``peak`` and ``summed`` start at zero.

    Each stop's sum is kept as its largest term, ``peak``, and the sum relative to that. Between two
    states, ``peak`` has the log-weight of each edge.
    """
    log_total = 0.0
    for s in range(len(prior)):
        base = offsets[s] - low[s]
        origin = low[s + 1]  # The first stop.
        first = middle = last = 0.0  # The running sums of the three thirds' scores.
        for t in range(low[s], high[s + 1] + 1):
            cell = _u64(base + t)
            entry = peak[_u64(t - low[s])] if t <= high[s] else NEVER
            terms[_START, cell] = entry - first
            terms[_MIDDLE, cell] = first - middle
            terms[_LAST, cell] = middle - last
            terms[_STOP, cell] = last + bonus[_u64(t)]
            terms[_IF_EMPTY, cell] = entry + prior[s, _LOG_EMPTY]
            first += score[0, cell]
            middle += score[1, cell]
            last += score[2, cell]

        n_stops = _u64(high[s + 1] + 1 - origin)
        cell = _u64(base + origin)
        for i in range(n_stops):
            peak[i] = terms[_IF_EMPTY, cell + i]
            summed[i] = 1
        for d in range(max(limits[s, 0] or 1, origin - high[s]), min(limits[s, 1], high[s + 1] - low[s]) + 1):
            begin = max(origin, low[s] + d)
            slot = _u64(begin - origin)
            stop = _u64(base + begin)
            start = stop - _u64(d)
            third = _u64(d + 1) // _u64(3)
            paid = _log_prior(log_length[d], prior[s, _CENTRE], prior[s, _SHARPNESS], prior[s, _LOG_SCALE])
            for i in range(_u64(min(high[s + 1], high[s] + d) + 1 - begin)):
                span = terms[_START, start + i] + terms[_MIDDLE, start + third + i]
                span += terms[_LAST, stop - third + i] + terms[_STOP, stop + i] + paid
                top = peak[slot + i]
                rest = summed[slot + i]
                ratio = quick_exp(-abs(span - top))
                peak[slot + i] = span if span > top else top
                summed[slot + i] = rest * ratio + _f32(1) if span > top else rest + ratio

        largest = _f32(-np.inf)
        for i in range(n_stops):
            peak[i] += np.log(summed[i])
            terms[_TOTAL, cell + i] = peak[i]
            largest = peak[i] if peak[i] > largest else largest
        for i in range(n_stops):
            peak[i] = peak[i] - largest if peak[i] - largest > NEVER else NEVER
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
    stops: np.ndarray,
    spans: np.ndarray,
    occupancy: np.ndarray,
    moments: np.ndarray,
    quantiles: np.ndarray,
) -> None:
    """Share the chance of each stop among the spans that end there, from the last state to the first.

    ``stops`` has the chance of each of a state's stops, and ``spans`` is room for those of one length.
    """
    stops[0] = 1
    earliest = latest = high[-1]  # The stops that are worth the work.
    for s in range(len(prior) - 1, -1, -1):
        base = offsets[s] - low[s]
        origin = low[s + 1]
        # Until the running sums below, ``occupancy`` holds the chance that each third begins at a cell.
        for t in range(earliest, min(latest, high[s]) + 1):
            cell = _u64(base + t)
            chance = stops[_u64(t - origin)] * quick_exp(terms[_IF_EMPTY, cell] - terms[_TOTAL, cell])
            occupancy[0, cell] = occupancy[1, cell] = occupancy[2, cell] = chance
        for d in range(max(limits[s, 0] or 1, earliest - high[s]), min(limits[s, 1], latest - low[s]) + 1):
            begin = max(earliest, low[s] + d)
            slot = _u64(begin - origin)
            stop = _u64(base + begin)
            start = stop - _u64(d)
            third = _u64(d + 1) // _u64(3)
            paid = _log_prior(log_length[d], prior[s, _CENTRE], prior[s, _SHARPNESS], prior[s, _LOG_SCALE])
            count = _u64(min(latest, high[s] + d) + 1 - begin)
            mass = _f32(0)
            for i in range(count):
                span = terms[_START, start + i] + terms[_MIDDLE, start + third + i]
                span += terms[_LAST, stop - third + i] + terms[_STOP, stop + i] + paid
                spans[i] = stops[slot + i] * quick_exp(span - terms[_TOTAL, stop + i])
                mass += spans[i]
            if mass > _NEGLIGIBLE:
                excess = log_length[d] - prior[s, _CENTRE]
                moments[s, 0] += mass
                moments[s, 1] += mass * excess
                moments[s, 2] += mass * excess * excess
                for i in range(count):
                    occupancy[0, start + i] += spans[i]
                    occupancy[1, start + third + i] += spans[i]
                    occupancy[2, stop - third + i] += spans[i]

        total = 0.0
        for t in range(low[s], high[s] + 1):
            total += occupancy[0, _u64(base + t)]
        first = middle = last = done = 0.0  # The chances that each third has begun, and that all have ended.
        level = 0
        next_earliest = high[s]
        next_latest = low[s]
        for t in range(low[s], latest + 1):
            cell = _u64(base + t)
            spans[_u64(t - low[s])] = chance = occupancy[0, cell] / total
            first += occupancy[0, cell]
            middle += occupancy[1, cell]
            last += occupancy[2, cell]
            done += stops[t - origin] if t >= earliest else 0.0
            occupancy[0, cell] = first - middle
            occupancy[1, cell] = middle - last
            occupancy[2, cell] = last - done
            if chance > _NEGLIGIBLE:
                next_earliest = min(next_earliest, t)
                next_latest = t
            while level < len(levels) and first >= levels[level] * total:
                quantiles[s, level] = t
                level += 1
        stops, spans = spans, stops  # This state's starts are the stops of the one before.
        earliest = next_earliest
        latest = next_latest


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
    prepared = np.empty((len(prior), _LOG_EMPTY + 1))
    widest = _prepare(prior, offsets, prepared)
    log_length = np.log(np.maximum(np.arange(widest), 1))
    chain = low, high, offsets, prepared, limits
    terms = np.empty((_TOTAL + 1, offsets[-1]), _f32)
    room = np.zeros((2, len(log_length)), _f32)
    log_total = _forward(score, bonus, *chain, log_length, terms, *room)
    if not log_total > NEVER / 2:
        raise ValueError("No path keeps to the windows and the allowed lengths.")
    found = Posterior(
        log_total,
        occupancy=np.zeros_like(score),
        moments=np.zeros((len(prior), 3)),
        quantiles=np.full((len(low), len(levels)), high[-1]),
    )
    _backward(*chain, log_length, terms, levels, *room, found.occupancy, found.moments, found.quantiles)
    return found
