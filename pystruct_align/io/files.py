"""Reading text, and writing files that are whole or absent."""

import hashlib
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import webencodings

MAX_TEXT_BYTES = 20_000_000
_HEAD_BYTES = 1 << 16
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")


def read_text(path: Path) -> str:
    """Return a file's text with Unix line ends: UTF-8, or UTF-16 if a byte-order mark says so."""
    with open(path, "rb") as file:
        data = file.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise ValueError(f"{path}: larger than the limit of {MAX_TEXT_BYTES // 10**6} MB. Split it.")
    try:
        text, _ = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: not UTF-8 text (see byte {error.start}). Save it as UTF-8.") from None
    text = re.sub(r"\r\n?", "\n", text)
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise ValueError(
            f"{path}: line {line} holds the control character {control[0]!r}. "
            "Remove it, or save the file as plain UTF-8 text."
        )
    return text


def read_head(path: Path) -> str:
    """Return the first lines of a file that may be large, or no text at all."""
    with open(path, "rb") as file:
        text, _ = webencodings.decode(file.read(_HEAD_BYTES), "utf-8")
    return re.sub(r"\r\n?", "\n", text)


def checksum(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces ``path`` only if the block runs to its end."""
    # Not tempfile: its files are private, whereas results should follow the user's umask.
    temporary = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
