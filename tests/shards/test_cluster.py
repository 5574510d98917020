"""On a real cluster: worker processes, reached over loopback."""

import os
import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin

from pystruct_align import Aligner, DiscriminativeClustering
from pystruct_align.aligner.config import Config
from pystruct_align.datasets import make_digit_strips
from pystruct_align.shards import NpyFile, cluster, executor, runners

ESTIMATORS = [Aligner, DiscriminativeClustering]


def local_cluster(n_workers):
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as workers, Client(workers, set_as_default=False) as client:
        yield client


@pytest.fixture(autouse=True)
def seven_shards(monkeypatch):
    monkeypatch.setattr(runners, "_FEW_SHARDS", 7)
    monkeypatch.setattr(runners, "_MIN_SHARD_VALUES", 1)
    monkeypatch.setattr(Aligner, "_config", Config(sample_items=40))  # Or no round would run on the shards.


@pytest.fixture(scope="module")
def X():
    X, _ = make_digit_strips(n_streams=14)
    return [(np.tile(frames, 5) + np.sin(np.arange(len(frames)))[:, None], items) for frames, items in X]


def on_disk(X, folder):
    """In turn an NpyFile, a memory map, and a slice of one."""
    mapped = []
    for n, (frames, items) in enumerate(X):
        path = folder / f"{n}.npy"
        np.save(path, np.pad(frames, [(3 * (n % 3 == 2), 0), (0, 0)]))
        whole = np.load(path, mmap_mode="r")
        mapped.append(([NpyFile(path), whole, whole[3:]][n % 3], items))
    return mapped


@pytest.fixture
def journal(client):
    """A growing list of (function, worker) for the tasks that finish."""
    done = []

    class Journal(SchedulerPlugin):
        def transition(self, key, start, finish, *args, worker=None, **kwargs):
            if (start, finish) == ("processing", "memory"):
                done.append((key.split("-")[0].strip("_"), worker))

    client.cluster.scheduler.add_plugin(Journal(), name="journal")
    yield done
    client.cluster.scheduler.remove_plugin("journal")


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_arrays_in_memory_give_the_single_machine_result(client, X, assert_same_fit, estimator):
    X = [*X, (X[0][0], X[0][1][:-1])]  # A second script of one recording.
    Y = [None] * len(X)
    Y[1] = np.full((len(X[1][1]), 2), np.nan)
    Y[1][0] = 1, 4
    here, there = estimator().fit(X, Y), estimator(scheduler=client.scheduler.address).fit(X, Y)
    assert_same_fit(there, here)
    np.testing.assert_equal(there.predict(X), here.predict(X))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_files_travel_by_name_and_shards_stay(
    client, X, tmp_path, monkeypatch, journal, assert_same_fit, estimator
):
    loads, submit = [], client.submit

    def spy(function, *arguments, **options):
        loads.extend(arguments * (function is cluster._load))
        return submit(function, *arguments, **options)

    monkeypatch.setattr(client, "submit", spy)
    client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    assert_same_fit(estimator(scheduler=client).fit(on_disk(X, tmp_path)), estimator().fit(X))

    sources = [s.source for load in loads for group in pickle.loads(load).values() for s in group]
    assert sorted(source.path for source in sources) == sorted(map(str, tmp_path.iterdir()))
    assert sum(map(len, loads)) < sum(frames.nbytes for frames, _ in X) / 10
    assert len({worker for task, worker in journal if task == "advance"}) == 2
    logs = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
    moved = {key.split("-")[0] for log in logs.values() for transfer in log for key in transfer["keys"]}
    assert moved == {"bytes"}  # The steps' arguments, and never a lane.


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_errors_on_workers_name_the_stream_and_free_the_workers(client, X, estimator):
    broken = X[9][0].copy()
    broken[4, 2] = np.nan
    with pytest.raises(ValueError, match="Stream 9: feature 2 of frame 4 is nan") as kept:
        estimator(scheduler=client).fit([*X[:9], (broken, X[9][1]), *X[10:]])
    deadline = time.monotonic() + 10
    while any(client.has_what().values()):
        assert time.monotonic() < deadline, kept
        time.sleep(0.02)


def test_a_file_that_workers_lack_is_named(client, X, tmp_path):
    X = on_disk(X, tmp_path)
    (tmp_path / "6.npy").unlink()
    with pytest.raises(FileNotFoundError, match=r"6\.npy"):
        DiscriminativeClustering(scheduler=client).fit(X)


def test_executor_runs_on_the_workers(client):
    with executor(scheduler=client.scheduler.address) as pool:
        pids = {future.result() for future in [pool.submit(os.getpid) for _ in range(4)]}
        with pytest.raises(ValueError, match="seven"):
            pool.submit(int, "seven").result()
    assert pids <= set(client.run(os.getpid).values()) - {os.getpid()}


@pytest.mark.parametrize(("estimator", "n_steps"), [(Aligner, 3), (DiscriminativeClustering, 6)])
def test_a_worker_may_die(client, X, tmp_path, monkeypatch, journal, assert_same_fit, estimator, n_steps):
    client.wait_for_workers(2, timeout=60)
    victim, calls, submit = max(client.run(os.getpid).items())[1], [], client.submit

    def sabotage(function, *arguments, **options):
        future = submit(function, *arguments, **options)
        if function is cluster._advance:
            calls.append(function)
            if len(calls) == 2 * n_steps:
                os.kill(victim, signal.SIGKILL)
        return future

    monkeypatch.setattr(client, "submit", sabotage)
    with ThreadPoolExecutor(1) as pool:
        fit = pool.submit(estimator(scheduler=client).fit, on_disk(X, tmp_path))
        assert_same_fit(fit.result(timeout=120), estimator().fit(X))
    assert [task for task, _ in journal].count("load") == 3  # One lane was made again.
