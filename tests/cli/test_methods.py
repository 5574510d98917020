import json
import shutil
import subprocess
import sys
from math import isnan
from pathlib import Path

import numpy as np
import pytest

from pystruct_align.io import Cue, format_cues, read_cues
from pystruct_align.metrics import span_scores

OTHERS = ["clustering", "ordered-model"]


def jaccard(result, truth):
    spans = [[(cue.start, cue.end) for cue in read_cues(path)] for path in (truth, result)]
    return span_scores(*spans).mean()


def time_some(n_recordings=4):
    Path("known").mkdir()
    for path in sorted(Path("in-truth").iterdir())[:n_recordings]:
        shutil.copy(path, "known")


@pytest.mark.parametrize("method", OTHERS)
@pytest.mark.parametrize("text", ["words", "labels"])
def test_a_method_aligns_saves_and_gives_no_confidence(make, run, method, text):
    make("in")
    time_some()
    formats = "--format json --format csv --format table"
    said = run(
        f"align in -o out --fps 10 --times known --method {method} --text {text} {formats} --save-model m"
    )
    assert jaccard("out/take5.json", "in-truth/take5.json") > 0.9
    assert read_cues("out/take0.json")[1][:3] == read_cues("known/take0.json")[1][:3]
    cues = [*read_cues("out/take0.csv"), *read_cues("out/alignment.csv", recording="take5")]
    assert all(isnan(cue.confidence) for cue in cues)
    assert {item["confidence"] for item in json.loads(Path("out/take5.json").read_text())["items"]} == {None}
    assert "doubtful" not in said and "confident" not in said
    assert "worst first" not in Path("out/alignment.html").read_text("utf-8")

    run("align in/take5.npy -o applied --fps 10 --model m --format json")
    assert Path("applied/take5.json").read_text() == Path("out/take5.json").read_text()


@pytest.mark.parametrize("method", OTHERS)
@pytest.mark.parametrize("kind", ["sounds", "logs"])
def test_other_kinds_of_recording(request, run, method, kind):
    request.getfixturevalue(kind)
    time_some()
    run(f"align in -o out --times known --method {method} --save-model m")
    run("align in -o applied --model m")
    assert jaccard("applied/take5.srt", "in-truth/take5.json") > 0.8


@pytest.mark.parametrize("method", OTHERS)
def test_odd_times_and_missing_lines_are_kept_in_training_and_with_a_model(make, run, method):
    make("in")
    time_some(3)
    lines = Path("in/take4.txt").read_text().splitlines()
    Path("in/take4.txt").write_text("\n".join([lines[3], *lines]))
    known = [Cue(lines[3], missing=True), Cue(lines[0]), Cue(lines[1], 0.52, 0.91), Cue(lines[2], 1.2)]
    Path("known/take4.csv").write_text(format_cues([*known, Cue(lines[3])], "csv"))
    nothing = [Cue(line, missing=True) for line in Path("in/take3.txt").read_text().splitlines()]
    Path("known/take3.csv").write_text(format_cues(nothing, "csv"))
    for folder, options in {"out": f"--method {method} --save-model m", "applied": "--model m"}.items():
        run(f"align in -o {folder} --fps 10 --times known --format csv {options}")
        absent, first, second, third, _ = read_cues(f"{folder}/take4.csv")
        assert absent.missing and not absent.times
        assert first.start < first.end <= 0.52
        assert (second.start, second.end, third.start) == (0.52, 0.91, 1.2)
        assert all(cue.missing for cue in read_cues(f"{folder}/take3.csv"))


def test_the_ordered_model_learns_from_starts_alone(make, run):
    make("in")
    Path("known").mkdir()
    for index in range(5):
        starts = [cue._replace(end=np.nan) for cue in read_cues(f"in-truth/take{index}.json")]
        Path(f"known/take{index}.csv").write_text(format_cues(starts, "csv"))
    run("align in -o out --fps 10 --times known --method ordered-model")
    assert jaccard("out/take5.srt", "in-truth/take5.json") > 0.7


def test_a_saved_ordered_model_needs_no_pystruct(make, run):
    make("in")
    time_some()
    run("align in -o out --fps 10 --times known --method ordered-model --save-model m")
    code = "import sys; sys.modules['pystruct'] = None; from pystruct_align.cli import main; main()"
    arguments = ["align", "in", "-o", "applied", "--fps", "10", "--times", "known", "--model", "m"]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)
    assert Path("applied/take5.srt").read_text() == Path("out/take5.srt").read_text()


def test_all_that_a_method_lacks_is_said_before_the_work(make, run, monkeypatch):
    make("in")
    monkeypatch.setitem(sys.modules, "pystruct.learners", None)
    said = run("align in -o out --fps 10 --method ordered-model --allow-missing", status=1)
    assert "pip install . ./recipes/pystruct" in said
    assert "no line has a known time" in said
    assert "--allow-missing works only with the method aligner" in said
    assert not Path("out").exists()


def test_a_model_has_one_method_and_review_takes_only_the_aligner(make, run):
    make("in")
    run("align in -o out --fps 10 --method clustering --save-model m")
    assert "trained with the method clustering" in run("align in -o b --fps 10 --model m --method aligner", 1)
    for option in ("--model m", "--method clustering"):
        assert "review needs the aligner's confidence" in run(f"review in -o b --fps 10 {option}", 1)


def test_a_label_that_no_timed_recording_has_is_named_with_its_file(make, run):
    make("in")
    time_some()
    Path("in/take5.txt").write_text("Chop onions\nDry {0} cups")
    said = run("align in -o out --fps 10 --times known --method ordered-model --text labels")
    assert f"'Dry {{0}} cups' ({Path('in/take5.npy')})" in said


def test_one_recording_is_called_a_guess(make, run):
    make("in")
    assert "may be a guess" in run("align in/take0.npy -o out --fps 10 --method clustering")


def test_edits_of_results_are_taken_in_and_can_be_undone(make, run):
    make("in")
    command = "align in -o out --fps 10 --method clustering --format csv"
    run(command)
    guessed = read_cues("out/take0.csv")[0]
    for start in (guessed.start + 0.03, guessed.start):
        first, *others = read_cues("out/take0.csv")
        Path("out/take0.csv").write_text(format_cues([first._replace(start=start), *others], "csv"))
        assert "took 1 changed line" in run(command)
        assert read_cues("out/take0.csv")[0].start == start
