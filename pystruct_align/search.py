"""The paper's protocol for choosing parameters on a timed validation set."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV

from .clustering import DiscriminativeClustering, item_energy
from .metrics import timed_jaccard
from .streams import Stream, StreamError, check_streams

__all__ = ["search_parameters"]


def search_parameters(
    estimator: Any,
    X: Sequence[Any],
    Y_validation: Sequence[Any],
    Y: Sequence[Any] | None = None,
    *,
    param_grid: dict[str, Any] | None = None,
    n_iter: int | None = None,
    **options: Any,
) -> GridSearchCV | RandomizedSearchCV:
    """Find the parameters under which the validation streams, taking part untimed, align best.

    Parameters
    ----------
    estimator : DiscriminativeClustering or Aligner
    X : list of (frames, items)
        All streams. Every candidate is fitted on all of them.
    Y_validation : list
        Time stamps for the validation streams, and None for the others. No fit sees them.
    Y : list, optional
        Time stamps to train on, for other streams.
    param_grid : dict, optional
        By default a few values around the estimator's defaults, of the paper's λ (``ridge``), of σ and
        α (``duration_std``, ``band_penalty``) where it has them, and of κ (``supervised_weight``) if
        ``Y`` has time stamps.
    n_iter : int, optional
        Try only this many candidates, drawn at random with a fixed seed.
    **options
        Passed to scikit-learn's search, such as ``verbose`` or ``n_jobs``.

    Returns
    -------
    search : GridSearchCV or RandomizedSearchCV
        Fitted: see its ``best_params_``, ``best_score_`` (Jaccard), ``best_estimator_`` and ``cv_results_``.
    """
    validation = check_streams(X, Y_validation, scan=False, may_lack_lines=True)
    held_out = [stream for stream in validation if stream.times is not None]
    if not held_out:
        raise ValueError("Y_validation holds no time stamps, so there is nothing to choose parameters by.")
    streams = check_streams(X, Y, scan=False, may_lack_lines=True)
    timed = {stream.recording for stream in streams if stream.times is not None}
    for stream in held_out:
        if stream.recording in timed:
            raise StreamError(
                stream.index,
                "its recording has time stamps in both Y and Y_validation. "
                "A validation recording takes part untimed.",
            )
    grid = _default_grid(estimator, streams, bool(timed)) if param_grid is None else param_grid
    options = {
        "cv": [(np.arange(len(X)), np.array([stream.index for stream in held_out]))],
        "scoring": partial(_validation_score, held_out),
        "error_score": "raise",
        **options,
    }
    if n_iter is None:
        return GridSearchCV(estimator, grid, **options).fit(X, Y)
    return RandomizedSearchCV(estimator, grid, n_iter=n_iter, **{"random_state": 0, **options}).fit(X, Y)


def _validation_score(held_out: list[Stream], estimator: Any, *_: Any) -> float:
    return timed_jaccard(held_out, [estimator.labels_[stream.index] for stream in held_out])


def _default_grid(estimator: Any, streams: list[Stream], timed: bool) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {"ridge": [0.5, 0.1, 2.5]}
    if isinstance(estimator, DiscriminativeClustering):
        # The objective is an error per frame, so the priors' scales follow the size of the corpus.
        n_frames = sum(s.n_frames for s in streams)
        n_items = sum(s.n_items for s in streams)
        energy = item_energy(streams) / n_items or 1.0
        std = n_frames / float(np.sqrt(n_items * energy))
        penalty = energy / n_frames
        grid = {
            "ridge": [None, 0.1, 10.0],
            "duration_std": [None, std, 3 * std],
            "band_penalty": [None, 0.03 * penalty, 3 * penalty],
        }
    return grid | ({"supervised_weight": [1.0, 2.0, 4.0]} if timed else {})
