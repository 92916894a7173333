"""Cases from wide tables, long tables and the archives' formats."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from aeon.datasets import load_from_ts_file
from numpy.testing import assert_array_equal

from tsllm_nb import read_cases, read_history
from tsllm_nb.data.case_files import read_named_cases
from tsllm_nb.data.datasets import bundled_folder

NAN = np.nan


def read(text, name="cases.csv", **options):
    file = io.StringIO(text)
    file.name = name
    return read_cases(file, **options)


def assert_series_equal(found, expected):
    for case, wanted in zip(found, expected, strict=True):
        assert_array_equal(case, np.array(wanted, dtype=float), strict=True)


@pytest.mark.parametrize("seed", range(8))
def test_a_shuffled_long_table_gives_back_its_series(seed):
    random = np.random.default_rng(seed)
    series = [random.normal(size=(2, length)) for length in random.integers(8, 30, size=12)]
    labels = random.choice(["Walk", "NA", "Run, fast", "007"], len(series)).tolist()
    rows = []
    for id, case in enumerate(series):
        case[:, random.integers(1, case.shape[1] - 1)] = NAN
        start = pd.Timestamp("2024-01-01") + pd.Timedelta(days=id) if seed % 2 else 10.0 * id
        step = pd.Timedelta("20ms") if seed % 2 else 0.02
        rows += [(id, start + t * step, *values, labels[id]) for t, values in enumerate(case.T)]
    frame = (
        pd.DataFrame(rows, columns=["id", "time", "ax", "ay", "label"])
        .dropna()
        .sample(frac=1, random_state=0)
    )
    text = frame.to_csv(index=seed > 3, **({"sep": ";", "decimal": ","} if seed % 3 == 0 else {}))
    for X, y in (
        read(text, id="id", time="time", label="label"),
        read(text),
        read_cases(frame),
        read_cases(frame.set_index(["id", "time"])),
    ):
        assert_series_equal(X, series)
        assert y.tolist() == labels


LONG = "id,time,x,y,label\nb,0,5,50,Run\nb,1,6,60,Run\na,0,1,10,Walk\na,1,2,20,\n"


def test_equal_lengths_give_one_array_sorted_by_id():
    X, y, ids, channels = read_named_cases(io.StringIO(LONG), columns=["y", "x"])
    assert X.tolist() == [[[10, 20], [1, 2]], [[50, 60], [5, 6]]]
    assert (y.tolist(), ids.tolist(), channels) == (["Walk", "Run"], ["a", "b"], ["y", "x"])
    for X, y in (read(LONG, drop="label"), read(LONG.replace("Run", "1").replace("Walk", "0"), label=False)):
        assert X.shape == (2, 2, 2) and y is None


def test_ids_that_would_be_equal_as_floats_stay_apart():
    for ids in (["1.1", "1.10"], ["07", "7"], ["90071992547409921", "90071992547409922"]):
        text = "id,time,x\n" + "".join(f"{id},{t},1.5\n" for id in ids for t in range(2))
        assert list(map(str, read_named_cases(io.StringIO(text)).ids)) == ids


def test_jitter_is_no_gap_and_uneven_times_need_a_choice():
    def at(times, **options):
        return read_cases(pd.DataFrame({"id": 1, "time": times, "x": range(len(times))}), **options)[0]

    assert_array_equal(at([0, 21, 39, 60, 101, 120]), [[[0, 1, 2, 3, NAN, 4, 5]]])
    for times, message in [([0, 10, 25, 32, 48], "unevenly"), ([0, 1, 2, 3, 10**12], "skipped")]:
        with pytest.raises(ValueError, match=f"{message}.*id 1.*gaps=False"):
            at(times)
        assert at(times, gaps=False).tolist() == [[[0, 1, 2, 3, 4]]]


WIDE = [[[1.5, -2, 30]], [[4, 0.5, 6]]]


@pytest.mark.parametrize(
    ("text", "options", "labels"),
    [
        ("label,t0,t1,t2\nA,1.5,-2,30\nB,4,0.5,6\n", {}, ["A", "B"]),
        ("0,1,2,Class\n1.5,-2,30,7\n4,0.5,6,8\n", {}, [7, 8]),
        ("label,a,b,c\n5%,1.5,-2,30\n(1),4,0.5,6\n", {}, ["5%", "(1)"]),
        ("a,b,c,species\n1.5,-2,30,None\n4,0.5,6,Oak\n", {}, ["None", "Oak"]),
        ("id,a,b,c,target\n9,1.5,-2,30,0.25\n3,4,0.5,6,2\n", {}, [0.25, 2]),
        ("t1,t10,t2,y\n1.5,30,-2,1\n4,6,0.5,0\n", {}, [1, 0]),
        ("t-2,t-1,t0\n1.5,-2,30\n4,0.5,6\n", {}, None),
        (",0,1,2\n0,1.5,-2,30\n1,4,0.5,6\n", {}, None),
        ("# a,b,c\n1.5,-2,30\n4,0.5,6\n", {}, None),
        ("0,1,2\n1.5,-2,30\n4,0.5,6\n", {"header": 0}, None),
        ("kind,400,410,420\nA,1.5,-2,30\nB,4,0.5,6\n", {"label": "kind"}, ["A", "B"]),
        ("target,1.5,-2,30\nother,4,0.5,6\n", {}, ["target", "other"]),
        ("#1,1.5,-2,30\n#2,4,0.5,6\n", {}, ["#1", "#2"]),
        ("A,1.5,-2,30\n,,,\nB,4,0.5,6\n", {}, ["A", "B"]),
        ("My data\n\n1;1,5;-2;30\n2;4;0,5;6\n", {}, [1, 2]),
        ("1.5,-2,30,1\n4,0.5,6,0\n", {"label": -1}, [1, 0]),
        ("1.5,-2,30\n4,0.5,6\n", {"label": False}, None),
        ("label,a,b,c\nA,1.5,-2,30\nB,4,0.5,6\nTotal,5.5,-1.5,36\n", {}, ["A", "B"]),
        ("1\t1.5\t-2\t30\n2\t4\t0.5\t6\n", {"name": "set.tsv"}, ["1", "2"]),
        ("1 1.5 -2 30\n2 4 0.5 6\n", {"name": "spaces.tsv"}, ["1", "2"]),
        ("  1.0e+00   1.5  -2  30 \n  2.0e+00   4   0.5  6 \n", {"name": "set.TXT"}, ["1", "2"]),
    ],
)
def test_wide_tables(text, options, labels):
    X, y = read(text, **options)
    assert X.tolist() == WIDE
    assert (y if y is None else y.tolist()) == labels


@pytest.mark.parametrize(
    "text",
    [
        "A,7,8\nB,1,,3,4\n",
        "label,a,b,c,d,e,f\nA,7,8,,,,\nB,1,nan,3,4,nan,nan\n",
        " A  7  8\n B  1  NaN  3  4 \n",
    ],
)
def test_trailing_gaps_end_a_case(text):
    assert_series_equal(read(text)[0], [[[7, 8]], [[1, NAN, 3, 4]]])


@pytest.mark.parametrize("length", [3, 13, 400])
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("position", ["first", "last"])
def test_whatever_pandas_writes_comes_back(length, index, position):
    values = np.random.default_rng(length).integers(0, 9, size=(30, length))
    labels = ["step"] + ["Y", "N"] * 14 + ["case"]
    frame = pd.DataFrame(values)
    frame.insert(0 if position == "first" else length, "label", labels)
    for header in {True, index}:
        X, y = read(frame.to_csv(index=index, header=header))
        assert_array_equal(X[:, 0], values)
        assert y.tolist() == labels


def test_a_frames_labels_come_back_as_given():
    frame = pd.DataFrame(np.array(WIDE)[:, 0]).assign(label=["1", "2"])
    X, y = read_cases(frame)
    assert X.tolist() == WIDE and y.tolist() == ["1", "2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG + "b,2,7,70,Walk\n", "id 'b' has two labels, 'Run' and 'Walk'"),
        (LONG + "b,1,7,70,Run\n", r"line 6: the time 1 is repeated.*repeats="),
        (LONG + "c,0,7,70,\n", "id 'c' has no label"),
        (LONG + ",2,7,70,Run\n", "line 6, column 'id' is empty"),
        (LONG + "b,2,7", "Line 6 .* fewer cells"),
        (LONG.replace("id", "run"), "id="),
        (LONG.replace("label", "activity"), "label='activity'"),
        ("id,a,b\n1,1.5,2\n1,3,4\n", r"id='id'.*drop=\['id'\]"),
        ("label,a,note\nA,1.5,ok\nB,2,ok\n", r"drop=\['note'\]"),
        ("label,a,b\nA,1.5,2\n,3,4\n", "line 3, column 'label' is empty"),
        ("label,a,b\nA,1.5,2\nB,,\n", "line 3 has no values"),
        ("label,class,a\nA,B,1.5\n", "label="),
        ("label,lag3,lag2,lag1\nA,1.5,2,7\n", "count down.*columns="),
        ("subject,t0,t1,t2\n7,1.5,2,7\n", "label='subject'.*drop="),
        ("1.5,-2,30\n4,0.5,6\n", "label=False"),
        ("0,1,2\n1.5,-2,30\n4,0.5,6\n", "header=0"),
        ("1,oops,3.5,4\n2,5,6.5,8\n1,2,7,3\n", "line 1, column 1: 'oops'"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_ts_keeps_labels_gaps_and_lengths():
    text = "\ufeff# a\r\n@classLabel true Walk NaNa?\r\n@data\r\n1,?,-3:4,5,6:Walk\r\n\r\n7,8:9:NaNa?\r\n"
    X, y = read(text, "set.ts")
    assert_series_equal(X, [[[1, NAN, -3], [4, 5, 6]], [[7, 8], [9, NAN]]])
    assert y.tolist() == ["Walk", "NaNa?"]


def test_ts_with_targets_or_no_labels(tmp_path):
    assert read("@targetLabel true\n@data\n1,2:-0.5\n", "set.ts")[1].tolist() == [-0.5]
    (path := tmp_path / "one.ts").write_text("@classLabel false\n@data\n1,2:3,4\n")
    assert read_cases(path)[1] is None
    assert read_history(path).to_numpy().tolist() == [[1, 3], [2, 4]]


@pytest.mark.parametrize("stamp", ["2024-01-01 00:0{}:00", "{}"])
def test_ts_timestamps_keep_signs_whole_numbers_and_places(stamp):
    channels = [[(0, "-1.5"), (1, "2"), (3, "1e-3")], [(1, "?"), (3, "7")]]
    line = ":".join(",".join(f"({stamp.format(t)},{value})" for t, value in pairs) for pairs in channels)
    X, y = read(f"@timeStamps true\n@classLabel true Up\n@data\n{line}:Up\n", "set.ts")
    assert_array_equal(X, [[[-1.5, 2, NAN, 1e-3], [NAN, NAN, NAN, 7]]])
    assert y.tolist() == ["Up"]


def test_arff_labels_and_targets():
    text = "% not relational @data\n@attribute a numeric\n@attribute b numeric\n@attribute c {}\n@data\n"
    X, y = read(text + "1,?,'Run, fast'\n% remark\n3,4,Why?\n", "set.arff")
    assert_array_equal(X, [[[1, NAN]], [[3, 4]]])
    assert y.tolist() == ["Run, fast", "Why?"]
    assert read(text.replace("{}", "numeric") + "1,2,0.5\n", "set.arff")[1].tolist() == [0.5]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ts", "@data\n1,2:A\n3,x:B", "line 3.*'x'"),
        ("a.ts", "@data\n1,2:A\n3,", "line 3.*cut off"),
        ("a.ts", "@data\n1:2:A\n3:B", "line 3.*1 channels"),
        ("a.ts", "@equalLength true\n@data\n1,2:A\n3:B", "line 4.*@equalLength"),
        ("a.ts", "@data\n1,2:3,inf:A", "line 2: channel 1 is infinite"),
        ("a.ts", "@timeStamps true\n@data\n(0,1),(0,2):A", "line 3: the time 0 is repeated"),
        ("a.ts", "1,2:A", "no @data"),
        ("a.arff", "@data\n1,2,A\n1,2,A\n3,x,B\n1,2,A", "line 4.*'x'"),
        ("a.tsf", "@attribute series_name string\n@data\na:1,2\nb:3,x", "line 4.*'x'"),
        ("a.xls", "", "pass the DataFrame"),
    ],
)
def test_faults_in_archive_files_are_named(name, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, name)


@pytest.mark.parametrize("file", ["GunPoint_TRAIN.tsv", "GunPoint_TRAIN.arff", "BasicMotions_TRAIN.arff"])
def test_formats_agree_with_each_other_and_with_aeon(file):
    path = bundled_folder() / file.split("_")[0] / file
    (X, y), (X_ts, y_ts) = read_cases(path), read_cases(path.with_suffix(".ts"))
    X_aeon, y_aeon = load_from_ts_file(path.with_suffix(".ts"))
    assert_array_equal(X_ts, X_aeon)
    np.testing.assert_allclose(X, X_ts, atol=1e-6)
    assert y.tolist() == y_ts.tolist() and np.char.lower(y).tolist() == y_aeon.tolist()


def test_the_format_samples(archive):
    for path in (archive / "formats").iterdir():
        X, y = read_cases(path)
        if path.suffix == ".tsf":
            history = read_history(path)
            assert_series_equal(X, [[history[name].dropna()] for name in history])
        elif path.suffix == ".ts":
            assert_series_equal(X, load_from_ts_file(path)[0])
        else:
            X_ts, y_ts = read_cases(next(archive.glob(f"u*/*/{path.stem}.ts")))
            np.testing.assert_allclose(X, X_ts, atol=1e-5)
            assert y.tolist() == y_ts.tolist()


def test_reading_imports_neither_torch_nor_aeons_loaders():
    code = "from tsllm_nb import load_dataset, read_cases, read_history; load_dataset('GunPoint')"
    code += "; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "aeon.datasets"} & set(loaded.split())


def test_one_stray_row_leaves_the_other_cases_alone():
    rows = [(id, 10 * step, step) for id in range(5) for step in range(20)]
    X, _ = read_cases(pd.DataFrame([*rows, (0, 15, 0)], columns=["id", "time", "x"]))
    assert_series_equal(X[1:], [[range(20)]] * 4)


def test_a_shuffled_counter_is_never_taken_for_a_channel():
    rows = "1,2,.5\n1,0,.3\n1,1,.4\n2,0,.1\n2,1,.2\n2,2,.3\n"
    in_order = [[[0.3, 0.4, 0.5]], [[0.1, 0.2, 0.3]]]
    assert_series_equal(read("id,frame,x\n" + rows)[0], in_order)
    with pytest.raises(ValueError, match=r"out of order.*time='shot'"):
        read("id,shot,x\n" + rows, id="id")
    assert_series_equal(read("id,shot,x\n" + rows, time="shot")[0], in_order)
    assert read("id,shot,x\n" + rows, id="id", keep="shot")[0].shape == (2, 2, 3)
