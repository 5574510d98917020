"""Frames that stay on disk."""

import mmap
import os
import zlib
from contextlib import suppress
from typing import Any

import numpy as np


class FileFrames:
    """Where some frames lie in a file, which is mapped only while they are read."""

    def __init__(self, frames: np.ndarray, whole: np.memmap) -> None:
        self.path = os.fspath(whole.filename or "")
        self.shape = frames.shape
        self.dtype = frames.dtype
        self._strides = frames.strides
        self._offset = whole.offset + frames.ctypes.data - whole.ctypes.data
        self._stamp = _stamp(frames, whole.base)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        with open(self.path, "rb") as file, suppress(ValueError, TypeError):  # Raised if it is too short.
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            frames: np.ndarray = np.ndarray(self.shape, self.dtype, mapped, self._offset, self._strides)
            if _stamp(frames, mapped) == self._stamp:
                return (np.array if copy else np.asarray)(frames, dtype=dtype)
        raise ValueError(f"{self.path} has changed since it was opened, or differs between machines.")

    def __len__(self) -> int:
        return self.shape[0]


class NpyFile(FileFrames):
    """Frames in a ``.npy`` file, which is mapped only while it is read.

    Unlike an open memory map it holds no file descriptor, so a corpus may have any number of them.
    It reaches a Dask worker as a file name.

    Parameters
    ----------
    path : str or path
    transposed : bool
        The file holds (n_features, n_frames). It is read where it lies, without a second copy.
    n_frames : int, optional
        Leave out the frames after this many.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, transposed: bool = False, n_frames: int | None = None
    ) -> None:
        whole = np.lib.format.open_memmap(os.path.abspath(path), mode="r")
        frames = whole.T if transposed else whole
        super().__init__(frames if n_frames is None else frames[:n_frames], whole)

    def __repr__(self) -> str:
        return f"NpyFile({self.path!r})"


def _stamp(frames: np.ndarray, mapped: Any) -> tuple[int, int]:
    """Tells another file from this one, short of reading it: its size, and the first and last rows."""
    rows = np.atleast_1d(frames)
    if abs(rows.strides[0]) < abs(rows.strides[-1]):
        rows = rows.T  # Such a frame is spread over the whole file, all of which the system would read.
    return mapped.size(), zlib.crc32(rows[:1].tobytes() + rows[-1:].tobytes())


def by_name(frames: Any) -> Any:
    """A memory map, or any view of one, as :class:`FileFrames`; anything else as it is."""
    whole = frames
    while isinstance(whole, np.ndarray) and not isinstance(whole.base, mmap.mmap):
        whole = whole.base
    if isinstance(whole, np.memmap) and whole.filename and whole.mode != "c":
        named = FileFrames(frames, whole)
        with suppress(OSError, ValueError):  # A map outlives a file that was deleted or replaced.
            np.asarray(named)
            return named
    return frames
