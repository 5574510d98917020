import numpy as np
import pytest
from pystruct.models import ChainCRF
from scipy import sparse

from pystruct_align.baselines import ChainCRFBaseline, Diagonal
from pystruct_align.datasets import DIGIT_NAMES, make_digit_strips
from pystruct_align.oracle import Chain
from pystruct_align.streams import UnseenLabelWarning, check_assignment

X, Y = make_digit_strips(30)


@pytest.mark.parametrize("background", ["optional", "required", "none"])
def test_decoding_attains_the_enumerated_maximum(background, all_edges):
    rng, chain = np.random.default_rng(0), Chain(3, background)
    frames, labels = rng.normal(size=(8, 2)), np.array([2, 1, 1])
    baseline = ChainCRFBaseline(max_iter=1, background=background)
    baseline.fit([(frames, labels)], [[0, 0, 0, 1, 1, 2, 2, 2]])
    crf, features = baseline.learner_.model, np.c_[(frames - frames.mean(0)) / frames.std(0), np.ones(8)]
    states = np.append(labels, 0)
    every = [states[chain.assignment(chain.states(edges))] for edges in all_edges(8, chain.shortest())]
    joint = np.array([crf.joint_feature(features, path) for path in every])
    for _ in range(20):
        w = baseline.learner_.w = rng.normal(size=crf.size_joint_feature)
        forced, free = (
            states[baseline.set_params(forced=f).predict([(frames, labels)])[0]] for f in (True, False)
        )
        assert w @ crf.joint_feature(features, forced) == pytest.approx((joint @ w).max())
        unscripted = crf.inference(features, w)
        assert (free == unscripted).sum() == (every == unscripted).sum(axis=1).max()


@pytest.mark.parametrize("as_vectors", [np.array, sparse.csr_array])
def test_learns_from_vectors_as_from_labels(as_vectors):
    vectors = [(frames, as_vectors(np.equal.outer(items, DIGIT_NAMES))) for frames, items in X]
    scores = [ChainCRFBaseline(max_iter=4).fit(Z[:20], Y[:20]).score(Z[20:], Y[20:]) for Z in (X, vectors)]
    assert scores[0] > Diagonal().score(X[20:], Y[20:]) + 0.1
    assert scores[1] == pytest.approx(scores[0], abs=0.08)


@pytest.mark.parametrize("forced", [True, False])
def test_copes_with_a_label_that_training_lacks(forced):
    baseline = ChainCRFBaseline(forced=forced, max_iter=2).fit(X[:3], [Y[0], None, Y[2]])
    with pytest.warns(UnseenLabelWarning):
        check_assignment(baseline.predict([(X[0][0], ["ten", *X[0][1]])])[0], len(Y[0]), len(X[0][1]) + 1)


def test_refuses_what_it_cannot_train_on():
    with pytest.raises(ValueError, match="'max_iter' parameter"):
        ChainCRFBaseline(max_iter=0).fit(X, Y)
    with pytest.raises(ValueError, match="a time for every item"):
        ChainCRFBaseline().fit(X[:1], [None])
    with pytest.raises(ValueError, match=r"Stream 0: ChainCRF, .* needs 16\.0 GB"):
        ChainCRFBaseline().fit([(np.zeros((1000, 1)), range(1000))], [np.arange(1000)])


@pytest.mark.parametrize("call", [1, 8])
def test_ctrl_c_is_not_swallowed(call, monkeypatch):
    original = ChainCRF.loss_augmented_inference

    def interrupted(self, *args, **kwargs):
        if self.inference_calls == call:
            self.inference_calls += 1
            raise KeyboardInterrupt
        return original(self, *args, **kwargs)

    monkeypatch.setattr(ChainCRF, "loss_augmented_inference", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ChainCRFBaseline(max_iter=4).fit(X[:3], Y[:3])
