"""Finding a folder's recordings, each with its script and its known times."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from ..features import probe
from ..io import PARSERS, Cue, match_lines, read_cues, read_script
from ..shards import NpyFile
from .terminal import Problems, warn

_VIDEOS = ".3gp .asf .avi .dv .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv"


@dataclass(eq=False)
class Recording:
    source: Path  # the .npy file or the video that gives the frames
    video: Path | None  # what the page plays
    script: Path | None
    times: Path | None
    lines: list[str] = field(default_factory=list)
    known: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # (n_lines, 2) seconds, or NaN
    duration: float = 0.0  # stays 0 if the source is unreadable
    frames: Any = None  # a video has neither frames nor edges until its features are extracted
    edges: Any = None  # (n_frames + 1,) seconds

    @property
    def is_video(self) -> bool:
        return self.source == self.video

    def known_frames(self) -> np.ndarray | None:
        """The known times in frames, as an entry of ``Y``."""
        if np.isnan(self.known).all():
            return None
        return np.interp(self.known, self.edges, np.arange(len(self.edges)))

    def cues(self, alignment: Any) -> list[Cue]:
        """An alignment in seconds. Known times are passed on as given, not rounded to frames."""
        frames = np.column_stack([alignment.start, alignment.stop])
        found = np.interp(frames, np.arange(len(self.edges)), self.edges)
        # That rounding must not make a line reach into a known neighbour, either.
        after = np.fmax.accumulate(self.known.ravel()).reshape(-1, 2)
        before = np.fmin.accumulate(self.known.ravel()[::-1])[::-1].reshape(-1, 2)
        between = np.fmin(np.fmax(found, after), before)
        fits = (between[:, 0] < between[:, 1]) & ~np.isnan(found[:, 0])
        start, end = np.where(np.isnan(self.known), np.where(fits[:, None], between, found), self.known).T
        end = np.where(end <= start, start + self.edges[1], end)  # a lone start just past the end
        return list(map(Cue, self.lines, start.tolist(), end.tolist(), alignment.confidence.tolist()))


def files_by_name(folder: Path, suffixes: Container[str], problems: Problems) -> dict[str, Path]:
    """The visible files with one of the extensions, by their names without case or extension."""
    found = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in suffixes and not path.name.startswith((".", "~$")) and not path.is_dir():
            found[unicodedata.normalize("NFC", path.stem).casefold()].append(path)
    for paths in found.values():
        if len(paths) > 1:
            problems.add(f"{' and '.join(map(str, paths))} have the same name. Move or rename all but one.")
    return {name: paths[0] for name, paths in sorted(found.items(), key=_natural_order)}


def warn_of_unused(files: dict[str, Path], used: Container[str], reason: str) -> None:
    if unused := [str(path) for name, path in files.items() if name not in used]:
        more = f" and {len(unused) - 3} more" if len(unused) > 3 else ""
        warn(f"left out {', '.join(unused[:3])}{more}: {reason}.")


def find_recordings(
    folder: Path, fps: Fraction | None, script: Path | None, times: Path | None, problems: Problems
) -> list[Recording]:
    """Pair the files and read all but the videos' pictures. What fails is added to ``problems``."""
    arrays = files_by_name(folder, {".npy"}, problems)
    # With both kinds at hand, --fps says that the arrays are meant, and videos only serve the page.
    use_arrays = bool(arrays and fps)
    videos = files_by_name(folder, _VIDEOS.split(), Problems() if use_arrays else problems)
    sources = videos | arrays if use_arrays else arrays | videos
    if not sources:
        raise ValueError(f"{folder}: no videos or .npy files here. Name the folder that holds them.")
    scripts = {} if script else files_by_name(folder, {".txt"}, problems)
    known = files_by_name(times, PARSERS, problems) if times else {}
    if times and not known.keys() & sources.keys():
        problems.add(f"{times}: no file of times here is named after a recording, as NAME.srt or NAME.csv.")
    else:
        warn_of_unused(scripts, sources, "no video or .npy file has that name")
        warn_of_unused(known, sources, "no video or .npy file has that name")
    if fps and not arrays:
        warn("--fps is not used: videos carry their own times.")
    if not fps and (names := sorted(arrays.keys() - videos.keys())):
        problems.add(f"{arrays[names[0]]}: .npy files need --fps, their rows a second, such as --fps 25.")

    recordings = []
    for name, source in sorted(sources.items(), key=_natural_order):
        recording = Recording(source, videos.get(name), script or scripts.get(name), known.get(name))
        recordings.append(recording)
        with problems.catch():
            if not recording.is_video:
                _open_array(recording, fps)
            elif use_arrays:
                raise ValueError(f"{source}: has no .npy file, unlike the others. Add one, or move it away.")
            else:
                recording.duration = probe(source).duration
        with problems.catch():
            if recording.script is None:
                raise ValueError(
                    f"{source}: has no script. Write {source.stem}.txt beside it, or use --script."
                )
            recording.lines = read_script(recording.script)
        recording.known = np.full((len(recording.lines), 2), np.nan)
        with problems.catch():
            if recording.times:
                _read_known_times(recording, recording.times)
    return recordings


def _natural_order(entry: tuple[str, Any]) -> str:
    """Sorts "take 2" before "take 10"."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), entry[0])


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


def _read_known_times(recording: Recording, path: Path) -> None:
    cues = read_cues(path)
    if not cues:
        raise ValueError(f"{path}: holds no lines. Fill it in, or move it away.")
    if not recording.lines:
        return
    try:
        indices = match_lines([cue.text for cue in cues], recording.lines)
    except ValueError as error:
        raise ValueError(f"{path}: {error}. Make it agree with {recording.script}.") from None
    latest_start = 0.0
    for cue in cues:
        time = np.fmin(cue.start, cue.end)
        if time < latest_start:
            raise ValueError(
                f"{path}: {cue.text!r} is timed before an earlier line. Put both files in order."
            )
        # A tenth over is a sloppy time stamp; more is another recording or another unit.
        if recording.duration and time > 1.1 * recording.duration:
            raise ValueError(
                f"{path}: {cue.text!r} is at {time:g} s, but {recording.source} ends at "
                f"{recording.duration:g} s. Give times in seconds, and check any --fps."
            )
        latest_start = np.fmax(latest_start, cue.start)
    recording.known[indices] = [(cue.start, cue.end) for cue in cues]
