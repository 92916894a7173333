"""Time indexes, windows and intervals, apart from any model."""

import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from tsllm_nb.data.calendars import (
    Calendar,
    as_calendar,
    check_table,
    clock_rows,
    future_index,
    lay_on_grid,
)

CLOCKS = {
    "hourly": pd.date_range("2024-01-01", periods=33, freq="h"),
    "into summer time": pd.date_range("2024-03-29 19:00", periods=33, freq="h", tz="Europe/Paris"),
    "out of summer time": pd.date_range("2024-10-26 12:00", periods=33, freq="h", tz="Europe/Paris"),
    "local days": pd.date_range("2024-03-15", periods=33, freq="D", tz="Europe/Paris"),
    "business days": pd.bdate_range("2024-01-01", periods=33),
    "weeks": pd.date_range("2024-01-02", periods=33, freq="W-TUE"),
    "month starts": pd.date_range("2020-01-01", periods=33, freq="MS"),
    "month ends": pd.date_range("2020-01-31", periods=33, freq="ME"),
    "business month ends": pd.date_range("2020-01-31", periods=33, freq="BME"),
    "mid-month": pd.date_range("2020-01-15", periods=33, freq=pd.DateOffset(months=1)),
    "quarters": pd.date_range("2010-03-31", periods=33, freq="QE"),
    "years": pd.date_range("1980-01-01", periods=33, freq="YS"),
    "the 30th": pd.DatetimeIndex([pd.Timestamp("2017-08-30") + pd.DateOffset(months=n) for n in range(33)]),
    "third Fridays": pd.date_range("2020-01-01", periods=33, freq="WOM-3FRI"),
    "twice a month": pd.date_range("2020-01-01", periods=33, freq="SMS"),
    "Sunday to Thursday": pd.bdate_range("2024-01-07", periods=33, freq="C", weekmask="Sun Mon Tue Wed Thu"),
    "local trading days": pd.bdate_range(
        "2024-02-01 16:00", periods=33, normalize=False, tz="America/New_York"
    ),
    "local months": pd.date_range("2020-01-01", periods=33, freq="MS", tz="America/New_York"),
    "local quarter days": pd.date_range("2024-03-26", periods=33, freq="6h").tz_localize("Europe/Paris"),
    "UTC days in Paris": pd.date_range("2024-03-15", periods=33, freq="D", tz="UTC").tz_convert(
        "Europe/Paris"
    ),
    "20 ms": pd.date_range("2024-01-01", periods=33, freq="20ms"),
    "periods": pd.period_range("2020-01", periods=33, freq="M"),
    "elapsed": pd.timedelta_range(0, periods=33, freq="5s"),
    "rows": pd.RangeIndex(33),
    "decades": pd.Index(range(1700, 2030, 10)),
    "epoch nanoseconds": pd.Index(1_700_000_000_000_000_001 + 10**9 * np.arange(33)),
}


def regular_history(frame):
    return lay_on_grid(check_table(frame))[0]


def counting(index):
    return pd.DataFrame({"count": np.arange(len(index), dtype=float)}, index.take(np.arange(len(index))))


@pytest.mark.parametrize("skipped", [[], [7], [1, 11, 12, 28]])
@pytest.mark.parametrize("clock", CLOCKS)
def test_skipped_steps_become_gaps_and_the_clock_goes_on(clock, skipped):
    index = CLOCKS[clock]
    whole = counting(index[:30])
    frame, step = lay_on_grid(check_table(whole.drop(index[skipped]).sample(frac=1, random_state=0)))
    whole.iloc[skipped] = np.nan
    pd.testing.assert_frame_equal(frame, whole, check_freq=False)
    future = future_index(frame.index, as_calendar(json.loads(json.dumps(asdict(step)))), 3)
    assert list(future) == list(index[30:]) and future.dtype == index.dtype


def test_rounded_seconds_are_even():
    frame, step = lay_on_grid(counting(pd.Index(np.delete(np.arange(300) / 30, 100).round(3))))
    assert step.size == pytest.approx(1 / 30, rel=1e-3)
    assert list(np.flatnonzero(frame["count"].isna())) == [100]


@pytest.mark.parametrize("step", ["15625us", "1min"])
def test_a_wobbling_clock_is_even(step):
    step = pd.Timedelta(step)
    wobble = np.random.default_rng(0).uniform(-0.03, 0.03, 300)
    times = pd.Timestamp("2024-01-01", tz="UTC") + step * pd.Index(np.arange(300) + wobble)
    frame, found = lay_on_grid(counting(times).drop(times[100]))
    assert found.size / step == pytest.approx(1, rel=1e-3)
    np.testing.assert_array_equal(frame["count"], np.where(np.arange(300) == 100, np.nan, np.arange(300)))
    assert future_index(frame.index, found, 1)[0] == frame.index[-1] + found.size


def test_a_long_log_rounded_to_milliseconds_is_even():
    times = pd.to_datetime(np.arange(7040) * 1000 // 64, unit="ms").as_unit("ms")
    once, step = lay_on_grid(counting(times))
    assert step.size.total_seconds() == pytest.approx(1 / 64, rel=1e-3)
    np.testing.assert_array_equal(regular_history(once)["count"], np.arange(7040))


def test_step_sizes():
    assert Calendar("15min").size == pd.Timedelta(minutes=15) and Calendar(0.02).size == 0.02
    assert Calendar("MS").size.days == 30


def test_a_short_history_takes_the_fitted_step():
    monday_to_friday = counting(pd.bdate_range("2024-01-01", periods=5))
    for frame in (monday_to_friday, counting(pd.bdate_range("2024-01-04", periods=2))):
        frame, step = lay_on_grid(frame, Calendar("B"))
        assert future_index(frame.index, step, 1)[0] == pd.Timestamp("2024-01-08")


def test_plain_dates_are_days():
    days = pd.date_range("2024-01-01", periods=5)
    assert list(regular_history(counting(pd.Index(days.date))).index) == list(days)


def test_a_column_of_timestamps_is_the_index():
    frame = counting(CLOCKS["hourly"]).rename_axis("when")
    pd.testing.assert_frame_equal(regular_history(frame.reset_index()), frame, check_freq=False)


HOURS = counting(CLOCKS["hourly"])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (HOURS.iloc[[0, 1, 2, 2, 3]], "2024-01-01 02:00:00 is repeated"),
        (HOURS.assign(site="north"), r"Column 'site'.*drop\(columns=\['site'\]\)"),
        (HOURS.replace(5.0, np.inf), "'count' is infinite at 2024-01-01 05:00"),
        (HOURS.rename({HOURS.index[4]: pd.Timestamp("2024-01-01 04:07")}), "uneven.*04:07"),
        (HOURS.rename({HOURS.index[0]: pd.Timestamp("1970-01-01")}), "nothing between 1970-01-01"),
        (HOURS.rename({HOURS.index[3]: pd.NaT}), "Row 3 .* has no time"),
        (HOURS.rename(str), "times or numbers"),
        (pd.concat([HOURS, HOURS], axis=1), "Two columns are named 'count'"),
        (HOURS[:0], "empty"),
    ],
)
def test_a_bad_table_is_named(frame, message):
    with pytest.raises(ValueError, match=message):
        regular_history(frame)


def test_the_time_index_needs_no_torch():
    code = "import sys, tsllm_nb.data.calendars; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("share", [1 / 12, 1 / 2])
@pytest.mark.parametrize("clock", ["hourly", "weeks", "elapsed", "decades"])
def test_one_stray_row_does_not_set_the_step(clock, share):
    index = CLOCKS[clock]
    with pytest.raises(ValueError, match=r"uneven.*stray row"):
        regular_history(counting(index.insert(21, index[20] + (index[21] - index[20]) * share)))


def opening_hours(days, clocks):
    return pd.DatetimeIndex([day + pd.Timedelta(hours=clock) for day in days for clock in clocks])


WEEKDAYS = pd.bdate_range("2024-02-19", periods=30)
FOREIGN_EXCHANGE = pd.date_range("2024-01-07 17:00", periods=6 * 168, freq="h")
OPEN = {
    "market": opening_hours(WEEKDAYS, np.arange(9.5, 16, 0.5)).tz_localize("America/New_York"),
    "lunch break": opening_hours(WEEKDAYS, [9, 10, 11, 13.5, 14.5]),
    "three a day": opening_hours(pd.date_range("2024-01-01", periods=30), [7, 14, 21]),
    "Sunday evening to Friday": FOREIGN_EXCHANGE[np.arange(6 * 168) % 168 < 120],
}


@pytest.mark.parametrize("index", OPEN.values(), ids=OPEN)
def test_closed_times_are_neither_gaps_nor_forecast(index):
    cut = len(index) * 2 // 3
    frame, calendar = lay_on_grid(counting(index[:cut]).drop(index[[10, 41]]))
    assert frame.index.equals(index[:cut]) and np.flatnonzero(frame.isna()).tolist() == [10, 41]
    assert future_index(frame.index, calendar, len(index) - cut).equals(index[cut:])
    short, fitted = lay_on_grid(counting(index[3:5]), calendar)
    assert future_index(short.index, fitted, 40).equals(index[5:45])


@pytest.mark.parametrize(
    "frequency",
    [
        pd.offsets.CustomBusinessDay(holidays=["2024-01-15", "2024-02-14", "2024-02-15"]),
        pd.offsets.CustomBusinessHour(start="10:00", end="12:00", holidays=["2024-01-23"]),
        pd.offsets.CustomBusinessMonthEnd(holidays=["2026-07-31"]),
        pd.offsets.BusinessHour(start="08:00", end="13:00"),
    ],
    ids=str,
)
def test_a_frequency_keeps_its_holidays_and_hours(frequency):
    index = pd.date_range("2024-01-02 10:00", periods=40, freq=frequency)
    frame, calendar = lay_on_grid(check_table(pd.DataFrame({"x": 1.5}, index[:25])))
    assert len(frame) == 25 and future_index(frame.index, as_calendar(asdict(calendar)), 15).equals(
        index[25:]
    )


def test_rows_that_are_a_little_early_keep_their_dates():
    fridays = pd.date_range("2024-01-05", periods=16, freq="7D")
    traded = fridays[:12].append(pd.DatetimeIndex(["2024-03-28"]))  # the day before Good Friday
    frame, calendar = lay_on_grid(counting(traded))
    assert frame.index.equals(traded) and future_index(traded, calendar, 3).equals(fridays[13:])
    starts = pd.date_range("2018-01-01", periods=38, freq="MS")
    middles = starts + starts.days_in_month * pd.Timedelta(hours=12)
    frame, calendar = lay_on_grid(counting(middles[:36]))
    assert frame.index.equals(middles[:36])
    assert future_index(frame.index, calendar, 2).strftime("%Y-%m-%d").tolist() == [
        "2021-01-16",
        "2021-02-16",
    ]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("step", "rows"), [("D", 56), ("h", 100)])
def test_rows_lost_by_chance_close_nothing(seed, step, rows):
    index = pd.date_range("2024-01-01", periods=rows, freq=step)
    kept = index[np.random.default_rng(seed).random(rows) < 0.6]
    assert lay_on_grid(counting(kept))[1].size == pd.Timedelta(1, step)


@pytest.mark.parametrize("rest", [10, 16.2])
@pytest.mark.parametrize("dated", [False, True])
def test_one_short_interval_in_a_fast_log_is_no_fault(rest, dated):
    times = np.cumsum([*[10] * 400, 3.8, rest, *[10] * 300, 20, *[10] * 100])
    index = pd.to_datetime(times, unit="ms") if dated else pd.Index(times / 1000)
    assert np.flatnonzero(regular_history(counting(index)).isna()).tolist() == [702]


@pytest.mark.parametrize("start", ["2024-03-28", "2024-10-24"])
@pytest.mark.parametrize(("step", "day"), [("h", 24), ("15min", 96)])
def test_a_daily_peak_keeps_its_time_when_the_clocks_change(start, step, day):
    index = pd.date_range(start, periods=8 * day, freq=step, tz="Europe/Paris")
    _, calendar = lay_on_grid(counting(index))
    assert (clock_rows(index, calendar) % day * 24 // day == index.hour).all()
    assert (clock_rows(index, Calendar(step)) == np.arange(len(index))).all()  # as a format 1 model counts


def test_seasons():
    found = {name: lay_on_grid(counting(index))[1].seasons for name, index in (CLOCKS | OPEN).items()}
    assert found["hourly"] == (24, 168, 8766) and found["local days"] == (7, 365) and found["weeks"] == (52,)
    assert found["the 30th"] == found["periods"] == (12,) and found["quarters"] == (4,)
    assert found["market"][:2] == (13, 65) and found["Sunday to Thursday"] == (5, 261)
    assert found["years"] == found["rows"] == ()


@pytest.mark.parametrize("rate", [0.03, 0.1, 0.2, 0.7])
def test_days_without_sales_are_asked_about(rate):
    sales = pd.DataFrame(
        {"n": np.random.default_rng(0).poisson(rate, 900)}, pd.date_range("2022", periods=900)
    )
    sold = check_table(sales[sales["n"] > 0])
    with pytest.raises(ValueError, match=r"no zeros.*fill=0"):
        lay_on_grid(sold)
    assert lay_on_grid(sold, fill=0)[0]["n"].tolist() == sales["n"][sold.index[0] : sold.index[-1]].tolist()


def test_two_days_with_the_same_hours_have_opening_hours():
    index = OPEN["market"][:26]
    frame, calendar = lay_on_grid(counting(index))
    assert len(frame) == 26 and future_index(index, calendar, 13).equals(OPEN["market"][26:39])
