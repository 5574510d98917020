import html
import io
import math
import sqlite3

import av
import numpy as np
import parselmouth
import pympi
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parselmouth.praat import call

from pystruct_align.io import FORMATS, Cue, chapter_fault, format_cues, format_table, read_cues

AWKWARD = [
    "=chop(onions)",
    "<b>now</b> --> fast",
    "'=quoted",
    '- stir, then; "rest"',
    "12",
    '"open',
    "start, end, text",
    "00:00:01,000 --> 00:00:02,000",
    r"{\an8}C:\New & R&amp;D",
    "NOTE item [2]: intervals [1]:",
    "玉ねぎを切る 👩‍🍳",
]
letters = st.characters(exclude_categories=["Cs", "Cc", "Cn", "Zl", "Zp"], exclude_characters="\ufeff\u2060")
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


def read_with_pympi(path):
    document = pympi.Eaf(str(path))
    spans = [
        span for tier in document.get_tier_names() for span in document.get_annotation_data_for_tier(tier)
    ]
    return [(text, start / 1000, end / 1000) for start, end, text in sorted(spans)]


def read_labels_with_numpy(path):
    table = io.StringIO(path.read_text("utf-8"))
    rows = np.loadtxt(table, object, comments=None, delimiter="\t", quotechar='"', ndmin=2)
    return [(text.replace("\u2060", ""), float(start), float(end)) for start, end, text in rows]


OTHER_PARSERS = {
    "srt": read_with_ffmpeg,
    "vtt": read_with_ffmpeg,
    "csv": read_with_numpy,
    "json": read_with_sqlite,
    "textgrid": read_with_praat,
    "eaf": read_with_pympi,
    "audacity": read_labels_with_numpy,
}


def write(folder, format, cues, **more):
    return save(folder, f"x{FORMATS[format].suffix}", format_cues(cues, format, **more))


def test_every_format_but_chapters_has_another_parser():
    assert FORMATS.keys() - OTHER_PARSERS.keys() == {"chapters"}


@pytest.mark.parametrize("format", OTHER_PARSERS)
@quick
@given(cues=cue_lists())
def test_output_reads_back_in_our_parser_and_in_another(tmp_path_factory, format, cues):
    path = write(tmp_path_factory.getbasetemp(), format, cues)
    assert plain(read_cues(path)) == plain(cues)
    assert OTHER_PARSERS[format](path) == plain(cues)


@pytest.mark.parametrize("format", OTHER_PARSERS)
def test_overlaps_survive_and_missing_lines_get_no_times(tmp_path, format):
    cues = [Cue("a", 1.0, 9.0), Cue("gone"), Cue("b", 1.0, 3.0), Cue("c", 2.5, 12.001), Cue("d", 11.0, 13.0)]
    back = read_cues(write(tmp_path, format, cues, duration=10))
    assert plain(cue for cue in back if cue.timed) == plain(cue for cue in cues if cue.timed)
    assert len(back) == (5 if format in ("csv", "json") else 4)
    back = read_cues(write(tmp_path, format, [Cue("gone")], duration=10))
    assert not any(cue.timed for cue in back)


@pytest.mark.parametrize("format", ["srt", "vtt"])
@pytest.mark.parametrize("line", ["<b>now</b> --> fast", "press <1> or <_>", "a <> b </> c", "1 < 2, 3 > 2"])
def test_a_player_shows_markup_as_text(tmp_path, format, line):
    with av.open(str(write(tmp_path, format, [Cue(line, 1, 2)]))) as container:
        stream = container.streams.subtitles[0]
        (shown,) = stream.decode(next(container.demux(stream)))
    assert shown.dialogue.decode().replace("\u2060", "") == line


@pytest.mark.heavy
@pytest.mark.parametrize("format", ["audacity", "textgrid"])
def test_crowsetta_opens_labels_and_textgrids(tmp_path, format):
    from crowsetta.formats import seq

    cues = [Cue("chop, é", 6.25e-05, 1.25), Cue("=stir <1>", 1.25, 3.0), Cue("C#:min", 4.0, 3600.5)]
    reader = seq.AudSeq if format == "audacity" else seq.TextGrid
    found = reader.from_file(write(tmp_path, format, cues, duration=4000)).to_seq(round_times=False)
    assert list(found.labels) == [cue.text for cue in cues]
    assert found.onsets_s == pytest.approx([cue.start for cue in cues], abs=1e-6)
    assert found.offsets_s == pytest.approx([cue.end for cue in cues], abs=1e-6)


def test_elan_is_told_which_video_to_open(tmp_path):
    video = tmp_path / "a & b.mp4"
    document = pympi.Eaf(str(write(tmp_path, "eaf", [Cue("a", 1, 2)], media=video)))
    assert document.get_linked_files() == [{"MEDIA_URL": video.as_uri(), "MIME_TYPE": "video/mp4"}]


@pytest.mark.parametrize(
    ("first_start", "opening"), [(4.2, "0:00 chop\n"), (65.9, "0:00 (start)\n1:05 chop\n")]
)
def test_chapters_keep_to_the_rules_of_youtube(tmp_path, first_start, opening):
    cues = [Cue("chop", first_start, 70), Cue("gone"), Cue("heat to <90", 600, 700), Cue("stir", 3661, 3700)]
    path = write(tmp_path, "chapters", cues)
    assert path.read_text("utf-8") == opening + "10:00 heat to ＜90\n1:01:01 stir\n"
    assert [cue.start for cue in read_cues(path)] == [65 * (first_start > 10), 600, 3661]
    assert chapter_fault(cues, 3700) is None
    assert "10 s or more" in chapter_fault(cues, 3665)
    assert "3 or more" in chapter_fault(cues[:1], 3700)


@pytest.mark.parametrize("format", ["csv", "json"])
def test_confidence_and_missing_lines_come_back(tmp_path, format):
    cues = [Cue("a", 1, 2, 0.25), Cue("gone", confidence=0.5, missing=True), Cue("unknown")]
    np.testing.assert_equal(read_cues(write(tmp_path, format, cues)), cues)
    assert "missing" not in format_cues([cues[0], cues[2]], format)


def test_one_table_holds_several_recordings(tmp_path):
    recordings = {"=anna/soup": [Cue("a", 1, 2, 0.5)], "7": [Cue("b", 3, 4, 1), Cue("c", missing=True)]}
    path = save(tmp_path, "all.csv", format_table(recordings))
    rows = np.loadtxt(path, object, delimiter=",", quotechar='"')
    assert rows.tolist() == [
        ["recording", "line", "text", "start", "end", "confidence", "missing"],
        ["'=anna/soup", "1", "a", "1.0", "2.0", "0.5", ""],
        ["7", "1", "b", "3.0", "4.0", "1.0", ""],
        ["7", "2", "c", "", "", "", "true"],
    ]
    for name, cues in recordings.items():
        np.testing.assert_equal(read_cues(path, recording=name), cues)
    with pytest.raises(ValueError, match="no rows for the recording 'all'"):
        read_cues(path)
    with pytest.raises(ValueError, match="no rows for the recording 'b', only for 'a'"):
        read_cues(save(tmp_path, "one.csv", format_table({"a": recordings["7"]})), recording="b")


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
    with pytest.raises(ValueError, match=r"several tiers or columns have text \('phones', 'words'"):
        read_cues(tmp_path / "b.TextGrid")
    assert plain(read_cues(tmp_path / "b.TextGrid", tier="Words")) == EXPECTED
    assert plain(read_cues(tmp_path / "b.TextGrid", script=["Chop, é", "a", "stir"])) == EXPECTED
    call(grid, "Insert point tier", 3, "beats")
    call(grid, "Insert point", 3, 6.25e-05, "tick")
    call(grid, command, str(tmp_path / "b.TextGrid"))
    np.testing.assert_equal(read_cues(tmp_path / "b.TextGrid", tier="beats"), [Cue("tick", 6.25e-05)])


def test_empty_cells_are_unknown_times(tmp_path):
    first, second = read_cues(save(tmp_path, "x.csv", "text,start,end\na,1,\nb\n"))
    assert first.start == 1
    assert all(map(math.isnan, (first.end, second.start, second.end)))


GRID = format_cues([Cue("a", 1.5, 2), Cue("b", 3, 4)], "textgrid")
EAF = format_cues([Cue("a", 1.5, 2)], "eaf")
SRT = "1\n00:00:01,000 --> 00:00:02,000\na\n"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("x.csv", 'text,start,end\na,1,"1,234"', "line 2: '1,234' is not a time"),
        ("x.csv", "text;start;end\na;1,5;1.234", "line 2: '1,5' is not a time"),
        ("x.csv", "text;start;end\na;1,5;1.234,5", "line 2: '1.234,5' is not a time"),
        ("x.csv", "text;start_ms;end_ms\na;500;1.200", "line 2: '1.200' ms may have a thousands"),
        ("x.csv", "text,start,end\na,1,5,2,5", "line 2 has more cells"),
        ("x.csv", "text,start_frame,end_frame\na,1,2", "'start_frame' counts frames"),
        ("x.csv", "Anfang;Dauer;Schritt\n1,5;2,5;a", "no header"),
        ("x.tsv", "1\t1.5\t4.0\ta", "no header"),
        ("x.csv", "start,end\n1,2", "no column holds the lines"),
        ("x.csv", "text,start,end,Start\na,1,2,3", "twice"),
        ("x.csv", "text,start,end\na,1,inf", "'inf' is not a time"),
        ("x.csv", "text,start,end\na,0:75,99", "'0:75' is not a time"),
        ("x.csv", "text,start,end\na,2,1", "line 2: 'a' runs from 2 to 1"),
        ("x.csv", "text,start,end\na,-1,1", "line 2: 'a' has the negative time -1"),
        ("x.csv", "text,start,end\na,1,1e99", "a million hours"),
        ("x.csv", "text,start,end,missing\na,1,2,yes", "line 2: 'a' is marked as missing, but has a time"),
        ("x.csv", "text,start,end,missing\na,,,maybe", "line 2: 'maybe' does not say whether"),
        ("x.csv", 'text,start,end\n"a' + "b" * 200_000, "line 2 has a quotation mark"),
        ("x.csv", 'start,end,text\n1,2,a\n3,4,"b\n5,6,c\n', "line 3 has a quotation mark"),
        ("x.csv", 'start,end,text\n1,2,"a\n3,4,b"\n5,6,c', "line 2 has a quotation mark"),
        ("x.csv", "Time,Behavior,Status\n1.5,a,STOP", "line 2: 'a' has a STOP, but no START"),
        ("x.txt", "1.5\t2\ta\n3\tb", "line 2 has fewer cells"),
        ("x.txt", "0:00 a\n0.06 b", "line 2: '0.06 b' does not start with a time"),
        ("x.txt", "1.5s\t2\ta\n3\t4\tb\n5\t6\tc", "line 1: '1.5s' is not a time"),
        ("x.txt", "chop\nstir", "holds no times"),
        ("x.json", '{"items": [{"text": "a", "start": true, "end": 2}]}', "item 1: 'True' is not a time"),
        ("x.json", '{"items": [{"text": null, "start": 1, "end": 2}]}', "no column holds the lines"),
        ("x.json", '[{"text": "a", "end": 1}, {"text": "b", "stop": 2}]', "item 2 names its text or times"),
        ("x.json", '[{"text": "a", "end": 1, "text": "b"}]', "'text' twice"),
        ("x.json", '[{"text": "a", "start": 1, "end": ' + "9" * 5000 + "}]", "a million hours"),
        ("x.json", "[" * 100_000, "expected"),
        ("x.json", '{"items": [],}', "not valid JSON"),
        ("x.srt", "chop\nstir", "line 1: 'chop' belongs to no cue"),
        ("x.srt", SRT + "\n2\nb", "line 5: '2' belongs to no cue"),
        (
            "x.srt",
            SRT + "\n2\n00:00:03,000 -> 00:00:04,000\nb",
            "line 6: '00:00:03,000 -> .* is not of the form",
        ),
        ("x.srt", SRT + "\n2\n00:00:03:05 --> 00:00:04:12\nb", "line 6: .* counts frames"),
        ("x.srt", "1\n00:00:01,000 --> 99999999999999:00:02,000\na", "too large"),
        ("x.srt", "9" * 5000, "belongs to no cue"),
        ("x.vtt", "00:01.000 --> 00:02.000\na", "starts with the line WEBVTT"),
        ("x.vtt", "WEBVTT\n00:01.000 => 00:02.000\na", "line 2: .* is not of the form"),
        (
            "x.vtt",
            "WEBVTT\n\n00:01.000 --> 00:02.000\na\n00:03.000 00:04.000\nb",
            "line 5: .* is not of the form",
        ),
        ("x.textgrid", "", "not a whole TextGrid"),
        ("x.textgrid", GRID[: GRID.index("intervals [3]")], "promises 4 intervals or points and holds 2"),
        ("x.textgrid", GRID.replace("size = 4", "size = 2"), "line 24: '2' comes after all"),
        ("x.textgrid", GRID.replace("xmin = 1.5", "xmin = -1.5"), "line 20: 'a' has the negative time -1.5"),
        ("x.eaf", EAF[:-30], "not a whole ELAN file .*line"),
        ("x.eaf", EAF.replace('REF2="ts2"', 'REF2="ts9"'), "annotation a1 has no times"),
        ("x.eaf", EAF.replace("milliseconds", "PAL-frames"), "PAL-frames"),
        ("x.eaf", '<!DOCTYPE a [<!ENTITY b "c">]><a/>', "DOCTYPE"),
        ("x.xlsx", "", "ends in one of"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files_are_refused_by_name_and_cause(tmp_path, name, text, cause):
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        read_cues(save(tmp_path, name, text))
