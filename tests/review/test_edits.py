"""Which cues of an edited result are the user's."""

import io

import pandas as pd
import pytest

from pystruct_align.io import FORMATS, Cue, format_cues, format_table
from pystruct_align.review import find_edits

WRITTEN = [
    Cue("stir", 0.13337, 1.26667, 0.4),
    Cue("stir", confidence=0.0, missing=True),
    Cue("<b>pour</b> & wait", 2.03337, 3.56667, 0.9),
    Cue("serve", 4.03337, 5.16667, 0.7),
]


def changes(tmp_path, cues, format="srt", versions=(WRITTEN,), edit=str):
    path = tmp_path / f"soup{FORMATS[format].suffix}"
    path.write_text(edit(format_cues(cues, format)), "utf-8")
    found = find_edits(path, [{"soup": version} for version in versions])["soup"].changes
    return {line: "missing" if cue.missing else cue.times for line, cue in found.items()}


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "chapters"])
def test_only_a_moved_or_deleted_cue_counts(tmp_path, format):
    assert changes(tmp_path, WRITTEN, format) == {}
    assert changes(tmp_path, [*WRITTEN[:3], Cue("serve", 4.5, 5.25)], format) == {3: [4.5, 5.25]}
    written = [WRITTEN[0], *WRITTEN[2:]]
    assert changes(tmp_path, written[:2], format, [written]) == {2: "missing"}


def test_an_editor_may_round_all_times_to_hundredths(tmp_path):
    rounded = [cue._replace(start=round(cue.start, 2), end=round(cue.end, 2)) for cue in WRITTEN]
    assert changes(tmp_path, [*rounded[:3], Cue("serve", 4.5, 5.17)]) == {3: [4.5, 5.17]}


def test_an_editor_may_have_held_an_older_version(tmp_path):
    later = [cue._replace(start=cue.start + 0.2) for cue in WRITTEN]
    edited = [*WRITTEN[:3], Cue("serve", 4.5, 5.25)]
    assert changes(tmp_path, edited, versions=[later, WRITTEN]) == {3: [4.5, 5.25]}


def test_a_correction_can_be_set_back_to_the_old_guess(tmp_path):
    corrected = [*WRITTEN[:3], Cue("serve", 4.5, 5.25, 1.0)]
    assert changes(tmp_path, WRITTEN, versions=[corrected, WRITTEN]) == {3: [4.033, 5.167]}


def test_an_older_version_with_another_edit_does_not_undo_a_correction(tmp_path):
    corrected = [Cue("stir", 0.5, 1.0, 1.0), *WRITTEN[1:]]
    edited = [*WRITTEN[:3], Cue("serve", 4.5, 5.25)]
    assert changes(tmp_path, edited, versions=[corrected, WRITTEN]) == {3: [4.5, 5.25]}


def test_an_older_version_saved_as_it_was_does_not_undo_several_corrections(tmp_path):
    once = [Cue("stir", 0.5, 1.0, 1.0), *WRITTEN[1:]]
    twice = [*once[:3], Cue("serve", 4.5, 5.25, 1.0)]
    assert changes(tmp_path, WRITTEN, versions=[twice, once, WRITTEN]) == {}


def test_an_older_table_with_an_edit_to_another_recording_does_not_undo_a_correction(tmp_path):
    guesses = [WRITTEN[0], WRITTEN[3]]
    corrected = [Cue("stir", 0.5, 1.0, 1.0), guesses[1]]
    path = tmp_path / "alignment.csv"
    path.write_text(format_table({"soup": guesses, "stew": [guesses[0], Cue("serve", 4.5, 5.25)]}), "utf-8")
    edits = find_edits(path, [{"soup": corrected, "stew": guesses}, {"soup": guesses, "stew": guesses}])
    assert (edits["soup"].changes, edits["soup"].outdated) == ({}, [0])
    assert edits["stew"].changes[1].times == [4.5, 5.25]


def test_a_row_may_be_marked_as_missing_in_an_added_column(tmp_path):
    def edit(text):
        return text.replace("confidence", "confidence,missing").replace("4.03337,5.16667,0.7", ",,0.7,true")

    written = [WRITTEN[0], *WRITTEN[2:]]
    assert changes(tmp_path, written, "csv", [written], edit) == {2: "missing"}


def with_column(name):
    return lambda text: text.replace("\n", ",5\n").replace(",5\n", f",{name}\n", 1)


def test_the_row_numbers_that_pandas_adds_are_no_column_of_the_users(tmp_path):
    assert changes(tmp_path, WRITTEN, "csv", edit=lambda text: pd.read_csv(io.StringIO(text)).to_csv()) == {}


@pytest.mark.parametrize(
    ("format", "edit", "cause"),
    [
        ("srt", lambda text: text.replace("serve", "Serve."), "could be line|was changed"),
        ("csv", lambda text: text.replace("serve", "Serve."), "was changed"),
        ("json", lambda text: text.replace("serve", "eat"), "matches no line"),
        ("srt", lambda text: text.replace("serve", "<i>serve</i>"), "styling"),
        ("csv", lambda text: text.replace("\n", ",remark\n", 2), "column of your own"),
        ("csv", with_column("rating"), "column of your own, 'rating'"),
        ("csv", with_column("duration"), "column of your own, 'duration'"),
        ("csv", with_column(""), "column of your own"),
        ("json", lambda text: text.replace('"text"', '"rating": 5, "text"', 1), "'rating'"),
        ("json", lambda text: text.replace('"text"', '"tags": ["hot"], "text"', 1), "'tags'"),
        ("srt", lambda text: "", "no lines"),
        ("chapters", str, "whole seconds"),
    ],
)
def test_an_edit_that_rewriting_would_lose_is_refused(tmp_path, format, edit, cause):
    with pytest.raises(ValueError, match=cause):
        changes(tmp_path, WRITTEN, format, edit=edit)
