"""Scripts: reading them, and finding which of their lines a file of times speaks of."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from .files import read_text

# A marker must be followed by more text, so that the labels "3" and "-" stay, as does "1.5 cups".
_MARKER = re.compile(
    r"^(?:[-*+–—]\s|[•‣◦▪·・]|\(?\d{1,4}(?:[.．](?!\d)|[)）、])|\(?[a-z]\)\s|step \d+\s?[:.)])\s*(?=\S)",
    re.IGNORECASE,
)
_TAG = re.compile(r"</?[a-z][^<>]*>|\{\\[^{}]*\}")


def read_script(path: str | Path) -> list[str]:
    """Return the lines of a script as written, without blank lines and surrounding space."""
    # Joining files leaves byte-order marks inside them.
    text = read_text(Path(path)).replace("\ufeff", "")
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not lines:
        raise ValueError(f"{path}: the script is empty. Write one line for each thing that happens.")
    return lines


def wording(line: str) -> str:
    """Return what a line says, without its list marker and with accents and spaces in one form."""
    return _MARKER.sub("", " ".join(unicodedata.normalize("NFC", line).split()))


def match_lines(texts: Sequence[str], lines: Sequence[str]) -> list[int]:
    """Return the index into ``lines`` of each of ``texts``, which are some or all of them, in order.

    Raises ValueError if a text is not there, or could stand for more than one line.
    """
    # The exact form comes first, because list numbers tell repeated lines apart.
    for key in (str, _loose):
        wanted, keys = [key(text) for text in texts], [key(line) for line in lines]
        earliest = _first_matches(wanted, keys)
        if len(earliest) == len(wanted):
            break
    else:
        text = texts[len(earliest)]
        where = "is out of order, or there once too often" if _loose(text) in keys else "matches no line"
        raise ValueError(f"cue {len(earliest) + 1}, {text[:80]!r}, {where}")
    latest = [len(keys) - 1 - index for index in _first_matches(wanted[::-1], keys[::-1])][::-1]
    for text, first, last in zip(texts, earliest, latest, strict=True):
        if first != last:
            raise ValueError(
                f"{text[:80]!r} could be line {first + 1} or line {last + 1} "
                "(a CSV or JSON file can list every line, and leave unknown times empty)"
            )
    return earliest


def _loose(text: str) -> str:
    """Drop what editing subtitles changes: styling, wrapping, letter case and the final stop."""
    plain = _TAG.sub("", unicodedata.normalize("NFKC", text).casefold())
    return wording(plain).replace(" ", "").rstrip(".。")


def _first_matches(wanted: list[str], keys: list[str]) -> list[int]:
    found: list[int] = []
    for index, key in enumerate(keys):
        if len(found) < len(wanted) and key == wanted[len(found)]:
            found.append(index)
    return found
