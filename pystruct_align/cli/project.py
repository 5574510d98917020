"""What ``align`` and ``review`` share: a corpus, its corrections, its method and its results."""

import warnings
from pathlib import Path
from typing import Any

from .. import io
from ..review import Fit, Verdict
from ..streams import NothingToLearnWarning, StreamWarning
from .corpus import Corpus, naming_files
from .corrections import Corrections
from .inputs import Inputs
from .methods import METHODS, method_of
from .outputs import OutputFolder
from .results import Result, ResultFiles
from .terminal import Problems, count, note, warn


class Project:
    """Making one checks all input, takes in the corrections and computes the features."""

    def __init__(
        self,
        output: Path,
        formats: tuple[str, ...],
        save_model: Path | None,
        model: Path | None,
        method: str | None,
        overwrite: bool,
        **options: Any,
    ) -> None:
        inputs = Inputs(**options)
        folder = OutputFolder(output)
        inputs.cache = inputs.cache or folder.workspace / "features"
        problems = Problems()
        saved = None
        with problems.catch():
            saved = io.load_model(model) if model else None
        kind = method_of(saved) if saved else METHODS[method or "aligner"]
        if method and method != kind.name:
            problems.add(f"{model}: was trained with the method {kind.name}, not {method}. Drop --method.")
        self.corpus = Corpus(inputs, problems, saved)
        self.method = kind(self.corpus)
        self.recordings = self.corpus.recordings
        self.files = ResultFiles(folder, formats)
        self.corrections = Corrections(self.corpus, self.files)
        self.save_model = save_model
        self._take_over_output(model, overwrite, problems)

        self._X, _ = self.corpus.streams()

    def align(self, verbose: bool = False) -> Fit:
        """Align with all that is known."""
        Y = [recording.known_frames() for recording in self.recordings]
        with naming_files(self.recordings), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            warnings.filterwarnings("ignore", "No label or word repeats", NothingToLearnWarning)  # see advice
            alignments = self.method.align(self._X, Y, verbose)
        cues = [r.cues(alignment) for r, alignment in zip(self.recordings, alignments, strict=True)]
        distinct = {str(warning.message): warning.message for warning in caught}
        verdicts = [self._verdict(warning) for warning in distinct.values()]
        return Fit(cues, verdicts, self.method.suggestions())

    def results(self, fit: Fit) -> list[Result]:
        return [Result(r, list(cues)) for r, cues in zip(self.recordings, fit.cues, strict=True)]

    def write(self, fit: Fit) -> list[str]:
        """Write the results and any model, and return a message for each file that had to be left."""
        left = self.files.write(self.results(fit))
        if self.save_model:
            self.method.save(self.save_model, self.files.folder)
        return [f"{path}: was edited meanwhile, and is left as it is." for path in left]

    def _take_over_output(self, model: Path | None, overwrite: bool, problems: Problems) -> None:
        """Stop at any problem before a file is written. Then save the edits that were found."""
        folder = self.files.folder
        cautions = Problems()
        edited = self.corrections.read(problems, cautions, take_edits=not overwrite)
        targets = [*self.files.targets(self.recordings), *filter(None, [self.save_model])]
        folder.check(
            targets, [*self.corpus.input_files(), *filter(None, [model])], overwrite, problems, edited
        )
        kept = self.corrections.files.folder
        for target in targets:
            if target.absolute().is_relative_to(kept.absolute()):
                problems.add(f"{target}: {kept} is kept for corrections. Rename the file or its folder.")
        self._check_method(problems)
        problems.stop_if_any()
        self.corrections.keep()

        for caution in cautions.messages:
            warn(caution)
        if n_corrected := sum(self.corrections.files.path(r.name).exists() for r in self.recordings):
            note(f"using the corrections of {count(n_corrected, 'recording')}, from {kept}.")
        if guesses := folder.unedited_results(r.times for r in self.recordings if r.times):
            more = f" (and {len(guesses) - 1:,} more)" if len(guesses) > 1 else ""
            warn(
                f"{guesses[0]}{more} is an unedited result, so --times takes the aligner's own guesses for "
                "the truth. To use only what you change in results, align into their folder without --times."
            )

    def _check_method(self, problems: Problems) -> None:
        self.method.check(problems)

    def _verdict(self, warning: Warning | str) -> Verdict:
        if isinstance(warning, StreamWarning):
            return Verdict(warning.naming(lambda index: str(self.recordings[index].source)), warning.indices)
        return Verdict(str(warning))
