"""Finding a folder's recordings, each with its script and its known times."""

import warnings
from fractions import Fraction
from pathlib import Path
from typing import Literal

import numpy as np

from ..features import probe, probe_log, probe_sound
from ..io import (
    OVERRUN,
    PARSERS,
    Cue,
    ReadingNote,
    as_script,
    holds_times,
    match_lines,
    read_steps,
    recording_name,
)
from ..shards import NpyFile, executor
from .folders import Folder, pair_names, warn_left_out
from .kinds import LOG, SOUND, VIDEO, find_sources
from .recording import Recording
from .scripts import check_is_list
from .terminal import Problems, note, warn
from .times import TimesSource, find_times

Scripts = Literal["required", "optional", "ignored"]

_NO_SUCH_RECORDING = "no recording has that name"


def find_recordings(
    path: Path,
    fps: Fraction | None,
    script: Path | None,
    times: Path | None,
    problems: Problems,
    *,
    tier: str | None = None,
    recursive: bool = False,
    scripts: Scripts = "required",
    n_jobs: int | None = None,
) -> list[Recording]:
    """Pair the files of a folder, or those of one recording, and add what is wrong to ``problems``."""
    only = None if path.is_dir() else path
    folder = Folder(path.parent) if only else Folder(path, recursive)
    sources = find_sources(folder, only, fps, problems)
    recordings = {name: Recording(folder.name(source.path), *source) for name, source in sources.items()}
    # The neighbours of a single recording are none of this run's business.
    wanted = recordings if only else None
    text_files = [] if scripts == "ignored" else folder.with_suffix({".txt"})
    texts = folder.by_key(text_files, Problems() if script else problems, wanted=wanted)
    for name, recording in recordings.items():
        recording.script = script or texts.get(name)
    known: dict[str, TimesSource] = {}
    if times:
        with problems.catch():
            known = _pair_times(times, recordings, recursive, problems, alone=bool(only))
    _warn_of_unused_texts(texts, recordings, known, script)
    shared: list[Cue] = []
    if script:
        with problems.catch():
            shared = _read_script(script, tier)
    _open_all(list(recordings.values()), fps, n_jobs, problems)
    for name, recording in recordings.items():
        with problems.catch():
            if script:
                recording.steps = list(shared)
            elif recording.script:
                recording.steps = _read_script(recording.script, tier, recording.end)
            elif name not in known and scripts == "required":
                raise ValueError(_no_script(recording))
            _check_times(recording, recording.script)
        if name in known:
            recording.times = known[name].path
            with problems.catch():
                _read_known_times(recording, known[name], tier, float(fps or 0))
    _note_scripts_from_times([r for r in recordings.values() if r.steps and r.script == r.times])
    return list(recordings.values())


def _warn_of_unused_texts(
    texts: dict[str, Path],
    recordings: dict[str, Recording],
    known: dict[str, TimesSource],
    shared: Path | None,
) -> None:
    in_use = [shared, *(source.path for source in known.values())]
    used = {path.resolve() for path in in_use if path}
    unused = {name: path for name, path in texts.items() if path.resolve() not in used}
    if shared:
        passed_over = [path for name, path in unused.items() if name in recordings]
        warn_left_out(passed_over, f"--script gives {shared} to every recording")
        return
    strays = [path for name, path in unused.items() if name not in recordings]
    # Results such as NAME.labels.txt may lie among the scripts.
    warn_left_out([path for path in strays if recording_name(path) == path.stem], _NO_SUCH_RECORDING)


def _pair_times(
    place: Path, recordings: dict[str, Recording], recursive: bool, problems: Problems, alone: bool
) -> dict[str, TimesSource]:
    scripts = {recording.script.resolve() for recording in recordings.values() if recording.script}
    sources = {recording.source.resolve() for recording in recordings.values()}
    found = find_times(
        place, recursive, problems, inputs=scripts | sources, wanted=recordings if alone else None
    )
    pairs = pair_names(recordings, found)
    # Audacity's labels are NAME.txt too, and are read as scripts that have times.
    scripts_here = (script for script in scripts if script.is_relative_to(place.resolve()))
    if not pairs and not any(map(holds_times, scripts_here)):
        raise ValueError(
            f"{place}: no file of times here is named after a recording, as NAME.srt or NAME.csv, "
            "and no table names one in a column 'recording'."
        )
    if not alone:
        used = set(pairs.values())
        warn_left_out([source for name, source in found.items() if name not in used], _NO_SUCH_RECORDING)
    return {name: found[other] for name, other in pairs.items()}


def _no_script(recording: Recording) -> str:
    source = recording.source
    message = f"{source}: has no script. Write {source.stem}.txt beside it, or use --script."
    beside = (source.with_suffix(suffix) for suffix in [*PARSERS, ".TextGrid", ".labels.txt"])
    if times := next((path for path in beside if path.is_file() and path != source), None):
        message += f" To take the lines and times of {times.name}, pass --times {source.parent}."
    return message


def _read_script(path: Path, tier: str | None, duration: float = 0.0) -> list[Cue]:
    steps = read_steps(path, tier=tier, duration=duration)
    check_is_list(steps, path)
    return steps


def _open_all(
    recordings: list[Recording], fps: Fraction | None, n_jobs: int | None, problems: Problems
) -> None:
    """Logs take turns, so that the notes on them come in order."""
    with executor(1 if recordings[0].kind is LOG else n_jobs) as pool:
        for opening in [pool.submit(_open, recording, fps) for recording in recordings]:
            with problems.catch():
                opening.result()


def _open(recording: Recording, fps: Fraction | None) -> None:
    """Check a recording's file, and find where it lies in time."""
    if recording.kind is VIDEO:
        recording.duration = probe(recording.source).duration
    elif recording.kind is SOUND:
        recording.duration = probe_sound(recording.source).duration
    elif recording.kind is LOG:
        log = probe_log(recording.source, float(fps) if fps else None)
        recording.start = log.start
        recording.duration = log.duration
        for message in log.notes:
            warnings.warn(f"{recording.source}: {message}.", ReadingNote, stacklevel=1)
    else:
        _open_array(recording, fps)


def _open_array(recording: Recording, fps: Fraction | None) -> None:
    try:
        recording.frames = NpyFile(recording.source)
    except OSError:
        raise
    except Exception as error:  # numpy's header parser raises many kinds
        raise ValueError(
            f"{recording.source}: not a whole .npy file of numbers ({error}). Write it with numpy.save."
        ) from None
    shape = recording.frames.shape
    if len(shape) != 2 or 0 in shape:
        recording.frames = None
        raise ValueError(f"{recording.source}: has shape {shape}. Save it as (n_frames, n_features).")
    if fps:
        # One division of exact numbers, so that no error builds up along the recording.
        recording.edges = np.arange(shape[0] + 1.0) * fps.denominator / fps.numerator
        recording.duration = recording.edges[-1]


def _read_known_times(recording: Recording, source: TimesSource, tier: str | None, frame_rate: float) -> None:
    lines = recording.lines
    cues = source.cues(tier=tier, script=lines, duration=recording.end, frame_rate=frame_rate)
    if not cues:
        raise ValueError(f"{source}: holds no lines. Fill it in, or move it away.")
    if not recording.script:
        recording.steps = as_script(cues, source.path)
        recording.script = source.path
    elif lines:
        try:
            recording.learn(match_lines([cue.text for cue in cues], lines), cues)
        except ValueError as error:
            raise ValueError(f"{source}: {error}. Make it agree with {recording.script}.") from None
    _check_times(recording, source)


def _check_times(recording: Recording, origin: object) -> None:
    """Refuse known times that run backward or lie past the end, and forget them so that this is said once."""
    if fault := fault_in_times(recording):
        recording.steps = [Cue(line) for line in recording.lines]
        raise ValueError(f"{origin}: {fault}")


def fault_in_times(recording: Recording) -> str | None:
    latest_start = 0.0
    for step in recording.steps:
        time = np.fmin(step.start, step.end)
        if time < latest_start:
            return f"{step.text!r} is timed before an earlier line. Put the lines and their times in order."
        if recording.start and time < recording.start - (OVERRUN - 1) * recording.duration:
            return (
                f"{step.text!r} is at {time:.12g} s, but {recording.source} starts at "
                f"{recording.start:.12g} s. Give times on the log's own clock, in seconds."
            )
        if recording.duration and time > recording.start + OVERRUN * recording.duration:
            return (
                f"{step.text!r} is at {time:.12g} s, but {recording.source} ends at {recording.end:.12g} s. "
                "Give times in seconds, or name the columns start_ms and end_ms, and check any --fps. "
                "A spreadsheet turns a typed 1:05 into 01:05:00."
            )
        latest_start = np.fmax(latest_start, step.start)
    return None


def _note_scripts_from_times(recordings: list[Recording]) -> None:
    if not recordings:
        return
    others = f" and {len(recordings) - 1:,} more" if len(recordings) > 1 else ""
    note(f"for want of a script, the lines of {recordings[0].times}{others} are taken for all that happens.")
    for recording in recordings:
        times = [time for step in recording.steps for time in step.times]
        if (
            all(step.timed for step in recording.steps)
            and max(times) < recording.start + recording.duration / 2
        ):
            warn(
                f"{recording.times} ends at {max(times):.12g} s of {recording.end:.12g} s. If more happens "
                f"after that, list it all in {recording.source.stem}.txt, or it is learned as background."
            )
