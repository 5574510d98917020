"""The commands that hold methods against each other: ``compare`` and ``demo``."""

import multiprocessing
import signal
import sys
from pathlib import Path
from typing import Any

from ..extras import require
from ..io import atomic_write
from ..metrics import frame_accuracy, jaccard_score, precision_score
from .corpus import Corpus, naming_files
from .inputs import Inputs
from .terminal import Problems, say


def run_compare(timed_fraction: float, splits: int, methods: tuple[str, ...], **options: Any) -> None:
    from ..comparison import METHODS, compare

    problems = Problems()
    corpus = Corpus(Inputs(**options), problems)
    if unknown := set(methods) - set(METHODS):
        problems.add(f"There is no method {min(unknown)!r}. Choose from {', '.join(METHODS)}.")
    elif timed_fraction and any(METHODS[name].supervised for name in methods or METHODS):
        with problems.catch():
            require("pystruct.learners", "pystruct")
    problems.stop_if_any()
    X, Y = corpus.streams()
    with naming_files(corpus.recordings):
        table = compare(
            X,
            Y,
            timed_fraction=timed_fraction,
            n_splits=splits,
            methods=list(methods) or None,
            background=corpus.background,
            n_jobs=corpus.inputs.jobs,
            scheduler=corpus.inputs.scheduler,
            verbose=sys.stderr.isatty(),
        )
    say(table)


def run_demo(picture: Path | None) -> None:
    from .. import Aligner, DiscriminativeClustering
    from ..baselines import Diagonal
    from ..datasets import make_digit_strips

    if picture:
        require("matplotlib", "plot")
        if picture.exists():
            raise ValueError(f"{picture}: is there already. Name a new file.")
    X, Y = make_digit_strips()
    say(
        f"{sum(len(names) for _, names in X)} handwritten digits lie along {len(X)} strips.\n"
        "Each method is told the names in each strip, in order, but not where they are or how they look.\n"
    )
    found = {"Diagonal": Diagonal().fit(X).predict(X)}
    # A process compiles on one core, so the first run is done sooner with two. This one takes Ctrl-C.
    with multiprocessing.Pool(1, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        clustering = pool.apply_async(DiscriminativeClustering(n_jobs=1).fit, [X])
        aligner = Aligner().fit(X)
        found["DiscriminativeClustering"] = clustering.get().labels_
    found["Aligner"] = aligner.labels_
    say(f"{'':24}  Jaccard  Precision  Frame accuracy")
    for name, labels in found.items():
        scores = [100 * metric(Y, labels) for metric in (jaccard_score, precision_score, frame_accuracy)]
        say("{:24}  {:7.1f}  {:9.1f}  {:14.1f}".format(name, *scores))
    if picture:
        from ..plot import plot_timeline

        frames, names = X[0]
        rows = {"Truth": Y[0]} | {name: labels[0] for name, labels in reversed(found.items())}
        figure = plot_timeline(rows, names, image=frames[:, 32:40].T).figure
        with atomic_write(picture) as file:
            figure.savefig(file, format=picture.suffix[1:] or "png", dpi=150)
    say("\nFor your own recordings: pystruct-align align --help")
