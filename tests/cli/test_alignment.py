import json
import os
import signal
import subprocess
import sys
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from pystruct_align.io import FORMATS, Cue, format_cues, read_cues

ALIGN = "align in -o out --fps 10"
SPANS = [name for name in FORMATS if name != "chapters"]


@pytest.fixture(autouse=True)
def recordings(make):
    make("in")


def jaccard(run, results="out", truth="in-truth"):
    return float(run(f"score {results} {truth}").split()[-2])


def items(path):
    return json.loads(Path(path).read_text("utf-8"))["items"]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("format", SPANS)
def test_every_format_holds_the_right_times(run, format):
    said = run(f"{ALIGN} --format {format.upper()}")
    assert "Placed 24 lines in 6 .npy files" in said
    assert {path.name for path in Path("out").glob("[!.]*")} == {
        "alignment.html",
        *(f"take{index}{FORMATS[format].suffix}" for index in range(6)),
    }
    assert jaccard(run) > 85


def test_times_are_exact_fractions_of_the_rate(run):
    run("align in -o whole --fps 1 --format json")
    run("align in -o out --fps 30000/1001 --format json")
    for frames, item in zip(items("whole/take0.json"), items("out/take0.json"), strict=True):
        assert list(item) == ["text", "start", "end", "confidence"]
        assert item["start"] == float(Fraction(frames["start"]) * 1001 / 30000) < item["end"]


def test_untidy_files_give_the_same_times_and_keep_their_lines(run):
    run("align in -o clean --fps 10 --format json")
    for script in list(Path("in").glob("*.txt")):
        lines = [f"{n}. {line}  \r\n\r\n" for n, line in enumerate(script.read_text().split("\n"), 1)]
        script.write_bytes("".join(lines).encode("utf-8-sig"))
    Path("in/take0.txt").rename("in/Take0.TXT")
    Path("in/take0.npy").rename("in/take0.NPY")
    for junk in ("._take1.npy", "._take1.txt", ".hidden.mp4", "README.txt", "take1.mp4", "take2.srt"):
        Path("in", junk).write_bytes(b"\0\5\26\7")
    assert "left out in/README.txt" in run(f"{ALIGN} --format json").replace(os.sep, "/")
    expected = [
        item | {"text": f"{n}. {item['text']}"} for n, item in enumerate(items("clean/take0.json"), 1)
    ]
    assert items("out/take0.json") == expected
    assert Path("out/alignment.html").read_text("utf-8").count('"../in/take1.mp4"') == 1


def test_one_script_serves_all_recordings(run):
    Path("in/take0.txt").rename("steps.txt")
    run(f"{ALIGN} --script steps.txt")
    assert [cue.text for cue in read_cues("out/take3.srt")] == Path("steps.txt").read_text().split("\n")


@pytest.mark.parametrize("format", SPANS)
def test_known_times_come_back_unchanged(run, format):
    suffix = FORMATS[format].suffix
    Path("known").mkdir()
    a, b, c, d = read_cues("in-truth/take0.json")
    messy = [a._replace(end=b.start + 0.517), b._replace(start=b.start + 0.001), c, d._replace(end=99.999)]
    Path(f"known/take0{suffix}").write_text(format_cues(messy, format), "utf-8")
    second = read_cues("in-truth/take1.json")[1]
    some = [Cue(second.text, round(second.start - 0.739, 3), round(second.end + 0.951, 3))]
    Path(f"known/take1{suffix}").write_text(format_cues(some, format), "utf-8")
    run(f"{ALIGN} --times known --format {format}")
    assert [cue[:3] for cue in read_cues(f"out/take0{suffix}")] == [
        cue[:3] for cue in read_cues(f"known/take0{suffix}")
    ]
    cues = read_cues(f"out/take1{suffix}")
    assert cues[1][:3] == some[0][:3]
    assert all(left.end <= right.start for left, right in pairwise(cues))


def test_durations_are_limited_in_seconds(run):
    run(f"{ALIGN} --min-duration 1.15 --max-duration 1.4")
    lengths = {round(cue.end - cue.start, 3) for path in Path("out").glob("*.srt") for cue in read_cues(path)}
    assert {1.2, 1.4} <= lengths <= {1.2, 1.3, 1.4}
    assert "take0.npy: no assignment" in run(f"{ALIGN} --min-duration 60", 1)
    assert "No whole number of frames" in run(f"{ALIGN} --max-duration 0.01", 1)


def test_a_line_that_never_happens_is_reported(run):
    lines = Path("in/take0.txt").read_text().split("\n")
    Path("in/take0.txt").write_text("\n".join([*lines[:3], lines[0], lines[3]]))
    assert f"take0.npy, line 4: {lines[0]}" in run(f"{ALIGN} --allow-missing --format json")
    assert [item["start"] is None for item in items("out/take0.json")] == [False, False, False, True, False]
    assert [item.get("missing") for item in items("out/take0.json")] == [None, None, None, True, None]


@pytest.mark.parametrize("text", ["words", "labels"])
def test_a_saved_model_aligns_a_single_new_recording(run, make, text):
    run(f"{ALIGN} --text {text} --save-model models/kitchen.model")
    make("new", n_recordings=1, seed=1)
    assert "Warning" not in run("align new -o applied --fps 10 --model models/kitchen.model")
    assert jaccard(run, "applied", "new-truth") > 85
    assert "at 10 frames a second" in run("align new -o applied --fps 25 --model models/kitchen.model")
    np.save("new/take0.npy", np.ones((50, 7)))
    assert "7 features, where 5" in run("align new -o applied --fps 10 --model models/kitchen.model", 1)


def test_videos_are_aligned_and_their_model_applied(run, make):
    make("videos", video=True)
    assert "6 videos" in run("align videos -o out --jobs 2 --save-model video.model")
    assert jaccard(run, "out", "videos-truth") > 65
    make("new", n_recordings=1, seed=1, video=True)
    run("align new -o applied --model video.model")
    assert jaccard(run, "applied", "new-truth") > 65
    assert "trained on videos" in run(f"{ALIGN} --model video.model", 1)


def test_a_cluster_gives_the_same_results(run):
    from distributed import LocalCluster

    run("align in -o alone --fps 10")
    with LocalCluster(
        n_workers=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
    ) as cluster:
        run(f"{ALIGN} --scheduler {cluster.scheduler_address}")
        assert cluster.scheduler.n_tasks > 0
    assert Path("out/take0.srt").read_text() == Path("alone/take0.srt").read_text()


def test_all_problems_are_reported_together_and_nothing_is_written(run, make):
    make("in", n_recordings=10)
    Path("in/take0.txt").unlink()
    Path("in/take1.txt").write_text("\n")
    np.save("in/take2.npy", np.full((50, 5), np.nan))
    np.save("in/take3.npy", np.ones((3, 5)))
    np.save("in/take4.npy", np.ones((50, 6)))
    Path("in/take5.npy").write_bytes(Path("in/take5.npy").read_bytes()[:200])
    np.save("in/take6.npy", np.array([{}]))
    Path("known").mkdir()
    Path("known/take7.csv").write_text("text,start,end\nDance,1,2")
    Path("known/take8.csv").write_text("text,start,end\nPour water,150,250")
    Path("known/take9.csv").write_text(
        "text,start,end\n" + Path("in/take9.txt").read_text().replace("\n", ",3,4\n") + ",1,2"
    )
    said = run(f"{ALIGN} --times known --text poetry", 1)
    for part in [
        "11 problems",
        "take0.npy: has no script. Write take0.txt",
        "take1.txt: the script is empty",
        "take2.npy: feature 0 of frame 0 is nan",
        "take3.txt: has 4 lines",
        "take4.npy: frames have 6 features",
        "take5.npy: not a whole .npy file",
        "take6.npy: not a whole .npy file",
        "take7.csv: cue 1, 'Dance', matches no line",
        "take8.csv: 'Pour water' is at 150 s",
        "is timed before an earlier line",
        "Unknown text features 'poetry'",
    ]:
        assert part in said
    assert not Path("out").exists()


def test_a_corrupt_video_and_a_missing_extra_are_named(run, make, monkeypatch):
    make("videos", n_recordings=2, video=True)
    Path("videos/take 0.v2.MP4").write_bytes(b"not a video")
    assert "take 0.v2.MP4" in run("align videos -o out", 1)
    monkeypatch.setitem(sys.modules, "av", None)
    assert run("align videos -o out", 1).count('pip install ".[video]"') == 1


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("align in -o out", 1, "need --fps"),
        ("align in -o out --fps 1/0", 2, "not a rate"),
        ("align in -o out --fps nan", 2, "not a rate"),
        (f"{ALIGN} --step 0.0001", 2, "'--step': 0.0001 is not in the range 0.001<="),
        (f"{ALIGN} --window 0.0001", 2, "'--window': 0.0001 is not in the range 0.001<="),
        (f"{ALIGN} --step nan", 2, "'--step': 'nan' is not a valid number"),
        (f"{ALIGN} --window 1,5", 2, "'--window': '1,5' is not a valid number"),
        ("compare in --times in-truth --timed-fraction nan", 2, "'--timed-fraction': 'nan' is not"),
        ("align in-truth -o out", 1, "no videos, sound files, sensor logs or .npy files"),
        (f"{ALIGN} --times in", 1, "no file of times"),
        (f"{ALIGN} --step 1", 1, "take no --video"),
        (f"{ALIGN} --min-duration 2 --max-duration 1", 2, "longer than"),
        (f"{ALIGN} --model in/take0.txt", 1, "not a pystruct_align model"),
        (f"{ALIGN} --model in/take0.txt --text root", 2, "--text is for training"),
        ("align in -o in/take0.txt/out --fps 10", 1, "cannot write there"),
        ("align in -o in-truth --fps 10 --times in-truth --format json --overwrite", 1, "is an input"),
        (f"{ALIGN} --save-model in/take0.npy --overwrite", 1, "is an input"),
    ],
)
def test_mistakes_are_explained_and_change_nothing(run, command, status, message):
    before = contents(".")
    assert message in run(command, status)
    assert contents(".") == before


def test_only_unedited_results_are_replaced_without_asking(run):
    Path("in/take0.srt").write_text("my own subtitles")
    before = contents("in")
    assert "take0.srt: would be replaced" in run("align in -o in --fps 10", 1)
    assert contents("in") == before
    run("align in -o in --fps 10 --overwrite")
    run("align in -o in --fps 20")
    Path("in/take1.srt").write_text(Path("in/take1.srt").read_text() + "corrected")
    assert "take1.srt: would be replaced" in run("align in -o in --fps 10", 1)


def test_one_recording_is_aligned_by_itself_with_advice(run):
    Path("in/take1.txt").write_bytes(b"\0 another recording's trouble")
    said = run("align in/take0.npy -o out --fps 10")
    assert "may be a guess. To do better" in said
    assert "take1" not in said
    assert [path.name for path in Path("out").glob("*.srt")] == ["take0.srt"]
    assert jaccard(run, "out/take0.srt", "in-truth/take0.json") > 70


def test_one_recording_is_sure_of_clear_cuts_and_doubts_a_guess(run):
    np.save("in/take0.npy", np.repeat(np.eye(4), [9, 50, 14, 27], axis=0))
    run("align in/take0.npy -o out --fps 10 --format json")
    assert [item["end"] for item in items("out/take0.json")] == [0.9, 5.9, 7.3, 10]
    assert min(item["confidence"] for item in items("out/take0.json")) > 0.5
    np.save("in/take0.npy", np.random.default_rng(0).normal(size=(100, 4)))
    run("align in/take0.npy -o out --fps 10 --format json")
    assert np.mean([item["confidence"] for item in items("out/take0.json")]) < 0.6


@pytest.mark.parametrize("arguments", [ALIGN, "demo"])
def test_ctrl_c_during_the_first_compilation_leaves_no_trace(tmp_path, arguments):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "empty")}
    command = [sys.executable, "-m", "pystruct_align", *arguments.split()]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731  background jobs ignore it
    with subprocess.Popen(
        command, env=environment, stderr=subprocess.PIPE, text=True, preexec_fn=restore
    ) as child:
        assert "Compiling" in child.stderr.readline()
        child.send_signal(signal.SIGINT)
        assert child.stderr.read().strip() == "Interrupted."
    assert child.returncode == 130
    assert not Path("out").exists()


@pytest.mark.parametrize("name", ["out/take0.srt", "in/../out/alignment.html", "out"])
def test_the_saved_model_never_takes_the_place_of_a_result(run, name):
    assert f"{name}: the results need that name" in run(f"{ALIGN} --save-model {name}", 1)
    assert not Path("out").exists()


def test_features_that_never_vary_are_called_a_guess(run):
    assert "guess" not in run(ALIGN)
    for index, path in enumerate(sorted(Path("in").glob("*.npy"))):
        np.save(path, np.zeros((60 + index, 5)))
    assert "Warning: All frames are the same" in run(ALIGN)


def test_verdicts_name_files_and_a_line_may_be_marked_missing(make, run, tmp_path):
    make("in", n_recordings=10)
    script = tmp_path / "in" / "take3.txt"
    script.write_text("\n".join(script.read_text().splitlines()[::-1]))
    longer = tmp_path / "in" / "take0.txt"
    longer.write_text(longer.read_text() + "\nServe it")
    (tmp_path / "known").mkdir()
    (tmp_path / "known" / "take0.csv").write_text("text,start,end,missing\nServe it,,,yes\n")
    said = run("align in -o out --fps 10 --times known --format json")
    assert said.count("does not seem to match") == 1
    assert "take3.npy: this script does not seem to match this recording" in said
    *placed, last = json.loads((tmp_path / "out" / "take0.json").read_text())["items"]
    assert last["start"] is None
    assert all(item["start"] is not None for item in placed)
