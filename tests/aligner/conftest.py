import numpy as np
import pytest

from pystruct_align import Aligner
from pystruct_align.oracle import Chain

MEANS = np.random.default_rng(0).normal(size=(7, 12))


def make_streams(n_streams=16, n_items=6, length=12, gap=5, noise=1.0, seed=0):
    """Noisy frames around the means of six labels, no two alike in a row, and of the background."""
    rng, chain = np.random.default_rng(seed), Chain(n_items)
    X, Y = [], []
    for _ in range(n_streams):
        items = np.cumsum(rng.integers(1, 6, n_items)) % 6
        lengths = (
            rng.integers(length // 2, 3 * length // 2 + 1, n_items),
            rng.integers(0, 2 * gap + 1, n_items + 1),
        )
        y = np.repeat(chain.per_state(np.arange(n_items), -1), chain.per_state(*lengths))
        X.append((MEANS[np.where(y < 0, 6, items[y])] + noise * rng.normal(size=(len(y), 12)), items))
        Y.append(y)
    return X, Y


@pytest.fixture(scope="session")
def streams():
    return make_streams


@pytest.fixture(scope="session")
def fitted():
    X, Y = make_streams()
    return Aligner().fit(X), X, Y
