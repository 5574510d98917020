"""The link to a Dask cluster, which ends in a clear error if the cluster does."""

import asyncio
import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from weakref import WeakSet

from ..extras import require

_PATIENCE = 120  # Seconds for which the cluster may be without a worker.
_POLL = 1  # Seconds between looks at it.


class Connection:
    """Submits tasks, and cancels them if no worker is left to run them: Dask itself would wait for ever."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._futures: WeakSet[Any] = WeakSet()
        self._executors: list[Executor] = []
        self._lock = threading.Lock()
        self._is_deserted = False

    def submit(self, *task: Any, **options: Any) -> Any:
        future = self._client.submit(*task, **options)
        with self._lock:
            self._futures.add(future)
        return future

    def get_executor(self, **options: Any) -> Executor:
        executor = self._client.get_executor(**options)
        self._executors.append(executor)
        return executor

    def worker_threads(self) -> dict[str, int]:
        """The number of threads at each worker's address, once there is a worker."""
        while not (threads := self._client.nthreads()):
            # An adaptive cluster starts a worker only for a task that is waiting.
            self.submit(int, pure=False).result()
        return threads

    def watch(self, stop: threading.Event) -> None:
        """Until ``stop`` is set, cancel all tasks whenever the cluster has been without a worker too long."""
        last_seen = time.monotonic()
        while not stop.wait(_POLL):
            # Whatever a lost scheduler raises here, it also raises in the thread that waits for a result.
            with suppress(Exception):
                if self._client.nthreads():
                    last_seen = time.monotonic()
                    self._is_deserted = False
                elif time.monotonic() - last_seen > _PATIENCE:
                    self._is_deserted = True
                    self._cancel()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Say what has become of the cluster, if that is why the block fails."""
        distributed = require("distributed", "dask")
        address = self._client.scheduler.address
        try:
            yield
        except distributed.KilledWorker as error:
            raise ChildProcessError(
                f"The Dask workers at {address} keep dying. Give them more memory, or see their logs."
            ) from error
        except Exception as error:
            if self._is_deserted:
                raise TimeoutError(
                    f"The Dask cluster has had no worker for {_PATIENCE} s. Start one: dask worker {address}"
                ) from None
            is_cut_off = isinstance(error, CancelledError | distributed.comm.CommClosedError)
            if is_cut_off or self._client.status != "running":
                raise ConnectionError(
                    f"Lost the Dask scheduler at {address}. See that it is running, and try again."
                ) from error
            raise

    def _cancel(self) -> None:
        with self._lock:
            futures = list(self._futures)
        self._client.cancel(futures)
        for executor in self._executors:
            executor.shutdown(wait=False)


@contextmanager
def connect(scheduler: Any) -> Iterator[Connection]:
    """Connect to an address, or through a Client, which stays open."""
    distributed = require("distributed", "dask")
    with _without_echoes(), ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            client = distributed.Client(scheduler, set_as_default=False)
            stack.callback(client.close)
        if client.status != "running":
            raise ConnectionError("The Dask client is not connected to a scheduler. Make a new one.")
        connection = Connection(client)
        stop = threading.Event()
        stack.callback(stop.set)
        threading.Thread(target=connection.watch, args=[stop], daemon=True).start()
        with connection.explaining():
            yield connection


@contextmanager
def _without_echoes() -> Iterator[None]:
    """Keep Dask from logging tracebacks of a broken link, which :func:`connect` reports in a sentence."""
    echoes = asyncio.CancelledError, require("distributed.comm", "dask").CommClosedError

    def matters(record: logging.LogRecord) -> bool:
        return not (record.exc_info and isinstance(record.exc_info[1], echoes))

    with ExitStack() as stack:
        for logger in map(logging.getLogger, ["distributed.client", "distributed.batched"]):
            logger.addFilter(matters)
            stack.callback(logger.removeFilter, matters)
        yield
