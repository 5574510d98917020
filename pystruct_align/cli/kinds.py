"""The kinds of recording that the command takes, and which files of a folder are meant."""

from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from ..features import LogStatistics, RecordingTransformer, SoundSpectra, VideoTransformer
from ..io import PARSERS, is_table_of_times
from .folders import Folder, key, natural_order, warn_left_out
from .terminal import Problems, warn


class Kind(NamedTuple):
    noun: str
    suffixes: list[str]
    features: type[RecordingTransformer] | None


_VIDEOS = ".3gp .asf .avi .dv .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv"
_SOUNDS = (
    ".3ga .aac .ac3 .aif .aifc .aiff .amr .ape .au .bwf .caf .dsf .dts .eac3 .flac .gsm .m4a .m4b .mka .mp2 "
    ".mp3 .mpc .oga .ogg .opus .ra .rf64 .shn .snd .sph .spx .tak .tta .voc .w64 .wav .wave .weba .wma .wv"
)
ARRAY = Kind(".npy file", [".npy"], None)
VIDEO = Kind("video", _VIDEOS.split(), VideoTransformer)
SOUND = Kind("sound file", _SOUNDS.split(), SoundSpectra)
LOG = Kind("log", [".csv", ".tsv"], LogStatistics)
KINDS = (VIDEO, SOUND, ARRAY, LOG)


class Source(NamedTuple):
    path: Path
    kind: Kind
    media: Path | None  # the video or the sound to play


def find_sources(
    folder: Folder, only: Path | None, fps: Fraction | None, problems: Problems
) -> dict[str, Source]:
    """The recordings of a folder, or ``only`` one of its files, by the keys of their names."""
    files = {kind.noun: folder.with_suffix(kind.suffixes) for kind in KINDS}
    if only:
        kind = _kind_of(only)
        paths = [only]
    else:
        files[LOG.noun] = _logs(folder, files)
        kind = _meant_kind(folder, files, fps)
        paths = files[kind.noun]
        _account_for_others(folder, files, kind, problems)
    found = folder.by_key(paths, problems)
    if fps and kind in (VIDEO, SOUND):
        warn(f"--fps is not used: {kind.noun}s carry their own times.")
    if kind is ARRAY and not fps:
        problems.add(_needs_fps(paths[0]))
    media = folder.by_key(files[SOUND.noun], Problems()) | folder.by_key(files[VIDEO.noun], Problems())
    if kind in (VIDEO, SOUND):
        media = found
    return {name: Source(found[name], kind, media.get(name)) for name in sorted(found, key=natural_order)}


def _kind_of(path: Path) -> Kind:
    suffix = path.suffix.lower()
    if suffix in PARSERS and (suffix not in LOG.suffixes or is_table_of_times(path)):
        raise ValueError(
            f"{path}: holds a script or times, and no recording. Name a video, a sound file, a .npy file or "
            "a sensor log (.csv or .tsv), and give this with --script or --times."
        )
    # FFmpeg knows more kinds of sound than any list.
    return next((kind for kind in KINDS if suffix in kind.suffixes), SOUND)


def _logs(folder: Folder, files: dict[str, list[Path]]) -> list[Path]:
    """A table that is named after another recording belongs to that one, whatever is in it."""
    taken = {key(folder.name(path)) for kind in (VIDEO, SOUND, ARRAY) for path in files[kind.noun]}
    tables = [path for path in files[LOG.noun] if key(folder.name(path)) not in taken]
    return [path for path in tables if not is_table_of_times(path)]


def _meant_kind(folder: Folder, files: dict[str, list[Path]], fps: Fraction | None) -> Kind:
    # With several kinds at hand, --fps says that the arrays are meant.
    for kind in (ARRAY, *KINDS) if fps else KINDS:
        if files[kind.noun]:
            return kind
    suffixes = {suffix for kind in KINDS for suffix in kind.suffixes}
    below = [child for child in folder.path.glob("*/*") if child.suffix.lower() in suffixes]
    cure = "Pass --recursive to search its subfolders." if below else "Name the folder that holds them."
    raise ValueError(f"{folder.path}: no videos, sound files, sensor logs or .npy files here. {cure}")


def _account_for_others(
    folder: Folder, files: dict[str, list[Path]], meant: Kind, problems: Problems
) -> None:
    """Say what becomes of files of other kinds that look like recordings of their own."""
    names = {key(folder.name(path)) for path in files[meant.noun]}
    scripted = {key(folder.name(path)) for path in folder.with_suffix({".txt"})}
    for kind in KINDS:
        others = [path for path in files[kind.noun] if key(folder.name(path)) not in names]
        if meant is ARRAY and kind is VIDEO:
            for path in others:
                problems.add(f"{path}: has no .npy file, unlike the others. Add one, or move it away.")
        elif kind is ARRAY and others:
            problems.add(_needs_fps(others[0]))
        else:
            with_script = [path for path in others if key(folder.name(path)) in scripted]
            warn_left_out(with_script, f"a run takes one kind of recording, and here are {meant.noun}s")


def _needs_fps(path: Path) -> str:
    return f"{path}: .npy files need --fps, their rows a second, such as --fps 25."
