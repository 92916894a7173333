"""Time indexes, windows and intervals, apart from any model."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from tsllm_nb.core.windows import check_histories, hold_back, sliding_windows, thin, training_windows
from tsllm_nb.data.history import check_table, future_index, lay_on_grid, regular_history, step_size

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
    "20 ms": pd.date_range("2024-01-01", periods=33, freq="20ms"),
    "periods": pd.period_range("2020-01", periods=33, freq="M"),
    "elapsed": pd.timedelta_range(0, periods=33, freq="5s"),
    "rows": pd.RangeIndex(33),
    "decades": pd.Index(range(1700, 2030, 10)),
    "epoch nanoseconds": pd.Index(1_700_000_000_000_000_001 + 10**9 * np.arange(33)),
}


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
    future = future_index(frame.index, step, 3)
    assert list(future) == list(index[30:]) and future.dtype == index.dtype


def test_rounded_seconds_are_even():
    frame, step = lay_on_grid(counting(pd.Index(np.delete(np.arange(300) / 30, 100).round(3))))
    assert step == pytest.approx(1 / 30, rel=1e-3)
    assert list(np.flatnonzero(frame["count"].isna())) == [100]


@pytest.mark.parametrize("step", ["15625us", "1min"])
def test_a_wobbling_clock_is_even(step):
    step = pd.Timedelta(step)
    wobble = np.random.default_rng(0).uniform(-0.03, 0.03, 300)
    times = pd.Timestamp("2024-01-01", tz="UTC") + step * pd.Index(np.arange(300) + wobble)
    frame, found = lay_on_grid(counting(times).drop(times[100]))
    assert step_size(found) / step == pytest.approx(1, rel=1e-3)
    np.testing.assert_array_equal(frame["count"], np.where(np.arange(300) == 100, np.nan, np.arange(300)))
    assert future_index(frame.index, found, 1)[0] == frame.index[-1] + step_size(found)


def test_a_long_log_rounded_to_milliseconds_is_even():
    times = pd.to_datetime(np.arange(7040) * 1000 // 64, unit="ms").as_unit("ms")
    once, step = lay_on_grid(counting(times))
    assert step_size(step).total_seconds() == pytest.approx(1 / 64, rel=1e-3)
    np.testing.assert_array_equal(regular_history(once)["count"], np.arange(7040))


def test_step_sizes():
    assert step_size("15min") == pd.Timedelta(minutes=15) and step_size(0.02) == 0.02
    assert step_size("MS").days == 30


def test_a_short_history_takes_the_fitted_step():
    monday_to_friday = counting(pd.bdate_range("2024-01-01", periods=5))
    for frame in (monday_to_friday, counting(pd.bdate_range("2024-01-04", periods=2))):
        frame, step = lay_on_grid(frame, "B")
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
    code = "import sys, tsllm_nb.data.history; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_windows_equal_a_plain_loop():
    series = [np.arange(length) + 100.0 * length for length in (9, 3, 4, 12)]
    windows = sliding_windows(check_histories(series).cases, 4, stride=2)
    expected = [values[start : start + 4] for values in series for start in range(0, len(values) - 3, 2)]
    np.testing.assert_array_equal(windows.batch().values[:, 0], expected)


@pytest.mark.parametrize("lengths", [[300], [60, 200, 25], [38], [30] * 40, [20] * 25])
def test_held_back_targets_are_never_training_targets(lengths):
    cases = check_histories([np.arange(length) + 1000.0 * k for k, length in enumerate(lengths)]).cases
    training, validation, separate = hold_back(cases, training_windows(cases, 10, 10), 10, torch.Generator())
    seen = set(training.batch().values.flatten().tolist())
    assert separate and seen.isdisjoint(validation.batch().values[..., 10:].flatten().tolist())


def test_thinning_shows_every_phase_of_a_cycle():
    windows = sliding_windows(check_histories(np.arange(2400)).cases, 1)
    starts = thin(windows, 100).starts
    assert len(starts.unique()) == 100 and len((starts % 24).unique()) == 24


@pytest.mark.parametrize("share", [1 / 12, 1 / 2])
@pytest.mark.parametrize("clock", ["hourly", "weeks", "elapsed", "decades"])
def test_one_stray_row_does_not_set_the_step(clock, share):
    index = CLOCKS[clock]
    with pytest.raises(ValueError, match=r"uneven.*stray row"):
        regular_history(counting(index.insert(21, index[20] + (index[21] - index[20]) * share)))
