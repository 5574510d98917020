"""Assignments, spans and time stamps: their checks, and the conversions between them."""

import numpy as np
from numpy.typing import ArrayLike

from ..oracle import Chain, earliest_path, latest_path


def to_spans(y: np.ndarray, n_items: int) -> np.ndarray:
    """Each item's start and exclusive stop, shape (n_items, 2), with NaN for an absent item."""
    frames = np.flatnonzero(y >= 0)
    cuts = np.searchsorted(y[frames], np.arange(n_items + 1))
    present = cuts[1:] > cuts[:-1]
    spans = np.full((n_items, 2), np.nan)
    spans[present, 0] = frames[cuts[:-1][present]]
    spans[present, 1] = frames[cuts[1:][present] - 1] + 1
    return spans


def to_assignment(spans: np.ndarray, n_frames: int) -> np.ndarray:
    """The inverse of :func:`to_spans`."""
    present = np.flatnonzero(~np.isnan(spans[:, 0]))
    chain = Chain(len(present))
    edges = np.concatenate([[0], spans[present].ravel(), [n_frames]]).astype(np.int64)
    return np.repeat(chain.per_state(present, -1), np.diff(edges))


def check_assignment(
    y: ArrayLike, n_frames: int | None = None, n_items: int | None = None, *, complete: bool = True
) -> np.ndarray:
    """Return ``y`` as integers if it is an assignment. Unless ``complete``, items may be absent."""
    given = np.asarray(y)
    if given.ndim != 1 or given.size == 0 or given.dtype.kind not in "fiu":
        raise ValueError(f"y must be a 1-d array of item indices, not {given.dtype} of shape {given.shape}.")
    if n_frames is not None and len(given) != n_frames:
        raise ValueError(f"y has length {len(given)}, but there are {n_frames} frames.")
    if given.dtype.kind == "f" and not (np.isfinite(given) & (given == np.round(given))).all():
        raise ValueError("y must hold whole numbers: item indices, or -1 for background.")
    y = given.astype(np.int64, copy=False)
    runs = y[np.concatenate([[True], y[1:] != y[:-1]])]
    order = runs[runs != -1]
    limit = n_items or len(y)
    if (outside := order[(order < 0) | (order >= limit)]).size:
        raise ValueError(
            f"y holds {outside[0]}, but takes positions in the script (0 to {limit - 1}) or -1 for a gap."
        )
    if (back := np.flatnonzero(order[1:] <= order[:-1])).size:
        raise ValueError(
            f"y is out of order: item {order[back[0] + 1]} follows item {order[back[0]]}. "
            "Each item holds one unbroken run of frames, in the script's order."
        )
    expected = n_items or order.max(initial=0) + 1
    if complete and len(order) < expected:
        raise ValueError(f"y gives no frame to item {np.setdiff1d(np.arange(expected), order)[0]}.")
    return y


def check_times(
    y: ArrayLike, n_frames: int, n_items: int, places: np.ndarray | None = None
) -> np.ndarray | None:
    """An entry of ``Y`` as spans that some assignment has, with NaN for what is not known.

    Real time stamps fall between frames, overlap and run past the end. They are rounded, cut and
    nudged as little as it takes; those that need none of it stay as they are. ``places`` are the
    items' numbers in messages.
    """
    places = np.arange(n_items) if places is None else places
    given = np.asarray(y)
    if given.ndim != 2:
        return to_spans(check_assignment(given, n_frames, n_items), n_items)
    if given.shape != (n_items, 2) or given.dtype.kind not in "fiuO":
        raise ValueError(f"times must be numbers of shape ({n_items}, 2), not {given.dtype} {given.shape}.")
    times = given.astype(float)
    known = ~np.isnan(times)
    if not known.any():
        return None
    start, stop = times.T
    faults = {
        "has a negative or infinite time": ((times < 0) | np.isinf(times)).any(axis=1),
        "stops before it starts": stop < start,
        "is out of order: it comes before an earlier item starts": (
            np.fmin(start, stop) < np.fmax.accumulate(start)
        ),
        # A tenth over is a sloppy time stamp; more is another recording or another unit.
        f"lies past the end of the {n_frames} frames": np.fmin(start, stop) > 1.1 * n_frames + 1,
    }
    for fault, found in faults.items():
        for item in np.flatnonzero(found)[:1]:
            raise ValueError(f"item {places[item]}, timed {start[item]:g} to {stop[item]:g}, {fault}.")

    settled = np.minimum(times, n_frames)
    settled[:, 1] = np.fmin.accumulate(settled[::-1, 1])[::-1]
    needed = (np.arange(n_items)[:, None] + [0, 1])[known]
    settled[known] = nudge(settled[known], needed, n_frames - n_items)
    settled[~known] = np.nan
    exact = times[known]
    clean = (exact % 1 == 0).all() and (np.diff(exact) >= 0).all() and exact[-1] <= n_frames
    if clean and not (start == stop).any():
        for item in np.flatnonzero((known & (settled != times)).any(axis=1))[:1]:
            raise ValueError(
                f"the known times near item {places[item]} leave no frame for the untimed items."
            )
    return settled


def timed_shares(times: np.ndarray, n_frames: int) -> np.ndarray:
    """How far each frame is timed, from 0 to 1.

    A line counts 1 if its start and stop are known, and a half if one is. The frames between two known
    times count as the mean of the lines that lie there, or as 1 if that is only a gap.
    """
    edges = np.concatenate([[0], times.ravel(), [n_frames]])
    known = np.flatnonzero(~np.isnan(edges))
    lines_before = known // 2
    summed = np.append(0, np.cumsum(np.isfinite(times).mean(axis=1)))
    n_lines = np.diff(lines_before)
    shares = np.divide(np.diff(summed[lines_before]), n_lines, out=np.ones(len(n_lines)), where=n_lines > 0)
    return np.repeat(shares, np.diff(edges[known]).astype(np.int64))


def nudge(times: np.ndarray, needed: np.ndarray, spare: int) -> np.ndarray:
    """Whole frames near ``times``, each with room for the ``needed`` frames before it and for the rest."""
    # Less what is needed, valid times are just a sequence within [0, spare] that never decreases.
    slack = np.round(times).astype(np.int64) - needed
    middle = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) // 2
    return np.clip(middle, 0, spare) + needed


def edge_bounds(
    chain: Chain,
    n_frames: int,
    times: np.ndarray | None,
    *,
    within: bool = False,
    shortest: np.ndarray | None = None,
    longest: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The earliest and the latest frame for each of a path's ``n_states + 1`` edges.

    Items start and stop at their known ``times`` or, if ``within``, anywhere between them. ``shortest``
    and ``longest`` limit the lengths of the states. State ``s`` can only hold frames in
    ``earliest[s]:latest[s + 1]``, and a path that keeps to these windows keeps to the times.
    """
    low = np.zeros(chain.n_states + 1)
    high = np.full(chain.n_states + 1, float(n_frames))
    high[0] = 0
    low[-1] = n_frames
    if times is not None:
        starts = np.arange(chain.n_states)[chain.items]
        for edges, known, is_start in ((starts, times[:, 0], True), (starts + 1, times[:, 1], False)):
            if is_start or not within:
                low[edges] = np.fmax(low[edges], known)
            if not is_start or not within:
                high[edges] = np.fmin(high[edges], known)
    least = chain.shortest() if shortest is None else shortest
    most = np.full(chain.n_states, n_frames) if longest is None else np.minimum(longest, n_frames)
    earliest = earliest_path(low, least, most)
    latest = latest_path(high, least, most)
    if (earliest > latest).any():
        if times is not None:
            _check_gaps(chain, n_frames, times, within)
        rules = ["the known times"] * (times is not None)
        rules += ["the limits on durations"] * (shortest is not None or longest is not None)
        raise ValueError(
            f"no assignment of the {n_frames} frames keeps to {' and '.join(rules)} "
            f"with background={chain.background!r}."
        )
    return earliest.astype(np.int64), latest.astype(np.int64)


def _check_gaps(chain: Chain, n_frames: int, times: np.ndarray, within: bool) -> None:
    """Name the first gap that the known times leave and the background forbids, or the reverse."""
    gaps = np.diff(np.concatenate([[0], times.ravel(), [n_frames]]))[::2]
    wrong = {"none": gaps > 0, "required": (gaps == 0) & (not within)}.get(chain.background, [])
    for gap in np.flatnonzero(wrong)[:1]:
        place = f"before item {gap}" if gap < chain.n_items else "after the last item"
        raise ValueError(
            f"the known times leave {gaps[gap]:g} frame(s) of background {place}, which "
            f"background={chain.background!r} forbids. Change the times, or use 'optional'."
        )
