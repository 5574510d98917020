"""What is shipped, what it imports, and where it runs."""

import ast
import configparser
import importlib
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from pystruct_align import Aligner, DiscriminativeClustering
from pystruct_align.datasets import make_digit_strips
from pystruct_align.extras import require

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "pystruct_align"
LAYERS = [
    {"oracle", "extras", "headers"},
    {"streams", "shards", "metrics"},
    {"clustering"},
    {"aligner"},
    {"model"},
    {"features", "baselines", "search"},
    {"io"},
    {"datasets", "plot", "comparison"},
    {"review"},
    {"cli"},
]
OPTIONAL = ["av", "cv2", "cvxopt", "distributed", "gensim", "matplotlib", "pystruct", "spacy", "torch"]
OPTIONAL += ["flask", "werkzeug"]


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.PIPE, **options).stdout


@pytest.fixture(scope="module")
def extras():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    return {name: set(value.split()) for name, value in config["options.extras_require"].items()}


def test_all_is_every_extra_that_users_need(extras):
    wanted = extras.keys() - {"all", "test", "docs", "benchmarks", "dev"}
    assert extras["all"] == set().union(*(extras[name] for name in wanted))


def test_extras_that_the_code_and_the_manual_name_exist(extras):
    paths = [*PACKAGE.rglob("*.py"), *ROOT.glob("docs/*.rst"), ROOT / "README.rst"]
    text = "".join(path.read_text("utf-8") for path in paths)
    named = re.findall(r'require\([^,()]+, "(\w+)"\)', text) + re.findall(r'"\.\[([\w,]+)\]"', text)
    assert set(",".join(named).split(",")) - {"pystruct"} <= extras.keys()


def test_missing_extra_gives_the_install_command():
    with pytest.raises(ImportError, match=re.escape('pip install ".[video]"')):
        require("a_module_that_is_not_installed", "video")


def test_imports_run_downward():
    level = {name: height for height, names in enumerate(LAYERS) for name in names}
    for path in set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("__*.py")):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts) and node.module:
                assert level[node.module.split(".")[0]] <= level[parts[0]], f"{path} imports {node.module}"


def test_no_package_imports_the_internals_of_another():
    for path in PACKAGE.rglob("*.py"):
        depth = len(path.relative_to(PACKAGE).parts)
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == depth and node.module:
                assert "." not in node.module, f"{path} reaches into {node.module}"
                if (PACKAGE / node.module).is_dir():
                    exported = importlib.import_module(f"pystruct_align.{node.module}").__all__
                    hidden = {alias.name for alias in node.names} - set(exported)
                    assert not hidden, f"{path} imports {hidden}, which {node.module} does not export"


def test_no_module_imports_an_extra():
    python(f"""
import importlib, pkgutil, sys
import pystruct_align
for module in pkgutil.walk_packages(pystruct_align.__path__, "pystruct_align."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
assert not sys.modules.keys() & {OPTIONAL}, sys.modules.keys() & {OPTIONAL}
""")


def test_wheel_built_from_the_sdist_is_whole(tmp_path):
    ignored = shutil.ignore_patterns(
        ".git", ".venv", ".*_cache", "__pycache__", "*.egg-info", "build", "_build", "dist"
    )
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, source], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = (source / "pystruct_align").rglob("*.*")
    assert shipped == {path.relative_to(source).as_posix() for path in files}
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert {"LICENSE", "recipes/pystruct/kernels/viterbi.py", "tests/conftest.py", ".ci/run"} <= names


def test_runs_where_no_cache_can_be_written(tmp_path):
    # Permissions do not stop root, but a file in the place of each folder does.
    copy = shutil.copytree(PACKAGE, tmp_path / "pystruct_align", ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(copy.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    code = "import pystruct_align as p; print(p.__file__, p.best_path([[0, 1], [0, 1], [1, 0]]))"
    output = python(code, cwd=tmp_path, env=environment | {"HOME": str(tmp_path / "home")}, text=True)
    assert output.strip() == f"{copy / '__init__.py'} [0 0 1]"
    assert not list(tmp_path.rglob("*.nbc"))


def test_spawned_process_fits_as_this_one_does():
    X, _ = make_digit_strips(8)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for estimator in (Aligner(), DiscriminativeClustering()):
            there = pool.submit(estimator.fit, X).result()
            assert np.array_equal(np.hstack(there.predict(X)), np.hstack(estimator.fit(X).predict(X)))
