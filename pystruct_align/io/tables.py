"""Times as CSV or TSV tables, and as JSON."""

import csv
import io
import json
import re
from collections.abc import Sequence
from decimal import Decimal
from math import isnan, nan

from .cues import Cue

# Names of the three columns, the most telling first.
_COLUMNS = (
    ("text", "sentence", "description", "label", "caption", "action", "step", "line"),
    ("start", "begin", "onset", "from"),
    ("end", "stop", "offset", "to"),
)
_UNIT = re.compile(r"(?:[ _]?time)?(?:[ _][(\[]?(?:s|secs?|seconds)[)\]]?|[(\[]s[)\]])?$")
_MAX_TITLE_ROWS = 50
_UNKNOWN = {"", "nan", "na", "n/a", "null", "none", "-", "?"}
_TIME = re.compile(
    r"(?:(?:(\d{1,3}):)?(\d{1,4}):(?=[0-5]\d(?:\.|$)))?((?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,2})?)"
)
# Spreadsheets run a cell that starts like this, unless an apostrophe comes first. Lines that already
# start with apostrophes get one more, so that reading can always take one away.
_FORMULA = re.compile(r"'*[=+\-@\t]")


def format_csv(cues: Sequence[Cue], duration: float) -> str:
    table = io.StringIO()
    table.write("line,text,start,end,confidence\n")
    writer = csv.writer(table, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for number, cue in enumerate(cues, 1):
        writer.writerow([number, "'" + cue.text if _FORMULA.match(cue.text) else cue.text, *_numbers(cue)])
    # Without a byte-order mark, Excel garbles everything beyond ASCII.
    return table.getvalue() if table.getvalue().isascii() else "\ufeff" + table.getvalue()


def parse_csv(text: str) -> list[Cue]:
    lines = io.StringIO(text).readlines()
    try:
        header, delimiter, columns = _find_header(lines)
        reader = csv.reader(lines[header:], delimiter=delimiter, skipinitialspace=True)
        width = len(next(reader))
        rows = [(header + reader.line_num, row) for row in reader]
    except csv.Error as error:
        raise ValueError(f"not a table ({error}); look for a quotation mark that is not closed") from None
    cells = {}
    for number, row in rows:
        if "".join(row[width:]).strip():
            raise ValueError(
                f"line {number} has more cells than the header; quote text that has {delimiter!r}"
            )
        if any(wanted := [row[column].strip() if column < len(row) else "" for column in columns]):
            cells[number] = wanted
    # "1,234" alone may be a thousand or a fraction. Semicolons, or a "1,5" elsewhere, settle that.
    times = "".join(f"{start} {end} " for _, start, end in cells.values())
    settled = delimiter == ";" or re.search(r":|,(?!\d{3}\b)", times)
    decimal_comma = bool(settled) and not re.search(r"\.\d* ", times)
    cues = []
    for number, (line, *pair) in cells.items():
        start, end = (_seconds(time, f"line {number}", decimal_comma) for time in pair)
        cues.append(Cue(line[1:] if line.startswith("'") and _FORMULA.match(line) else line, start, end))
    return cues


def format_json(cues: Sequence[Cue], duration: float) -> str:
    items = [dict(zip(Cue._fields, (cue.text, *_numbers(cue)), strict=True)) for cue in cues]
    return json.dumps({"items": items}, ensure_ascii=False, indent=2) + "\n"


def parse_json(text: str) -> list[Cue]:
    try:
        content = json.loads(text, parse_int=str)  # a whole number may be a label, or too long for int
        items = content["items"] if isinstance(content, dict) else content
        rows = [(item["text"].strip(), str(item["start"]), str(item["end"])) for item in items]
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON ({error})") from None
    except (KeyError, TypeError, AttributeError, RecursionError):
        raise ValueError('expected {"items": [{"text": "...", "start": 1.5, "end": 4.0}, ...]}') from None
    return [
        Cue(line, _seconds(start, f"item {number}"), _seconds(end, f"item {number}"))
        for number, (line, start, end) in enumerate(rows, 1)
    ]


def _find_header(lines: list[str]) -> tuple[int, str, list[int]]:
    """Return the header's index, the separator, and the columns of the text, start and end."""
    for index, line in enumerate(lines[:_MAX_TITLE_ROWS]):
        for delimiter in ",;\t|":
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            names = [_UNIT.sub("", cell.strip().lower()) for cell in row]
            found = [next((name for name in aliases if name in names), "") for aliases in _COLUMNS]
            if all(found):
                if any(names.count(name) > 1 for name in found):
                    raise ValueError(f"line {index + 1} names a column twice; keep one of each")
                return index, delimiter, [names.index(name) for name in found]
    raise ValueError("no header names the columns text, start and end (in seconds); add one")


def _seconds(value: str, where: str, decimal_comma: bool = False) -> float:
    if value.lower() in _UNKNOWN:
        return nan
    match = _TIME.fullmatch(value.lower().replace(",", ".") if decimal_comma else value.lower())
    if not match:
        raise ValueError(f"{where}: {value[:40]!r} is not a time; write seconds as 1234.5 or 0:20:34.5")
    hours, minutes, seconds = (Decimal(part or 0) for part in match.groups())
    return float(3600 * hours + 60 * minutes + seconds)


def _numbers(cue: Cue) -> list[float | None]:
    return [None if isnan(x) else float(x) for x in (cue.start, cue.end, round(cue.confidence, 4))]
