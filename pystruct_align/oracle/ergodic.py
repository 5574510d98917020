"""Segments in any order: the programme for a recording that has no script.

A path is a run of spans, each with one of K labels, and a gap before, between and after them. A span
scores as in :mod:`.posterior`. A gap scores 0 a frame and has a geometric length. The work is
n_frames × K × (longest span + K).
"""

from typing import NamedTuple

import numpy as np

from .jit import vector_kernel
from .posterior import NEVER


class Lattice(NamedTuple):
    """The log-weights of all paths through one recording."""

    score: np.ndarray  # (3, n_frames, K): of a frame in each third of a span.
    bonus: np.ndarray  # (n_frames + 1,): of a span's starting or stopping at each place.
    lengths: np.ndarray  # (longest, K): of a span of 1, 2, ... frames.
    transitions: np.ndarray  # (K + 1, K + 1): from label to label, all finite. K is either end.
    gaps: np.ndarray  # (3, 3): the first, an inner and the last gap's being empty, opening, and each frame.

    def reversed(self) -> "Lattice":
        return Lattice(
            self.score[::-1, ::-1], self.bonus[::-1], self.lengths, self.transitions.T, self.gaps[::-1]
        )


class _Totals(NamedTuple):
    """The log-weights of the paths up to each place, summed or the best. Each is (n_frames + 1, K)."""

    start: np.ndarray  # Those that begin a span with the label there.
    stop: np.ndarray  # Those that end one there.


def best_labelling(lattice: Lattice) -> tuple[np.ndarray, np.ndarray]:
    """The labels (n_spans,) and the spans (n_spans, 2) of the best path, which has at least one."""
    totals = _totals(lattice, summed=False)
    running = _running_sums(lattice)
    end = lattice.score.shape[2]
    labels = []
    spans = []
    stop, label = divmod(int(_whole_paths(lattice, totals).argmax()), end)
    while label != end:
        lengths = np.arange(1, min(stop, len(lattice.lengths)) + 1)
        starts = stop - lengths
        thirds = (lengths + 1) // 3
        own = running[:, :, label]
        gains = own[0, starts + thirds] - own[0, starts] + own[2, stop] - own[2, stop - thirds]
        gains += own[1, stop - thirds] - own[1, starts + thirds]
        start = starts[np.argmax(totals.start[starts, label] + gains + lattice.lengths[lengths - 1, label])]
        labels.append(label)
        spans.append((start, stop))
        stop, label = _previous(lattice, totals, start, label)
    return np.array(labels[::-1]), np.array(spans[::-1])


def label_chances(lattice: Lattice) -> np.ndarray:
    """The chance that each frame lies in a span with each label, over all paths: (n_frames, K)."""
    forward = _totals(lattice, summed=True)
    backward = _totals(lattice.reversed(), summed=True)
    log_total = np.logaddexp.reduce(_whole_paths(lattice, forward), axis=None)
    starts = np.exp(forward.start + backward.stop[::-1] - lattice.bonus[:, None] - log_total)
    stops = np.exp(forward.stop + backward.start[::-1] - lattice.bonus[:, None] - log_total)
    return np.cumsum(starts - stops, axis=0)[:-1].clip(0, 1)


def _gap_weights(gap: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    empty, opening, each_frame = gap
    return np.where(lengths == 0, empty, opening + each_frame * lengths)


def _whole_paths(lattice: Lattice, totals: _Totals) -> np.ndarray:
    """By the stop and the label of their last span."""
    remaining = np.arange(len(totals.stop))[::-1]
    return totals.stop + _gap_weights(lattice.gaps[2], remaining)[:, None] + lattice.transitions[:-1, -1]


def _previous(lattice: Lattice, totals: _Totals, start: int, label: int) -> tuple[int, int]:
    """The stop and the label of the span before one, on the best path. The label is K if there is none."""
    reached = totals.start[start, label] - lattice.bonus[start]
    floor = reached - 1e-9 * (1 + abs(reached))
    for stop in range(start, 0, -1):
        gap = _gap_weights(lattice.gaps[1], np.array(start - stop))
        weights = totals.stop[stop] + gap + lattice.transitions[:-1, label]
        if weights.max() >= floor:
            return stop, int(weights.argmax())
    return 0, lattice.score.shape[2]


def _running_sums(lattice: Lattice) -> np.ndarray:
    return np.cumsum(np.pad(lattice.score, ((0, 0), (1, 0), (0, 0))), axis=1, dtype=float)


def _totals(lattice: Lattice, summed: bool) -> _Totals:
    running = _running_sums(lattice)
    first_gap = _gap_weights(lattice.gaps[0], np.arange(running.shape[1]))
    totals = _Totals(first_gap[:, None] + lattice.transitions[-1, :-1], np.full(running.shape[1:], NEVER))
    transitions = np.exp(lattice.transitions[:-1, :-1], dtype=float)
    arrays = running, lattice.bonus, lattice.lengths, transitions, lattice.gaps[1]
    _sweep(*(np.array(array, float, order="C") for array in arrays), summed, *totals)
    return totals


@vector_kernel
def _either(one: float, other: float, summed: bool) -> float:
    distance = abs(one - other)
    return max(one, other) + (np.log1p(np.exp(-distance)) if summed and distance < 20 else 0.0)


@vector_kernel
def _sweep(
    running: np.ndarray,
    bonus: np.ndarray,
    lengths: np.ndarray,
    transitions: np.ndarray,
    gap: np.ndarray,
    summed: bool,
    start: np.ndarray,
    stop: np.ndarray,
) -> None:
    """Fill ``stop``, and add to ``start`` the paths that already hold a span."""
    n_labels = start.shape[1]
    in_gap = np.full(n_labels, NEVER)  # By the label before the gap.
    ready = np.empty(n_labels)  # The same, for the paths on which a span may start.
    entry = np.empty(n_labels)
    for t in range(len(start)):
        for d in range(1, min(t, len(lengths)) + 1):
            third = (d + 1) // 3
            for k in range(n_labels):
                span = running[0, t - d + third, k] - running[0, t - d, k]
                span += running[1, t - third, k] - running[1, t - d + third, k]
                span += running[2, t, k] - running[2, t - third, k]
                span += start[t - d, k] + lengths[d - 1, k] + bonus[t]
                stop[t, k] = _either(stop[t, k], span, summed)
        top = NEVER
        for k in range(n_labels):
            ready[k] = _either(stop[t, k] + gap[0], in_gap[k], summed)
            in_gap[k] = _either(in_gap[k], stop[t, k] + gap[1], summed) + gap[2]
            top = max(top, ready[k])
            entry[k] = 0
        # The K × K transitions are taken in weights, not in their logarithms, which spares K² exponentials.
        for j in range(n_labels):
            weight = np.exp(ready[j] - top)
            for k in range(n_labels):
                step = weight * transitions[j, k]
                entry[k] = entry[k] + step if summed else max(entry[k], step)
        for k in range(n_labels):
            start[t, k] = _either(start[t, k], top + np.log(entry[k]), summed) + bonus[t]
