"""Finding a folder's recordings, each with its script and its known times."""

from fractions import Fraction
from pathlib import Path

import numpy as np

from ..features import probe
from ..io import OVERRUN, PARSERS, Cue, as_script, holds_times, match_lines, read_steps, recording_name
from ..shards import NpyFile
from .folders import Folder, natural_order, pair_names, warn_left_out
from .recording import Recording
from .scripts import check_is_list
from .terminal import Problems, note, warn
from .times import TimesSource, find_times

_VIDEOS = ".3gp .asf .avi .dv .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv"
_SOURCES = {".npy", *_VIDEOS.split()}
_NO_SUCH_RECORDING = "no video or .npy file has that name"


def find_recordings(
    path: Path,
    fps: Fraction | None,
    script: Path | None,
    times: Path | None,
    problems: Problems,
    *,
    tier: str | None = None,
    recursive: bool = False,
) -> list[Recording]:
    """Pair the files and read all but the videos' pictures. What fails is added to ``problems``."""
    folder = Folder(path, recursive)
    recordings = _find_sources(folder, fps, problems)
    texts = folder.by_key(folder.with_suffix({".txt"}), Problems() if script else problems)
    for name, recording in recordings.items():
        recording.script = script or texts.get(name)
    known: dict[str, TimesSource] = {}
    if times:
        with problems.catch():
            known = _pair_times(times, recordings, recursive, problems)
    _warn_of_unused_texts(texts, recordings, known, script)
    shared: list[Cue] = []
    if script:
        with problems.catch():
            shared = _read_script(script, tier)
    for name, recording in recordings.items():
        with problems.catch():
            if recording.is_video:
                recording.duration = probe(recording.source).duration
            else:
                _open_array(recording, fps)
        with problems.catch():
            if script:
                recording.steps = list(shared)
            elif recording.script:
                recording.steps = _read_script(recording.script, tier, recording.duration)
            elif name not in known:
                raise ValueError(_no_script(recording))
            _check_times(recording, recording.script)
        if name in known:
            recording.times = known[name].path
            with problems.catch():
                _read_known_times(recording, known[name], tier, float(fps or 0))
    _note_scripts_from_times([r for r in recordings.values() if r.steps and r.script == r.times])
    return list(recordings.values())


def _find_sources(folder: Folder, fps: Fraction | None, problems: Problems) -> dict[str, Recording]:
    arrays = folder.by_key(folder.with_suffix({".npy"}), problems)
    # With both kinds at hand, --fps says that the arrays are meant, and videos only serve the page.
    use_arrays = bool(arrays and fps)
    videos = folder.by_key(folder.with_suffix(_VIDEOS.split()), Problems() if use_arrays else problems)
    if not arrays and not videos:
        lie_below = any(child.suffix.lower() in _SOURCES for child in folder.path.glob("*/*"))
        cure = (
            "Pass --recursive to search its subfolders." if lie_below else "Name the folder that holds them."
        )
        raise ValueError(f"{folder.path}: no videos or .npy files here. {cure}")
    if fps and not arrays:
        warn("--fps is not used: videos carry their own times.")
    if not fps and (names := sorted(arrays.keys() - videos.keys())):
        problems.add(f"{arrays[names[0]]}: .npy files need --fps, their rows a second, such as --fps 25.")
    if use_arrays:
        for name in sorted(videos.keys() - arrays.keys()):
            problems.add(f"{videos[name]}: has no .npy file, unlike the others. Add one, or move it away.")
    sources = arrays if use_arrays else arrays | videos
    return {
        name: Recording(folder.name(sources[name]), sources[name], videos.get(name), None, None)
        for name in sorted(sources, key=natural_order)
    }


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
    place: Path, recordings: dict[str, Recording], recursive: bool, problems: Problems
) -> dict[str, TimesSource]:
    scripts = {recording.script.resolve() for recording in recordings.values() if recording.script}
    found = find_times(place, recursive, problems, scripts=scripts)
    pairs = pair_names(recordings, found)
    # Audacity's labels are NAME.txt too, and are read as scripts that have times.
    scripts_here = (script for script in scripts if script.is_relative_to(place.resolve()))
    if not pairs and not any(map(holds_times, scripts_here)):
        raise ValueError(
            f"{place}: no file of times here is named after a recording, as NAME.srt or NAME.csv, "
            "and no table names one in a column 'recording'."
        )
    used = set(pairs.values())
    warn_left_out([source for name, source in found.items() if name not in used], _NO_SUCH_RECORDING)
    return {name: found[other] for name, other in pairs.items()}


def _no_script(recording: Recording) -> str:
    source = recording.source
    message = f"{source}: has no script. Write {source.stem}.txt beside it, or use --script."
    beside = (source.with_suffix(suffix) for suffix in [*PARSERS, ".TextGrid", ".labels.txt"])
    if times := next((path for path in beside if path.is_file()), None):
        message += f" To take the lines and times of {times.name}, pass --times {source.parent}."
    return message


def _read_script(path: Path, tier: str | None, duration: float = 0.0) -> list[Cue]:
    steps = read_steps(path, tier=tier, duration=duration)
    check_is_list(steps, path)
    return steps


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
    cues = source.cues(tier=tier, script=lines, duration=recording.duration, frame_rate=frame_rate)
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
    if fault := _fault_in_times(recording):
        recording.steps = [Cue(line) for line in recording.lines]
        raise ValueError(f"{origin}: {fault}")


def _fault_in_times(recording: Recording) -> str | None:
    latest_start = 0.0
    for step in recording.steps:
        time = np.fmin(step.start, step.end)
        if time < latest_start:
            return f"{step.text!r} is timed before an earlier line. Put the lines and their times in order."
        if recording.duration and time > OVERRUN * recording.duration:
            return (
                f"{step.text!r} is at {time:g} s, but {recording.source} ends at {recording.duration:g} s. "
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
        if all(step.timed for step in recording.steps) and max(times) < recording.duration / 2:
            warn(
                f"{recording.times} ends at {max(times):g} s of {recording.duration:g} s. If more happens "
                f"after that, list it all in {recording.source.stem}.txt, or it is learned as background."
            )
