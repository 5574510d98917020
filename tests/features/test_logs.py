from datetime import datetime, timedelta

import numpy as np
import pytest

from pystruct_align.features import LogStatistics, probe_log
from pystruct_align.features.stamps import time_columns
from pystruct_align.features.tables import read_log

TIMES = np.arange(150) / 50
VALUES = np.random.default_rng(0).normal(size=(150, 2)).round(3)
EVE = datetime(2024, 2, 1, 23, 59, 59)


def table(header="time,x,y", stamp=lambda time: f"{time:.2f}", times=TIMES, values=VALUES):
    rows = [",".join(map(str, [stamp(time), *row])) for time, row in zip(times, values, strict=True)]
    return "\n".join([header, *rows, ""])


def dated(style):
    return lambda time: (EVE + timedelta(seconds=time)).strftime(style)


@pytest.fixture
def write(tmp_path):
    def write(text, name="a.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


SAVED = {
    "tabs": table().replace(",", "\t"),
    "spaces": table().replace(",", "  "),
    "decimal commas": table().replace(",", ";").replace(".", ","),
    "quoted decimal commas": ('"' + table().replace(",", '","').replace("\n", '"\n"')[:-1]).replace(".", ","),
    "windows": "\ufeff" + table("TIME, X, Y").replace("\n", "\r\n"),
    "old mac": table().replace("\n", "\r"),
    "title and settings": "Run 3, Tuesday\nRate,50\n2024,,\n\n" + table(),
    "units": table("time,x,y\ns,g,g"),
    "empty rows": table().replace("\n", "\n,,\n\n"),
    "trailing separators": table().replace("\n", ",\n"),
    "header again": table().replace("\n1.00", "\ntime,x,y\n1.00"),
    "totals": table() + "Total,1,2\n",
    "no last line end": table().strip(),
    "row numbers": table(",time,x,y", lambda time: f"{time * 50:.0f},{time}"),
    "text": table("label,time,x,y", lambda time: f"walk 2,{time}"),
    "two clocks": table("time,device time,x,y", lambda time: f"{time},{5 + time}"),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_log_is_read_however_it_was_saved(write, name, encoding):
    text = SAVED[name].removeprefix("\ufeff") if encoding == "utf-16" else SAVED[name]
    log = read_log(write(text, encoding=encoding), None)
    assert [name.lower() for name in log.columns] == ["x", "y"]
    assert log.times == pytest.approx(TIMES)
    assert np.array_equal(np.column_stack(list(log.columns.values())), VALUES)


@pytest.mark.parametrize(
    ("header", "stamp", "fps", "start"),
    [
        ("Time (s)", lambda time: 100 + time, None, 100),
        ("time_ms", lambda time: round(5000 + 1000 * time), None, 5),
        ("time_msecs", lambda time: 1000 * time, None, 0),
        ("Time (mS)", lambda time: 1000 * time, None, 0),
        ("Time (µs)", lambda time: 1e6 * time, None, 0),
        ("Time (mins)", lambda time: time / 60, None, 0),
        ("Time (h)", lambda time: time / 3600, None, 0),
        ("Time (ss.ms)", lambda time: time, None, 0),
        ("HR time", lambda time: time, None, 0),
        ("H10 timestamp [ms]", lambda time: 1000 * time, None, 0),
        ("Polar HR time (ms)", lambda time: 1000 * time, None, 0),
        ("timestamp_hr", lambda time: 1.7e9 + time, None, 1.7e9),
        ("time_h", lambda time: time / 3600, None, 0),
        ("Time (s) [100 Hz]", lambda time: time, None, 0),
        ("time_s (50Hz)", lambda time: time, None, 0),
        ("Time (approx.)", lambda time: time, None, 0),
        ("Time (samples)", lambda time: round(50 * time), 50, 0),
        ("Time (phone)", lambda time: 1.7e9 + time, None, 1.7e9),
        ("timestamp", lambda time: round(1.7e12 + 1000 * time), None, 1.7e9),
        ("timestamp", lambda time: 17 * 10**17 + round(1e9 * time), None, 1.7e9),
        ("time", lambda time: round(1000 * time), 50, 0),
        ("sample", lambda time: round(50 * time), 50, 0),
        ("t", lambda time: time - 1, None, 0),
        ("", dated("%Y-%m-%dT%H:%M:%S.%f+01:00"), None, 0),
        ("when", dated("%d/%m/%Y %H:%M:%S.%f"), None, 0),
        ("when", dated("%m/%d/%Y %I:%M:%S.%f %p"), None, 0),
        ("date", dated("%d.%m.%Y %H:%M:%S"), None, 0),
        ("Date,Time", dated("%Y-%m-%d,%H:%M:%S.%f"), None, 0),
        ("time", dated("%H:%M:%S.%f"), None, 86_399),
    ],
)
def test_times_are_seconds_on_the_logs_own_clock(write, header, stamp, fps, start):
    log = read_log(write(table(f"{header},x,y", stamp)), fps)
    assert list(log.columns) == ["x", "y"]
    assert log.times - start == pytest.approx(TIMES, abs=1e-5)


@pytest.mark.parametrize("width", [1, 2])
def test_bare_numbers_need_only_a_rate(write, width):
    log = read_log(write("\n".join(",".join(map(str, row)) for row in VALUES[:, :width])), 50)
    assert log.times == pytest.approx(TIMES)
    assert np.array_equal(np.column_stack(list(log.columns.values())), VALUES[:, :width])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("time,x,y\n", "no rows of numbers"),
        ("time,x,y\n0,1,2\n", "too few times"),
        ("PK\3\4\0\0\10", "save it as CSV"),
        (table()[:-9], "cut short"),
        (table().replace("\n1.00", "\n0.50"), "backward at line 52, from 0.98 to 0.50"),
        (table().replace("\n1.00", "\n1.0.0"), "line 52: '1.0.0' is not a time"),
        (table(stamp=lambda time: round(1000 * time)), "seconds or milliseconds"),
        (table(stamp=lambda time: 45_365 + time / 86_400), "seems to count days"),
        (table().replace(f",{VALUES[9, 0]},", ",(0.5),"), "line 11: cannot read"),
        (table(stamp=lambda time: round(1.7e12 + 1e9 * time)), "seconds or milliseconds"),
        (table("Time (jiffies),x,y"), "unit 'jiffies'"),
        (table("Time (10 ms),x,y"), "unit '10 ms'"),
        (table("time_ticks,x,y"), "unit 'ticks'"),
        (table("time_hr,x,y"), "unit 'hr'"),
        (table("time_s (x10),x,y"), "unit 'x10'"),
        (table(stamp=lambda _: 7), "stands still"),
        (table("z,x,y"), "no column holds times.*--fps"),
        (table(values=0 * VALUES), "no measurement ever changes"),
        (table().replace(".", ","), "line 2 has more cells"),
        (table().replace("\n1.00,", "\n1.00,7,"), "line 52"),
        (table().replace(f",{VALUES[9, 0]},", ',"1,234.5",'), "line 11: cannot read '1,234.5'"),
    ],
    ids=lambda value: value[:25],
)
def test_a_bad_log_is_named_with_the_cause(write, text, cause):
    with pytest.raises(ValueError, match=rf"a\.csv: .*{cause}"):
        probe_log(write(text))


def test_a_timecode_gives_way_to_the_time():
    assert time_columns(["Timecode", "Time (s)", "x"], ["01:00:00:05", "0.083", "1.5"]) == ["Time (s)"]


def test_a_rate_does_not_explain_an_unknown_unit_that_it_does_not_fit(write):
    with pytest.raises(ValueError, match="unit 'ticks'"):
        read_log(write(table("Time (ticks),x,y", lambda time: round(32_768 * time))), 50)


def test_a_stray_word_is_an_empty_cell_even_in_the_first_row(write):
    log = read_log(write(table().replace(f",{VALUES[0, 0]},", ",#REF!,")), None)
    np.testing.assert_equal(log.columns["x"], [np.nan, *VALUES[1:, 0]])


def test_what_is_left_out_is_noted(write):
    (note,) = probe_log(write(SAVED["text"])).notes
    assert "'label': text" in note


def test_rows_hold_each_windows_mean_and_variance(write):
    ((frames, edges),) = LogStatistics(step=0.5, window=0.5).fit_transform([write(table(times=100 + TIMES))])
    assert edges == pytest.approx(100 + np.arange(7) / 2)
    windows = ((VALUES - VALUES.mean(axis=0)) / VALUES.std(axis=0)).reshape(6, 25, 2)
    assert frames[:, :2] == pytest.approx(windows.mean(axis=1), abs=1e-5)
    assert frames[:, 2:4] == pytest.approx(np.log(windows.var(axis=1)), abs=1e-3)


def test_uneven_sampling_gaps_empty_cells_and_other_orders_change_little(write):
    rng = np.random.default_rng(0)
    times = np.arange(1000) / 50
    values = np.column_stack([np.sin(4 * np.pi * times) * (times < 10), times > 10]).round(3)
    kept = (rng.random(1000) > 0.2) & ((times < 4) | (times > 7))
    kept[[0, -1]] = True
    holes = np.where(rng.random((1000, 2)) < 0.1, "", values.astype(str))
    clean = write(table(times=times, values=values))
    untidy = write(table("time,Y,X", times=times[kept], values=holes[kept, ::-1]), "b.csv")
    expected, found = (features.frames for features in LogStatistics().fit_transform([clean, untidy]))
    assert found.shape == expected.shape
    assert np.abs(found - expected)[:, :4].max() < 0.6


def test_a_log_without_a_fitted_column_is_named(write):
    fitted = LogStatistics().fit([write(table())])
    with pytest.raises(ValueError, match=r"b\.csv: has no numbers in a column 'y'"):
        LogStatistics.from_state(fitted.get_state()).transform([write(table("time,x,z"), "b.csv")])
    assert fitted.fit([write(table("time,x,z"), "b.csv")]).columns_ == ["x", "z"]
