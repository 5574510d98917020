"""From a folder to the estimators' ``X`` and ``Y``: every quick check first, then the long work."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from math import ceil, floor, isclose
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..aligner import Rules, check_feasible
from ..features import Features, Pretrained, RecordingTransformer, text_transformer
from ..io import SavedModel, checksum, wording
from ..shards import executor
from ..streams import StreamError, StreamWarning, check_streams
from .arrays import check_arrays
from .discovery import Scripts, find_recordings
from .features import choose_features
from .inputs import Inputs
from .recording import Recording
from .scripts import are_symbols, check_is_not_per_frame, have_their_like
from .terminal import Problems, count, note, warn


class Corpus:
    """The recordings of a folder, with the transformers that describe them.

    ``recordings`` have a script. Only where ``scripts`` are not required may there be ``unscripted`` ones.
    """

    def __init__(
        self,
        inputs: Inputs,
        problems: Problems,
        model: SavedModel | None = None,
        scripts: Scripts = "required",
    ) -> None:
        """Read and check all that is quick to, and add what is wrong to ``problems``."""
        self.inputs = inputs
        self.model = model
        self._all = find_recordings(
            inputs.path,
            inputs.fps,
            inputs.script,
            inputs.times,
            problems,
            tier=inputs.tier,
            recursive=inputs.recursive,
            scripts=scripts,
            n_jobs=inputs.jobs,
        )
        self.recordings = [r for r in self._all if r.script or scripts == "required"]
        self.unscripted = [r for r in self._all if not r.script and scripts != "required"]
        self.scripts = [[wording(line) for line in recording.lines] for recording in self.recordings]
        self.background: Any = model.aligner.background if model else inputs.background or "optional"
        self.text: Any = model.text if model else None
        self.features: RecordingTransformer | None = None  # stays None for arrays
        with problems.catch():
            self._choose_text()
        with problems.catch():
            self.features = choose_features(inputs, self._all, model)
            self._note_unused_device()
        if inputs.scheduler:
            with problems.catch(), executor(scheduler=inputs.scheduler):
                pass
        unfit = set(check_arrays(self._all, model.aligner.n_features_in_ if model else None, problems))
        for recording in self._all:
            if recording not in unfit:
                with problems.catch():
                    self._check(recording)

    @property
    def frame_rate(self) -> float:
        return float(1 / self.features.step if self.features else self.inputs.fps or 1)

    @property
    def lines(self) -> list[str]:
        """The lines of all scripts, as the text features see them."""
        return [line for script in self.scripts for line in script]

    def input_files(self) -> list[Path]:
        return [path for r in self._all for path in (r.source, r.video, r.script, r.times) if path]

    def rules(self) -> dict[str, Any]:
        """The aligner's parameters that say what a result may look like, with durations in whole frames."""
        shortest = self.inputs.min_duration
        longest = self.inputs.max_duration
        shortest = shortest and ceil(shortest * self.frame_rate * (1 - 1e-9))
        longest = longest and floor(longest * self.frame_rate * (1 + 1e-9))
        if longest is not None and longest < (shortest or 1):
            raise ValueError(
                f"No whole number of frames, of {1 / self.frame_rate:g} s each, keeps to --min-duration "
                "and --max-duration. Widen them."
            )
        return {"min_duration": shortest, "max_duration": longest, "allow_missing": self.inputs.allow_missing}

    def streams(self) -> tuple[list[Any], list[Any]]:
        """Compute the features, fitting the transformers unless a model gave them."""
        trained_rate = self.model and self.model.frame_rate
        if trained_rate and not isclose(trained_rate, self.frame_rate, rel_tol=0.05):
            warn(f"the model learned durations at {trained_rate:g} frames a second, not {self.frame_rate:g}.")
        items = self.scripts
        if self.text and items:
            with naming_files(self.recordings):
                items = (self.text if self.model else self.text.fit(items)).transform(items)
        originals = _originals(self._all)
        if self.features:
            self._extract(self.features, list(dict.fromkeys(originals)))
        for recording, original in zip(self._all, originals, strict=True):
            recording.frames = original.frames
            recording.edges = original.edges
        X = [(recording.frames, script) for recording, script in zip(self.recordings, items, strict=True)]
        return X, [recording.known_frames() for recording in self.recordings]

    def evidence(self) -> list[Any] | None:
        """After :meth:`streams`: scores of frames against lines, from features that read or from outlines."""
        scores = self._scores
        # An outline places every line, and a saved model knows more than it.
        if self.model or self.inputs.allow_missing or not self._teaches_little(is_read=scores is not None):
            return scores
        pairs = zip(self.recordings, scores or [None] * len(self.recordings), strict=True)
        return [recording.outlined(own, gaps=self.background != "none") for recording, own in pairs]

    @cached_property
    def _scores(self) -> list[Any] | None:
        found = [Features(recording.frames, recording.edges) for recording in self.recordings]
        return self.features.evidence(found, self.scripts) if self.features else None

    def _teaches_little(self, is_read: bool) -> bool:
        """Shared words teach little within one recording, or beside a model that reads."""
        by_words = self.text is not None and len(self.recordings) > 1 and not is_read
        return have_their_like(self.lines, by_words).mean() < 0.5

    def _extract(self, transformer: RecordingTransformer, recordings: list[Recording]) -> None:
        transformer.check_installed()  # Only now, since it may be a long download.
        paths = [recording.source for recording in recordings]
        seconds = sum(recording.duration for recording in recordings)
        layout = f"Reading {recordings[0].kind.noun}s " + "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        with (
            executor(self.inputs.jobs, self.inputs.scheduler) as pool,
            tqdm(total=seconds, bar_format=layout, disable=None, leave=False) as bar,
        ):
            if not self.model:
                transformer.fit(paths, executor=pool)
            found = transformer.transform(paths, pool, lambda done: bar.update(min(done, seconds - bar.n)))
        for recording, features in zip(recordings, found, strict=True):
            recording.frames = features.frames
            recording.edges = features.edges.round(6)

    def _choose_text(self) -> None:
        if not self.model and self.inputs.text is None and are_symbols(self.lines):
            note("the lines look like symbols, so each is a label. --text words reads them as words.")
        elif not self.model and self.inputs.text != "labels":
            self.text = text_transformer(self.inputs.text or "words")
        if isinstance(self.text, Pretrained):
            self.text.set_params(device=self.inputs.device)
        if self.text:
            self.text.check_installed()

    def _note_unused_device(self) -> None:
        is_used = isinstance(self.text, Pretrained) or isinstance(self.features, Pretrained)
        if self.inputs.device != "cpu" and not is_used:
            note(f"--device {self.inputs.device} has no effect, since only model:NAME features run there.")

    def _check(self, recording: Recording) -> None:
        """Raise now what the estimators would raise after the long work."""
        if not recording.duration or (recording.kind.features and not self.features):
            return
        if self.features:
            self.features.check(recording.source)
        if not recording.steps:
            return
        if self.features:
            # An estimate, until the features are there.
            n_rows = max(1, round(recording.duration * self.frame_rate))
            recording.edges = np.linspace(recording.start, recording.end, n_rows + 1)
        n_frames = len(recording.edges) - 1
        n_lines = len(recording.lines)
        if not any(step.times for step in recording.steps):
            check_is_not_per_frame(recording.lines, n_frames, recording.script)
        if n_lines > n_frames:
            raise ValueError(
                f"{recording.script}: has {n_lines} lines, but {recording.source} has only "
                f"{count(n_frames, 'frame')}, and each line needs one. Shorten the script, or "
                + ("lower --step." if self.features else "save a row for each frame, transposing if need be.")
            )
        rules = Rules(**self.rules())
        with naming_files([recording]):
            self.check_known_times(recording, rules)

    def check_known_times(self, recording: Recording, rules: Rules) -> None:
        """Raise a StreamError unless some result keeps to the recording's known times and to the rules."""
        x = (np.empty((len(recording.edges) - 1, 1)), recording.lines)
        streams = check_streams(
            [x], [recording.known_frames()], background=self.background, scan=False, may_lack_lines=True
        )
        check_feasible(streams, rules)


def _originals(recordings: list[Recording]) -> list[Recording]:
    """For each recording the first with the same content: copies are one recording with several scripts."""
    sizes = [recording.source.stat().st_size for recording in recordings]
    repeats = Counter(sizes)
    first: dict[int | str, Recording] = {}
    return [
        first.setdefault(checksum(recording.source) if repeats[size] > 1 else size, recording)
        for recording, size in zip(recordings, sizes, strict=True)
    ]


@contextmanager
def naming_files(recordings: list[Recording]) -> Iterator[None]:
    """Where the library names a stream by its position, name the file."""
    show = warnings.showwarning

    def show_named(message: Any, *arguments: Any, **options: Any) -> None:
        if isinstance(message, StreamWarning):
            message = message.naming(lambda index: str(recordings[index].source))
        show(message, *arguments, **options)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_named
            yield
    except StreamError as error:
        raise ValueError(f"{recordings[error.index].source}: {error.cause}") from None
    except ValueError as error:
        raise ValueError(f"{recordings[0].source}: {error}" if len(recordings) == 1 else error) from None
