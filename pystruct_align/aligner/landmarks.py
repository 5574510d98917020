"""Where exactly the person who gave the times puts an edge.

The emissions say what an item looks like, which leaves its edges wherever two looks are equally likely.
A person goes by a landmark, such as the first movement of a hand. So a conditional logit learns to pick
each known edge out of the places around it, and then moves the edges that were found.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from ..streams import principal_axes
from .grid import Grid, Track
from .items import Design
from .levels import median
from .units import pool

_N_AXES = 24
_STEPS_PER_ITEM = 24
_REACH = 10  # In steps, on either side of an edge.
_BOXES = np.array([-8, -4, -2, -1, 0, 1, 2, 4, 8])  # Their bounds around a place, in steps.
_CHANGE_SIZE = 2.0  # Of the features that say how much the frames change, beside the frames' own.
_SHARED_SIZE = 0.6  # Of the indicators that all labels share, beside an item's vector.
_RIDGE = 25.0
_SHRINKAGE = 0.3  # Of the whitening.
_ITERATIONS = 10
_SLACK = 0.12  # How far an edge is usually off, as a share of its item's length.
_MAX_EDGES = 3000
_AT_ONCE = 256

N_KINDS = 3  # An item starts after a gap, stops before one, or gives way to the next.


def n_place_features(n_axes: int) -> int:
    n_boxes = len(_BOXES) - 1
    return n_boxes * n_axes + n_boxes // 2


class _Edges(NamedTuple):
    """The distinct edges of one stream's path. Each has a row for each."""

    frames: np.ndarray
    design: sparse.csr_array  # The vector of the item that starts, that of the one that stops, and the kind.
    lengths: np.ndarray  # Of the shorter of these items.
    is_known: np.ndarray
    is_inner: np.ndarray
    is_idle: np.ndarray  # No item starts or stops there.

    @classmethod
    def of(cls, track: Track, design: Design, path: np.ndarray) -> "_Edges":
        stream = track.stream
        frames = np.unique(path)
        spans = stream.chain.spans(path)
        present = np.flatnonzero(spans[:, 1] > spans[:, 0])
        neighbours = np.full((2, len(frames)), -1)  # The item that starts, and the one that stops.
        for side in range(2):
            neighbours[side, np.searchsorted(frames, spans[present, side])] = present
        starts, stops = neighbours >= 0
        kinds = _SHARED_SIZE * np.column_stack([starts & ~stops, stops & ~starts, starts & stops])
        vectors = sparse.csr_array(design)[:, :-1]
        vectors.resize(stream.n_items + 1, vectors.shape[1])  # A last row of zeros stands for a gap.
        lengths = np.append(spans[:, 1] - spans[:, 0], stream.n_frames)
        return cls(
            frames,
            sparse.hstack([vectors[neighbours[0]], vectors[neighbours[1]], kinds], "csr", np.float32),
            lengths[neighbours].min(axis=0),
            np.isin(frames, [] if stream.times is None else stream.times),
            (frames > 0) & (frames < stream.n_frames),
            ~starts & ~stops,
        )


class _Places(NamedTuple):
    """Those around some edges. Each is (n_edges, n_places, ...), with the edge itself in the middle."""

    frames: np.ndarray
    features: np.ndarray
    barred: np.ndarray  # -inf if the place, or its mirror image, lies outside the recording, and otherwise 0.

    def scores(self, directions: np.ndarray) -> np.ndarray:
        return (self.features @ directions[:, :, None])[:, :, 0] + self.barred


@dataclass(frozen=True)
class Landmarks:
    """An edge with the vector ψ gives a place with the features φ the score ψ · weights · φ."""

    axes: np.ndarray  # (width, n_axes)
    step: float  # Between places, in the recording's usual units.
    weights: np.ndarray  # (2 (n_dims - 1) + 3, n_features)

    @classmethod
    def fit(cls, grid: Grid, tracks: Sequence[Track], path: np.ndarray) -> "Landmarks | None":
        """From the known edges of a ``path`` in frames. The others only tell which items touch."""
        all_edges = []
        for index, track in enumerate(tracks):
            own_path = path[grid.edges_of(index)] - grid.first_frame[index]
            all_edges.append(_Edges.of(track, grid.design[grid.items_of(index)], own_path))
        examples = [np.flatnonzero(edges.is_known & edges.is_inner) for edges in all_edges]
        n_examples = sum(map(len, examples))
        if not n_examples:
            return None
        stride = math.ceil(n_examples / _MAX_EDGES)
        examples = [own[::stride] for own in examples]

        width = tracks[0].projected.frames.shape[1]  # Without the context.
        units = grid.units[:: math.ceil(len(grid.units) / _MAX_EDGES), :width]
        variances, axes = principal_axes(units, _N_AXES)
        axes = (axes.T / np.sqrt(variances.mean() + 1e-6)).astype(np.float32)
        unit_lengths = np.array([_unit(track) for track in tracks])
        item_lengths = np.diff(grid.spans(path))[:, 0] / unit_lengths[grid.stream_of_item]
        step = float(np.median(item_lengths[grid.known > 0])) / _STEPS_PER_ITEM
        unweighted = cls(axes, step, np.empty(0))

        around = []
        designs = []
        for track, edges, own in zip(tracks, all_edges, examples, strict=True):
            if len(own):
                around.append(unweighted._around(track, edges.frames[own]))
                designs.append(edges.design[own])
        places = _Places(*map(np.concatenate, zip(*around, strict=True)))
        return replace(unweighted, weights=_fit_logit(sparse.vstack(designs), places))

    def moved(self, track: Track, design: Design, path: np.ndarray) -> np.ndarray:
        """One stream's path in frames, with each edge at the median of its posterior."""
        edges = _Edges.of(track, design, path)
        free = np.flatnonzero(edges.is_inner & ~edges.is_known & ~edges.is_idle)
        frames = edges.frames.copy()
        for first in range(0, len(free), _AT_ONCE):
            some = free[first : first + _AT_ONCE]
            places = self._around(track, frames[some])
            prior = -abs(places.frames - frames[some, None]) / (0.5 + _SLACK * edges.lengths[some, None])
            chances = softmax(prior + places.scores(edges.design[some] @ self.weights), axis=1)
            middle = (chances.cumsum(axis=1) < 0.5).sum(axis=1)
            frames[some] = places.frames[np.arange(len(some)), middle]
        # A missing line gives way on either side.
        earliest = np.maximum.accumulate(np.where(edges.is_idle, 0, frames))
        frames = np.minimum.accumulate(np.maximum(frames, earliest)[::-1])[::-1]
        return frames[np.searchsorted(edges.frames, path)]

    def _around(self, track: Track, edges: np.ndarray) -> _Places:
        """The features are each box's mean frame, and how much the two sides of a place differ."""
        n_frames = track.stream.n_frames
        step = max(self.step * _unit(track), 1)
        offsets = np.round(step * (np.arange(-_REACH, _REACH + 1)[:, None] + _BOXES)).astype(int)
        bounds = np.clip(edges[:, None, None] + offsets, 0, n_frames)
        cuts = np.unique(bounds)
        sums = np.zeros((len(cuts), self.axes.shape[1]))
        np.cumsum(pool(track.projected.frames, cuts) @ self.axes * np.diff(cuts)[:, None], 0, out=sums[1:])
        sizes = np.maximum(np.diff(bounds), 1)[..., None]
        boxes = (np.diff(sums[np.searchsorted(cuts, bounds)], axis=2) / sizes).astype(np.float32)
        before, after = np.split(boxes, 2, axis=2)
        change = _CHANGE_SIZE * np.log(np.mean((after - before[:, :, ::-1]) ** 2, axis=3) + 0.01)
        features = np.concatenate([boxes.reshape(*change.shape[:2], -1), change], axis=2)
        middle = len(_BOXES) // 2
        fits = abs(offsets[:, middle]) <= np.minimum(edges, n_frames - edges)[:, None]
        barred = np.where(fits, np.float32(0), np.float32(-np.inf))
        return _Places(bounds[:, :, middle], features - features.mean(axis=1, keepdims=True), barred)


def _unit(track: Track) -> float:
    return median(np.diff(track.cuts))


def _fit_logit(design: sparse.csr_array, places: _Places) -> np.ndarray:
    """The weights under which each edge prefers its middle place. The ridge acts on whitened features."""
    features = places.features
    n_features = features.shape[2]
    rows = features[:: -(-len(features) // 500)].reshape(-1, n_features)
    variances, axes = principal_axes(rows, n_features)
    whitening = (axes.T / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-6)).astype(np.float32)
    whitened = places._replace(
        features=(features.reshape(-1, n_features) @ whitening).reshape(features.shape)
    )

    # Only the dimensions in use are solved for, each on the scale of its curvature.
    uses = (design**2).sum(axis=0)
    used = np.flatnonzero(uses)
    scale = 1 / np.sqrt(_RIDGE + uses[used, None] / 2)
    narrow = design[:, used]

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        weights = (scale * scaled.reshape(-1, n_features)).astype(np.float32)
        log_chances = log_softmax(whitened.scores(narrow @ weights), axis=1)
        errors = np.exp(log_chances)
        errors[:, _REACH] -= 1
        gradient = narrow.T @ (errors[:, None] @ whitened.features)[:, 0] + _RIDGE * weights
        loss = _RIDGE / 2 * np.sum(weights**2) - log_chances[:, _REACH].sum()
        return float(loss), (scale * gradient).ravel()

    start = np.zeros(len(used) * n_features)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS})
    weights = np.zeros((design.shape[1], n_features), np.float32)
    weights[used] = scale * found.x.reshape(-1, n_features) @ whitening.T
    return weights
