"""From what is decoded to what users get: alignments with their confidence, and verdicts."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..streams import Stream, StreamWarning
from . import advice, pairing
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
    trust = ensemble.trust
    alignments = {s.index: to_alignment(s, np.empty((0, 2)), np.empty(0)) for s in streams if not s.n_items}
    if not scripted:
        return Report(list(alignments.values()), [])
    labels = trust.labels.of(ensemble.items.design(scripted))
    first = 0
    for stream, found in zip(scripted, decoded, strict=True):
        own = labels.sliced(slice(first, first + stream.n_items))
        first += stream.n_items
        confidence = trust.confidence(trust.cues(found.cues, own, stream.index in mismatches))
        confidence[known_shares([stream]) == 1] = 1
        confidence[np.isnan(found.spans[:, 0])] = 0
        alignments[stream.index] = to_alignment(stream, found.spans, confidence)
    verdicts = [advice.odd_recordings(scripted, decoded), *dict.fromkeys(mismatches.values())]
    return Report([alignments[stream.index] for stream in streams], list(filter(None, verdicts)))
