"""Where a recording is cut into units, the runs of frames that the model takes as its observations.

Units are of equal length on a clock that follows the content. It slows down where the frames hardly
change, and a long steady stretch counts as a short one. Idle time then costs no resolution, and the
frame rate does not matter. Durations are measured in units, and so on this clock.
"""

import numpy as np

from ..oracle import kernel, vector_kernel
from .config import Config
from .levels import median

_USUAL_SPEED = 0.75  # This share of a recording's path is covered more slowly than at the usual speed.
_SLOWEST = 1e-4
_ATOMS_PER_UNIT = 8
_MANY_ATOMS = 4096
_NOVELTY_REACHES = (1, 3)  # In units.


def clock_rates(frames: np.ndarray, full_speed: float) -> np.ndarray:
    """How far each frame advances the clock, in (0, 1]: its speed over a share of the usual speed."""
    speeds = _speeds(frames)
    ordered = np.sort(speeds)
    if not ordered[-1]:
        return np.ones(len(frames))
    covered = ordered.cumsum()
    usual = ordered[covered.searchsorted(_USUAL_SPEED * covered[-1])]
    return (speeds / (full_speed * usual)).clip(_SLOWEST, 1)


def cut(frames: np.ndarray, rates: np.ndarray, n_units: int, config: Config) -> np.ndarray:
    """The edges of up to ``n_units`` units, from 0 to the number of frames."""
    clock = running_sum(rates)
    atoms = _equal_parts(clock, max(_ATOMS_PER_UNIT * n_units, min(_MANY_ATOMS, len(frames) // 4)))
    n_pieces = round(config.pieces_per_item * n_units / config.units_per_item)
    lengths = _steady_pieces(pool(frames, atoms), clock[atoms[1:]] - clock[atoms[:-1]], n_pieces)
    counted = np.minimum(lengths, config.longest_piece * median(lengths))
    clock = np.interp(clock, running_sum(lengths), running_sum(counted))
    return _equal_parts(clock, n_units).copy()


@kernel
def subdivide(cuts: np.ndarray, n_parts: int) -> np.ndarray:
    """Cut each unit into ``n_parts``, or into frames if it has fewer."""
    finer = np.empty(cuts[-1] + 1, np.int64)
    count = 0
    for unit in range(len(cuts) - 1):
        length = cuts[unit + 1] - cuts[unit]
        parts = n_parts if n_parts < length else length
        for part in range(parts):
            finer[count + part] = cuts[unit] + (2 * part * length + parts) // (2 * parts)
        count += parts
    finer[count] = cuts[-1]
    return finer[: count + 1]


def novelty(units: np.ndarray, width: int, first_unit: np.ndarray, zoom: np.ndarray) -> np.ndarray:
    """For each edge of a unit, the log of how much the first ``width`` features change there.

    That is relative to the mean change in its stream, and 0 between streams.
    """
    product = np.ones(len(units) + 1)
    for reach in _NOVELTY_REACHES:
        reaches = np.maximum(np.round(reach * zoom), 1).astype(np.int64)
        _relative_changes(units, first_unit, reaches, np.empty((2, width)), np.empty_like(product), product)
    return np.log(product) / 2


def running_sum(values: np.ndarray | list[int]) -> np.ndarray:
    """From 0 to the total."""
    values = np.asarray(values)
    sums = np.zeros(len(values) + 1, values.dtype)
    values.cumsum(out=sums[1:])
    return sums


def pool(frames: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """The mean frame of each unit."""
    means = np.empty((len(cuts) - 1, frames.shape[1]), np.float32)
    pool_into(frames, cuts, means)
    return means


@vector_kernel
def pool_into(frames: np.ndarray, cuts: np.ndarray, means: np.ndarray) -> None:
    """As :func:`pool`. Further columns of ``means`` are left as they are."""
    width = frames.shape[1]
    for unit in range(len(means)):
        share = np.float32(1 / (cuts[unit + 1] - cuts[unit]))
        for f in range(width):
            means[unit, f] = 0
        for t in range(cuts[unit], cuts[unit + 1]):
            for f in range(width):
                means[unit, f] += share * frames[t, f]


@kernel
def _equal_parts(clock: np.ndarray, count: int) -> np.ndarray:
    """Frames at which the clock has run equally far. ``clock`` has an entry for each edge of a frame."""
    n_frames = len(clock) - 1
    cuts = np.empty(n_frames + 1, np.int64)
    cuts[0] = 0
    n_cuts = 1
    pace = count / clock[-1]
    part = 1 + int(0.501 * clock[1] * pace)  # The next part to begin.
    for t in range(1, n_frames):
        # Just above a half, so that ties, which an even clock is full of, do not hang on the last digit.
        reached = (clock[t] + 0.501 * (clock[t + 1] - clock[t])) * pace
        if count >= n_frames or part < min(reached, count):
            cuts[n_cuts] = t
            n_cuts += 1
            part = int(np.ceil(reached))
    cuts[n_cuts] = n_frames
    return cuts[: n_cuts + 1]


@vector_kernel
def _squared_distance(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = np.float32(0)
    for f in range(len(left)):
        total += (left[f] - right[f]) ** 2
    return total


@kernel
def _speeds(frames: np.ndarray) -> np.ndarray:
    """A run of equal frames shares half of the jump into it and half of the jump out of it.

    The first run and the last have only one jump, and take the whole of it.
    """
    speeds = np.zeros(len(frames))
    start = 0
    into = 0.0
    for stop in range(1, len(frames) + 1):
        out = into
        if stop < len(frames):
            squared = _squared_distance(frames[stop - 1], frames[stop])
            if squared <= 1e-9:  # No more than rounding.
                continue
            out = np.sqrt(squared)
        for t in range(start, stop):
            speeds[t] = (into + out if start else 2 * out) / 2 / (stop - start)
        start = stop
        into = out
    return speeds


@kernel
def _steady_pieces(means: np.ndarray, lengths: np.ndarray, n_pieces: int) -> np.ndarray:
    """Merge neighbours by Ward's criterion, in place, and return the lengths of the pieces that remain.

    Each pass merges the cheapest pairs, up to half of them. Merging goes on below ``n_pieces`` for as long
    as the difference could be noise.
    """
    count = len(means)
    # The largest of n chi-squared variables with d degrees of freedom, over their median, is about this.
    share = 2 * np.log(count) / max(means.shape[1] - 1, 1)
    excess = 1 + 2 * np.sqrt(share) + 2 * share
    noise = 0.0
    room = np.zeros(count)
    while count > 1:
        costs = room[: count - 1]
        _merge_costs(means, lengths, costs)
        if count == len(means):
            noise = excess * (_nth_smallest(costs, count // 2) + _nth_smallest(costs, (count + 1) // 2)) / 2
        n_noisy = 0
        for cost in costs:
            n_noisy += cost <= noise
        n_merges = min(max(count - n_pieces, n_noisy), count // 2)
        if n_merges < 1:
            break
        count = _merge(means, lengths, costs, _nth_smallest(costs, n_merges))
    return lengths[:count]


@kernel
def _nth_smallest(values: np.ndarray, n: int) -> float:
    """By bisection, since numba's own partition takes seconds to compile."""
    low = 0.0
    high = np.inf
    pivot = values[0]
    while low < high:
        n_below = 0
        below = 0.0
        above = np.inf
        for value in values:
            n_below += value <= pivot
            below = value if below < value <= pivot else below
            above = value if pivot < value < above else above
        if n_below >= n:
            high = below
        else:
            low = above
        pivot = min((low + high) / 2, 4 * low) if low else high / 2
        pivot = pivot if pivot < high else low
    return high


@kernel
def _merge_costs(means: np.ndarray, lengths: np.ndarray, costs: np.ndarray) -> None:
    """How much the sum of squares grows if pieces i and i + 1 merge: nᵢnⱼ / (nᵢ + nⱼ) |μᵢ - μⱼ|²."""
    for i in range(len(costs)):
        weight = lengths[i] * lengths[i + 1] / (lengths[i] + lengths[i + 1])
        costs[i] = weight * _squared_distance(means[i], means[i + 1])


@vector_kernel
def _merge(means: np.ndarray, lengths: np.ndarray, costs: np.ndarray, limit: float) -> int:
    """Merge each pair that costs at most ``limit`` and no more than the next. Return the pieces left."""
    count = 0
    i = 0
    while i <= len(costs):
        merges = i < len(costs) and costs[i] <= limit and costs[i] <= costs[min(i + 1, len(costs) - 1)]
        other = i + 1 if merges else i
        length = lengths[i] + lengths[other] if merges else lengths[i]
        share = np.float32(lengths[other] / length)
        for f in range(means.shape[1]):
            means[count, f] = means[i, f] + share * (means[other, f] - means[i, f])
        lengths[count] = length
        count += 1
        i = other + 1
    return count


@vector_kernel
def _relative_changes(
    units: np.ndarray,
    first_unit: np.ndarray,
    reaches: np.ndarray,
    sums: np.ndarray,
    change: np.ndarray,
    product: np.ndarray,
) -> None:
    """Multiply ``product`` by |mean of the ``reach`` units after a place - mean of those before it|².

    Within each stream, that is scaled to a mean of 1. ``sums`` and ``change`` are room to work in.
    """
    before = sums[0]
    after = sums[1]
    width = len(before)
    for stream in range(len(reaches)):
        start = first_unit[stream]
        stop = first_unit[stream + 1]
        reach = reaches[stream]
        for f in range(width):
            before[f] = after[f] = 0
        summed = 0.0
        for place in range(start + 1 - reach, stop):
            enters = place + reach - 1
            crosses = place - 1
            leaves = place - reach - 1
            if enters < stop:
                for f in range(width):
                    after[f] += units[enters, f]
            if leaves >= start:
                for f in range(width):
                    before[f] -= units[leaves, f]
            if crosses >= start:
                early = 1 / min(reach, place - start)
                late = 1 / min(reach, stop - place)
                total = 0.0
                for f in range(width):
                    after[f] -= units[crosses, f]
                    before[f] += units[crosses, f]
                    total += (late * after[f] - early * before[f]) ** 2
                change[place] = total + 1e-4 * width
                summed += change[place]
        for place in range(start + 1, stop):
            product[place] *= change[place] * (stop - start - 1) / summed
