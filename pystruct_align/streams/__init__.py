"""The one place where input is checked."""

from .checks import Stream, StreamError, check_streams, naming, one_per_recording, with_evidence
from .items import ItemEncoder, NothingToLearnWarning, UnseenLabelWarning
from .memory import check_memory, memory_limit
from .times import check_assignment, check_times, edge_bounds, nudge, to_assignment, to_spans
from .verdicts import (
    MismatchWarning,
    OddRecordingWarning,
    SameOrderWarning,
    StreamWarning,
    UnknownWordsWarning,
)

__all__ = [
    "ItemEncoder",
    "MismatchWarning",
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
    "check_streams",
    "check_times",
    "edge_bounds",
    "memory_limit",
    "naming",
    "nudge",
    "one_per_recording",
    "to_assignment",
    "to_spans",
    "with_evidence",
]
