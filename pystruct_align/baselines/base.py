"""What the baselines share."""

from collections.abc import Sequence
from typing import Any, ClassVar, get_args

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import StrOptions

from ..extras import require
from ..metrics import jaccard_scorer
from ..oracle import Background


class Baseline(BaseEstimator):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "background": [StrOptions(set(get_args(Background)))],
        "random_state": ["random_state"],
    }

    def score(self, X: Sequence[Any], Y: Sequence[Any]) -> float:
        """The Jaccard score of ``predict(X)``."""
        return jaccard_scorer(self, X, Y)


def frank_wolfe(
    model: Any, X: Sequence[Any], Y: Sequence[Any], *, initialize: bool = True, **options: Any
) -> Any:
    """Fit PyStruct's FrankWolfeSSVM for all of its passes, and pass on the Ctrl-C that it swallows."""
    passes: list[int | str] = []
    learner = require("pystruct.learners", "pystruct").FrankWolfeSSVM(
        model, tol=-np.inf, logger=lambda _, number: passes.append(number), **options
    )
    try:
        learner.fit(X, Y, initialize=initialize)
    except IndexError:  # Its way of failing when interrupted in the first pass.
        if learner.objective_curve_ or not learner.primal_objective_curve_:
            raise
    if learner.max_iter - 1 not in passes:
        raise KeyboardInterrupt
    learner.logger = None
    return learner
