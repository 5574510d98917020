import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from pystruct_align.streams import Moments, check_streams, checks, principal_axes

NOISE = np.random.default_rng(0).normal(size=(50, 3))
FRAMES = NOISE * [1, 1e-3, 0] + [0, 1e4, 0.1]  # Plain, far from zero, and constant.


def test_weighted_blocks_of_several_shards_give_the_moments_of_the_whole(monkeypatch):
    monkeypatch.setattr(checks, "_BLOCK_VALUES", 21)
    weights = np.append(np.linspace(0, 3, 30), np.full(20, 2))
    first, second = check_streams([(FRAMES[:30], ["a"]), (FRAMES[30:], ["a"])])
    left = Moments.empty(FRAMES[0])
    left.add_recording(first, weights[:30])
    right = Moments.empty(FRAMES[0])
    right.add_recording(second, 2)
    moments = left + right
    expected = StandardScaler().fit(FRAMES, sample_weight=weights)
    np.testing.assert_allclose(moments.transform(FRAMES), expected.transform(FRAMES), atol=1e-7)
    np.testing.assert_allclose(moments.squares_about(np.ones(3)), weights @ (FRAMES - 1) ** 2)


def test_a_feature_that_varies_by_rounding_is_constant():
    moments = Moments.of(np.array([[0.3, 1], [0.1 + 0.2, 5]]))
    assert moments.scale.tolist() == [0, 0.5]


@pytest.mark.parametrize("n_features", [5, 600])
def test_principal_axes_are_those_of_pca(n_features):
    random = np.random.default_rng(1)
    rows = random.normal(size=(40, 4)) @ random.normal(size=(4, n_features))
    expected = PCA(2, svd_solver="full").fit(rows)
    variances, axes = principal_axes(rows - expected.mean_, 2)
    np.testing.assert_allclose(variances, expected.singular_values_**2 / 40)
    np.testing.assert_allclose(abs(axes @ expected.components_.T), np.eye(2), atol=1e-9)
