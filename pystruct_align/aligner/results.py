"""What users get for each stream."""

from dataclasses import dataclass

import numpy as np

from ..streams import Stream, to_assignment


@dataclass(frozen=True, eq=False)
class Alignment:
    """When each item of one stream happens.

    Attributes
    ----------
    labels : integer array of shape (n_frames,)
        Each frame's item, or -1 for background.
    start : float array of shape (n_items,)
        Each item's first frame, or NaN for a line that is missing.
    stop : float array of shape (n_items,)
        The frame after its last.
    confidence : array of shape (n_items,)
        The chance that the span has a Jaccard score of at least 0.5. It is 1 where both times were
        given or the line was known not to happen, and 0 for a line that is reported as missing.
    """

    labels: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    confidence: np.ndarray


def to_alignment(stream: Stream, spans: np.ndarray, confidence: np.ndarray) -> Alignment:
    """The result for the script as given, with the lines that are known not to happen back in it."""
    n_lines = stream.n_items if stream.present is None else len(stream.present)
    all_spans = np.full((n_lines, 2), np.nan)
    all_spans[stream.places] = spans
    all_confidence = np.ones(n_lines)
    all_confidence[stream.places] = confidence
    return Alignment(
        to_assignment(all_spans, stream.n_frames), all_spans[:, 0], all_spans[:, 1], all_confidence
    )
