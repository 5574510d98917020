"""The one place where input is checked and measured."""

from .checks import Stream, StreamError, check_streams, naming, one_per_recording, with_evidence
from .items import ItemEncoder, NothingToLearnWarning
from .memory import check_memory, memory_limit
from .moments import Moments, principal_axes
from .stored import check_names, check_shapes
from .times import check_assignment, check_times, edge_bounds, nudge, timed_shares, to_assignment, to_spans
from .verdicts import (
    MismatchWarning,
    OddRecordingWarning,
    SameOrderWarning,
    StreamWarning,
    UnknownWordsWarning,
    UnseenLabelWarning,
)

__all__ = [
    "ItemEncoder",
    "MismatchWarning",
    "Moments",
    "NothingToLearnWarning",
    "OddRecordingWarning",
    "SameOrderWarning",
    "Stream",
    "StreamError",
    "StreamWarning",
    "UnknownWordsWarning",
    "UnseenLabelWarning",
    "check_assignment",
    "check_memory",
    "check_names",
    "check_shapes",
    "check_streams",
    "check_times",
    "edge_bounds",
    "memory_limit",
    "naming",
    "nudge",
    "one_per_recording",
    "principal_axes",
    "timed_shares",
    "to_assignment",
    "to_spans",
    "with_evidence",
]
