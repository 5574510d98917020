import runpy
from pathlib import Path


def test_rendered_videos_are_aligned(tmp_path, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "align_videos.py"))["main"](tmp_path)
    assert int(capsys.readouterr().out.split()[-1]) >= 70
