import html
import io
import math
import sqlite3

import av
import numpy as np
import parselmouth
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parselmouth.praat import call

from pystruct_align.io import FORMATS, Cue, format_cues, read_cues

AWKWARD = [
    "=chop(onions)",
    "<b>now</b> --> fast",
    "'=quoted",
    '- stir, then; "rest"',
    "12",
    "00:00:01,000 --> 00:00:02,000",
    r"{\an8}C:\New & R&amp;D",
    "NOTE item [2]: intervals [1]:",
    "玉ねぎを切る 👩‍🍳",
]
letters = st.characters(exclude_categories=["Cs", "Cc", "Zl", "Zp"], exclude_characters="\ufeff\u2060")
lines = st.lists(st.sampled_from(AWKWARD) | st.text(letters), min_size=1, max_size=3).map("".join)
quick = settings(derandomize=True, max_examples=40, deadline=None, database=None)


@st.composite
def cue_lists(draw):
    cues, end = [], 0
    for text in draw(st.lists(lines.map(str.strip).filter(bool), min_size=1, max_size=5)):
        start = end + draw(st.integers(0, 2_000_000))
        end = start + draw(st.integers(1, 100_000))
        cues.append(Cue(text, start / 1000, end / 1000, draw(st.floats(0, 1))))
    return cues


def save(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def plain(cues):
    return [tuple(cue[:3]) for cue in cues]


def read_with_ffmpeg(path):
    with av.open(str(path), format={".srt": "srt", ".vtt": "webvtt"}[path.suffix]) as container:
        packets = [(bytes(p).decode(), p.pts, p.duration) for p in container.demux() if p.size]
    show = html.unescape if path.suffix == ".vtt" else lambda text: text.replace("\u2060", "")
    return [(show(text), start / 1000, (start + length) / 1000) for text, start, length in packets]


def read_with_numpy(path):
    table = io.StringIO(path.read_text("utf-8-sig"))
    rows = np.loadtxt(table, object, comments=None, delimiter=",", quotechar='"', skiprows=1, ndmin=2)
    assert not any(text[0] in "=+-@" for text in rows[:, 1])
    unquote = lambda text: text[1:] if text.lstrip("'")[:1] in set("=+-@") else text  # noqa: E731
    return [(unquote(text), float(start), float(end)) for _, text, start, end, _ in rows]


def read_with_sqlite(path):
    fields = ", ".join(f"json_extract(value, '$.{name}')" for name in ("text", "start", "end"))
    query = f"SELECT {fields} FROM json_each(?, '$.items')"
    database = sqlite3.connect(":memory:")
    rows = database.execute(query, [path.read_text("utf-8")]).fetchall()
    database.close()
    return [(text, round(start, 3), round(end, 3)) for text, start, end in rows]


def read_with_praat(path):
    grid = parselmouth.read(str(path))
    queries = ("Get label of interval", "Get start time of interval", "Get end time of interval")
    intervals = [
        tuple(call(grid, query, tier, index) for query in queries)
        for tier in range(1, call(grid, "Get number of tiers") + 1)
        for index in range(1, call(grid, "Get number of intervals", tier) + 1)
    ]
    return sorted((interval for interval in intervals if interval[0]), key=lambda interval: interval[1])


OTHER_PARSERS = {
    "srt": read_with_ffmpeg,
    "vtt": read_with_ffmpeg,
    "csv": read_with_numpy,
    "json": read_with_sqlite,
    "textgrid": read_with_praat,
}


@pytest.mark.parametrize("format", FORMATS)
@quick
@given(cues=cue_lists())
def test_output_reads_back_in_our_parser_and_in_another(tmp_path_factory, format, cues):
    path = save(tmp_path_factory.getbasetemp(), f"cues.{format}", format_cues(cues, format))
    assert plain(read_cues(path)) == plain(cues)
    assert OTHER_PARSERS[format](path) == plain(cues)


@pytest.mark.parametrize("format", FORMATS)
def test_overlaps_survive_and_missing_lines_get_no_times(tmp_path, format):
    cues = [Cue("a", 1.0, 9.0), Cue("gone"), Cue("b", 1.0, 3.0), Cue("c", 2.5, 12.001), Cue("d", 11.0, 13.0)]
    back = read_cues(save(tmp_path, f"x.{format}", format_cues(cues, format, duration=10)))
    assert plain(cue for cue in back if cue.timed) == plain(cue for cue in cues if cue.timed)
    assert len(back) == (5 if format in ("csv", "json") else 4)
    back = read_cues(save(tmp_path, f"x.{format}", format_cues([Cue("gone")], format, duration=10)))
    assert not any(cue.timed for cue in back)


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_a_player_shows_markup_as_text(tmp_path, format):
    path = save(tmp_path, f"x.{format}", format_cues([Cue("<b>now</b> --> fast", 1, 2)], format))
    with av.open(str(path)) as container:
        stream = container.streams.subtitles[0]
        (shown,) = stream.decode(next(container.demux(stream)))
    assert shown.dialogue.decode().replace("\u2060", "") == "<b>now</b> --> fast"


def test_ordinary_lines_are_not_escaped_in_srt():
    line = "1. Heat to < 90 °C & stir {gently} at 10:30"
    assert (
        format_cues([Cue(line, 3603.6, 3603.6001)], "srt") == f"1\n01:00:03,600 --> 01:00:03,601\n{line}\n\n"
    )


EXPECTED = [("chop, é", 1.5, 2.25), ("stir", 3.0, 1234.5)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "x.CSV",
            'Times\r\r End (s) ,Note,Start_time,TEXT\r2.25,,1.5, "chop, é"\r,a note,,\r1.2345e3,x,3,stir,\r',
        ),
        ("x.csv", "sep=;\nlabel;onset;offset\nchop, é;1,500;2,250\n\nstir;3;1234,500\n"),
        ("x.csv", 'text,start,end\n"chop, é","1,5","2,25"\nstir,3,"1234,5"'),
        ("x.tsv", "start\tstop\tline\n0:01.5\t00:00:02.250\tchop, é\n0:03\t20:34.5\tstir\n"),
        ("x.json", '[{"end":2.25,"start":"1.5","text":"chop, é"},{"text":"stir","start":3,"end":1234.5}]'),
        (
            "x.srt",
            "\n1 \n00:00:01,500 --> 00:00:02,250 \nchop,\né\n \n\n\n2\n0:00:03.000 --> 0:20:34.500\nstir",
        ),
        (
            "x.vtt",
            "WEBVTT\n \nNOTE hi\n\nid\n00:01.500 --> 00:02.250 line:0\n<v Cook>chop,\n&eacute;\n \n"
            "00:03.000 --> 20:34.500\n<i>stir</i>\n",
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(tmp_path, name, text, encoding):
    assert plain(read_cues(save(tmp_path, name, text, encoding))) == EXPECTED


@pytest.mark.parametrize("command", ["Save as text file", "Save as short text file"])
def test_textgrids_saved_by_praat(tmp_path, command):
    grid = parselmouth.read(
        str(save(tmp_path, "a.TextGrid", format_cues([Cue(*c) for c in EXPECTED], "textgrid")))
    )
    call(grid, "Insert interval tier", 1, "phones")
    call(grid, "Set interval text", 1, 1, "a")
    call(grid, command, str(tmp_path / "b.TextGrid"))
    assert plain(read_cues(tmp_path / "b.TextGrid")) == EXPECTED
    call(grid, "Set tier name", 2, "words")
    call(grid, command, str(tmp_path / "b.TextGrid"))
    with pytest.raises(ValueError, match=r"several tiers have text \('phones', 'words'"):
        read_cues(tmp_path / "b.TextGrid")


def test_empty_cells_are_unknown_times(tmp_path):
    first, second = read_cues(save(tmp_path, "x.csv", "text,start,end\na,1,\nb\n"))
    assert first.start == 1
    assert all(map(math.isnan, (first.end, second.start, second.end)))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("x.csv", 'text,start,end\na,1,"1,234"', "line 2: '1,234' is not a time"),
        ("x.csv", "text;start;end\na;1,5;1.234", "line 2: '1,5' is not a time"),
        ("x.csv", "text;start;end\na;1,5;1.234,5", "line 2: '1.234,5' is not a time"),
        ("x.csv", "text,start,end\na,1,5,2,5", "line 2 has more cells"),
        ("x.csv", "text,start_ms,end_ms\na,1,2", "no header"),
        ("x.csv", "text,start,end,start\na,1,2,3", "twice"),
        ("x.csv", "text,start,end\na,1,inf", "'inf' is not a time"),
        ("x.csv", "text,start,end\na,0:75,99", "'0:75' is not a time"),
        ("x.csv", "text,start,end\na,2,2", "cue 1, 'a', runs from 2 to 2"),
        ("x.csv", "text,start,end\na,1,1e99", "1,000 hours"),
        ("x.csv", 'text,start,end\n"a' + "b" * 200_000, "quotation mark"),
        ("x.json", '{"items": [{"text": "a", "start": true, "end": 2}]}', "item 1: 'True' is not a time"),
        ("x.json", '{"items": [{"text": null, "start": 1, "end": 2}]}', "expected"),
        ("x.json", '[{"text": "a", "start": 1, "end": ' + "9" * 5000 + "}]", "1,000 hours"),
        ("x.json", "[" * 100_000, "expected"),
        ("x.json", '{"items": [],}', "not valid JSON"),
        ("x.srt", "chop\nstir", "expected a SubRip cue"),
        ("x.srt", "1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n00:03 --> 00:04\nb", "'00:03 --> 00:04' is not"),
        ("x.srt", "1\n00:00:01,000 --> 99999999999999:00:02,000\na", "too large"),
        ("x.vtt", "00:01.000 --> 00:02.000\na", "starts with the line WEBVTT"),
        ("x.vtt", "WEBVTT\n\n00:01,000 --> 00:02,000\na", "times look like"),
        ("x.srt", "9" * 5000, "100 digits"),
        ("x.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\n&#" + "9" * 5000 + ";", "100 digits"),
        ("x.textgrid", "", "not a whole TextGrid"),
        ("x.xlsx", "", "ends in one of"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files_are_refused_by_name_and_cause(tmp_path, name, text, cause):
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        read_cues(save(tmp_path, name, text))
