"""Files that released versions saved. Never write them again: they stand for what users have stored."""

from pathlib import Path

import av
import numpy as np
import pytest

from pystruct_align.io import load_model, save_model
from pystruct_align.streams import to_spans

DATA = Path(__file__).parent / "data"
SENTENCES = {"chop": "Chop the onion.", "stir": "Stir the pot.", "pour": "Pour some tea.", 7: "Wipe a table."}


def labelled(seed):
    """Streams like those that the models of labels and of sentences were fitted on, with seed 0."""
    rng = np.random.default_rng(seed)
    means = np.random.default_rng(0).normal(size=(5, 8))
    X, Y = [], []
    for _ in range(12):
        order = rng.permutation(4)
        y = np.repeat([-1, 0, -1, 1, 2, -1, 3, -1], rng.integers(8, 25, 8))
        frames = means[np.where(y < 0, 4, order[y])] + 0.7 * rng.normal(size=(len(y), 8))
        X.append((frames, [list(SENTENCES)[label] for label in order]))
        Y.append(y)
    return X, Y


def sentences(X):
    return [[SENTENCES[label] for label in items] for _, items in X]


def with_items(X, scripts):
    return [(frames, items) for (frames, _), items in zip(X, scripts, strict=True)]


def filmed(path, seed):
    """Write a video of stripes that move as its script says. Return the script, and the rows' assignment."""
    rng = np.random.default_rng(seed)
    moves = {"left": (0, -2), "right": (0, 2), "down": (2, 0)}
    script = rng.permutation(list(moves)).tolist()
    y = np.repeat([-1, 0, 1, -1, 2, -1], rng.integers(6, 12, 6))
    image = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=10, width=64, height=48)
        stream.thread_count = 3  # By default it follows the cores, and the pictures change with it.
        for item in np.repeat(y, 2):
            if item >= 0:
                image = np.roll(image, moves[script[item]], axis=(0, 1))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())
    return script, y


def test_the_first_file_of_version_1():
    model = load_model(DATA / "version-1.model")
    assert (model.aligner.max_duration, model.video.step, model.frame_rate) == (40, 0.2, 25)
    # It was fitted on frames that are near one of four axes: chopping, stirring, pouring, nothing.
    frames = np.eye(4)[np.repeat([3, 2, 3, 0, 1, 3], [5, 8, 6, 10, 7, 4])]
    (items,) = model.text.transform([["Pour the tea.", "Chop the onion.", "Stir the pot."]])
    (found,) = model.aligner.align([(frames, items)])
    assert (found.start.tolist(), found.stop.tolist()) == ([5, 19, 29], [13, 29, 36])


def test_version_1_with_labels():
    model = load_model(DATA / "version-1-labels.model")
    assert (model.aligner.allow_missing, model.aligner.ridge, model.frame_rate) == (True, 0.4, 10)
    assert model.aligner.score(*labelled(1)) > 0.96  # It scored 0.97.


def test_version_1_with_sentences():
    model = load_model(DATA / "version-1-sentences.model")
    X, Y = labelled(1)
    assert model.aligner.score(with_items(X, model.text.transform(sentences(X))), Y) > 0.96  # It scored 0.97.


def test_version_1_with_video(tmp_path):
    model = load_model(DATA / "version-1-video.model")
    paths = [tmp_path / "a.mp4", tmp_path / "b.mp4"]
    scripts, Y = zip(*map(filmed, paths, [20, 21]), strict=True)
    frames = [features.frames for features in model.video.transform(paths)]
    assert model.aligner.score(list(zip(frames, scripts, strict=True)), Y) > 0.85  # It scored 0.87.


def test_an_old_model_can_be_saved_again(tmp_path):
    old = load_model(DATA / "version-1-labels.model").aligner
    save_model(tmp_path / "new.model", old)
    X, _ = labelled(1)
    np.testing.assert_equal(load_model(tmp_path / "new.model").aligner.predict(X), old.predict(X))


def test_version_2():
    aligner = load_model(DATA / "version-2.model").aligner
    X, Y = labelled(1)
    assert aligner.score(X, Y) > 0.94  # It scored 0.95.
    assert min(found.confidence.min() for found in aligner.align(X)) > 0.5
    assert [script for script, _ in aligner.transcribe([frames for frames, _ in X])] == [x[1] for x in X]


def test_version_3():
    aligner = load_model(DATA / "version-3.model").aligner
    X, Y = labelled(1)
    late = [to_spans(y, 4) + np.array([1, 0]) for y in Y]  # As the times that it was fitted with.
    assert aligner.score(X, late) > 0.92  # It scored 0.93, and 0.89 without its landmarks.
    assert min(found.confidence.min() for found in aligner.align(X)) > 0.5


def test_version_2_of_the_clustering():
    clustering = load_model(DATA / "version-2-clustering.model").aligner
    assert (clustering.ridge, clustering.classes_) == (0.5, (7, "chop", "pour", "stir"))
    assert clustering.score(*labelled(1)) == pytest.approx(0.84944, abs=1e-5)


def test_version_2_of_the_ordered_model():
    model = load_model(DATA / "version-2-ordered.model")
    assert model.lines == tuple(SENTENCES.values())
    X, Y = labelled(1)
    score = model.aligner.score(with_items(X, model.text.transform(sentences(X))), Y)
    assert score == pytest.approx(0.94205, abs=1e-5)


def test_version_1_cannot_transcribe():
    with pytest.raises(ValueError, match=r"version 1.*Fit it again"):
        load_model(DATA / "version-1-labels.model").aligner.transcribe([labelled(1)[0][0][0]])
