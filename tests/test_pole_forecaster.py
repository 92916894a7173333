"""PoleForecaster: its noise, search and errors against slow versions, and signals with known modes."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.exceptions import NotFittedError

from tsllm_nb import PoleForecaster, carleman, compare, load
from tsllm_nb.dyan import pole_forecaster, pole_search
from tsllm_nb.dyan.modes import FOREVER, WHITE, Fit, Modes, Noise, Whitener, readings_of
from tsllm_nb.plots.poles import plot_modes, plot_periods, plot_poles

T = np.arange(1000)
HERTZ, DAMPING, SIZES = np.array([12.0, 37, 85]), np.array([0.02, 0.01, 0.03]), np.array([1, 0.7, 0.5])


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def fitted(history, **settings):
    return PoleForecaster(verbose=False, **settings).fit(history)


def ring(t=T):
    natural = 2 * np.pi * HERTZ[:, None] / 500
    turn = natural * np.sqrt(1 - DAMPING[:, None] ** 2)
    return SIZES @ (np.exp(-DAMPING[:, None] * natural * t) * np.cos(turn * t + 1))


def recording(seed=0, gaps=0.3):
    missing = np.random.default_rng(seed + 1000).random(1000) < gaps
    return np.where(missing, np.nan, ring() + 0.05 * noise(1000, seed=seed))


@pytest.mark.parametrize("model", [WHITE, Noise(0.6, 1.0), Noise(0.95, 0.1)])
def test_whitening_is_the_inverse_root_of_the_covariance(model):
    times = np.sort(np.random.default_rng(0).choice(60, 25, replace=False))
    wander = model.drive / (1 - model.memory**2) * model.memory ** np.abs(times[:, None] - times)
    covariance, whiten = wander + (1 - model.drive) * np.eye(25), Whitener(model, times)
    root = whiten(np.eye(25))
    np.testing.assert_allclose(root @ root.T, np.linalg.inv(covariance), atol=1e-9)
    np.testing.assert_allclose(whiten.wander(np.eye(25)), np.linalg.solve(covariance, wander), atol=1e-9)


def test_the_pull_is_the_slope_of_the_misfit():
    data = readings_of([recording(seed)[None] for seed in range(2)])
    place = np.array([-0.004, 0.001, -0.02, 0.151, 0.46, 0])
    fit = Fit(data, Modes(*place.reshape(2, 3)), {0: Noise(0.5, 0.7)})
    for index, step in enumerate(1e-7 * np.eye(6)[:5]):
        up, down = (fit.with_modes(Modes(*(place + side * step).reshape(2, 3))).misfit for side in (1, -1))
        assert (down - up) / 4e-7 == pytest.approx(fit.normal_equations[1][index], rel=0.03)


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_errors_are_as_large_as_the_table_says(gaps):
    truth = {"frequency": HERTZ * np.sqrt(1 - DAMPING**2), "damping_ratio": DAMPING, "amplitude": SIZES}
    tables = [
        fitted(recording(seed, gaps)).poles(step=1 / 500).sort_values("frequency") for seed in range(25)
    ]
    assert sum(len(table) == 3 for table in tables) >= 24
    for name, true in truth.items():
        scores = [(table[name] - true) / table[f"{name}_error"] for table in tables if len(table) == 3]
        assert 0.75 < np.sqrt(np.mean(np.square(scores))) < 1.25, name


def test_errors_widen_in_noise_that_wanders():
    series = 3 * np.cos(0.1 * T) + lfilter([1], [1, -0.9], noise(20, 1000))
    first = pd.concat(fitted(row).poles().head(1) for row in series)
    assert 0.6 < np.sqrt(np.mean(((first.frequency - 0.05 / np.pi) / first.frequency_error) ** 2)) < 1.4


def test_modes_closer_than_the_spectrum_can_tell_are_told_apart():
    signal = np.exp(-0.002 * T) * (np.cos(0.5 * T) + 0.6 * np.cos(0.503 * T + 2)) + 0.02 * noise(1000)
    np.testing.assert_allclose(np.sort(fitted(signal).poles().angle), [0.5, 0.503], atol=3e-4)


@pytest.mark.parametrize(
    ("signal", "kinds"),
    [
        (lambda t: 5 + 0.003 * t, ["trend"]),
        (lambda t: np.exp(0.003 * t), ["exponential"]),
        (lambda t: 3 * (-0.998) ** t, ["wave"]),
        (lambda t: np.exp(0.002 * t) * np.sin(t / 4), ["wave"]),
        (lambda t: 0.01 * t + np.sin(t / 80), ["trend", "wave"]),
    ],
)
def test_trends_growth_and_real_poles_are_continued(signal, kinds):
    model, future = fitted(signal(T) + 0.1 * noise(1000), horizon=200), signal(np.arange(1000, 1200))
    assert model.poles().kind.tolist() == kinds
    np.testing.assert_allclose(model.predict(), future, atol=0.05, rtol=0.02)


def test_carlemans_rates_are_shared_by_its_channels_and_cases():
    model, unseen = fitted(carleman(5, seed=0)), carleman(3, seed=1)
    np.testing.assert_allclose(np.sort(model.poles(step=0.02).decay_rate), [0.2, 0.4, 0.8], atol=1e-4)
    np.testing.assert_allclose(model.predict(unseen[..., :100], horizon=450), unseen[..., 100:], atol=1e-3)


def test_a_mode_too_faint_for_one_series_is_found_in_many():
    phases = np.random.default_rng(0).uniform(0, 7, (60, 1, 1))
    X = 0.3 * np.cos(0.7 * T[:200] + phases) + noise(60, 1, 200)
    assert fitted(X[0]).poles().empty
    np.testing.assert_allclose(fitted(X).poles().angle, [0.7], atol=2e-3)


def test_noise_has_no_modes_and_a_walk_repeats_its_last_value():
    assert all(
        fitted(row).poles().empty for row in [*noise(10, 500), *lfilter([1], [1, -0.7], noise(5, 500))]
    )
    for walk in noise(8, 500, seed=1).cumsum(axis=1):
        model = fitted(walk)
        assert model.poles().empty
        np.testing.assert_allclose(model.predict(), walk[-1], atol=0.2)


def test_a_wander_with_a_long_memory_is_forecast_to_return():
    for series in lfilter([1], [1, -0.92], noise(4, 1000)):
        assert abs(fitted(series, horizon=200).predict()[-1] - series.mean()) < 0.3


def test_each_channel_has_its_own_noise_and_units():
    columns = {"tone": 1e-6 * (np.sin(T / 3) + 0.1 * noise(1000)), "walk": 1e9 + noise(1000, seed=2).cumsum()}
    model = fitted(pd.DataFrame(columns | {"flat": 0.1}, pd.date_range("2030", periods=1000, freq="15min")))
    table, forecast = model.poles(channel="tone"), model.predict()
    assert table.unit.tolist() == ["minutes"]
    np.testing.assert_allclose(table.loc[0, ["period", "amplitude"]].tolist(), [90 * np.pi, 1e-6], rtol=0.02)
    np.testing.assert_allclose(forecast.tone, 1e-6 * np.sin(np.arange(1000, 1024) / 3), atol=5e-8)
    np.testing.assert_allclose(forecast.walk, columns["walk"][-1], atol=0.01, rtol=0)
    assert (forecast.flat == 0.1).all()
    with pytest.raises(ValueError, match="no channel 'pitch'"):
        model.poles(channel="pitch")


def test_intervals_hold_far_ahead_where_the_poles_error_counts():
    inside, truth = [], np.cos(0.4 * np.arange(3100))
    for errors in 0.3 * noise(40, 3100):
        lower, upper = fitted((truth + errors)[:100]).predict_interval(horizon=3000, level=0.8)
        inside.append((lower <= (truth + errors)[100:]) & ((truth + errors)[100:] <= upper))
    assert (
        0.72 < np.mean(np.array(inside)[:, :50]) < 0.88 and 0.7 < np.mean(np.array(inside)[:, 1000:]) < 0.92
    )


def test_fista_brings_in_many_modes_a_round_and_leaves_aliases_out(monkeypatch):
    angles = np.array([0.3, 0.75, 1.1, 1.7, 2.3, 2.9])
    signal = np.where(T % 7 < 2, np.nan, np.cos(angles[:, None] * T).sum(axis=0) + 0.1 * noise(1000))
    rounds = list(pole_search.search(readings_of([signal[None]]), 20))
    assert len(rounds) == 2
    np.testing.assert_allclose(np.sort(pole_search.propose(rounds[0])[0].angle), angles, atol=3e-3)
    monkeypatch.setattr(pole_search, "fista", lambda atoms, signals, *_, **__: 0 * atoms.T @ signals)
    assert len(list(pole_search.search(readings_of([signal[None]]), 20))) > 6


def test_fista_leaves_out_the_modes_that_a_history_lacks(monkeypatch):
    angles = np.linspace(0.2, 2.9, 12)
    model = fitted(np.cos(angles[:, None] * T).sum(axis=0) + 0.1 * noise(1000), horizon=60)
    truth = np.cos(angles[3] * T[:100])
    past = truth[:40] + 0.1 * noise(30, 1, 40)
    sparse = np.square(model.predict(past) - truth[40:]).mean()
    monkeypatch.setattr(pole_forecaster, "lasso", lambda gram, pull, penalty: np.ones_like(pull))
    assert sparse < 0.7 * np.square(model.predict(past) - truth[40:]).mean()


def test_reconstruction_drops_the_noise_and_fills_the_gaps():
    history = pd.Series(recording(), pd.date_range("2030", periods=1000, freq="2ms"), name="beam")
    model = fitted(history)
    rebuilt, parts = model.reconstruct(history), model.decompose()
    assert rebuilt.index.equals(history.index) and np.std(rebuilt.beam - ring()) < 0.01
    pd.testing.assert_frame_equal(model.reconstruct(), rebuilt)
    np.testing.assert_allclose(parts.drop(columns="observed").sum(axis=1, skipna=False), history, atol=1e-9)
    assert parts[[0, 1, 2]].var().is_monotonic_decreasing
    shorter = model.reconstruct([history[:300], history[100:700]])
    assert [len(frame) for frame in shorter] == [300, 600]


def test_a_level_that_wanders_is_kept_in_the_reconstruction():
    level = 0.2 * noise(1000).cumsum()
    model = fitted(level + np.sin(T / 2) + noise(1000, seed=1))
    assert model.learned_.noises[0, 0] == FOREVER
    assert np.std(model.reconstruct() - level - np.sin(T / 2)) < 0.4


@pytest.mark.parametrize("history", [[1.0, 2], np.ones(50), T[:7] ** 2, np.r_[np.full(50, np.nan), 1, 2, 4]])
def test_tiny_and_flat_histories_get_a_finite_forecast(history):
    model = fitted(np.array(history, dtype=float))
    assert np.isfinite([model.predict(horizon=5000), *model.predict_interval(horizon=5000)]).all()


def test_a_large_ragged_collection_is_sampled():
    X = [
        np.cos(0.5 * T[: 20 + case] + case)[None] + 0.1 * noise(1, 20 + case, seed=case) for case in range(80)
    ]
    model = fitted([*X, np.ones((1, 2))], horizon=5)
    np.testing.assert_allclose(model.poles()[["angle", "amplitude"]], [[0.5, 1]], rtol=0.02)
    np.testing.assert_allclose(model.predict()[79, 0], np.cos(0.5 * T[99:104] + 79), atol=0.1)


def test_the_limit_on_modes_holds():
    assert fitted(recording(), most_poles=1).poles(step=1 / 500).frequency.round().tolist() in ([12], [37])


def test_known_inputs_are_taken_out_and_put_back():
    days = pd.date_range("2030", periods=430)
    offer, season = np.random.default_rng(0).random(430) < 0.15, 20 + 3 * np.sin(T[:430] / 5)
    clean = season * (1 + offer)
    sales = pd.DataFrame({"sold": clean + 0.3 * noise(430), "offer": 1.0 * offer}, days)
    model = fitted(sales[:400], horizon=30, known=["offer"])
    assert model.poles().period[0] == pytest.approx(10 * np.pi, rel=0.01)
    assert np.abs(model.predict(future=sales[["offer"]]).sold - clean[400:]).mean() < 1
    assert np.abs(model.reconstruct().sold - clean[:400]).mean() < 1


def test_a_tide_ignores_the_clock_change():
    hours = pd.date_range("2030-02-20", periods=1000, freq="h", tz="Europe/Amsterdam")
    level = pd.Series(np.cos(2 * np.pi * T / 12.42) + 0.05 * noise(1000), hours)
    model = fitted(level[:900], horizon=100)
    for forecast in (model.predict(), model.predict(level[:900]), model.predict(level[:970], 30)):
        assert (forecast.squeeze() - level).abs().max() < 0.2


def test_a_jump_at_the_end_is_not_taken_for_explosive_growth():
    for series in noise(10, 60):
        series[-3:] += [2, 4, 7]
        assert np.abs(fitted(series).predict()).max() < 15


def test_compare_ranks_it_first_on_a_sum_of_waves():
    history = np.cos(T[:600] / 2) + np.cos(T[:600] / 2.3) + 0.3 * noise(600)
    errors = compare(PoleForecaster(horizon=48, verbose=False), history, seeds=1, stride=10).table["MSE"]
    assert errors.idxmin() == "PoleForecaster" and "ridge" in errors


def test_a_new_history_may_go_below_zero_if_any_training_history_did():
    X = np.cos(0.2 * T[:100] + np.arange(4)[:, None, None]) + 0.01 * noise(4, 1, 100)
    X[1:] += 2
    assert fitted(X).predict(np.cos(0.2 * T[None, :14] - 1.3)).min() < -0.9


def test_a_saved_model_has_the_same_poles(tmp_path):
    model = fitted(recording())
    model.save(tmp_path)
    pd.testing.assert_frame_equal(load(tmp_path).poles(), model.poles())
    with pytest.raises(NotFittedError):
        PoleForecaster().poles()


def test_the_plots_show_each_mode_and_survive_having_none():
    model, empty = fitted(recording()), fitted(noise(100))
    axes = plot_modes(model, most=2, last=300)
    np.testing.assert_allclose(axes[1].lines[0].get_ydata(), model.decompose()[0][-300:])
    assert [ax.get_ylabel()[:11] for ax in axes[1:]] == ["period 41.6", "period 13.5", "the rest"]
    assert len(plot_modes(empty)) == 2
    assert not len(plot_periods(empty.poles()).collections[1].get_offsets())
    assert not len(plot_poles(empty.poles()).collections[0].get_offsets())
    plt.close("all")
