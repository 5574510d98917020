"""Times as CSV or TSV tables: ours, those that people type, and the exports of other programs."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from math import isnan
from typing import NamedTuple

from ..headers import EMPTY_WORDS
from .clocks import looks_like_time
from .columns import Columns, headless_header, is_bare_time, name_columns, repeated_header
from .cues import Cue, Media
from .records import Record, to_tiers
from .rows import DELIMITERS, split_line, split_rows
from .tiers import Tier, Unit

_MAX_TITLE_ROWS = 50
_FREQUENCIES = "\\"  # opens the row that Audacity puts under a label with a range of frequencies
_MEASUREMENT = re.compile(r"[-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")
_STRAY_WORDS = 0.1  # the share of a log's cells that may say "error" or the like
_WHISPER_HEADER = ["start", "end", "text"]
# Spreadsheets run a cell that starts like this, unless an apostrophe comes first. Lines that already
# start with apostrophes get one more, so that reading can always take one away.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class _Layout(NamedTuple):
    first: int  # the index of the line where the rows start
    delimiter: str
    header: list[str]
    headless: bool = False  # the header is worked out from the rows


def format_csv(cues: Sequence[Cue], media: Media) -> str:
    return _format_rows({"": cues}, named=False)


def format_table(recordings: Mapping[str, Sequence[Cue]]) -> str:
    """Return one CSV table of several recordings, whose names fill its first column."""
    return _format_rows(recordings, named=True)


def stored_numbers(cue: Cue) -> dict[str, float | None]:
    """A cue's numbers as CSV and JSON hold them."""
    numbers = {"start": cue.start, "end": cue.end, "confidence": round(cue.confidence, 4)}
    return {name: None if isnan(number) else float(number) for name, number in numbers.items()}


def is_table(text: str) -> bool:
    """Whether there are rows of times, and not just a script with commas in it."""
    lines = text.split("\n", 2 * _MAX_TITLE_ROWS)[: 2 * _MAX_TITLE_ROWS]
    layout = _find_layout(lines)
    if layout is None:
        return False
    columns = name_columns(layout.header)
    share = _share_of_timed_rows(lines, layout)
    is_plainly_headed = bool(columns.texts) and not layout.headless
    return (share > 0 or bool(columns.missing)) if is_plainly_headed else share > 0.5


def lists_events(text: str) -> bool:
    """Whether a table's rows are things that happen. Those of a sensor log have a time and measurements."""
    lines = text.split("\n", 2 * _MAX_TITLE_ROWS)[: 2 * _MAX_TITLE_ROWS]
    layout = _find_layout(lines)
    if layout is None:
        return False
    rows = [row for line in lines[layout.first :] if any(row := split_line(line, layout.delimiter))]
    if layout.headless:
        return _ends_in_labels(rows, layout)
    columns = name_columns(layout.header)
    # A log has a bare time, and may well have a column named "offset" or "label".
    if not (columns.start and is_bare_time(columns.start.header)):
        return bool(columns.end or columns.duration or columns.texts)
    if columns.texts and columns.status and columns.recording:  # BORIS
        return True
    others = [layout.header.index(name) for name in columns.others]
    is_measured = any(_MEASUREMENT.fullmatch(row[at]) for row in rows for at in others if at < len(row))
    has_text = bool(columns.texts or columns.others)
    return bool(rows) and has_text and not is_measured


def parse_table(text: str) -> list[Tier]:
    lines = text.split("\n")
    layout = _find_layout(lines)
    if layout is None:
        raise ValueError("no header names the columns text, start and end (in seconds); add one")
    columns = name_columns(layout.header)
    if twice := repeated_header(layout.header, columns):
        raise ValueError(f"line {layout.first} names the column {twice!r} twice; keep one")
    records = _read_records(lines, layout)
    return to_tiers(records, columns, _unit(layout), _has_decimal_commas(records, columns, layout.delimiter))


def _unit(layout: _Layout) -> Unit:
    names = [name for cell in layout.header if (name := cell.lower()) in _WHISPER_HEADER]
    if layout.headless or names != _WHISPER_HEADER:
        return Unit.UNSTATED
    return Unit.WHISPER_TSV if layout.delimiter == "\t" else Unit.WHISPER


def _ends_in_labels(rows: list[list[str]], layout: _Layout) -> bool:
    """Whether the last column of a table without a header holds texts, and not a log's measurements."""
    start = layout.header.index("start")
    text = layout.header.index("text")
    cells = [row[text] for row in rows if text < len(row) and looks_like_time(row[start])]
    filled = [cell for cell in cells if cell.lower() not in EMPTY_WORDS]
    if not filled:
        return layout.delimiter == "\t"  # Audacity's labels may be blank
    return sum(not _MEASUREMENT.fullmatch(cell) for cell in filled) > _STRAY_WORDS * len(filled)


def _format_rows(recordings: Mapping[str, Sequence[Cue]], named: bool) -> str:
    header = ["recording"] * named + ["line", "text", "start", "end", "confidence"]
    if any(cue.missing for cues in recordings.values() for cue in cues):
        header.append("missing")
    table = io.StringIO()
    table.write(",".join(header) + "\n")
    writer = csv.DictWriter(
        table, header, extrasaction="ignore", quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"
    )
    for name, cues in recordings.items():
        for number, cue in enumerate(cues, 1):
            row = {"recording": _escape(name), "line": number, "text": _escape(cue.text)}
            writer.writerow({**row, **stored_numbers(cue), "missing": "true" if cue.missing else ""})
    # Without a byte-order mark, Excel garbles everything beyond ASCII.
    return table.getvalue() if table.getvalue().isascii() else "\ufeff" + table.getvalue()


def _escape(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _find_layout(lines: Sequence[str]) -> _Layout | None:
    """Take the first of the rows that name the most parts, since a title may say "Start time" too."""
    best = None
    most = 0
    for index, line in enumerate(lines[:_MAX_TITLE_ROWS]):
        for delimiter in (mark for mark in DELIMITERS if mark in line):
            header = split_line(line, delimiter)
            if (n_parts := _count_parts(header)) > most:
                best = _Layout(index + 1, delimiter, header)
                most = n_parts
    if best and _share_of_timed_rows(lines, best):
        return best
    return _find_headless_layout(lines) or best


def _share_of_timed_rows(lines: Sequence[str], layout: _Layout) -> float:
    """Of the first rows, how many have a time where the start should be."""
    start = name_columns(layout.header).start
    first_lines = lines[layout.first : layout.first + _MAX_TITLE_ROWS]
    rows = [row for line in first_lines if any(row := split_line(line, layout.delimiter))]
    rows = [row for row in rows if row[0] != _FREQUENCIES]
    if not (start and rows):
        return 0
    position = layout.header.index(start.header)
    return sum(looks_like_time(row[position]) for row in rows if position < len(row)) / len(rows)


def _count_parts(header: list[str]) -> int:
    """How many of a start, an end and a text a row names; 0 if it is no header."""
    if len(header) < 2:
        return 0
    columns = name_columns(header)
    n_parts = len(columns.times) + bool(columns.texts)
    if n_parts < 3 and any(map(looks_like_time, header)):  # a row whose text is "start"
        return 0
    return n_parts if columns.start or (columns.texts and (columns.end or columns.missing)) else 0


def _find_headless_layout(lines: Sequence[str]) -> _Layout | None:
    """Audacity writes no header, and ELAN none by default. Its files may open with a comment."""
    top = lines[:_MAX_TITLE_ROWS]
    holds_numbers = [bool(re.search(r"\d", line)) and not line.lstrip('"').startswith("#") for line in top]
    if not any(holds_numbers):
        return None
    first = holds_numbers.index(True)
    for delimiter in DELIMITERS:
        rows = [split_line(line, delimiter) for line in top]
        # If the first row is damaged, a later one gives the layout, and reading names the damage.
        header = next(filter(None, (headless_header(row, delimiter) for row in rows[first:])), None)
        # A header in words that we don't know may name other columns than we would guess.
        above = [*rows[:first], *takewhile(_is_without_times, rows[first:])]
        has_header = any(sum(map(bool, row)) > 2 for row in above)
        if header and not has_header:
            return _Layout(first, delimiter, header, headless=True)
    return None


def _is_without_times(row: list[str]) -> bool:
    return not any(map(looks_like_time, row))


def _read_records(lines: Sequence[str], layout: _Layout) -> list[Record]:
    width = len(layout.header)
    model = "the other rows" if layout.headless else "the header"
    records = []
    for number, cells in split_rows(lines, layout.first, layout.delimiter):
        is_filler = cells == ["```"] or cells == layout.header  # from pasting, or from joining tables
        if is_filler or (layout.headless and cells[0] == _FREQUENCIES):
            continue
        if any(cells[width:]):
            raise ValueError(
                f"line {number} has more cells than {model}; quote text that has {layout.delimiter!r}"
            )
        if layout.headless and len(cells) < width:
            raise ValueError(
                f"line {number} has fewer cells than {model}; give it a start, an end and a text"
            )
        if not layout.headless:
            cells = [_unescape(cell) for cell in cells]
        # Of two columns with one name, the first counts.
        named = reversed(list(zip(layout.header, cells, strict=False)))
        records.append(Record(f"line {number}", dict(named)))
    return records


def _has_decimal_commas(records: Sequence[Record], columns: Columns, delimiter: str) -> bool:
    """By itself, "1,234" may be a thousand or a fraction. Semicolons, or a "1,5" elsewhere, settle that."""
    times = "".join(f"{record.get(column.header)} " for record in records for column in columns.times)
    settled = delimiter == ";" or re.search(r":|,(?!\d{3}\b)|\b0,", times)
    return bool(settled) and not re.search(r"\.\d* ", times)
