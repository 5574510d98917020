import numpy as np
import pytest
from scipy import stats

from pystruct_align.baselines import Diagonal
from pystruct_align.comparison import METHODS, Method, compare
from pystruct_align.datasets import make_digit_strips
from pystruct_align.streams import to_spans

X, Y = make_digit_strips(12)


@pytest.fixture
def splits(monkeypatch):
    """The splits that a method named "spy" is handed."""
    seen = []
    spy = Method("Spy", lambda split: seen.append(split) or split.predict(Diagonal()))
    monkeypatch.setitem(METHODS, "spy", spy)
    return seen


def test_every_method_gets_a_row():
    result = compare(X, Y, n_splits=2)
    assert list(result.scores) == list(METHODS)
    jaccard = {method: columns["jaccard"][0] for method, columns in result.summary().items()}
    assert jaccard["ordered-model"] > jaccard["chain-crf-forced"] > jaccard["random"]
    assert min(jaccard["clustering"], jaccard["aligner"]) > jaccard["diagonal"]
    header, *rows = str(result).splitlines()
    assert [row.count("±") for row in rows] == [4] * len(METHODS)
    assert rows[0].split()[:2] == ["Diagonal", f"{100 * jaccard['diagonal']:.1f}"]
    assert {len(row) for row in rows} == {len(header)}


def test_scores_are_those_of_the_hidden_streams(splits):
    result = compare(X, Y, timed_fraction=0.25, n_splits=4, methods=["spy"])
    expected = [Diagonal().score([X[i] for i in s.test], [Y[i] for i in s.test]) for s in splits]
    assert [len(split.train) for split in splits] == [3] * 4
    assert len(set(expected)) == 4
    assert result.summary()["spy"]["jaccard"] == pytest.approx((np.mean(expected), stats.sem(expected)))


def test_no_time_of_a_scored_recording_is_revealed(splits):
    partly = [to_spans(y, y.max() + 1) for y in Y]
    for spans in partly:
        spans[0] = np.nan
    compare(X * 4, [*Y, *Y, *partly, *[None] * 12], n_splits=3, methods=["spy"])
    for split in splits:
        assert sorted(split.train + split.test) == list(range(24))
        revealed = {i % 12 for i, y in enumerate(split.Y) if y is not None}
        assert revealed == {i % 12 for i in split.train} == set(range(12)) - {i % 12 for i in split.test}


def test_without_times_only_the_methods_that_need_none_run(splits):
    result = compare(X, Y, timed_fraction=0, n_splits=1)
    assert list(result.scores) == [name for name, method in METHODS.items() if not method.supervised]
    assert splits[0].Y == [None] * 12
    assert "±" not in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timed_fraction": 1}, r"timed_fraction.* \[0.0, 1.0\)"),
        ({"n_splits": 0}, "n_splits"),
        ({"methods": ["crf"]}, "chain-crf-forced"),
        ({"methods": ["chain-crf"], "timed_fraction": 0}, "methods are among"),
        ({"Y": [Y[0], *[None] * 11]}, "needs 2 recording"),
        ({"background": "none"}, "Stream 0: .*background='none'"),
    ],
)
def test_bad_requests_are_refused_before_any_training(options, message, splits):
    with pytest.raises(ValueError, match=message):
        compare(**{"X": X, "Y": Y, "methods": ["spy"], **options})
    assert not splits


def test_a_stream_that_a_method_refuses_is_named_by_its_place_in_x():
    huge = np.zeros((1000, 72)), list(range(1000))
    with pytest.raises(ValueError, match=r"Stream [34]: ChainCRF, on 1000 frames"):
        compare(
            [*[(frames, [0]) for frames, _ in X[:3]], huge, (huge[0].copy(), huge[1])],
            [None] * 3 + [np.arange(1000)] * 2,
            methods=["chain-crf"],
        )
