"""ELAN's annotation files (.eaf)."""

import mimetypes
import re
from collections import defaultdict
from collections.abc import Sequence
from math import nan
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from .clocks import parse_time
from .cues import Cue, Media, in_milliseconds
from .tiers import Entry, Tier, join_overlaps, sorted_entries, split_overlaps

_DOCUMENT = {
    "AUTHOR": "",
    "DATE": "1970-01-01T00:00:00Z",  # required; a fixed one lets equal results give equal files
    "FORMAT": "2.8",
    "VERSION": "2.8",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv2.8.xsd",
}
_TYPE = "default-lt"
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")

Span = tuple[float, float]


def format_eaf(cues: Sequence[Cue], media: Media) -> str:
    document = Element("ANNOTATION_DOCUMENT", _DOCUMENT)
    header = SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if media.path:
        kind = mimetypes.guess_type(media.path)[0] or "unknown"
        SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=media.path.absolute().as_uri(), MIME_TYPE=kind)
    slots = SubElement(document, "TIME_ORDER")
    n_annotations = 0
    for name, tier_cues in split_overlaps(cues).items():
        tier = SubElement(document, "TIER", LINGUISTIC_TYPE_REF=_TYPE, TIER_ID=name)
        for cue in tier_cues:
            n_annotations += 1
            annotation = SubElement(SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION")
            annotation.set("ANNOTATION_ID", f"a{n_annotations}")
            for side, time in enumerate(in_milliseconds(cue), 1):
                slot = f"ts{len(slots) + 1}"
                SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(time))
                annotation.set(f"TIME_SLOT_REF{side}", slot)
            SubElement(annotation, "ANNOTATION_VALUE").text = _NOT_XML.sub("\ufffd", cue.text)
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(n_annotations)
    SubElement(document, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=_TYPE, TIME_ALIGNABLE="true")
    ElementTree.indent(document)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(document, "unicode")}\n'


def is_eaf(text: str) -> bool:
    return "<ANNOTATION_DOCUMENT" in text[:1000]


def parse_eaf(text: str) -> list[Tier]:
    if "<!DOCTYPE" in text:  # its entities could swell a small file
        raise ValueError("has a DOCTYPE, which ELAN never writes; save it from ELAN again")
    try:
        document = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(f"not a whole ELAN file ({error}); save it from ELAN again") from None
    if document.tag != "ANNOTATION_DOCUMENT":
        raise ValueError("not an ELAN file, which is an ANNOTATION_DOCUMENT")
    spans = _spans(document)
    tiers = []
    for tier in document.iterfind("TIER"):
        entries = []
        for annotation in tier.iterfind("ANNOTATION/*"):
            name = annotation.get("ANNOTATION_ID", "")
            if name not in spans:
                raise ValueError(f"annotation {name[:40]} has no times, and refers to none that has")
            if label := annotation.findtext("ANNOTATION_VALUE", "").strip():
                entries.append(Entry(f"annotation {name[:40]}", Cue(label, *spans[name])))
        tiers.append(Tier(sorted_entries(entries), tier.get("TIER_ID", "")))
    return join_overlaps(tiers)


def _slots(document: Element) -> dict[str, float]:
    """The seconds of each time slot; NaN for one that is not aligned."""
    for header in document.iterfind("HEADER"):
        if (unit := header.get("TIME_UNITS", "milliseconds")) != "milliseconds":
            raise ValueError(f"its times are in {unit[:40]!r}; save it from ELAN again, in milliseconds")
    # ELAN counts from an origin that the user may have set within the first media file.
    master = document.find("HEADER/MEDIA_DESCRIPTOR")
    origin = 0.0 if master is None else parse_time(master.get("TIME_ORIGIN", "0"), "TIME_ORIGIN")
    slots: dict[str, float] = {}
    for slot in document.iterfind("TIME_ORDER/TIME_SLOT"):
        name = slot.get("TIME_SLOT_ID", "")
        if name in slots:
            raise ValueError(f"time slot {name[:40]} is there twice")
        value = slot.get("TIME_VALUE")
        slots[name] = nan if value is None else (origin + parse_time(value, f"time slot {name[:40]}")) / 1000
    return slots


def _spans(document: Element) -> dict[str, Span]:
    """The times of each annotation, by its identifier."""
    slots = _slots(document)
    spans: dict[str, Span] = {}
    # For each annotation, those that depend on it, tier by tier.
    children: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    seen = set()
    for index, tier in enumerate(document.iterfind("TIER")):
        for annotation in tier.iterfind("ANNOTATION/*"):
            name = annotation.get("ANNOTATION_ID", "")
            if name in seen:
                raise ValueError(f"annotation {name[:40]} is there twice")
            seen.add(name)
            first, second = (annotation.get(f"TIME_SLOT_REF{side}", "") for side in (1, 2))
            if annotation.tag == "REF_ANNOTATION":
                children[annotation.get("ANNOTATION_REF", "")][index].append(name)
            elif first in slots and second in slots:
                spans[name] = slots[first], slots[second]
    waiting = list(spans)
    while waiting:
        parent = waiting.pop()
        start, end = spans[parent]
        for parts in children[parent].values():
            # Where several share one parent, only their outer ends are known.
            for name in parts:
                spans[name] = (start if name == parts[0] else nan), (end if name == parts[-1] else nan)
            waiting += parts
    return spans
