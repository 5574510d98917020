"""Whole assignments for streams of which only some times are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np

from ..aligner import Aligner
from ..streams import Stream, to_assignment


def keep_to_times(opening: np.ndarray, closing: np.ndarray, stream: Stream) -> None:
    """Forbid every start and stop but the known one, for each item that has one."""
    if stream.times is None:
        return
    edges = np.arange(stream.n_frames + 1)
    for scores, known in zip((opening, closing), stream.times.T, strict=True):
        timed = np.flatnonzero(~np.isnan(known))
        scores[timed] = np.where(edges == known[timed, None], scores[timed], -np.inf)


@dataclass(frozen=True)
class FirstCompletion:
    """Where the latent learners start: the answer of an Aligner that is given the known times.

    They only climb to the nearest optimum, and a model trained on a completion tends to confirm it.
    So the start decides most of the result, and is worth the Aligner's search.
    """

    fingerprint: list[str]
    spans: list[np.ndarray]

    @classmethod
    def fit(cls, streams: Sequence[Stream]) -> "FirstCompletion":
        spans: list[Any] = [stream.times for stream in streams]
        if not all(stream.fully_timed for stream in streams):
            aligner = Aligner(background=streams[0].chain.background)
            aligner.fit([(stream.source, stream.items) for stream in streams], spans)
            spans = [np.column_stack([found.start, found.stop]) for found in aligner.alignments_]
        return cls(_fingerprint(streams), spans)

    def is_of(self, streams: Sequence[Stream]) -> bool:
        return self.fingerprint == _fingerprint(streams)

    def assignments(self, streams: Sequence[Stream]) -> list[np.ndarray]:
        return [to_assignment(own, stream.n_frames) for own, stream in zip(self.spans, streams, strict=True)]


def _fingerprint(streams: Sequence[Stream]) -> list[str]:
    return [joblib.hash((s.frames, s.items, s.times, s.chain)) for s in streams]
