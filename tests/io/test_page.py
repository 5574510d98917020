from html.parser import HTMLParser

import av
import numpy as np
import pytest

from pystruct_align.io import Cue, clock, format_page

MARKUP = '<b>now</b> --> "fast" </script><img src=x>'
CUES = [Cue("Chop the onions", 0.2, 1.0, 0.93), Cue(MARKUP, 2.0, 2.6, 0.21), Cue("Never happens")]


def test_lines_and_names_stay_text(tmp_path):
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(format_page([("<u>", tmp_path / "my videos" / 'a#1 "é"?.MP4', 4.0, CUES)], tmp_path / "out"))
    assert not {"b", "u", "img"} & {tag for tag, _ in tags}
    assert not any("src" in attributes for _, attributes in tags)
    assert '"../my%20videos/a%231%20%22%C3%A9%22%3F.MP4"' in "".join(texts)


def test_clock_carries_when_it_rounds():
    assert [clock(t) for t in (0, 59.96, 3603.6)] == ["0:00.0", "1:00.0", "1:00:03.6"]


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
    entries = browser.find_elements("css selector", "#recordings li")
    video = browser.find_element("css selector", "video")
    entries[1].click()
    lines = browser.find_elements("css selector", "#lines li")
    assert MARKUP in lines[1].text
    assert "0:02.00 – 0:02.60" in lines[1].text
    assert ["doubtful" in line.text for line in lines] == [False, True, False]
    lines[1].click()
    WebDriverWait(browser, 30, 0.05).until(
        lambda _: video.get_property("currentTime") > 2.5 and video.get_property("paused")
    )
    assert video.get_property("currentSrc").endswith("two%20%232%20%C3%A9%25.webm")
    played = "const p = arguments[0].played; return Array.from(p, (_, i) => [p.start(i), p.end(i)])"
    ((start, end),) = [span for span in browser.execute_script(played, video) if span[1] > span[0] + 0.1]
    assert start == pytest.approx(2.0, abs=0.01)
    assert 2.6 <= end < 3.5

    entries[2].click()
    WebDriverWait(browser, 30).until(lambda _: "Cannot play" in browser.find_element("id", "status").text)
    lines[1].click()
    browser.find_element("id", "filter").click()
    assert [line.is_displayed() for line in lines] == [False, True, True]
