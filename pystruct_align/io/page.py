"""The page for reviewing a run: click a line to play its part of the video."""

import os
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from math import isnan
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .clocks import clock
from .cues import DOUBTFUL, Cue


def format_page(recordings: Iterable[tuple[Any, ...]], folder: Path) -> str:
    """Return an HTML page that needs no other file but the videos.

    Parameters
    ----------
    recordings : iterable of (name, video or None, duration in seconds, cues)
        A fifth entry may give the time at which the recording starts, if that is not zero.
    folder : Path
        Where the page will lie. It finds the videos by their paths relative to this.
    """
    sections = []
    for name, video, duration, cues, *rest in recordings:
        start = rest[0] if rest else 0.0
        source = f' data-video="{_url(video, folder)}"' if video else ""
        lines, spans = zip(*(_line(cue, start, duration) for cue in cues), strict=True) if cues else ((), ())
        sections.append(
            f'<section{source}>\n<h2 dir="auto">{escape(name)}</h2>\n'
            f'<div class="timeline" aria-hidden="true">{"".join(spans)}</div>\n'
            f"<ol>\n{''.join(lines)}</ol>\n</section>\n"
        )
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return template.replace("<!-- recordings -->", "".join(sections))


def _line(cue: Cue, start: float, duration: float) -> tuple[str, str]:
    """Return a line's row in the list and its span on the timeline."""
    text = f'<span class="text" dir="auto">{escape(cue.text)}</span>'
    if not cue.timed:
        return f'<li class="missing"><button disabled><time>missing</time>{text}</button></li>\n', ""
    kind = "doubtful" if cue.confidence < DOUBTFUL else "sure"
    confidence = "" if isnan(cue.confidence) else f"{cue.confidence:.0%}"
    row = (
        f'<li class="{kind}"><button data-start="{cue.start}" data-end="{cue.end}">'
        f"<time>{clock(cue.start)} – {clock(cue.end)}</time>{text}<small>{confidence}</small></button></li>\n"
    )
    place = f"left:{(cue.start - start) / duration:.3%};width:{(cue.end - cue.start) / duration:.3%}"
    return row, f'<i class="{kind}" style="{place}" title="{escape(cue.text)}"></i>'


def _url(video: Path, folder: Path) -> str:
    video = video.parent.resolve() / video.name
    try:
        return quote(os.fsencode(Path(os.path.relpath(video, folder.resolve())).as_posix()))
    except ValueError:  # Windows has no relative path to another drive
        return video.as_uri()
