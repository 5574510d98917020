"""The parameters of the relaxation, and what they come to for each stream."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from ..oracle import kernel
from ..streams import ItemEncoder, Stream, edge_bounds, naming, timed_shares

BandShape = Literal["band", "parallelogram"]
Supervision = Literal["fixed", "within"]

# The default priors. Costs are in units of an item's squared norm, so that they scale with the error.
_GAP_SHARE = 0.25
_ITEM_STIFFNESS = 1.0
_GAP_STIFFNESS = 0.2
_BAND_COST = 0.3
_BAND_WIDTH = 0.6

# What the objective holds about one state of a stream.
_STATE_FIELDS = [
    ("row", np.int64),  # Its item. The gaps share the row after the last item.
    ("start", np.int64),  # It may hold the frames start:stop,
    ("stop", np.int64),
    ("shortest", np.int64),  # and must hold so many.
    ("band_start", np.int64),  # The frames band_start:band_stop lie in the band.
    ("band_stop", np.int64),
    ("target", np.float64),  # Its length costs stiffness * (length - target)² / 2.
    ("stiffness", np.float64),
]
STATE = np.dtype((np.record, _STATE_FIELDS))


@dataclass(frozen=True)
class Settings:
    """The parameters of :class:`DiscriminativeClustering` that define the objective."""

    ridge: float | None
    duration: float | None
    duration_std: float | None
    band_penalty: float | None
    band_width: float | None
    band_shape: BandShape
    supervised_weight: float
    supervision: Supervision
    standardize: bool
    fit_intercept: bool

    @classmethod
    def of(cls, estimator: Any) -> "Settings":
        return cls(**{field.name: getattr(estimator, field.name) for field in fields(cls)})


@dataclass(frozen=True)
class Problem:
    """Settings, with the sizes of the corpus that the defaults derive from.

    Costs here are the objective's times ``n_frames``, so that a frame's error has weight one half.
    """

    settings: Settings
    encoder: ItemEncoder
    n_frames: int  # The paper's I.
    energy: float  # The mean squared norm of an item.
    tie: float  # The share of that below which the solver takes costs as equal.

    def frame_weights(self, stream: Stream) -> np.ndarray:
        """How much each frame's squared error counts: κ² times where it is timed."""
        if stream.times is None:
            return np.ones(stream.n_frames)
        shares = timed_shares(stream.times, stream.n_frames)
        return 1 - shares + shares * float(self.settings.supervised_weight) ** 2

    @property
    def band_cost(self) -> float:
        """The cost of a frame outside the band."""
        given = self.settings.band_penalty
        return _BAND_COST * self.energy if given is None else float(given) * self.n_frames

    def states(self, stream: Stream) -> np.ndarray:
        """A ``STATE`` record for each of the stream's states."""
        chain = stream.chain
        with naming(stream.index):
            within = self.settings.supervision == "within"
            earliest, latest = edge_bounds(chain, stream.n_frames, stream.times, within=within)
        states = np.empty(chain.n_states, STATE)
        states["row"] = chain.n_items
        states["row"][chain.items] = np.arange(chain.n_items)
        states["start"] = earliest[:-1]
        states["stop"] = latest[1:]
        states["shortest"] = chain.shortest()
        states["target"] = self._targets(stream)
        states["stiffness"] = self._stiffnesses(stream)
        tapers = self.settings.band_shape == "parallelogram"
        _find_band(stream.n_frames, self._band_width(stream), tapers, states)
        return states

    def _targets(self, stream: Stream) -> float | np.ndarray:
        if self.settings.duration is not None:
            return float(self.settings.duration)
        gap_share = 0.0 if stream.chain.background == "none" else _GAP_SHARE
        item = (1 - gap_share) * (stream.n_frames / stream.n_items)
        gap = gap_share * stream.n_frames / (stream.n_items + 1)
        return stream.chain.per_state(item, gap)

    def _stiffnesses(self, stream: Stream) -> float | np.ndarray:
        if self.settings.duration_std is not None:
            return self.n_frames * float(self.settings.duration_std) ** -2
        pace = stream.n_frames / stream.n_items
        return stream.chain.per_state(_ITEM_STIFFNESS, _GAP_STIFFNESS) * (self.energy / pace)

    def _band_width(self, stream: Stream) -> float:
        if self.settings.band_width is not None:
            return float(self.settings.band_width)
        # If lengths vary independently, a path strays from the diagonal as a random walk does.
        return _BAND_WIDTH / math.sqrt(stream.n_items)


@kernel
def _find_band(n_frames: int, width: float, tapers: bool, states: np.ndarray) -> None:
    for s in range(len(states)):
        place = (s + 0.5) / len(states)
        start = n_frames
        stop = 0
        for t in range(n_frames):
            time = (t + 0.5) / n_frames
            reach = width * (1 - abs(time + place - 1)) if tapers else width
            outside = abs(time - place) > reach
            start = min(start, n_frames if outside else t)
            stop = max(stop, 0 if outside else t + 1)
        states[s].band_start = start
        states[s].band_stop = stop


def item_energy(streams: Sequence[Stream]) -> float:
    """The sum of the squared norms of all items."""
    return float(sum(s.n_items if isinstance(s.items, tuple) else (s.items**2).sum() for s in streams))
