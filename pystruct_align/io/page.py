"""The page that plays each line: by itself as alignment.html, and under the editor of ``review``."""

import json
import os
from collections.abc import Iterable, Sequence
from importlib.resources import files
from math import isnan
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

from .cues import DOUBTFUL, Cue

_SCRIPTS = ("page.player.js", "page.backdrop.js", "page.timeline.js", "page.js")


def format_page(recordings: Iterable[tuple[Any, ...]], folder: Path) -> str:
    """Return an HTML page that needs no other file but the videos.

    Parameters
    ----------
    recordings : iterable of (name, video or None, duration in seconds, cues)
        A fifth entry may give the time at which the recording starts, if that is not zero.
    folder : Path
        Where the page will lie. It finds the videos by their paths relative to this.
    """
    entries = []
    has_confidence = False
    for name, video, duration, cues, *rest in recordings:
        url = _url(video, folder) if video else None
        recording = page_recording(url, rest[0] if rest else 0.0, duration, cues)
        entries.append(page_entry(name, cues) | {"recording": recording})
        has_confidence |= not all(isnan(cue.confidence) for cue in cues)
    # Without a "<", no text can end the script.
    data = json.dumps(entries, ensure_ascii=False).replace("<", r"\u003c")
    return fill_page(f"new Viewer().start({data});", has_confidence=has_confidence)


def fill_page(script: str, nonce: str = "", has_confidence: bool = True) -> str:
    """The page with its shared code, and then a script that starts it."""
    code = "\n".join([*map(_read, _SCRIPTS), script])
    return Template(_read("page.html")).substitute(
        style=_read("page.css"),
        script=code,
        nonce=nonce,
        heading="Recordings, worst first" if has_confidence else "Recordings",
        filter="Only doubtful and missing lines" if has_confidence else "Only missing lines",
    )


def page_entry(name: str, cues: Sequence[Cue], warnings: Sequence[str] = ()) -> dict[str, Any]:
    """A recording as the page lists it."""
    chances = [cue.confidence for cue in cues if not isnan(cue.confidence)]
    return {
        "name": name,
        "doubtful": sum(map(_is_doubtful, cues)),
        "confidence": sum(chances) / len(chances) if chances else 1.0,
        "warnings": warnings,
    }


def page_recording(url: str | None, start: float, duration: float, cues: Sequence[Cue]) -> dict[str, Any]:
    """A recording as the page shows it."""
    lines = [
        {
            "text": cue.text,
            "span": [float(cue.start), float(cue.end)] if cue.timed else None,
            "confidence": None if isnan(cue.confidence) else round(float(cue.confidence), 4),
            "doubtful": _is_doubtful(cue),
        }
        for cue in cues
    ]
    return {"media": url, "start": float(start), "duration": float(duration), "lines": lines}


def _is_doubtful(cue: Cue) -> bool:
    return bool(cue.confidence < DOUBTFUL)


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _url(video: Path, folder: Path) -> str:
    video = video.parent.resolve() / video.name
    try:
        return quote(os.fsencode(Path(os.path.relpath(video, folder.resolve())).as_posix()))
    except ValueError:  # Windows has no relative path to another drive
        return video.as_uri()
