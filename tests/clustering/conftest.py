import numpy as np
import pytest
from scipy import sparse

from pystruct_align.streams import to_assignment


@pytest.fixture(scope="session")
def make_streams():
    """Streams whose frames are noisy images of four labels, with their true assignments."""

    def make(seed, n_streams=3, n_items=3, longest=3, n_features=4, noise=0.5, items="labels", gaps=True):
        random = np.random.default_rng(seed)
        images = random.normal(size=(5, n_features))
        vectors = random.normal(size=(4, 3)) * (random.random((4, 3)) < 0.7)
        X, Y = [], []
        for _ in range(n_streams):
            labels = (
                random.permutation(4)[np.arange(n_items) % 4]
                if longest > 3
                else random.integers(4, size=n_items)
            )
            lengths = random.integers(1 + longest // 4, longest + 1, size=2 * n_items + 1)
            lengths[::2] = (1 + lengths[::2] // 3) * gaps
            edges = np.cumsum(lengths)
            y = to_assignment(edges[:-1].reshape(-1, 2), edges[-1])
            frames = images[np.append(labels, 4)[y]] + noise * random.normal(size=(len(y), n_features)) + 1
            script = {
                "labels": labels,
                "dense": vectors[labels],
                "sparse": sparse.csr_matrix(vectors[labels]),
            }
            X.append((frames, script[items]))
            Y.append(y)
        return X, Y

    return make
