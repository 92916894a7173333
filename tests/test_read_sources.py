"""Workbooks, Parquet and other libraries' frames read as CSV does; clocks, recordings and absent rows."""

import gzip
import io
from inspect import signature

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from tsllm_nb import read_cases, read_history
from tsllm_nb.data.case_files import case_roles
from tsllm_nb.data.history_files import history_roles
from tsllm_nb.data.tables import column_names

NAN = np.nan
FRAME = pd.DataFrame(
    {
        "date": pd.date_range("2024-03-10", periods=4),
        "temp": [1.5, NAN, -2.25, 3],
        "rpm": [990, 1200, 7, 1350],
    }
)


def text(content, name="table.csv"):
    file = io.StringIO(content)
    file.name = name
    return file


def titled_workbook(path):
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame(["Read me"]).to_excel(writer, sheet_name="notes", index=False, header=False)
        FRAME.to_excel(writer, sheet_name="data", index=False, startrow=2, startcol=1)
        writer.sheets["data"]["B1"] = "Pump 7"


FILES = {
    "a.xlsx": titled_workbook,
    "a.parquet": FRAME.to_parquet,
    "indexed.parquet": FRAME.set_index("date").to_parquet,
    "a.feather": FRAME.to_feather,
    "utf-16.txt": lambda path: FRAME.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "big-endian.csv": lambda path: path.write_text("\ufeff" + FRAME.to_csv(), encoding="utf-16-be"),
    "remarks.csv.gz": lambda path: FRAME.assign(Remarks="checked").to_csv(path, index=False),
}
FRAMES = {
    "polars": pl.from_pandas(FRAME),
    "lazy": pl.from_pandas(FRAME).lazy(),
    "polars' dates": pl.from_pandas(FRAME).cast({"date": pl.Date}),
    "Arrow": pa.table(FRAME),
    "Arrow's types": FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "Arrow's index": FRAME.convert_dtypes(dtype_backend="pyarrow").set_index("date"),
    "text": pd.read_csv(io.StringIO(FRAME.to_csv()), dtype=str),
}


@pytest.mark.parametrize("name", FILES | FRAMES)
def test_every_source_gives_the_same_history(tmp_path, name):
    if name in FILES:
        FILES[name](tmp_path / name)
    history = read_history(FRAMES.get(name, tmp_path / name))
    assert list(history) == ["temp", "rpm"] and list(history.index) == list(FRAME["date"])
    assert_array_equal(history, FRAME[["temp", "rpm"]])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(b"t,x\n0,1\n1,2\n", mtime=0)[:-12]),
        ("a.csv.gz", b"t,x\n0,1\n"),
        ("a.xlsx", b"t,x\n0,1\n"),
        ("a.parquet", b"PAR1"),
    ],
)
def test_a_broken_file_is_called_that(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name} is .*cut off"):
        read_history(tmp_path / name)


def test_percentages_currencies_and_accountants_negatives():
    history = read_history(text('t,rate,cost\n0,1.5%,"$1,200.50"\n1,-20 %,($3.25)\n2,0%,7-\n'))
    assert history.to_numpy().tolist() == [[0.015, 1200.5], [-0.2, -3.25], [0, -7]]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$5", "$6", "€7", "8"], r"line 4, column 'x': '€7' .* mixes \$ and €"),
        (["5 €", "£6", "7 €"], "line 3.* mixes € and £"),
        (["5%", "$6", "7%"], r"line 3.* mixes % and \$"),
        (["5%", "0.06", "7%"], "line 3.* mixes % and bare numbers"),
        (["5 kg", "600 g"], "line 2.*'5 kg'.* convert the column to one"),
        (["5", "USD 6"], "line 3.*'USD 6'.* convert the column to one"),
    ],
)
def test_a_column_of_mixed_units_is_refused(cells, message):
    frame = pd.DataFrame({"t": range(len(cells)), "x": cells})
    with pytest.raises(ValueError, match=message):
        read_history(text(frame.to_csv(index=False)))
    with pytest.raises(ValueError, match=message.split(".*", 1)[1]):
        read_cases(frame.assign(id=1), label=False)


def test_each_column_may_have_its_own_unit_and_zero_needs_none():
    history = read_history(text("t,a,b,c\n0,$1,€2,50%\n1,$4,,0\n"))
    assert_array_equal(history, [[1, 2, 0.5], [4, NAN, 0]])


@pytest.mark.parametrize("step", ["B", "MS", "h"])
@pytest.mark.parametrize("zone", ["America/New_York", "America/Santiago"])
def test_changing_offsets_keep_local_time(step, zone):
    times = pd.date_range("2023-03-01", periods=40 if step != "h" else 900, freq=step, tz=zone)
    history = read_history(text(pd.DataFrame({"x": 1.5}, times).to_csv()))
    assert list(map(str, history.index)) == list(map(str, times))


@pytest.mark.parametrize(
    ("header", "rows", "first", "second"),
    [
        ("year,month", "2023,12 2024,1", "2023-12", "2024-01"),
        ("Jahr,Monat", "2023.0,Dec 2024.0,Jan", "2023-12", "2024-01"),
        ("year,quarter", "2023,4 2024,Q1", "2023-10", "2024-01"),
        ("year,month,day", "2024,1,2 2024,1,3", "2024-01-02", "2024-01-03"),
        ("year,month,day,hour", "2024,1,2,9 2024,1,2,10", "2024-01-02 09:00", "2024-01-02 10:00"),
        ("YY,MM,DD,hh,mm_", "2024,1,2,9,55 2024,1,2,10,0", "2024-01-02 09:55", "2024-01-02 10:00"),
        ("date,hour", "2024-01-02,23 2024-01-02,24", "2024-01-02 23:00", "2024-01-03"),
        ("Datum,Zeit", "13.01.2024,9:30 13.01.2024,9:31", "2024-01-13 09:30", "2024-01-13 09:31"),
    ],
)
def test_a_time_in_several_columns(header, rows, first, second):
    table = text(f"{header},x\n" + "".join(f"{row},1.5\n" for row in rows.split()))
    history = read_history(table, time=header.split(","))
    assert list(history.index) == [pd.Timestamp(first), pd.Timestamp(second)] and list(history) == ["x"]


def test_second_clocks_are_left_out():
    step = np.arange(50)
    log = pd.DataFrame({"time": 1_700_000_000 * 10**9 + 10**7 * step, "seconds_elapsed": 0.3 + step / 100})
    log = log.assign(x=np.sin(step), y=np.cos(step))
    assert list(read_history(text(log.to_csv(index=False)))) == ["x", "y"]
    assert read_cases(log.assign(id=step // 25))[0].channels == ["x", "y"]
    assert list(read_history(log, keep="seconds_elapsed")) == ["seconds_elapsed", "x", "y"]
    dated = FRAME.assign(id=range(4), year=2024, month=3, note_day=[4, 1, 9, 2])
    assert history_roles(dated) == ([], ["date"], None, ["temp", "rpm", "note_day"], ["id", "year", "month"])


@pytest.mark.parametrize(
    "names",
    [["2024-03-03", "2024-03-02", "2024-03-01"], ["Mar 2024", "Feb 2024", "Jan 2024"], [2024, 2023, 2022]],
)
def test_a_wide_table_with_the_newest_first(names):
    frame = pd.DataFrame([[3.5, 2, 1], [6, 5, 4.5]], ["a", "b"], names).rename_axis("shop").reset_index()
    for source in (frame, text(frame.to_csv(index=False))):
        X, y = read_cases(source)
        assert X[:, 0].tolist() == [[1, 2, 3.5], [4.5, 5, 6]] and y.tolist() == ["a", "b"]


def test_a_wide_table_may_repeat_its_ids():
    X, y = read_cases(text("subject,t0,t1,label\n7,1.5,2,a\n7,3,1,b\n8,0,1,a\n"), id="subject")
    assert X.shape == (3, 1, 2) and X.ids.tolist() == [7, 7, 8] and y.tolist() == ["a", "b", "a"]


def test_a_weekend_is_no_gap_in_a_case():
    days = pd.bdate_range("2024-01-01", periods=30)
    table = pd.DataFrame({"id": np.arange(30) // 10, "date": days, "x": np.sin(np.arange(30))}).drop(12)
    X, _ = read_cases(table)
    assert X.shape == (3, 1, 10) and np.argwhere(np.isnan(X)).tolist() == [[1, 0, 2]] and X.step.days == 1


def test_absent_rows_are_filled_between_a_series_first_and_last():
    sales = "unique_id,ds,y\na,2024-01-01,3\na,2024-01-03,\na,2024-01-04,2\nb,2024-01-03,7\nb,2024-01-06,5\n"
    history = read_history(text(sales), fill=0)
    assert list(history) == ["a", "b"]
    assert_array_equal(history.T, [[3, 0, NAN, 2, NAN, NAN], [NAN, NAN, 7, 0, 0, 5]])


def test_a_frequencys_holidays_survive_reading():
    days = pd.date_range("2024-01-02", periods=30, freq=pd.offsets.CustomBusinessDay(holidays=["2024-01-15"]))
    assert read_history(pd.DataFrame({"x": 1.5}, days)).index.freq == days.freq


@pytest.mark.parametrize("seed", range(5))
def test_windows_equal_a_plain_loop(seed):
    random, rows, expected = np.random.default_rng(seed), [], []
    for subject in ("ann", "bo"):
        time = 0
        for label in ["sit", "walk", None, "walk", "sit", "sit"]:
            values = random.normal(size=random.integers(5, 40))
            time += 30 * (label == "sit" and time > 0)  # a long break
            rows += [(subject, (time + i) / 50, value, label) for i, value in enumerate(values)]
            time += len(values)
            expected += [(subject, label, values[i : i + 10]) for i in range(0, len(values) - 9, 4) if label]
    table = pd.DataFrame(rows, columns=["subject", "time", "x", "activity"]).sample(frac=1, random_state=0)
    X, y = read_cases(text(table.to_csv()), id="subject", label="activity", window=10, stride=4)
    subjects, labels, windows = zip(*expected, strict=True)
    assert_array_equal(X[:, 0], windows)
    assert tuple(y) == labels and tuple(X.ids) == subjects and X.step == pytest.approx(0.02)


def test_a_short_break_is_a_gap_and_a_clock_may_restart_with_each_label():
    table = pd.DataFrame({"time": [0, 1, 3, 4] * 2, "x": [5, 1, 7, 2, 8, 3, 9, 0], "label": [*"aaaabbbb"]})
    X, y = read_cases(table, window=5)
    assert_array_equal(X[:, 0], [[5, 1, NAN, 7, 2], [8, 3, NAN, 9, 0]])
    assert y.tolist() == ["a", "b"]
    assert read_cases(text("@data\n1,2,3,4,5:A\n", "a.ts"), window=2)[0].tolist() == [[[1, 2]], [[3, 4]]]


@pytest.mark.parametrize(
    "options", [{"window": 0}, {"window": 2.5}, {"stride": 2}, {"window": 2, "stride": 0}]
)
def test_bad_windows(options):
    with pytest.raises(ValueError, match="whole numbers of steps"):
        read_cases(FRAME, **options)


ARFF = "@attribute a numeric\n@attribute 'b c' real % remark\n@attribute kind {}\n@data\n"


def test_arff_as_weka_describes_it():
    rows = "1,2,x,{5}\n1, 2, y % note\n1,2,?\n1\t2\t'50% \\'off\\''\n{1 7}\n{0 3, 2 y}, {2}\n"
    X, y = read_cases(text(ARFF.format("{x, y}") + rows, "a.arff"))
    assert X[:, 0].tolist() == [[1, 2]] * 4 + [[0, 7], [3, 0]]
    assert y.tolist() == ["x", "y", None, "50% 'off'", "x", "y"]
    assert_array_equal(read_cases(text(ARFF.format("INTEGER") + "1,2,3\n1,2,?\n", "a.arff"))[1], [3, NAN])
    assert read_cases(text(ARFF.format("{x}") + "1,2,?\n", "a.arff"))[1] is None


def test_roles_names_and_help():
    table = "Title\n\nrun,id,t,x,kind\nq,1,0,1.5,a\nq,1,1,2.5,a\n"
    assert column_names(text(table)) == ["run", "id", "t", "x", "kind"]
    assert case_roles(text(table), label="kind", drop="run") == (["id"], ["t"], "kind", ["x"], ["run"])
    for reader, other in ((read_cases, "fill"), (read_history, "window")):
        assert other not in (names := signature(reader).parameters) and names["gaps"].default is True
        assert all(name in reader.__doc__ for name in list(names)[1:])
        with pytest.raises(ValueError, match=f"Leave out {other}="):
            reader(FRAME, **{other: 1})


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda table: table.replace("\n1", "\n\n1"),
        lambda table: table.replace(",", ", "),
        lambda table: " " + table.replace(",", "   ").replace("\n", "\n "),
        lambda table: table.replace(",", " ").replace("\n", " \n"),
        lambda table: table.replace(",", ";").replace(".", ",").replace("\n", ";\r\n") + ";;;\r\n",
        lambda table: '"' + table.replace(",", '","').replace("\n", '"\n"')[:-1],
    ],
)
def test_both_parsers_agree_on_values_and_lines(rewrite):
    for rows in (12, 400):  # only the longer goes to Arrow's parser
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 2)).round(2), columns=["a", "b"])
        table = frame.mask(frame > 1).rename_axis("step").to_csv(na_rep="NA")
        assert_array_equal(read_history(text(rewrite(table))), frame.mask(frame > 1))
        faulty = rewrite(table + f"{rows},oops,1\n")
        line = faulty[: faulty.index("oops")].count("\n") + 1
        with pytest.raises(ValueError, match=f"line {line}, column 'a'"):
            read_history(text(faulty))


def test_a_long_file_with_an_unclosed_quote_loses_no_rows():
    rows = [f"{row % 7}.5,2,a" for row in range(400)]
    rows[200] = '1.5,2,"a'
    with pytest.raises(ValueError, match="unclosed quote"):
        read_cases(text("t0,t1,label\n" + "\n".join(rows)))
