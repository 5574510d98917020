"""The words that logs and tables of times share: for times, for their units and for an empty cell."""

import re

#: What people and programs write for an empty cell, in lower case.
EMPTY_WORDS = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "-nan", "null", "none"}
TIME_WORDS = {"time", "timestamp", "timestamps", "timecode", "ts"}
PER_HOUR = 1 / 3600
#: How many of each unit make a second.
PER_SECOND = {
    **dict.fromkeys(["s", "ss", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "msecs", "millis", "millisec", "millisecond", "milliseconds"], 1e3),
    **dict.fromkeys(["us", "μs", "usec", "usecs", "μsec", "micros", "microsecond", "microseconds"], 1e6),
    **dict.fromkeys(["ns", "nsec", "nsecs", "nanos", "nanosecond", "nanoseconds"], 1e9),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 1 / 60),
    **dict.fromkeys(["h", "hh", "hr", "hrs", "hour", "hours"], PER_HOUR),
    "days": PER_HOUR / 24,
}
#: Units that are recognised without brackets too, but cannot be converted.
OTHER_UNITS = {"m", "mm", "cs", "ps", "weeks", "years", "ticks", "beats", "cycles", "frames", "samples"}
#: Words that say which time is meant, and nothing about its unit.
REMARKS = {
    *("approx", "approximate", "approximately", "ca", "est", "estimate", "estimated", "rough", "optional"),
    *("abs", "absolute", "rel", "relative", "elapsed", "utc", "gmt", "local", "unix", "epoch"),
}
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
# As in "10 ms", or in "mm.ss", whose point is no decimal point.
_ALTERED_UNIT = re.compile(r"^\s*[\d.]|\b(?:h+|m+|min)\.(?:m+|s+|sec)\b")
_FACTOR = re.compile(r"[x×]\s*[\d.]")


def header_words(header: str) -> list[str]:
    """The same words for "Time (ms)", "time_ms", "timeMs" and "Time (mS)"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold()
    joined = re.sub(r"(?<![^\W_])(m|u|n|milli|micro|nano)[ _-](?=s(?:ec|\b))", r"\1", spaced)
    return re.findall(r"[^\W\d_]+|\d+", joined)


def without_brackets(header: str) -> str:
    return _BRACKETS.sub(" ", header)


def stated_unit(header: str) -> float | None:
    """How many of a column's plain numbers make a second, if its header says."""
    units = _known_units(header)
    if unknown_unit(header) or not units:
        return None
    is_clock = "ss" in header_words(header) or {PER_HOUR, 1.0} <= set(units)  # as in "mm:ss.ms" or "h:m:s"
    return 1.0 if is_clock else units[0]


def unknown_unit(header: str) -> str | None:
    """What stands in the place of a unit, and is neither a known one nor a remark."""
    names_unit = bool(_known_units(header))
    for inside in _BRACKETS.findall(header):
        said = {word for word in header_words(inside) if not word.isdecimal()} - REMARKS - TIME_WORDS
        is_altered = said & PER_SECOND.keys() and _ALTERED_UNIT.search(inside.lower())
        if said and (not names_unit or is_altered or _FACTOR.match(inside.lower())):
            return inside
    doubtful = {*OTHER_UNITS, "hr"}
    return next((word for word in header_words(header)[-1:] if word in doubtful and not names_unit), None)


def unit_fault(header: str, example: str) -> ValueError:
    return ValueError(
        f"the column {header!r} has the unknown unit {unknown_unit(header)!r}; "
        f"give the times in s, ms, min or h, under a name such as {example}"
    )


def _known_units(header: str) -> list[float]:
    """Those in brackets, or else the others. "HR" is a heart rate, and "H10" a device."""
    inside = header_words(re.sub(r"\bHR\b", " ", " ".join(_BRACKETS.findall(header))))
    outside = header_words(without_brackets(header))
    outside = [word for word in outside[:-1] if word != "h"] + outside[-1:]
    words = inside if PER_SECOND.keys() & inside else [word for word in outside if word != "hr"]
    return [PER_SECOND[word] for word in words if word in PER_SECOND]
