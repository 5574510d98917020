"""Frames that stay on disk."""

import mmap
import os
from typing import Any

import numpy as np


class NpyFile:
    """Frames in a ``.npy`` file, which is mapped only while it is read.

    Unlike an open memory map it holds no file descriptor, so a corpus may have any number of them.
    It reaches a Dask worker as a file name.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        mapped = self._open()
        self.shape, self.dtype = mapped.shape, mapped.dtype

    def _open(self) -> np.ndarray:
        return np.lib.format.open_memmap(self.path, mode="r")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return (np.array if copy else np.asarray)(self._open(), dtype=dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"NpyFile({self.path!r})"


def by_name(frames: Any) -> Any:
    """A memory map of a whole ``.npy`` file as an :class:`NpyFile`; anything else as it is."""
    whole = isinstance(frames, np.memmap) and isinstance(frames.base, mmap.mmap) and frames.mode != "c"
    if whole and str(frames.filename).lower().endswith(".npy"):
        named = NpyFile(frames.filename)
        if (named.shape, named.dtype) == (frames.shape, frames.dtype):
            return named
    return frames
