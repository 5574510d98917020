"""The paper's method as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ..metrics import jaccard_scorer
from ..oracle import Background
from ..shards import open_shards
from ..streams import ItemEncoder, Stream, check_streams
from .problem import Settings
from .rounding import Rounding, round_shard
from .solver import list_mixtures, solve, start_shard


class DiscriminativeClustering(BaseEstimator):
    """Align scripts with recordings by the convex relaxation of Bojanowski et al. (2015)."""

    def __init__(
        self,
        *,
        background: Background = "optional",
        ridge: float | None = None,
        duration: float | None = None,
        duration_std: float | None = None,
        band_penalty: float | None = None,
        band_width: float | None = None,
        band_shape: Literal["band", "parallelogram"] = "band",
        supervised_weight: float = Settings.supervised_weight,
        supervision: Literal["within", "fixed"] = Settings.supervision,
        rounding: Rounding = "scaled",
        standardize: bool = True,
        fit_intercept: bool = True,
        tol: float = 0.2,
        max_iter: int = 200,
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

    def _settings(self) -> Settings:
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

    def fit(self, X: Sequence[Any], Y: Sequence[Any] | None = None) -> "DiscriminativeClustering":
        """Learn the map and align the streams."""
        settings = self._settings()
        streams = check_streams(X, Y, background=self.background, scan=False)
        encoder = ItemEncoder.fit(streams)
        with open_shards(streams, self.n_jobs, self.scheduler) as shards:
            solution = solve(shards, encoder, settings, self.tol, self.max_iter, self.verbose)
            relaxed = shards.gather(list_mixtures)
            labels = shards.gather(round_shard, solution, self.rounding)
        encoder.warn_if_nothing_repeats(streams)
        self._solution, self._mixtures, self.labels_ = solution, relaxed, labels
        self.coef_, self.intercept_ = solution.affine[:-1, :-1].T, solution.affine[:-1, -1]
        self.history_, self.n_iter_ = solution.history, len(solution.history["gap"])
        self.objective_, self.gap_ = self.history_["objective"][-1], self.history_["gap"][-1]
        self.n_features_in_ = len(self.coef_)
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
        check_is_fitted(self)
        return [mixture.table() for mixture in self._mixtures]

    def predict(self, X: Sequence[Any]) -> list[np.ndarray]:
        """Align new streams."""
        check_is_fitted(self)
        streams = check_streams(X, background=self.background, n_features=self.n_features_in_)
        self._solution.problem.encoder.check(streams)
        with open_shards(streams, self.n_jobs, self.scheduler) as shards:
            shards.total(start_shard, self._solution.problem)
            return shards.gather(round_shard, self._solution, self.rounding)

    def score(self, X: Sequence[Any], Y: Sequence[Any]) -> float:
        """The Jaccard score of ``predict(X)``."""
        return jaccard_scorer(self, X, Y)
