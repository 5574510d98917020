"""Corpora in the layout that actions.py reads, for want of the real ones.

python benchmarks/action_folders.py sets DATA/streams [SET ...]
python benchmarks/action_folders.py size FOLDER [--videos 1712] [--distinct N] [--jobs N]

sets writes sets of streams in that layout, and scores them in two splits, each trained on every other stream.
size times one split of a generated corpus of Breakfast's size (Linux only). It writes 29 GB into FOLDER,
unless an earlier run did. With --distinct, only that many training videos and as many test videos differ,
and the rest are hard links to them.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from actions import report
from measure import apart, peak_memory
from scale import simulate
from sets import load_sets

from pystruct_align import Aligner
from pystruct_align.datasets import load_action_corpus

N_FRAMES = 2100
N_FEATURES = 2048
N_CLASSES = 48
N_DISHES = 10
N_STEPS = 7  # Of a dish. A video shows about five, between two stretches of SIL.
N_FACTORS = 32  # The features are mixtures of this many, plus noise.
TEST_SHARE = 0.25


def begin_corpus(folder, class_names):
    for part in ("features", "groundTruth", "splits"):
        (folder / part).mkdir(parents=True)
    write_lines(folder / "mapping.txt", [f"{number} {name}" for number, name in enumerate(class_names)])


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))


def write_video(folder, name, frames, classes):
    np.save(folder / "features" / f"{name}.npy", np.ascontiguousarray(frames.T))
    write_lines(folder / "groundTruth" / f"{name}.txt", classes)


def write_split(folder, number, train, test):
    for part, names in (("train", train), ("test", test)):
        write_lines(folder / "splits" / f"{part}.split{number}.bundle", [f"{name}.txt" for name in names])


def write_set(folder, X, Y):
    n_labels = 1 + max(items.max() for _, items in X)
    class_names = np.array(["background", *(f"action_{label}" for label in range(n_labels))])
    begin_corpus(folder, class_names)
    names = [f"{index:03}" for index in range(len(X))]
    for name, (frames, items), y in zip(names, X, Y, strict=True):
        write_video(folder, name, frames, class_names[np.where(y < 0, 0, 1 + items[y])])
    write_split(folder, 1, names[::2], names[1::2])
    write_split(folder, 2, names[1::2], names[::2])


class Kitchen:
    """Makes up videos. Each shows most of the steps of one dish, now and then with two of them swapped."""

    def __init__(self):
        self.rng = rng = np.random.default_rng(0)
        self.dishes = [rng.permutation(np.arange(1, N_CLASSES))[:N_STEPS] for _ in range(N_DISHES)]
        self.means = 0.3 * rng.standard_normal((N_CLASSES, N_FACTORS))
        self.usual_lengths = rng.lognormal(0, 0.6, N_CLASSES)
        self.mixing = rng.standard_normal((N_FACTORS, N_FEATURES), np.float32) / np.float32(N_FACTORS**0.5)

    def video(self):
        """Its frames, and their classes."""
        rng = self.rng
        shown = np.sort(rng.permutation(N_STEPS)[: rng.integers(3, N_STEPS + 1)])
        if rng.random() < 0.3:
            first = rng.integers(len(shown) - 1)
            shown[[first, first + 1]] = shown[[first + 1, first]]
        transcript = np.pad(self.dishes[rng.integers(N_DISHES)][shown], 1)
        shares = self.usual_lengths[transcript] * rng.lognormal(0, 0.4, len(transcript))
        lengths = 1 + rng.multinomial(N_FRAMES - len(transcript), shares / shares.sum())
        classes = np.repeat(transcript, lengths)

        # What the class does not explain changes about once a second, and each video has its own cast.
        drift = np.repeat(rng.standard_normal((N_FRAMES // 15, N_FACTORS)), 15, axis=0)
        factors = self.means[classes] + drift + 0.3 * rng.standard_normal(N_FACTORS)
        frames = factors.astype(np.float32) @ self.mixing
        frames += rng.standard_normal(frames.shape, np.float32)
        return np.maximum(frames, 0, out=frames), classes


def write_generated(folder, n_videos, n_distinct):
    names = [f"{index:04}" for index in range(n_videos)]
    n_test = round(TEST_SHARE * n_videos)
    parts = names[n_test:], names[:n_test]
    needed = 4 * N_FRAMES * N_FEATURES * sum(len(part[:n_distinct]) for part in parts)
    folder.mkdir(parents=True, exist_ok=True)
    if needed > 0.9 * shutil.disk_usage(folder).free:
        raise SystemExit(f"{folder} has no room for {needed / 1e9:.0f} GB. Use --distinct.")

    class_names = np.array(["SIL", *(f"action_{number}" for number in range(1, N_CLASSES))])
    begin_corpus(folder, class_names)
    kitchen = Kitchen()
    for part in parts:
        for name in part[:n_distinct]:
            frames, classes = kitchen.video()
            write_video(folder, name, frames, class_names[classes])
        for index in range(n_distinct, len(part)):
            for pattern in ("features/{}.npy", "groundTruth/{}.txt"):
                original = folder / pattern.format(part[index % n_distinct])
                (folder / pattern.format(part[index])).hardlink_to(original)
    write_split(folder, 1, *parts)


def time_one_split(folder, n_jobs):
    X, _ = simulate(3, 200, 8)
    Aligner(background="none").fit(X).transcribe([X[0][0]])  # Compiles.
    start = time.perf_counter()
    cpu_start = time.process_time()
    corpus = load_action_corpus(folder)
    n_files = len({Path(video.frames.path).stat().st_ino for video in corpus.videos.values()})
    opening = time.perf_counter() - start
    print(f"{len(corpus.videos)} videos in {n_files} distinct files, opened in {opening:.1f} s.")
    report(corpus, [1], n_jobs=n_jobs)
    print(
        f"In all: {time.perf_counter() - start:.0f} s, {time.process_time() - cpu_start:.0f} s of CPU time, "
        f"and {peak_memory():.0f} MB."
    )


def size(arguments):
    if not (arguments.folder / "splits/test.split1.bundle").exists():
        write_generated(arguments.folder, arguments.videos, arguments.distinct or arguments.videos)
    apart(time_one_split, arguments.folder, arguments.jobs)


def sets(arguments):
    available = load_sets(arguments.folder)
    for name in arguments.sets or available:
        with tempfile.TemporaryDirectory() as folder:
            write_set(Path(folder), *available[name])
            print(f"\n{name}")
            report(load_action_corpus(folder), [1, 2], n_jobs=arguments.jobs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["sets", "size"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--videos", type=int, default=1712)
    parser.add_argument("--distinct", type=int)
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    {"sets": sets, "size": size}[given.part](given)
