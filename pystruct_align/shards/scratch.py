"""Working arrays that live in the temporary folder."""

import math
import os
import tempfile
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

_BLOCK_BYTES = 1 << 20


def scratch_array(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An array of zeros in a temporary file, which goes when the array does.

    Raises OSError if the temporary folder has no room for it.
    """
    n_bytes = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    if not n_bytes:
        return np.zeros(shape, dtype)  # An empty file cannot be mapped.
    folder = tempfile.gettempdir()
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            _reserve(file, n_bytes)
            return np.asarray(np.memmap(file, dtype, "r+", shape=shape))
    except OSError as error:
        advice = "Free some space, or set TMPDIR to another folder"
        cause = f"Cannot keep {n_bytes / 1e6:,.1f} MB in this temporary folder ({error.strerror}). {advice}"
        raise OSError(error.errno, cause, folder) from error


def _reserve(file: IO[bytes], n_bytes: int) -> None:
    """Claim the space now: a write through a map that finds the disk full kills the process."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, n_bytes)
        return
    for start in range(0, n_bytes, _BLOCK_BYTES):
        file.write(bytes(min(_BLOCK_BYTES, n_bytes - start)))
    file.flush()
