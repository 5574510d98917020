"""The files that users bring and take away: scripts, times, the review page and saved models."""

from .clocks import clock
from .cues import DOUBTFUL, Cue, ReadingNote
from .files import atomic_write, checksum, read_text
from .formats import FORMATS, PARSERS, format_cues, recording_name
from .labels import chapter_fault
from .matching import match_lines, wording
from .models import SavedModel, load_model, save_model
from .page import fill_page, format_page, page_entry, page_recording
from .scripts import as_script, read_script, read_steps
from .tables import format_table
from .times import OVERRUN, TimesFile, holds_times, is_table_of_times, read_cues

__all__ = [
    "DOUBTFUL",
    "FORMATS",
    "OVERRUN",
    "PARSERS",
    "Cue",
    "ReadingNote",
    "SavedModel",
    "TimesFile",
    "as_script",
    "atomic_write",
    "chapter_fault",
    "checksum",
    "clock",
    "fill_page",
    "format_cues",
    "format_page",
    "format_table",
    "holds_times",
    "is_table_of_times",
    "load_model",
    "match_lines",
    "page_entry",
    "page_recording",
    "read_cues",
    "read_script",
    "read_steps",
    "read_text",
    "recording_name",
    "save_model",
    "wording",
]
