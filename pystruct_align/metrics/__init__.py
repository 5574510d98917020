"""Scores of predictions against the truth. All are fractions, and higher is better.

The first five score the items of a script. The others score a class for each frame, as papers on
action segmentation do.
"""

from .items import frame_accuracy, jaccard_score, jaccard_scorer, precision_score, span_scores, timed_jaccard
from .segments import (
    edit_score,
    intersection_over_detection,
    intersection_over_union,
    mean_over_frames,
    segment_f1,
)

__all__ = [  # noqa: RUF022 (in the manual's order)
    "jaccard_score",
    "precision_score",
    "frame_accuracy",
    "jaccard_scorer",
    "span_scores",
    "timed_jaccard",
    "mean_over_frames",
    "intersection_over_union",
    "intersection_over_detection",
    "edit_score",
    "segment_f1",
]
