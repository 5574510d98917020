"""Clusters that grow, shrink and vanish."""

import logging
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from unittest.mock import patch

import dask
import pytest
from distributed import Client, LocalCluster

from pystruct_align import Aligner
from pystruct_align.datasets import make_digit_strips
from pystruct_align.shards import connection, executor

X, _ = make_digit_strips(n_streams=3)


def local_cluster(n_workers, processes=False):
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        processes=processes,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def fit(scheduler, mishap):
    """Fit, with a mishap after the first few steps."""
    submit, calls = connection.Connection.submit, count()

    def unlucky(*arguments, **options):
        if next(calls) == 1:
            mishap()
        return submit(*arguments, **options)

    with patch.object(connection.Connection, "submit", unlucky):
        Aligner(scheduler=scheduler).fit(X)


def extract(scheduler, mishap):
    """Run tasks as the video features do, with a mishap after the first."""
    with executor(scheduler=scheduler) as pool:
        for _ in range(1000):
            assert pool.submit(abs, -3).result() == 3
            mishap()


def without_hanging(function, *arguments):
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    return future.result(timeout=100)


@contextmanager
def started(role, scheduler_file, *options):
    command = [sys.executable, "-m", "dask", role, "--scheduler-file", scheduler_file, *options]
    on_loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen([*command, *on_loopback]) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connection, "_PATIENCE", 0.3)
    monkeypatch.setattr(connection, "_POLL", 0.05)


def test_an_adaptive_cluster_is_given_a_reason_to_start_a_worker(assert_same_fit):
    with local_cluster(0) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=10)
        assert_same_fit(Aligner(scheduler=cluster.scheduler_address).fit(X), Aligner().fit(X))


def test_so_it_is_for_video_features():
    with local_cluster(0) as cluster, executor(scheduler=cluster.scheduler_address) as pool:
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=10)
        assert pool.submit(abs, -3).result() == 3


@pytest.mark.parametrize("work", [fit, extract])
@pytest.mark.parametrize("n_workers", [0, 1], ids=["from the start", "after a while"])
def test_a_cluster_without_workers_is_reported(impatient, work, n_workers):
    with local_cluster(n_workers) as cluster, Client(cluster, set_as_default=False) as client:

        def lose_the_workers():
            cluster.scale(0)
            while client.nthreads():
                time.sleep(0.01)

        with pytest.raises(TimeoutError, match="dask worker tcp://127"):
            without_hanging(work, client, lose_the_workers)
        assert client.status == "running"


@pytest.mark.parametrize("work", [fit, extract])
def test_a_lost_scheduler_is_reported(tmp_path, caplog, monkeypatch, work):
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    file = tmp_path / "scheduler.json"
    with started("scheduler", file, "--port", "0") as scheduler, started("worker", file, "--no-nanny"):
        with Client(scheduler_file=file, set_as_default=False) as client:
            address = client.scheduler.address
        with (
            dask.config.set({"distributed.comm.timeouts.connect": "3s"}),  # Dask may try again for 30 s.
            pytest.raises(ConnectionError, match=f"Lost the Dask scheduler at {address}"),
        ):
            without_hanging(work, address, scheduler.kill)
    assert "distributed.client" not in [record.name for record in caplog.records if record.exc_info]


def test_a_task_that_kills_its_workers_is_reported():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        local_cluster(1, processes=True) as cluster,
        pytest.raises(ChildProcessError, match="more memory"),
        executor(scheduler=cluster.scheduler_address) as pool,
    ):
        pool.submit(os._exit, 1).result()
