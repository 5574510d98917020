"""Cutting delimited text into rows, so that a stray quotation mark swallows none."""

import csv
from collections.abc import Iterator, Sequence

from .clocks import looks_like_time

DELIMITERS = "\t,;|"


def split_line(line: str, delimiter: str) -> list[str]:
    """The cells of one line by itself."""
    try:
        return _stripped(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
    except csv.Error:  # a cell beyond the module's limit
        return [line]


def split_rows(lines: Sequence[str], first: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each row that is not empty, from the index ``first`` on."""
    index = first
    while index < len(lines):
        cells, n_lines = _row_at(lines, index, delimiter)
        if any(cells):
            yield index + 1, cells
        index += n_lines


def _row_at(lines: Sequence[str], index: int, delimiter: str) -> tuple[list[str], int]:
    """The cells of a row, and the number of lines that it takes."""
    line = lines[index]
    if '"' not in line:
        return _stripped(line.split(delimiter)), 1
    onward = (lines[later] + "\n" for later in range(index, len(lines)))
    reader = csv.reader(onward, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
        if not any(_holds_rows(cell, delimiter) for cell in cells):
            return _stripped(cells), reader.line_num
    except csv.Error:
        pass
    if delimiter == "\t":  # Audacity, ELAN and Whisper quote nothing, so the mark is part of the text
        return _stripped(line.split(delimiter)), 1
    if line.count('"') % 2 == 0:  # closed, but with more text behind it
        return split_line(line, delimiter), 1
    raise ValueError(f"line {index + 1} has a quotation mark that is not closed; close or remove it")


def _holds_rows(cell: str, delimiter: str) -> bool:
    """Whether a cell of several lines is really what lies between two stray quotation marks."""
    if "\n" not in cell:
        return False
    rows = [line.split(delimiter) for line in cell.split("\n") if delimiter in line]
    return delimiter * 2 in cell or any(looks_like_time(piece) for row in rows for piece in row)


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells]
