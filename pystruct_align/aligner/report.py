"""From what is decoded to what users get: alignments with their confidence, and verdicts."""

from collections.abc import Container, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..streams import Stream, StreamWarning
from . import advice, pairing
from .cues import LineCues
from .decoding import Decoded, Ensemble
from .grid import Reader, known_shares
from .items import Ridge
from .results import Alignment, to_alignment


class Report(NamedTuple):
    alignments: list[Alignment]
    verdicts: list[Warning]


def find_mismatches(
    streams: Sequence[Stream],
    decoded: Sequence[Decoded],
    ensemble: Ensemble,
    reader: Reader,
    ridge: Ridge | None,
) -> dict[int, StreamWarning]:
    """By the stream's position in ``X``. ``ridge`` is the model's regression, if it was fitted on them."""
    misfits = [found.cues.misfit[0] for found in decoded]
    limit = ensemble.trust.misfit_limit(is_new=ridge is None)
    pairs = zip(streams, misfits, strict=True)
    verdicts = {s.index: advice.mismatch(s.index) for s, own in pairs if s.times is None and own > limit}
    sparse = {stream.index for stream in compress(streams, ensemble.trust.are_sparse(streams))}
    suspects = pairing.suspects(streams, misfits)
    for change in pairing.better_changes(suspects, reader, ensemble.models[0], ridge):
        # A sparse recording has room for any script, so it takes a bad fit to bear the change out.
        if not sparse.isdisjoint(change) and verdicts.keys().isdisjoint(change):
            continue
        verdict = advice.backward(*change) if len(change) == 1 else advice.swapped(*sorted(change))
        verdicts |= dict.fromkeys(change, verdict)
    return dict(sorted(verdicts.items()))


def report(
    streams: Sequence[Stream],
    decoded: Sequence[Decoded],
    ensemble: Ensemble,
    mismatches: dict[int, StreamWarning],
) -> Report:
    """``decoded`` is for those of the streams that have a line which may happen."""
    scripted = [stream for stream in streams if stream.n_items]
    alignments = {s.index: to_alignment(s, np.empty((0, 2)), np.empty(0)) for s in streams if not s.n_items}
    if not scripted:
        return Report(list(alignments.values()), [])
    confidences = _confidences(scripted, decoded, ensemble, mismatches)
    for stream, found, confidence in zip(scripted, decoded, confidences, strict=True):
        alignments[stream.index] = to_alignment(stream, found.spans, confidence)
    verdicts = [advice.odd_recordings(scripted, decoded), *dict.fromkeys(mismatches.values())]
    return Report([alignments[stream.index] for stream in streams], list(filter(None, verdicts)))


def _confidences(
    streams: Sequence[Stream], decoded: Sequence[Decoded], ensemble: Ensemble, mismatches: Container[int]
) -> list[np.ndarray]:
    trust = ensemble.trust
    n_items = [stream.n_items for stream in streams]
    cues = trust.cues(
        lines=LineCues.joined([found.cues for found in decoded]),
        labels=trust.labels.of(ensemble.items.design(streams)),
        stream=np.repeat(np.arange(len(streams)), n_items),
        is_mismatch=np.array([stream.index in mismatches for stream in streams]),
    )
    confidence = trust.confidence(cues)
    confidence[known_shares(streams) == 1] = 1
    confidence[np.isnan(np.concatenate([found.spans[:, 0] for found in decoded]))] = 0
    return np.split(confidence, np.cumsum(n_items)[:-1])
