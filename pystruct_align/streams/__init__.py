"""The one place where input is checked."""

from .checks import Stream, StreamError, check_streams, naming, one_per_recording
from .items import ItemEncoder, NothingToLearnWarning, UnseenLabelWarning
from .times import check_assignment, edge_bounds, nudge, to_assignment, to_spans

__all__ = [
    "ItemEncoder",
    "NothingToLearnWarning",
    "Stream",
    "StreamError",
    "UnseenLabelWarning",
    "check_assignment",
    "check_streams",
    "edge_bounds",
    "naming",
    "nudge",
    "one_per_recording",
    "to_assignment",
    "to_spans",
]
