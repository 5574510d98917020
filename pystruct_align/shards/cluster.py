"""Steps on the workers of a Dask cluster.

Each worker thread gets one lane, a run of consecutive shards. A worker then never has tasks waiting,
which is when Dask would move them elsewhere. A lane is a chain of tasks, one a step, so Dask itself
replays the lanes of a worker that dies.

Messages are pickled here, so that Dask neither searches them for tasks nor unpacks their arrays at
odd addresses, where NumPy would round differently.
"""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..extras import require
from ..streams import Stream
from .connection import connect
from .files import by_name
from .sums import Part, Run, Step, merge
from .threads import one_blas_thread


@dataclass(frozen=True)
class _Lane:
    groups: dict[int, list[Stream]]  # By the number of the shard.
    states: dict[int, Any]
    n_bytes: int
    reply: bytes = b""

    def __sizeof__(self) -> int:
        return self.n_bytes + len(self.reply)


def _load(message: bytes) -> _Lane:
    return _Lane(pickle.loads(message), {}, len(message))


def _advance(lane: _Lane, call: bytes) -> _Lane:
    step, arguments = pickle.loads(call)
    states = {}

    def advance(index: int) -> Part:
        states[index], sums = step(lane.groups[index], lane.states.get(index), *arguments)
        return Part(index, 1, sums)

    with one_blas_thread():
        reply = pickle.dumps(merge(map(advance, lane.groups)))
    return replace(lane, states=states, reply=reply)


def _reply(lane: _Lane) -> tuple[str, bytes]:
    return require("distributed", "dask").get_worker().address, lane.reply


@contextmanager
def on_cluster(groups: list[list[Stream]], scheduler: Any) -> Iterator[Run]:
    with connect(scheduler) as connection:
        threads = connection.worker_threads()
        slots = sorted((slot, worker) for worker, count in threads.items() for slot in range(count))
        homes = [worker for _, worker in slots[: len(groups)]]

        def submit(home: str, *task: Any) -> Any:
            return connection.submit(*task, workers=[home], allow_other_workers=True, pure=False)

        def load(home: str, indices: np.ndarray) -> Any:
            named = {int(i): [replace(s, source=by_name(s.source)) for s in groups[i]] for i in indices}
            # A task, and not scattered data, so that the scheduler can make it again.
            return submit(home, _load, pickle.dumps(named))

        lanes = list(map(load, homes, np.array_split(np.arange(len(groups)), len(homes))))
        pending: list[Any] = []

        def run(step: Step, arguments: tuple) -> Iterator[Part]:
            call = submit(homes[0], bytes, pickle.dumps((step, arguments)))
            lanes[:] = [submit(home, _advance, lane, call) for home, lane in zip(homes, lanes, strict=True)]
            replies = [submit(home, _reply, lane) for home, lane in zip(homes, lanes, strict=True)]
            pending[:] = call, *replies
            for index, future in enumerate(replies):
                homes[index], reply = future.result()  # A lane that was replayed stays where it now is.
                yield from pickle.loads(reply)

        try:
            yield run
        finally:
            # A traceback that is kept, as in a notebook, would otherwise keep the workers' memory.
            for future in lanes + pending:
                future.release()
