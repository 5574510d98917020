import numpy as np
import pytest

from pystruct_align.io import Cue, ReadingNote, match_lines, read_script, read_steps, wording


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
        (b"# Soup\n---", "holds only headings"),
        (b"0:00 chop\n0:75 stir", "line 2: '0:75' is not a time"),
        ("sauté".encode("cp1252"), "not UTF-8"),
        ("stir".encode("utf-16-le"), "line 1 holds the control character"),
        (b"stir\n" * 4_000_001, "larger than the limit of 20 MB"),
    ],
    ids=range(6),
)
def test_unreadable_scripts_are_refused(tmp_path, content, cause):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(ValueError, match=f"a.txt: {cause}"):
        read_script(tmp_path / "a.txt")


@pytest.mark.parametrize(
    "marker",
    [
        "1. ",
        "12.",
        "3) ",
        "(4) ",
        "- ",
        "* ",
        "•",
        "b) ",
        "Step 2: ",
        "1、",
        "- [ ] ",
        "[x] ",
        "☐ ",
        "**3.** ",
    ],
)
def test_list_markers_are_no_part_of_the_wording(marker):
    assert wording(f"{marker}Stir\xa0 well") == "Stir well"


@pytest.mark.parametrize(
    "line",
    [
        "3",
        "3.",
        "-",
        "2 eggs",
        "1.5 cups",
        "-5 degrees",
        "A. Smith enters",
        "2*3*4",
        "cut_and_mix",
        "*",
        "[m]",
    ],
)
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


@pytest.mark.parametrize("line", ["**Stir well**", "*Stir* well", "- __Stir__ _well_", "**_Stir_ well**"])
def test_emphasis_is_no_part_of_the_wording(line):
    assert wording(line) == "Stir well"


def script(tmp_path, text):
    (tmp_path / "a.txt").write_text(text, "utf-8")
    return tmp_path / "a.txt"


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        ("# Soup\nchop\n## Later\nstir\n\n* * *\nserve", "# Soup"),
        ("Soup\n====\nchop\nstir\n---\nserve", "Soup"),
        ("----\nSoup\n----\n\nchop\nstir\nserve", "Soup"),
        ("Soup\n1. chop\n2. stir\n3. serve", "Soup"),
        ("Soup\nServes four\n\n- chop\n- stir\n\nAt the table\n- serve", "Serves four"),
        ("Soup\n\nSteps:\n\nchop\nstir\nserve", "Steps:"),
        ("**What to do:**\n  - [ ] chop\n  - [x] **stir**\nAt the table:\n  - [ ] serve", "At the table:"),
        ("**Soup**\n1) chop\n2) stir\n**Table**\n1) serve", "Table"),
        ("Soup\n1. chop\n2. stir\nserve", "Soup"),
        ("Soup\n## Ingredients\n- leeks\n- stock\n## Method\n1. chop\n2. stir\n3. serve", "leeks"),
        ("# Before\n- chop\n# Steps\n- stir\n- serve", "# Steps"),
    ],
)
def test_titles_headings_and_rules_are_left_out_and_named(tmp_path, text, left_out):
    with pytest.warns(ReadingNote, match=f"a.txt: left out .*{left_out}"):
        assert [wording(line) for line in read_script(script(tmp_path, text))] == ["chop", "stir", "serve"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        "a:\nh#\n#\n-\n--\ni:",
        "**chop**\n*stir*\n[ ] serve",
        "chop\n stir\nserve",
        "chop\n    stir\n    serve",
        "chop\n2. stir\n3. serve",
        "1. chop\n\nlet it rest\n\n2. stir\n3. serve",
        "1. chop\n   a) onions\n   b) leeks",
        "Hello\n- Who is there?\nA friend\nCome in",
        "start, stop, repeat\n1, 2, go\nbake for 1:30\n10:30 am bell",
        "weigh\ndrop 0.5, 1.0, 2.0, then wait\nrinse\ndry",
    ],
)
def test_steps_that_only_look_like_something_else_stay(tmp_path, text):
    assert read_script(script(tmp_path, text)) == [line.strip() for line in text.split("\n") if line]


@pytest.mark.parametrize("marker", ["", "1. ", "- "])
def test_an_indented_line_continues_its_step(tmp_path, marker):
    text = f"{marker}chop the\n\tonions\n   finely\n{marker}stir"
    with pytest.warns(ReadingNote, match=r"joined .*line 2 \('onions'\), line 3"):
        assert read_script(script(tmp_path, text)) == [f"{marker}chop the onions finely", f"{marker}stir"]


@pytest.mark.filterwarnings("ignore::pystruct_align.io.ReadingNote")
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My soup\n00:00 chop\n1:06 - stir\nserve", [Cue("chop", 0), Cue("stir", 66), Cue("serve")]),
        ("chop\n[1:00:06.5] stir\n(1:00:09) serve", [Cue("chop"), Cue("stir", 3606.5), Cue("serve", 3609)]),
        ("1. **0:02** chop\n2. 0:06–0:09 stir", [Cue("1. chop", 2), Cue("2. stir", 6, 9)]),
        ("0:00 C\n0:02 Am", [Cue("C", 0), Cue("Am", 2)]),
        ("0:02\nchop\n0:06\nstir", [Cue("chop", 2), Cue("stir", 6)]),
        ("5.5\t8\tstir\n1.5\t4\tchop", [Cue("chop", 1.5, 4), Cue("stir", 5.5, 8)]),
    ],
)
def test_times_in_a_script_are_known_times(tmp_path, text, expected):
    np.testing.assert_equal(read_steps(script(tmp_path, text)), expected)
