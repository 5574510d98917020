"""Rows on disk, which are used only if they are whole and unchanged.

An entry is a ``.npy`` file followed by its SHA-256, which NumPy passes over.
"""

import hashlib
import os
import uuid
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache, wraps
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np

from .container import PathLike

_DIGEST_BYTES = hashlib.sha256().digest_size
_BLOCK_BYTES = 1 << 20
_REMEMBERED_FILES = 1 << 16
_Result = TypeVar("_Result")


def fingerprint(path: PathLike) -> tuple[str, int, int, int]:
    """Identify a file's content without reading it. The change time betrays edits that keep the date."""
    status = os.stat(path)
    return os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def once_per_file(check: Callable[..., _Result]) -> Callable[..., _Result]:
    """Remember what a function of a file, and of hashable arguments, returns while the file is unchanged."""

    @lru_cache(maxsize=_REMEMBERED_FILES)
    def remembered(_: object, path: PathLike, *arguments: Hashable) -> _Result:
        return check(path, *arguments)

    @wraps(check)
    def checked(path: PathLike, *arguments: Hashable) -> _Result:
        if not os.path.isfile(path):
            raise ValueError(f"{path}: no such file.")
        return remembered(fingerprint(path), os.fspath(path), *arguments)

    return checked


def is_cached(path: Path) -> bool:
    """Whether the file is there, and as :func:`save_rows` left it."""
    try:
        with path.open("rb") as file:
            return _digest(file, path.stat().st_size - _DIGEST_BYTES) == file.read()
    except OSError:
        return False


def save_rows(path: Path, blocks: Iterable[np.ndarray]) -> None:
    """Write blocks of rows as they come. The file appears only when it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("w+b") as file:
            n_rows = 0
            for block in blocks:
                n_rows += len(block)
                # NumPy pads the header so that the number of rows can grow in place.
                file.seek(0)
                header = {
                    "descr": block.dtype.str,
                    "fortran_order": False,
                    "shape": (n_rows, *block.shape[1:]),
                }
                np.lib.format.write_array_header_1_0(file, header)
                file.seek(0, os.SEEK_END)
                file.write(block.tobytes())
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
