"""A history reads the same however it was saved, or the message says what settles it."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest

from tsllm_nb import read_history
from tsllm_nb.data import cells

CLEAN = """time,temp,rpm
2024-03-12 22:00,-1.5,990
2024-03-12 23:00,0.25,1200
2024-03-13 00:00,21.125,1350
2024-03-13 01:00,3.0,12000
"""
TIMES = pd.date_range("2024-03-12 22:00", periods=4, freq="h")
VALUES = [[-1.5, 990], [0.25, 1200], [21.125, 1350], [3, 12000]]
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def read(text, **options):
    return read_history(io.BytesIO(text.encode()), **options)


def with_times(times):
    return "time,x\n" + "".join(f'"{time}",{i}.5\n' for i, time in enumerate(times))


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("12000", "12.000").replace("1350", "1.350"),
    "thousands spaces": GERMAN.replace("12000", "12\xa0000"),
    "thousands commas": CLEAN.replace("12000", '"12,000"'),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "typographic minus": CLEAN.replace("-1.5", "\u22121.5"),
    "blank lines": CLEAN.replace("\n", "\n\n"),
    "rows of separators": HEADER + ",,\n".join(ROWS) + ",,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title": "Pump 7, March\n\n" + CLEAN,
    "export details": "# Source: logger\nRate,100\nExported,2024-04-01\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "group names": "When,Sensor,Sensor\n" + CLEAN,
    "units": HEADER + "UTC,°C,1/min\n" + "".join(ROWS),
    "totals": CLEAN + "Total,22.875,15540\n",
    "unsorted": HEADER + "".join(ROWS[::-1]),
    "pandas' row numbers": "," + HEADER + "".join(f"{i},{row}" for i, row in enumerate(ROWS)),
    "dates and clock times apart": "Date,Time,temp,rpm\n" + "".join(ROWS).replace(" ", ","),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_equals_the_clean_one(text):
    history = read(text)
    assert list(history.columns) == ["temp", "rpm"]
    assert list(history.index) == list(TIMES) and history.index.freq == "h"
    assert history.to_numpy().tolist() == VALUES


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%dT%H:%M:%S", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%m/%d/%y %H:%M"),
        *("%d.%m.%Y %H:%M:%S", "%d %b %Y %H:%M", "%B %d, %Y %H:%M", "%Y-%m-%d %I:%M:%S %p", "%Y%m%d%H%M"),
    ],
)
def test_date_spellings(spelling):
    assert list(read(with_times(TIMES.strftime(spelling))).index) == list(TIMES)


@pytest.mark.parametrize(
    ("times", "first", "rows"),
    [
        (["20240130", "20240131", "20240201"], "2024-01-30", 3),
        (["202311", "202312", "202401"], "2023-11-01", 3),
        (["2023-11", "2023-12", "2024-02"], "2023-11-01", 4),
        (["Nov 2023", "Dec 2023", "Jan 2024"], "2023-11-01", 3),
        (["2023 Nov", "2023 Dec", "2024 Jan"], "2023-11-01", 3),
        (["1970 Q4", "1971 Q1", "1971 Q2"], "1970-10-01", 3),
        (["2024-01-01 00:00:00 UTC", "2024-01-01 01:00:00 UTC"], "2024-01-01 00:00Z", 2),
        (["2024-01-01 00:00 GMT", "2024-01-01 01:00 GMT"], "2024-01-01 00:00Z", 2),
        (["2024-01-01 0900", "2024-01-01 1000"], "2024-01-01 09:00", 2),
        (["2023Q3", "2023Q4", "2024Q1"], "2023-07-01", 3),
        (["13/03/2024 23:00", "14/03/2024", "14/03/2024 01:00"], "2024-03-13 23:00", 3),
    ],
)
def test_calendar_steps(times, first, rows):
    history = read(with_times(times))
    assert (history.index[0], len(history)) == (pd.Timestamp(first), rows)


def test_day_and_month_are_never_guessed():
    text = with_times(["01/01/2024", "01/02/2024", "01/03/2024"])
    with pytest.raises(ValueError, match=r"line 3.*01 February 2024 or 02 January 2024.*dayfirst"):
        read(text)
    assert read(text, dayfirst=True).index.month.tolist() == [1, 2, 3]
    assert read(text, dayfirst=False).index.day.tolist() == [1, 2, 3]
    assert read(text, date_format="%d/%m/%Y").index.month.tolist() == [1, 2, 3]


def test_one_late_row_settles_the_order_and_a_contrary_one_is_refused():
    times = pd.date_range("2024-01-01", "2024-01-13", freq="h")
    text = with_times(times.strftime("%d/%m/%Y %H:%M"))
    assert list(read(text).index) == list(times)
    with pytest.raises(ValueError, match=r"13/01/2024.*dayfirst=False"):
        read(text, dayfirst=False)
    with pytest.raises(ValueError, match="not a date like the others"):
        read(with_times(["13/01/2024", "01/14/2024"]))


def test_dayfirst_leaves_iso_dates_alone():
    assert read(with_times(["2024-01-02", "2024-01-03"]), dayfirst=True).index.day.tolist() == [2, 3]


@pytest.mark.parametrize("text", ["t;x\n0;1.200\n1;1.350\n", "t\tx\n0\t990\n1\t1.350\n"])
def test_an_ambiguous_point_needs_decimal(text):
    with pytest.raises(ValueError, match=r"decimal='\.' or decimal=','"):
        read(text)
    assert read(text, decimal=".")["x"].iloc[1] == 1.35
    assert read(text, decimal=",")["x"].iloc[1] == 1350


def test_an_ambiguous_comma_needs_decimal_even_far_down_the_file():
    rows = [f"{i},7\n" for i in range(1000)]
    rows[777] = '777,"1,350"\n'
    with pytest.raises(ValueError, match=r"line 779.*decimal"):
        read("t,x\n" + "".join(rows))
    assert read("t,x\n" + "".join(rows), decimal=".")["x"][777] == 1350


def test_one_column_with_decimal_commas_is_not_cut_in_two():
    with pytest.raises(ValueError, match="sep="):
        read("temp\n21,5\n22,25\n23,5\n")
    assert read("temp\n21,5\n22,25\n23,5\n", sep=";")["temp"].tolist() == [21.5, 22.25, 23.5]


def test_offsets_and_zones():
    local = pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Berlin")
    assert list(read(with_times(local)).index) == list(local)
    assert read(with_times(local[:2])).index[0].utcoffset() == pd.Timedelta(hours=2)
    zoned = read(with_times(local.tz_localize(None)), timezone="Europe/Berlin").index
    assert list(zoned) == list(local) and str(zoned.tz) == "Europe/Berlin"


def test_numbers_as_times():
    assert read("time (s),x\n0,1\n0.5,2\n1.5,4\n").index.tolist() == [0, 0.5, 1, 1.5]
    assert read(with_times([1710280800, 1710284400]), date_format="unix_s").index[0] == TIMES[0]
    assert read("date,x\n45363,1\n45364,2\n", date_format="excel").index[0] == pd.Timestamp("2024-03-12")
    assert read("date,x\n45363,1\n45364,2\n", date_format="number").index.tolist() == [45363, 45364]


def test_a_skipped_hour_is_a_gap_and_a_trailing_gap_stays():
    history = read(HEADER + ROWS[0] + ROWS[1] + ROWS[3] + "2024-03-13 02:00,,n/a\n")
    np.testing.assert_array_equal(history["rpm"], [990, 1200, np.nan, 12000, np.nan])


def test_rows_count_as_time_where_there_is_none():
    history = read("T,rpm\n1.5,2\n,\n3.5,9\n")
    np.testing.assert_array_equal(history["T"], [1.5, np.nan, 3.5])
    assert history.index.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + ROWS[1], r"2024-03-12 23:00:00 is repeated.*id="),
        (CLEAN.replace("\n", ",ok\n"), r"column 'ok'.*drop=\['ok'\]"),
        (CLEAN.replace("0.25", "#DIV/0!").replace("\n", "\n\n"), r"line 5, column 'temp'.*na_values"),
        (CLEAN.replace("-1.5", "off"), r"line 2, column 'temp'"),
        (CLEAN.replace("0.25", "inf"), r"line 3, column 'temp': 'inf' is infinite"),
        (CLEAN.replace("0.25,", ""), "Line 3 .* fewer cells"),
        (CLEAN.replace("0.25", "0,25"), "Line 3 .* more cells"),
        (CLEAN.replace("0.25", '"0.25'), "unclosed quote"),
        (CLEAN.replace("2024-03-12 23:00", ""), "line 3, column 'time' has no time"),
        (CLEAN.replace("03-13 00", "02-30 00"), "line 4, column 'time'"),
        (CLEAN.replace("23:00", "23:00+01:00"), "line 3, column 'time'"),
        (CLEAN.replace("2024-03-13 01", "2204-03-13 01"), "2204"),
        (CLEAN.replace("rpm", "temp"), "Two columns .* 'temp'"),
        (CLEAN + "Total,1,2\n", "line 6.*'Total'"),
        (with_times(["23:00", "00:00", "01:00"]), "next day"),
        ("date,x\n45363,1\n45364,2\n", "date_format='excel'"),
        ("x\n1.5\n\n2.5\n", "Line 3 .* is blank"),
        ("start,end,x\n2024-01-01,2024-01-02,1\n", "time="),
        (with_times(["12/31/68", "12/31/69"]), "2068.*years in full"),
        (HEADER, "no rows"),
        ("", "empty"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_channels_that_take_turns_lose_no_rows():
    history = read("a,b\n" + "1.5,\n" * 100 + ",2.5\n" * 200)
    assert history.count().tolist() == [100, 200]


def test_choosing_columns_and_markers():
    text = CLEAN.replace("-1.5", "off").replace("1200", "-999.0")
    history = read(text, columns=["RPM", "temp"], na_values=["off", -999])
    np.testing.assert_array_equal(history[:2], [[990, np.nan], [np.nan, 0.25]])
    assert list(read(text, drop="temp")) == ["rpm"]
    with pytest.raises(ValueError, match=r"'speed'\. Its columns are 'time', 'temp', 'rpm'"):
        read(CLEAN, columns="speed")


def test_uneven_times_can_be_read_for_resampling():
    text = CLEAN.replace("23:00", "23:07")
    with pytest.raises(ValueError, match="gaps=False"):
        read(text)
    assert read(text, gaps=False).resample("h").mean().to_numpy().tolist() == VALUES


def test_a_long_table_becomes_a_column_for_each_id():
    history = read("shop,day,sales\nb,2024-01-02,5\na,2024-01-01,1\na,2024-01-02,2\n", id="shop")
    assert list(history) == ["a", "b"]
    np.testing.assert_array_equal(history, [[1, np.nan], [2, 5]])


def test_frames_are_read_and_left_unchanged():
    expected = pd.DataFrame(VALUES, TIMES.tz_localize("Asia/Tokyo"), ["temp", "rpm"], float)
    for frame in (expected, expected.reset_index(), expected.rename_axis("when")[::-1]):
        before = frame.copy()
        history = read_history(frame)
        pd.testing.assert_frame_equal(history, expected, check_names=False, check_freq=False)
        history.iloc[0, 0] = 99
        pd.testing.assert_frame_equal(frame, before)
    monthly = pd.Series([1.0, 2, 3], pd.period_range("2024-01", periods=3, freq="M"), name="sales")
    pd.testing.assert_frame_equal(read_history(monthly), monthly.to_frame())


def test_complex_numbers_are_not_cut_to_their_real_parts():
    with pytest.raises(ValueError, match=r"column 'x'.* not a number"):
        read_history(pd.DataFrame({"x": [1, 2, 3j]}))


def test_both_parsers_give_back_every_bit():
    values = np.random.default_rng(0).normal(size=(50, 3)) * [1e-9, 1, 1e9]
    frame = pd.DataFrame(values, columns=list("abc"))
    for options in ({}, {"sep": ";", "decimal": ","}, {"float_format": "%.30f"}):
        np.testing.assert_array_equal(read(frame.to_csv(index=False, **options)), values)


def test_encodings_and_compression(tmp_path):
    text = CLEAN.replace("temp", "°C")
    (tmp_path / "old.csv").write_text(text, encoding="cp1252")
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(text.encode()))
    with pytest.raises(ValueError, match="encoding='cp1252'"):
        read_history(tmp_path / "old.csv")
    assert read_history(tmp_path / "old.csv", encoding="cp1252").equals(read_history(tmp_path / "log.csv.gz"))


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="1,000,000 columns"):
        read("1," * 1_000_001 + "1")
    monkeypatch.setitem(cells.LIMITS, "values", 10)
    with pytest.raises(ValueError, match="the limit is 10"):
        read(CLEAN)
    monkeypatch.setitem(cells.LIMITS, "bytes", 1000)
    for name, content in [("big.csv", b"1\n" * 1000), ("big.csv.gz", gzip.compress(b"1\n" * 1000))]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(ValueError, match="over the limit"):
            read_history(tmp_path / name)


def test_tsf_series_are_aligned_by_their_starts(tmp_path):
    header = "@attribute series_name string\n@attribute start_timestamp date\n@frequency monthly\n@data\n"
    path = tmp_path / "sales.tsf"
    path.write_bytes(
        b"# O\x92Hara\n" + f"{header}b:2020-02-01 00-00-00:1,?,3\na:2020-01-01 00-00-00:7,8".encode()
    )
    history = read_history(path)
    assert list(history) == ["b", "a"] and history.index.month.tolist() == [1, 2, 3, 4]
    np.testing.assert_array_equal(history.T, [[np.nan, 1, np.nan, 3], [7, 8, np.nan, np.nan]])


@pytest.mark.parametrize("name", ["ETTh1", "exchange_rate", "national_illness"])
def test_the_forecasting_benchmarks_equal_pandas(archive, name):
    path = archive / "forecast" / name / f"{name}.csv"
    expected = pd.read_csv(path, index_col=0, parse_dates=True, float_precision="round_trip").astype(float)
    pd.testing.assert_frame_equal(read_history(path), expected, check_freq=False, check_exact=True)


def test_an_unknown_date_spelling_is_called_that():
    text = with_times(["Jan-19", "Feb-19", "Mar-19"])
    with pytest.raises(ValueError, match=r"no known date spelling.*date_format"):
        read(text)
    assert read(text, date_format="%b-%y").index[1] == pd.Timestamp("2019-02-01")
