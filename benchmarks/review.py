"""The review page in headless Chromium: what timing one video gains, and how it copes with size.

python benchmarks/review.py DATA [golf] [many] [long]
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import wave
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from recordings import align, jaccard, report, spans, truths
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

N_RECORDINGS = 5000
N_LINES = 1500
N_LABELS = 8
RATE = 8000
N_MOVES = 120
# Moves the held pointer once a frame, and gives the milliseconds between frames.
DRAG = """
const [x, count, done] = arguments;
const stamps = [];
requestAnimationFrame(function move(stamp) {
  const clientX = x + 40 * Math.sin(stamps.push(stamp) / 10);
  byId("timeline").dispatchEvent(new PointerEvent("pointermove", { clientX }));
  if (stamps.length < count) requestAnimationFrame(move);
  else done(stamps.slice(1).map((stamp, index) => stamp - stamps[index]));
});
"""


@contextmanager
def reviewing(folder, output, *options):
    """Start the command and a browser, open the page, and yield the browser and the seconds that took."""
    command = [sys.executable, "-m", "pystruct_align", "review", folder, "-o", output, "--no-browser"]
    settings = webdriver.ChromeOptions()
    settings.binary_location = shutil.which("chromium")
    flags = ["headless", "disable-gpu", "disable-background-networking", "window-size=1400,850"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        settings.add_argument(f"--{flag}")
    with subprocess.Popen(
        [*command, "--format", "csv", *options], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            with webdriver.Chrome(settings, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
                start = time.perf_counter()
                browser.get(address)
                wait(browser, "editor.timeline.textColour")  # set by the first drawing
                yield browser, time.perf_counter() - start
        finally:
            server.terminate()


def wait(browser, condition):
    WebDriverWait(browser, 600, 0.02).until(lambda _: browser.execute_script(f"return {condition}"))


def point(browser, seconds, above_bottom):
    """Start a chain of actions with the pointer at a time on the timeline."""
    canvas = browser.find_element("id", "timeline")
    x = browser.execute_script("return editor.timeline.view.x(arguments[0])", seconds)
    offset = x - canvas.size["width"] / 2, canvas.size["height"] / 2 - above_bottom
    return webdriver.ActionChains(browser, duration=0).move_to_element_with_offset(canvas, *offset)


def golf(data, scratch):
    folder = data / "recordings" / "golf"
    first, *others = truths(folder)
    with reviewing(folder, scratch) as (browser, _):
        report("golf, untimed", jaccard(others, scratch))
        browser.find_element("xpath", f"//nav//span[text()='{first.stem}']").click()
        wait(browser, f"byId('name').textContent === '{first.stem}'")
        browser.find_element("tag name", "body").send_keys("----")
        # The phases follow each other without gaps.
        true = spans(first)
        for seconds, key in [(true[0, 0], "i"), *((end, "b") for end in true[:, 1])]:
            time.sleep(1)  # as a quick user might
            point(browser, seconds, above_bottom=100).click().send_keys(key).perform()
        start = time.perf_counter()
        wait(browser, "byId('saving').textContent === 'Saved'")
        wait(browser, "fetch('status').then((answer) => answer.json()).then(({ busy }) => !busy)")
        wait(browser, "byId('progress').textContent.includes('moved')")
        report(
            "  from the last edit to new results, in the page and on disk", time.perf_counter() - start, "s"
        )
        report(f"  {first.stem} as timed in the page", jaccard([first], scratch))
        report("  the others", jaccard(others, scratch))


def open_and_drag(what, folder, output, *options):
    with reviewing(folder, output, *options) as (browser, seconds):
        report(f"{what}: the page opens in", seconds, "s")
        wait(browser, "editor.timeline.backdrop.drawn")
        end = browser.execute_script("return editor.line.span[1]")
        point(browser, end, above_bottom=35).move_by_offset(-2, 0).click_and_hold().perform()
        x = browser.execute_script("return editor.timeline.view.x(arguments[0])", end)
        left = browser.find_element("id", "timeline").location["x"]
        frames = browser.execute_async_script(DRAG, left + x, N_MOVES)
        webdriver.ActionChains(browser).release().perform()
        wait(browser, "byId('saving').textContent === 'Saved'")
        report("  a frame while dragging, median", np.median(frames), "ms")
        report("  95th percentile", np.quantile(frames, 0.95), "ms")


def write_script(path, labels):
    path.write_text("\n".join(f"step {'abcdefgh'[label]}" for label in labels))


def many(data, scratch):
    """A model of the first recordings is applied to all, since training is not what is measured."""
    rng = np.random.default_rng(0)
    folder = scratch / "in"
    folder.mkdir()
    options = ["--fps", "10"]
    for index in range(N_RECORDINGS):
        labels = rng.permutation(N_LABELS)[:5]
        frames = np.eye(N_LABELS)[np.repeat(labels, rng.integers(8, 20, 5))]
        np.save(folder / f"{index}.npy", frames + rng.normal(0, 0.3, frames.shape))
        write_script(folder / f"{index}.txt", labels)
        if index == 20:
            align(folder, scratch / "few", *options, "--text", "labels", "--save-model", scratch / "model")
    open_and_drag(f"{N_RECORDINGS:,} arrays", folder, scratch / "out", *options, "--model", scratch / "model")


def long(data, scratch):
    rng = np.random.default_rng(0)
    labels = np.cumsum(rng.integers(1, N_LABELS, N_LINES)) % N_LABELS
    hertz = np.repeat(300 + 400 * labels, 3600 * RATE // N_LINES)
    samples = 9000 * np.sin(2 * np.pi * np.cumsum(hertz / RATE)) + rng.normal(0, 300, len(hertz))
    with wave.open(str(scratch / "hour.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())
    write_script(scratch / "hour.txt", labels)
    open_and_drag(
        f"An hour of sound, {N_LINES:,} lines", scratch / "hour.wav", scratch / "out", "--text", "labels"
    )


if __name__ == "__main__":
    parts = {"golf": golf, "many": many, "long": long}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](arguments.data, Path(scratch))
