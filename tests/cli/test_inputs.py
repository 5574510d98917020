"""Folders, scripts and known times as people have them, and the results that they get."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from pystruct_align.cli import main
from pystruct_align.cli.scripts import are_symbols
from pystruct_align.io import format_cues, format_table, load_model, read_cues

ALIGN = "align in -o out --fps 10"


@pytest.fixture(autouse=True)
def recordings(make):
    make("in")
    Path("known").mkdir()


def spans(path):
    return [cue[:3] for cue in read_cues(path)]


def names(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("take*")}


def test_every_format_that_is_asked_for_is_written(run):
    said = run(f"{ALIGN} --format textgrid --format eaf --format audacity --format chapters --format table")
    suffixes = [".TextGrid", ".eaf", ".labels.txt", ".chapters.txt"]
    assert names("out") == {f"take{index}{suffix}" for index in range(6) for suffix in suffixes}
    assert "YouTube shows chapters only if each lasts 10 s" in said
    scores = {run(f"score out in-truth --format {format}") for format in ("eaf", "audacity", "table")}
    assert scores == {run("score out/alignment.csv in-truth")}
    assert float(scores.pop().split()[-2]) > 85


def test_results_among_the_inputs_are_not_taken_for_scripts(run):
    run("align in -o in --fps 10 --format audacity --format table")
    assert "Warning" not in run("align in -o in --fps 10 --format audacity")
    assert "Warning" not in run("score in in-truth")


def test_subfolders_are_searched_on_request_and_mirrored(run, make):
    Path("study").mkdir()
    Path("study-truth").mkdir()
    for seed, person in enumerate(["p1", "p2"]):
        make(person, n_recordings=2, seed=seed)
        shutil.move(person, "study")
        shutil.move(f"{person}-truth", f"study-truth/{person}")
    os.symlink("..", "study/p1/up")
    shutil.copytree("in", "study/.hidden")
    shutil.copytree("study-truth/p2", "known/p2")
    assert "Pass --recursive" in run("align study -o out --fps 10", 1)
    run("align study -o out --fps 10 --recursive --times known --format csv")
    assert names("out") == {f"{person}/take{n}.csv" for person in ("p1", "p2") for n in (0, 1)}
    said = run("score out study-truth --recursive")
    assert re.search(r"p2/take0 +4 +100.0", said)
    assert float(re.search(r"p1/take0 +4 +(\S+)", said)[1]) > 85


@pytest.mark.parametrize("place", ["known/all.csv", "known"])
def test_one_table_gives_the_times_of_several_recordings(run, place):
    shifted = {
        name: [cue._replace(start=round(cue.start + 0.013, 3)) for cue in read_cues(f"in-truth/{name}.json")]
        for name in ("take1", "take4")
    }
    Path("known/all.csv").write_text(format_table({name: cues[::-1] for name, cues in shifted.items()}))
    run(f"{ALIGN} --times {place} --format json")
    for name, cues in shifted.items():
        assert spans(f"out/{name}.json") == [cue[:3] for cue in cues]


def test_known_times_in_milliseconds_and_under_the_names_of_exports(run):
    truth = read_cues("in-truth/take0.json")
    rows = "".join(f"{cue.text},{cue.start * 1000 + 1:.0f},{cue.end * 1000:.0f}\n" for cue in truth)
    Path("known/take0.Table.1.selections.txt").write_text("text,start,end\n" + rows)
    Path("known/take1.txt").write_text("remember the salt")
    said = run(f"{ALIGN} --times known --format json")
    assert "read its times as milliseconds" in said
    assert "take1.txt: there are no times in it" in said
    assert [start for _, start, _ in spans("out/take0.json")] == [
        round(cue.start + 0.001, 3) for cue in truth
    ]


def test_times_are_the_script_where_there_is_none(run):
    Path("in/take0.txt").unlink()
    shutil.copy("in-truth/take0.json", "in")
    assert "take0.json, pass --times in" in run(ALIGN, 1)
    Path("in/take1.txt").write_text(format_cues(read_cues("in-truth/take1.json"), "audacity"))
    assert "for want of a script" in run(f"{ALIGN} --times in --format csv")
    for name in ("take0", "take1"):
        assert spans(f"out/{name}.csv") == spans(f"in-truth/{name}.json")
    Path("in/take0.json").write_text(format_cues(read_cues("in-truth/take0.json")[:1], "json"))
    assert "If more happens after that" in run(f"{ALIGN} --times in --format csv")


@pytest.mark.parametrize("options", ["", "--times in", "--times in --script steps.txt"])
def test_labels_beside_a_recording_give_its_times(run, options):
    shutil.copy("in/take1.txt", "steps.txt")
    Path("in/take1.txt").write_text(format_cues(read_cues("in-truth/take1.json"), "audacity"))
    assert "take1.txt" not in run(f"{ALIGN} --format csv {options}")
    assert spans("out/take1.csv") == spans("in-truth/take1.json")


def test_a_script_with_a_title_and_starts(run):
    truth = read_cues("in-truth/take0.json")
    starts = [round(cue.start + 0.25, 2) for cue in truth]
    lines = [f"0:{start:05.2f} {cue.text}" for start, cue in zip(starts, truth, strict=True)]
    Path("in/take0.txt").write_text("\n".join(["# Lunch", *lines]))
    assert "left out as a title, heading or rule: line 1 ('# Lunch')" in run(f"{ALIGN} --format csv")
    assert [span[:2] for span in spans("out/take0.csv")] == [
        (c.text, s) for c, s in zip(truth, starts, strict=True)
    ]


@pytest.mark.parametrize(
    ("script", "status", "message"),
    [
        ("Chop onions. Stir the pot. Pour water.", 1, "is one paragraph.*line of its own"),
        ("1. Chop onions 2. Pour water", 1, "is one paragraph"),
        ("Chop onions, stir the pot, then pour water", 0, "is one line"),
        (
            "Chop onions until they are fine. Stir the pot now and\nthen. Pour water.",
            0,
            "looks like a paragraph",
        ),
        ("idle\n" * 40 + "Pour water\n" * 40, 1, "has a label for each frame.*one line for each run"),
        ("".join(f"{n}\t{n // 40}\n" for n in range(800)), 1, "has a label for each frame"),
        ("Chop onions 0:00\nPour water 0:04", 0, "every line ends in a time"),
        ("0:05 Chop onions\n0:02 Pour water", 1, "'Pour water' is timed before an earlier line"),
    ],
    ids=range(8),
)
def test_a_script_that_is_no_list_of_steps_is_named(run, script, status, message):
    Path("in/take0.txt").write_text(script)
    assert re.search(f"take0.txt: {message}", run(ALIGN, status))


def test_a_marker_makes_a_paragraph_one_step(run):
    Path("in/take0.txt").write_text("- Chop onions. Stir the pot. Pour water.")
    assert "take0.txt" not in run(ALIGN)
    assert len(read_cues("out/take0.srt")) == 1


def test_scripts_that_the_shared_one_replaces_are_named(run):
    said = run(f"{ALIGN} --script in/take0.txt")
    assert re.search(r"left out in.take1.txt, .* and 2 more: --script gives", said)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("C:maj C#:maj Eb:min", True),
        ("Am F#m7 Bbmaj Gsus", True),
        ("h# aa sch tʃ aː", True),
        ("0 1 22", True),
        ("chop stir cut", False),
        ("cut_tomato cut_cheese", False),
        ("炒める 切る", False),
    ],
)
def test_symbols_are_told_from_words(lines, expected):
    assert are_symbols(2 * lines.split()) == expected


def test_symbols_that_occur_once_are_labels_if_words_would_confuse_them():
    assert are_symbols(["C", "C#", "G"])
    assert not are_symbols(["cut", "mix", "fry"])


def test_symbols_are_labels_unless_words_are_asked_for(run):
    # As words, all four are "c".
    chords = {"Chop onions": "C", "Stir the pot": "C#", "Pour water": "c", "Wash a plate": "c#"}
    for script in Path("in").glob("*.txt"):
        script.write_text("\n".join(chords[line] for line in script.read_text().split("\n")))
    assert "look like symbols" in run(f"{ALIGN} --save-model default.model")
    assert load_model("default.model").text is None
    run("align in -o labels --fps 10 --text labels")
    assert spans("out/take0.srt") == spans("labels/take0.srt")
    run(f"{ALIGN} --text words --save-model words.model")
    assert load_model("words.model").text is not None


@pytest.mark.parametrize("turned", [[3], range(6)])
def test_transposed_arrays_are_named(run, turned):
    for index in turned:
        np.save(f"in/take{index}.npy", np.load(f"in/take{index}.npy").T)
    said = run(ALIGN, 1)
    assert "(n_features, n_frames), transpose it" in said
    assert "problems" not in said


def test_transposed_arrays_of_one_length_are_suspected(run):
    for path in Path("in").glob("*.npy"):
        np.save(path, np.load(path)[:60].T)
    assert "transpose the arrays" in run(ALIGN)


@pytest.mark.parametrize(
    "command",
    [
        [*ALIGN.split(), "--format", "csv"],
        ["score", "in-truth", "in-truth"],
        ["align", "in", "-o", "out"],
        ["demo", "\x1b[2J"],
    ],
)
def test_escape_codes_do_not_reach_the_terminal(command):
    for path in [*Path("in").iterdir(), *Path("in-truth").iterdir()]:
        if path.suffix == ".txt":
            path.write_text("\n".join(f"{line} \x9b2J" for line in path.read_text().split("\n")), "utf-8")
        path.rename(path.with_name(f"\x1b[2J{path.name}"))
    said = CliRunner().invoke(main, command, color=True, catch_exceptions=False).output
    assert r"\x1b[2J" in said
    assert not {"\x1b", "\x9b"} & set(said)
