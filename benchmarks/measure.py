"""Measuring and printing, for speed.py."""

import multiprocessing
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def row(what, measured, against=""):
    print(f"   * - {what}\n     - {measured}\n     - {against}".rstrip(), flush=True)


def seconds(time):
    factor, unit = (1, "s") if time >= 0.1 else (1e3, "ms") if time >= 1e-3 else (1e6, "µs")
    return f"{time * factor:.3g} {unit}"


def agree(condition, sides):
    if not condition:
        raise SystemExit(f"{sides} disagree.")


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def peak_memory():
    """The most resident memory that this process has had, in MB: Python, the libraries and the input too."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def apart(function, *arguments):
    """Call it in a new process, which has a peak memory of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def python(*arguments, env=None):
    """Run Python, and return what it wrote to stderr and the time that it took."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, env=env)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stderr, time.perf_counter() - start
