"""The files that users bring and take away: scripts, times, the review page and saved models."""

from .cues import Cue
from .formats import FORMATS, format_cues, read_cues
from .models import SavedModel, load_model, save_model
from .page import format_page
from .scripts import read_script

__all__ = [
    "FORMATS",
    "Cue",
    "SavedModel",
    "format_cues",
    "format_page",
    "load_model",
    "read_cues",
    "read_script",
    "save_model",
]
