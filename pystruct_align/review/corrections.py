"""What the user has said about each recording, kept in files of times under the output folder.

This is a stored format, which later releases must keep reading. ``OUT/corrections/NAME.csv`` has the columns
of a CSV result, and a row for every line of the script as it then was. A time is empty unless the user
set it, and ``missing`` is true only where the user said so.
"""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq

from ..io import Cue, atomic_write, format_cues, read_cues, wording


class Saved(NamedTuple):
    """A file of corrections, read for today's script."""

    cues: list[Cue]  # one for each line
    orphans: list[Cue]  # corrections of lines that the script no longer has
    is_outdated: bool  # whether the file lists another script


class CorrectionFiles:
    """The files are the only copy: nothing is remembered, so several programs may share them."""

    def __init__(self, output: Path) -> None:
        self.folder = output / "corrections"
        self.aside = output / "set-aside"

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.csv"

    def read(self, name: str, lines: Sequence[str]) -> Saved:
        cues = [Cue(line) for line in lines]
        if not self.path(name).exists():
            return Saved(cues, [], is_outdated=False)
        stored = read_cues(self.path(name), tier="text")
        stored_lines = [cue.text for cue in stored]
        places = same_lines(stored_lines, lines)
        for old, new in places.items():
            cues[new] = Cue(lines[new], stored[old].start, stored[old].end, missing=stored[old].missing)
        orphans = [cue for old, cue in enumerate(stored) if is_said(cue) and old not in places]
        return Saved(cues, orphans, is_outdated=stored_lines != list(lines))

    def write(self, name: str, cues: Sequence[Cue], keep_replaced: bool = False) -> Path | None:
        """Replace a recording's corrections, and return the copy of the old file if one was set aside.

        That is done if it has orphans or, with ``keep_replaced``, a correction that now changes.
        """
        saved = self.read(name, [cue.text for cue in cues])
        pairs = zip(saved.cues, cues, strict=True)
        replaces = any(is_said(old) and not agree(old, new) for old, new in pairs)
        copy = self.set_aside(self.path(name)) if saved.orphans or (keep_replaced and replaces) else None
        _write(self.path(name), format_cues(cues, "csv").encode())
        return copy

    def set_aside(self, path: Path) -> Path:
        """Keep a copy of a file in the output folder, under the first number that is free."""
        relative = path.relative_to(self.aside.parent)
        copies = (self.aside / relative.with_stem(f"{path.stem}.{number}") for number in count(1))
        copy = next(copy for copy in copies if not copy.exists())
        _write(copy, path.read_bytes())
        return copy


def is_said(cue: Cue) -> bool:
    """Whether anything is known of a line."""
    return bool(cue.times) or cue.missing


def agree(one: Cue, other: Cue) -> bool:
    """Whether two cues say the same of when their line happens."""
    return one.missing == other.missing and np.array_equal(
        [one.start, one.end], [other.start, other.end], equal_nan=True
    )


def same_lines(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """The place in a new script of each unchanged line of the old one. List numbers do not count."""
    # Not difflib: in a script that repeats itself, its longest block may lie a whole cycle off.
    blocks = LCSseq.editops(list(map(wording, old)), list(map(wording, new))).as_matching_blocks()
    return {block.a + offset: block.b + offset for block in blocks for offset in range(block.size)}


def overlay(given: Sequence[Cue], corrections: Sequence[Cue]) -> list[Cue]:
    """All that is known: the corrections, and the ``given`` times that do not contradict them."""
    corrected = np.array([(cue.start, cue.end) for cue in corrections]).ravel()
    times = np.array([(cue.start, cue.end) for cue in given]).ravel()
    earliest = np.fmax.accumulate(corrected)
    latest = np.fmin.accumulate(corrected[::-1])[::-1]
    times[(times < earliest) | (times > latest)] = np.nan
    spans = np.where(np.isnan(corrected), times, corrected).reshape(-1, 2).tolist()
    known = []
    for line, correction, (start, end) in zip(given, corrections, spans, strict=True):
        is_missing = correction.missing or (line.missing and not correction.times)
        known.append(Cue(line.text, missing=True) if is_missing else Cue(line.text, start, end))
    return known


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(data)
