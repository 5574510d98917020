"""Which files a run writes, and what goes into each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import sha256
from math import isnan
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from ..io import FORMATS, Cue, chapter_fault, format_cues, format_page, format_table
from ..review import Content, History, Playable, Version
from .outputs import OutputFolder
from .recording import Recording
from .terminal import warn
from .times import TABLE


class Result(NamedTuple):
    recording: Recording
    cues: list[Cue]

    def with_known_marked(self) -> list[Cue]:
        """The history tells known lines by a confidence of 1, also where the method gives none."""
        return [
            cue._replace(confidence=1.0) if isnan(cue.confidence) and (step.timed or step.missing) else cue
            for cue, step in zip(self.cues, self.recording.steps, strict=True)
        ]


class ResultFiles:
    """A file for each recording in each format, the table of all of them if asked for, and the page."""

    def __init__(self, folder: OutputFolder, formats: Sequence[str]) -> None:
        """Without ``formats``, those that the folder holds already."""
        self.folder = folder
        self.history = History(folder.workspace / "history.sqlite", folder.path)
        self._playables: dict[Path, Playable] = {}
        formats = formats or self._earlier_formats() or ["srt"]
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

    def playable(self, recording: Recording) -> Playable | None:
        if not recording.video:
            return None
        playable = Playable(recording.video, self.folder.workspace / "playable")
        return self._playables.setdefault(recording.video, playable)

    def make_playable(self, recordings: Sequence[Recording], verbose: bool = False) -> None:
        """Make the copies that the page needs of what browsers cannot play."""
        playables = filter(None, map(self.playable, recordings))
        wanting = [playable for playable in playables if not playable.path.exists()]
        is_hidden = None if verbose and wanting else True
        for playable in tqdm(wanting, "Making playable copies", disable=is_hidden, leave=False):
            try:
                playable.make()
            except (ValueError, OSError) as error:
                warn(f"the page cannot play {playable.source}. {error}")

    def write(self, results: Sequence[Result]) -> list[Path]:
        """Return the files that were left as they are, because the user has edited them meanwhile."""
        files = {}
        versions = []
        for path, text, content in self._texts(results):
            files[path] = _encode(text)
            versions.append(Version(path, sha256(files[path]).hexdigest(), content))
        files[self.page] = _encode(self._page(results))
        self.history.announce(versions)
        written = set()
        try:
            for path, data in files.items():
                if self.folder.write(path, data):
                    written.add(path)
        finally:
            self.history.confirm([version for version in versions if version.path in written])
        return [path for path in files if path not in written]

    def _texts(self, results: Sequence[Result]) -> Iterator[tuple[Path, str, Content]]:
        marked = {result.recording.name: result.with_known_marked() for result in results}
        for recording, cues in results:
            for format in self.formats:
                text = format_cues(cues, format, recording.edges[-1], recording.video)
                yield self._path(recording.name, format), text, {recording.name: marked[recording.name]}
        if self.table:
            yield self.table, format_table({recording.name: cues for recording, cues in results}), marked

    def _page(self, results: Sequence[Result]) -> str:
        sections = []
        for recording, cues in results:
            playable = self.playable(recording)
            media = playable.path if playable else None
            sections.append((recording.name, media, recording.duration, cues, recording.start))
        return format_page(sections, self.folder.path)

    def _earlier_formats(self) -> list[str]:
        paths = [path for path in self.history.checksums() if path.exists()]
        table = self.folder.path / TABLE
        names = [path.name for path in paths if path != table]
        formats = [name for name, own in FORMATS.items() if any(n.endswith(own.suffix) for n in names)]
        return formats + ["table"] * (table in paths)

    def _path(self, name: str, format: str) -> Path:
        return self.folder.path / f"{name}{FORMATS[format].suffix}"

    def warn_of_unfit_chapters(self, results: Sequence[Result]) -> None:
        if "chapters" not in self.formats:
            return
        names = defaultdict(list)
        for recording, cues in results:
            if fault := chapter_fault(cues, recording.duration):
                names[fault].append(recording.name)
        for fault, (first, *others) in names.items():
            more = f" and {len(others):,} more" if others else ""
            warn(f"{fault}, so edit {self._path(first, 'chapters')}{more} before pasting.")


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")  # only a file's name can be invalid Unicode
