import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pystruct_align.oracle import Chain
from pystruct_align.streams import check_assignment, edge_bounds, to_assignment, to_spans
from pystruct_align.streams.times import check_times

nan = np.nan
lengths = st.lists(st.tuples(st.integers(0, 3), st.integers(1, 4)), min_size=1, max_size=6)


@given(lengths, st.data())
def test_valid_times_stay_as_they_are(pairs, data):
    spans = np.cumsum(np.ravel(pairs)).reshape(-1, 2).astype(float)
    n_frames = int(spans[-1, 1]) + data.draw(st.integers(0, 2))
    y = check_assignment(to_assignment(spans, n_frames), n_frames, len(spans))
    assert (to_spans(y, len(spans)) == spans).all()
    spans.ravel()[1:][
        data.draw(st.lists(st.booleans(), min_size=spans.size - 1, max_size=spans.size - 1))
    ] = nan
    np.testing.assert_array_equal(check_times(spans, n_frames, len(spans)), spans)


@given(st.lists(st.tuples(st.floats(0, 20), st.floats(0, 30)), min_size=1, max_size=12))
def test_sloppy_times_become_an_assignment(pairs):
    starts, durations = np.transpose(pairs)
    times = np.column_stack([np.sort(starts), np.sort(starts) + durations])
    settled = check_times(times, 20, len(times))
    check_assignment(to_assignment(settled, 20), 20, len(times))


def test_overlaps_are_split_and_ends_cut():
    assert check_times([[0.2, 12], [8, 99]], 20, 2).tolist() == [[0, 10], [10, 20]]
    assert check_times([[nan, nan]], 20, 1) is None


@pytest.mark.parametrize("within", [False, True])
def test_bounds_are_those_of_the_enumerated_paths(all_edges, within):
    chain, times = Chain(3), np.array([[nan, nan], [3, 6], [nan, 9]])
    longest = chain.per_state(3, 10)

    def keeps(spans):
        if within:
            return not (spans[:, 0] < times[:, 0]).any() and not (spans[:, 1] > times[:, 1]).any()
        return (np.isnan(times) | (spans == times)).all()

    paths = np.array(
        [edges for edges in all_edges(10, chain.shortest(), longest) if keeps(chain.spans(edges))]
    )
    earliest, latest = edge_bounds(chain, 10, times, within=within, longest=longest)
    assert (earliest == paths.min(axis=0)).all()
    assert (latest == paths.max(axis=0)).all()


def test_impossible_bounds_name_what_conflicts():
    with pytest.raises(ValueError, match=r"known times .* background='required'"):
        edge_bounds(Chain(1, "required"), 5, np.array([[0.0, 3]]))
    with pytest.raises(ValueError, match="limits on durations"):
        edge_bounds(Chain(2, "none"), 9, None, longest=np.array([4, 4]))


@pytest.mark.parametrize(
    ("background", "times", "message"),
    [
        ("none", [[0, 3], [5, 9]], "2 frame.s. of background before item 1"),
        ("none", [[0, np.nan], [5, 8]], "1 frame.s. of background after the last item"),
        ("required", [[1, 5], [5, 8]], "0 frame.s. of background before item 1"),
    ],
)
def test_times_that_contradict_the_background_are_pointed_out(background, times, message):
    with pytest.raises(ValueError, match=message):
        edge_bounds(Chain(2, background), 9, np.array(times, float))
