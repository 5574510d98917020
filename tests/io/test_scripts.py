import pytest

from pystruct_align.io import read_script
from pystruct_align.io.scripts import match_lines, wording


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_script_reads_the_same_however_it_was_saved(tmp_path, encoding, end):
    text = end.join(["", "1. Нарезать  лук ", " ", "\t- 炒める\xa0", ""])
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_script(tmp_path / "a.txt") == ["1. Нарезать  лук", "- 炒める"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n\n", "the script is empty"),
        ("sauté".encode("cp1252"), "not UTF-8"),
        ("stir".encode("utf-16-le"), "line 1 holds the control character"),
        (b"stir\n" * 4_000_001, "larger than the limit of 20 MB"),
    ],
    ids=range(4),
)
def test_unreadable_scripts_are_refused(tmp_path, content, cause):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(ValueError, match=f"a.txt: {cause}"):
        read_script(tmp_path / "a.txt")


@pytest.mark.parametrize("marker", ["1. ", "12.", "3) ", "(4) ", "- ", "* ", "•", "b) ", "Step 2: ", "1、"])
def test_list_markers_are_no_part_of_the_wording(marker):
    assert wording(f"{marker}Stir\xa0 well") == "Stir well"


@pytest.mark.parametrize("line", ["3", "3.", "-", "2 eggs", "1.5 cups", "-5 degrees", "A. Smith enters"])
def test_what_only_looks_like_a_marker_stays(line):
    assert wording(line) == line


def test_cues_match_despite_styling_wrapping_and_numbering():
    lines = ["1. Chop.", "2. Stir", "3. Stir", "4. 玉ねぎを切る"]
    assert match_lines(["<i>chop</i>", "玉ねぎを 切る"], lines) == [0, 3]
    assert match_lines(["3. Stir"], lines) == [2]
    assert match_lines(["stir", "stir"], lines) == [1, 2]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["C", "C#"], "cue 2, 'C#', matches no line"),
        (["D", "C"], "out of order"),
        (["G"], "line 2 or line 4"),
    ],
)
def test_cues_that_do_not_match_are_refused(texts, cause):
    with pytest.raises(ValueError, match=cause):
        match_lines(texts, ["C", "G", "D", "G"])
