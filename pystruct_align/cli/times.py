"""Finding each recording's times: in a file named after it, or in its rows of one table."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..io import PARSERS, Cue, TimesFile, holds_times, recording_name
from .folders import Folder, key, warn_left_out
from .terminal import Problems

TABLE = "alignment.csv"  # the results of all recordings


@dataclass(frozen=True)
class TimesSource:
    path: Path
    name: str  # of the recording
    table: TimesFile | None = None  # parsed once for all its recordings

    def __str__(self) -> str:
        return f"{self.path} ({self.name})" if self.table else str(self.path)

    def cues(self, **options: Any) -> list[Cue]:
        """Takes the options of ``TimesFile.cues``."""
        if self.table:
            return self.table.cues(recording=self.name, **options)
        return TimesFile(self.path).cues(**options)


def find_times(
    place: Path,
    recursive: bool,
    problems: Problems,
    suffix: str = "",
    inputs: Container[Path] = (),
    wanted: Container[str] | None = None,
) -> dict[str, TimesSource]:
    """The times in a folder or a file, by the keys of their recordings' names.

    Of a folder's files, only those count that end in ``suffix``, are not among the resolved ``inputs``
    and, but for a table of several recordings, have one of any ``wanted`` keys.
    """
    if not place.is_dir():
        return _rows_by_recording(place) or {
            key(recording_name(place)): TimesSource(place, recording_name(place))
        }
    folder = Folder(place, recursive)
    paths = [path for path in folder.with_suffix(PARSERS) if path.name.lower().endswith(suffix.lower())]
    paths = _without_other_texts(folder, [path for path in paths if path.resolve() not in inputs])
    if len(paths) > 1 and place / TABLE in paths and _rows_if_readable(place / TABLE):
        paths.remove(place / TABLE)  # it repeats the files beside it
    elif len(paths) == 1:
        rows = _rows_if_readable(paths[0])
        if len(rows) > 1 or (rows and paths[0].name == TABLE):
            return rows
    found = folder.by_key(paths, problems, recording_name, wanted)
    return {name: TimesSource(path, folder.name(path, recording_name)) for name, path in found.items()}


def _rows_by_recording(path: Path) -> dict[str, TimesSource]:
    table = TimesFile(path)
    return {key(name): TimesSource(path, name, table) for name in table.recordings}


def _rows_if_readable(path: Path) -> dict[str, TimesSource]:
    """A damaged file is reported when the recording that it is named after needs it."""
    try:
        return _rows_by_recording(path)
    except ValueError:
        if path.name == TABLE:
            raise
        return {}


def _without_other_texts(folder: Folder, paths: list[Path]) -> list[Path]:
    """A plain NAME.txt is as likely a script or a note. It counts only for want of another file."""
    plain = {path for path in paths if path.suffix.lower() == ".txt" and recording_name(path) == path.stem}
    taken = {key(folder.name(path, recording_name)) for path in paths if path not in plain}
    beaten = {path for path in plain if key(folder.name(path)) in taken}
    timeless = {path for path in plain - beaten if not _may_hold_times(path)}
    warn_left_out(sorted(timeless), "there are no times in it")
    dropped = beaten | timeless
    return [path for path in paths if path not in dropped]


def _may_hold_times(path: Path) -> bool:
    try:
        return holds_times(path)
    except (ValueError, OSError):
        return True  # if a recording has its name, reading it will give the cause
