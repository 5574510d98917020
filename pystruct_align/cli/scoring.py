"""The ``score`` command."""

from collections.abc import Sequence
from math import isnan
from pathlib import Path

import numpy as np

from ..io import FORMATS, Cue, match_lines
from ..metrics import span_scores
from .folders import pair_names, warn_left_out
from .terminal import Problems, count, say, warn
from .times import TABLE, TimesSource, find_times

_OTHER_SCALE = 5  # frames, minutes and milliseconds all differ from seconds by more


def run_score(results: Path, truth: Path, format: str | None, tier: str | None, recursive: bool) -> None:
    problems = Problems()
    rows = []
    for result, true in _pair(results, truth, format, recursive, problems):
        with problems.catch():
            rows.append((result.name, _score_lines(result, true, tier)))
    problems.stop_if_any()
    rows.append(("all lines", np.concatenate([scores for _, scores in rows])))
    width = max(len(name) for name, _ in rows)
    say(f"{'':{width}}  Lines  Jaccard  Precision")
    for name, scores in rows:
        jaccard, precision = 100 * scores.mean(axis=0)
        say(f"{name:{width}}  {len(scores):5}  {jaccard:7.1f}  {precision:9.1f}")


def _pair(
    results: Path, truth: Path, format: str | None, recursive: bool, problems: Problems
) -> list[tuple[TimesSource, TimesSource]]:
    suffix = "" if format is None else TABLE if format == "table" else FORMATS[format].suffix
    found = find_times(results, recursive, problems, suffix)
    if problems.messages and not format:
        problems.add("Or choose one kind of results with --format.")
    true = find_times(truth, recursive, problems)
    if results.is_file() and truth.is_file() and len(found) == len(true) == 1:
        return list(zip(found.values(), true.values(), strict=True))
    pairs = pair_names(found, true)
    if not pairs:
        problems.stop_if_any()
        if results.is_dir() != truth.is_dir():
            raise ValueError(
                f"{results} and {truth} must be two files or two folders, or name the same recordings."
            )
        raise ValueError(f"{results} and {truth} hold no files of times with the same name.")
    used = set(pairs.values())
    warn_left_out([source for name, source in found.items() if name not in pairs], "no true times")
    warn_left_out([source for name, source in true.items() if name not in used], "no result")
    return [(found[name], true[other]) for name, other in pairs.items()]


def _score_lines(result: TimesSource, truth: TimesSource, tier: str | None) -> np.ndarray:
    """The Jaccard index and the precision of each line that the truth times, shape (n_timed, 2)."""
    found = result.cues()
    reach = max((time for cue in found for time in cue.times), default=0.0)
    true = truth.cues(tier=tier, script=[cue.text for cue in found], duration=reach)
    true, found = _side_by_side(truth, true, result, found)
    if _has_only_starts(true) or _has_only_starts(found):
        warn(f"{result} or {truth} has only starts, so in both each line is taken to last until the next.")
        true, found = _until_next_start(true, found)
    pairs = list(zip(true, found, strict=True))
    if lone := [t.text for t, _ in pairs if t.times and not t.timed]:
        warn(f"{truth} gives only one time for {_some(lone, 'line')}. Each is left out of the score.")
    if invented := [t.text for t, f in pairs if t.missing and f.timed]:
        warn(f"{result} places {_some(invented, 'missing line')}. Each is left out of the score.")
    if missed := [t.text for t, f in pairs if t.timed and not f.timed]:
        warn(f"{result} lacks {_some(missed, 'true line')}. Each scores 0.")
    times = np.array([(t.start, t.end, f.start, f.end) for t, f in pairs if t.timed])
    if not len(times):
        raise ValueError(f"{truth}: no line has a start and an end. Fill it in, or move it away.")
    spans = times[:, :2], times[:, 2:]
    _warn_of_other_scale(truth, spans[0], result, spans[1])
    return np.column_stack([span_scores(*spans, "jaccard"), span_scores(*spans, "precision")])


def _side_by_side(
    truth: TimesSource, true: list[Cue], result: TimesSource, found: list[Cue]
) -> tuple[list[Cue], list[Cue]]:
    """Pad the shorter list. The truth may leave out what it doesn't know, and subtitles what was missed."""
    lists_all = result.path.suffix.lower() in (".csv", ".json")
    if len(found) < len(true) and not lists_all:
        return true, _spread(result, found, truth, true)
    return _spread(truth, true, result, found), found


def _spread(part: TimesSource, some: list[Cue], whole: TimesSource, every: list[Cue]) -> list[Cue]:
    try:
        indices = match_lines([cue.text for cue in some], [cue.text for cue in every])
    except ValueError as error:
        raise ValueError(f"{part}: {error}. Make it agree with {whole}.") from None
    spread = [Cue("")] * len(every)
    for index, cue in zip(indices, some, strict=True):
        spread[index] = cue
    return spread


def _has_only_starts(cues: Sequence[Cue]) -> bool:
    return any(cue.times for cue in cues) and all(isnan(cue.end) for cue in cues)


def _until_next_start(true: list[Cue], found: list[Cue]) -> tuple[list[Cue], list[Cue]]:
    """Give each line whose true start is known the next such line's start for its end."""
    started = [index for index, cue in enumerate(true) if not isnan(cue.start)]
    if not started:
        return true, found
    last = started[-1]
    final_end = np.fmax(true[last].end, found[last].end)  # the one side that has ends speaks for both

    def stretched(cues: list[Cue]) -> list[Cue]:
        spans = []
        end = final_end
        for cue in (cues[index] for index in reversed(started)):
            spans.append(cue._replace(end=end))
            end = end if isnan(cue.start) else cue.start
        return spans[::-1]

    return stretched(true), stretched(found)


def _warn_of_other_scale(
    truth: TimesSource, true: np.ndarray, result: TimesSource, found: np.ndarray
) -> None:
    """A low score says nothing about the result if the two files do not count time alike."""
    if np.isnan(found[:, 0]).all():
        return
    true_end = true[~np.isnan(found[:, 0])].max()
    found_end = np.nanmax(found)
    if max(true_end / found_end, found_end / true_end) > _OTHER_SCALE:
        warn(
            f"no true time comes near the result: {truth} runs to {true_end:g} s, and {result} to "
            f"{found_end:g} s. Check their units and any --fps. A spreadsheet such as Excel turns a typed "
            "1:05 (m:ss) into 01:05:00 (hh:mm:ss)."
        )


def _some(texts: Sequence[str], noun: str) -> str:
    return f"{count(len(texts), noun)}, such as {texts[0]!r}"
