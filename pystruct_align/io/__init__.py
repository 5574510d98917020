"""The files that users bring and take away: scripts, times, the review page and saved models."""

from .cues import DOUBTFUL, Cue
from .files import atomic_write, checksum
from .formats import FORMATS, PARSERS, format_cues, read_cues
from .models import SavedModel, load_model, save_model
from .page import clock, format_page
from .scripts import match_lines, read_script, wording

__all__ = [
    "DOUBTFUL",
    "FORMATS",
    "PARSERS",
    "Cue",
    "SavedModel",
    "atomic_write",
    "checksum",
    "clock",
    "format_cues",
    "format_page",
    "load_model",
    "match_lines",
    "read_cues",
    "read_script",
    "save_model",
    "wording",
]
