import os
import shutil
from html.parser import HTMLParser

import av
import numpy as np
import pytest

from pystruct_align.io import Cue, format_page
from pystruct_align.io.page import clock

MARKUP = '<b>now</b> --> "fast" </script><img src=x>'
CUES = [Cue("Chop the onions", 0.2, 1.0, 0.93), Cue(MARKUP, 2.0, 2.6, 0.21), Cue("Never happens")]


def test_lines_and_names_stay_text(tmp_path):
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(format_page([("<u>", tmp_path / "my videos" / 'a#1 "é"?.MP4', 4.0, CUES)], tmp_path / "out"))
    assert {MARKUP, "<u>"} <= set(texts)
    assert not {"b", "u", "img", "link"} & {tag for tag, _ in tags}
    assert not any("src" in attributes for _, attributes in tags)
    assert dict(tags)["section"]["data-video"] == "../my%20videos/a%231%20%22%C3%A9%22%3F.MP4"
    assert [attributes["class"] for tag, attributes in tags if tag == "li"] == ["sure", "doubtful", "missing"]


def test_clock_carries_when_it_rounds():
    assert [clock(t) for t in (0, 59.96, 3603.6)] == ["0:00.0", "1:00.0", "1:00:03.6"]


@pytest.fixture
def browser(tmp_path):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in [*flags.split(), f"user-data-dir={tmp_path / 'profile'}", "window-size=1200,700"]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.mark.heavy
def test_clicking_a_line_plays_its_part_of_its_video(tmp_path, browser):
    from selenium.webdriver.support.wait import WebDriverWait

    videos = [tmp_path / "run" / "my videos" / name for name in ("one.webm", "two #2 é%.webm", "gone.webm")]
    videos[0].parent.mkdir(parents=True)
    for path in videos[:2]:
        with av.open(str(path), "w") as container:
            stream = container.add_stream("libvpx", rate=10, width=64, height=48)
            for shade in range(40):
                container.mux(
                    stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), 6 * shade, "u1")))
                )
            container.mux(stream.encode())
    (out := tmp_path / "run" / "out").mkdir()
    (out / "page.html").write_text(format_page([(v.stem, v, 4.0, CUES) for v in videos], out), "utf-8")
    (tmp_path / "run").rename(tmp_path / "moved")

    browser.get((tmp_path / "moved" / "out" / "page.html").as_uri())
    buttons = browser.find_elements("css selector", "button")
    video = browser.find_element("css selector", "video")
    assert MARKUP in buttons[4].text
    assert len({button.value_of_css_property("background-color") for button in buttons[3:5]}) == 2
    buttons[4].click()
    WebDriverWait(browser, 30, 0.05).until(
        lambda _: video.get_property("currentTime") > 0 and video.get_property("paused")
    )
    assert video.get_property("currentSrc").endswith("two%20%232%20%C3%A9%25.webm")
    played = "const p = arguments[0].played; return Array.from(p, (_, i) => [p.start(i), p.end(i)])"
    ((start, end),) = [span for span in browser.execute_script(played, video) if span[1] > span[0]]
    assert start == pytest.approx(2.0, abs=0.01)
    assert 2.6 <= end < 3.5

    buttons[6].click()
    WebDriverWait(browser, 30).until(lambda _: "Cannot play" in browser.find_element("id", "status").text)
    browser.find_element("id", "filter").click()
    assert [button.is_displayed() for button in buttons[:3]] == [False, True, True]
