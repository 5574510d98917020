import numpy as np
import pytest

from pystruct_align import Aligner, DiscriminativeClustering
from pystruct_align.datasets import make_digit_strips
from pystruct_align.metrics import jaccard_score
from pystruct_align.search import search_parameters

X, Y = make_digit_strips(n_streams=9)
VALIDATION, TRAINING = [*Y[:3], *[None] * 6], [*[None] * 7, *Y[7:]]


@pytest.mark.parametrize("estimator", [DiscriminativeClustering(), Aligner()])
def test_scores_are_those_of_fits_in_which_validation_streams_are_untimed(estimator):
    search = search_parameters(estimator, X, VALIDATION, TRAINING, param_grid={"ridge": [0.5, 1e4]})
    by_hand = [
        jaccard_score(Y[:3], type(estimator)(ridge=ridge).fit(X, TRAINING).labels_[:3])
        for ridge in (0.5, 1e4)
    ]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], by_hand)
    assert jaccard_score(Y[:3], search.best_estimator_.labels_[:3]) == max(by_hand) < 1


def test_the_default_grid_has_the_papers_four_parameters():
    search = search_parameters(DiscriminativeClustering(), X, VALIDATION, TRAINING, n_iter=3)
    assert set(search.best_params_) == {"ridge", "duration_std", "band_penalty", "supervised_weight"}
    assert len(search_parameters(Aligner(), X, VALIDATION).cv_results_["params"]) == 3


def test_refuses_a_leak_and_an_empty_validation_set():
    with pytest.raises(ValueError, match=r"Stream 0: .*both Y and Y_validation"):
        search_parameters(Aligner(), [*X, X[0]], [*VALIDATION, None], [*TRAINING, Y[0]])
    with pytest.raises(ValueError, match="no time stamps"):
        search_parameters(Aligner(), X, [None] * 9)
