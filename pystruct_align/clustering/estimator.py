"""The paper's method as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, get_args

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from ..metrics import jaccard_scorer
from ..oracle import Background
from ..shards import open_shards
from ..streams import ItemEncoder, Stream, check_streams
from .batches import Mixture
from .problem import BandShape, Settings, Supervision
from .rounding import Rounding, round_shard
from .solver import Solution, check_size, list_mixtures, relax, solve, start_shard
from .state import read, write

_AMOUNT = Interval(Real, 0, 1e50, closed="both")  # Its square must stay finite.


class DiscriminativeClustering(BaseEstimator):
    """Align scripts with recordings by the convex relaxation of Bojanowski et al. (2015).

    With I frames in all, Frank-Wolfe minimises over relaxed assignments Y and linear maps W::

        |YΨ - ΦW|² / 2I  +  ridge |W|² / 2
        + |durations - duration|² / (2 duration_std²)  +  band_penalty * (frames outside the band)

    A number means exactly that value here. None derives one from the data, in a way that does not depend
    on the units of the features or items, the frame rate or the number of streams.

    Parameters
    ----------
    background : {"optional", "required", "none"}
        Whether the gaps around the items may be empty, must hold a frame, or do not exist.
    ridge : float, optional
        λ. By default the features' mean variance, which is 1 with ``standardize``.
    duration, duration_std : float, optional
        μ and σ, in frames. A number applies to every state, gaps included, and ``np.inf`` for σ turns the
        prior off. By default each stream has its own, and gaps are shorter and freer than items.
    band_penalty, band_width : float, optional
        α and β. Frame i in state s is outside the band when (i + ½) / n_frames and (s + ½) / n_states
        differ by more than β. The default band narrows as scripts grow.
    band_shape : {"band", "parallelogram"}
        A parallelogram has that width in the middle, and tapers to nothing at both ends.
    supervised_weight : float
        κ. The squared error of a timed line counts κ² times, as does that of a gap between known times.
        The untimed lines of a partly timed stream count once.
    supervision : {"fixed", "within"}
        Whether items start and stop at their time stamps, or anywhere between them.
    rounding : {"scaled", "assignment", "text", "model"}
        The last three are the paper's roundings in Y, YΨ and W, which tend to shrink items to one frame.
        ``"scaled"`` decodes standardised predictions under the priors, and refits its map to the result.
    standardize : bool
        Centre the features and scale them to unit variance.
    fit_intercept : bool
        Add an intercept, which is not penalised, to ΦW.
    tol : float
        Stop when ``gap_ <= tol * objective_``. The gap is many times the true excess, and the default
        already gives the final accuracy. Use 1e-5 or less, and more passes, for the optimum itself.
    max_iter : int
        The most passes over the data. Reaching it gives a ConvergenceWarning.
    n_jobs : int, optional
        Threads, by default one per core. The result does not depend on it.
    scheduler : str or distributed.Client, optional
        Run on this Dask cluster instead.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    labels_ : list of integer arrays of shape (n_frames,)
        Each frame's item, or -1 for background.
    relaxed_ : list of arrays of shape (n_frames, n_states)
        The relaxed assignments, built on each access. Gaps, if any, are the even states. A line that is
        known not to happen has no state.
    coef_ : array of shape (n_features, n_dims)
        W, for the frames as given: they predict ``frames @ coef_ + intercept_``.
    intercept_ : array of shape (n_dims,)
    classes_ : tuple or None
        The label of each dimension, in sorted order. None if the items are vectors.
    objective_, gap_ : float
        The objective of ``relaxed_`` and ``coef_``. The minimum is at least ``objective_ - gap_``.
    history_ : dict of lists
        The ``"objective"`` and the ``"gap"`` after each of the ``n_iter_`` passes.

    Examples
    --------
    >>> sounds = np.eye(3)
    >>> X = [(sounds[[0, 0, 0, 1, 1]], ["a", "b"]), (sounds[[1, 1, 0, 0, 0]], ["b", "a"])]
    >>> DiscriminativeClustering(background="none").fit(X).labels_
    [array([0, 0, 0, 1, 1]), array([0, 0, 1, 1, 1])]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "background": [StrOptions(set(get_args(Background)))],
        "ridge": [_AMOUNT, None],
        "duration": [_AMOUNT, None],
        "duration_std": [Interval(Real, 1e-50, np.inf, closed="both"), None],
        "band_penalty": [_AMOUNT, None],
        "band_width": [Interval(Real, 0, np.inf, closed="both"), None],
        "band_shape": [StrOptions(set(get_args(BandShape)))],
        "supervised_weight": [_AMOUNT],
        "supervision": [StrOptions(set(get_args(Supervision)))],
        "rounding": [StrOptions(set(get_args(Rounding)))],
        "standardize": ["boolean"],
        "fit_intercept": ["boolean"],
        "tol": [Interval(Real, 0, np.inf, closed="both")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        *,
        background: Background = "optional",
        ridge: float | None = None,
        duration: float | None = None,
        duration_std: float | None = None,
        band_penalty: float | None = None,
        band_width: float | None = None,
        band_shape: BandShape = "band",
        supervised_weight: float = 1.0,
        supervision: Supervision = "fixed",
        rounding: Rounding = "scaled",
        standardize: bool = True,
        fit_intercept: bool = True,
        tol: float = 0.2,
        max_iter: int = 500,
        n_jobs: int | None = None,
        scheduler: Any = None,
        verbose: bool = False,
    ) -> None:
        self.background = background
        self.ridge = ridge
        self.duration = duration
        self.duration_std = duration_std
        self.band_penalty = band_penalty
        self.band_width = band_width
        self.band_shape = band_shape
        self.supervised_weight = supervised_weight
        self.supervision = supervision
        self.rounding = rounding
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.scheduler = scheduler
        self.verbose = verbose

    def fit(self, X: Sequence[Any], Y: Sequence[Any] | None = None) -> "DiscriminativeClustering":
        """Learn the map and align the streams.

        Parameters
        ----------
        X : list of (frames, items)
            Streams whose ``frames`` is the same array are scripts of one recording.
        Y : list, optional
            For each stream None, an assignment, or (n_items, 2) start and stop frames, with NaN for
            what is not known and (-1, -1) for a line that is known not to happen.
        """
        streams, scripted = self._check(X, Y, scan=False)
        settings = Settings.of(self)
        encoder = ItemEncoder.fit(scripted)
        with open_shards(scripted, self.n_jobs, self.scheduler) as shards:
            solution = solve(
                shards,
                encoder,
                settings,
                tol=self.tol,
                max_iter=self.max_iter,
                verbose=self.verbose,
                refit=self.rounding == "scaled",
            )
            relaxed = iter(shards.gather(list_mixtures))
            labels = shards.gather(round_shard, solution, self.rounding)
        encoder.warn_if_nothing_repeats(scripted)
        self._keep(solution)
        self._mixtures = [next(relaxed) if s.n_items else Mixture.of_one_gap(s.n_frames) for s in streams]
        self.labels_ = _with_unscripted(streams, labels)
        if not solution.converged:
            warnings.warn(
                f"Frank-Wolfe stopped after max_iter={self.max_iter} passes with a gap of {self.gap_:.3g}, "
                f"above tol * objective = {self.tol * self.objective_:.3g}. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    @property
    def relaxed_(self) -> list[np.ndarray]:
        """The relaxed assignments, each of shape (n_frames, n_states)."""
        check_is_fitted(self)
        if not hasattr(self, "_mixtures"):
            raise AttributeError("A saved model does not hold the assignments of its training streams.")
        return [mixture.table() for mixture in self._mixtures]

    def in_band(self, n_frames: int, n_items: int) -> np.ndarray:
        """Which cells of a relaxed assignment, shape (n_frames, n_states), lie inside the band."""
        check_is_fitted(self)
        x = np.zeros((n_frames, 1)), range(n_items)
        (stream,) = check_streams([x], background=self.background)
        states = self._solution.problem.states(stream)
        frames = np.arange(n_frames)[:, None]
        return (states["band_start"] <= frames) & (frames < states["band_stop"])

    def predict(self, X: Sequence[Any], Y: Sequence[Any] | None = None) -> list[np.ndarray]:
        """Align streams with the fitted map, and return an assignment for each that keeps to any ``Y``.

        The arguments are those of :meth:`fit`. For the roundings in Y and YΨ, the streams' relaxation is
        first solved with W held fixed.
        """
        check_is_fitted(self)
        streams, scripted = self._check(X, Y, n_features=self.n_features_in_)
        if not scripted:
            return _with_unscripted(streams, [])
        problem = self._solution.problem
        problem.encoder.check(scripted)
        problem = replace(problem, settings=replace(problem.settings, supervision=self.supervision))
        solution = replace(self._solution, problem=problem)
        with open_shards(scripted, self.n_jobs, self.scheduler) as shards:
            shards.total(start_shard, problem)
            if self.rounding in ("assignment", "text"):
                shards.total(relax, solution)
            return _with_unscripted(streams, shards.gather(round_shard, solution, self.rounding))

    def score(self, X: Sequence[Any], Y: Sequence[Any]) -> float:
        """The Jaccard score of ``predict(X)``."""
        return jaccard_scorer(self, X, Y)

    def get_state(self) -> dict[str, Any]:
        """The parameters and the fitted map as plain values, for :func:`pystruct_align.io.save_model`."""
        check_is_fitted(self)
        return write(self.get_params(), self._solution)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "DiscriminativeClustering":
        """The inverse of :meth:`get_state`."""
        parameters, solution = read(state)
        clustering = cls(**parameters)
        clustering._validate_params()
        clustering._keep(solution)
        return clustering

    def _check(
        self, X: Sequence[Any], Y: Sequence[Any] | None, n_features: int | None = None, scan: bool = True
    ) -> tuple[list[Stream], list[Stream]]:
        """All streams, and those with a line that may happen."""
        self._validate_params()
        streams = check_streams(
            X, Y, background=self.background, n_features=n_features, scan=scan, may_lack_lines=True
        )
        for stream in streams:
            check_size(stream)
        scripted = [stream for stream in streams if stream.n_items]
        if not scripted and n_features is None:  # They are to be fitted.
            raise ValueError("Y marks every line as missing, so there is nothing to learn from.")
        return streams, scripted

    def _keep(self, solution: Solution) -> None:
        self._solution = solution
        self.coef_ = solution.affine[:-1, :-1].T
        self.intercept_ = solution.affine[:-1, -1]
        self.history_ = solution.history
        self.n_iter_ = len(self.history_["gap"])
        self.objective_ = self.history_["objective"][-1]
        self.gap_ = self.history_["gap"][-1]
        self.n_features_in_ = len(self.coef_)
        self.classes_ = solution.problem.encoder.labels


def _with_unscripted(streams: Sequence[Stream], assignments: list[np.ndarray]) -> list[np.ndarray]:
    """Add all background for each stream of which no line happens."""
    found = iter(assignments)
    return [next(found) if stream.n_items else np.full(stream.n_frames, -1) for stream in streams]
