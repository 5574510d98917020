"""The review command, as a process of its own: its server, and its page in a browser."""

import json
import re
import signal
import subprocess
import sys
import time
from http.client import HTTPConnection
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from pystruct_align.io import load_model, read_cues

MARKUP = '<img src=x onerror="document.title=1"></script>'


@pytest.fixture
def serve():
    """Start the command, and return its process and the page's address."""
    children = []

    def serve(options):
        command = [
            sys.executable,
            "-m",
            "pystruct_align",
            *f"review in -o out -j 1 --no-browser {options}".split(),
        ]
        children.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return children[-1], re.search(r"http://\S+", children[-1].stdout.readline())[0]

    yield serve
    for child in children:
        child.kill()
        child.communicate()


def ask(address, path, changes=None, **headers):
    """Return the status and the body of a request."""
    place = urlsplit(address)
    connection = HTTPConnection(place.netloc)
    method, body = ("POST", json.dumps(changes)) if changes else ("GET", None)
    path = path if path.startswith("/") else place.path + path
    connection.request(method, path, body, {"Content-Type": "application/json"} | headers)
    response = connection.getresponse()
    answer = response.status, response.read()
    connection.close()
    return answer


def until(condition):
    for _ in range(1200):
        if found := condition():
            return found
        time.sleep(0.05)
    raise TimeoutError


def until_idle(address):
    until(lambda: not json.loads(ask(address, "status")[1])["busy"])
    return json.loads(ask(address, "status")[1])


def times(path):
    return [cue.times for cue in read_cues(path)]


def test_the_server_admits_only_its_own_page_and_loses_no_correction(sounds, serve):
    child, address = serve("--format csv --save-model out/songs.model")
    change = {1: {"before": {}, "after": {"start": 3.0, "end": 4.0}}}
    assert urlsplit(address).hostname == "127.0.0.1"
    for path in ("/", "/wrong/recordings/0", "/%C3%A9/status"):
        assert ask(address, path)[0] == 403
    assert ask(address, "recordings/0", change, Origin="http://localhost:1")[0] == 403
    assert ask(address, "recordings/0", change, Host="example.invalid")[0] == 400
    for path in ("recordings/6", "recordings/-1/media", "../in/take0.txt", "static/server.py"):
        assert ask(address, path)[0] == 404
    assert ask(address, "recordings/0/media", Range="bytes=0-3") == (206, b"RIFF")
    assert not Path("out/corrections").exists()

    assert ask(address, "recordings/0", change)[0] == 200
    assert ask(address, "recordings/0", change)[0] == 200  # as after a lost answer
    for line, after in [(1, {"start": 2.0}), (2, {"start": 1.0}), (2, {"start": 900}), (0, {"end": "nan?"})]:
        assert ask(address, "recordings/0", {line: {"before": {}, "after": after}})[0] == 409
    assert until_idle(address)["problems"] == []
    assert times("out/take0.csv")[1] == [3.0, 4.0]
    assert load_model("out/songs.model").aligner.n_features_in_

    own = Path("out/take1.csv").read_text().replace("Stir", "Shake")
    Path("out/take1.csv").write_text(own)
    ask(address, "recordings/1", {0: {"before": {}, "after": {"missing": True}}})
    assert "take1.csv: would be replaced" in until_idle(address)["problems"][0]
    assert Path("out/take1.csv").read_text() == own
    assert read_cues("out/corrections/take1.csv")[0].missing
    child.send_signal(signal.SIGINT)
    assert child.wait() in (0, 130)


class Page:
    """The page as a user works it."""

    def __init__(self, browser, address):
        self.browser = browser
        self.address = address
        browser.get(address)
        until(self.rows)

    def text(self, name):
        return self.browser.find_element("id", name).text

    def rows(self):
        return self.browser.execute_script("return editor.lineList.rows.map(row => row.textContent)")

    def spans(self):
        return self.browser.execute_script("return editor.recording.lines.map(line => line.span)")

    def open(self, name):
        self.browser.find_element("xpath", f"//nav//span[text()='{name}']").click()
        until(lambda: self.text("name") == name)

    def press(self, *keys):
        for key in keys:
            self.browser.find_element("tag name", "body").send_keys(key)

    def drag(self, line, side, seconds):
        from selenium.webdriver import ActionChains

        canvas = self.browser.find_element("id", "timeline")
        x = "return editor.timeline.view.x(arguments[0])"
        origin, target = (self.browser.execute_script(x, at) for at in (self.spans()[line][side], seconds))
        inside = origin - canvas.size["width"] / 2 + (-2 if side else 2)
        chain = ActionChains(self.browser, duration=0)
        chain.move_to_element_with_offset(canvas, inside, canvas.size["height"] / 2 - 35).click_and_hold()
        chain.move_by_offset(round(target - origin), 0).release().perform()

    def settle(self):
        until(lambda: self.text("saving") == "Saved")
        fits = until_idle(self.address)["fits"]
        until(lambda: self.browser.execute_script("return editor.seen.fits") == fits)
        until(lambda: "still doubtful" in self.text("progress"))


@pytest.fixture
def videos(make):
    make("in", n_recordings=3, video=True)


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["videos", "sounds", "logs"])
def test_corrections_outlast_the_server(request, serve, browser, kind):
    from selenium.webdriver import Keys

    request.getfixturevalue(kind)
    name = "take 0.v2" if kind == "videos" else "take0"
    child, address = serve("--format json")
    page = Page(browser, address)
    page.open(name)
    guessed = page.spans()
    page.press(Keys.HOME, Keys.RIGHT, Keys.RIGHT, "i", Keys.ENTER)
    page.drag(1, 1, guessed[1][1] - 0.4)
    page.press(Keys.DOWN, Keys.DOWN, "x")
    page.settle()
    assert re.fullmatch(r"\d+ lines? moved, \d+ still doubtful", page.text("progress"))
    first, second, _, _ = page.spans()
    assert first[0] > guessed[0][0]
    assert second[1] == pytest.approx(guessed[1][1] - 0.4, abs=0.06)
    assert times(f"out/corrections/{name}.csv") == [first, [second[1]], [], []]
    page.press(Keys.UP, "p")
    until(lambda: browser.execute_script("return !editor.player.playing"))
    assert browser.execute_script("return editor.player.time") == page.spans()[2][1]
    assert page.text("status") == ""
    browser.save_screenshot("page.png")

    child.kill()
    page = Page(browser, serve("")[1])
    page.open(name)
    assert (page.spans()[0], page.spans()[1][1], page.spans()[3]) == (first, second[1], None)
    assert ["✓ set" in row for row in page.rows()] == [True, False, False, True]
    until_idle(page.address)
    results = read_cues(f"out/{name}.json")
    assert (results[0].times, results[1].end, results[3].missing) == (first, second[1], True)
    assert not list(Path("out").glob("*.srt"))


@pytest.mark.heavy
def test_order_undo_next_a_second_tab_and_a_disk_that_fails(make, serve, browser):
    from selenium.webdriver import Keys

    make("in", n_recordings=3)
    Path("in/take1.txt").write_text(Path("in/take1.txt").read_text().replace("Stir the pot", MARKUP))
    child, address = serve("--fps 10")
    page = Page(browser, address)
    suggested = json.loads(ask(address, "overview")[1])["suggestions"][0]
    page.press("n")
    until(lambda: browser.execute_script("return [editor.index, editor.selected]") == suggested)
    page.open("take1")
    assert any(MARKUP in row for row in page.rows())
    assert not browser.find_elements("tag name", "img")

    page.open("take0")
    guessed = page.spans()
    page.press(Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.ENTER)
    page.drag(0, 1, guessed[3][1])
    edges = [time for span in page.spans() for time in span]
    assert all(early <= late + 1e-6 for early, late in pairwise(edges))
    assert page.spans()[3] == guessed[3]
    assert edges[1] == pytest.approx(guessed[3][0] - 0.2)
    page.press(Keys.CONTROL + "z")
    page.settle()
    assert times("out/corrections/take0.csv") == [[], [], [], guessed[3]]

    # Another tab sets a line and takes that back. It goes back to its guess only once it is left.
    late = {"start": round(guessed[0][0] + 0.5, 1), "end": guessed[0][1]}
    ask(address, "recordings/0", {0: {"before": {}, "after": late}})
    until(lambda: "✓ set" in page.rows()[0])
    page.settle()
    page.press(Keys.DOWN, Keys.UP)
    ask(address, "recordings/0", {0: {"before": late, "after": {}}})
    until(lambda: "✓ set" not in page.rows()[0])
    page.settle()
    assert page.spans()[0][0] == late["start"] > times("out/take0.srt")[0][0]
    page.press(Keys.DOWN)
    assert page.spans()[0] == times("out/take0.srt")[0]

    Path("out/corrections").rename("out/away")
    Path("out/corrections").touch()
    page.press(Keys.ENTER)
    until(lambda: page.text("saving").startswith("Not saved"))
    Path("out/corrections").unlink()
    Path("out/away").rename("out/corrections")
    page.settle()
    page.press(Keys.SHIFT + Keys.ENTER)
    page.settle()
    assert times("out/corrections/take0.csv") == page.spans() == times("out/take0.srt")

    child.kill()
    page.press("x")
    until(lambda: "does not answer" in page.text("saving"))
