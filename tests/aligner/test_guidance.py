"""Few time stamps, lines that do not happen, suggestions, refits, verdicts and outside evidence."""

import copy
import warnings

import numpy as np
import pytest
from sklearn.linear_model import Ridge as LinearRidge

from pystruct_align import Aligner
from pystruct_align.aligner.items import Ridge
from pystruct_align.aligner.pairing import left_out
from pystruct_align.features import BagOfWords
from pystruct_align.metrics import jaccard_score
from pystruct_align.streams import MismatchWarning, SameOrderWarning, UnknownWordsWarning, to_spans


@pytest.fixture(scope="module")
def protocol():
    """Seven looks in one order. The four lines are the second to the fifth, which the order cannot tell."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(7, 10))
    X, Y = [], []
    for _ in range(14):
        look = np.repeat(np.arange(7), rng.integers(8, 20, 7))
        X.append((means[look] + 0.8 * rng.normal(size=(len(look), 10)), list("abcd")))
        Y.append(np.where((look >= 1) & (look <= 4), look - 1, -1))
    with pytest.warns(SameOrderWarning, match=r"share one order.* Stream \d+ would help most"):
        return Aligner().fit(X), X, Y


def test_one_order_is_a_guess_and_one_example_settles_it(protocol):
    guessed, X, Y = protocol
    assert np.mean([found.confidence for found in guessed.alignments_]) < 0.5
    with warnings.catch_warnings(action="error"):
        taught = Aligner().fit(X, [Y[0]] + [None] * 13)
    assert jaccard_score(Y[1:], taught.labels_[1:]) > 0.9
    assert np.mean([found.confidence for found in taught.alignments_[1:]]) > 0.7


def test_suggested_lines_cover_the_labels_and_a_refit_takes_them_in(protocol):
    guessed, X, Y = protocol
    lines = guessed.suggest(4)
    assert sorted(item for _, item in lines) == [0, 1, 2, 3]
    known = [np.full((4, 2), np.nan) for _ in X]
    for stream, item in lines:
        known[stream][item] = to_spans(Y[stream], 4)[item]
    refitted = copy.copy(guessed).refit(X, known)
    assert jaccard_score(Y, refitted.labels_) > 0.9
    rest = refitted.suggest(1000)
    assert len(set(rest)) == len(rest) == 14 * 4 - 4
    assert not set(rest) & set(lines)


def test_a_label_that_the_timed_stream_lacks_is_not_harmed(streams):
    X, Y = streams()
    timed = next(n for n, (_, items) in enumerate(X) if len(set(items)) <= 4)
    assert (
        jaccard_score(Y, Aligner().fit(X, [y if n == timed else None for n, y in enumerate(Y)]).labels_)
        > 0.94
    )


def test_sparse_events_keep_their_length(streams):
    X, Y = streams(n_streams=8, n_items=4, length=8, gap=400)
    wander = np.random.default_rng(0).normal(size=(10_000, 12)).repeat(40, axis=0)
    X = [(2 * frames + 0.7 * wander[n * 5000 :][: len(frames)], items) for n, (frames, items) in enumerate(X)]
    aligner = Aligner().fit(X, [None if n % 2 else y for n, y in enumerate(Y)])
    assert jaccard_score(Y[1::2], aligner.labels_[1::2]) > 0.85


@pytest.mark.parametrize("vectors", [False, True])
def test_a_line_can_be_known_not_to_happen(streams, vectors):
    X, Y = streams()
    X[0] = (X[0][0], np.insert(X[0][1], 2, X[0][1][2]))
    X = [(frames, np.eye(6)[items] if vectors else items) for frames, items in X]
    times = np.full((7, 2), np.nan)
    times[2] = -1
    known = [times, np.full((6, 2), -1)] + [None] * 14
    aligner = Aligner().fit(X, known)
    for first, second, *_ in (aligner.alignments_, aligner.align(X, known)):
        assert np.isnan(first.start).tolist() == [False, False, True, False, False, False, False]
        assert first.confidence[2] == 1
        assert np.mean(first.labels == Y[0] + (Y[0] >= 2)) > 0.9
        assert (second.labels == -1).all()
    assert not {(0, 2), (1, 0)} & set(aligner.suggest(1000))


def test_errors_number_the_lines_as_given(fitted):
    times = np.full((6, 2), np.nan)
    times[[0, 3]] = [-1, -1], [9, 5]
    with pytest.raises(ValueError, match="item 3, timed 9 to 5"):
        fitted[0].align(fitted[1][:1], [times])


def test_scripts_that_do_not_match_are_named(streams):
    X, _ = streams(n_items=8, seed=1)
    scripts = {3: X[9][1], 9: X[3][1], 12: X[12][1][::-1]}
    with pytest.warns(MismatchWarning, match="does not seem to match this recording") as caught:
        aligner = Aligner().fit([(frames, scripts.get(n, items)) for n, (frames, items) in enumerate(X)])
    swapped, backward = (w.message for w in caught if w.category is MismatchWarning)
    assert (swapped.indices, backward.indices) == ([3, 9], [12])
    assert "swapped" in str(swapped) and "backward" in str(backward)
    confidence = np.array([found.confidence.mean() for found in aligner.alignments_])
    assert confidence[list(scripts)].max() < 0.5 < np.delete(confidence, list(scripts)).min()


def test_noise_gets_little_confidence(streams):
    X, _ = streams(noise=1000)
    assert np.mean([found.confidence for found in Aligner().fit(X).alignments_]) < 0.4


def test_unknown_words_are_named_and_stay_sparse():
    text = BagOfWords().fit([[f"word{a}{b} {a}{b}{a}x" for a in "abcdefgh" for b in "abcdefgh"]])
    with pytest.warns(UnknownWordsWarning, match=r"Stream 1: this model knows none of these words: '\{zz\}'"):
        vectors = text.transform([["abax"], ["abax", "{zz}"]])
    assert 0 < vectors[1][1].nnz <= 16


@pytest.mark.parametrize(
    ("evidence", "cause"), [(np.zeros((3, 6)), "must be numbers of shape"), (np.nan, "must be finite")]
)
def test_bad_evidence(fitted, evidence, cause):
    aligner, X, _ = fitted
    scores = evidence if np.ndim(evidence) else np.full((len(X[1][0]), 6), evidence)
    with pytest.raises(ValueError, match=f"Stream 1: evidence {cause}"):
        aligner.align(X[:2], evidence=[None, scores])


def test_a_model_of_few_streams_names_only_the_new_one_that_does_not_match(streams):
    aligner = Aligner().fit(streams(n_streams=4, n_items=8)[0])
    X, _ = streams(n_items=8, seed=2)
    X[5] = (X[5][0], X[5][1][::-1])
    with pytest.warns(MismatchWarning) as caught:
        aligner.align(X)
    assert [w.message.indices for w in caught] == [[5]]


def test_a_script_from_elsewhere_is_named(streams):
    X, _ = streams(n_items=8, seed=1)
    X[4] = (X[4][0], [0, 1, 0, 1, 0, 1, 0, 1])
    with pytest.warns(MismatchWarning, match="Check their pairing") as caught:
        Aligner().fit(X)
    assert [w.message.indices for w in caught] == [[4]]


def test_leaving_scripts_out_equals_a_regression_without_them():
    rng = np.random.default_rng(0)
    design = np.column_stack([rng.integers(2, size=(20, 5)), np.ones(20)]).astype(np.float32)
    targets = rng.normal(size=(20, 3))
    ridge = Ridge(design, np.ones(20, np.float32), 0.5)
    means = left_out(design[:6] @ ridge.fit(targets), targets[:6], ridge.hat(design[:6]))
    np.testing.assert_allclose(
        means, LinearRidge(0.5).fit(design[6:], targets[6:]).predict(design[:6]), atol=2e-3
    )


def test_a_recording_that_was_left_running_is_no_mismatch(streams):
    X, Y = streams(length=24)
    rng = np.random.default_rng(0)
    unscripted = rng.normal(size=(15, 12)).repeat(30, axis=0) + rng.normal(size=(450, 12))
    X[0] = (np.vstack([X[0][0], unscripted]), X[0][1])
    with warnings.catch_warnings(action="error"):
        assert jaccard_score([np.append(Y[0], [-1] * 450)], Aligner().fit(X).labels_[:1]) > 0.8


def test_suggestions_do_not_depend_on_the_order_of_the_streams(streams):
    X, _ = streams(noise=3)
    forward = Aligner().fit(X).suggest(6)
    backward = Aligner().fit(X[::-1]).suggest(6)
    assert [(15 - stream, item) for stream, item in backward] == forward


def test_useless_evidence_does_not_raise_the_confidence(streams):
    X, _ = streams(n_streams=6)
    rng = np.random.default_rng(0)
    X = [(frames, np.hstack([np.eye(6)[items], rng.random((6, 30)) < 0.1])) for frames, items in X]
    evidence = [np.zeros((len(frames), 6)) for frames, _ in X]
    plain, hinted = ([a.confidence for a in Aligner().fit(X, None, e).alignments_] for e in (None, evidence))
    np.testing.assert_array_equal(plain, hinted)


@pytest.mark.filterwarnings("ignore:These scripts share one order")
def test_brief_lines_in_one_order_are_doubted_on_noise():
    rng = np.random.default_rng(0)
    X = [(rng.normal(size=(12, 8)), list("abcdef")) for _ in range(12)]
    assert np.mean([found.confidence for found in Aligner().fit(X).alignments_]) < 0.6


def test_a_short_script_that_was_swapped_onto_a_long_recording_is_named(streams):
    X, _ = streams(n_items=8, seed=1)
    [(frames, items)], _ = streams(n_streams=1, n_items=26, seed=2)
    X[:1] = (X[0][0], items), (frames, X[0][1])
    with pytest.warns(MismatchWarning, match="swapped") as caught:
        Aligner().fit(X)
    assert [w.message.indices for w in caught] == [[0, 1]]
