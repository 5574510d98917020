import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
# align_videos.py needs the video extra, and is run with the tests of the video features.
NAMES = sorted({path.stem for path in EXAMPLES.glob("*.py")} - {"align_videos"})

# What each example sets out to show, given the number that follows a label in its output.
CLAIMS = {
    "train_frank_wolfe": lambda figure: figure("new strips") > 85,
    "align_by_clustering": lambda figure: (
        min(figure("clustering"), figure("labels")) > figure("Diagonal") + 10
    ),
    "plot_alignment": lambda figure: figure("Aligner") > figure("clustering") > 55,
    "compare_with_chain_crf": lambda figure: figure("Model") > figure("forced") > figure("Diagonal"),
}


@pytest.mark.parametrize("name", NAMES)
def test_example(name, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr("sys.argv", [name])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert CLAIMS[name](lambda label: float(re.search(rf"{label}:? +([\d.]+)", output)[1])), output
