import copy

import numpy as np
import pytest
from scipy import sparse

from pystruct_align import Aligner
from pystruct_align.io import load_model, save_model
from pystruct_align.metrics import jaccard_score

LABELS = np.array(["chop", "stir", "pour", "wipe"])
MEANS = np.random.default_rng(0).normal(size=(5, 12))


def recording(rng, codes, gaps=True, looks=MEANS):
    states = np.insert(np.arange(len(codes)), range(len(codes) + 1), -1) if gaps else np.arange(len(codes))
    y = np.repeat(
        states, np.where(states < 0, rng.integers(3, 12, len(states)), rng.integers(12, 24, len(states)))
    )
    return looks[np.append(codes, 4)[y]] + 0.8 * rng.normal(size=(len(y), 12)), LABELS[codes].tolist(), y


def corpus(seed, count, **options):
    rng = np.random.default_rng(seed)
    return [recording(rng, rng.permutation(4)[: rng.integers(2, 5)], **options) for _ in range(count)]


@pytest.fixture(scope="module")
def aligner():
    return Aligner().fit([(frames, script) for frames, script, _ in corpus(0, 20)])


def test_scripts_and_spans_are_found(aligner):
    frames, scripts, Y = zip(*corpus(1, 8), strict=True)
    for (script, found), true_script, y in zip(aligner.transcribe(frames), scripts, Y, strict=True):
        assert script == true_script
        assert jaccard_score([y], [found.labels]) > 0.85
        assert found.confidence.min() > 0.5


def test_a_recording_far_longer_than_those_of_training(aligner):
    rng = np.random.default_rng(2)
    frames, true_script, _ = recording(rng, np.cumsum(rng.integers(1, 4, size=60)) % 4)
    assert aligner.transcribe([frames])[0][0] == true_script


def test_frames_of_something_else_get_little_confidence(aligner):
    other = np.random.default_rng(5).normal(size=(5, 12))
    results = aligner.transcribe([frames for frames, _, _ in corpus(3, 8, looks=other)])
    assert np.mean(np.hstack([found.confidence for _, found in results])) < 0.5


def test_the_order_tells_labels_apart_that_look_the_same():
    rng = np.random.default_rng(0)
    looks = MEANS[[0, 1, 2, 2, 4]]
    orders = [[0, 2, 1, 3], [1, 3, 0, 2], [0, 2], [1, 3]] * 6
    frames, scripts, Y = zip(*(recording(rng, codes, looks=looks) for codes in orders), strict=True)
    fitted = Aligner().fit(list(zip(frames, scripts, strict=True))[4:], Y[4:])
    assert [script for script, _ in fitted.transcribe(frames[:4])] == list(scripts[:4])


def test_a_model_of_vectors_gives_vectors():
    vectors = dict(
        zip(LABELS, [[2, 0, 0, 1, 0], [0, 2, 0, 1, 0], [0, 0, 3, 0, 0], [0, 0, 0, 0, 1]], strict=True)
    )
    X = [(frames, sparse.csr_array([vectors[line] for line in lines])) for frames, lines, _ in corpus(0, 20)]
    [(script, _)] = Aligner().fit(X[1:]).transcribe([X[0][0]])
    np.testing.assert_allclose(script, X[0][1].toarray(), atol=1e-5)


def test_labels_too_rare_to_be_learned_are_not_taken_for_another(monkeypatch):
    monkeypatch.setattr("pystruct_align.aligner.items.MAX_ITEM_DIMS", 2)
    frames, scripts, Y = zip(*corpus(0, 12), strict=True)
    state = Aligner().fit(list(zip(frames, scripts, strict=True)), Y).get_state()
    assert len(state["grammar.vectors"]) == 2


def test_the_rules_hold():
    frames, scripts, _ = zip(*corpus(0, 12, gaps=False), strict=True)
    fitted = Aligner(background="none", min_duration=10, max_duration=25)
    fitted.fit(list(zip(frames, scripts, strict=True)))
    [(_, found)] = fitted.transcribe([np.repeat(frames[0], 3, axis=0)])
    assert found.labels.min() == 0
    assert 10 <= min(found.stop - found.start) <= max(found.stop - found.start) <= 25


def test_a_glimpse_shorter_than_the_least_duration_is_no_line(aligner):
    frames = MEANS[np.repeat([4, 0, 4, 1, 4, 2, 4], [8, 22, 8, 9, 2, 22, 8])]
    assert aligner.transcribe([frames])[0][0] == ["chop", "stir", "pour"]
    assert copy.copy(aligner).set_params(min_duration=21).transcribe([frames])[0][0] == ["chop", "pour"]


def test_a_saved_model_transcribes_alike(aligner, tmp_path):
    save_model(tmp_path / "a.model", aligner)
    frames = [corpus(4, 1)[0][0], np.zeros((1, 12))]
    restored = load_model(tmp_path / "a.model").aligner
    for (script, found), (again, same) in zip(
        aligner.transcribe(frames), restored.transcribe(frames), strict=True
    ):
        assert script == again
        np.testing.assert_equal(vars(found), vars(same))


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (np.zeros((30, 12)), "must be a list"),
        ([(np.zeros((30, 12)), ["chop"])], "must be a list"),
        ([np.zeros((30, 12)), np.zeros((12, 30))], "Stream 1: .* transpose"),
        ([np.full((30, 12), np.nan)], "Stream 0: .* finite"),
        ([np.broadcast_to(0.0, (10**8, 12))], "Stream 0: .* chapters"),
    ],
)
def test_bad_input(aligner, frames, message):
    with pytest.raises(ValueError, match=message):
        aligner.transcribe(frames)
