"""The methods that ``align`` can run, behind one interface."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..aligner import Aligner, Alignment
from ..clustering import DiscriminativeClustering
from ..extras import require
from ..features import ImageTextModel
from ..io import SavedModel, checksum, save_model
from ..model import TrainedOrderedModel
from ..streams import StreamError, check_streams, to_assignment, to_spans
from .corpus import Corpus
from .outputs import OutputFolder
from .terminal import Problems, count, note

_SUGGESTED = 30


class Method:
    """Trains an estimator on a corpus, unless that has a saved model, and aligns the corpus with it."""

    name: ClassVar[str]
    kind: ClassVar[type]

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.estimator: Any = corpus.model.aligner if corpus.model else None

    def check(self, problems: Problems) -> None:
        """Add what would stop this method. The recordings have their known times, but no features yet."""
        inputs = self.corpus.inputs
        for option in ("min_duration", "max_duration", "allow_missing"):
            if getattr(inputs, option):
                flag = option.replace("_", "-")
                problems.add(f"--{flag} works only with the method aligner, not with {self.name}. Drop it.")
        if isinstance(self.corpus.features, ImageTextModel):
            note(f"{self.name} uses only the pictures' features. The aligner also reads the script.")

    def align(self, X: list[Any], Y: list[Any], verbose: bool) -> list[Alignment]:
        """Without a confidence, unless a subclass has one."""
        assignments = self._assignments(X, Y, verbose)
        alignments = []
        for y, script in zip(assignments, self.corpus.scripts, strict=True):
            start, stop = to_spans(y, len(script)).T
            alignments.append(Alignment(y, start, stop, np.full(len(script), np.nan)))
        return alignments

    def suggestions(self) -> list[tuple[int, int]]:
        return []

    def save(self, path: Path, results: OutputFolder) -> None:
        """Write the model, which a later run into the same results may replace."""
        corpus = self.corpus
        path.parent.mkdir(parents=True, exist_ok=True)
        save_model(
            path,
            self.estimator,
            text=corpus.text,
            video=corpus.features,
            frame_rate=corpus.frame_rate,
            lines=corpus.lines,
        )
        results.adopt(checksum(path))

    def _assignments(self, X: list[Any], Y: list[Any], verbose: bool) -> list[np.ndarray]:
        raise NotImplementedError

    def _machine(self, verbose: bool) -> dict[str, Any]:
        inputs = self.corpus.inputs
        return {
            "n_jobs": inputs.jobs,
            "scheduler": inputs.scheduler,
            "verbose": verbose and sys.stderr.isatty(),
        }


class AlignerMethod(Method):
    name = "aligner"
    kind = Aligner

    def check(self, problems: Problems) -> None:
        """It takes all that the corpus does."""

    def align(self, X: list[Any], Y: list[Any], verbose: bool) -> list[Alignment]:
        """After the first time, the aligner goes on from where it was."""
        aligner = self.prepared(verbose)
        evidence = self.corpus.evidence()  # An outline keeps to the known times, so it changes with them.
        if self.corpus.model:
            return aligner.align(X, Y, evidence)
        fit = aligner.refit if hasattr(aligner, "alignments_") else aligner.fit
        return fit(X, Y, evidence).alignments_

    def prepared(self, verbose: bool) -> Aligner:
        """The aligner, set for this run."""
        self.estimator = self.estimator or Aligner(background=self.corpus.background)
        return self.estimator.set_params(**self._machine(verbose), **self.corpus.rules())

    def suggestions(self) -> list[tuple[int, int]]:
        return [] if self.corpus.model else self.estimator.suggest(_SUGGESTED)


class ClusteringMethod(Method):
    name = "clustering"
    kind = DiscriminativeClustering

    def _assignments(self, X: list[Any], Y: list[Any], verbose: bool) -> list[np.ndarray]:
        if self.corpus.model:
            # In Python, a model may have been told to take times as mere bounds. Here they are kept.
            return self.estimator.set_params(**self._machine(verbose), supervision="fixed").predict(X, Y)
        self.estimator = DiscriminativeClustering(background=self.corpus.background, **self._machine(verbose))
        return self.estimator.fit(X, Y).labels_


class OrderedMethod(Method):
    name = "ordered-model"
    kind = TrainedOrderedModel

    def check(self, problems: Problems) -> None:
        super().check(problems)
        if self.corpus.model:
            return
        with problems.catch():
            require("pystruct.learners", "pystruct")
        if not any(step.times for recording in self.corpus.recordings for step in recording.steps):
            problems.add(
                f"{self.corpus.inputs.path}: no line has a known time, and the ordered model learns only "
                "from timed recordings. Give some with --times, or choose --method aligner or clustering."
            )

    def _assignments(self, X: list[Any], Y: list[Any], verbose: bool) -> list[np.ndarray]:
        self.estimator = self.estimator or self._train(X, Y, verbose)
        return self.estimator.predict(X, Y)

    def _train(self, X: list[Any], Y: list[Any], verbose: bool) -> TrainedOrderedModel:
        from ..comparison import train_ordered_model  # Slow to import, and most runs never come here.

        background = self.corpus.background
        streams = check_streams(X, Y, background=background, scan=False, may_lack_lines=True)
        timed = [stream for stream in streams if stream.times is not None]
        note(f"training the ordered model on {count(len(timed), 'recording')} with known times.")
        if n_partly := sum(not stream.fully_timed for stream in timed):
            # This is where the latent learners start too. Their further rounds would gain nothing.
            note(f"the aligner first fills in the unknown times of {count(n_partly, 'recording')}.")
            found = Aligner(background=background, **self._machine(verbose)).fit(X, Y).labels_
            timed = [replace(s, times=to_spans(found[s.index], s.places[-1] + 1)[s.places]) for s in timed]
        try:
            learner = train_ordered_model(
                [(stream.source, stream.items) for stream in timed],
                [to_assignment(np.asarray(stream.times), stream.n_frames) for stream in timed],
                background,
            )
        except StreamError as error:
            raise StreamError(timed[error.index].index, error.cause) from None
        return TrainedOrderedModel.of(learner)


METHODS = {method.name: method for method in (AlignerMethod, ClusteringMethod, OrderedMethod)}


def method_of(model: SavedModel) -> type[Method]:
    return next(method for method in METHODS.values() if isinstance(model.aligner, method.kind))
