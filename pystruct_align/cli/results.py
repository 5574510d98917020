"""Which files a run writes, and what goes into each."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..io import FORMATS, Cue, chapter_fault, format_cues, format_page, format_table
from .outputs import OutputFolder
from .recording import Recording
from .terminal import warn
from .times import TABLE


class Result(NamedTuple):
    recording: Recording
    cues: list[Cue]


class ResultFiles:
    """A file for each recording in each format, the table of all of them if asked for, and the page."""

    def __init__(self, folder: OutputFolder, formats: Sequence[str]) -> None:
        self.folder = folder
        self.formats = [name for name in FORMATS if name in formats]
        self.table = folder.path / TABLE if "table" in formats else None
        self.page = folder.path / "alignment.html"

    def targets(self, recordings: Sequence[Recording]) -> list[Path]:
        own = [self._path(recording.name, format) for recording in recordings for format in self.formats]
        return [*own, *filter(None, [self.table]), self.page]

    def patterns(self, recordings: Sequence[Recording]) -> str:
        """Where the results are, as one would type it."""
        name = "**/*" if any("/" in recording.name for recording in recordings) else "*"
        paths = [self._path(name, format) for format in self.formats]
        return ", ".join(map(str, [*paths, *filter(None, [self.table])]))

    def write(self, results: Sequence[Result]) -> None:
        for recording, cues in results:
            for format in self.formats:
                text = format_cues(cues, format, recording.edges[-1], recording.video)
                self.folder.write(self._path(recording.name, format), text)
        if self.table:
            self.folder.write(self.table, format_table({recording.name: cues for recording, cues in results}))
        sections = [(r.name, r.video, r.duration, cues, r.start) for r, cues in results]
        self.folder.write(self.page, format_page(sections, self.folder.path))
        if "chapters" in self.formats:
            self._warn_of_unfit_chapters(results)

    def _path(self, name: str, format: str) -> Path:
        return self.folder.path / f"{name}{FORMATS[format].suffix}"

    def _warn_of_unfit_chapters(self, results: Sequence[Result]) -> None:
        names = defaultdict(list)
        for recording, cues in results:
            if fault := chapter_fault(cues, recording.duration):
                names[fault].append(recording.name)
        for fault, (first, *others) in names.items():
            more = f" and {len(others):,} more" if others else ""
            warn(f"{fault}, so edit {self._path(first, 'chapters')}{more} before pasting.")
