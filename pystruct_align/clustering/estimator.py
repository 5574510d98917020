"""The paper's method as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any, get_args

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ..metrics import jaccard_scorer
from ..oracle import Background
from ..shards import open_shards
from ..streams import ItemEncoder, check_streams
from .batches import Mixture
from .problem import BandShape, Settings, Supervision, check_choice, check_number
from .rounding import Rounding, round_shard
from .solver import MAX_ITER, TOL, Solution, list_mixtures, relax, solve, start_shard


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
        κ. The squared error of a stream with time stamps counts κ² times.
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
        The relaxed assignments, built on each access. Gaps, if any, are the even states.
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
        supervised_weight: float = Settings.supervised_weight,
        supervision: Supervision = Settings.supervision,
        rounding: Rounding = "scaled",
        standardize: bool = True,
        fit_intercept: bool = True,
        tol: float = TOL,
        max_iter: int = MAX_ITER,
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
            For each stream None, an assignment, or (n_items, 2) start and stop frames with NaN if unknown.
        """
        settings = Settings.of(self)
        check_choice("rounding", self.rounding, get_args(Rounding))
        check_number("tol", self.tol, 0, may_be_inf=True)
        if not (isinstance(self.max_iter, Integral) and self.max_iter > 0):
            raise ValueError(f"max_iter must be a positive integer, not {self.max_iter!r}.")
        streams = check_streams(X, Y, background=self.background, scan=False)
        encoder = ItemEncoder.fit(streams)
        with open_shards(streams, self.n_jobs, self.scheduler) as shards:
            solution = solve(
                shards, encoder, settings, self.tol, self.max_iter, self.verbose, self.rounding == "scaled"
            )
            relaxed = shards.gather(list_mixtures)
            labels = shards.gather(round_shard, solution, self.rounding)
        encoder.warn_if_nothing_repeats(streams)
        self._solution: Solution = solution
        self._mixtures: list[Mixture] = relaxed
        self.labels_: list[np.ndarray] = labels
        self.coef_, self.intercept_ = solution.affine[:-1, :-1].T, solution.affine[:-1, -1]
        self.history_: dict[str, list[float]] = solution.history
        self.n_iter_ = len(self.history_["gap"])
        self.objective_, self.gap_ = self.history_["objective"][-1], self.history_["gap"][-1]
        self.n_features_in_: int = len(self.coef_)
        self.classes_ = encoder.labels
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
        return [mixture.table() for mixture in self._mixtures]

    def in_band(self, n_frames: int, n_items: int) -> np.ndarray:
        """Which cells of a relaxed assignment, shape (n_frames, n_states), lie inside the band."""
        check_is_fitted(self)
        x = np.zeros((n_frames, 1)), range(n_items)
        (stream,) = check_streams([x], background=self.background)
        start, stop = self._solution.problem.windows(stream)[2:]
        frames = np.arange(n_frames)[:, None]
        return (start <= frames) & (frames < stop)

    def predict(self, X: Sequence[Any]) -> list[np.ndarray]:
        """Align streams with the fitted map, and return an assignment for each.

        For the roundings in Y and YΨ, their relaxation is first solved with W held fixed.
        """
        check_is_fitted(self)
        check_choice("rounding", self.rounding, get_args(Rounding))
        streams = check_streams(X, background=self.background, n_features=self.n_features_in_)
        self._solution.problem.encoder.check(streams)
        with open_shards(streams, self.n_jobs, self.scheduler) as shards:
            shards.total(start_shard, self._solution.problem)
            if self.rounding in ("assignment", "text"):
                shards.total(relax, self._solution)
            return shards.gather(round_shard, self._solution, self.rounding)

    def score(self, X: Sequence[Any], Y: Sequence[Any]) -> float:
        """The Jaccard score of ``predict(X)``."""
        return jaccard_scorer(self, X, Y)
