"""Steps on this process's threads."""

import ctypes
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from ..streams import Stream
from .sums import Part, Run, Step


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  Its own BLAS has to be loaded to be found.

    return ThreadpoolController().select(user_api="blas")


class _SharedLimit:
    """Some BLAS libraries have one number of threads for the process, and some one for each thread.

    The first user limits the former kind and the last restores it. Both do so from a spare thread,
    which leaves the latter kind alone.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_users = 0

    def add_users(self, change: int) -> None:
        with self._lock:
            self._n_users += change
            if self._n_users in (0, change):
                spare = threading.Thread(target=self._limit if self._n_users else self._restore)
                spare.start()
                spare.join()

    def _limit(self) -> None:
        self._limiter = _blas().limit(limits=1)

    def _restore(self) -> None:
        self._limiter.restore_original_limits()


_shared_limit = _SharedLimit()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. Uses may overlap, from any threads and in any order."""
    blas = _blas()
    try:
        _shared_limit.add_users(1)
        with blas.limit(limits=1):
            yield
    finally:
        _shared_limit.add_users(-1)


def thread_pool(n_jobs: int | None) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(effective_n_jobs(-1 if n_jobs is None else n_jobs))


@contextmanager
def on_threads(groups: list[list[Stream]], n_jobs: int | None) -> Iterator[Run]:
    pool = thread_pool(n_jobs)
    lock = threading.Lock()
    states: list[Any] = [None] * len(groups)
    busy: set[int] = set()

    def run(step: Step, arguments: tuple) -> Iterator[Part]:
        def advance(index: int) -> Part:
            with one_blas_thread():  # After Ctrl-C, a step outlives its fit for a moment.
                try:
                    busy.add(threading.get_ident())
                    states[index], sums = step(groups[index], states[index], *arguments)
                finally:
                    with lock:
                        busy.discard(threading.get_ident())
            return Part(index, 1, sums)

        return pool.map(advance, range(len(groups)))

    interrupted = False
    try:
        yield run
    except KeyboardInterrupt:
        # Python tells only the main thread. The others stop as soon as their compiled call returns.
        interrupted = True
        pool.shutdown(wait=False, cancel_futures=True)
        with lock:
            for thread in list(busy):
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread), ctypes.py_object(CancelledError)
                )
        raise
    finally:
        pool.shutdown(wait=not interrupted, cancel_futures=True)
