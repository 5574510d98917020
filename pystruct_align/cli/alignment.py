"""The ``align`` command."""

import sys
import warnings
from math import isclose
from pathlib import Path
from typing import Any

from .. import io
from ..aligner import Aligner
from ..io import DOUBTFUL, clock
from ..streams import NothingToLearnWarning
from .advice import how_to_do_better
from .corpus import Corpus, naming_files
from .inputs import Inputs
from .outputs import OutputFolder
from .results import Result, ResultFiles
from .terminal import Problems, count, say, warn

_LISTED = 5


def run_align(
    output: Path,
    formats: tuple[str, ...],
    save_model: Path | None,
    model: Path | None,
    overwrite: bool,
    **options: Any,
) -> None:
    inputs, folder, problems, saved = Inputs(**options), OutputFolder(output), Problems(), None
    inputs.cache = inputs.cache or folder.workspace / "features"
    with problems.catch():
        saved = io.load_model(model) if model else None
    corpus = Corpus(inputs, problems, saved)
    recordings = corpus.recordings
    files = ResultFiles(folder, formats)
    read = [model] + [path for r in recordings for path in (r.source, r.video, r.script, r.times)]
    folder.check(
        [*files.targets(recordings), *filter(None, [save_model])], filter(None, read), overwrite, problems
    )
    problems.stop_if_any()

    if saved and saved.frame_rate and not isclose(saved.frame_rate, corpus.frame_rate, rel_tol=0.05):
        warn(f"{model} learned durations at {saved.frame_rate:g} frames a second, not {corpus.frame_rate:g}.")
    X, Y = corpus.streams()
    evidence = corpus.evidence()
    aligner = saved.aligner if saved else Aligner(background=corpus.background)
    aligner.set_params(n_jobs=inputs.jobs, scheduler=inputs.scheduler, verbose=sys.stderr.isatty())
    aligner.set_params(**corpus.rules())
    with naming_files(recordings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No label or word repeats", NothingToLearnWarning)  # see advice
        alignments = aligner.align(X, Y, evidence) if saved else aligner.fit(X, Y, evidence).alignments_

    results = [Result(r, r.cues(alignment)) for r, alignment in zip(recordings, alignments, strict=True)]
    files.write(results)
    if save_model:
        save_model.parent.mkdir(parents=True, exist_ok=True)
        io.save_model(
            save_model, aligner, text=corpus.text, video=corpus.features, frame_rate=corpus.frame_rate
        )
        folder.adopt(save_model)
    _summarise(results)
    say(f"\nResults: {files.patterns(recordings)}\nReview:  {files.page}")
    if save_model:
        say(f"Model:   {save_model}")
    if not saved and (advice := how_to_do_better(corpus)):
        warn(advice)


def _summarise(results: list[Result]) -> None:
    rows = [
        (cue, f"{r.name}{r.source.suffix}, line {n}") for r, cues in results for n, cue in enumerate(cues, 1)
    ]
    placed = sorted((row for row in rows if row[0].timed), key=lambda row: row[0].confidence)
    missing = [row for row in rows if not row[0].timed]
    doubtful = sum(cue.confidence < DOUBTFUL for cue, _ in placed)
    kind = results[0].recording.kind.noun
    say(f"Placed {count(len(placed), 'line')} in {count(len(results), kind)}; {doubtful:,} doubtful.")
    if unsure := [row for row in placed[:_LISTED] if row[0].confidence < 1]:
        say("\nLeast confident:")
        for cue, where in unsure:
            say(f"  {cue.confidence:4.0%}  {where}, at {clock(cue.start)}: {cue.text}")
    if missing:
        say(f"\n{count(len(missing), 'line')} missing (the page lists all):")
        for cue, where in missing[: 4 * _LISTED]:
            say(f"  {where}: {cue.text}")
