"""Runs the snippets of the README and the manual, and the examples in docstrings."""

import doctest
import pkgutil
import re
import runpy
import shlex
import shutil
import subprocess
import sysconfig
import textwrap
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pytest
from click.testing import CliRunner

import pystruct_align
from pystruct_align.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text("utf-8") for path in [ROOT / "README.rst", *ROOT.glob("docs/*.rst")]}
BLOCK = re.compile(
    r"^(?P<heavy> *\.\. heavy\n\n)?(?P<indent> *)\.\. code-block:: (?P<language>python|sh|bash|console)\n"
    r"(?P<code>(?:\n|(?P=indent) +.*\n)+)",
    re.M,
)
# Installing is left to .ci/run. Benchmarks need their data, and --scheduler a cluster.
RUNNABLE = re.compile(r"^(?:\$ )?((?:pystruct-align |python examples/)(?!.*--scheduler).*)", re.M)
MODULES = [
    module.name
    for module in pkgutil.walk_packages(pystruct_align.__path__, "pystruct_align.")
    if not module.name.endswith("__main__")
]


def snippets(page):
    """Yields (Python source or a shell command, which of the two, whether it is heavy)."""
    for block in BLOCK.finditer(PAGES[page]):
        code, heavy = textwrap.dedent(block["code"]), bool(block["heavy"])
        if block["language"] == "python":
            # Padded, so that a traceback has the page's line numbers.
            yield "\n" * PAGES[page].count("\n", 0, block.start("code")) + code, "python", heavy
        else:
            yield from ((line, "shell", heavy) for line in RUNNABLE.findall(code.replace("\\\n", " ")))


def run_command(program, *arguments):
    """In this process, which has its imports and its kernels loaded."""
    if program == "python":
        with patch("sys.argv", list(arguments)):
            runpy.run_path(arguments[0], run_name="__main__")
    else:
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output


def runs():
    for page in sorted(PAGES):
        weights = {heavy for _, _, heavy in snippets(page)}
        if False in weights:
            yield pytest.param(page, False, id=page)
        if True in weights:
            yield pytest.param(page, True, id=f"{page}-heavy", marks=pytest.mark.heavy)


@pytest.mark.parametrize(("page", "with_heavy"), list(runs()))
def test_snippets(page, with_heavy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    namespace = {"__name__": "__main__"}
    for code, kind, heavy in snippets(page):
        if heavy and not with_heavy:
            continue
        if kind == "python":
            exec(compile(code, page, "exec"), namespace)
        else:
            run_command(*shlex.split(code, comments=True))


def test_the_command_is_installed():
    command = shutil.which("pystruct-align", path=sysconfig.get_path("scripts"))
    assert pystruct_align.__version__ in subprocess.check_output([command, "--version"], text=True)


@pytest.mark.parametrize("page", sorted(PAGES))
def test_no_python_block_is_overlooked(page):
    found = sum(kind == "python" for _, kind, _ in snippets(page))
    assert found == len(re.findall(r"\.\. (?:code|code-block|sourcecode):: *py", PAGES[page]))


def test_docstring_examples():
    results = [doctest.testmod(import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results)
    assert not any(result.failed for result in results)


def test_readme_links_every_page():
    links = set(re.findall(r"<([\w/.]+)>`_", PAGES["README.rst"]))
    assert not [link for link in links if not (ROOT / link).exists()]
    unlisted = {"README.rst", "index.rst", "changelog.rst", "examples.rst"}
    assert {f"docs/{page}" for page in PAGES.keys() - unlisted} <= links


def test_scripts_that_pages_name_exist():
    named = set(re.findall(r"\b(?:benchmarks|examples|tests)/[\w/]+\.py", "".join(PAGES.values())))
    named |= {
        f"pystruct_align/{path}" for path in re.findall(r"``(\w+/\w+\.py)``", PAGES["contributing.rst"])
    }
    assert named
    assert not [path for path in named if not (ROOT / path).exists()]


def test_ci_runs_the_readmes_two_commands():
    commands = re.findall(r"^ +(python3 -m venv .*)", PAGES["README.rst"], re.M)
    assert len(commands) == 2
    assert set(commands) <= {line.strip() for line in (ROOT / ".ci" / "run").read_text().splitlines()}
