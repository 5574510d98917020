import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from pystruct_align.datasets import make_digit_strips


def test_every_digit_holds_one_run_of_uneven_width():
    X, Y = make_digit_strips(20)
    widths = set()
    for (frames, items), y in zip(X, Y, strict=True):
        assert frames.shape == (len(y), 72)
        runs = y[np.r_[True, y[1:] != y[:-1]]]
        assert runs[runs >= 0].tolist() == list(range(len(items)))
        widths.update(np.bincount(y[y >= 0]))
        picture = frames[:, 32:40]
        assert picture[y < 0].max() < 0.3 < picture[y >= 0].max()
    assert widths == set(range(6, 17))


def test_the_seed_decides_the_strips():
    first, again, other = (make_digit_strips(2, random_state=seed)[0][1] for seed in (0, 0, 1))
    assert np.array_equal(first[0], again[0])
    assert first[1] == again[1] != other[1]


def test_frames_tell_the_names_apart_but_not_perfectly():
    X, Y = make_digit_strips(80)
    frames = np.concatenate([frames[y >= 0] for (frames, _), y in zip(X, Y, strict=True)])
    names = np.concatenate([np.array(items)[y[y >= 0]] for (_, items), y in zip(X, Y, strict=True)])
    half = len(names) // 2
    classifier = LinearDiscriminantAnalysis().fit(frames[:half], names[:half])
    assert 0.3 < classifier.score(frames[half:], names[half:]) < 0.9
