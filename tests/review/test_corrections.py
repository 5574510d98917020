from math import nan
from pathlib import Path

from pystruct_align.io import Cue
from pystruct_align.review import CorrectionFiles, overlay, same_lines

DATA = Path(__file__).parent / "data"  # Never rewrite these files: users have their like.
STORED = [
    Cue("Chop the onions", 1.5, 4.25),
    Cue('=Stir, then "taste"'),
    Cue("Add crème", missing=True),
    Cue("Stir", start=7.0),
    Cue("Serve", end=12.5),
]


def test_the_stored_format_is_read_and_written(tmp_path):
    saved = CorrectionFiles(DATA).read("soup", [cue.text for cue in STORED])
    assert repr(saved.cues) == repr(STORED)
    CorrectionFiles(tmp_path).write("soup", STORED)
    written = (tmp_path / "corrections/soup.csv").read_text("utf-8")
    assert written == (DATA / "corrections/soup.csv").read_text("utf-8")


def test_labels_that_are_numbers_and_a_file_with_nothing_left_come_back(tmp_path):
    files = CorrectionFiles(tmp_path)
    for cues in ([Cue("1", end=2000.0), Cue("2"), Cue("3")], [Cue("7"), Cue("0:05"), Cue("7")]):
        files.write("a/b", cues)
        assert repr(files.read("a/b", [cue.text for cue in cues]).cues) == repr(cues)


def test_a_script_that_repeats_itself_does_not_slip_by_a_cycle():
    changed = same_lines(list("abcabcabcabc"), list("abcaXcabcabc"))
    assert changed == {line: line for line in range(12) if line != 4}
    assert same_lines(["1. wash", "2. dry"], ["1. soak", "2. wash", "3. dry"]) == {0: 1, 1: 2}


def test_corrections_displace_only_the_given_times_that_contradict_them():
    given = [Cue("a", 1.0, 3.0), Cue("b", missing=True), Cue("c", 5.0, 6.0), Cue("d", 7.0, 8.0)]
    corrections = [Cue("a"), Cue("b", 2.0, 4.0), Cue("c", end=6.5), Cue("d", missing=True)]
    expected = [Cue("a", 1.0, nan), Cue("b", 2.0, 4.0), Cue("c", 5.0, 6.5), Cue("d", missing=True)]
    assert repr(overlay(given, corrections)) == repr(expected)


def test_corrections_of_a_log_on_the_unix_clock_come_back(tmp_path):
    CorrectionFiles(tmp_path).write("walk", [Cue("sit", 1_700_000_001.12, 1_700_000_002.0)])
    assert CorrectionFiles(tmp_path).read("walk", ["sit"]).cues[0].times == [
        1_700_000_001.12,
        1_700_000_002.0,
    ]
