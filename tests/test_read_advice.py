"""Where a table is unclear the readers ask, and every argument that they then advise mends it."""

import ast
import io
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tsllm_nb import read_cases, read_history

RANDOM = np.random.default_rng(0)
ARGUMENT = r"""\w+=(?:\[[^\]]*\]|'[^']*'|float\('nan'\)|-?\d+(?:\.\d+)?|None|True|False)"""


def noise(*shape):
    return RANDOM.normal(size=shape).round(2)


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def read(reader, content, name="table.csv", **options):
    file = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    file.name = name
    return reader(file, **options)


def advice(error):
    """Each mend in a message, as keywords. Arguments that stand side by side belong together."""
    message = str(error).split(". ", 1)[1]
    for mend in re.findall(rf"{ARGUMENT}(?:, {ARGUMENT})*", message):
        call = ast.parse(f"f({mend.replace('float(', '(')})", mode="eval").body
        options = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        yield {name: np.nan if value == "nan" else value for name, value in options.items()}


def workbook(**sheets):
    with pd.ExcelWriter(content := io.BytesIO()) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return content.getvalue()


ID, STEP = np.divmod(np.arange(60), 10)
LONG = pd.DataFrame({"id": ID, "time": STEP, "x": noise(60), "z": noise(60), "label": ID % 2})
PUMPS = LONG.set_axis(["pump", "reading", "vibration", "temp", "label"], axis=1)
WEEK = pd.DataFrame(noise(60, 7), columns=["mon", "tue", "wed", "thu", "fri", "sat", "sun"]).assign(
    label=ID // 3
)
UNNAMED = WEEK.set_axis([*"abcdefg", "label"], axis=1)
DAYS = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=60), "x": noise(60)})
UNIX = 1_700_000_000 + 86_400 * np.arange(60)[::-1] + RANDOM.integers(0, 99, 60)
AUTUMN = pd.date_range("2024-10-26", periods=60, freq="h", tz="Europe/Berlin").tz_localize(None)
SHOPS = pd.concat([DAYS.assign(shop="a"), DAYS.assign(shop="b")])
SALES = DAYS.assign(x=RANDOM.poisson(0.4, 60)).query("x > 0")
WALK = pd.DataFrame(noise(200, 3), columns=["acc_x", "acc_y", "acc_z"]).assign(label=np.arange(200) // 100)
MONTHS = pd.DataFrame({"year": 2000 + np.arange(60) // 12, "month": np.arange(60) % 12 + 1, "x": noise(60)})

# The reader, the file, the arguments given, the cause, and the shape that the first advice must give.
QUESTIONS = {
    "the label's codes": (read_cases, LONG.assign(act=ID % 2 * 7), {"label": "act"}, "'label'", (6, 2, 10)),
    "its codes, renamed": (read_cases, LONG.assign(k=ID % 2 * 7), {}, "'k'.* only with the id", (6, 2, 10)),
    "a second id": (read_cases, LONG.assign(sensor_id=STEP % 3), {}, "'sensor_id'", (6, 2, 10)),
    "a packet counter": (read_cases, LONG.assign(n=np.arange(60) % 32), {}, "'n'.*counter", (6, 2, 10)),
    "a second clock": (
        read_cases,
        LONG.assign(up=1000 * STEP + ID * STEP % 3),
        {},
        "'up'.*clock",
        (6, 2, 10),
    ),
    "shuffled row numbers": (read_cases, LONG.assign(n=RANDOM.permutation(60)), {}, "'n'.*rows", (6, 2, 10)),
    "an unknown time": (read_cases, LONG.rename(columns={"time": "n"}), {"id": "id"}, "'n'", (6, 2, 10)),
    "an unknown id": (read_cases, LONG.rename(columns={"id": "subject"}), {}, "has times", (6, 2, 10)),
    "a text label": (read_cases, LONG.drop(columns="label").assign(a="sit"), {}, "holds text", (6, 2, 10)),
    "two labels' columns": (read_cases, LONG.assign(target=ID), {}, "each be the label", (6, 2, 10)),
    "no label for an id": (
        read_cases,
        LONG.assign(label=np.where(ID, ID % 2, np.nan)),
        {},
        "no label",
        (6, 2, 10),
    ),
    "recordings": (read_cases, LONG.assign(label=STEP // 5), {}, "two labels", (24, 2, 2)),
    "too long a window": (read_cases, LONG, {"window": 11}, "over 10 steps", (6, 2, 10)),
    "uneven cases": (read_cases, LONG.assign(time=STEP**1.7), {}, "unevenly", (6, 2, 10)),
    "a repeat in a case": (read_cases, pd.concat([LONG, LONG[:1]]), {}, "repeated", (6, 2, 10)),
    "a long table": (read_cases, PUMPS, {}, "'pump'", (6, 2, 10)),
    "a long one, shuffled": (read_cases, PUMPS.sample(frac=1, random_state=0), {}, "'pump'", (6, 2, 10)),
    "one with no times": (read_cases, PUMPS.drop(columns="reading"), {}, "'pump'", (6, 2, 10)),
    "one with a known id": (read_cases, LONG.drop(columns="time"), {}, "has repeats", (6, 2, 10)),
    "one recording": (read_cases, WALK, {}, "x, y and z", (4, 3, 50)),
    "numbered subjects": (read_cases, WEEK.reset_index(names="subject"), {}, "'subject'", (60, 1, 7)),
    "a counter": (read_cases, UNNAMED.reset_index(names="nr"), {}, "'nr'.*counter", (60, 1, 7)),
    "a wide table's codes": (read_cases, UNNAMED.assign(label=STEP % 2, h=STEP % 2), {}, "'h'", (60, 1, 7)),
    "lags": (read_cases, "lag1,lag2,lag3\n1.5,2,7\n", {}, "either way", (1, 1, 3)),
    "headerless counts": (read_cases, "0,3,5,2,8\n1,0,2,9,4\n0,7,7,1,2\n", {}, "no header", (3, 1, 4)),
    "a numbered header": (read_cases, "0,1,2\n1.5,-2,3\n", {"label": False}, "counts up", (1, 1, 3)),
    "a label in two cases": (read_cases, "label,t0,t1\nUp,1,2.5\nup,3,1\n", {}, "'Up' and 'up'", (2, 1, 2)),
    "Unix times": (read_history, pd.DataFrame({"ts": UNIX, "price": noise(60)}), {}, "'ts'", (60, 1)),
    "unnamed Unix times": (read_history, pd.DataFrame({"p": noise(60), "q": UNIX}), {}, "'q'", (60, 1)),
    "years and months": (read_history, MONTHS, {}, "several columns", (60, 1)),
    "two dates": (read_history, DAYS.assign(end=DAYS["date"]), {}, "each be the time", (60, 1)),
    "shops": (read_history, SHOPS, {"columns": ["x"]}, "repeated", (60, 2)),
    "the autumn hour": (read_history, DAYS.assign(date=AUTUMN), {}, "clocks went back", (60, 1)),
    "a repeated day": (read_history, pd.concat([DAYS, DAYS[:1]]), {}, "repeated", (60, 1)),
    "no zeros": (read_history, SALES, {}, "no zeros", (np.ptp(SALES.index) + 1, 1)),
    "uneven numbers": (read_history, DAYS.assign(date=np.arange(60) ** 1.5), {}, "uneven", (55, 1)),
    "a stray hour": (read_history, csv(DAYS) + "2024-01-09 07:00,1\n", {}, "uneven", (60, 1)),
    "a stray year": (read_history, csv(DAYS).replace("2024-02-29", "2204-02-29"), {}, "2204", (60, 1)),
    "past midnight": (read_history, "time,x\n23:00,1\n00:00,5\n", {}, "next day", (2, 1)),
    "day or month": (read_history, "date,x\n01/02/2024,1\n01/03/2024,5\n", {}, "February", (2, 1)),
    "a rare spelling": (read_history, "date,x\nJan-19,1\nFeb-19,5\n", {}, "no known date", (2, 1)),
    "serial dates": (read_history, "date,x\n45363,1\n45364,5\n", {}, "spreadsheet", (2, 1)),
    "a point": (read_history, "t;x\n0;1.200\n1;1.350\n", {}, "between thousands", (2, 1)),
    "a comma": (read_history, "21,5\n22,25\n23,5\n", {}, "two columns", (3, 2)),
    "a marker": (read_history, "t,x\n0,1.5\n1,off\n", {}, "'off' is not a number", (2, 1)),
    "a text column": (read_history, DAYS.assign(state="on"), {}, "holds text", (60, 1)),
    "Windows text": (read_history, "t,°C\n0,1.5\n1,2\n".encode("cp1252"), {}, "decode", (2, 1)),
    "two sheets": (read_history, workbook(a=DAYS, b=DAYS), {"name": "a.xlsx"}, "sheets", (60, 1)),
}


def can_be_read(reader, content, options, questions=3):
    """Whether the table is read, at once or by following the advice of a few questions in a row."""
    try:
        read(reader, content, **options)
    except ValueError as error:
        mends = advice(error) if questions else ()
        return any(can_be_read(reader, content, added(options, mend), questions - 1) for mend in mends)
    return True


def added(options, mend):
    return (
        options
        | mend
        | {name: options[name] + mend[name] for name in {"drop", "keep"} & {*options} & {*mend}}
    )


@pytest.mark.parametrize(("reader", "table", "options", "cause", "shape"), QUESTIONS.values(), ids=QUESTIONS)
def test_every_advice_works(reader, table, options, cause, shape):
    content = csv(table) if isinstance(table, pd.DataFrame) else table
    with pytest.raises(ValueError, match=cause) as question:
        read(reader, content, **options)
    first, *others = advice(question.value)
    result = read(reader, content, **options | first)
    assert (result if reader is read_history else result[0]).shape == shape
    for mend in others:
        assert can_be_read(reader, content, options | mend), mend


def test_the_answers_give_the_right_values():
    prices = pd.DataFrame({"ts": UNIX, "price": np.arange(60.0)})
    assert read_history(prices, time="ts")["price"].tolist() == list(range(59, -1, -1))
    months = read_history(MONTHS, time=["year", "month"]).index
    assert list(months) == list(pd.date_range("2000", periods=60, freq="MS"))
    for frame in (DAYS.assign(date=AUTUMN), DAYS.assign(date=AUTUMN)[::-1]):
        assert_array_equal(read_history(frame, timezone="Europe/Berlin")["x"], DAYS["x"])
    twice = pd.concat([DAYS, DAYS[:1].assign(x=10)])
    for how, expected in {"sum": DAYS["x"][0] + 10, "first": DAYS["x"][0], "last": 10}.items():
        assert read_history(twice, repeats=how)["x"].iloc[0] == expected
    assert read_history(SALES, fill=0)["x"].sum() == SALES["x"].sum() and read_history(
        SALES, fill=0
    ).notna().all(axis=None)
    assert_array_equal(
        read_history(DAYS, step="MS", repeats="sum")["x"].round(2),
        [DAYS["x"][:31].sum().round(2), DAYS["x"][31:].sum().round(2)],
    )


@pytest.mark.parametrize("seed", range(20))
def test_ordinary_tables_raise_no_question(seed):
    random = np.random.default_rng(seed)
    columns = {
        "counts": random.poisson(3, 60),
        "walk": random.choice([-1, 1], 60).cumsum(),
        "meter": random.gamma(9, 7, 60).cumsum(),
        "switch": random.random(60) < 0.3,
        "constant": np.full(60, 9.81),
        "response_time": random.gamma(2, size=60),
    }
    assert (
        read_history(DAYS.assign(**columns)).shape
        == read_history(DAYS[["x"]].assign(**columns)).shape
        == (60, 7)
    )
    assert read_cases(LONG.assign(**columns))[0].shape == (6, 8, 10)
    assert read_cases(pd.DataFrame(random.poisson(2, (60, 7)), columns=[*"abcdefg"]).assign(label=ID))[
        0
    ].shape == (60, 1, 7)
