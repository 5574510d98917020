"""The ``align`` command."""

from math import isnan
from pathlib import Path
from typing import Any

from ..io import DOUBTFUL, clock
from .advice import how_to_do_better
from .methods import AlignerMethod
from .project import Project
from .results import Result, ResultFiles
from .terminal import count, say, warn

_LISTED = 5


def run_align(**options: Any) -> None:
    project = Project(**options)
    fit = project.align(verbose=True)
    for verdict in fit.verdicts:
        warn(verdict.text)
    for problem in project.write(fit):
        warn(problem)
    summarise(project.results(fit), project.files, project.save_model, verb="Placed")
    is_aligner = isinstance(project.method, AlignerMethod)
    if not project.corpus.model and (advice := how_to_do_better(project.corpus, is_aligner)):
        warn(advice)
    project.files.make_playable(project.recordings, verbose=True)


def summarise(results: list[Result], files: ResultFiles, model: Path | None, verb: str) -> None:
    """Say how a run went, and where its files are."""
    files.warn_of_unfit_chapters(results)
    _list_lines(results, verb)
    say(f"\nResults: {files.patterns([result.recording for result in results])}\nReview:  {files.page}")
    if model:
        say(f"Model:   {model}")


def _list_lines(results: list[Result], verb: str) -> None:
    rows = [
        (cue, f"{r.name}{r.source.suffix}, line {n}") for r, cues in results for n, cue in enumerate(cues, 1)
    ]
    placed = sorted((row for row in rows if row[0].timed), key=lambda row: row[0].confidence)
    missing = [row for row in rows if not row[0].timed]
    doubtful = sum(cue.confidence < DOUBTFUL for cue, _ in placed)
    kind = results[0].recording.kind.noun
    doubts = "" if all(isnan(cue.confidence) for cue, _ in rows) else f"; {doubtful:,} doubtful"
    say(f"{verb} {count(len(placed), 'line')} in {count(len(results), kind)}{doubts}.")
    if unsure := [row for row in placed[:_LISTED] if row[0].confidence < 1]:
        say("\nLeast confident:")
        for cue, where in unsure:
            say(f"  {cue.confidence:4.0%}  {where}, at {clock(cue.start)}: {cue.text}")
    if missing:
        say(f"\n{count(len(missing), 'line')} missing (the page lists all):")
        for cue, where in missing[: 4 * _LISTED]:
            say(f"  {where}: {cue.text}")
