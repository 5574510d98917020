"""One time as text, read and written."""

import re
from decimal import Decimal

_NUMBER = re.compile(r"(?:\d++(?:\.\d*+)?|\.\d++)(?:e[-+]?\d{1,3})?")
_MINUTES = re.compile(r"(\d{1,4}):([0-5]\d(?:\.\d*+)?)")
_HOURS = re.compile(r"(\d{1,20}):([0-5]?\d):([0-5]?\d(?:\.\d*+)?)")
_FRAMES = re.compile(r"\d++:\d\d:\d\d[:;]\d\d?")


def parse_time(value: str, where: str, decimal_comma: bool = False) -> float:
    """Return the seconds of ``62.5``, ``1:02.5`` or ``0:01:02.5``, or raise a ValueError about ``where``."""
    if (seconds := _seconds(value.replace(",", ".") if decimal_comma else value)) is not None:
        return seconds
    if _FRAMES.fullmatch(value):
        raise ValueError(
            f"{where}: the last field of {value[:40]!r} counts frames, at a rate that the file does not "
            "give; export the times in seconds or milliseconds"
        )
    raise ValueError(f"{where}: {value[:40]!r} is not a time; write seconds as 1234.5 or 0:20:34.5")


def looks_like_time(value: str) -> bool:
    """Whether a cell is meant as a time, be it with a decimal comma or in frames."""
    value = value.strip().replace(",", ".")
    return _seconds(value) is not None or bool(_FRAMES.fullmatch(value))


def clock(seconds: float) -> str:
    """Return a time as people read it, such as 1:02.5 or 1:00:03.6."""
    whole, tenths = divmod(round(seconds * 10), 10)
    return f"{whole_clock(whole)}.{tenths}"


def whole_clock(seconds: int) -> str:
    """Return 1:02 or 1:00:03."""
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def _seconds(value: str) -> float | None:
    sign = -1 if value.startswith("-") else 1
    digits = value.removeprefix("-").lower()
    if _NUMBER.fullmatch(digits):
        return sign * float(digits)
    match = _MINUTES.fullmatch(digits) or _HOURS.fullmatch(digits)
    if not match:
        return None
    # In decimals, so that 1:02.1 is the same float as 62.1.
    total = Decimal(0)
    for field in match.groups():
        total = 60 * total + Decimal(field)
    return sign * float(total)
