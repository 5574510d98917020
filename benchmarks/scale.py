"""The sections of speed.py on how Aligner and the command line start, grow and spread."""

import json
import os
import pickle
import resource
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from measure import agree, apart, peak_memory, python, row, seconds, timed

from pystruct_align import Aligner, DiscriminativeClustering
from pystruct_align.metrics import jaccard_score
from pystruct_align.shards import NpyFile
from pystruct_align.streams import to_assignment

ESTIMATORS = (Aligner, DiscriminativeClustering)
SHAPES = [(20, 1000, 10), (20, 10_000, 10), (200, 1000, 10), (20, 1000, 100)]
N_LABELS = 16
CAP = 500_000_000
# Runs the command line, and then reports its peak memory.
COMMAND = """
import sys
from pystruct_align.cli import main
main(standalone_mode=False)
print(*(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line), file=sys.stderr)
"""


def simulate(n_streams, n_frames, n_items, n_features=32, seed=1):
    """Noisy float32 frames around a mean per label, made without a second copy of them."""
    means = np.random.default_rng(0).normal(size=(N_LABELS + 1, n_features))
    means *= np.sqrt(n_items / n_frames) * (128 / n_features) ** 0.25
    rng, X, Y = np.random.default_rng(seed), [], []
    for _ in range(n_streams):
        labels, states = rng.integers(N_LABELS, size=n_items), np.full(2 * n_items + 1, -1)
        states[1::2] = np.arange(n_items)
        shares = rng.dirichlet(np.where(states < 0, 1, 4))
        lengths = (states >= 0) + rng.multinomial(n_frames - n_items, shares)
        frames = rng.standard_normal((n_frames, n_features), np.float32)
        for run, state in zip(np.split(frames, lengths.cumsum()[:-1]), states, strict=True):
            run += means[labels[state] if state >= 0 else N_LABELS]
        X.append((frames, labels))
        Y.append(np.repeat(states, lengths))
    return X, Y


def describe(n_streams, n_frames, n_items):
    return f"{n_streams} streams × {n_frames:,} frames × {n_items} items"


def warm_up(estimator=Aligner):
    """Load or compile the kernels, so that no timing includes it."""
    estimator(n_jobs=1).fit(simulate(3, 200, 8)[0])


def _fit_and_predict(shape):
    warm_up()
    X, Y = simulate(*shape)
    aligner, fitting = timed(Aligner().fit, X)
    predicting = timed(aligner.predict, X)[1]
    return fitting, predicting, peak_memory(), aligner.labels_, jaccard_score(Y, aligner.labels_)


def _command(X, folder):
    for n, (frames, labels) in enumerate(X):
        np.save(folder / f"{n}.npy", frames)
        (folder / f"{n}.txt").write_text("".join(f"step{label:02}\n" for label in labels))
    options = ["-o", folder / "out", "--fps", 1, "--text", "labels", "--format", "json"]
    said, time = python("-c", COMMAND, "align", folder, *options)
    results = [json.loads((folder / "out" / f"{n}.json").read_text())["items"] for n in range(len(X))]
    spans = [np.array([[item["start"], item["end"]] for item in items]) for items in results]
    return [to_assignment(own, len(X[0][0])) for own in spans], time, int(said.split()[-1]) * 1024 / 1e6


def growth():
    warm_up()
    for shape in SHAPES:
        fitting, predicting, peak, labels, score = apart(_fit_and_predict, shape)
        measured = f"{seconds(fitting)} and {seconds(predicting)}, {peak:.0f} MB"
        row(f"``Aligner.fit`` and ``predict``, {describe(*shape)}", measured, f"Jaccard {score:.0%}")
        with tempfile.TemporaryDirectory() as folder:
            written, time, peak = _command(simulate(*shape)[0], Path(folder))
        agree(jaccard_score(labels, written) > 0.99, "The command line and Aligner")
        row("``pystruct-align align`` on the same", f"{seconds(time)}, {peak:.0f} MB")


def startup():
    with tempfile.TemporaryDirectory() as cache:
        run = partial(python, env={**os.environ, "NUMBA_CACHE_DIR": cache})
        said, time = run("-m", "pystruct_align", "demo")
        agree("Compiling" in said, "The first run and its notice")
        row("``pystruct-align demo``, the first time", seconds(time), "says that it is compiling")
        for what, arguments in {
            "pystruct-align demo": ["-m", "pystruct_align", "demo"],
            "pystruct-align --help": ["-m", "pystruct_align", "--help"],
            "import pystruct_align": ["-c", "import pystruct_align"],
            "from pystruct_align import Aligner": ["-c", "from pystruct_align import Aligner"],
        }.items():
            row(f"``{what}``", seconds(min(run(*arguments)[1] for _ in range(2))))


def threads():
    shape = 320, 1000, 10
    X, _ = simulate(*shape, n_features=64)
    for estimator in ESTIMATORS:
        warm_up(estimator)
        fits, times = zip(*(timed(estimator(n_jobs=n).fit, X) for n in (1, 2) * 5), strict=True)
        agree(np.array_equal(fits[0].labels_, fits[1].labels_), "One thread and two")
        one, two = min(times[::2]), min(times[1::2])
        what = f"``{estimator.__name__}.fit`` on two threads, {describe(*shape)}"
        row(what, seconds(two), f"{one / two:.2f}× one thread")


def _long(n_features):
    aligner = Aligner().fit(simulate(40, 2000, 10, n_features)[0])
    X, Y = simulate(1, 300_000, 1500, n_features, seed=2)
    found = []
    for call in aligner.predict, lambda X: Aligner().fit(X).labels_:
        labels, time = timed(call, X)
        found.append((time, peak_memory(), jaccard_score(Y, labels)))
    return found, X[0][0].nbytes / 1e6


def long_recording():
    for n_features in 32, 512:
        found, own = apart(_long, n_features)
        for name, (time, peak, score) in zip(("predict", "fit"), found, strict=True):
            what = f"``Aligner.{name}``, 300,000 frames × {n_features} features ({own:.0f} MB), 1,500 items"
            row(what, f"{seconds(time)}, {peak:.0f} MB", f"Jaccard {score:.0%}")


def long_scripts():
    warm_up()
    aligner = Aligner().fit(simulate(40, 300, 10)[0])
    for n_items in 1000, 10_000, 20_000:
        X, Y = simulate(1, 30 * n_items, n_items, seed=2)
        for name, call in ("predict", aligner.predict), ("fit", lambda X: Aligner().fit(X).labels_):
            labels, time = timed(call, X)
            what = f"``Aligner.{name}``, {n_items:,} items of 30 frames"
            row(what, seconds(time), f"Jaccard {jaccard_score(Y, labels):.0%}")


def _capped(estimator, X):
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, before[1]))
    warm_up(estimator)
    found = timed(lambda: estimator(n_jobs=2).fit(X).labels_)
    resource.setrlimit(resource.RLIMIT_DATA, before)  # Sending the labels back copies them.
    return found


def out_of_core():
    X = [(frames.astype(float), labels) for frames, labels in simulate(200, 10_000, 10, n_features=128)[0]]
    size = sum(frames.nbytes for frames, _ in X)
    with tempfile.TemporaryDirectory() as folder:
        for n, (frames, _) in enumerate(X):
            np.save(f"{folder}/{n}.npy", frames)
        files = [(NpyFile(f"{folder}/{n}.npy"), labels) for n, (_, labels) in enumerate(X)]
        for estimator in ESTIMATORS:
            warm_up(estimator)
            expected, in_memory = timed(estimator(n_jobs=2).fit, X)
            labels, time = apart(_capped, estimator, files)
            agree(np.array_equal(labels, expected.labels_), "The fits from files and from memory")
            what = f"``{estimator.__name__}.fit``, {size / 1e9:.1f} GB of files, capped at {CAP / 1e6:.0f} MB"
            row(what, seconds(time), f"the result of the fit in memory ({seconds(in_memory)})")


def traffic():
    """The messages between a fit and each thread of a real cluster, at the paper's width."""
    from distributed import Client, LocalCluster

    X, _ = simulate(120, 90, 8, n_features=2000)
    warnings.filterwarnings("ignore", "Sending large graph")
    local = {
        "host": "127.0.0.1",
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        submit, steps = client.submit, []

        def listen(function, *arguments, **options):
            future = submit(function, *arguments, **options)
            if function is bytes:
                steps.append([pickle.loads(arguments[0])[0].__name__, len(arguments[0]), 0])
            elif function.__name__ == "_reply":
                steps[-1][2] = len(future.result()[1])
            return future

        client.submit = listen
        for estimator, name in zip(ESTIMATORS, ("_expect", "_improve"), strict=True):
            steps.clear()
            there = estimator(scheduler=client).fit(X)
            agree(np.array_equal(there.labels_, estimator().fit(X).labels_), "The cluster and threads")
            out, back = [sizes for step, *sizes in steps if step == name][-1]
            whole = sum(out + back for _, out, back in steps)
            what = (
                f"``{estimator.__name__}.fit`` on Dask, per worker thread, 2,000 features, {N_LABELS} labels"
            )
            row(
                what,
                f"{out / 1e6:.2f} MB out, {back / 1e6:.2f} MB back a pass",
                f"{whole / 1e6:.0f} MB in all",
            )
