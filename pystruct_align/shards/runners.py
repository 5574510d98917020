"""Shards of streams, and the threads or Dask workers that run steps over them."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, reduce
from operator import add
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from ..extras import require
from ..streams import Stream
from .files import by_name

Step = Callable[..., tuple[Any, Any]]

_FEW_SHARDS = 8
_MIN_SHARD_VALUES = 50_000
_MAX_SHARD_FRAMES = 100_000


class Shard:
    """Some streams, with the scripts of a recording side by side, and what steps remember of them."""

    def __init__(self, streams: list[Stream], state: Any = None, result: Any = None) -> None:
        self.streams, self.state, self.result = streams, state, result

    def __sizeof__(self) -> int:
        # Tells Dask that moving a shard is dear.
        return sum(8 * stream.n_frames * stream.n_features for stream in self.streams)


class Shards:
    """Runs ``step(streams, state, *arguments) -> (new_state, result)`` on every shard.

    The state starts as None and stays with its shard. A step is a module-level function that changes
    nothing it is given, which is what lets Dask replay the steps of a worker that died.
    """

    def __init__(
        self, groups: list[list[Stream]], run: Callable[[Step, tuple[Any, ...]], Iterator[Any]]
    ) -> None:
        self._groups, self._run = groups, run

    def through(self, wrapper: Step) -> "Shards":
        """The same shards, on which each step runs as ``wrapper(streams, state, step, *arguments)``."""
        return Shards(self._groups, lambda step, arguments: self._run(wrapper, (step, *arguments)))

    def total(self, step: Step, *arguments: Any) -> Any:
        """The sum of the results, which are tuples of numbers or arrays, entry by entry."""
        return reduce(lambda left, right: tuple(map(add, left, right)), self._run(step, arguments))

    def gather(self, step: Step, *arguments: Any) -> list[Any]:
        """The results, which are lists with an entry per stream, as one list in the order of ``X``."""
        entries = (entry for result in self._run(step, arguments) for entry in result)
        found = dict(zip((stream.index for group in self._groups for stream in group), entries, strict=True))
        return [found[index] for index in sorted(found)]


def _partition(streams: Sequence[Stream]) -> list[list[Stream]]:
    recordings = defaultdict(list)
    for stream in streams:
        recordings[stream.recording].append(stream)
    n_frames = sum(stream.n_frames for stream in streams)
    n_values = sum(stream.n_frames * (stream.n_items + stream.n_features) for stream in streams)
    count = max(1, min(_FEW_SHARDS, n_values // _MIN_SHARD_VALUES), n_frames // _MAX_SHARD_FRAMES)
    groups: list[list[Stream]] = [[] for _ in range(min(count, len(recordings)))]
    loads = [(0, group) for group in range(len(groups))]

    def work(scripts: list[Stream]) -> int:
        return sum(stream.n_frames * stream.chain.n_states for stream in scripts)

    for scripts in sorted(recordings.values(), key=work, reverse=True):
        load, group = loads[0]
        groups[group] += scripts
        heapq.heapreplace(loads, (load + work(scripts), group))
    return groups


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  Its own BLAS has to be loaded to be found.

    return ThreadpoolController()


def _advance(shard: Shard, call: Shard) -> Shard:
    step, arguments = call.state
    return Shard(shard.streams, *step(shard.streams, shard.state, *arguments))


def _take_result(shard: Shard) -> Any:
    return shard.result


def _unchanged(shard: Shard) -> Shard:
    return shard


@contextmanager
def _client(scheduler: Any) -> Iterator[Any]:
    distributed = require("distributed", "dask")
    if isinstance(scheduler, distributed.Client):
        yield scheduler
    else:
        with distributed.Client(scheduler, set_as_default=False) as client:
            yield client


@contextmanager
def executor(n_jobs: int | None = None, scheduler: Any = None) -> Iterator[Executor]:
    """Threads (by default one per core), or the Dask cluster at ``scheduler``, an address or a Client."""
    if scheduler is not None:
        with _client(scheduler) as client:
            yield client.get_executor(pure=False)
        return
    pool = ThreadPoolExecutor(effective_n_jobs(-1 if n_jobs is None else n_jobs))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def open_shards(
    streams: Sequence[Stream], n_jobs: int | None = None, scheduler: Any = None
) -> Iterator[Shards]:
    """Split the streams into shards, and hand them to the workers that :func:`executor` describes."""
    # One BLAS thread: the shards already fill the cores, and sums then round the same way everywhere.
    with _thread_pools().limit(limits=1, user_api="blas"):
        if scheduler is None:
            with executor(n_jobs) as pool:
                yield _on_threads(_partition(streams), pool)
        else:
            with _client(scheduler) as client:
                yield _on_cluster(_partition(streams), client)


def _on_threads(groups: list[list[Stream]], pool: Executor) -> Shards:
    states: list[Any] = [None] * len(groups)

    def run(step: Step, arguments: tuple[Any, ...]) -> Iterator[Any]:
        def advance(index: int) -> Any:
            states[index], result = step(groups[index], states[index], *arguments)
            return result

        return pool.map(advance, range(len(groups)))

    return Shards(groups, run)


def _on_cluster(groups: list[list[Stream]], client: Any) -> Shards:
    client.wait_for_workers(1)
    workers = sorted(client.nthreads())

    def submit(index: int, function: Callable[..., Any], *inputs: Any) -> Any:
        home = workers[index % len(workers)]
        return client.submit(function, *inputs, workers=[home], allow_other_workers=True, pure=False)

    # Tasks, not scattered data, so that the scheduler can make them again.
    shards = [
        submit(index, _unchanged, Shard([replace(s, source=by_name(s.source)) for s in group]))
        for index, group in enumerate(groups)
    ]

    def run(step: Step, arguments: tuple[Any, ...]) -> Iterator[Any]:
        call = client.submit(_unchanged, Shard([], (step, arguments)), pure=False)
        shards[:] = [submit(index, _advance, shard, call) for index, shard in enumerate(shards)]
        results = [submit(index, _take_result, shard) for index, shard in enumerate(shards)]
        return (result.result() for result in results)

    return Shards(groups, run)
