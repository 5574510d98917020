"""What kind of script this is: a list of steps, a list of symbols, or something else by mistake."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from ..features import text_transformer
from ..io import Cue, wording
from .terminal import warn

# A stop after an abbreviation as short as "Dr." ends no sentence.
_SENTENCE_BREAK = re.compile(r"\w{3}[.!?]\s+\w|[。！？]\s?\w")
_INLINE_LIST = re.compile(r"\s\(?2[.)]\s")
_CLAUSE_BREAK = re.compile(r"[,;，、；→]|->|\bthen\b")
_WRAPPED_WIDTH = 50  # characters that a line of wrapped prose has at least
_FRAME_NUMBER = re.compile(r"^\d+(?:\.\d+)?[\s,;]+")
_TIME_AT_END = re.compile(r"\d:\d\d[\])]?$")
_CHORD = re.compile(r"[A-G][#b♯♭]?(?:maj|min|dim|aug|sus|add|m)?")
_SYMBOL_SIGN = re.compile(r"[\d#:/♯♭ː]")
_MOST = 0.8
_FEW_LINES = 500  # up to here all pairs of lines are compared; beyond, any shared word counts
_ALIKE = 0.2  # the tf-idf cosine of lines that share a telling word; "the" alone gives about 0.1


def check_is_list(steps: Sequence[Cue], path: Path) -> None:
    """Refuse a script that is one paragraph, and warn of one that may be meant otherwise than it is read."""
    if any(step.times for step in steps):
        return
    lines = [step.text for step in steps]
    cure = "Put each step on a line of its own"
    if len(lines) > 1:
        if _is_wrapped_prose(lines):
            warn(f"{path}: looks like a paragraph whose lines break within sentences. {cure}.")
        if all(map(_TIME_AT_END.search, lines)):
            warn(
                f"{path}: every line ends in a time. To make those the starts, put them in front: 1:05 stir."
            )
        return
    (line,) = lines
    is_marked = wording(line) != " ".join(line.split())
    n_sentences = len(_SENTENCE_BREAK.findall(line)) + 1
    if (is_marked and _INLINE_LIST.search(line)) or (n_sentences > 2 and not is_marked):
        raise ValueError(
            f"{path}: is one paragraph, which would get one span. {cure}; "
            "or, if it is a single step, start it with '- '."
        )
    words = line.split()
    is_row_of_symbols = len(words) > 3 and all(map(_is_symbol, words))
    if not is_marked and (n_sentences > 1 or len(_CLAUSE_BREAK.findall(line)) > 1 or is_row_of_symbols):
        warn(f"{path}: is one line, so all of it gets one span. {cure}, if there are several.")


def check_is_not_per_frame(lines: Sequence[str], n_frames: int, path: Path | None) -> None:
    """Refuse a label for each frame, also if the labels' rate is somewhat lower than the features'."""
    n_runs = sum(1 for _ in groupby(_FRAME_NUMBER.sub("", line) for line in lines))
    if len(lines) >= max(10, 0.45 * n_frames) and 2 * n_runs <= len(lines):
        raise ValueError(
            f"{path}: has a label for each frame ({len(lines):,} lines for {n_frames:,} frames), which "
            "leaves nothing to align. Write one line for each run of a label and none for the background, "
            "or turn the runs into a table with the columns text, start and end for --times."
        )


def are_symbols(lines: Sequence[str]) -> bool:
    """Whether lines are chords, phones or class numbers, where "C#" is no more like "C" than "G" is."""
    distinct = set(lines)
    # Lines that occur once gain nothing as labels, unless as words some would be the same.
    as_words = {tuple(re.findall(r"[^\W_]+", line.casefold())) for line in lines}
    return len(as_words) < len(lines) and sum(map(_is_symbol, distinct)) >= _MOST * len(distinct)


def have_their_like(lines: list[str], by_words: bool) -> np.ndarray:
    """For each line, whether another is the same or, ``by_words``, shares a telling word with it."""
    if not by_words:
        _, which, repeats = np.unique(lines, return_inverse=True, return_counts=True)
        return repeats[which] > 1
    (vectors,) = text_transformer("words").fit_transform([lines])
    if len(lines) <= _FEW_LINES:
        return ((vectors @ vectors.T).toarray() >= _ALIKE).sum(axis=1) > 1
    return vectors @ (np.bincount(vectors.indices, minlength=vectors.shape[1]) > 1) > 0


def _is_symbol(line: str) -> bool:
    # Chinese or Japanese says in three characters what English says in three words.
    if " " in line or len(line) > 16 or any(unicodedata.east_asian_width(c) == "W" for c in line):
        return False
    n_letters = sum(not unicodedata.combining(character) for character in line)
    return n_letters <= 3 or bool(_SYMBOL_SIGN.search(line) or _CHORD.fullmatch(line))


def _is_wrapped_prose(lines: Sequence[str]) -> bool:
    broken = [
        len(line) >= _WRAPPED_WIDTH and line[-1] not in ".!?" and below[0].islower()
        for line, below in pairwise(lines)
    ]
    return sum(broken) >= len(broken) / 2 and sum(len(_SENTENCE_BREAK.findall(line)) for line in lines) > 1
