"""The parameters of the relaxation, and what they come to for each stream."""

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


@dataclass(frozen=True)
class Settings:
    """The parameters of :class:`DiscriminativeClustering` that define the objective."""

    ridge: float | None = None
    duration: float | None = None
    duration_std: float | None = None
    band_penalty: float | None = None
    band_width: float | None = None
    band_shape: BandShape = "band"
    supervised_weight: float = 1.0
    supervision: Supervision = "fixed"
    standardize: bool = True
    fit_intercept: bool = True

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

    def durations(self, stream: Stream) -> tuple[np.ndarray, np.ndarray]:
        """Each state's target and stiffness: it costs ``stiffness * (length - target)² / 2``."""
        chain, settings = stream.chain, self.settings
        pace = stream.n_frames / chain.n_items
        if settings.duration is not None:
            target = np.full(chain.n_states, float(settings.duration))
        else:
            gaps = 0.0 if chain.background == "none" else _GAP_SHARE
            target = chain.per_state((1 - gaps) * pace, gaps * stream.n_frames / (chain.n_items + 1))
        if settings.duration_std is not None:
            return target, np.full(chain.n_states, self.n_frames * float(settings.duration_std) ** -2)
        return target, chain.per_state(_ITEM_STIFFNESS, _GAP_STIFFNESS) * (self.energy / pace)

    @property
    def band_cost(self) -> float:
        """The cost of a frame outside the band."""
        given = self.settings.band_penalty
        return _BAND_COST * self.energy if given is None else float(given) * self.n_frames

    def windows(self, stream: Stream) -> np.ndarray:
        """For each state, the start and stop of the frames that it may hold, then of those in the band."""
        chain, settings = stream.chain, self.settings
        with naming(stream.index):
            within = settings.supervision == "within"
            earliest, latest = edge_bounds(chain, stream.n_frames, stream.times, within=within)
        width = settings.band_width
        if width is None:
            # If lengths vary independently, a path strays from the diagonal as a random walk does.
            width = _BAND_WIDTH / np.sqrt(chain.n_items)
        windows = np.empty((4, chain.n_states), np.int64)
        windows[0], windows[1] = earliest[:-1], latest[1:]
        _find_band(stream.n_frames, float(width), settings.band_shape == "parallelogram", windows[2:])
        return windows


@kernel
def _find_band(n_frames: int, width: float, tapers: bool, band: np.ndarray) -> None:
    for s in range(band.shape[1]):
        place, start, stop = (s + 0.5) / band.shape[1], n_frames, 0
        for t in range(n_frames):
            time = (t + 0.5) / n_frames
            outside = abs(time - place) > (width * (1 - abs(time + place - 1)) if tapers else width)
            start, stop = min(start, n_frames if outside else t), max(stop, 0 if outside else t + 1)
        band[0, s], band[1, s] = start, stop


def item_energy(streams: Sequence[Stream]) -> float:
    """The sum of the squared norms of all items."""
    return float(sum(s.n_items if isinstance(s.items, tuple) else (s.items**2).sum() for s in streams))
