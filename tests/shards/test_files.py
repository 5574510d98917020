import pickle

import numpy as np
import psutil
import pytest

from pystruct_align.shards import NpyFile
from pystruct_align.shards.files import by_name

FRAMES = np.arange(60_000.0).reshape(-1, 6)


@pytest.fixture
def path(tmp_path):
    np.save(tmp_path / "frames.npy", FRAMES)
    return tmp_path / "frames.npy"


@pytest.mark.parametrize("frames", [FRAMES, np.asfortranarray(FRAMES), FRAMES.astype(">i4"), FRAMES[:0]])
def test_npy_file_gives_what_was_saved_and_holds_no_descriptor(path, frames):
    np.save(path, frames)
    file = pickle.loads(pickle.dumps(NpyFile(path)))
    assert (file.shape, file.dtype, len(file)) == (frames.shape, frames.dtype, len(frames))
    np.testing.assert_array_equal(file, frames)
    assert not np.asarray(file).flags.writeable
    assert np.array(file).flags.writeable
    assert str(path) not in [opened.path for opened in psutil.Process().open_files()]


@pytest.mark.parametrize("other", [FRAMES[:5], FRAMES + 1, np.vstack([FRAMES, FRAMES])])
def test_a_file_that_changed_is_refused(path, other):
    file = NpyFile(path)
    np.save(path, other)
    with pytest.raises(ValueError, match=r"frames\.npy has changed"):
        np.asarray(file)


@pytest.mark.parametrize(
    "view", [np.asarray, np.transpose, lambda a: a[7:900], lambda a: a[::-2, 1:4], lambda a: a.reshape(-1, 3)]
)
def test_views_of_a_memory_map_travel_by_name(path, view):
    message = pickle.dumps(by_name(view(np.load(path, mmap_mode="r"))))
    assert len(message) < 1000
    np.testing.assert_array_equal(pickle.loads(message), view(FRAMES))


def test_a_map_that_differs_from_its_file_travels_whole(path):
    private, orphan = np.load(path, mmap_mode="c"), np.load(path, mmap_mode="r")
    private[5] = -1
    doubled = orphan * 2
    assert by_name(private) is private
    assert by_name(doubled) is doubled
    path.unlink()
    assert by_name(orphan) is orphan
    np.save(path, FRAMES + 1)
    assert by_name(orphan) is orphan


@pytest.mark.parametrize("n_frames", [None, 9_998, 20_000])
def test_a_transposed_file_is_read_where_it_lies(path, n_frames):
    np.save(path, np.ascontiguousarray(FRAMES.T))
    file = pickle.loads(pickle.dumps(NpyFile(path, transposed=True, n_frames=n_frames)))
    assert file.shape == FRAMES[:n_frames].shape
    np.testing.assert_array_equal(file, FRAMES[:n_frames])
    assert not np.asarray(file).flags.writeable  # As a copy would be.
    np.save(path, np.ascontiguousarray(FRAMES.T + 1))
    with pytest.raises(ValueError, match="has changed"):
        np.asarray(file)
