from fractions import Fraction
from types import SimpleNamespace

import numpy as np

from pystruct_align.cli.discovery import find_recordings
from pystruct_align.cli.terminal import Problems


def test_frame_108000_of_ntsc_video_is_at_3603_6_seconds(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((108_001, 1), "u1"))
    (tmp_path / "a.txt").write_text("stir")
    (recording,) = find_recordings(tmp_path, Fraction(30000, 1001), None, None, Problems())
    alignment = SimpleNamespace(start=[3], stop=[108_000], confidence=np.ones(1))
    assert recording.cues(alignment) == [("stir", 0.1001, 3603.6, 1, False)]


def test_two_files_that_could_be_meant_are_a_problem(tmp_path):
    for name in ("a.npy", "a.txt", "a.srt", "A.csv", "b.mp4"):
        (tmp_path / name).touch()
    find_recordings(tmp_path, Fraction(1), None, tmp_path, problems := Problems())
    said = "\n".join(problems.messages)
    assert "a.srt have the same name" in said
    assert "b.mp4: has no .npy file" in said


def test_a_missing_line_is_minus_one_in_frames_and_comes_back_missing(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((50, 2)))
    (tmp_path / "a.txt").write_text("chop\ntaste\nstir\nserve")
    (tmp_path / "a.csv").write_text("text,start,end,missing\nchop,1,2,\ntaste,,,TRUE\nstir,,,FALSE")
    (recording,) = find_recordings(tmp_path, Fraction(10), None, tmp_path, problems := Problems())
    assert not problems.messages
    np.testing.assert_equal(recording.known_frames(), [[10, 20], [-1, -1], [np.nan] * 2, [np.nan] * 2])
    alignment = SimpleNamespace(
        start=[10, np.nan, 30, np.nan], stop=[20, np.nan, 40, np.nan], confidence=np.ones(4)
    )
    cues = recording.cues(alignment)
    assert [(cue.timed, cue.missing) for cue in cues] == [(True, False), (False, True)] * 2
