"""Every method, trained and scored on the same random splits of timed data."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple, get_args

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions, validate_params
from tqdm import tqdm

from .aligner import Aligner
from .baselines import ChainCRFBaseline, Diagonal, RandomAssignment, frank_wolfe
from .clustering import DiscriminativeClustering
from .extras import require
from .metrics import frame_accuracy, jaccard_score, precision_score
from .model import OrderedAssignmentModel
from .oracle import Background
from .streams import StreamError, UnseenLabelWarning, check_streams

__all__ = ["METHODS", "Comparison", "compare", "train_ordered_model"]

_METRICS = {"jaccard": jaccard_score, "precision": precision_score, "frame_accuracy": frame_accuracy}


class Split(NamedTuple):
    """What a method may know."""

    X: list[Any]
    Y: list[Any]  # The times that are revealed, and None for the other streams.
    train: list[int]  # Streams whose entry in Y is a whole assignment.
    test: list[int]
    background: Background
    n_jobs: int | None
    scheduler: Any

    def fit(self, fit: Callable[[list[Any], list[Any]], Any]) -> Any:
        with _numbered_as_in_x(self.train):
            return fit([self.X[i] for i in self.train], [self.Y[i] for i in self.train])

    def predict(self, estimator: Any) -> list[np.ndarray]:
        with _numbered_as_in_x(self.test):
            return estimator.predict([self.X[i] for i in self.test])


@contextmanager
def _numbered_as_in_x(indices: list[int]) -> Iterator[None]:
    """An error about the n-th stream of a subset must name that stream's place in the user's list."""
    try:
        yield
    except StreamError as error:
        raise StreamError(indices[error.index], error.cause) from error


class Method(NamedTuple):
    title: str
    run: Callable[[Split], list[np.ndarray]]  # The assignments of the test streams.
    supervised: bool = False  # Needs times, and PyStruct.


def _blind(kind: Any) -> Callable[[Split], list[np.ndarray]]:
    return lambda split: split.predict(kind(background=split.background))


def _chain_crf(forced: bool) -> Callable[[Split], list[np.ndarray]]:
    return lambda split: split.predict(
        split.fit(ChainCRFBaseline(forced=forced, background=split.background).fit)
    )


def train_ordered_model(X: list[Any], Y: list[Any], background: Background) -> Any:
    """The fitted learner, with the settings that ``compare`` and the command share."""
    model = OrderedAssignmentModel(background=background)
    return frank_wolfe(model, X, Y, C=0.1, max_iter=30, random_state=0)


def _ordered_model(split: Split) -> list[np.ndarray]:
    return split.predict(split.fit(partial(train_ordered_model, background=split.background)))


def _weakly_supervised(kind: Any) -> Callable[[Split], list[np.ndarray]]:
    def run(split: Split) -> list[np.ndarray]:
        estimator = kind(background=split.background, n_jobs=split.n_jobs, scheduler=split.scheduler)
        labels = estimator.fit(split.X, split.Y).labels_
        return [labels[i] for i in split.test]

    return run


METHODS = {
    "diagonal": Method("Diagonal", _blind(Diagonal)),
    "random": Method("Random", _blind(RandomAssignment)),
    "chain-crf": Method("ChainCRF, free", _chain_crf(forced=False), supervised=True),
    "chain-crf-forced": Method("ChainCRF, forced", _chain_crf(forced=True), supervised=True),
    "ordered-model": Method("OrderedAssignmentModel", _ordered_model, supervised=True),
    "clustering": Method("DiscriminativeClustering", _weakly_supervised(DiscriminativeClustering)),
    "aligner": Method("Aligner", _weakly_supervised(Aligner)),
}


@dataclass(frozen=True)
class Comparison:
    """The result of :func:`compare`. Printing it gives a table.

    Attributes
    ----------
    scores : dict
        ``scores[method][column]`` has shape (n_splits,). The columns are ``"jaccard"``, ``"precision"``
        and ``"frame_accuracy"``, as fractions, and the ``"seconds"`` of training and predicting.
    """

    scores: dict[str, dict[str, np.ndarray]]

    def summary(self) -> dict[str, dict[str, tuple[float, float]]]:
        """As ``scores``, with the mean and its standard error over the splits (NaN for one split)."""
        return {
            method: {column: _mean_and_error(values) for column, values in columns.items()}
            for method, columns in self.scores.items()
        }

    def __str__(self) -> str:
        rows = [["Method", "Jaccard %", "Precision %", "Frame accuracy %", "Seconds"]]
        for method, columns in self.summary().items():
            cells = [_cell(columns[metric], 100, 1) for metric in _METRICS]
            rows.append([METHODS[method].title, *cells, _cell(columns["seconds"], 1, 2)])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join("   ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)


def _mean_and_error(values: np.ndarray) -> tuple[float, float]:
    error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    return float(values.mean()), float(error)


def _cell(estimate: tuple[float, float], scale: int, digits: int) -> str:
    mean, error = np.multiply(scale, estimate)
    return f"{mean:.{digits}f}" + ("" if np.isnan(error) else f" ± {error:.{digits}f}")


@validate_params(
    {
        "timed_fraction": [Interval(Real, 0, 1, closed="left")],
        "n_splits": [Interval(Integral, 1, None, closed="left")],
        "background": [StrOptions(set(get_args(Background)))],
        "random_state": ["random_state"],
    },
    prefer_skip_nested_validation=False,
)
def compare(
    X: Sequence[Any],
    Y: Sequence[Any],
    *,
    timed_fraction: float = 0.5,
    n_splits: int = 5,
    methods: Iterable[str] | None = None,
    background: Background = "optional",
    random_state: Any = 0,
    n_jobs: int | None = None,
    scheduler: Any = None,
    verbose: bool = False,
) -> Comparison:
    """Train and score the methods, each with its defaults, over repeated random splits.

    A split reveals the times of some recordings and scores on the others, so the scripts of one
    recording stay on one side. The supervised methods train on the revealed streams. Clustering and
    the Aligner also see the frames and scripts of the rest, as in the paper.

    Parameters
    ----------
    X : list of (frames, items)
        Streams whose ``frames`` is the same array are one recording.
    Y : list
        For each stream an assignment, (n_items, 2) start and stop frames, or None. Only streams
        with all of their times are scored or serve as supervised examples.
    timed_fraction : float
        The share of the timed recordings whose times are revealed, from 0 to below 1. With 0, the
        supervised methods are left out.
    n_splits : int
    methods : names from ``METHODS``, optional
        All by default.
    background : {"optional", "required", "none"}
    random_state : int, RandomState or None
        Seeds the splits.
    n_jobs, scheduler
        As in :class:`~pystruct_align.Aligner`, for that and for the clustering. The other methods train in
        the calling thread.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    Comparison
    """
    names = _choose(methods, timed_fraction)
    streams = check_streams(X, Y, background=background)
    for stream in streams:
        # Times that the background rules out would otherwise fail midway, in some splits only.
        stream.check_feasible()
    truth = {stream.index: stream.assignment for stream in streams if stream.fully_timed}
    recordings = sorted({streams[i].recording for i in truth})
    least = 2 if timed_fraction else 1
    if len(recordings) < least:
        raise ValueError(
            f"This needs {least} recording(s) with a time for every item; got {len(recordings)}."
        )
    n_revealed = min(max(round(timed_fraction * len(recordings)), least - 1), len(recordings) - 1)

    rng = check_random_state(random_state)
    splits = []
    for _ in range(n_splits):
        hidden = set(rng.permutation(recordings)[n_revealed:].tolist())
        shown = [timed_fraction > 0 and s.recording not in hidden for s in streams]
        times = [truth.get(s.index, s.times) if shown[s.index] else None for s in streams]
        train = [i for i in truth if shown[i]]
        test = [i for i in truth if not shown[i]]
        splits.append(Split(list(X), times, train, test, background, n_jobs, scheduler))

    scores = {name: {column: np.empty(n_splits) for column in [*_METRICS, "seconds"]} for name in names}
    runs = [(number, name) for number in range(n_splits) for name in names]
    for number, name in tqdm(runs, desc="Comparing", unit="fit", leave=False, disable=not verbose):
        start = time.perf_counter()
        # A random split is bound to leave some label out of training.
        with warnings.catch_warnings(action="ignore", category=UnseenLabelWarning):
            predicted = METHODS[name].run(splits[number])
        scores[name]["seconds"][number] = time.perf_counter() - start
        for column, metric in _METRICS.items():
            scores[name][column][number] = metric([truth[i] for i in splits[number].test], predicted)
    return Comparison(scores)


def _choose(methods: Iterable[str] | None, timed_fraction: float) -> list[str]:
    possible = [name for name, method in METHODS.items() if timed_fraction or not method.supervised]
    names = possible if methods is None else list(dict.fromkeys(methods))
    if not names or not set(names) <= set(possible):
        raise ValueError(f"With timed_fraction={timed_fraction}, methods are among {possible}; got {names}.")
    if any(METHODS[name].supervised for name in names):
        require("pystruct.learners", "pystruct")
    return names
