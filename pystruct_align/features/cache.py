"""Rows on disk, which are used only if they are whole and unchanged.

An entry is a ``.npy`` file followed by its SHA-256, which NumPy passes over.
"""

import hashlib
import os
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .container import PathLike

_DIGEST_BYTES = hashlib.sha256().digest_size
_BLOCK_BYTES = 1 << 20


def fingerprint(path: PathLike) -> tuple[str, int, int, int]:
    """Identify a file's content without reading it. The change time betrays edits that keep the date."""
    status = os.stat(path)
    return os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_cached(path: Path) -> bool:
    """Whether the file is there, and as :func:`save_rows` left it."""
    try:
        with path.open("rb") as file:
            return _digest(file, path.stat().st_size - _DIGEST_BYTES) == file.read()
    except OSError:
        return False


def save_rows(path: Path, rows: Iterable[np.ndarray]) -> None:
    """Write rows as they come. The file appears only when it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("w+b") as file:
            for count, row in enumerate(rows, 1):
                # NumPy pads the header so that the number of rows can grow in place.
                file.seek(0)
                header = {"descr": "<f4", "fortran_order": False, "shape": (count, *row.shape)}
                np.lib.format.write_array_header_1_0(file, header)
                file.seek(0, os.SEEK_END)
                file.write(row.astype("<f4").tobytes())
            file.write(_digest(file, file.tell()))
        partial.replace(path)
    except OSError as error:
        if error.errno is None or error.filename:
            raise
        cause = f"Cannot keep features here ({error.strerror}). Free some space, or choose another cache"
        raise OSError(error.errno, cause, str(path.parent)) from error
    finally:
        partial.unlink(missing_ok=True)


def _digest(file: BinaryIO, n_bytes: int) -> bytes:
    """Hash the first bytes of a file, and leave its position after them."""
    file.seek(0)
    digest = hashlib.sha256()
    for start in range(0, n_bytes, _BLOCK_BYTES):
        digest.update(file.read(min(_BLOCK_BYTES, n_bytes - start)))
    return digest.digest()
