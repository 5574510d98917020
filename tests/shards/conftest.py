import numpy as np
import pytest

from pystruct_align import Aligner


def outcome(fitted):
    if isinstance(fitted, Aligner):
        return fitted.get_state(), [vars(alignment) for alignment in fitted.alignments_]
    return fitted.labels_, fitted.relaxed_, fitted.coef_, fitted.history_


@pytest.fixture(scope="session")
def assert_same_fit():
    """Two fitted estimators agree to the last bit."""
    return lambda actual, expected: np.testing.assert_equal(outcome(actual), outcome(expected))
