import pickle

import numpy as np
import pytest
from scipy import sparse

from pystruct_align.streams import ItemEncoder, StreamError, check_streams

FRAMES = np.zeros((6, 2))
GOOD = FRAMES, ["a", "b"]


def holding(value, dtype=float):
    frames = np.zeros((6, 2), dtype)
    frames[4, 1] = value
    return frames


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        ((FRAMES[:3], list("abcde")), None, "3 frames are too few for 5 items"),
        ((holding(np.nan), ["a"]), None, "feature 1 of frame 4 is nan"),
        ((holding(np.inf, np.float32), ["a"]), None, "frame 4 is inf"),
        ((holding(-np.inf, np.float16), ["a"]), None, "frame 4 is -inf"),
        ((holding(1e200), ["a"]), None, "below 1e100"),
        ((FRAMES, []), None, "script is empty"),
        ((FRAMES, "ab"), None, "not str"),
        ((FRAMES, [0.5, 1]), None, "integers or strings"),
        ((FRAMES, [None]), None, "integers or strings"),
        ((FRAMES, np.eye(2)), None, "vectors of 2 dimensions, but stream 0 has labels"),
        ((FRAMES, [[np.nan, 1.0]]), None, "finite"),
        ((FRAMES, sparse.csr_array([[np.inf, 1.0]])), None, "finite"),
        ((np.zeros((6, 3)), ["a"]), None, "3 features, where 2"),
        ((np.zeros(6), ["a"]), None, "n_frames, n_features"),
        ((FRAMES.astype(complex), ["a"]), None, "real"),
        ((sparse.csr_array(FRAMES), ["a"]), None, "dense"),
        (FRAMES, None, "pair"),
        ((FRAMES.T, ["a"]), None, "has 2 rows instead.*transpose"),
        ((np.zeros((6, 9)), ["a"]), None, "agree in having 6 rows.*transpose"),
        ((np.zeros((1, 2)), ["a", "b"]), None, "too few.*transpose"),
        ((np.zeros((9, 1), int), ["a"]), None, "look like a label for each frame"),
        ((FRAMES, np.array([[3], [1]])), None, r"column of labels, of shape \(2, 1\)"),
        ((FRAMES, np.array([[3.0], [1.0]])), None, "column of labels"),
        ((FRAMES, [["a"], ["b"]]), None, "column of labels"),
        (GOOD, np.array([[0, 0, 0, 1, 1, 1]]).T, r"y is a column of labels, of shape \(6, 1\)"),
        (GOOD, [0, 0, 1], "length 3"),
        (GOOD, [1, 1, 0, 0, 0, 0], "out of order"),
        (GOOD, [0, -1, 0, 1, 1, 1], "out of order"),
        (GOOD, [0, 0, 0, 0, 0, 0], "no frame to item 1"),
        (GOOD, [0, 0, 7, 7, 7, 7], "holds 7"),
        (GOOD, [0, 0, 0.5, 1, 1, 1], "whole numbers"),
        (GOOD, [[0, 1]], r"shape \(2, 2\)"),
        (GOOD, [[3, 5], [0, 2]], "item 1.*out of order"),
        (GOOD, [[2, 1], [3, 4]], "item 0.*stops before"),
        (GOOD, [[-1, 1], [3, 4]], "negative"),
        (GOOD, [[0, 1], [3000, 4000]], "past the end"),
        (GOOD, [[np.nan, np.nan], [0, 4]], "no frame for the untimed"),
    ],
)
def test_errors_name_the_stream_and_the_cause(x, y, cause):
    with pytest.raises(ValueError, match=f"Stream 1: .*{cause}"):
        check_streams([GOOD, x], [None, y])


def test_errors_about_the_whole_call():
    with pytest.raises(ValueError, match="X is empty"):
        check_streams([])
    with pytest.raises(ValueError, match="1 streams but Y has 2"):
        check_streams([GOOD], [None, None])
    with pytest.raises(ValueError, match="background must be"):
        check_streams([GOOD], background="some")
    with pytest.raises(ValueError, match="need 7"):
        check_streams([(FRAMES, list("abc"))], background="required")


def test_only_the_same_array_is_the_same_recording():
    streams = check_streams([GOOD, (FRAMES.copy(), ["a"]), (FRAMES, ["c"])])
    assert [stream.recording for stream in streams] == [0, 1, 0]


def test_labels_of_any_value_become_indicators():
    first, second = check_streams([(FRAMES, np.array([22, 0, 7, 7])), (FRAMES, [7.0, "7"])])
    encoder = ItemEncoder.fit([first])
    assert encoder.transform(first).toarray().tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 0], [0, 1, 0]]
    assert encoder.transform(second).toarray().tolist() == [[0, 1, 0], [0, 0, 0]]


def test_a_table_of_mixed_columns_gives_floats():
    class Table(list):  # What numpy makes of a DataFrame with a column of floats and one of booleans.
        def __array__(self, dtype=None, copy=None):
            return np.array(list(self), object)

    (stream,) = check_streams([(Table([[0.5, True], [2, False]]), ["a"])])
    assert stream.frames.dtype == float
    assert stream.frames.tolist() == [[0.5, 1], [2, 0]]
    with pytest.raises(ValueError, match="Stream 0: frames must be real"):
        check_streams([(Table([[0.5, "left"]]), ["a"])])


def test_an_error_carries_its_stream_also_between_processes():
    with pytest.raises(StreamError) as raised:
        check_streams([(np.ones((3, 1)), [0]), (np.ones((3, 1)), [])])
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.index, error.cause) == (1, "the script is empty.")
    assert str(error) == "Stream 1: the script is empty."


def test_vectors_of_one_dimension_are_no_labels():
    (stream,) = check_streams([(FRAMES, [[0.5], [2.0]])])
    assert stream.items.tolist() == [[0.5], [2.0]]
