"""What a line says, apart from its markers, and which lines of a script a file of times speaks of."""

import re
import unicodedata
from collections.abc import Sequence

from .labels import without_stamp

# A marker must be followed by more text, so that the labels "3" and "-" stay, as does "1.5 cups".
_LIST_MARKER = r"[-*+–—]\s|[•‣◦▪·・]|\(?\d{1,4}(?:[.．](?!\d)|[)）、])|\(?[a-z]\)\s|step \d+\s?[:.)]"
_CHECK_BOX = r"\[[ x✓✔]?\]\s|[☐☑☒✓✔✅]\ufe0f?"
MARKER = re.compile(rf"(?:(?:{_LIST_MARKER})\s*+(?:{_CHECK_BOX})?|{_CHECK_BOX})\s*+(?=\S)", re.IGNORECASE)
# Not inside a word, so that "2*3*4" and "snake_case_name" stay.
_STARS = re.compile(r"(?<![^\W_]|\*)(\*{1,3}+)(?=\S)([^*]++)(?<=\S)\1(?![^\W_]|\*)")
_UNDERSCORES = re.compile(r"(?<!\w)(_{1,3}+)(?=\S)([^_]++)(?<=\S)\1(?!\w)")
_TAG = re.compile(r"</?[a-z][^<>]*>|\{\\[^{}]*\}")
# Spaces, quotation marks, and the invisible marks of direction in which subtitles are wrapped.
_NOISE = re.compile('[ "“”„\u200b\u200e\u200f\u202a-\u202e\u2060]')


def without_emphasis(line: str) -> str:
    for emphasis in (_STARS, _UNDERSCORES, _STARS):  # stars again, for italics inside bold
        line = emphasis.sub(r"\2", line)
    return line


def wording(line: str) -> str:
    """Return what a line says, without its markers and with accents and spaces in one form."""
    plain = without_emphasis(" ".join(unicodedata.normalize("NFC", line).split()))
    marker = MARKER.match(plain)
    return plain[marker.end() :] if marker else plain


def loose(text: str) -> str:
    """Drop what editing subtitles changes: styling, wrapping, letter case and the final stop."""
    plain = _TAG.sub("", unicodedata.normalize("NFKC", text).casefold()).replace("’", "'")
    return _NOISE.sub("", without_stamp(wording(plain))).rstrip(".。")


def in_order(texts: Sequence[str], lines: Sequence[str]) -> bool:
    """Whether ``texts`` are some or all of ``lines``, in their order."""
    return len(_first_matches(list(map(loose, texts)), list(map(loose, lines)))) == len(texts)


def match_lines(texts: Sequence[str], lines: Sequence[str]) -> list[int]:
    """Return the index into ``lines`` of each of ``texts``, which are some or all of them, in order.

    Raises ValueError if a text is not there, or could stand for more than one line.
    """
    # The exact form comes first, because list numbers tell repeated lines apart.
    for key in (str, loose):
        wanted = [key(text) for text in texts]
        keys = [key(line) for line in lines]
        earliest = _first_matches(wanted, keys)
        if len(earliest) == len(wanted):
            break
    else:
        text = texts[len(earliest)]
        where = "is out of order, or there once too often" if loose(text) in keys else "matches no line"
        raise ValueError(f"cue {len(earliest) + 1}, {text[:80]!r}, {where}")
    latest = [len(keys) - 1 - index for index in _first_matches(wanted[::-1], keys[::-1])][::-1]
    for text, first, last in zip(texts, earliest, latest, strict=True):
        if first != last:
            raise ValueError(
                f"{text[:80]!r} could be line {first + 1} or line {last + 1} "
                "(a CSV or JSON file can list every line, and leave unknown times empty)"
            )
    return earliest


def _first_matches(wanted: list[str], keys: list[str]) -> list[int]:
    found: list[int] = []
    for index, key in enumerate(keys):
        if len(found) < len(wanted) and key == wanted[len(found)]:
            found.append(index)
    return found
