"""Bringing a run's recordings up to date with the saved corrections, and with edits of their results."""

from collections.abc import Container
from dataclasses import replace
from pathlib import Path

from ..aligner import Rules
from ..io import Cue, checksum
from ..review import CorrectionFiles, Edit, Version, agree, find_edits, is_said, overlay, same_lines
from ..streams import StreamError
from .corpus import Corpus
from .discovery import fault_in_times
from .recording import Recording
from .results import ResultFiles
from .terminal import Problems, count, note, warn


class Corrections:
    """:meth:`read` finds and checks, and writes nothing. :meth:`keep` then puts what it found on disk."""

    def __init__(self, corpus: Corpus, results: ResultFiles) -> None:
        self.files = CorrectionFiles(results.folder.path)
        self._corpus = corpus
        self._results = results
        # The others have problems of their own, which end the run.
        self._recordings = {r.name: r for r in corpus.recordings if r.steps and r.edges is not None}
        self._given = {name: recording.steps for name, recording in self._recordings.items()}
        self._unsaved: dict[str, list[Cue]] = {}
        self._taken: dict[Path, tuple[str, dict[str, Edit]]] = {}  # a checksum, and the edits in that file

    def saved(self, recording: Recording) -> list[Cue]:
        return self.files.read(recording.name, recording.lines).cues

    def known(self, recording: Recording, corrections: list[Cue]) -> list[Cue]:
        """The corrections, and whatever the script and --times add."""
        given = self._given[recording.name]
        return overlay(given, corrections) if any(map(is_said, corrections)) else given

    def check(self, recording: Recording, corrections: list[Cue]) -> None:
        """Raise ValueError, with only the cause, if the aligner could not keep to these corrections."""
        corrected = replace(recording, steps=self.known(recording, corrections))
        if fault := fault_in_times(corrected):
            raise ValueError(fault)
        try:
            self._corpus.check_known_times(corrected, Rules(**self._corpus.rules()))
        except StreamError as error:
            raise ValueError(error.cause) from None

    def read(self, problems: Problems, cautions: Problems, take_edits: bool = True) -> set[Path]:
        """Give each recording all that is known of it, and return the result files that were edited."""
        self._unsaved = {}
        self._taken = {}
        for recording in self._recordings.values():
            with problems.catch():
                self._read_saved(recording, cautions)
        edited = self._edited_files() if take_edits else {}
        targets = set(self._results.targets(self._corpus.recordings))
        for path, digest in edited.items():
            with (problems if path in targets else cautions).catch():
                self._take(path, digest, targets)
        return set(edited)

    def keep(self) -> None:
        """Save the corrections first, and only then let the edited files be replaced."""
        for name, corrections in self._unsaved.items():
            # Unlike the page, an editor cannot say which corrections its user has seen.
            if copy := self.files.write(name, corrections, keep_replaced=True):
                note(f"the earlier corrections of {name} are kept in {copy}.")
        for path, (digest, edits) in self._taken.items():
            self.files.set_aside(path)
            version = Version(path, digest, {name: edit.cues for name, edit in edits.items()})
            self._results.history.announce([version])
            self._results.history.confirm([version])
            self._results.folder.adopt(digest)
            changes = [cue for edit in edits.values() for cue in edit.changes.values()]
            n_missing = sum(cue.missing for cue in changes)
            missing = f", {n_missing:,} of them as not happening" if n_missing else ""
            note(f"took {count(len(changes), 'changed line')} from {path}{missing}.")
            if outdated := [edit.written[line].text for edit in edits.values() for line in edit.outdated]:
                warn(
                    f"{path} seems to be saved from an older version, so what you have since set for "
                    f"{count(len(outdated), 'line')} stays, such as for {outdated[0][:80]!r}. "
                    "Load the file again before you edit it."
                )

    def _read_saved(self, recording: Recording, cautions: Problems) -> None:
        path = self.files.path(recording.name)
        corrections, orphans, is_outdated = self.files.read(recording.name, recording.lines)
        if any(map(is_said, corrections)):
            try:
                self.check(recording, corrections)
            except ValueError as error:
                raise ValueError(f"{path}: {error}") from None
        recording.steps = self.known(recording, corrections)
        if orphans:
            cautions.add(
                f"{path}: the script no longer has {count(len(orphans), 'corrected line')}, such as "
                f"{orphans[0].text[:80]!r}. Such corrections are kept, but not used."
            )
        elif is_outdated:
            self._unsaved[recording.name] = corrections  # so that --times can go on reading it

    def _edited_files(self) -> dict[Path, str]:
        self._results.folder.refresh()
        written = self._results.history.checksums()
        present = {path: checksum(path) for path in written if path.is_file()}
        edited = {path: digest for path, digest in present.items() if digest != written[path]}
        # A folder may also hold the results of other runs' recordings.
        return {
            path: digest
            for path, digest in edited.items()
            if self._results.history.contents(path)[0].keys() & self._recordings.keys()
        }

    def _take(self, path: Path, digest: str, targets: Container[Path]) -> None:
        try:
            edits = find_edits(path, self._results.history.contents(path))
            found = {name: self._with_edit(name, edit) for name, edit in edits.items() if edit.changes}
        except ValueError as error:
            cause = str(error).removeprefix(f"{path}: ").rstrip(".")
            if path not in targets:
                raise ValueError(f"{path}: its edits cannot be taken in ({cause}).") from None
            raise ValueError(
                f"{path}: would be replaced, but its edits cannot be taken in ({cause}). "
                "Undo that edit, or pass --overwrite to drop them all."
            ) from None
        self._taken[path] = digest, edits
        self._unsaved |= found
        for name, corrections in found.items():
            self._recordings[name].steps = self.known(self._recordings[name], corrections)

    def _with_edit(self, name: str, edit: Edit) -> list[Cue]:
        if name not in self._recordings:
            raise ValueError(f"{name!r} is not among this run's recordings")
        recording = self._recordings[name]
        places = same_lines([cue.text for cue in edit.written], recording.lines)
        corrections = list(self._unsaved.get(name) or self.saved(recording))
        for line, cue in edit.changes.items():
            if line not in places:
                raise ValueError(f"the script no longer has {cue.text[:80]!r}")
            self._check_agrees(name, line, cue)
            corrections[places[line]] = cue._replace(text=corrections[places[line]].text)
        self.check(recording, corrections)
        return corrections

    def _check_agrees(self, name: str, line: int, cue: Cue) -> None:
        for path, (_, edits) in self._taken.items():
            other = edits[name].changes.get(line, cue) if name in edits else cue
            if not agree(other, cue):
                raise ValueError(f"{path} changes {cue.text[:80]!r} in another way")
