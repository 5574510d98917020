"""The cache of compiled kernels, over several runs of a small package."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pystruct_align

SOURCES = {
    "__init__.py": "",
    "settings.py": "import numpy as np\nOFFSET = 100\nTABLE = np.array([1000, 0])\nUNUSED = 1",
    "inner.py": """
from pystruct_align.oracle import kernel

@kernel
def scale(x, factor=2):
    return factor * x + 0
""",
    "outer.py": """
from pystruct_align.oracle import kernel
from . import settings
from .inner import scale
from .settings import OFFSET

@kernel
def compute(x):
    return scale(x) + OFFSET + settings.TABLE[0]
""",
}
REPORT = "print(compute(3), 'compiled' if compute.stats.cache_misses else 'loaded')"
# Leaves room for a small file, and none for machine code.
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"


@pytest.fixture
def package(tmp_path):
    (tmp_path / "sample").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "sample" / name).write_text(source)
    return tmp_path / "sample"


def run(package, *statements, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= variables | {"PYTHONPATH": str(Path(pystruct_align.__file__).parents[1])}
    code = "\n".join(["from sample.outer import compute", *statements])
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).strip()


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_kernel_is_compiled_again_only_when_what_it_uses_has_changed(package):
    assert run(package, REPORT) == "1106 compiled"
    edit(package / "settings.py", "UNUSED = 1", "UNUSED = 22")
    edit(package / "inner.py", "@kernel", "# A remark.\n@kernel")
    assert run(package, REPORT) == "1106 loaded"
    for name, old, new, result in [
        ("inner.py", "+ 0", "+ 1", 1107),
        ("inner.py", "factor=2", "factor=3", 1110),
        ("settings.py", "OFFSET = 100", "OFFSET = 200", 1210),
        ("settings.py", "[1000, 0]", "[2000, 0]", 2210),
    ]:
        edit(package / name, old, new)
        assert run(package, REPORT) == f"{result} compiled"


def test_a_failed_write_is_harmless_and_revives_no_old_code(package):
    run(package, REPORT)
    edit(package / "outer.py", "+ OFFSET", "- OFFSET")
    edit(package / "inner.py", "+ 0", "+ 1")
    assert run(package, FULL_DISK, REPORT) == "907 compiled"
    assert run(package, REPORT) == "907 compiled"
    assert {path.suffix for path in (package / "__pycache__").iterdir()} == {".nbc"}


def test_a_damaged_entry_is_replaced(package):
    run(package, REPORT)
    for path in (package / "__pycache__").iterdir():
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    assert run(package, REPORT) == "1106 compiled"
    assert run(package, REPORT) == "1106 loaded"


def test_kernels_run_as_plain_python_when_numba_is_switched_off(package):
    assert run(package, "print(compute(3), type(compute).__name__)", NUMBA_DISABLE_JIT="1") == "1106 function"


@pytest.mark.skipif(np.__version__.startswith("1."), reason="NumPy 1 makes floats of unsigned indices")
def test_so_does_the_solver(package):
    solve = "from pystruct_align import best_path; print(best_path([[0, 1], [0, 1], [1, 0]]))"
    assert run(package, solve, NUMBA_DISABLE_JIT="1") == "[0 0 1]"
