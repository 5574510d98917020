"""The ``transcribe`` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from .. import io
from ..io import Cue
from .alignment import summarise
from .corpus import Corpus, naming_files
from .inputs import Inputs
from .methods import AlignerMethod, method_of
from .outputs import OutputFolder
from .results import Result, ResultFiles
from .terminal import Problems, count, note, warn


def run_transcribe(
    output: Path,
    formats: tuple[str, ...],
    save_model: Path | None,
    model: Path | None,
    overwrite: bool,
    **options: Any,
) -> None:
    inputs = Inputs(**options)
    files = ResultFiles(OutputFolder(output), formats)
    inputs.cache = inputs.cache or files.folder.workspace / "features"
    problems = Problems()
    saved = _load(model) if model else None
    corpus = Corpus(inputs, problems, saved, scripts="ignored" if saved else "optional")
    _check_both_sides(corpus, problems)
    targets = [*files.targets(corpus.unscripted), *filter(None, [save_model])]
    files.folder.check(targets, [*corpus.input_files(), *filter(None, [model])], overwrite, problems)
    problems.stop_if_any()

    X, Y = corpus.streams()
    method = AlignerMethod(corpus)
    aligner = method.prepared(verbose=True)
    if not saved:
        note(f"learning from the {count(len(X), 'recording')} with a script.")
        with naming_files(corpus.recordings):
            method.align(X, Y, verbose=True)
    if save_model:
        method.save(save_model, files.folder)
    with naming_files(corpus.unscripted):
        found = aligner.transcribe([recording.frames for recording in corpus.unscripted])
    scripts, alignments = zip(*found, strict=True)
    if corpus.text:
        scripts = _nearest_lines(scripts, saved.lines if saved else corpus.lines, corpus.text)
    results = []
    for recording, script, alignment in zip(corpus.unscripted, scripts, alignments, strict=True):
        recording.steps = [Cue(str(line)) for line in script]
        results.append(Result(recording, recording.cues(alignment)))

    for path in files.write(results):
        warn(f"{path}: was edited meanwhile, and is left as it is.")
    summarise(results, files, save_model, verb="Found")
    files.make_playable(corpus.unscripted, verbose=True)


def _nearest_lines(scripts: Sequence[np.ndarray], lines: Sequence[str], text: Any) -> tuple[list[str], ...]:
    """The training lines that have these vectors. Of lines with the same vector, the first."""
    distinct = list(dict.fromkeys(lines))
    (vectors,) = text.transform([distinct])
    return tuple([distinct[n] for n in pairwise_distances_argmin(script, vectors)] for script in scripts)


def _load(path: Path) -> io.SavedModel:
    saved = io.load_model(path)
    if (method := method_of(saved)) is not AlignerMethod:
        raise ValueError(
            f"{path}: was trained with the method {method.name}, which needs a script. "
            "Only a model of the aligner can transcribe."
        )
    if "grammar.vectors" not in saved.aligner.get_state():  # Said now, before the features are extracted.
        raise ValueError(f"{path}: is of version 1, which lacks the order of the lines. Train it again.")
    if saved.text and not saved.lines:
        raise ValueError(
            f"{path}: does not hold the lines that it was trained on, so it cannot name what it finds. "
            "Train it again with --save-model or, in Python, pass lines to save_model."
        )
    return saved


def _check_both_sides(corpus: Corpus, problems: Problems) -> None:
    path = corpus.inputs.path
    if not corpus.unscripted:
        problems.add(
            f"{path}: every recording has a script, so there is nothing to transcribe. "
            "Use align, or give a --model, which reads no script."
        )
    if not (corpus.recordings or corpus.model):
        problems.add(
            f"{path}: no recording has a script to learn from. Give a --model, or a folder in which "
            "some recordings have one."
        )
