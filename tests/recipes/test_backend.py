"""Building the recipe from a folder, with a small stand-in for PyStruct's official wheel."""

import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

RECIPE = Path(__file__).parents[2] / "recipes" / "pystruct"
WHEEL = "pystruct-0.3.2-cp36-cp36m-win_amd64.whl"

needs_pip_on_linux = pytest.mark.skipif(
    sys.platform != "linux" or not importlib.util.find_spec("pip"), reason="needs pip, on Linux"
)


@pytest.fixture
def build(tmp_path):
    """Runs pip in a folder with the recipe, and with the stand-in in ``index/pystruct``."""
    (tmp_path / "index" / "pystruct").mkdir(parents=True)
    official = tmp_path / "index" / "pystruct" / WHEEL
    with zipfile.ZipFile(official, "w") as wheel:
        wheel.writestr("pystruct/__init__.py", "origin = 'stand-in'")
        wheel.writestr(
            "pystruct-0.3.2.dist-info/METADATA", "Metadata-Version: 2.1\nName: pystruct\nVersion: 0.3.2"
        )
        wheel.writestr("pystruct-0.3.2.dist-info/WHEEL", "Wheel-Version: 1.0")
    official.with_name("index.html").write_text(f'<!DOCTYPE html><a href="{WHEEL}">{WHEEL}</a>')
    backend = shutil.copytree(RECIPE, tmp_path / "recipe") / "backend.py"
    checksum = hashlib.sha256(official.read_bytes()).hexdigest()
    backend.write_text(re.sub("[0-9a-f]{64}", checksum, backend.read_text()) + "\nEDITS = []\n")

    def run(*options, **variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
        # No configuration, and an index with nothing in it unless the test names another.
        environment |= {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": (tmp_path / "empty").as_uri()}
        command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "./recipe"]
        command += ["--disable-pip-version-check", "--no-cache-dir", *options]
        return subprocess.run(
            command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True
        )

    return run


@needs_pip_on_linux
@pytest.mark.parametrize("options", ["--no-index --find-links index/pystruct", "-i {index}"])
def test_the_official_wheel_comes_from_where_pip_is_told(build, tmp_path, options):
    result = build(*options.format(index=(tmp_path / "index").as_uri()).split())
    assert result.returncode == 0, result.stderr
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as built:
        assert built.read("pystruct/__init__.py") == b"origin = 'stand-in'"


@needs_pip_on_linux
def test_no_index_means_no_index(build, tmp_path):
    result = build("--no-index", PIP_INDEX_URL=(tmp_path / "index").as_uri())
    assert result.returncode != 0
    assert "To install offline" in result.stderr


def test_a_kernel_runs_although_its_cache_cannot_be_written(tmp_path):
    shutil.copy(RECIPE / "kernels" / "viterbi.py", tmp_path)
    code = """
import resource
from viterbi import viterbi
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
print(viterbi([[0, 1], [1, 0]], [[[0, 0], [0, 0]]]))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "[1 0]"
