"""The review loop without a browser."""

from pathlib import Path

import pytest

from pystruct_align.io import Cue, format_cues, read_cues

ALIGN = "align in -o out --fps 10"


@pytest.fixture(autouse=True)
def recordings(make):
    make("in", n_recordings=3)


def shift(path, line, seconds=0.25):
    """Start a line of a result later, and return its times."""
    cues = read_cues(path)
    cues[line] = cues[line]._replace(start=round(cues[line].start + seconds, 3))
    Path(path).write_text(format_cues(cues, Path(path).suffix[1:]), "utf-8")
    return cues[line].times


def times(path, **options):
    return [cue.times for cue in read_cues(path, **options)]


def test_an_edited_cue_is_known_on_this_run_and_on_later_ones(run):
    run(ALIGN)
    edited = shift("out/take0.srt", 1)
    assert "took 1 changed line from" in run(f"{ALIGN} --format json")
    assert times("out/corrections/take0.csv") == [[], edited, [], []]
    assert read_cues("out/take0.json")[1].confidence == 1

    dropped = shift("out/take0.srt", 2)
    assert "took" not in run(f"{ALIGN} --overwrite")
    assert times("out/take0.srt")[1] == edited
    assert times("out/take0.srt")[2] != dropped
    assert times("out/corrections/take0.csv") == [[], edited, [], []]

    assert "unedited" not in run("align in -o other --fps 10 --times out/corrections")
    assert times("other/take0.srt")[1] == edited


def test_a_stale_editor_loses_no_correction(run):
    times_given = f"{ALIGN} --times in-truth"  # so that a correction moves no other line
    run(times_given)
    stale = Path("out/take0.srt").read_text()
    corrected = shift("out/take0.srt", 1)
    run(times_given)

    Path("out/take0.srt").write_text(stale)
    edited = shift("out/take0.srt", 3)
    said = run(times_given)
    assert times("out/corrections/take0.csv") == [[], corrected, [], edited]
    assert "seems to be saved from an older version" in said


def test_a_correction_that_an_edit_replaces_is_set_aside(run):
    run(ALIGN)
    first = shift("out/take0.srt", 1, 0.1)
    run(ALIGN)
    second = shift("out/take0.srt", 1, 0.1)
    said = run(ALIGN)
    assert times("out/corrections/take0.csv") == [[], second, [], []]
    assert times("out/set-aside/corrections/take0.1.csv") == [[], first, [], []]
    assert "take0.1.csv" in said


def test_the_table_can_be_edited_too(run):
    run(f"{ALIGN} --format table")
    rows = Path("out/alignment.csv").read_text().splitlines(keepends=True)
    Path("out/alignment.csv").write_text("".join(rows[:-1]))
    assert "1 of them as not happening" in run(f"{ALIGN} --format table")
    assert [path.name for path in Path("out/corrections").iterdir()] == ["take2.csv"]
    assert [cue.missing for cue in read_cues("out/alignment.csv", recording="take2")] == [False] * 3 + [True]


def test_edits_that_cannot_be_taken_in_are_refused_and_nothing_is_written(run):
    run(f"{ALIGN} --format srt --format csv")
    shift("out/take0.srt", 1, 0.2)
    shift("out/take0.csv", 1, 0.3)
    first, second, *others = read_cues("out/take1.srt")
    swapped = [Cue(first.text, *second.times), Cue(second.text, *first.times), *others]
    Path("out/take1.srt").write_text(format_cues(swapped, "srt"))
    shift("out/take2.srt", 1)
    before = {path: path.read_bytes() for path in Path("out").rglob("*.*") if path.is_file()}
    said = run(f"{ALIGN} --format srt --format csv", 1)
    assert "2 problems" in said
    assert "in another way" in said
    assert "timed before an earlier line" in said
    assert {path: path.read_bytes() for path in Path("out").rglob("*.*") if path.is_file()} == before


def test_a_changed_script_keeps_its_corrections_and_loses_none(run):
    lines = Path("in/take0.txt").read_text().split("\n")
    kept, orphan = read_cues("in-truth/take0.json")[2:]
    Path("out/corrections").mkdir(parents=True)
    stored = format_cues([Cue(lines[0]), Cue(lines[1]), kept, orphan], "csv")
    Path("out/corrections/take0.csv").write_text(stored)
    Path("in/take0.txt").write_text("\n".join([*lines[1:3], "Something else"]))
    assert f"no longer has 1 corrected line, such as {orphan.text!r}" in run(ALIGN)
    assert times("out/take0.srt")[1] == kept.times
    assert Path("out/corrections/take0.csv").read_text() == stored

    edited = shift("out/take0.srt", 0, 0.05)
    run(ALIGN)
    assert times("out/corrections/take0.csv") == [edited, kept.times, []]
    assert Path("out/set-aside/corrections/take0.1.csv").read_text() == stored


def test_our_own_results_are_no_truth(run):
    lines = Path("in/take0.txt").read_text().split("\n")
    run(f"{ALIGN} --format json")
    assert "take0.json (and 2 more) is an unedited result" in run("align in -o again --fps 10 --times out")

    reported = [Cue(lines[0], confidence=0.0, missing=True), Cue(lines[1], missing=True)]
    Path("take0.csv").write_text(format_cues(reported, "csv"))
    run(f"{ALIGN} --format json --times take0.csv")
    assert [cue.missing for cue in read_cues("out/take0.json")] == [False, True, False, False]
