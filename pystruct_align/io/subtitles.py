"""SubRip and WebVTT subtitles.

One parser reads both, and accounts for every line. Libraries pass over a cue with a mistyped time, or
take it for text of the cue before.
"""

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from .clocks import parse_time
from .cues import WORD_JOINER, Cue, Media, in_milliseconds, only_timed
from .tiers import Entry, Tier

# What opens a tag, a style code or a timing line for a player of SubRip, which has no escapes.
_SRT_MARKUP = re.compile(r"<(?=[^<>]*>)|\{(?=\\|[A-Za-z]:)|\\(?=[Nnh])|^\d+:(?=\d.*->)")
_SRT_STYLE = re.compile(r"</?(?:[ibus]|font\b[^<>]*)>|\{\\[^{}]*\}", re.IGNORECASE)
_VTT_STYLE = re.compile(r"<rt>[^<>]*|</?[A-Za-z\d][^<>]*>|&lrm;|&rlm;")
_VTT_ENTITY = re.compile(r"&#?\w{1,32};")
_VTT_ASIDE = re.compile(r"(?:NOTE|STYLE|REGION|WEBVTT)(?:\s|$)|(?:Kind|Language|Region|X-TIMESTAMP-MAP)[:=]")
_WORD_TIME = re.compile(r"<[\d:.]++>")

_TIMING = re.compile(r"(-?\d++:[\d:;.,]++)\s*+-->\s*+(-?\d[\d:;.,]*+)(?:\s++[A-Za-z]\w*+:.*)?")
_ARROW_AFTER_TIME = re.compile(r"\d++:\d.*->")
_TIME_WITH_FRACTION = re.compile(r"\d:\d\d[.,]\d")
_FULL_TIME = re.compile(r"\d\d:\d\d[.,]\d{3}")
_EXAMPLE = "00:01:02.500 --> 00:01:04.000"
_FLASH = 0.0105  # seconds for which YouTube shows a finished row by itself


@dataclass
class _Block:
    """A cue as it stands in the file."""

    line: int
    identifier: str
    start: float
    end: float
    rows: list[str] = field(default_factory=list)


def format_srt(cues: Sequence[Cue], media: Media) -> str:
    blocks = []
    for number, cue in enumerate(only_timed(cues), 1):
        text = _SRT_MARKUP.sub(rf"\g<0>{WORD_JOINER}", cue.text)
        blocks.append(f"{number}\n{_format_timing(cue, ',')}\n{text}\n\n")
    return "".join(blocks)


def format_vtt(cues: Sequence[Cue], media: Media) -> str:
    blocks = [f"\n{_format_timing(c, '.')}\n{html.escape(c.text, quote=False)}\n" for c in only_timed(cues)]
    return "WEBVTT\n" + "".join(blocks)


def parse_srt(text: str) -> list[Tier]:
    return _to_tiers(_split_blocks(text, is_vtt=False), lambda row: _SRT_STYLE.sub("", row))


def parse_vtt(text: str) -> list[Tier]:
    if not is_vtt(text):
        raise ValueError("a WebVTT file starts with the line WEBVTT")
    return _to_tiers(_split_blocks(text, is_vtt=True), _plain_vtt)


def is_vtt(text: str) -> bool:
    return text.lstrip().startswith("WEBVTT")


def is_srt(text: str) -> bool:
    """Whether one of the first lines times a cue."""
    return any(_TIMING.fullmatch(line.strip()) for line in text.lstrip().split("\n", 8)[:8])


def _format_timing(cue: Cue, decimal_sign: str) -> str:
    times = []
    for time in in_milliseconds(cue):
        seconds, milliseconds = divmod(time, 1000)
        minutes, seconds = divmod(seconds, 60)
        hours, minutes = divmod(minutes, 60)
        times.append(f"{hours:02}:{minutes:02}:{seconds:02}{decimal_sign}{milliseconds:03}")
    return " --> ".join(times)


def _plain_vtt(row: str) -> str:
    return _VTT_ENTITY.sub(lambda entity: html.unescape(entity[0]), _VTT_STYLE.sub("", row))


def _split_blocks(text: str, is_vtt: bool) -> list[_Block]:
    """Cut the file at its timing lines, and share out the lines between them."""
    lines = text.replace("\ufeff", "").split("\n")  # joining files leaves byte-order marks inside them
    timings = {index: match for index, line in enumerate(lines) if (match := _TIMING.fullmatch(line.strip()))}
    blocks: list[_Block] = []
    for before, index in pairwise([-1, *timings, len(lines)]):
        between = dict(enumerate(lines[before + 1 : index], before + 2))
        identifier = _pop_identifier(between, blocks) if index in timings else ""
        _take_rows(between, blocks[-1] if blocks else None, is_vtt)
        if index in timings:
            start, end = (_parse_stamp(stamp, index + 1) for stamp in timings[index].groups())
            blocks.append(_Block(index + 1, identifier, start, end))
    return blocks


def _parse_stamp(stamp: str, line: int) -> float:
    # Three digits after a last colon are milliseconds; frames have two.
    return parse_time(re.sub(r":(?=\d{3}$)", ".", stamp), f"line {line}", decimal_comma=True)


def _pop_identifier(between: dict[int, str], blocks: list[_Block]) -> str:
    """Remove and return the number or name of the next cue, if the lines before its timing end in one."""
    filled = [number for number, line in between.items() if line.strip()]
    if not filled:
        return ""
    last = filled[-1]
    name = between[last].strip()
    if _is_mistyped_timing(name):
        return ""
    above = between.get(last - 1)
    touches_timing = last + 1 not in between
    follows_text = len(filled) > 1
    if not blocks or (follows_text and not (above or "").strip()):
        is_identifier = touches_timing or name.isdecimal()
    elif above == "":  # after a cue without text
        is_identifier = touches_timing
    elif not touches_timing:
        is_identifier = False
    elif name.isdecimal():  # no empty line between the cues
        is_identifier = follows_text or bool(blocks[-1].identifier)
    elif follows_text and blocks[-1].identifier:
        raise ValueError(f"line {last}: {name[:60]!r} could end a cue or name the next; add an empty line")
    else:
        is_identifier = False
    return between.pop(last).strip() if is_identifier else ""


def _take_rows(between: dict[int, str], block: _Block | None, is_vtt: bool) -> None:
    """Give a cue the lines that follow its timing. All others must be blank, or WebVTT's asides."""
    in_aside = False
    after_blank = block is None
    ended = False
    strays = []
    for number, raw in between.items():
        line = raw.strip()
        if not line:
            # A line of spaces does not end a cue, and no line does before the text has begun.
            ended = ended or bool(not raw and block and block.rows)
            in_aside = in_aside and bool(raw)
            after_blank = True
            continue
        in_aside = in_aside or bool(is_vtt and after_blank and _VTT_ASIDE.match(line))
        after_blank = False
        is_first_row = bool(block and not block.rows and not in_aside)
        if _ARROW_AFTER_TIME.match(line) or (not is_first_row and _is_mistyped_timing(line)):
            raise ValueError(f"line {number}: {line[:60]!r} is not of the form {_EXAMPLE}")
        if in_aside:
            continue
        if block is None or ended or (block.rows and _is_next_number(line, block)):
            strays.append(number)
        else:
            block.rows.append(line)
    if strays:  # only now, since a mistyped timing below would be the cause
        raise ValueError(
            f"line {strays[0]}: {between[strays[0]].strip()[:60]!r} belongs to no cue; "
            f"a cue starts with times such as {_EXAMPLE}, and has no empty line"
        )


def _is_mistyped_timing(line: str) -> bool:
    if line.startswith("NOTE"):
        return False
    line = _WORD_TIME.sub("", line)
    n_signs = len(_TIME_WITH_FRACTION.findall(line)) + ("->" in line)
    return n_signs > 1 or bool(_FULL_TIME.search(line) or _ARROW_AFTER_TIME.match(line))


def _is_next_number(line: str, block: _Block) -> bool:
    number = block.identifier
    return number.isdecimal() and len(number) < 10 and line == str(int(number) + 1)


def _to_tiers(blocks: list[_Block], plain: Callable[[str], str]) -> list[Tier]:
    has_word_times = any(_WORD_TIME.search(row) for block in blocks for row in block.rows)
    for block in blocks:
        block.rows = [text for row in block.rows if (text := plain(row).strip())]
    blocks = [block for block in blocks if block.rows]
    if _rolls(blocks, has_word_times):
        blocks = [block for block in blocks if not 0 <= block.end - block.start < _FLASH]
        for block in blocks:
            block.rows = block.rows[-1:]
    return [Tier([Entry(f"line {b.line}", Cue(" ".join(b.rows), b.start, b.end)) for b in blocks])]


def _rolls(blocks: list[_Block], has_word_times: bool) -> bool:
    """Whether these are YouTube's automatic captions: each row flashes, and then stays above the next."""
    repeats = [block for before, block in pairwise(blocks) if block.rows[0] == before.rows[-1]]
    flashes = any(block.end - block.start < _FLASH for block in repeats)
    scrolls = any(len(block.rows) == 2 for block in repeats)
    return has_word_times + flashes + scrolls >= 2
