"""From the rows of a table, or the items of a JSON list, to tiers of cues."""

import re
from collections import defaultdict
from collections.abc import Sequence
from math import isclose, nan
from typing import NamedTuple

from ..headers import EMPTY_WORDS, PER_HOUR, unit_fault
from .clocks import looks_like_time, parse_time
from .columns import Columns, TimeColumn
from .cues import Cue
from .tiers import Entry, Tier, Unit

_YES = {"true", "yes", "y", "x", "1", "1.0", "missing", "wahr", "vrai", "verdadero"}
_NO = {"false", "no", "n", "0", "0.0", "falsch", "faux", "falso"} | EMPTY_WORDS
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class Record(NamedTuple):
    where: str
    cells: dict[str, str]  # by header

    def get(self, header: str | None) -> str:
        return self.cells.get(header, "") if header else ""


# A record, and its times in a cue that has no text yet.
_Timed = tuple[Record, Cue]


def to_tiers(
    records: Sequence[Record], columns: Columns, unit: Unit, decimal_comma: bool = False
) -> list[Tier]:
    """A tier for each recording and each way to read the text. ``unit`` is that of plain numbers."""
    for column in columns.times:
        if column.counted:
            raise ValueError(
                f"the column {column.header!r} counts frames or samples, at a rate that the file does not "
                "give; export the times in seconds or milliseconds"
            )
        if column.has_unknown_unit:
            raise unit_fault(column.header, "start_s")
    if any(
        column.per_second or any(":" in r.get(column.header) for r in records) for column in columns.times
    ):
        unit = Unit.SECONDS
    if columns.selection:
        records = _one_view(records, columns)
    rows = [(record, _parse_times(record, columns, decimal_comma)) for record in records]
    texts = _text_columns(records, columns)
    best = _likeliest_text(records, texts, columns)
    if any(record.get(columns.status) in ("START", "STOP") for record in records) and not columns.end:
        rows = _pair_states(rows, columns, best)
    if _ends_in_totals(rows, best):
        rows.pop()
    spare = _spare_columns(records, columns, best)
    tiers = []
    for recording, own_rows in _group(rows, columns.recording).items():
        found = _tiers_of_recording(own_rows, columns, texts, best)
        tiers += [tier._replace(recording=recording, unit=unit, spare=spare) for tier in found]
    return tiers


def _parse_times(record: Record, columns: Columns, decimal_comma: bool) -> Cue:
    # A unit over the starts or the ends goes for the columns that state none.
    stated = next((c.per_second for c in (columns.start, columns.end) if c and c.per_second), 1.0)

    def seconds(column: TimeColumn | None) -> float:
        value = record.get(column.header) if column else ""
        if not column or value.lower() in EMPTY_WORDS:
            return nan
        per_second = column.per_second or stated
        if per_second == PER_HOUR and value.count(":") == 1:  # hours and minutes
            return 60 * parse_time(value, record.where, decimal_comma)
        if ":" in value:
            per_second = 1.0
        if per_second == 1000 and _THOUSANDS.fullmatch(value):
            raise ValueError(f"{record.where}: {value!r} ms may have a thousands separator; remove it")
        return parse_time(value, record.where, decimal_comma) / per_second

    start = seconds(columns.start)
    end = seconds(columns.end)
    if columns.duration:
        length = seconds(columns.duration)
        end = round(start + length, 9) if length else start
    confidence = _parse_confidence(record.get(columns.confidence))
    return Cue("", start, end, confidence, _parse_flag(record.get(columns.missing), record.where))


def _parse_confidence(value: str) -> float:
    """Other programs use the name for grades and percentages, which are not ours."""
    try:
        confidence = float(value.replace(",", "."))
    except ValueError:
        return nan
    return confidence if 0 <= confidence <= 1 else nan


def _parse_flag(value: str, where: str) -> bool:
    if value.lower() not in _YES | _NO:
        raise ValueError(
            f"{where}: {value[:40]!r} does not say whether the line is missing; write true or false"
        )
    return value.lower() in _YES


def _one_view(records: Sequence[Record], columns: Columns) -> list[Record]:
    """Raven lists a selection once for the waveform and once for the spectrogram."""
    first: dict[tuple[str, ...], Record] = {}
    for record in records:
        times = [record.get(column.header) for column in columns.times]
        first.setdefault((record.get(columns.selection), *times), record)
    return list(first.values())


def _pair_states(rows: list[_Timed], columns: Columns, text: str | None) -> list[_Timed]:
    """BORIS gives a behaviour one row for its START and another for its STOP."""
    paired: list[_Timed] = []
    running: dict[tuple[str, ...], int] = {}
    for record, cue in rows:
        key = tuple(record.get(header) for header in (columns.recording, columns.subject, text))
        status = record.get(columns.status)
        if status == "STOP" and key in running:
            index = running.pop(key)
            opening, started = paired[index]
            paired[index] = opening, started._replace(end=cue.start)
        elif status == "STOP":
            raise ValueError(f"{record.where}: {record.get(text)[:80]!r} has a STOP, but no START before it")
        elif status == "START" and key in running:
            raise ValueError(f"{record.where}: {record.get(text)[:80]!r} has a second START before its STOP")
        elif status in ("START", "POINT"):
            if status == "START":
                running[key] = len(paired)
            paired.append((record, cue))
        else:
            raise ValueError(f"{record.where}: expected START, STOP or POINT, not {status[:40]!r}")
    return paired


def _ends_in_totals(rows: list[_Timed], text: str | None) -> bool:
    """Whether the last row is a spreadsheet's sum of the others."""
    if len(rows) < 3:
        return False
    *others, (record, last) = rows
    is_named_so = record.get(text).lower().rstrip(":") in ("total", "totals", "sum")
    return is_named_so and isclose(last.start, sum(cue.start for _, cue in others))


def _text_columns(records: Sequence[Record], columns: Columns) -> list[str]:
    """The columns that could hold the text. One of numbers does only by its name, or for want of others."""
    filled = set()
    worded = set()
    for record in records:
        for header, cell in record.cells.items():
            if cell:
                filled.add(header)
                if header not in worded and not looks_like_time(cell):
                    worded.add(header)
    texts = [header for header in columns.texts if header in filled]
    if len(texts) > 1:  # our own tables number their lines
        texts = [header for header in texts if header in worded or header != "line"]
    texts += [header for header in columns.others if header in worded]
    texts = texts or [header for header in columns.others if header in filled]
    if records and not texts:
        raise ValueError("no column holds the lines; add one named text")
    return texts


def _likeliest_text(records: Sequence[Record], texts: list[str], columns: Columns) -> str | None:
    """The column to take if no script decides. Row numbers and remarks on the whole file come last."""

    def merit(header: str) -> tuple[bool, bool, bool, int]:
        cells = [record.get(header) for record in records]
        counts_rows = cells == [str(number) for number in range(1, len(cells) + 1)]
        varies = len(set(cells) - {""}) > 1
        return header.lower() == "text", not counts_rows, varies, sum(map(bool, cells))

    named = [header for header in columns.texts if header in texts]
    return max(named, key=merit, default=texts[0] if len(texts) == 1 else None)


def _spare_columns(records: Sequence[Record], columns: Columns, text: str | None) -> tuple[str, ...]:
    ours = {text, columns.confidence, columns.missing, columns.recording}
    ours |= {column.header for column in columns.times}
    if columns.has_index:
        ours.add("")
    present = {header: None for record in records for header, cell in record.cells.items() if header or cell}
    return tuple(header for header in present if header not in ours and header.lower() != "line")


def _tiers_of_recording(
    rows: list[_Timed], columns: Columns, texts: list[str], best: str | None
) -> list[Tier]:
    if columns.tier and best:
        return [Tier(_entries(group, best), name) for name, group in _group(rows, columns.tier).items()]
    # In the other columns an empty cell is no cue, as where ELAN gives each tier a column.
    sparse: dict[str, list[Entry]] = defaultdict(list)
    rivals = set(texts) - {best}
    for record, cue in rows:
        for header, cell in record.cells.items():
            if cell and header in rivals:
                sparse[header].append(Entry(record.where, cue._replace(text=cell)))
    tiers = [Tier(entries, header) for header, entries in sparse.items()]
    if best:
        tiers.insert(0, Tier(_entries(rows, best), best, preferred=True))
        if len(subjects := _group(rows, columns.subject)) > 1:
            tiers += [Tier(_entries(group, best), name) for name, group in subjects.items()]
    return tiers


def _entries(rows: list[_Timed], header: str) -> list[Entry]:
    return [Entry(record.where, cue._replace(text=record.get(header))) for record, cue in rows]


def _group(rows: list[_Timed], header: str | None) -> dict[str, list[_Timed]]:
    """Rows by their cell in a column. An empty cell continues the group above, as in a spreadsheet."""
    groups: dict[str, list[_Timed]] = defaultdict(list)
    name = ""
    for record, cue in rows:
        name = record.get(header) or name
        groups[name].append((record, cue))
    return groups
