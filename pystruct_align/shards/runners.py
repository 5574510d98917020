"""Shards of streams, and the choice of who runs steps over them."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any

from ..streams import Stream
from .cluster import on_cluster
from .connection import connect
from .sums import Run, Step, total
from .threads import on_threads, one_blas_thread, thread_pool

_FEW_SHARDS = 8
_MIN_SHARD_VALUES = 250_000
_MAX_SHARD_FRAMES = 100_000


class Shards:
    """Runs ``step(streams, state, *arguments) -> (new_state, result)`` on every shard.

    A shard has the scripts of a recording side by side. Its state starts as None and stays with it.
    A step is a module-level function that changes nothing it is given, which is what lets Dask replay
    the steps of a worker that died.
    """

    def __init__(self, run: Run) -> None:
        self._run = run

    def total(self, step: Step, *arguments: Any) -> Any:
        """The sum of the results, which are tuples of numbers, arrays or lists, entry by entry."""
        return total(self._run(step, arguments))

    def gather(self, step: Step, *arguments: Any) -> list[Any]:
        """The results, which are lists with an entry per stream, as one list in the order of ``X``."""
        found = dict(*self.total(_numbered, step, *arguments))
        return [found[index] for index in sorted(found)]


def _numbered(streams: list[Stream], state: Any, step: Step, *arguments: Any) -> tuple:
    state, entries = step(streams, state, *arguments)
    return state, ([(stream.index, entry) for stream, entry in zip(streams, entries, strict=True)],)


def _partition(streams: Sequence[Stream]) -> list[list[Stream]]:
    recordings = defaultdict(list)
    for stream in streams:
        recordings[stream.recording].append(stream)
    n_frames = sum(stream.n_frames for stream in streams)
    n_values = sum(stream.n_frames * (stream.n_items + stream.n_features) for stream in streams)
    # Each shard costs some Python in every step, so their number grows slowly. It is even, as cores are.
    few = min(_FEW_SHARDS, math.isqrt(n_values // _MIN_SHARD_VALUES) // 2 * 2)
    count = max(1, few, n_frames // _MAX_SHARD_FRAMES)
    groups: list[list[Stream]] = [[] for _ in range(min(count, len(recordings)))]
    loads = [(0, group) for group in range(len(groups))]

    def work(scripts: list[Stream]) -> int:
        return sum(stream.n_frames * stream.chain.n_states for stream in scripts)

    for scripts in sorted(recordings.values(), key=work, reverse=True):
        load, group = loads[0]
        groups[group] += scripts
        heapq.heapreplace(loads, (load + work(scripts), group))
    return groups


@contextmanager
def executor(n_jobs: int | None = None, scheduler: Any = None) -> Iterator[Executor]:
    """Threads (by default one per core), or the Dask cluster at ``scheduler``, an address or a Client."""
    if scheduler is not None:
        with connect(scheduler) as client:
            yield client.get_executor(pure=False)
        return
    pool = thread_pool(n_jobs)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def open_shards(
    streams: Sequence[Stream], n_jobs: int | None = None, scheduler: Any = None
) -> Iterator[Shards]:
    """Split the streams into shards, and hand them to the workers that :func:`executor` describes."""
    groups = _partition(streams)
    runner = on_threads(groups, n_jobs) if scheduler is None else on_cluster(groups, scheduler)
    # One BLAS thread: the shards already fill the cores, and sums then round the same way everywhere.
    with one_blas_thread(), runner as run:
        yield Shards(run)
