"""The ``align`` command."""

from typing import Any

from ..io import DOUBTFUL, clock
from .advice import how_to_do_better
from .project import Project
from .results import Result
from .terminal import count, say, warn

_LISTED = 5


def run_align(**options: Any) -> None:
    project = Project(**options)
    fit = project.align(verbose=True)
    for verdict in fit.verdicts:
        warn(verdict.text)
    for problem in project.write(fit):
        warn(problem)
    results = project.results(fit)
    project.files.warn_of_unfit_chapters(results)
    _summarise(results)
    say(f"\nResults: {project.files.patterns(project.recordings)}\nReview:  {project.files.page}")
    if project.save_model:
        say(f"Model:   {project.save_model}")
    if not project.corpus.model and (advice := how_to_do_better(project.corpus)):
        warn(advice)
    project.make_playable(verbose=True)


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
