from functools import cache, partial
from itertools import groupby

import numpy as np
import pytest

from pystruct_align.metrics import (
    edit_score,
    intersection_over_detection,
    intersection_over_union,
    mean_over_frames,
    segment_f1,
)

SCORES = [mean_over_frames, intersection_over_union, intersection_over_detection, edit_score, segment_f1]
# A letter is a frame, and a dot is background.
TRUE = [list("..aaaabbbb..aa"), list("cccc")]
PREDICTED = [list(".aaaaabb.baaaa"), list("cddd")]


@pytest.mark.parametrize(
    ("score", "ignore", "expected"),
    [
        (mean_over_frames, (), (10 + 1) / 18),
        (mean_over_frames, ".", (9 + 1) / 14),
        (intersection_over_union, (), ((1 / 2 + 4 / 5 + 2 / 4 + 0 + 2 / 4) / 5 + 1 / 4) / 2),
        (intersection_over_union, ".", ((4 / 5 + 2 / 4 + 2 / 4) / 3 + 1 / 4) / 2),
        (intersection_over_detection, (), ((1 + 4 / 5 + 1 + 0 + 2 / 4) / 5 + 1) / 2),
        (intersection_over_detection, ".", ((4 / 5 + 1 + 2 / 4) / 3 + 1) / 2),
        (edit_score, (), (5 / 6 + 1 / 2) / 2),  # .ab.a and .ab.ba, then c and cd
        (edit_score, ".", (3 / 4 + 1 / 2) / 2),  # aba and abba: the two b are not joined.
        # There are 4 true and 6 predicted actions. The second b is a false positive at any overlap.
        (partial(segment_f1, overlap=0.1), ".", 2 * 4 / 10),
        (partial(segment_f1, overlap=0.25), ".", 2 * 4 / 10),
        (partial(segment_f1, overlap=0.5), ".", 2 * 3 / 10),
        (partial(segment_f1, overlap=0.6), ".", 2 * 1 / 10),
        (partial(segment_f1, overlap=0.5), (), 2 * 4 / 14),
    ],
)
def test_a_case_worked_out_on_paper(score, ignore, expected):
    assert score(TRUE, PREDICTED, ignore=ignore) == pytest.approx(expected)


def test_a_segment_whose_best_match_is_taken_does_not_try_the_next():
    assert segment_f1([list("aaaaaa.aa")], [list("a.aaaaaaa")], 0.1, ignore=".") == 2 * 1 / 4


def segments(classes, ignore):
    runs = groupby(range(len(classes)), key=classes.__getitem__)
    return [(name, set(frames)) for name, frames in runs if name not in ignore]


@cache
def distance(a, b):
    if not a or not b:
        return len(a + b)
    return min(distance(a[1:], b) + 1, distance(a, b[1:]) + 1, distance(a[1:], b[1:]) + (a[0] != b[0]))


@pytest.mark.parametrize("ignore", [(), (0,), (0, 2)])
def test_against_sets_of_frames(ignore):
    rng = np.random.default_rng(0)
    for _ in range(100):
        true, predicted = (
            np.repeat([1, *rng.integers(3, size=7)], rng.multinomial(22, [1 / 8] * 8) + 1) for _ in "ab"
        )
        actual, found = segments(true, ignore), segments(predicted, ignore)
        shared = np.array([[len(a & b) * (m == n) for n, b in found] for m, a in actual])
        iou = shared / [[len(a | b) for _, b in found] for _, a in actual]
        iod = shared / [len(b) for _, b in found]
        hits = {column.argmax() for column in iou.T if column.max() >= 0.25}
        precision, recall = len(hits) / len(found), len(hits) / len(actual)
        edits = distance(*(tuple(name for name, _ in side) for side in (actual, found)))

        scores = [score([true], [predicted], ignore=ignore) for score in SCORES[1:4]]
        assert scores == pytest.approx([iou.max(1).mean(), iod.max(1).mean(), 1 - edits / max(iou.shape)])
        f1 = 2 * precision * recall / (precision + recall) if hits else 0
        assert segment_f1([true], [predicted], 0.25, ignore=ignore) == pytest.approx(f1)


@pytest.mark.parametrize("score", SCORES)
def test_videos_of_background_alone(score):
    assert score([[-1, -1], [3, 3]], [[-1, -1], [3.0, 3.0]], ignore=-1) == 1
    assert score([[3, 3]], [[-1, -1]], ignore=[-1]) == 0
    with pytest.raises(ValueError, match="nothing to score"):
        score([[-1, -1]], [[-1, -1]], ignore=[-1])


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize(
    ("true", "predicted", "ignore", "cause"),
    [
        ([[0], [0, 1]], [[0], [0, 1, 1]], (), "Stream 1: the truth has 2 frames, and the prediction 3"),
        ([[0, 1]], [["0", "1"]], (), "all use names"),
        ([[0, 1]], [[0, 1]], ["SIL"], "all use names"),
        ([[0, 1]], [[0.2, 0.8]], (), "whole numbers or names"),
        ([[0, 1]], [[[0], [1]]], (), "a class for each frame"),
        (["a", "b"], ["a", "b"], (), r"pass \[y\]"),
    ],
)
def test_bad_input(score, true, predicted, ignore, cause):
    with pytest.raises(ValueError, match=cause):
        score(true, predicted, ignore=ignore)


def test_overlap_in_percent_is_refused():
    with pytest.raises(ValueError, match=r"0\.25 for F1@25"):
        segment_f1(TRUE, PREDICTED, 25)
