"""The estimator that users call."""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from ..metrics import jaccard_scorer
from ..oracle import Background
from ..shards import open_shards
from ..streams import NothingToLearnWarning, Stream, StreamError, check_streams, one_per_recording
from .decoding import Alignment, align_shard
from .grid import Paths, Rules
from .reduction import MAX_FEATURES
from .state import read, write
from .training import N_ROUNDS, train

MAX_ITEMS = 20_000
MAX_BYTES = 8e9  # To align one recording.


class Aligner(BaseEstimator):
    """Find when each item of a script happens, with few or no time stamps and no tuning.

    A frame is Gaussian around a linear map of its item's vector, and durations are log-normal. The
    map, the durations and the background are learned from several starts, the paper's relaxation
    among them, whose answers are merged.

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
        The paper's κ: a fully timed stream weighs κ² times as much as an untimed one.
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

    def __init__(
        self,
        *,
        background: Background = "optional",
        allow_missing: bool = False,
        min_duration: float | None = None,
        max_duration: float | None = None,
        ridge: float = 0.5,
        supervised_weight: float = 2.0,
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

    def fit(self, X: Sequence[Any], Y: Sequence[Any] | None = None) -> "Aligner":
        """Learn from the streams, and align them.

        Parameters
        ----------
        X : list of (frames, items)
            ``frames`` is (n_frames, n_features). ``items`` is a sequence of labels, or
            (n_items, n_dims) vectors, dense or sparse.
        Y : list, optional
            For each stream None, an assignment, or (n_items, 2) start and stop frames with NaN for
            what is not known.
        """
        streams, rules = self._check(X, Y)
        with (
            open_shards(streams, self.n_jobs, self.scheduler) as shards,
            tqdm(desc="Aligning", total=N_ROUNDS + 2, disable=not self.verbose) as bar,
        ):
            ensemble = train(shards, streams, rules, self.ridge, self.supervised_weight, bar.update)
            alignments = shards.gather(align_shard, ensemble, rules)
            bar.update()
        ensemble.items.encoder.warn_if_nothing_repeats(streams)
        if not ensemble.frames.matrix.any() and any(s.n_frames > s.chain.min_frames for s in streams):
            warnings.warn(
                "All frames are the same, so there is nothing to learn from and the result is a guess. "
                "Check how the features were made.",
                NothingToLearnWarning,
                stacklevel=2,
            )
        self._ensemble, self.n_features_in_ = ensemble, streams[0].n_features
        self.alignments_, self.labels_ = alignments, [alignment.labels for alignment in alignments]
        return self

    def align(self, X: Sequence[Any], Y: Sequence[Any] | None = None) -> list[Alignment]:
        """An :class:`Alignment` for each stream, which keeps to the known times in ``Y``."""
        check_is_fitted(self)
        streams, rules = self._check(X, Y, self.n_features_in_)
        self._ensemble.items.encoder.check(streams)
        with open_shards(streams, self.n_jobs, self.scheduler) as shards:
            shards.total(_check_finite)
            return shards.gather(align_shard, self._ensemble, rules)

    def predict(self, X: Sequence[Any]) -> list[np.ndarray]:
        """An assignment for each stream: each frame's item, or -1 for background."""
        return [alignment.labels for alignment in self.align(X)]

    def score(self, X: Sequence[Any], Y: Sequence[Any]) -> float:
        """The Jaccard score of ``predict(X)`` against ``Y``."""
        return jaccard_scorer(self, X, Y)

    def _check(
        self, X: Sequence[Any], Y: Sequence[Any] | None, n_features: int | None = None
    ) -> tuple[list[Stream], Rules]:
        for name in ("min_duration", "max_duration", "ridge", "supervised_weight"):
            value = getattr(self, name)
            if not (value is None and name.endswith("duration")) and not (
                isinstance(value, Real) and 0 < float(value) < 1e15
            ):
                raise ValueError(f"{name} must be a positive number, not {value!r}.")
        if np.ceil(self.min_duration or 1) > (self.max_duration or np.inf):
            raise ValueError(
                f"No whole number of frames lies between min_duration={self.min_duration or 1} "
                f"and max_duration={self.max_duration}."
            )
        rules = Rules(bool(self.allow_missing), self.min_duration, self.max_duration)
        streams = check_streams(X, Y, background=self.background, n_features=n_features, scan=False)
        check_feasible(streams, rules)
        return streams, rules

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
    for stream in streams:
        if stream.n_items > MAX_ITEMS:
            raise StreamError(
                stream.index,
                f"{stream.n_items} items are more than the limit of {MAX_ITEMS}. "
                "Cut the recording and its script into chapters.",
            )
        # Each frame has two copies of its unit, and its place in the tables.
        size = stream.n_frames * (8 * min(stream.n_features, MAX_FEATURES) + 160)
        if size > MAX_BYTES:
            raise StreamError(
                stream.index,
                f"{stream.n_frames} frames need {size / 1e9:.1f} GB, "
                f"and the limit is {MAX_BYTES / 1e9:.0f} GB. "
                "Average neighbouring frames, or cut the recording and its script into chapters.",
            )
        Paths.in_frames(stream, rules)


def _check_finite(streams: Sequence[Stream], state: Any) -> tuple:
    for stream in one_per_recording(streams):
        stream.check_finite()
    return state, ()
