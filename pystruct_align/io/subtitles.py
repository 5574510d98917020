"""SubRip and WebVTT subtitles."""

import html
import re
from collections.abc import Sequence
from datetime import timedelta

import srt
import webvtt
from webvtt.errors import MalformedCaptionError, MalformedFileError
from webvtt.models import Timestamp

from .cues import Cue, only_timed

# SubRip has no escapes. An invisible word joiner, put after a character that would open a tag, a
# style code or a timing line, makes players show the line as it was written.
_JOINER = "\u2060"
_SRT_MARKUP = re.compile(r"<(?=[ /]*[A-Za-z][^<>]*>)|\{(?=\\|[A-Za-z]:)|\\(?=[Nnh])|^\d+:(?=\d.*->)")


def format_srt(cues: Sequence[Cue], duration: float) -> str:
    subtitles = [
        srt.Subtitle(number, *_to_milliseconds(cue), _SRT_MARKUP.sub(rf"\g<0>{_JOINER}", cue.text))
        for number, cue in enumerate(only_timed(cues), 1)
    ]
    return srt.compose(subtitles, reindex=False)


def parse_srt(text: str) -> list[Cue]:
    try:
        subtitles = list(srt.parse(_tidy(text)))
    except srt.SRTParseError as error:
        raise ValueError(f"expected a SubRip cue at {error.unmatched_content[:60]!r}") from None
    cues = []
    for subtitle in subtitles:
        # The parser takes a cue with a mistyped time for more text of the cue before it.
        if broken := re.search(r"^\d+:\d.*->.*", subtitle.content.partition("\n")[2], re.MULTILINE):
            raise ValueError(f"{broken[0][:60]!r} is not of the form 00:01:02,500 --> 00:01:04,000")
        line = subtitle.content.replace(_JOINER, "").replace("\n", " ")
        cues.append(Cue(line, subtitle.start.total_seconds(), subtitle.end.total_seconds()))
    return cues


def format_vtt(cues: Sequence[Cue], duration: float) -> str:
    captions = []
    for cue in only_timed(cues):
        start, end = (str(Timestamp.from_seconds(time.total_seconds())) for time in _to_milliseconds(cue))
        captions.append(webvtt.Caption(start, end, [html.escape(cue.text, quote=False)]))
    return webvtt.WebVTT(captions=captions).content


def parse_vtt(text: str) -> list[Cue]:
    try:
        captions = webvtt.from_string(_tidy(text), strict=True).captions
    except MalformedFileError:
        raise ValueError("a WebVTT file starts with the line WEBVTT") from None
    except MalformedCaptionError as error:
        raise ValueError(f"{str(error)[:120]}; times look like 00:01:02.500 --> 00:01:04.000") from None
    return [
        Cue(
            html.unescape(caption.text.replace("\n", " ")),
            caption.start_time.in_milliseconds() / 1000,
            caption.end_time.in_milliseconds() / 1000,
        )
        for caption in captions
    ]


def _to_milliseconds(cue: Cue) -> tuple[timedelta, timedelta]:
    """Round to the nearest millisecond, but never to an empty span."""
    start, end = round(cue.start * 1000), round(cue.end * 1000)
    return timedelta(milliseconds=start), timedelta(milliseconds=max(end, start + 1))


def _tidy(text: str) -> str:
    """Leave no stray space, and one empty line between cues, as the parsers expect."""
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(line.strip() for line in text.strip().split("\n")))
    if re.search(r"\d{100}|\s{100}", text):  # these take the SubRip parser cubic time
        raise ValueError("100 digits or spaces in a row are more than a subtitle holds; remove them")
    return text
