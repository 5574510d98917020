"""Times as JSON: ours, and the lists that Whisper and its relatives write."""

import json
from collections.abc import Sequence
from typing import Any

from .columns import name_columns
from .cues import Cue, Media
from .records import Record, to_tiers
from .tables import stored_numbers
from .tiers import Tier, Unit

_LISTS = ("items", "segments", "transcription", "chunks", "chapters", "words")
_EXPECTED = 'expected {"items": [{"text": "...", "start": 1.5, "end": 4.0}, ...]}'


def format_json(cues: Sequence[Cue], media: Media) -> str:
    items = []
    for cue in cues:
        item: dict[str, object] = {"text": cue.text, **stored_numbers(cue)}
        items.append(item | {"missing": True} if cue.missing else item)
    return json.dumps({"items": items}, ensure_ascii=False, indent=2) + "\n"


def is_json(text: str) -> bool:
    return "".join(text[:200].split()).startswith(('{"', '[{"'))


def parse_json(text: str) -> list[Tier]:
    try:
        # Numbers stay text: one may be a label, or too long for int.
        content = json.loads(text, parse_int=str, parse_float=str, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON ({error})") from None
    except RecursionError:
        raise ValueError(_EXPECTED) from None
    if isinstance(content, dict):
        content = next((content[name] for name in _LISTS if name in content), None)
    tiers = _parse_items(content, "item")
    words = [word for item in content if isinstance(item.get("words"), list) for word in item["words"]]
    if words and all(isinstance(word, dict) for word in words):
        tiers += [tier._replace(name="words", preferred=False) for tier in _parse_items(words, "word")[:1]]
    return tiers


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A lost brace joins two items, and the second would replace the first."""
    item: dict[str, Any] = {}
    for key, value in pairs:
        if key in item:
            raise ValueError(f"an item has the key {key[:40]!r} twice; look for a lost brace")
        item[key] = value
    return item


def _parse_items(items: Any, noun: str) -> list[Tier]:
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ValueError(_EXPECTED)
    records = [Record(f"{noun} {number}", _cells(item)) for number, item in enumerate(items, 1)]
    columns = name_columns(list(dict.fromkeys(key for record in records for key in record.cells)))
    if records and not (columns.times or columns.missing):
        raise ValueError(_EXPECTED)
    # A table's header serves all rows. Here, a key that differs would pass for an unknown time.
    expected = {column.header for column in columns.times}
    for keys, record in {tuple(record.cells): record for record in records}.items():
        own = name_columns(keys)
        if {column.header for column in own.times} - expected or (columns.texts and not own.texts):
            raise ValueError(f"{record.where} names its text or times unlike the others; use the same keys")
    nested = {key: None for item in items for key, value in item.items() if isinstance(value, list | dict)}
    return [tier._replace(spare=(*tier.spare, *nested)) for tier in to_tiers(records, columns, Unit.UNSTATED)]


def _cells(item: dict[str, Any]) -> dict[str, str]:
    if isinstance(offsets := item.get("offsets"), dict):  # whisper.cpp
        item = item | {"start_ms": offsets.get("from"), "end_ms": offsets.get("to")}
    if isinstance(span := item.get("timestamp"), list):  # the transformers library
        item = item | dict(zip(("start_s", "end_s"), span, strict=False))
    if any(isinstance(item.get(key), list | dict) for key in ("text", "start", "end")):
        raise ValueError(_EXPECTED)
    plain = {key: value for key, value in item.items() if not isinstance(value, list | dict)}
    return {key: "" if value is None else str(value).strip() for key, value in plain.items()}
