"""Files laid out as other programs write them, most of them with the same two cues."""

import csv
import io

import numpy as np
import pympi
import pytest

from pystruct_align.io import Cue, ReadingNote, read_cues

pytestmark = pytest.mark.filterwarnings("ignore::pystruct_align.io.ReadingNote")

EXPECTED = [("chop", 1.2, 4.5), ("stir", 5.25, 8.75)]
TABLES = {
    "audacity": "1.200000|4.500000|chop\n\\|100.000000|900.000000\n5.250000|8.750000|stir",
    "elan": "steps||00:00:01.200|1.2|00:00:04.500|4.5|00:00:03.300|3.3|chop\n"
    "steps||00:00:05.250|5.25|00:00:08.750|8.75|00:00:03.500|3.5|stir",
    "elan with media": "#file:///v1.mp4 -- offset: 0\n\n"
    "steps|P1|1.2|4.5|3.3|chop\nsteps|P1|5.25|8.75|3.5|stir",
    "elan by tier": "Begin Time - msec|End Time - msec|Duration - msec|cooking\n1200|4500|3300|chop\n"
    "5250|8750|3500|stir",
    "elan with frames": "Begin Time - PAL|Begin Time - hh:mm:ss.ms|Duration - ss.msec|Annotation\n"
    "00:00:01:05|00:00:01.200|3.3|chop\n00:00:05:06|00:00:05.250|3.5|stir",
    "boris aggregated": "Observation id|Description|Total length|Subject|Behavior|Behavior type|Start (s)|"
    "Stop (s)|Duration (s)\no1|lunch|60.0|cook|chop|STATE|1.200|4.500|3.300\n"
    "o1|lunch|60.0|cook|stir|STATE|5.250|8.750|3.500",
    "boris 7": "Observation id|o1\nTime offset (s)|0.0\n\nTime|Media file path|FPS|Subject|Behavior|Status\n"
    "1.200|v.mp4|25|cook|chop|START\n4.500|v.mp4|25|cook|chop|STOP\n"
    "5.250|v.mp4|25|cook|stir|START\n8.750|v.mp4|25|cook|stir|STOP",
    "boris 8": "Observation id|Time offset (s)|Media duration (s)|Behavior|Behavior type|Time\n"
    "o1|0|60|chop|START|1.2\no1|0|60|chop|STOP|4.5\no1|0|60|stir|START|5.25\no1|0|60|stir|STOP|8.75",
    "raven": "Selection|View|Channel|Begin Time (s)|End Time (s)|Low Freq (Hz)|Delta Time (s)|Annotation\n"
    "1|Waveform 1|1|1.2|4.5|100.5|3.3|chop\n1|Spectrogram 1|1|1.2|4.5|100.5|3.3|chop\n"
    "2|Waveform 1|1|5.25|8.75|100.5|3.5|stir\n2|Spectrogram 1|1|5.25|8.75|100.5|3.5|stir",
    "epic": "narration_id|video_id|narration_timestamp|start_timestamp|stop_timestamp|start_frame|stop_frame|"
    "narration|verb\nv_0|v|00:00:01.000|00:00:01.20|00:00:04.50|72|270|chop|cut\n"
    "v_1|v|00:00:05.000|00:00:05.25|00:00:08.75|315|525|stir|mix",
    "whisper": "start|end|text\n1200|4500|chop\n5250|8750|stir",
    "whisper, edited": "Start|End|Speaker|Text\n1200|4500|cook|chop\n5250|8750|cook|stir",
    "totals": "text|start|end\nchop|1.2|4.5\nstir|5.25|8.75\nTotal|6.45|13.25",
    "praat": "tmin|tier|text|tmax\n1.2|words|chop|4.5\n5.25|words|stir|8.75",
    "milliseconds": "label|startMs|end (ms)\nchop|1200|4500\nstir|5250|8750",
    "minutes": "label|start (min)|end (s)\nchop|0.02|4.5\nstir|0.0875|8.75",
    "duration": "onset|duration|trial_type\n1.2|3.3|chop\n5.25|3.5|stir",
    "titled": "Start time|10:30\n\nStep|Name|From|To\n1|chop|1.2|4.5\n2|stir|5.25|8.75",
    "remarks": "description|label|start|end\nfirst take|chop|1.2|4.5\nfirst take|stir|5.25|8.75",
    "sparse remarks": "description|label|start|end\n|chop|1.2|4.5\nslowly|stir|5.25|8.75\n||1.2|8.75",
}
YOUTUBE = (
    "WEBVTT\nKind: captions\nLanguage: en\n\n"
    "00:00:01.200 --> 00:00:04.500 align:start position:0%\n \nch<00:00:02.000><c>op</c>\n\n"
    "00:00:04.500 --> 00:00:04.510 align:start position:0%\nchop\n \n\n"
    "00:00:05.250 --> 00:00:08.750 align:start position:0%\nchop\nstir\n\n"
    "00:00:08.750 --> 00:00:08.760 align:start position:0%\n \n \n"
)
NETFLIX = (
    "WEBVTT\n\nNOTE Netflix\nNOTE Segment=594.260 21365@350 119\n\n" + " " * 200 + "\n\n\n"
    "STYLE\n::cue(.a) { color: red; }\n\n"
    "1\n00:00:01.200 --> 00:00:04.500  position:50.00%,middle align:middle size:80.00% line:84.67% \n"
    "<c.bg_transparent>&lrm;<i>chop</i></c.bg_transparent>\n\n"
    "2\n00:00:05.250 --> 00:00:08.750 line:10%\n<ruby>stir<rt>hint</rt></ruby>\n"
)
OTHERS = {
    "youtube.vtt": YOUTUBE,
    "netflix.vtt": NETFLIX,
    "packed.vtt": "WEBVTT\n0:00:01.200 --> 0:00:04.500\nchop\n00:05.250-->00:08.750\nstir",
    "numbered.vtt": "WEBVTT\n\n1\n00:01.200 --> 00:04.500\nchop\n2\n00:05.250 --> 00:08.750\n\nstir",
    "decimals.srt": "1\n00:00:01,2 --> 00:00:04,50000\nchop\n\n2\n00:00:05,25 --> 00:00:08.75\nstir",
    "hourless.srt": "1\n00:01,200 --> 00:04,500\nchop\n2\n0:05,250 --> 0:08,750\nstir",
    "styled.srt": "00:00:01:200 --> 00:00:04:500 X1:40 X2:600\n{\\an8}<i>chop</i>\n\n"
    '00:00:05,250 --> 00:00:08,750\n<font color="red">stir</font>',
    "doubled.srt": "1\n\n0:01,2 --> 0:04,5\n\nchop\n\n\n\n2\n\n0:05,25 --> 0:08,75\n\nstir\n\n",
    "whisper.json": '{"text": " chop stir", "segments": [{"start": 1.2, "end": 4.5, "text": " chop", '
    '"tokens": [1], "words": [{"word": " ch", "start": 1.2, "end": 2}]}, '
    '{"start": 5.25, "end": 8.75, "text": " stir", "tokens": [2]}]}',
    "whisper_cpp.json": '{"transcription": [{"offsets": {"from": 1200, "to": 4500}, "text": " chop"}, '
    '{"offsets": {"from": 5250, "to": 8750}, "text": " stir"}]}',
    "transformers.json": '{"chunks": [{"timestamp": [1.2, 4.5], "text": " chop"}, '
    '{"timestamp": [5.25, 8.75], "text": " stir"}]}',
    "console.txt": "[00:01.200 --> 00:04.500]  chop\n[00:00:05.250 --> 00:00:08.750]  stir",
}


def read(tmp_path, name, text, encoding="utf-8", **options):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return [tuple(cue[:3]) for cue in read_cues(tmp_path / name, **options)]


def saved_by_a_spreadsheet(table, delimiter, **dialect):
    """With every row as wide as the widest, and decimal commas where semicolons separate."""
    rows = [line.split("|") for line in table.split("\n")]
    if delimiter == ";":
        rows = [[cell.replace(".", ",") if cell[:1].isdigit() else cell for cell in row] for row in rows]
    width = max(map(len, rows))
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **dialect).writerows(
        row + [""] * (width - len(row)) for row in [*rows, []]
    )
    return text.getvalue()


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_tables_as_exported_and_as_saved_again(tmp_path, table):
    for name in ("x.tsv", "x.txt"):
        assert read(tmp_path, name, table.replace("|", "\t")) == EXPECTED
    assert read(tmp_path, "x.txt", saved_by_a_spreadsheet(table, "\t"), "utf-16") == EXPECTED
    assert read(tmp_path, "x.csv", saved_by_a_spreadsheet(table, ";"), "utf-8-sig") == EXPECTED
    assert read(tmp_path, "x.csv", saved_by_a_spreadsheet(table, ",", quoting=csv.QUOTE_ALL)) == EXPECTED


@pytest.mark.parametrize("name", OTHERS)
def test_subtitles_and_transcripts_also_as_notepad_saves_them(tmp_path, name):
    assert read(tmp_path, name, OTHERS[name]) == EXPECTED
    assert read(tmp_path, "x.txt", OTHERS[name].replace("\n", "\r\n"), "utf-16") == EXPECTED


def test_a_line_of_spaces_does_not_end_a_cue(tmp_path):
    assert read(tmp_path, "x.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\na\n \nb") == [("a b", 1, 2)]


def test_a_short_repeat_is_no_rolling_caption(tmp_path):
    text = "1\n0:01,00 --> 0:01,01\na\n\n2\n0:01,02 --> 0:01,03\na"
    assert read(tmp_path, "x.srt", text) == [("a", 1, 1.01), ("a", 1.02, 1.03)]


def test_quotation_marks_between_tabs_are_text(tmp_path):
    text = 'start\tend\ttext\n1\t2\t"Chop,\n3\t4\tthen stir"\n5\t6\t"Now" she said\n7\t8\t"two\nlines"'
    texts = [text for text, _, _ in read(tmp_path, "x.tsv", text)]
    assert texts == ['"Chop,', 'then stir"', '"Now" she said', "two lines"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.csv", "text,start\na,1.5"),
        ("x.csv", "Time,Event\n0:01.5,a"),
        ("x.csv", "text,start,duration\na,1.5,0"),
        ("x.csv", "Time,Behavior,Status\n1.5,b,START\n2,b,STOP\n1.5,a,POINT"),
        ("x.txt", "1.500000\t1.500000\ta"),
        ("x.json", '[{"text": "a", "start": 1.5}]'),
    ],
)
def test_starts_alone_and_point_events_have_no_end(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    np.testing.assert_equal(read_cues(tmp_path / name)[-1], Cue("a", 1.5))


def test_a_row_without_text_is_left_out_with_a_note(tmp_path):
    with pytest.warns(ReadingNote, match="left out line 2, with times but no text"):
        assert read(tmp_path, "x.txt", "1.5\t2\ta\n3\t4\t\n") == [("a", 1.5, 2)]


@pytest.mark.parametrize(
    ("row", "duration", "expected"),
    [
        ("1200,4500", 20, (1.2, 4.5)),
        ("0,4500", 20, (0, 4.5)),
        ("4000000,4001000", 5000, (4000, 4001)),
        ("1200,4500", 5000, (1200, 4500)),
        ("15,9999", 20, (15, 9999)),  # an end may lie past the recording's
        ("120,450", 20, (120, 450)),  # frames would fit as well
        ("1200.5,4500", 20, (1200.5, 4500)),
        ("1200,4500", 0, (1200, 4500)),
    ],
)
def test_whole_numbers_are_milliseconds_if_only_those_fit(tmp_path, row, duration, expected):
    assert read(tmp_path, "x.csv", f"text,start,end\na,{row}", duration=duration) == [("a", *expected)]


@pytest.mark.parametrize(
    "text",
    [
        "start,end,text\n100,400,chop\n500,900,stir\n1000,1500,serve",
        "start\tend\ttext\n100\t400\tchop\n500\t900\tstir\n1000\t1500\tserve",
        "start,end,text\n0,1200,chop\n1200,2500,stir",
        "start\tend\ttext\n12\t1207\tchop\n1208\t2533\tstir",
    ],
)
def test_frames_under_whispers_header_are_no_milliseconds(tmp_path, text):
    with pytest.raises(ValueError, match=r"x\.csv: .*frames or milliseconds"):
        read(tmp_path, "x.csv", text, duration=120)


@pytest.mark.parametrize("duration", [10, 3600])
def test_whispers_table_may_cover_only_the_opening(tmp_path, duration):
    assert read(tmp_path, "x.tsv", TABLES["whisper"].replace("|", "\t"), duration=duration) == EXPECTED


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("Start (h),End (h)", "0.25,0.5", (900, 1800)),
        ("start_hours,end", "0.25,1:05", (900, 3900)),
        ("Start (hh:mm),End (hh:mm)", "1:05,1:06:30", (3900, 3990)),
        ("Start (h:m:s),End (mm:ss)", "1:05,1:06", (65, 66)),
        ("Start (min),End (min)", "1:05,2", (65, 120)),
        ("start_us,End (mS)", "1500000,2500", (1.5, 2.5)),
        ("Start (approx.),End (approx. min)", "1,2", (60, 120)),
        ("Start (approx.),Start,End", "1,2,3", (2, 3)),
        ("Start (beats),Start (s),End (beats),Duration", "8,2,12,1", (2, 3)),
        ("Time (end),Time (start)", "3,2", (2, 3)),
        ("Start,Length (cm),Duration", "2,40,1", (2, 3)),
        ("start,duration,End HR", "10,30,142", (10, 40)),
        ("start,duration,End (HR)", "10,30,142", (10, 40)),
        ("start,duration,utc_offset", "10,30,3600", (10, 40)),
        ("start,Offset (UTC),duration", "10,3600,30", (10, 40)),
        ("start_s,duration_s,end_epoch", "10,30,1700000040", (10, 40)),
        ("Start,Duration,End (local)", "10,30,50440", (10, 40)),
        ("START_TIMESTAMP,END TIMECODE", "1,2", (1, 2)),
        ("Start (hr),End (hr:min)", "0.25,1:05", (900, 3900)),
    ],
)
def test_a_header_gives_the_unit(tmp_path, header, row, expected):
    ((_, *times),) = read(tmp_path, "x.csv", f"text,{header}\na,{row}")
    assert times == pytest.approx(expected)


def test_hr_without_brackets_may_be_a_heart_rate(tmp_path):
    with pytest.raises(ValueError, match=r"x\.csv: "):
        read(tmp_path, "x.csv", "text,start_hr,end_hr\na,0.25,0.5")


@pytest.mark.parametrize("unit", ["beats", "m", "Minuten", "1/100 s", "mm.ss"])
def test_an_unknown_unit_is_refused_by_name(tmp_path, unit):
    with pytest.raises(ValueError, match=rf"x\.csv: .*unit '{unit}'"):
        read(tmp_path, "x.csv", f"text,Start ({unit}),End\na,1,2")


def test_long_whole_numbers_without_a_recording_get_a_note(tmp_path):
    with pytest.warns(ReadingNote, match="as seconds; for milliseconds"):
        assert read(tmp_path, "x.csv", "text,start,end\na,1200,4500") == [("a", 1200, 4500)]


def test_a_tier_meant_for_other_files_does_not_concern_a_plain_table(tmp_path):
    assert read(tmp_path, "x.csv", "line,text,start,end\n1,a,1,2", tier="words") == [("a", 1, 2)]


def test_the_script_chooses_the_column_and_the_order(tmp_path):
    text = "description,verb,start,end\nround and round,stir,5.25,8.75\nwith a knife,chop,1.2,4.5"
    assert read(tmp_path, "x.csv", text, script=["Chop", "taste", "Stir"]) == EXPECTED
    assert read(tmp_path, "x.csv", text, tier="verb") == EXPECTED[::-1]


def test_the_script_or_a_name_chooses_the_subject(tmp_path):
    text = "Subject,Behavior,Start (s),Stop (s)\ncook,chop,1.2,4.5\nhelper,stir,2,3\ncook,stir,5.25,8.75"
    assert read(tmp_path, "x.csv", text, script=["chop", "stir"]) == EXPECTED
    assert read(tmp_path, "x.csv", text, tier="helper") == [("stir", 2, 3)]
    assert len(read(tmp_path, "x.csv", text)) == 3


def test_an_elan_file_that_pympi_wrote(tmp_path):
    document = pympi.Eaf()
    document.add_linked_file("soup.wav", time_origin=200)
    document.add_linguistic_type("gloss", "Symbolic_Association", timealignable=False)
    document.add_tier("German")
    document.add_tier("English", "gloss", parent="German")
    for start, end, german, english in [(5050, 8550, "rühren", "stir"), (1000, 4300, "hacken", "chop")]:
        document.add_annotation("German", start, end, german)
        document.add_ref_annotation("English", "German", start + 1, english)
    document.to_file(str(tmp_path / "a.eaf"))
    text = (tmp_path / "a.eaf").read_text("utf-8")
    assert read(tmp_path, "x.eaf", text, script=["chop", "stir"]) == EXPECTED
    assert read(tmp_path, "x.txt", text, tier="German") == [("hacken", 1.2, 4.5), ("rühren", 5.25, 8.75)]
    with pytest.raises(ValueError, match=r"'German', 'English'.*--tier"):
        read_cues(tmp_path / "a.eaf")
