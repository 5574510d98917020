"""The parameters of the relaxation, and what they come to for each stream."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..streams import ItemEncoder, Stream, edge_bounds, naming

# The default priors, in units of an item's squared norm per frame.
_GAP_SHARE = 0.25
_ITEM_STIFFNESS = 1.0
_GAP_STIFFNESS = 1.0
_BAND_COST = 0.1


@dataclass(frozen=True)
class Settings:
    """The parameters of :class:`DiscriminativeClustering` that define the objective."""

    ridge: float | None = None
    duration: float | None = None
    duration_std: float | None = None
    band_penalty: float | None = None
    band_width: float = 0.15
    band_shape: Literal["band", "parallelogram"] = "band"
    supervised_weight: float = 1.0
    supervision: Literal["within", "fixed"] = "within"
    standardize: bool = True
    fit_intercept: bool = True


@dataclass(frozen=True)
class Problem:
    """Settings, with the sizes of the corpus that the defaults derive from.

    Costs here are the objective's times ``n_frames``, so that a frame's error has weight one half.
    """

    settings: Settings
    encoder: ItemEncoder
    n_frames: int  # The paper's I.
    energy: float  # The mean squared norm of an item.

    def weight(self, stream: Stream) -> float:
        return 1.0 if stream.times is None else float(self.settings.supervised_weight) ** 2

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
            return target, np.full(chain.n_states, self.n_frames / float(settings.duration_std) ** 2)
        return target, chain.per_state(_ITEM_STIFFNESS, _GAP_STIFFNESS) * (self.energy / pace)

    @property
    def band_cost(self) -> float:
        """The cost of a frame outside the band."""
        given = self.settings.band_penalty
        return _BAND_COST * self.energy if given is None else float(given) * self.n_frames

    def outside(self, stream: Stream) -> np.ndarray:
        """The paper's Y_c: which cells of the (n_frames, n_states) table lie outside the band."""
        time = (np.arange(stream.n_frames)[:, None] + 0.5) / stream.n_frames
        place = (np.arange(stream.chain.n_states) + 0.5) / stream.chain.n_states
        width = self.settings.band_width
        if self.settings.band_shape == "parallelogram":
            return abs(time - place) > width * (1 - abs(time + place - 1))
        return abs(time - place) > width

    def bounds(self, stream: Stream) -> tuple[np.ndarray, np.ndarray]:
        """The earliest and the latest edges that the time stamps allow. Both are paths."""
        with naming(stream.index):
            within = self.settings.supervision == "within"
            return edge_bounds(stream.chain, stream.n_frames, stream.times, within=within)


def item_energy(streams: Sequence[Stream]) -> float:
    """The sum of the squared norms of all items."""
    return float(sum(s.n_items if isinstance(s.items, tuple) else (s.items**2).sum() for s in streams))
