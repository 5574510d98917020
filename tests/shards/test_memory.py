"""Each test is a process whose own memory is capped. Linux leaves mapped files out of that count."""

import os
import pickle
import resource
import subprocess
import sys

import numpy as np
import pytest

from pystruct_align import Aligner, DiscriminativeClustering
from pystruct_align.metrics import jaccard_score
from pystruct_align.shards import NpyFile

CAPPED = """
import pickle, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
method, X = pickle.load(sys.stdin.buffer)
pickle.dump(method(X), sys.stdout.buffer)
"""


@pytest.fixture
def capped(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # Or it would reserve buffers for every core.

    def call(n_bytes, method, X):
        command = [sys.executable, "-c", CAPPED, str(n_bytes)]
        done = subprocess.run(
            command, input=pickle.dumps((method, X)), stdout=subprocess.PIPE, check=True, timeout=600
        )
        return pickle.loads(done.stdout)

    return call


def recording(seed, n_frames, n_items, n_features, dtype):
    rng = np.random.default_rng(seed)
    means = np.random.default_rng(0).normal(size=(11, n_features)).astype(dtype) / n_features**0.5
    labels, states = rng.integers(10, size=n_items), np.insert(np.arange(n_items), range(n_items + 1), -1)
    y = np.repeat(states, rng.multinomial(n_frames, rng.dirichlet(np.where(states < 0, 2, 8))))
    return means[np.append(labels, 10)[y]] + rng.random((n_frames, n_features), dtype), labels, y


CAP = 640_000_000


@pytest.fixture
def large_corpus(tmp_path):
    """Streams of four times the cap, in memory and on disk. The first ten repeat."""
    recordings = [recording(seed, 2000, 4, 128, float) for seed in range(10)]
    for n, (frames, _, _) in enumerate(recordings):
        np.save(tmp_path / f"{n}.npy", frames)
    # Ten files stand for 1,300: to a fit, each NpyFile and each view is a recording of its own.
    in_memory, on_disk = [], []
    for n in range(1300):
        frames, labels, _ = recordings[n % 10]
        in_memory.append((frames[:], labels))
        on_disk.append((NpyFile(tmp_path / f"{n % 10}.npy"), labels))
    assert sum(frames.nbytes for frames, _ in in_memory) > 4 * CAP
    return in_memory, on_disk


@pytest.mark.heavy
def test_the_aligner_fits_four_times_the_memory(large_corpus, capped, assert_same_fit):
    in_memory, on_disk = large_corpus
    expected = Aligner(n_jobs=2).fit(in_memory)  # First, so that the capped process need not compile.
    assert_same_fit(capped(CAP, Aligner(n_jobs=2).fit, on_disk), expected)


def test_the_clustering_fits_four_times_the_memory(large_corpus, capped):
    in_memory, on_disk = large_corpus
    expected = DiscriminativeClustering().fit(in_memory[:10])  # Repeating streams changes nothing.
    found = capped(CAP, DiscriminativeClustering(n_jobs=2).fit, on_disk)
    np.testing.assert_array_equal(found.labels_, expected.labels_ * 130)
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-9)


def test_1500_items_in_300000_frames_within_a_gigabyte(capped):
    short = [recording(seed, 2000, 10, 16, np.float32)[:2] for seed in range(20)]
    frames, labels, y = recording(20, 300_000, 1500, 16, np.float32)
    assert jaccard_score([y], capped(10**9, Aligner(n_jobs=1).fit(short).predict, [(frames, labels)])) > 0.9


@pytest.mark.parametrize(
    ("estimator", "n_frames", "n_items", "message"),
    [
        (Aligner, 300_000, 20_001, "limit of 20000. Cut"),
        (Aligner, 50_000_000, 10, r"59\.2 GB.* Average"),
        (DiscriminativeClustering, 300_000, 1500, r"21\.6 GB.* Use Aligner"),
    ],
)
def test_what_cannot_fit_is_refused_unread(estimator, n_frames, n_items, message):
    class Unreadable:
        shape, dtype = (n_frames, 512), np.dtype(float)

        def __array__(self, *_, **__):
            raise AssertionError

    with pytest.raises(ValueError, match=f"Stream 0: .*{message}"):
        estimator().fit([(Unreadable(), np.arange(n_items) % 9)])


def test_many_short_files_need_few_open_at_once(tmp_path):
    frames, labels, _ = recording(0, 40, 3, 4, float)
    np.save(tmp_path / "frames.npy", frames)
    aligner = Aligner(n_jobs=1).fit([(frames, labels)])
    X = [(NpyFile(tmp_path / "frames.npy"), labels) for _ in range(600)]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 100, limits[1]))
    try:
        found = aligner.predict(X)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    np.testing.assert_array_equal(found, [aligner.labels_[0]] * 600)
