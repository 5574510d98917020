"""The commands that hold results against true times: ``score``, ``compare`` and ``demo``."""

import sys
from pathlib import Path
from typing import Any

import click
import numpy as np

from ..extras import require
from ..io import PARSERS, Cue, atomic_write, match_lines, read_cues
from ..metrics import frame_accuracy, jaccard_score, precision_score, span_scores
from .corpus import Corpus, Inputs, naming_files
from .recordings import files_by_name, warn_of_unused
from .terminal import Problems, count, warn


def run_score(results: Path, truth: Path, format: str | None) -> None:
    problems = Problems()
    if results.is_dir() != truth.is_dir():
        raise ValueError(f"{results} and {truth} must be two files or two folders.")
    pairs = [(results, truth)]
    if results.is_dir():
        found = files_by_name(results, {f".{format}"} if format else PARSERS, problems)
        if problems.messages:
            problems.add("Or choose one kind of results with --format.")
        true = files_by_name(truth, PARSERS, problems)
        pairs = [(found[name], true[name]) for name in found if name in true]
        if not pairs:
            raise ValueError(f"{results} and {truth} hold no files of times with the same name.")
        warn_of_unused(found, true, "no true times")
        warn_of_unused(true, found, "no result")
    rows = []
    for pair in pairs:
        with problems.catch():
            rows.append((pair[0].stem, _score_lines(*pair)))
    problems.stop_if_any()
    rows.append(("all lines", np.concatenate([scores for _, scores in rows])))
    width = max(len(name) for name, _ in rows)
    click.echo(f"{'':{width}}  Lines  Jaccard  Precision")
    for name, scores in rows:
        jaccard, precision = 100 * scores.mean(axis=0)
        click.echo(f"{name:{width}}  {len(scores):5}  {jaccard:7.1f}  {precision:9.1f}")


def _score_lines(result: Path, truth: Path) -> np.ndarray:
    """The Jaccard index and the precision of each line that the truth times, shape (n_timed, 2)."""
    found, true = read_cues(result), read_cues(truth)
    if not any(cue.timed for cue in true):
        raise ValueError(f"{truth}: no line has a start and an end. Fill it in, or move it away.")
    # The truth may leave out lines that it doesn't know, and subtitles leave out those that were missed.
    (part, some), (whole, every) = (truth, true), (result, found)
    if len(found) < len(true) and result.suffix.lower() not in (".csv", ".json"):
        (part, some), (whole, every) = (result, found), (truth, true)
    try:
        indices = match_lines([cue.text for cue in some], [cue.text for cue in every])
    except ValueError as error:
        raise ValueError(f"{part}: {error}. Make it agree with {whole}.") from None
    filled = [Cue("")] * len(every)
    for index, cue in zip(indices, some, strict=True):
        filled[index] = cue
    pairs = list(zip(filled, every, strict=True) if some is true else zip(every, filled, strict=True))
    if missed := [t.text for t, f in pairs if t.timed and not f.timed]:
        warn(f"{result} lacks {count(len(missed), 'true line')}, such as {missed[0]!r}. Each scores 0.")
    times = np.array([(t.start, t.end, f.start, f.end) for t, f in pairs if t.timed])
    spans = times[:, :2], times[:, 2:]
    return np.column_stack([span_scores(*spans, "jaccard"), span_scores(*spans, "precision")])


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
            verbose=sys.stderr.isatty(),
        )
    click.echo(table)


def run_demo(picture: Path | None) -> None:
    from .. import Aligner, DiscriminativeClustering
    from ..baselines import Diagonal
    from ..datasets import make_digit_strips

    if picture:
        require("matplotlib", "plot")
        if picture.exists():
            raise ValueError(f"{picture}: is there already. Name a new file.")
    X, Y = make_digit_strips()
    click.echo(
        f"{sum(len(names) for _, names in X)} handwritten digits lie along {len(X)} strips.\n"
        "Each method is told the names in each strip, in order, but not where they are or how they look.\n"
    )
    found = {
        type(method).__name__: method.fit(X).predict(X)
        if isinstance(method, Diagonal)
        else method.fit(X).labels_
        for method in (Diagonal(), DiscriminativeClustering(), Aligner())
    }
    click.echo(f"{'':24}  Jaccard  Precision  Frame accuracy")
    for name, labels in found.items():
        scores = [100 * metric(Y, labels) for metric in (jaccard_score, precision_score, frame_accuracy)]
        click.echo("{:24}  {:7.1f}  {:9.1f}  {:14.1f}".format(name, *scores))
    if picture:
        from ..plot import plot_timeline

        frames, names = X[0]
        rows = {"Truth": Y[0]} | {name: labels[0] for name, labels in reversed(found.items())}
        figure = plot_timeline(rows, names, image=frames[:, 32:40].T).figure
        with atomic_write(picture) as file:
            figure.savefig(file, format=picture.suffix[1:] or "png", dpi=150)
    click.echo("\nFor your own recordings: pystruct-align align --help")
