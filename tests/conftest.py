import os
import shutil
import signal
from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def all_edges():
    """Enumerates every way to cut the frames into states of the allowed lengths."""

    def enumerate_edges(n_frames, shortest, longest=np.inf):
        for cuts in combinations_with_replacement(range(n_frames + 1), len(shortest) - 1):
            edges = np.array([0, *cuts, n_frames])
            if ((np.diff(edges) >= shortest) & (np.diff(edges) <= longest)).all():
                yield edges

    return enumerate_edges


@pytest.fixture
def browser(tmp_path):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in [*flags.split(), f"user-data-dir={tmp_path / 'profile'}", "window-size=1300,850"]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver
