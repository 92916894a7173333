"""What every forecaster must do with the histories that people bring."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from quick_models import quick
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from tiny_models import tiny_llm

from tsllm_nb import DYANForecaster, TESTForecaster, read_history
from tsllm_nb.baselines import NaiveForecaster, RidgeForecaster, SeasonalNaiveForecaster, SmoothingForecaster
from tsllm_nb.plots.forecasts import plot_forecast, plot_lead_errors


def make(**changes):
    """The interface is shared, so most of it is tested on the forecaster that has no network to train."""
    return SmoothingForecaster(context=48, horizon=12, verbose=False).set_params(**changes)


def sensors(rows=300, index=None):
    """Two noisy cycles, one near 1e5 and one near 1e-3."""
    noise = np.random.default_rng(0).normal(0, 0.05, (rows, 2))
    angle = 2 * np.pi * np.arange(rows) / 24
    if index is None:
        index = pd.date_range(end="2024-03-01 23:00", periods=rows, freq="h", tz="Europe/Paris", name="time")
    columns = {
        "rpm": 1e5 + 500 * (np.sin(angle) + noise[:, 0]),
        "gap": 1e-3 + 1e-4 * (np.cos(angle) + noise[:, 1]),
    }
    return pd.DataFrame(columns, index)


HISTORY = sensors(469)
TRAINING = HISTORY[:300]


def trained(name, history):
    return (
        make() if name == "Smoothing" else quick(f"{name}Forecaster", tiny_llm(), context=48, horizon=12)
    ).fit(history)


@pytest.fixture(scope="module", params=["Smoothing", "TEST", "DYAN", "Pole"])
def model(request):
    return trained(request.param, TRAINING)


def assert_same(first, second):
    scale = HISTORY.std().to_numpy()
    np.testing.assert_allclose(np.asarray(first) / scale, np.asarray(second) / scale, atol=1e-4, rtol=0)


def test_both_scales_are_learned_and_come_back_in_their_units(model):
    forecast = model.predict()
    pd.testing.assert_index_equal(forecast.index, HISTORY.index[300:312])
    pd.testing.assert_frame_equal(forecast, model.predict(TRAINING))
    assert ((forecast - HISTORY[300:312]).abs().mean() < 0.5 * HISTORY.std()).all()


def test_a_frame_ending_at_23_00_goes_on_from_midnight(model):
    forecast = model.predict(HISTORY, horizon=3)
    assert list(forecast.index.strftime("%d %H:%M %Z")) == ["02 00:00 CET", "02 01:00 CET", "02 02:00 CET"]
    assert list(forecast.columns) == ["rpm", "gap"] and forecast.index.name == "time"


@pytest.mark.parametrize("freq", ["MS", "B"])
def test_calendar_steps(freq):
    index = pd.date_range("2010-01-01", periods=102, freq=freq)
    series = sensors(90, pd.DatetimeIndex(list(index[:90])))["rpm"]
    forecast = make().fit(series).predict()
    assert list(forecast.index) == list(index[90:]) and list(forecast.columns) == ["rpm"]


def test_a_csv_of_300_rows_needs_no_settings(tmp_path):
    sensors(300).tz_localize(None).to_csv(tmp_path / "log.csv")
    forecast = make(context=None, horizon=24).fit(read_history(tmp_path / "log.csv")).predict()
    assert forecast.shape == (24, 2) and forecast.index[0] == pd.Timestamp("2024-03-02")
    assert (forecast.mean() / HISTORY.mean()).between(0.9, 1.1).all()


def test_columns_are_matched_by_name(model):
    pd.testing.assert_frame_equal(
        model.predict(HISTORY[["gap", "rpm"]].assign(note="x")), model.predict(HISTORY)
    )
    with pytest.raises(ValueError, match=r"lacks the columns \['gap'\]"):
        model.predict(HISTORY[["rpm"]])


def test_every_form_gives_the_same_numbers(model):
    expected, values = model.predict(HISTORY), HISTORY.to_numpy().T
    assert_same(model.predict(values).T, expected)
    assert_same(model.predict(torch.tensor(values)[None])[0].T, expected)
    assert_same(model.predict([values[:, :60], values])[1].T, expected)
    assert_same(model.predict([TRAINING, HISTORY])[1], expected)


def test_a_skipped_hour_is_a_gap_and_never_a_shift(model):
    with_gap = HISTORY.copy()
    with_gap.iloc[-10] = np.nan
    pd.testing.assert_frame_equal(model.predict(HISTORY.drop(HISTORY.index[-10])), model.predict(with_gap))


def test_trailing_gaps_do_not_move_the_origin(model):
    with_gaps = TRAINING.copy()
    with_gaps.iloc[-2:] = np.nan
    forecast = model.predict(with_gaps)
    assert forecast.index[0] == HISTORY.index[300] and forecast.notna().all(axis=None)
    assert_same(model.predict(with_gaps.to_numpy().T).T, forecast)


def test_gaps_and_a_constant_channel_in_training():
    history = TRAINING.mask(np.random.default_rng(1).random(TRAINING.shape) < 0.1).assign(valve=7)
    model = make().fit(history)
    assert np.isfinite(model.history_["value"].to_numpy(float)).all()
    assert np.isfinite(model.predict()).all(axis=None) and np.isfinite(model.score(history))
    assert model.predict()["valve"].to_numpy() == pytest.approx(7, abs=0.5)


@pytest.mark.parametrize("rows", [2, 3, 5, 13, 60])
def test_few_rows_give_a_forecast_and_an_interval(rows):
    model = make().fit(HISTORY[:rows])
    assert ((model.predict() - HISTORY.mean()).abs() < 10 * HISTORY.std()).all(axis=None)
    lower, upper = model.predict_interval()
    assert (lower < upper).all(axis=None)


def test_many_integer_histories():
    X = np.random.default_rng(0).integers(0, 50, (24, 2, 62))
    model = make().fit(X)
    np.testing.assert_allclose(model.predict(), model.predict(X))
    assert model.predict_interval(X[:3]).lower.shape == (3, 2, 12)


@pytest.mark.parametrize(
    ("settings", "history", "message"),
    [
        ({}, HISTORY[:1], "two values"),
        ({"context": None}, HISTORY.to_numpy(), r"2 rows.*\(channels, time\)"),
        ({}, HISTORY.assign(site="north"), "'site'.*drop"),
        ({}, HISTORY.iloc[[*range(100), 99]], "is repeated"),
        ({}, HISTORY.to_numpy().T * [[1], [np.inf]], "[Cc]hannel 1"),
        ({}, np.full(40, np.nan), "two values"),
        ({}, "log.csv", "read_history"),
        ({"horizon": 0}, HISTORY, "horizon=0"),
        ({"context": 4.5}, HISTORY, "context=4.5"),
    ],
)
def test_bad_training_input(settings, history, message):
    with pytest.raises(ValueError, match=message):
        make(**settings).fit(history)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict(np.zeros((3, 60))), "channels"),
        (lambda model: model.predict(HISTORY[::2]), "steps of 'h'"),
        (lambda model: model.backtest(TRAINING), "fitted on all but 0 .*start="),
        (lambda model: model.predict(future=HISTORY), "Fit it with known="),
        (lambda model: model.predict(horizon=-1), "horizon=-1"),
        (lambda model: model.predict_interval(level=90), "level=90"),
        (lambda model: model.backtest(HISTORY, start="soon"), "start='soon'"),
        (lambda model: model.backtest(HISTORY, start=-5), "at least 476 rows"),
    ],
)
def test_bad_requests(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)


def test_calibrated_intervals_end_at_the_trained_horizon():
    with pytest.raises(ValueError, match="calibrated for 12 steps"):
        trained("Smoothing", TRAINING).predict_interval(horizon=13)


def test_predict_before_fit():
    with pytest.raises(NotFittedError):
        make().predict()


def test_a_longer_forecast_begins_with_the_shorter(model):
    longer = model.predict(horizon=100)
    assert np.isfinite(longer).all(axis=None)
    assert_same(longer[:12], model.predict())


def test_the_backtest_scores_every_unseen_window_as_predict_would(model):
    result = model.backtest(HISTORY, batch_size=32)
    pasts = [HISTORY.to_numpy().T[:, :end] for end in range(300, 458)]
    actual = np.stack([HISTORY.to_numpy().T[:, end : end + 12] for end in range(300, 458)])
    errors, (lower, upper) = model.predict(pasts) - actual, model.predict_interval(pasts)
    scaled = errors / TRAINING.std(ddof=0).to_numpy()[:, None]
    assert result.windows == 158
    assert result.mse == pytest.approx((scaled**2).mean(), rel=1e-3) == -model.score(HISTORY)
    assert result.coverage == pytest.approx(((lower <= actual) & (actual <= upper)).mean(), abs=1e-3)
    np.testing.assert_allclose(result.by_lead["mae"], abs(scaled).mean(axis=(0, 1)), rtol=1e-3)
    np.testing.assert_allclose(result.by_channel["mse"], (errors**2).mean(axis=(0, 2)), rtol=1e-3)
    assert model.backtest(HISTORY, batch_size=1).mse == pytest.approx(result.mse, rel=1e-4)


def test_the_backtest_starts_where_it_is_told_or_where_training_ended(model):
    assert model.backtest(HISTORY[100:], stride=10).windows == 16
    assert model.backtest(HISTORY.to_numpy().T, stride=10).windows == 16
    assert model.backtest(HISTORY.reset_index(drop=True), stride=10).windows == 16
    assert model.backtest(HISTORY + 1, stride=10).windows == 16  # dates are believed, whatever the values
    assert model.backtest((HISTORY + 50).to_numpy().T * 2, stride=10).windows == 41  # another series
    for start in (450, -19, HISTORY.index[450], "2024-03-01 05:00"):
        assert model.backtest(HISTORY, start).windows == 8


def test_intervals_cover_about_their_level_and_widen_with_it(model):
    assert 0.75 < model.backtest(HISTORY, stride=5).coverage < 0.99
    wide, narrow = model.predict_interval(level=0.95), model.predict_interval(level=0.5)
    ordered = np.stack([wide.lower, narrow.lower, model.predict(), narrow.upper, wide.upper])
    assert (np.diff(ordered, axis=0) > 0).all()


def test_values_after_the_split_change_nothing_before_it(model):
    changed = HISTORY.copy()
    changed.iloc[300:] *= 50
    other = clone(model).fit(changed[:300])
    other.backtest(changed, stride=20)
    other.predict(changed)
    for part in ("scaler_", "network_"):
        torch.testing.assert_close(
            getattr(other, part).state_dict(), getattr(model, part).state_dict(), rtol=0, atol=0
        )
    pd.testing.assert_frame_equal(other.predict(), model.predict())
    # One window, whose target is changed from its seventh step on.
    before, after = (model.backtest(history[:306], start=294).by_lead for history in (HISTORY, changed))
    pd.testing.assert_frame_equal(before[:6], after[:6])
    assert (after["mse"][6:] > 100).all()


def test_editing_the_history_after_fit_changes_nothing():
    history = TRAINING.to_numpy().T.copy()
    model = NaiveForecaster(context=4, horizon=2).fit(history)
    history[:] = 0
    assert_same(model.predict().T, TRAINING.iloc[[-1, -1]])


def test_seasonal_naive_finds_the_season_and_repeats_it():
    model = SeasonalNaiveForecaster(context=60, horizon=30).fit(TRAINING)
    assert model.season_ == 24
    assert_same(model.predict(), pd.concat([TRAINING[-24:], TRAINING[-24:-18]]))


def test_ridge_keeps_a_random_walk_near_its_last_value():
    walks = np.random.default_rng(0).normal(size=(4, 3000)).cumsum(axis=1)
    ridge, naive = (
        kind(horizon=48).fit(walks[:, :2000]).score(walks) for kind in (RidgeForecaster, NaiveForecaster)
    )
    assert ridge / naive < 1.05


@pytest.mark.parametrize("channels", [1, 3])
def test_smoothing_falls_back_on_the_last_value_of_a_random_walk(channels):
    ratios = []
    for walk in np.random.default_rng(1).normal(size=(4, channels, 900)).cumsum(axis=2):
        ours, naive = (
            kind(context=48, verbose=False).fit(walk[:, :400]).backtest(walk, stride=5).mse
            for kind in (SmoothingForecaster, NaiveForecaster)
        )
        ratios.append(ours / naive)
    assert np.mean(ratios) < 1.06 and max(ratios) < 1.15


@pytest.mark.parametrize("seed", [1, 9])
@pytest.mark.parametrize("kind", [partial(TESTForecaster, None), DYANForecaster], ids=["TEST", "DYAN"])
def test_a_network_that_is_lucky_on_one_stretch_of_a_walk_earns_little_trust(kind, seed):
    walk = np.random.default_rng(seed).normal(size=3400).cumsum()
    ours, naive = (
        each(horizon=12, random_state=0, verbose=False).fit(walk[:400]).backtest(walk, stride=12).mse
        for each in (kind, NaiveForecaster)
    )
    assert ours / naive < 1.15


def test_ridge_learns_a_season_from_five_years_of_months():
    months = np.arange(72)
    series = 100 + months + 10 * np.sin(months * np.pi / 6) + np.random.default_rng(0).normal(0, 2, (10, 72))
    errors = [RidgeForecaster(horizon=12).fit(row[:60]).predict() - row[60:] for row in series]
    assert np.abs(errors).mean() < 6  # half the error of last year's value


def test_ridge_reads_a_context_of_over_a_thousand():
    wave = np.sin(np.arange(1300) / 5)
    forecast = RidgeForecaster(context=1200, horizon=8).fit(wave[:-8]).predict()
    np.testing.assert_allclose(forecast, wave[-8:], atol=0.01)


def test_plots_draw_the_forecast_and_keep_names_as_text():
    history = HISTORY.rename(columns={"rpm": "$\\cost$"})
    model = RidgeForecaster(context=48, horizon=12).fit(history[:300])
    ax = plot_forecast(model, history, start=400, channel="$\\cost$")
    ax.figure.canvas.draw()
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    np.testing.assert_allclose(lines["forecast"], model.predict(history[:400]).iloc[:, 0])
    np.testing.assert_allclose(lines["actual"], history.iloc[400:412, 0])
    assert len(plot_forecast(model, history.to_numpy().T, channel=1).collections) == 1
    np.testing.assert_allclose(plot_forecast(model).lines[0].get_ydata(), history.iloc[252:300, 0])
    plot_lead_errors({"$\\x$": model.backtest(history)}).figure.canvas.draw()


def test_rounded_or_revised_values_do_not_bring_training_rows_into_the_backtest(model):
    revised = HISTORY.round({"rpm": 0, "gap": 7})
    revised.iloc[299] *= 1.5
    for history in (revised, revised.reset_index(drop=True), revised.to_numpy().T):
        assert model.backtest(history, stride=10).windows == 16


def test_a_silent_sensor_is_held_at_its_last_reading_with_a_wide_interval():
    whole = HISTORY.assign(tank=np.linspace(0, 100, len(HISTORY)))
    history = whole.assign(tank=whole["tank"][:-80])
    model = make().fit(history[:-12])
    for X in (None, history[:-12]):
        assert model.predict(X)["tank"].to_numpy() == pytest.approx(whole["tank"].iloc[-81], abs=0.1)
        lower, upper = (side["tank"] for side in model.predict_interval(X))
        assert whole["tank"][-12:].between(lower, upper).all() and (upper - lower < 200).all()
    history.iloc[-12:] = whole[-12:]
    errors = model.predict()["tank"] - whole["tank"][-12:]
    scored = model.backtest(history).by_channel.loc["tank"]
    assert scored["mae"] == pytest.approx(errors.abs().mean(), rel=1e-3) and scored["coverage"] == 1


def test_a_last_reading_never_comes_from_another_history():
    first, second = TRAINING.to_numpy().T, TRAINING.to_numpy().T * [[1], [np.nan]]
    forecast = NaiveForecaster(context=8, horizon=2).fit(first).predict([first, second])
    assert np.isnan(forecast[1]).tolist() == [[False, False], [True, True]]


def test_the_backtest_goes_on_from_the_last_reading_through_long_gaps():
    history = HISTORY.copy()
    history.iloc[350:360] = np.nan
    model = NaiveForecaster(context=8, horizon=12).fit(TRAINING)
    errors = (history.iloc[349] - history[360:372]).abs().mean()
    np.testing.assert_allclose(model.backtest(history[:372], start=360).by_channel["mae"], errors)
    with pytest.raises(ValueError, match="are gaps"):
        model.backtest(history[:360], start=350, horizon=4)


def test_a_short_history_leaves_the_context_of_the_others_alone():
    long = HISTORY.to_numpy().T
    assert NaiveForecaster().fit([long, long[:, :5]]).context_ == NaiveForecaster().fit(long).context_ == 96


def test_an_array_with_time_first_is_refused_unless_the_context_is_given():
    X = np.random.default_rng(0).normal(size=(300, 30))
    with pytest.raises(ValueError, match="transpose"):
        NaiveForecaster().fit(X)
    assert NaiveForecaster(context=2).fit(X).channels_ == 300


def test_a_small_history_among_large_ones_gets_an_interval_of_its_own_size():
    sizes = np.array([1, 1, 1e4, 1e4])[:, None, None]
    X = sizes * (
        10 + np.sin(np.arange(900) * np.pi / 12) + np.random.default_rng(0).normal(0, 0.1, (4, 1, 900))
    )
    model = RidgeForecaster().fit(X[..., :700])
    lower, upper = model.predict_interval()
    assert ((upper - lower) / sizes < 0.6).all()  # the noise alone needs 0.33
    assert all(model.backtest(history, 700).coverage > 0.75 for history in X)


def test_a_rolled_forecast_of_growth_stays_finite():
    model = RidgeForecaster().fit(1.02 ** np.arange(300))
    assert np.isfinite(model.predict(horizon=6000)).all()
