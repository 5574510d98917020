"""Running one task for each recording, with progress and a prompt stop."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from ..shards import one_blas_thread
from .container import PathLike
from .windows import batches

Progress = Callable[[float], object]
_Thing = TypeVar("_Thing")
_AHEAD = 8


class Monitor:
    """The link between a task and its caller. On another process, the task has an unwatched copy."""

    def __init__(self) -> None:
        self.stopped = False
        self.n_passes = 1  # over the recording
        self._before = 0.0
        self._reached = 0.0

    @property
    def seconds(self) -> float:
        return (self._before + self._reached) / self.n_passes

    def start_again(self) -> None:
        self._before += self._reached
        self._reached = 0.0

    def reach(self, seconds: float) -> None:
        """Note how far the task has come, and end it if the caller says stop."""
        if self.stopped:
            raise CancelledError
        self._reached = max(self._reached, seconds)


def read_ahead(things: Iterator[_Thing]) -> Iterator[_Thing]:
    """Yield the same, while another thread makes the next few."""
    source = batches(things, _AHEAD)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, source, None)
        while batch := coming.result():
            coming = reader.submit(next, source, None)
            yield from batch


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
