"""Sound files and sensor logs through the command, and what tells a log from a table of times."""

import shutil
from pathlib import Path

import pytest

from pystruct_align.io import format_cues, is_table_of_times, load_model, read_cues


def jaccard(run, results="out", truth="in-truth"):
    return float(run(f"score {results} {truth}").split()[-2])


def test_sound_files_are_aligned_and_their_model_applied_to_one(run, sounds):
    Path("in/take0.csv").write_text("time,x\n0,1\n1,2\n")
    assert "6 sound files" in run("align in -o out --save-model tones.model")
    assert jaccard(run) > 85
    assert load_model("tones.model").video.rate_ == 8000
    run("align in/take1.WAV -o one --model tones.model")
    assert jaccard(run, "one/take1.srt", "in-truth/take1.json") > 85
    assert "are for videos, not sound files" in run("align in -o out --video motion", 1)


def test_logs_are_aligned_in_their_own_time_on_a_cluster(run, logs):
    from distributed import LocalCluster

    shutil.copy("in-truth/take0.json", "in")
    Path("in/labels.csv").write_text(format_cues(read_cues("in-truth/take1.json"), "csv"))
    with LocalCluster(
        n_workers=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
    ) as cluster:
        said = run(f"align in -o out --times in --save-model a.model --scheduler {cluster.scheduler_address}")
        assert cluster.scheduler.n_tasks > 0
    assert "6 logs" in said
    assert "take0.csv: left out the column 'state'" in said
    assert jaccard(run) > 80
    assert jaccard(run, "out/take0.srt", "in-truth/take0.json") == 100
    run("align in/take1.csv -o one --model a.model")
    assert jaccard(run, "one/take1.srt", "in-truth/take1.json") > 80


def test_a_log_is_never_replaced_by_its_result(run, logs):
    before = Path("in/take0.csv").read_bytes()
    for path in ("in", "in/take0.csv"):
        assert "take0.csv: is an input" in run(f"align {path} -o in --format csv --overwrite", 1)
    assert Path("in/take0.csv").read_bytes() == before


def test_bad_logs_are_all_named_before_any_work(run, logs):
    Path("in/take0.csv").write_text("")
    Path("in/take1.csv").write_text("time,a\n0.1,1\n0.3,2\n0.2,1\n")
    Path("in/take2.txt").write_text("0:05 Chop onions\n0:07 Pour water")
    said = run("align in -o out", 1)
    assert "take0.csv: the log is empty" in said
    assert "take1.csv: time runs backward at line 4" in said
    assert "take2.csv starts at 1000 s" in said
    assert not Path("out").exists()


def test_a_script_or_a_table_of_times_is_no_recording(run, logs):
    Path("in/labels.csv").write_text("text,start,end\nstir,1,2\n")
    for name in ("labels.csv", "take0.txt"):
        assert f"{name}: holds a script or times, and no recording" in run(f"align in/{name} -o out", 1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("line,text,start,end,confidence\n1,7,0.5,2,0.9\n2,8,2,3,0.8", True),
        ("time,label\n0,walk\n5,sit", True),
        ("onset;duration;trial_type\n0;2;walk\n5;1;sit", True),
        ("0.5\t2.0\twalk\n2.0\t3.5\tsit", True),
        ("onset\tduration\ttrial_type\tresponse\n0\t2\tgo\t0.4\n5\t1\tstop\t0.3", True),
        ("time,offset,x\n0,0.5,1\n0.1,0.7,2", False),
        ("time,x,label\n0,0.5,walk\n0.1,0.7,walk", False),
        ("Time (s);x\n0,0;0,5\n0,1;0,7", False),
        ("0.5,2.0,0.3\n0.6,2.5,0.1", False),
        ("x,y\n1,2\n3,4", False),
        ("ch1,ch2,ch3\n0.12,0.34,0.56\n0.13,0.35,0.57", False),
        ("ch1,ch2,label\n0.12,0.34,walk\n0.13,0.35,walk", False),
        ("time_us,ch1,ch2\n1000,0.12,0.34\n2000,0.13,0.35", False),
        ("time,1,2\n0.1,0.12,0.34\n0.2,0.13,0.35", False),
        ("Run 3\n0.12,0.34,0.56\n0.13,0.35,NaN\n0.14,0.36,", False),
        ("0.12,0.34,error\n" + 20 * "0.13,0.35,0.57\n", False),
        ("0.5\t2.0\t1\n2.0\t3.5\t2\n3.5\t4.0\trest", True),
    ],
)
def test_tables_of_times_are_told_from_logs(tmp_path, text, expected):
    (tmp_path / "a.csv").write_text(text)
    assert is_table_of_times(tmp_path / "a.csv") == expected
