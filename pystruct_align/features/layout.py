"""How a log is laid out: its separator, its decimal mark, its header, and where its rows begin."""

import csv
import os
import re
from collections import Counter
from typing import NamedTuple

import webencodings

from ..headers import EMPTY_WORDS
from .container import PathLike
from .stamps import names_time

#: The cells that hold no measurement, in lower case.
MISSING = {*EMPTY_WORDS, "inf", "-inf"}

_HEAD_BYTES = 1 << 20
_HEAD_LINES = 200
_SEPARATORS = "\t;|, "  # The first that fits: a comma may be a decimal mark, and a space part of a date.
_VALUE = re.compile(r"[-+]?[.,]?\d[-+\d.,:/eTZ ]*(?:[ap]m|utc)?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+(?:e[-+]?\d+)?", re.IGNORECASE)
_DECIMAL_POINT = re.compile(r"[-+]?\d*\.\d+(?:e[-+]?\d+)?", re.IGNORECASE)
_RUN = 3  # So many full rows of values, one after another, are no title.


class Layout(NamedTuple):
    encoding: str
    separator: str
    decimal: str
    names: list[str]  # one for each column, all different
    n_skipped: int  # lines above the first row of values


def find_layout(path: PathLike) -> Layout:
    """Work it out from the first lines. Raises ValueError with the cause."""
    with open(path, "rb") as file:
        text, encoding = webencodings.decode(file.read(_HEAD_BYTES), "utf-8")
    if not text.strip():
        raise ValueError("the log is empty")
    if "\0" in text.rstrip("\0"):
        raise ValueError("not a table of text; if it is a spreadsheet, save it as CSV")
    lines = _lines(text)[:_HEAD_LINES]
    separator = next((separator for separator in _SEPARATORS if _separates(lines, separator)), "\t")
    rows = [_cells(line, separator) for line in lines]
    header, first = _header_and_first_row(rows)
    names = _names(header or [""] * len(rows[first]))
    if any(rows[first][len(names) :]):
        raise too_many_cells(first + 1)
    layout = Layout(encoding.codec_info.name, separator, _decimal_mark(rows[first:]), names, first)
    _check_last_line(path, layout)
    return layout


def too_many_cells(line: int) -> ValueError:
    return ValueError(
        f"line {line} has more cells than the header or the first row; mend it, "
        "or if commas are decimal marks, separate the cells with semicolons"
    )


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n?|\n", text)


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _valued(row: list[str]) -> set[int]:
    """The columns in which a row has a number, a time or a date."""
    return {column for column, cell in enumerate(row) if _VALUE.fullmatch(cell)}


def _separates(lines: list[str], separator: str) -> bool:
    rows = [_cells(line, separator) for line in lines if re.search(r"\d", line)]
    return 2 * sum(len(row) > 1 and bool(_valued(row)) for row in rows) > len(rows)


def _header_and_first_row(rows: list[list[str]]) -> tuple[list[str], int]:
    """The header, if any, and the index of the first values. Titles, settings and units may come before."""
    valued = [index for index, row in enumerate(rows) if _valued(row)]
    if not valued:
        raise ValueError("the log has no rows of numbers")
    later = [_valued(rows[index]) for index in valued[len(valued) // 2 :]]
    numeric = set().union(*later)
    fewest = min(map(len, later))
    n_words = [_count_words(row, numeric) for row in rows]

    def is_body(index: int) -> bool:
        row = rows[index]
        return not n_words[index] or (n_words[index] < len(_valued(row)) and not any(map(names_time, row)))

    body = list(filter(is_body, valued)) or valued
    full = [index for index in body if len(_valued(rows[index])) + n_words[index] >= fewest] or body
    under_way = next((index for index in full if set(range(index, index + _RUN)) <= set(full)), full[-1])
    above = [index for index in range(under_way) if n_words[index] and index not in body]
    # A title of one cell heads a table of one column, and no other.
    headings = [index for index in above if len(rows[index]) > 1 or numeric == {0}]
    if not headings:
        return [], full[0]
    header = max(headings, key=lambda index: (n_words[index], any(map(names_time, rows[index])), index))
    return rows[header], next(index for index in body if index > header)


def _count_words(row: list[str], columns: set[int]) -> int:
    cells = [cell for column, cell in enumerate(row) if column in columns]
    return sum(cell.lower() not in MISSING and not _VALUE.fullmatch(cell) for cell in cells)


def _names(header: list[str]) -> list[str]:
    names = []
    uses: Counter[str] = Counter()
    for number, cell in enumerate(header, 1):
        name = cell or f"column {number}"
        uses[name.casefold()] += 1
        names.append(name if uses[name.casefold()] == 1 else f"{name} ({uses[name.casefold()]})")
    return names


def _decimal_mark(rows: list[list[str]]) -> str:
    cells = [cell for row in rows for cell in row]
    n_commas = sum(bool(_DECIMAL_COMMA.fullmatch(cell)) for cell in cells)
    n_points = sum(bool(_DECIMAL_POINT.fullmatch(cell)) for cell in cells)
    return "," if n_commas > n_points else "."


def _check_last_line(path: PathLike, layout: Layout) -> None:
    with open(path, "rb") as file:
        file.seek(max(os.path.getsize(path) - _HEAD_BYTES, 0) // 2 * 2)  # UTF-16 has two bytes a character.
        lines = _lines(file.read().decode(layout.encoding, "replace"))
    *before, last = (_cells(line, layout.separator) for line in lines[-1 - _RUN :])
    if _valued(last) and len(last) < min(map(len, before), default=0):
        raise ValueError("the log is cut short, in the middle of a row; copy it again, or delete that row")
