import errno
import os
import resource
import tempfile

import numpy as np
import psutil
import pytest

from pystruct_align.shards import scratch_array


@pytest.fixture(autouse=True, params=["fallocate", "zeros"])
def temporary_folder(request, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    if request.param == "zeros":
        monkeypatch.delattr(os, "posix_fallocate", raising=False)


def open_in(folder):
    """The status of each file of that folder, named or not, that this process has open."""
    links = [entry.path for entry in os.scandir("/proc/self/fd")]
    return [os.stat(link) for link in links if os.path.realpath(link).startswith(str(folder))]


@pytest.mark.parametrize("shape", [(300, 7), (np.int64(5),), (0, 4)])
def test_it_is_a_plain_array_of_zeros(shape):
    array = scratch_array(shape, np.float32)
    array += 2
    assert type(array) is np.ndarray
    np.testing.assert_array_equal(array, np.full(shape, 2, np.float32), strict=True)


@pytest.mark.skipif(not psutil.LINUX, reason="reads /proc")
def test_its_space_is_taken_at_once_and_given_back(tmp_path):
    array = scratch_array((1000, 400), np.float64)
    (status,) = open_in(tmp_path)
    assert status.st_blocks * 512 >= array.nbytes
    del array
    assert not open_in(tmp_path) and not list(tmp_path.iterdir())


def test_lack_of_room_names_the_folder_and_the_cure(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"4\.0 MB .*TMPDIR") as refusal:
            scratch_array((1000, 1000), np.float32)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (refusal.value.errno, refusal.value.filename) == (errno.EFBIG, str(tmp_path))
