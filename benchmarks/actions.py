"""The alignment and segmentation rows of Breakfast, 50Salads, GTEA or any corpus in their layout.

python benchmarks/actions.py FOLDER [--splits N ...] [--timed] [--background NAME ...] [--jobs N]

For each split, an Aligner learns from the training videos and their transcripts. It then aligns the test
videos with their transcripts, and segments them without. docs/actions.rst defines the layout and the scores.
"""

import argparse
import sys
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np

from pystruct_align import Aligner
from pystruct_align.baselines import Diagonal
from pystruct_align.datasets import load_action_corpus
from pystruct_align.streams import StreamError, StreamWarning


def streams(videos):
    return [(video.frames, video.transcript) for video in videos]


def timed_streams(videos):
    """X and Y, with the segments of the ground truth as the scripts."""
    X, Y = [], []
    for video in videos:
        begins = np.append(True, video.truth[1:] != video.truth[:-1])
        X.append((video.frames, video.truth[begins]))
        Y.append(begins.cumsum() - 1)
    return X, Y


def aligned(estimator, videos):
    """A class for each frame of each video."""
    return [video.transcript[y] for video, y in zip(videos, estimator.predict(streams(videos)), strict=True)]


def segmented(aligner, videos):
    found = aligner.transcribe([video.frames for video in videos])
    return [np.array(script)[alignment.labels] for script, alignment in found]


def fitted(aligner, videos, is_timed):
    return aligner.fit(*timed_streams(videos)) if is_timed else aligner.fit(streams(videos))


def timed_step(step, estimator, videos, *arguments):
    """The step's result and its seconds. Errors and warnings name the videos."""

    def show(warning, *_):
        text = warning.naming(lambda n: videos[n].name) if isinstance(warning, StreamWarning) else warning
        print(f"Warning: {text}", file=sys.stderr)

    start = time.perf_counter()
    with warnings.catch_warnings():
        warnings.showwarning = show
        try:
            return step(estimator, videos, *arguments), time.perf_counter() - start
        except StreamError as error:
            raise SystemExit(f"{videos[error.index].name}: {error.cause}") from None


def evaluate(corpus, split, is_timed=False, n_jobs=None):
    """Each task's scores and seconds."""
    # The transcripts name the background too, so every frame belongs to one of their lines.
    aligner = Aligner(background="none", n_jobs=n_jobs)
    _, training = timed_step(fitted, aligner, split.train, is_timed)
    print(f"Trained on {len(split.train)} videos in {training:.1f} s.", file=sys.stderr, flush=True)
    rows = {}
    for task, step, estimator in (
        ("Equal lengths", aligned, Diagonal(background="none")),
        ("Alignment", aligned, aligner),
        ("Segmentation", segmented, aligner),
    ):
        predicted, seconds = timed_step(step, estimator, split.test)
        percent = {name: 100 * score for name, score in corpus.scores(split.test, predicted).items()}
        rows[task] = {**percent, "Seconds": seconds}
    return rows


def print_row(task, split, cells):
    print(f"{task:14}{split:>6}", *(f"{cell:>7}" for cell in cells), flush=True)


def report(corpus, numbers, is_timed=False, n_jobs=None):
    by_task = defaultdict(list)
    for number in numbers:
        for task, row in evaluate(corpus, corpus.splits[number], is_timed, n_jobs).items():
            if not by_task:
                print_row("", "Split", row)
            by_task[task].append(list(row.values()))
            print_row(task, number, [f"{figure:.1f}" for figure in row.values()])
    if len(numbers) > 1:
        for task, rows in by_task.items():
            print_row(task, "mean", [f"{figure:.1f}" for figure in np.mean(rows, axis=0)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, nargs="+", metavar="N", help="by default, all")
    parser.add_argument("--timed", action="store_true", help="train on the classes of the frames")
    parser.add_argument("--background", nargs="+", metavar="NAME", help="the classes that are no action")
    parser.add_argument("--jobs", type=int, metavar="N", help="threads; by default, one a core")
    arguments = parser.parse_args()
    try:
        corpus = load_action_corpus(arguments.folder, background=arguments.background)
    except (OSError, ValueError) as error:
        raise SystemExit(str(error)) from None
    if not corpus.splits:
        raise SystemExit(f"{arguments.folder} has no splits, such as splits/train.split1.bundle.")
    for number in set(arguments.splits or ()) - corpus.splits.keys():
        raise SystemExit(f"{arguments.folder} has no split {number}, only {list(corpus.splits)}.")
    background = ", ".join(corpus.classes[number] for number in corpus.background) or "none"
    print(f"{len(corpus.videos)} videos, {len(corpus.classes)} classes. Background: {background}.")
    report(corpus, arguments.splits or list(corpus.splits), arguments.timed, arguments.jobs)


if __name__ == "__main__":
    main()
