"""What ``align`` and ``review`` share: a corpus, its corrections, its aligner and its results."""

import sys
import warnings
from math import isclose
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .. import io
from ..aligner import Aligner, Alignment
from ..review import Fit, Verdict
from ..streams import NothingToLearnWarning, StreamWarning
from .corpus import Corpus, naming_files
from .corrections import Corrections
from .inputs import Inputs
from .outputs import OutputFolder
from .results import Result, ResultFiles
from .terminal import Problems, count, note, warn

_SUGGESTED = 30


class Project:
    """Making one checks all input, takes in the corrections and computes the features."""

    def __init__(
        self,
        output: Path,
        formats: tuple[str, ...],
        save_model: Path | None,
        model: Path | None,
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
        self.corpus = Corpus(inputs, problems, saved)
        self.recordings = self.corpus.recordings
        self.files = ResultFiles(folder, formats)
        self.corrections = Corrections(self.corpus, self.files)
        self.save_model = save_model
        self._take_over_output(model, overwrite, problems)

        rate = self.corpus.frame_rate
        if saved and saved.frame_rate and not isclose(saved.frame_rate, rate, rel_tol=0.05):
            warn(f"{model} learned durations at {saved.frame_rate:g} frames a second, not {rate:g}.")
        self._X, _ = self.corpus.streams()
        self._aligner = saved.aligner if saved else Aligner(background=self.corpus.background)
        self._aligner.set_params(n_jobs=inputs.jobs, scheduler=inputs.scheduler, **self.corpus.rules())
        self._is_warm = False

    def align(self, verbose: bool = False) -> Fit:
        """Align with all that is known. After the first time, the aligner goes on from where it was."""
        self._aligner.set_params(verbose=verbose and sys.stderr.isatty())
        with naming_files(self.recordings), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            warnings.filterwarnings("ignore", "No label or word repeats", NothingToLearnWarning)  # see advice
            alignments = self._alignments()
        cues = [r.cues(alignment) for r, alignment in zip(self.recordings, alignments, strict=True)]
        distinct = {str(warning.message): warning.message for warning in caught}
        verdicts = [self._verdict(warning) for warning in distinct.values()]
        suggestions = [] if self.corpus.model else self._aligner.suggest(_SUGGESTED)
        return Fit(cues, verdicts, suggestions)

    def results(self, fit: Fit) -> list[Result]:
        return [Result(r, list(cues)) for r, cues in zip(self.recordings, fit.cues, strict=True)]

    def write(self, fit: Fit) -> list[str]:
        """Write the results and any model, and return a message for each file that had to be left."""
        left = self.files.write(self.results(fit))
        if self.save_model:
            corpus = self.corpus
            self.save_model.parent.mkdir(parents=True, exist_ok=True)
            io.save_model(
                self.save_model,
                self._aligner,
                text=corpus.text,
                video=corpus.features,
                frame_rate=corpus.frame_rate,
            )
            self.files.folder.adopt(io.checksum(self.save_model))
        return [f"{path}: was edited meanwhile, and is left as it is." for path in left]

    def make_playable(self, verbose: bool = False) -> None:
        """Make the copies that the page needs of what browsers cannot play."""
        playables = filter(None, map(self.files.playable, self.recordings))
        wanting = [playable for playable in playables if not playable.path.exists()]
        is_hidden = None if verbose and wanting else True
        for playable in tqdm(wanting, "Making playable copies", disable=is_hidden, leave=False):
            try:
                playable.make()
            except (ValueError, OSError) as error:
                warn(f"the page cannot play {playable.source}. {error}")

    def _take_over_output(self, model: Path | None, overwrite: bool, problems: Problems) -> None:
        """Stop at any problem before a file is written. Then save the edits that were found."""
        folder = self.files.folder
        cautions = Problems()
        edited = self.corrections.read(problems, cautions, take_edits=not overwrite)
        targets = [*self.files.targets(self.recordings), *filter(None, [self.save_model])]
        read = [model] + [path for r in self.recordings for path in (r.source, r.video, r.script, r.times)]
        folder.check(targets, filter(None, read), overwrite, problems, edited)
        kept = self.corrections.files.folder
        for target in targets:
            if target.absolute().is_relative_to(kept.absolute()):
                problems.add(f"{target}: {kept} is kept for corrections. Rename the file or its folder.")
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

    def _alignments(self) -> list[Alignment]:
        Y = [recording.known_frames() for recording in self.recordings]
        evidence = self.corpus.evidence()  # An outline keeps to the known times, so it changes with them.
        if self.corpus.model:
            return self._aligner.align(self._X, Y, evidence)
        fit = self._aligner.refit if self._is_warm else self._aligner.fit
        fit(self._X, Y, evidence)
        self._is_warm = True
        return self._aligner.alignments_

    def _verdict(self, warning: Warning | str) -> Verdict:
        if isinstance(warning, StreamWarning):
            return Verdict(warning.naming(lambda index: str(self.recordings[index].source)), warning.indices)
        return Verdict(str(warning))
