"""Running one task for each video, with progress, a prompt stop, and results that survive it."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ..shards import one_blas_thread
from .container import PathLike
from .decoding import Picture

Progress = Callable[[float], object]


class Monitor:
    """The link between a task and its caller. On another process, the task has an unwatched copy."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.stopped = False

    def watch(self, pictures: Iterable[Picture]) -> Iterator[Picture]:
        """Pass pictures on, noting how far they have come, until the caller says stop."""
        for picture in pictures:
            if self.stopped:
                raise CancelledError
            self.seconds = picture.start
            yield picture


def run_tasks(
    task: Callable[[Path, float, Monitor], Any],
    paths: Sequence[PathLike],
    durations: Sequence[float],
    executor: Executor | None,
    progress: Progress | None = None,
) -> list[Any]:
    """Return ``task(path, duration, monitor)`` for each path. An error or Ctrl-C stops the other tasks."""
    monitors = [Monitor() for _ in paths]
    futures: list[Any] = []
    # The tasks fill the cores already, and BLAS's threads would only spin beside them.
    with one_blas_thread(), ExitStack() as stack:
        executor = executor or stack.enter_context(ThreadPoolExecutor(1))
        try:
            for path, duration, monitor in zip(paths, durations, monitors, strict=True):
                futures.append(executor.submit(task, Path(path).absolute(), duration, monitor))
            pending, reported = set(futures), 0.0
            while pending:
                done, pending = wait(pending, timeout=0.2, return_when="FIRST_EXCEPTION")
                for future in done:
                    future.result()
                if progress is not None:
                    seconds = sum(
                        min(monitor.seconds, duration) if future in pending else duration
                        for future, monitor, duration in zip(futures, monitors, durations, strict=True)
                    )
                    progress(seconds - reported)
                    reported = seconds
            return [future.result() for future in futures]
        finally:
            for monitor in monitors:
                monitor.stopped = True
            for future in futures:
                future.cancel()


def fingerprint(path: PathLike) -> tuple[str, int, int, int]:
    """Identify a file's content without reading it. The change time betrays edits that keep the date."""
    status = os.stat(path)
    return os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def load_cached(path: Path) -> np.ndarray | None:
    """Map a cached array, or return None if it is absent or broken."""
    try:
        return np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        return None


def save_rows(path: Path, rows: Iterable[np.ndarray]) -> None:
    """Write rows to a .npy file as they come. The file appears only when it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            for count, row in enumerate(rows, 1):
                # NumPy pads the header so that the number of rows can grow in place.
                file.seek(0)
                header = {"descr": "<f4", "fortran_order": False, "shape": (count, *row.shape)}
                np.lib.format.write_array_header_1_0(file, header)
                file.seek(0, os.SEEK_END)
                file.write(row.astype("<f4").tobytes())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
