"""The table of formats for times. A new format is a pair of functions and a row here."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from . import subtitles, tables, textgrid
from .cues import Cue
from .files import read_text

MAX_SECONDS = 1000 * 3600


class Format(NamedTuple):
    format: Callable[[Sequence[Cue], float], str]
    parse: Callable[[str], list[Cue]]


# Each name is also the extension of the format's files.
FORMATS = {
    "srt": Format(subtitles.format_srt, subtitles.parse_srt),
    "vtt": Format(subtitles.format_vtt, subtitles.parse_vtt),
    "csv": Format(tables.format_csv, tables.parse_csv),
    "json": Format(tables.format_json, tables.parse_json),
    "textgrid": Format(textgrid.format_textgrid, textgrid.parse_textgrid),
}
PARSERS = {f".{name}": entry.parse for name, entry in FORMATS.items()} | {".tsv": tables.parse_csv}


def format_cues(cues: Sequence[Cue], format: str, duration: float = 0.0) -> str:
    """Return the text of a file that holds ``cues``.

    Parameters
    ----------
    cues : sequence of Cue
        Single lines, in order. Only CSV and JSON list those without times.
    format : {"srt", "vtt", "csv", "json", "textgrid"}
    duration : float
        Length of the recording in seconds, which a TextGrid states.
    """
    return FORMATS[format].format(cues, duration)


def read_cues(path: str | Path) -> list[Cue]:
    """Read the lines and times of an SRT, WebVTT, CSV, TSV, JSON or TextGrid file.

    The extension gives the format. Raises ValueError with the file's name and the cause.
    """
    path = Path(path)
    if path.suffix.lower() not in PARSERS:
        raise ValueError(f"{path}: a file of times ends in one of {', '.join(PARSERS)}.")
    text = read_text(path)
    try:
        cues = PARSERS[path.suffix.lower()](text)
    except ValueError as error:
        raise ValueError(f"{path}: {error}.") from None
    except OverflowError:
        raise ValueError(f"{path}: a time is too large. The limit is 1,000 hours.") from None
    for number, cue in enumerate(cues, 1):
        if cue.start >= cue.end or any(time < 0 or time > MAX_SECONDS for time in (cue.start, cue.end)):
            raise ValueError(
                f"{path}: cue {number}, {cue.text[:80]!r}, runs from {cue.start:g} to {cue.end:g} s. "
                "Give it an end after its start, within 1,000 hours."
            )
    return cues
