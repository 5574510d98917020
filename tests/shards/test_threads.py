import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  Loads the second BLAS.
from threadpoolctl import threadpool_info, threadpool_limits

from pystruct_align import Aligner, DiscriminativeClustering
from pystruct_align.aligner.config import Config
from pystruct_align.datasets import make_digit_strips
from pystruct_align.shards import open_shards, runners
from pystruct_align.streams import check_streams


def blas_threads():
    """Of the libraries that the wheels of NumPy and SciPy bring."""
    ours = [pool for pool in threadpool_info() if Path(pool["filepath"]).parent.stem in ("numpy", "scipy")]
    return {pool["num_threads"] for pool in ours}


@pytest.fixture
def two_blas_threads():
    """Set from threads that end, since threadpoolctl heeds only one live thread at a time."""
    with ThreadPoolExecutor(1) as spare:
        limiter = spare.submit(threadpool_limits, 2, "blas").result()
    yield
    with ThreadPoolExecutor(1) as spare:
        spare.submit(limiter.restore_original_limits).result()


@pytest.fixture
def streams(monkeypatch):
    """Three recordings, a shard each. The first has two scripts."""
    monkeypatch.setattr(runners, "_MIN_SHARD_VALUES", 1)
    frames = [np.zeros((n, 2)) for n in (5, 9, 7)]
    return check_streams([(frames[n], ["a"]) for n in (0, 1, 2, 0)])


@pytest.mark.parametrize("estimator", [Aligner, DiscriminativeClustering])
def test_the_result_does_not_depend_on_threads(monkeypatch, assert_same_fit, two_blas_threads, estimator):
    monkeypatch.setattr(runners, "_MIN_SHARD_VALUES", 1)
    monkeypatch.setattr(Aligner, "_config", Config(sample_items=40))  # Or no round would run on the shards.
    X, _ = make_digit_strips(n_streams=12)
    expected = estimator(n_jobs=1).fit(X)
    with ThreadPoolExecutor(3) as users:
        for fitted in users.map(lambda n_jobs: estimator(n_jobs=n_jobs).fit(X), [2, 5, None]):
            assert_same_fit(fitted, expected)
    assert blas_threads() == {2}


def test_states_stay_with_their_shards_and_results_come_in_order(streams):
    def remember(own, _):
        return [stream.recording for stream in own], (len(own), 1)

    with open_shards(streams, 2) as shards:
        assert shards.total(remember) == (4, 3)
        assert shards.gather(lambda _, state: (state, [state] * len(state))) == [[0, 0], [1], [2], [0, 0]]


def test_fits_that_overlap_restore_blas(streams, two_blas_threads):
    first, second = open_shards(streams), open_shards(streams)
    first.__enter__()
    shards = second.__enter__()
    first.__exit__(None, None, None)
    assert shards.total(lambda *_: (None, (list(blas_threads()),))) == ([1, 1, 1],)
    second.__exit__(None, None, None)
    assert blas_threads() == {2}


def test_ctrl_c_neither_waits_for_steps_nor_leaves_them_running(streams, two_blas_threads):
    both_began, release, ends = threading.Barrier(2), threading.Event(), []

    def step(*_):
        if both_began.wait(10) == 0:
            time.sleep(0.1)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        try:
            release.wait(10)  # Stands for a long compiled call.
            ends.append("went on")
        finally:
            ends.append("stopped")

    others = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt), open_shards(streams, 2) as shards:
        shards.total(step)
    assert not ends
    release.set()
    for thread in set(threading.enumerate()) - others:
        thread.join(10)
    assert ends == ["stopped", "stopped"]
    assert blas_threads() == {2}
