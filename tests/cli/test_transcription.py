import shutil
from pathlib import Path

import pytest

from pystruct_align.io import load_model, read_cues, save_model
from pystruct_align.metrics import span_scores

DATA = Path(__file__).parents[1] / "io" / "data"


def assert_finds_the_truth(result, truth="in-truth/take5.json"):
    found, true = read_cues(result), read_cues(truth)
    assert [cue.text for cue in found] == [cue.text for cue in true]
    assert span_scores([cue[1:3] for cue in true], [cue[1:3] for cue in found]).min() > 0.7
    assert all(0.5 < cue.confidence < 1 for cue in found)


@pytest.mark.parametrize("text", ["words", "labels"])
def test_recordings_with_a_script_teach_the_others_and_a_model(make, run, text):
    make("in")
    Path("in/take5.txt").unlink()
    said = run(f"transcribe in -o out --fps 10 --text {text} --format csv --format eaf --save-model m")
    assert "Found 4 lines in 1 .npy file" in said
    assert [path.name for path in sorted(Path("out").glob("take*"))] == ["take5.csv", "take5.eaf"]
    assert_finds_the_truth("out/take5.csv")

    Path("in/take0.txt").write_bytes(b"\xff With a model, no script is read.")
    run("transcribe in -o applied --fps 10 --model m --format csv")
    assert Path("applied/take5.csv").read_text() == Path("out/take5.csv").read_text()
    assert_finds_the_truth("applied/take0.csv", "in-truth/take0.json")


def test_a_log_is_transcribed_on_its_own_clock_by_a_model_that_align_saved(logs, run):
    run("align in -o out --save-model m")
    run("transcribe in/take5.csv -o new --model m --format json")
    assert_finds_the_truth("new/take5.json")

    Path("new/take5.json").write_text("my notes")
    assert "would be replaced" in run("transcribe in/take5.csv -o new --model m --format json", status=1)
    assert Path("new/take5.json").read_text() == "my notes"


def test_both_kinds_of_recording_are_needed_without_a_model(make, run):
    make("in")
    assert "every recording has a script" in run("transcribe in -o out --fps 10", status=1)
    for script in Path("in").glob("*.txt"):
        script.unlink()
    assert "no recording has a script" in run("transcribe in -o out --fps 10", status=1)
    assert not Path("out").exists()


def test_models_that_cannot_transcribe_say_why(make, run):
    make("in")
    for name, cause in {
        "version-2-clustering": "method clustering, which needs a script",
        "version-1-labels": "m: is of version 1",
    }.items():
        shutil.copy(DATA / f"{name}.model", "m")
        assert cause in run("transcribe in -o out --fps 10 --model m", status=1)


def test_a_model_of_sentences_needs_its_lines(make, run):
    make("in", n_recordings=3)
    run("align in -o out --fps 10 --save-model m")
    model = load_model("m")
    save_model("m", model.aligner, text=model.text)
    assert "m: does not hold the lines" in run("transcribe in -o new --fps 10 --model m", status=1)
