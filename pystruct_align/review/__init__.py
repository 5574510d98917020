"""The review loop: corrections on disk, edits of results, and the page in which both are made."""

from .backdrops import Backdrop, shades, spectrogram, traces
from .corrections import CorrectionFiles, agree, is_said, overlay, same_lines
from .edits import Edit, find_edits
from .history import Content, History, Version
from .media import Playable
from .server import make_server
from .session import Fit, Session, Track, Verdict

__all__ = [
    "Backdrop",
    "Content",
    "CorrectionFiles",
    "Edit",
    "Fit",
    "History",
    "Playable",
    "Session",
    "Track",
    "Verdict",
    "Version",
    "agree",
    "find_edits",
    "is_said",
    "make_server",
    "overlay",
    "same_lines",
    "shades",
    "spectrogram",
    "traces",
]
