"""The tables of formats for times. A new format is a function and a row here, for each direction."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from . import elan, items, labels, subtitles, tables, textgrid
from .cues import Cue, Media
from .tiers import Tier

Parser = Callable[[str], list[Tier]]


class Format(NamedTuple):
    suffix: str  # what follows the recording's name
    format: Callable[[Sequence[Cue], Media], str]


FORMATS = {
    "srt": Format(".srt", subtitles.format_srt),
    "vtt": Format(".vtt", subtitles.format_vtt),
    "csv": Format(".csv", tables.format_csv),
    "json": Format(".json", items.format_json),
    "textgrid": Format(".TextGrid", textgrid.format_textgrid),
    "eaf": Format(".eaf", elan.format_eaf),
    "audacity": Format(".labels.txt", labels.format_audacity),
    "chapters": Format(".chapters.txt", labels.format_chapters),
}

# Many programs name their exports .txt, so there the content tells: the first test that holds.
_BY_CONTENT: list[tuple[Callable[[str], bool], Parser]] = [
    (subtitles.is_vtt, subtitles.parse_vtt),
    (textgrid.is_textgrid, textgrid.parse_textgrid),
    (elan.is_eaf, elan.parse_eaf),
    (items.is_json, items.parse_json),
    (subtitles.is_srt, subtitles.parse_srt),
    (tables.is_table, tables.parse_table),
]
# What we and Raven put between a recording's name and .txt.
_KIND_OF_EXPORT = re.compile(r"\.(?:labels|chapters|(?:table\.\d+\.)?selections)(?=\.txt$)", re.IGNORECASE)


def export_parser(text: str) -> Parser | None:
    """The parser for a text that is some program's file of times, and so no typed script."""
    return next((parse for holds, parse in _BY_CONTENT if holds(text)), None)


def _parse_txt(text: str) -> list[Tier]:
    if parse := export_parser(text):
        return parse(text)
    if labels.is_chapters(text):
        return labels.parse_chapters(text)
    if text.strip():
        raise ValueError(
            "holds no times; start each line with one such as 1:05, "
            "or make it a table with the columns text, start and end"
        )
    return []


PARSERS: dict[str, Parser] = {
    ".srt": subtitles.parse_srt,
    ".vtt": subtitles.parse_vtt,
    ".csv": tables.parse_table,
    ".tsv": tables.parse_table,
    ".json": items.parse_json,
    ".textgrid": textgrid.parse_textgrid,
    ".eaf": elan.parse_eaf,
    ".txt": _parse_txt,
}


def recording_name(path: Path) -> str:
    """The name of the recording that a file of times is named after: "soup" for soup.labels.txt."""
    return Path(_KIND_OF_EXPORT.sub("", path.name)).stem


def format_cues(cues: Sequence[Cue], format: str, duration: float = 0.0, media: Path | None = None) -> str:
    """Return the text of a file that holds ``cues``.

    Parameters
    ----------
    cues : sequence of Cue
        Single lines, in order. Only CSV and JSON list those without times.
    format : {"srt", "vtt", "csv", "json", "textgrid", "eaf", "audacity", "chapters"}
    duration : float
        Length of the recording in seconds, which a TextGrid states.
    media : Path, optional
        The recording, which ELAN opens along with the file.
    """
    return FORMATS[format].format(cues, Media(duration, media))
