"""What is particular to the two DYAN estimators. The common contract has its own tests."""

from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.exceptions import NotFittedError

from tsllm_nb import DYANClassifier, DYANForecaster, carleman, lorenz
from tsllm_nb.core.checks import check_cases
from tsllm_nb.core.estimator import sample_by_class
from tsllm_nb.data.series import Scaler
from tsllm_nb.dyan.classifier import Strengths, augment, draw_batch
from tsllm_nb.plots.poles import plot_periods, plot_poles

SMALL = {"autoencoder": {"width": 16, "depth": 1}, "random_state": 0, "verbose": False}
FEW = {"steps": 3, "batch_size": 4}


def forecaster(**changes):
    return DYANForecaster(**SMALL | {"context": 16, "horizon": 72, "training": FEW} | changes)


def classifier(**changes):
    return DYANClassifier(**SMALL | {"head": {"width": 16}, "pretraining": FEW, "training": FEW} | changes)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.fixture(scope="module")
def trajectories():
    return lorenz(40, seed=0)


def plant_of(error, walk, start):
    """A daily cycle on a trend, a random walk near 1e5 and a constant."""
    hours = np.arange(len(walk))
    temperature = 1e-3 * (0.02 * hours + 2 * np.sin(2 * np.pi * hours / 24) + 0.2 * error)
    columns = {"temp": temperature, "rpm": 1e5 + walk.cumsum(), "mode": 3.0}
    return pd.DataFrame(columns, pd.date_range(start, periods=len(walk), freq="h"))


@pytest.fixture(scope="module")
def plant():
    return plant_of(*noise(2, 400), "2024-01-01")


@pytest.fixture(scope="module")
def plant_model(plant):
    return DYANForecaster(context=48, horizon=12, training={"steps": 40}, random_state=0, verbose=False).fit(
        plant[:300]
    )


def test_lorenz_is_learned(trajectories):
    training = {"steps": 150, "batch_size": 32, "learning_rate": 0.01}
    model = forecaster(autoencoder={"width": 32, "depth": 2}, training=training).fit(trajectories)
    test = lorenz(50, 1)
    past, future = test[..., -88:-72], test[..., -72:]
    assert np.square(model.predict(past) - future).mean() < np.square(past[..., -1:] - future).mean() / 10
    assert np.square(model.reconstruct(past) - past).mean() < past.var(axis=(0, 2)).mean() / 10


def test_recurring_systems_are_framed_as_states(trajectories):
    assert forecaster().fit(trajectories).framing_ == "state"
    assert forecaster(horizon=534).fit(carleman(100, seed=0)).framing_ == "state"


@pytest.mark.parametrize("horizon", [4, 72])
@pytest.mark.parametrize(
    "history", [noise(2, 600), noise(2, 600).cumsum(axis=1), np.arange(600.0), np.ones(600)]
)
def test_noise_walks_and_trends_are_framed_as_drift(history, horizon):
    assert forecaster(horizon=horizon).fit(history).framing_ == "drift"


def test_drifting_data_are_forecast_in_their_own_units(plant, plant_model):
    errors = plant_model.backtest(plant).by_channel.mse
    persistence = np.mean([plant.diff(lead)[300:].pow(2).mean() for lead in range(1, 13)], axis=0)
    assert errors["temp"] < persistence[0] / 5
    assert errors["mode"] == 0
    # A hundred rows of a walk hold about eight trials, too few to compare two forecasts by.
    later = plant_of(*np.random.default_rng(1).normal(size=(2, 4000)), "2025-01-01")
    last_value = np.mean([later["rpm"].diff(lead).pow(2).mean() for lead in range(1, 13)])
    assert plant_model.backtest(later, stride=4).by_channel.mse["rpm"] < 1.2 * last_value


def test_a_cycle_goes_on_past_the_trained_horizon(plant, plant_model):
    errors = plant_model.predict(horizon=48).temp - plant.temp[300:348]
    assert errors.pow(2).mean() < plant.temp[300:348].var() / 5


def test_a_drift_forecast_follows_level_and_scale(plant, plant_model):
    pd.testing.assert_frame_equal(plant_model.predict(3 * plant), 3 * plant_model.predict(plant), rtol=1e-2)


def test_poles_show_the_daily_cycle_in_hours(plant_model):
    table = plant_model.poles()
    assert set(table.unit) == {"hours"} and table.energy_share.sum() == pytest.approx(1)
    assert (table.radius <= 1).all() and table.period.between(22, 26).any()
    assert plot_periods(table).get_xlabel() == "period (hours)"
    dots = plot_poles(table).collections[0].get_offsets()
    np.testing.assert_allclose(np.hypot(*dots.T), table.radius[table.energy_share > 0])
    plt.close("all")


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"dynamics": "linear"},
        {"preset": "paper"},
        {"framing": "drift"},
        {"extension": "atoms"},
        {"extension": "atoms", "dynamics": "linear"},
        {"autoencoder": {"heads": 0}},
    ],
)
def test_a_long_forecast_is_finite_and_begins_with_the_short_one(trajectories, changes):
    model, past = forecaster(**changes).fit(trajectories), trajectories[:2, :, :16]
    far = model.predict(past, horizon=5000 if model.settings_.extension == "atoms" else 500)
    assert np.isfinite(far).all()
    for horizon in (1, 72):
        np.testing.assert_allclose(far[..., :horizon], model.predict(past, horizon=horizon), atol=1e-3)


SHAPES = [(1, 1, 1), (2, 4, 1), (1000, 8, 4)]


@pytest.mark.parametrize(
    ("channels", "context", "horizon", "framing"),
    [(*shape, framing) for shape in SHAPES for framing in ("auto", "state")] + [(1, 20_000, 10, "auto")],
)
def test_forecasts_at_extreme_shapes(channels, context, horizon, framing):
    history = noise(channels, context + horizon + 3)
    history[0, 1] = np.nan
    forecast = forecaster(context=context, horizon=horizon, framing=framing).fit(history).predict()
    assert forecast.shape == (channels, horizon) and np.isfinite(forecast).all()


def waves(cases, seed):
    """Slow or fast waves of unequal length, with a gap in each."""
    generator, labels = np.random.default_rng(seed), ["slow", "fast"] * (cases // 2)
    series = []
    for label in labels:
        time = np.arange(generator.integers(25, 60)) + generator.uniform(0, 50)
        wave = np.sin({"slow": 0.2, "fast": 0.9}[label] * time) + generator.normal(0, 0.2, len(time))
        wave[5] = np.nan
        series.append(wave[None])
    return series, labels


@pytest.mark.parametrize("dynamics", ["dyan", "linear", "none"])
def test_classes_are_learned(dynamics):
    model = classifier(
        dynamics=dynamics, pretraining={"steps": 15}, training={"steps": 80, "learning_rate": 0.01}
    )
    assert model.fit(*waves(24, seed=0)).score(*waves(40, seed=1)) >= 0.9


@pytest.mark.parametrize(
    "changes",
    [{}, {"dynamics": "linear", "head": {"forecast_rows": 3}}, {"dynamics": "none"}, {"preset": "paper"}],
)
def test_a_class_of_one_and_cases_that_stand_alone(changes):
    X = [noise(2, length) + length / 50 for length in (7, 29, 100, 100, 1, 5, 30)]
    model = classifier(**changes).fit(X, list("aaaaabc"))
    X.append(noise(2, 300))
    alone = np.concatenate([model.predict_proba([case]) for case in X])
    np.testing.assert_allclose(model.predict_proba(X), alone, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 5), (1, 20_000), (1000, 12)])
def test_classification_at_extreme_shapes(shape):
    X = noise(4, *shape)
    assert np.isfinite(classifier().fit(X, [0, 1, 0, 1]).predict_proba(X)).all()


def test_the_heads_training_leaves_the_autoencoder_frozen():
    short, long = (classifier(training={"steps": steps}).fit(*waves(6, 0)).network_ for steps in (1, 4))
    torch.testing.assert_close(short.autoencoder.state_dict(), long.autoencoder.state_dict(), atol=0, rtol=0)
    assert not torch.equal(short.head.read.weight, long.head.read.weight)


def test_warping_keeps_order_and_padding():
    batch = check_cases([np.arange(1.0, length + 1)[None] for length in (1, 8, 40)]).batch()
    values, mask, _ = augment(batch, Strengths(), torch.Generator().manual_seed(0))
    assert torch.equal(mask, batch.mask) and torch.equal(values > 0, mask)
    assert (values[2].diff() >= 0).all() and not torch.allclose(values[2].double(), batch.values[2])


def test_every_class_keeps_a_training_case():
    labels = torch.tensor([0] * 10 + [1] + [2] * 2)
    assert labels[sample_by_class(labels, lambda n: n // 2, torch.Generator())].tolist() == [0] * 5 + [2]


def test_poles_need_a_fitted_dyan_model(trajectories):
    with pytest.raises(NotFittedError):
        classifier().poles()
    for control in (
        forecaster(dynamics="linear").fit(trajectories),
        classifier(dynamics="none").fit(*waves(4, 0)),
    ):
        with pytest.raises(ValueError, match="dynamics='dyan'"):
            control.poles()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dynamics": "none"}, "dynamics"),
        ({"autoencoder": {"width": 15}}, "multiple of heads"),
        ({"coding": {"poles": 0}}, "coding.poles"),
    ],
)
def test_bad_settings_are_named(trajectories, changes, message):
    with pytest.raises(ValueError, match=message):
        forecaster(**changes).fit(trajectories)


def test_one_very_long_case_does_not_pad_a_whole_batch():
    cases = Scaler(1)(check_cases([noise(1, 20)] * 31 + [noise(1, 100_000)]))
    step = SimpleNamespace(
        sample=lambda count, size: torch.arange(count).flip(0), generator=torch.Generator()
    )
    picks, batch = draw_batch(cases, step, 32, Strengths(), "cpu")
    assert len(picks) == len(batch.values) == 4
    assert len(draw_batch(cases[:31], step, 32, Strengths(), "cpu")[0]) == 31
