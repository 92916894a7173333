"""Ordinary data that forecasters get wrong: weekends, outliers, short series, promotions, counts, clocks."""

import numpy as np
import pandas as pd
import pytest
from aeon.datasets import load_airline
from quick_models import quick
from tiny_models import tiny_llm

from tsllm_nb import NaiveForecaster, SeasonalNaiveForecaster, SmoothingForecaster, load


def smoothing(**settings):
    return SmoothingForecaster(random_state=0, verbose=False, **settings)


@pytest.fixture(params=["TESTForecaster", "DYANForecaster"])
def make(request):
    return lambda **changes: quick(request.param, tiny_llm(), **{"context": None} | changes)


def dated(values, freq="D", start="2023-01-02", **options):
    return pd.Series(values, pd.date_range(start, periods=len(values), freq=freq, **options), name="y")


def weekly(rows, seed=0):
    pattern = np.array([10, 11, 12, 11, 14, 20, 6.0])
    return pattern[np.arange(rows) % 7] + np.random.default_rng(seed).normal(0, 1, rows)


def office(weeks):
    hour = np.arange(168 * weeks)
    busy = (hour % 168 < 120) * np.exp(-(((hour % 24 - 13) / 4) ** 2))
    return dated(20 + 100 * busy + np.random.default_rng(0).normal(0, 3, len(hour)), "h")


def shops(count=6, days=400, seed=0):
    """A long table, and each row's true mean. A promotion multiplies sales by 2 in shop 0, up to 4."""
    rng, parts = np.random.default_rng(seed), []
    for number in range(count):
        promotion = rng.random(days) < 0.12
        mean = (
            5
            * (number + 1)
            * (1 + (np.arange(days) % 7 == 5))
            * np.linspace(2, 4, count)[number] ** promotion
        )
        columns = {"day": pd.date_range("2023-01-02", periods=days), "promotion": promotion, "mean": mean}
        parts.append(pd.DataFrame({"shop": f"s{number}", **columns, "sold": rng.poisson(mean)}))
    table = pd.concat(parts, ignore_index=True)
    return table.drop(columns="mean"), table["mean"]


def over_seasonal_naive(model, history, first, season):
    ours = model.backtest(history, first, stride=5).by_channel["mae"].item()
    return ours / history.diff(season)[first:].abs().mean()


def test_quiet_weekends_are_forecast_as_well_as_by_last_week(make):
    history = office(12)
    model = make(horizon=24).fit(history[:1680])
    assert 168 in model.seasons_ and over_seasonal_naive(model, history, 1680, 168) < 1


def test_weekdays_come_from_the_index_when_the_context_is_too_short_to_show_them():
    history = dated(weekly(400))
    model = smoothing(context=3, horizon=7).fit(history[:330])
    assert over_seasonal_naive(model, history, 330, 7) < 1.1


@pytest.mark.parametrize("back", [200, 20, 1])
def test_one_wild_reading_does_not_spoil_the_forecast(make, back):
    history = dated(weekly(470))
    history.iloc[400 - back] *= 100
    model = make(horizon=7).fit(history[:400])
    assert model.backtest(history).by_channel["mae"].item() < history.diff(7)[410:].abs().mean()


def test_a_spike_that_comes_every_year_is_kept():
    sales = 100 + np.random.default_rng(0).normal(0, 2, 150) + 400 * (np.arange(150) % 52 == 47)
    forecast = smoothing(horizon=4).fit(dated(sales, "W")).predict()["y"]
    assert forecast.iloc[1] > 300 and forecast.iloc[0] < 130


@pytest.mark.parametrize("as_channels", [False, True])
def test_series_of_sizes_10_to_1e8_are_each_as_good_as_alone(make, as_channels):
    X = np.stack([weekly(300, seed) * 10.0**seed for seed in range(8)])[:, None]
    X = X.swapaxes(0, 1) if as_channels else X
    result = make(horizon=7).fit(X[..., :250]).backtest(X)
    together = (result.by_channel if as_channels else result.by_id)["mase"].to_numpy()
    smallest = X[0, 0]
    assert together[0] < 1.05 * smoothing(horizon=7).fit(smallest[:250]).backtest(smallest).mase
    assert together.max() < 0.95


@pytest.mark.parametrize("with_dates", [True, False])
def test_seasonal_naive_finds_the_year(with_dates):
    airline = load_airline(return_array=not with_dates)[:-36]
    model = SeasonalNaiveForecaster(horizon=36).fit(airline)
    lower, upper = model.predict_interval()
    assert model.season_ == 12 and np.all(lower < upper)
    year = np.random.default_rng(0).normal(0, 3, 52) + 10 * np.sin(np.arange(52) * np.pi / 26)
    weeks = 100 + np.resize(year, 143) + np.random.default_rng(1).normal(0, 1, 143)
    assert SeasonalNaiveForecaster(horizon=13).fit(dated(weeks, "W") if with_dates else weeks).season_ == 52


@pytest.mark.parametrize("seed", range(5))
def test_noise_and_random_walks_have_no_season(seed):
    steps = np.random.default_rng(seed).normal(size=(3, 200 * (seed + 1) ** 2))
    assert NaiveForecaster().fit(steps).seasons_ == NaiveForecaster().fit(steps.cumsum(axis=1)).seasons_ == ()


def test_every_id_gets_a_forecast_whether_late_short_silent_or_new(make):
    table = shops(5, 200)[0].drop(columns="promotion").astype({"sold": float})
    row = table.groupby("shop").cumcount()
    table.loc[(table.shop == "s4") & (row >= 60), "sold"] = np.nan
    table = table[
        ~(
            (table.shop == "s1") & (row < 150)
            | (table.shop == "s2") & (row > 100)
            | (table.shop == "s3") & (row < 199)
        )
    ]
    model = make(horizon=7).fit(table.sample(frac=1, random_state=0))
    newcomer = pd.DataFrame({"shop": "new", "day": pd.date_range("2023-07-01", periods=3), "sold": 1000.0})
    forecast = model.predict(pd.concat([table, newcomer])).groupby("shop")
    assert forecast["sold"].count().to_dict() == dict.fromkeys(["new", "s0", "s1", "s2", "s3", "s4"], 7)
    assert (forecast["day"].min() - table.groupby("shop")["day"].max()).dropna().eq(pd.Timedelta("1D")).all()
    assert forecast["sold"].mean()["new"] == pytest.approx(1000)
    lower, upper = model.predict_interval()
    assert model.context_ == 96 and (lower["sold"] < upper["sold"]).all()


def test_a_long_table_comes_back_as_it_was_given(tmp_path):
    table = shops(3, 60)[0].drop(columns="promotion")
    model = smoothing(horizon=5).fit(table)
    expected = model.predict()
    assert list(expected) == ["shop", "day", "sold"]
    pd.testing.assert_frame_equal(
        model.predict(table.set_index(["shop", "day"])), expected.set_index(["shop", "day"])
    )
    frames = [part.set_index("day")[["sold"]] for _, part in table.groupby("shop")]
    np.testing.assert_allclose(pd.concat(model.predict(frames))["sold"], expected["sold"])
    nixtla = table.set_axis(["unique_id", "ds", "y"], axis=1).astype({"ds": str})
    np.testing.assert_allclose(smoothing(horizon=5).fit(nixtla).predict()["y"], expected["sold"])
    numbered = table.assign(shop=table["shop"].str[1].astype(int))
    np.testing.assert_allclose(
        smoothing(horizon=5, id="shop").fit(numbered).predict()["sold"], expected["sold"]
    )
    model.save(tmp_path)
    pd.testing.assert_frame_equal(load(tmp_path).predict(), expected)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda table: pd.concat([table, table[:1]]), {}, "shop 's0'.*is repeated"),
        (lambda table: table, {"id": "store"}, "id='store' is none"),
        (lambda table: table.assign(shop=table["shop"].where(table.index != 4)), {}, "Row 4 has no 'shop'"),
        (
            lambda table: table.assign(day=table["day"].dt.strftime("%d/%m/%Y")).rename(
                columns={"day": "date"}
            ),
            {},
            "pd.to_datetime",
        ),
        (lambda table: table, {"known": ["price"]}, r"known=\['price'\] must be some"),
        (lambda table: table["sold"].to_numpy(), {"known": ["promotion"]}, "must be a DataFrame"),
    ],
)
def test_bad_tables(change, settings, message):
    with pytest.raises(ValueError, match=message):
        smoothing(**settings).fit(change(shops(2, 40)[0]))


def test_the_backtest_reports_each_ids_mase():
    table = shops(3, 100)[0].drop(columns="promotion")
    training = table[table["day"] < "2023-04-05"]
    model = smoothing(horizon=7).fit(training)
    result = model.backtest(table)
    errors = (model.predict().set_index(["shop", "day"]) - table.set_index(["shop", "day"])).abs()["sold"]
    expected = errors.groupby("shop").mean() / training.groupby("shop")["sold"].agg(
        lambda x: x.diff(7).abs().mean()
    )
    pd.testing.assert_series_equal(result.by_id["mase"], expected, check_names=False, rtol=1e-5)
    assert result.windows == 3 and result.mase == pytest.approx(expected.mean())


def test_rare_sales_keep_their_mean_and_stay_above_zero(make):
    sales = dated(np.random.default_rng(0).poisson(0.2, 1000).astype(float))
    model = make(horizon=28).fit(sales[:500])
    forecasts = model.predict([sales[:end] for end in range(500, 1000, 25)])
    assert pd.concat(forecasts)["y"].mean() == pytest.approx(0.2, abs=0.04)  # the median would be 0
    assert model.predict_interval().lower.min().item() == 0
    with pytest.raises(ValueError, match="fill=0"):
        make(horizon=28).fit(sales[sales > 0])


def test_only_a_series_that_was_never_negative_stops_at_zero():
    falling = np.linspace(300, 2, 150)
    model = smoothing(horizon=24).fit([falling[None], np.r_[-1, falling][None]])
    for X in (None, [falling[None], np.r_[-1, falling][None]]):
        counts, signed = model.predict(X)[:, 0]
        assert counts.min() == 0 and signed.min() < -30


def test_a_new_series_may_go_negative_if_one_of_many_training_series_did():
    falling = np.linspace(300, 2, 150)[None]
    model = smoothing(horizon=24).fit([falling, 2 * falling, 3 * falling, falling - 100])
    assert model.predict(7 * falling[:, 90:]).min() < -100


def test_one_calm_season_does_not_narrow_the_intervals_of_all():
    size = np.where(np.arange(467) // 52 == 6, 0.3, 1)  # the calibration rows are the seventh year
    history = dated(100 + size * np.random.default_rng(0).normal(size=467), "W")
    assert smoothing(horizon=13).fit(history[:364]).backtest(history).coverage > 0.8


@pytest.fixture(scope="module")
def promoted():
    table, mean = shops()
    later = table["day"] >= "2024-01-09"
    return table, table[~later], table[later].drop(columns="sold"), mean[later].to_numpy()


def test_promotions_are_learned_for_each_shop(make, promoted, tmp_path):
    table, training, plan, mean = promoted
    model = make(horizon=28, known=["promotion"]).fit(training)
    forecast = model.predict(future=plan)
    ratios = (forecast["sold"] / mean)[plan["promotion"].to_numpy()].groupby(forecast["shop"]).mean()
    assert ratios.between(0.8, 1.2).all()
    lower, upper = (side["sold"].to_numpy() for side in model.predict_interval(future=plan))
    assert table["sold"][plan.index].between(lower, upper)[plan["promotion"]].mean() > 0.8
    errors = (forecast["sold"] - table["sold"][plan.index].to_numpy()).abs().groupby(forecast["shop"]).mean()
    np.testing.assert_allclose(model.backtest(table).by_id["mae"], errors, rtol=1e-4)
    model.save(tmp_path)
    pd.testing.assert_frame_equal(load(tmp_path, tiny_llm()).predict(future=plan), forecast)


def test_a_plan_must_cover_every_id_and_step(promoted):
    _, training, plan, _ = promoted
    model = smoothing(horizon=28, known="promotion").fit(training)
    for future, message in [
        (None, "future="),
        (plan[plan["day"] < "2024-02-05"], "'s0' needs 'promotion'.*none for 2024-02-05"),
        (plan[plan["shop"] != "s3"], "'s3' needs 'promotion'"),
        (plan.drop(columns="promotion").assign(price=1), r"future=.*lacks the columns \['promotion'\]"),
        (np.zeros(28), "must be one DataFrame"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(future=future)


def test_one_plan_serves_all_ids_and_a_new_id_gets_the_shared_effect(promoted):
    _, training, plan, _ = promoted
    model = smoothing(horizon=7, known=["promotion"]).fit(training)
    newcomer = training[training["shop"] == "s0"][-5:].assign(shop="new", promotion=False, sold=10)
    shared = pd.DataFrame({"day": plan["day"].unique()[:7], "promotion": [True] + 6 * [False]})
    np.testing.assert_allclose(model.predict(newcomer, future=shared)["sold"], [30] + 6 * [10], rtol=0.15)
    assert model.effects_.loc[("sold", "promotion"), "factor"] == pytest.approx(3, rel=0.15)


def test_weather_adds_to_demand_and_may_bend():
    rng = np.random.default_rng(0)
    heat = 15 + 8 * rng.normal(size=420)
    demand = np.linspace(-50, 50, 420) + weekly(420) + 3 * np.abs(heat - 15)
    history = dated(demand).to_frame().assign(heat=heat)
    errors = [
        smoothing(horizon=7, known=known).fit(history[:350]).backtest(history).by_channel.loc["y", "mae"]
        for known in (["heat"], None)
    ]
    assert errors[0] < 2 and errors[1] > 10


@pytest.mark.parametrize("form", ["less a row", "localised", "renumbered", "one of two", "swapped"])
def test_the_backtest_knows_its_training_rows_in_any_form(form):
    first, second = (dated(weekly(200, seed), "h") for seed in (0, 1))
    model = smoothing(horizon=4).fit([first[:150], second[:120]])
    given, windows = {
        "less a row": (first.to_numpy()[1:], 47),
        "localised": (first.tz_localize("UTC").tz_convert("Asia/Tokyo"), 47),
        "renumbered": (first[100:].reset_index(drop=True), 47),
        "one of two": (second, 77),
        "swapped": ([second.to_numpy()[None], first.to_numpy()[None]], 124),
    }[form]
    assert model.backtest(given).windows == windows
    with pytest.raises(ValueError, match="start="):
        model.backtest(first.to_numpy()[20:90])


def test_intervals_hold_on_growing_series_and_follow_their_skew():
    rng, time = np.random.default_rng(0), np.arange(132)
    X = np.exp(0.02 * time + 0.2 * np.sin(time * np.pi / 6) + rng.normal(0, 0.2, (120, 1, 132)))
    model = smoothing(horizon=12).fit(X[..., :96])
    assert 0.85 < model.backtest(X, stride=5).coverage < 0.95
    (lower, upper), forecast = model.predict_interval(), model.predict()
    assert (upper - forecast).mean() > 1.1 * (forecast - lower).mean()


def test_a_channel_that_was_empty_or_constant_in_training_follows_its_context(make):
    history = dated(weekly(300)).to_frame().assign(late=np.nan, stuck=5.0)
    model = make(horizon=7).fit(history[:200])
    assert model.predict()["late"].isna().all() and (model.predict()["stuck"] == 5).all()
    history.iloc[200:, 1:] = np.random.default_rng(0).normal(1e5, 1e3, (100, 2))
    lower, upper = model.predict_interval(history)
    assert model.predict(history)[["late", "stuck"]].stack().between(97e3, 103e3).all()
    assert (upper - lower)[["late", "stuck"]].stack().between(1.5e3, 12e3).all()


@pytest.mark.parametrize("change", ["2024-03-31", "2024-10-27"])
def test_a_peak_at_eight_stays_at_eight_across_a_clock_change(make, change):
    end = pd.Timestamp(change) + pd.Timedelta("47h")
    times = pd.date_range(end=end, periods=500, freq="h", tz="Europe/Paris")
    load = pd.Series(10 + 50.0 * (times.hour == 8) + np.random.default_rng(0).normal(size=500), times)
    model = make(horizon=48).fit(load)
    for X in (None, load, load[times.date < pd.Timestamp(change).date()]):  # the change is past, or ahead
        forecast = model.predict(X)[0]
        assert forecast.nlargest(2).index.hour.tolist() == [8, 8] and forecast.nlargest(3).min() < 15


def test_closed_times_are_not_forecast():
    days = pd.bdate_range("2024-01-07", periods=65, freq="C", weekmask="Sun Mon Tue Wed Thu")
    history = pd.Series(np.resize([9.0, 1, 2, 3, 4], 60), pd.DatetimeIndex(list(days[:60])))
    forecast = smoothing(horizon=5).fit(history).predict()[0]
    assert list(forecast.index) == list(days[60:]) and forecast.idxmax().day_name() == "Sunday"


def test_the_fitted_model_says_which_path_did_the_work(make):
    paths = make(horizon=7).fit(dated(weekly(400))).paths_
    assert list(paths.index) == ["last value", "smoothing", "linear map", "network"]
    assert paths["share"].sum() == pytest.approx(1) and paths.loc["smoothing", "share"] > 0.9
