"""The estimator that users call."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from ..metrics import jaccard_scorer
from ..oracle import Background
from ..shards import open_shards
from ..streams import (
    NothingToLearnWarning,
    Stream,
    StreamError,
    check_memory,
    check_streams,
    with_evidence,
)
from . import advice, transcription
from .config import Config
from .decoding import Ensemble, decode_shard
from .fitting import Fit
from .grammar import Grammar
from .grid import Reader, known_shares
from .hints import hint_weight
from .items import Classes
from .paths import Paths, Rules
from .report import find_mismatches, report
from .results import Alignment
from .state import read, write

MAX_ITEMS = 20_000
_POSITIVE = Interval(Real, 0, 1e15, closed="neither")


class Aligner(BaseEstimator):
    """Find when each item of a script happens, with few or no time stamps and no tuning.

    The model is a hidden semi-Markov model: a frame is Gaussian around a linear map of its item's
    vector, and durations are log-normal. It is trained from many starts, the paper's relaxation among
    them, and a judge that needs no time stamps chooses among the answers.

    Parameters
    ----------
    background : {"optional", "required", "none"}
        Whether the gaps before, between and after the items may, must or cannot hold frames.
    allow_missing : bool
        Report a line that does not happen as missing, and do not force it in.
    min_duration, max_duration : float, optional
        Limits on the length of every item, in frames. An item whose start and stop are both known
        is exempt.
    ridge : float
        Shrinks the map. It counts as that many items of each label that look like the average item.
    supervised_weight : float
        The paper's κ: a timed line weighs κ² times as much as an untimed one. Where few lines are
        timed, they weigh more still, so that they are not outvoted.
    n_jobs : int, optional
        Threads; by default one per core. The result does not depend on it.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run on in place of threads.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    alignments_ : list of Alignment
        What :meth:`align` gives for the training streams and their time stamps.
    labels_ : list of integer arrays of shape (n_frames,)
        Their assignments.
    n_features_in_ : int

    Examples
    --------
    >>> from pystruct_align.datasets import make_digit_strips
    >>> X, Y = make_digit_strips()
    >>> aligner = Aligner().fit(X)
    >>> aligner.score(X, Y) > 0.6
    True
    >>> first = aligner.align(X)[0]
    >>> len(first.start) == len(first.confidence) == len(X[0][1])
    True
    """

    _config: ClassVar[Config] = Config()
    _parameter_constraints: ClassVar[dict] = {
        "min_duration": [_POSITIVE, None],
        "max_duration": [_POSITIVE, None],
        "ridge": [_POSITIVE],
        "supervised_weight": [_POSITIVE],
    }

    def __init__(
        self,
        *,
        background: Background = "optional",
        allow_missing: bool = False,
        min_duration: float | None = None,
        max_duration: float | None = None,
        ridge: float = 0.5,
        supervised_weight: float = 1.4,
        n_jobs: int | None = None,
        scheduler: Any = None,
        verbose: bool = False,
    ) -> None:
        self.background = background
        self.allow_missing = allow_missing
        self.min_duration = min_duration
        self.max_duration = max_duration
        self.ridge = ridge
        self.supervised_weight = supervised_weight
        self.n_jobs = n_jobs
        self.scheduler = scheduler
        self.verbose = verbose

    def fit(
        self, X: Sequence[Any], Y: Sequence[Any] | None = None, evidence: Sequence[Any] | None = None
    ) -> "Aligner":
        """Learn from the streams, and align them.

        Parameters
        ----------
        X : list of (frames, items)
            ``frames`` is (n_frames, n_features). ``items`` is a sequence of labels, or
            (n_items, n_dims) vectors, dense or sparse.
        Y : list, optional
            For each stream None, an assignment, or (n_items, 2) start and stop frames, with NaN for
            what is not known and (-1, -1) for a line that is known not to happen.
        evidence : list, optional
            For each stream None, or (n_frames, n_items) scores of each frame against each line, at any
            scale. Higher means likelier. They count as far as they prove to fit the scripts.
        """
        return self._fit(*self._check(X, Y, evidence), earlier=None)

    def refit(
        self, X: Sequence[Any], Y: Sequence[Any] | None = None, evidence: Sequence[Any] | None = None
    ) -> "Aligner":
        """As :meth:`fit`, for the same streams after a few of their times have changed.

        It goes on from the last fit and spares most of the search, so it is several times quicker.
        """
        check_is_fitted(self)
        streams, rules = self._check(X, Y, evidence, self.n_features_in_)
        knows_items = self._ensemble.items.encoder.knows(streams)
        return self._fit(streams, rules, earlier=self._ensemble if knows_items else None)

    def align(
        self, X: Sequence[Any], Y: Sequence[Any] | None = None, evidence: Sequence[Any] | None = None
    ) -> list[Alignment]:
        """An :class:`Alignment` for each stream. The arguments are those of :meth:`fit`."""
        check_is_fitted(self)
        streams, rules = self._check(X, Y, evidence, self.n_features_in_)
        if scripted := _scripted(streams):
            self._ensemble.items.encoder.check(scripted)
        return self._align(streams, rules)

    def transcribe(self, frames: Sequence[Any]) -> list[tuple[Any, Alignment]]:
        """Label recordings that have no script, with the items that the training scripts have.

        Parameters
        ----------
        frames : list of arrays of shape (n_frames, n_features)

        Returns
        -------
        list of (script, Alignment)
            A script is a list of at least one label. For a model of item vectors it is an array
            (n_items, n_dims), each row of which is the vector of a training line, to within rounding.
            A span's confidence is the chance that the same label truly has a span there, with a Jaccard
            score of at least 0.5.

        Examples
        --------
        >>> from pystruct_align.datasets import make_digit_strips
        >>> X, Y = make_digit_strips()
        >>> [(script, found)] = Aligner().fit(X[1:]).transcribe([X[0][0]])
        >>> len(script) == len(found.start)
        True
        """
        check_is_fitted(self)
        ensemble = self._ensemble
        grammar = ensemble.grammar
        if grammar is None:
            raise ValueError("This model is of version 1, which lacks the order of the labels. Fit it again.")
        streams, rules = self._without_scripts(frames, grammar)
        with open_shards(streams, self.n_jobs, self.scheduler) as shards:
            reader = self._reader(streams, ensemble, rules)
            transcripts = shards.gather(transcription.transcribe_shard, ensemble, reader)
        scripts = [ensemble.items.script(grammar.vectors[found.classes]) for found in transcripts]
        streams = [stream.with_script(script) for stream, script in zip(streams, scripts, strict=True)]
        check_feasible(streams, rules)
        alignments = self._align(streams, rules, doubts_scripts=False)
        return [
            (
                list(script) if isinstance(script, tuple) else script,
                replace(found, confidence=transcription.confidence(transcript, found.confidence)),
            )
            for script, transcript, found in zip(scripts, transcripts, alignments, strict=True)
        ]

    def suggest(self, n: int = 10) -> list[tuple[int, int]]:
        """The ``n`` untimed lines of the last fit whose times would help most, as (stream, item) pairs."""
        check_is_fitted(self)
        if not hasattr(self, "_lines"):
            raise ValueError(
                "A saved model has no lines to suggest. Call fit or refit on your streams first."
            )
        if not (isinstance(n, Integral) and n >= 0):
            raise ValueError(f"n must be a whole number of lines, not {n!r}.")
        return self._lines.suggest(int(n))

    def predict(self, X: Sequence[Any]) -> list[np.ndarray]:
        """An assignment for each stream: each frame's item, or -1 for background."""
        return [alignment.labels for alignment in self.align(X)]

    def score(self, X: Sequence[Any], Y: Sequence[Any]) -> float:
        """The Jaccard score of ``predict(X)`` against ``Y``."""
        return jaccard_scorer(self, X, Y)

    def _fit(self, streams: list[Stream], rules: Rules, earlier: Ensemble | None) -> "Aligner":
        scripted = _scripted(streams)
        if not scripted:
            raise ValueError("Y marks every line as missing, so there is nothing to learn from.")
        with (
            open_shards(scripted, self.n_jobs, self.scheduler) as shards,
            tqdm(desc="Aligning", unit=" fits", disable=not self.verbose) as bar,
        ):
            fit = Fit(
                scripted, rules, self._config, self.ridge, self.supervised_weight, self.n_jobs, bar.update
            )
            ensemble, ridge = fit.run(shards, earlier)
            reader = self._reader(scripted, ensemble, rules)
            decoded = shards.gather(decode_shard, ensemble, reader)
            ensemble = replace(
                ensemble, trust=ensemble.trust.with_usual_cues([found.cues for found in decoded])
            )
            mismatches = find_mismatches(scripted, decoded, ensemble, reader, ridge)
        alignments, verdicts = report(streams, decoded, ensemble, mismatches)
        confidence = np.concatenate([alignments[s.index].confidence[s.places] for s in scripted])
        lines = advice.Lines.of(scripted, Classes.of(ensemble.items.design(scripted)), confidence)

        if not known_shares(scripted).all() and all(stream.evidence is None for stream in scripted):
            ensemble.items.encoder.warn_if_nothing_repeats(scripted, stacklevel=4)
            verdicts += filter(None, [advice.same_order(scripted, lines)])
        if not ensemble.frames.matrix.any() and any(s.n_frames > s.chain.min_frames for s in scripted):
            verdicts.append(
                NothingToLearnWarning(
                    "All frames are the same, so there is nothing to learn from and the result is a guess. "
                    "Check how the features were made."
                )
            )
        for verdict in verdicts:
            warnings.warn(verdict, stacklevel=3)
        self._ensemble = ensemble
        self._lines = lines
        self.n_features_in_ = streams[0].n_features
        self.alignments_ = alignments
        self.labels_ = [alignment.labels for alignment in alignments]
        return self

    def _align(self, streams: list[Stream], rules: Rules, doubts_scripts: bool = True) -> list[Alignment]:
        ensemble = self._ensemble
        decoded = []
        mismatches = {}
        if scripted := _scripted(streams):
            reader = self._reader(scripted, ensemble, rules)
            with open_shards(scripted, self.n_jobs, self.scheduler) as shards:
                decoded = shards.gather(decode_shard, ensemble, reader)
                if doubts_scripts:
                    mismatches = find_mismatches(scripted, decoded, ensemble, reader, ridge=None)
        alignments, verdicts = report(streams, decoded, ensemble, mismatches)
        for verdict in verdicts:
            warnings.warn(verdict, stacklevel=3)
        return alignments

    def _reader(self, streams: list[Stream], ensemble: Ensemble, rules: Rules) -> Reader:
        weight = hint_weight(streams)
        return Reader(
            ensemble.frames,
            ensemble.items,
            ensemble.units_per_item,
            self._config,
            rules,
            weight,
            ensemble.context,
        )

    def _without_scripts(self, frames: Sequence[Any], grammar: Grammar) -> tuple[list[Stream], Rules]:
        """Streams whose scripts only stand for the number of lines to expect."""
        if not isinstance(frames, list | tuple) or not frames or any(type(own) is tuple for own in frames):
            raise ValueError("frames must be a list with an (n_frames, n_features) array for each recording.")
        items = self._ensemble.items
        rules = replace(self._rules(), allow_missing=False)
        X = [(own, [0]) for own in frames]
        streams = check_streams(X, background=self.background, n_features=self.n_features_in_, scan=False)
        for place, stream in enumerate(streams):
            count = rules.nearest_count(stream, grammar.n_items(stream.n_frames))
            transcription.check_size(stream, count * self._ensemble.units_per_item, grammar)
            streams[place] = stream.with_script(items.script(np.repeat(grammar.vectors[:1], count, axis=0)))
        check_feasible(streams, rules)
        return streams, rules

    def _check(
        self,
        X: Sequence[Any],
        Y: Sequence[Any] | None,
        evidence: Sequence[Any] | None,
        n_features: int | None = None,
    ) -> tuple[list[Stream], Rules]:
        rules = self._rules()
        streams = check_streams(
            X, Y, background=self.background, n_features=n_features, scan=False, may_lack_lines=True
        )
        check_feasible(streams, rules)
        return with_evidence(streams, evidence), rules

    def _rules(self) -> Rules:
        self._validate_params()
        if np.ceil(self.min_duration or 1) > (self.max_duration or np.inf):
            raise ValueError(
                f"No whole number of frames lies between min_duration={self.min_duration or 1} "
                f"and max_duration={self.max_duration}."
            )
        return Rules(bool(self.allow_missing), self.min_duration, self.max_duration)

    def get_state(self) -> dict[str, Any]:
        """The parameters and the fitted model as plain values, for :func:`pystruct_align.io.save_model`."""
        check_is_fitted(self)
        return write(self.get_params(), self._ensemble)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Aligner":
        """The inverse of :meth:`get_state`."""
        parameters, ensemble = read(state)
        aligner = cls(**parameters)
        aligner._ensemble = ensemble
        aligner.n_features_in_ = len(ensemble.frames.centre)
        return aligner


def check_feasible(streams: Sequence[Stream], rules: Rules) -> None:
    """Refuse a stream that is too large, or in which no path keeps to the rules. Reads no frame."""
    for stream in _scripted(streams):
        if stream.n_items > MAX_ITEMS:
            raise StreamError(
                stream.index,
                f"{stream.n_items} items are more than the limit of {MAX_ITEMS}. "
                "Cut the recording and its script into chapters.",
            )
        # Each frame has two copies of its unit, and its place in the tables.
        size = stream.n_frames * (8 * min(stream.n_features, Config.max_features) + 160)
        cure = "Average neighbouring frames, or cut the recording and its script into chapters."
        check_memory(stream, size, f"a recording of {stream.n_frames} frames", cure)
        Paths.in_frames(stream, rules)


def _scripted(streams: Sequence[Stream]) -> list[Stream]:
    """Those with a line that may happen."""
    return [stream for stream in streams if stream.n_items]
