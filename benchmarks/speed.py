"""Speed and memory beside the peers, as the rows of a reStructuredText list-table.

    python benchmarks/speed.py [SECTION ...]

Run it on a quiet Linux machine with at least two cores. All data are generated. It stops if two sides
disagree on an answer. benchmarks/video.py measures the video features.
"""

import argparse
import io
import os
import sys
import time
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import scale
from measure import agree, row, seconds, timed

from pystruct_align import best_path

TABLES = [(200, 21), (2_000, 101), (5_000, 301), (20_000, 1_001)]


def fastest(call, prepare=None, budget=0.25):
    """The least time of many calls. ``prepare`` runs before each, off the clock."""
    times, stop = [], time.perf_counter() + budget
    while len(times) < 2 or time.perf_counter() < stop:
        if prepare:
            prepare()
        times.append(timed(call)[1])
    return min(times)


def oracle_peers(cost):
    """``{name: (call that gives each frame's item or a table of them, untimed preparation)}``."""
    import librosa
    import torch
    from monotonic_align import maximum_path
    from monotonic_align.core import maximum_path_c

    torch.set_num_threads(1)
    scores, marks = np.empty((1, *cost.shape), np.float32), np.zeros((1, *cost.shape), np.int32)
    sizes = [np.array([size], np.int32) for size in cost.shape]
    tensor, steps = torch.from_numpy(-cost[None]), np.array([[1, 1], [1, 0]])
    return {
        # The kernel overwrites its scores, and writes the path to a table that it is given.
        "monotonic-align's kernel": (
            lambda: maximum_path_c(marks, scores, *sizes) or marks,
            partial(np.negative, cost, scores[0]),
        ),
        "its public call": (partial(maximum_path, tensor, torch.ones_like(tensor)), None),
        "librosa's DTW": (lambda: librosa.sequence.dtw(C=cost, step_sizes_sigma=steps)[1][::-1, 1], None),
    }


def oracle():
    for shape in TABLES:
        cost = np.random.default_rng(0).random(shape, np.float32)
        tables, frame = {"float32": cost, "float64": cost.astype(float)}, np.arange(len(cost))
        least = tables["float64"][frame, best_path(cost)].sum()
        agree(np.array_equal(best_path(cost), best_path(tables["float64"])), "float32 and float64")
        peers, theirs, ours = oracle_peers(cost), {}, dict.fromkeys(tables, np.inf)
        for name, (call, prepare) in peers.items():
            theirs[name] = fastest(call, prepare)
            if prepare:
                prepare()
            path = np.asarray(call())
            total = tables["float64"][frame, path[0].argmax(axis=1) if path.ndim == 3 else path].sum()
            # Sums in float32 may miss the optimum by a little, but nothing may beat it.
            agree(least * (1 - 1e-12) <= total <= least * (1 + 1e-4), f"best_path and {name}")
            for dtype, table in tables.items():
                ours[dtype] = min(ours[dtype], fastest(partial(best_path, table), budget=0.1))
        for dtype, own in ours.items():
            ratios = "; ".join(f"{time / own:.2f}× {name}" for name, time in theirs.items())
            row(f"``best_path``, {shape[0]:,} × {shape[1]:,}, {dtype}", seconds(own), ratios)
        ties(tables["float64"])


def ties(cost):
    """Costs on which many paths are equally good, against the same table without ties."""
    repeated = cost[:, np.arange(cost.shape[1]) // 2].copy(order="C")
    kinds = {"equal costs": np.ones_like(cost), "tenths": cost.round(1), "repeated items": repeated}
    turns = [
        [fastest(partial(best_path, table), budget=0.05) for table in (cost, *kinds.values())]
        for _ in range(3)
    ]
    untied, *tied = np.min(turns, axis=0)
    ratios = "; ".join(f"{name} {time / untied:.2f}×" for name, time in zip(kinds, tied, strict=True))
    row("The same with ties", seconds(max(tied)), f"time over that without: {ratios}")


def frank_wolfe():
    from frank_wolfe import PLAIN_STEPS, SHAPES, compare, time_defaults

    for name, shape in SHAPES.items():
        found = (time_defaults if shape.n_scripts > 1 else compare)(name)
        what = f"{shape.n_recordings} × {shape.n_frames} frames × {shape.n_features:,} features"
        against = f"{found['one_thread_seconds'] / found['seconds']:.2f}× one thread"
        if plain := found.get("plain_seconds"):
            ratio = plain / found["seconds"]
            against = f"{ratio:.0f}× {PLAIN_STEPS} plain steps ({seconds(plain)}); {against}"
        else:
            what += f", {shape.n_scripts} scripts each"
        row(f"``DiscriminativeClustering.fit``, {what}", seconds(found["seconds"]), against)


def supervised():
    from supervised import pass_cost, warm_up
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), redirect_stdout(io.StringIO()) as table:
        warm_up()
        pass_cost()
    for line in table.getvalue().splitlines()[1:]:
        *shape, time, peak = line.replace(" x ", " ").split()
        what = f"``FrankWolfeSSVM`` pass, {scale.describe(*map(int, shape))}"
        row(what, f"{seconds(float(time))}, {peak} MB allocated")


SECTIONS = {
    "oracle": oracle,
    "frank-wolfe": frank_wolfe,
    "supervised": supervised,
    "growth": scale.growth,
    "startup": scale.startup,
    "threads": scale.threads,
    "long": scale.long_recording,
    "lines": scale.long_scripts,
    "out-of-core": scale.out_of_core,
    "traffic": scale.traffic,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; all by default"
    )
    names = parser.parse_args().sections or SECTIONS
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}", file=sys.stderr)
    print(".. list-table::\n   :header-rows: 1\n")
    row("What", "Time, memory", "Speed-up, or result")
    for name in names:
        start = time.perf_counter()
        SECTIONS[name]()
        print(f"({name} took {time.perf_counter() - start:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
