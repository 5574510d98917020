import re
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from pystruct_align import Aligner, DiscriminativeClustering
from pystruct_align.baselines import Diagonal
from pystruct_align.cli import align
from pystruct_align.io import FORMATS, Cue, format_cues


def table(said):
    rows = (re.fullmatch(r"([A-Za-z][\w -]*?) {2,}(\d.*)", line) for line in said.splitlines())
    return {row[1]: [float(x) for x in re.findall(r"[\d.]+", row[2])] for row in rows if row}


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "chapters"])
def test_score_counts_missing_lines_and_skips_untimed_ones(run, make, format):
    Path(f"a{FORMATS[format].suffix}").write_text(
        format_cues([Cue("a", 0, 2), Cue("b"), Cue("c", 5, 6), Cue("d", 7, 8)], format)
    )
    Path("truth.csv").write_text("text,start,end\na,1,2\nb,3,4\nc,4,8\nd,,")
    said = run(f"score a{FORMATS[format].suffix} truth.csv")
    assert table(said)["all lines"] == [3, 25.0, 50.0]
    assert "lacks 1 true line, such as 'b'" in said


def test_score_refuses_files_that_do_not_belong_together(run, make):
    make("in")
    Path("sum.csv").write_text("text,start,end\nPour water,1,2\nTotal,1,2")
    assert "'Total', matches no line" in run("score in-truth/take0.json sum.csv", 1)
    assert "no files of times with the same name" in run("score in in-truth", 1)
    assert "two files or two folders" in run("score in sum.csv", 1)


def test_score_asks_which_format_is_meant(run, make):
    make("in")
    Path("in/take0.srt").write_text(format_cues([Cue("Pour water", 100, 101)], "srt"))
    Path("in/take0.json").write_text(Path("in-truth/take0.json").read_text())
    assert "--format" in run("score in in-truth", 1)
    assert table(run("score in in-truth --format json"))["all lines"] == [4, 100, 100]


def test_compare_prints_a_row_for_each_method(run, make):
    make("in")
    command = "compare in --fps 10 --times in-truth --text labels --splits 2"
    rows = table(run(f"{command} --method diagonal --method ordered-model"))
    assert len(rows) == 2
    diagonal, ordered = (row[0] for row in rows.values())
    assert ordered > max(diagonal, 80)
    assert "no method 'magic'" in run(f"{command} --method magic", 1)
    assert "--times" in run("compare in --fps 10", 2)


@pytest.mark.parametrize(("method", "kind"), [("aligner", Aligner), ("clustering", DiscriminativeClustering)])
def test_compare_trains_where_it_is_told_to(run, make, monkeypatch, method, kind):
    seen = []

    def fit(self, X, Y):
        seen.append((self.n_jobs, self.scheduler))
        return SimpleNamespace(labels_=Diagonal().predict(X))

    make("in")
    monkeypatch.setattr(kind, "fit", fit)
    monkeypatch.setattr("pystruct_align.cli.corpus.executor", lambda **_: nullcontext())
    run(f"compare in --fps 10 --times in-truth --splits 1 --method {method} --jobs 3 --scheduler ours")
    assert seen == [(3, "ours")]


def test_compare_takes_copies_for_one_recording(run, make):
    make("in", n_recordings=1)
    for name in ("in/take0.npy", "in/take0.txt", "in-truth/take0.json"):
        shutil.copy(name, name.replace("take0", "copy"))
    assert "got 1" in run("compare in --fps 10 --times in-truth --method diagonal", 1)


def test_the_demo_beats_the_diagonal_and_draws_a_strip(run, make):
    rows = table(run("demo --plot demo.png"))
    assert rows["Aligner"][0] > rows["Diagonal"][0] + 20
    assert rows["DiscriminativeClustering"][0] > rows["Diagonal"][0] + 5
    assert Path("demo.png").read_bytes().startswith(b"\x89PNG")
    assert "is there already" in run("demo --plot demo.png", 1)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "pystruct_align", "align", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Examples:" in result.stdout
    assert " click" in result.stderr
    assert not re.search("numpy|numba|sklearn", result.stderr)


def test_the_command_offers_every_format():
    (option,) = (option for option in align.params if option.name == "formats")
    assert list(option.type.choices) == [*FORMATS, "table"]


def score(run, truth, name="truth.csv", options=""):
    """What ``score`` says of a result with a at 1.5 to 4 s, b at 5 to 6 s and c at 7 to 9 s."""
    Path("result.csv").write_text("text,start,end\na,1.5,4\nb,5,6\nc,7,9")
    Path(name).write_text(truth)
    return run(f"score result.csv {name} {options}")


def test_score_takes_whole_numbers_for_milliseconds_only_if_nothing_else_fits(run, make):
    said = score(run, "text,start,end\na,1500,4000\nc,7000,9000")
    assert table(said)["all lines"] == [2, 100, 100]
    assert "as milliseconds" in said
    said = score(run, "text,start,end\nb,5,6\nc,12,14")
    assert table(said)["all lines"] == [2, 50, 50]
    assert "milliseconds" not in said


@pytest.mark.parametrize("times", ["00:05:00,00:06:00", "125,150"], ids=["spreadsheet", "frames"])
def test_score_warns_of_times_on_another_scale(run, make, times):
    assert "no true time comes near the result" in score(run, f"text,start,end\nb,{times}")


def test_score_leaves_out_point_events_and_missing_lines_and_says_so(run, make):
    said = score(run, "text,start,end,missing\na,1.5,4,\nb,5,5,\nc,,,x")
    assert table(said)["all lines"] == [1, 100, 100]
    assert "only one time for 1 line, such as 'b'" in said
    assert "places 1 missing line, such as 'c'" in said


def test_score_lets_starts_alone_last_until_the_next(run, make):
    # True: 1.5-5, 5-8, 8-9. Found: 1.5-5, 5-7, 7-9.
    said = score(run, "0:01.5 a\n0:05 b\n0:08 c", "truth.txt")
    assert table(said)["all lines"] == [3, round(100 * (1 + 2 / 3 + 1 / 2) / 3, 1), 83.3]
    assert "only starts" in said


def test_score_asks_which_of_two_equal_tiers_is_meant(run, make):
    truth = "first\t\t1.5\t4.0\ta\nsecond\t\t1.5\t6.5\ta\n"
    assert table(score(run, truth, "truth.txt", "--tier second"))["all lines"] == [1, 50, 100]
    assert "('first', 'second')" in run("score result.csv truth.txt", 1)
    assert "no tier or column 'third'" in run("score result.csv truth.txt --tier third", 1)
