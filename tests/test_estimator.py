"""The base class and the loop: parameters, failures, interrupts and checkpoints."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from toy_estimator import Toy, toy, toy_data

from tsllm_nb.core import training
from tsllm_nb.core.devices import Processes
from tsllm_nb.core.training import Step, Trainer

X, y = toy_data()


def press_stop():
    signal.raise_signal(signal.SIGINT)


def raise_interrupt():
    raise KeyboardInterrupt


def press_stop_twice():
    press_stop()
    press_stop()


def crash():
    raise MemoryError


@pytest.fixture(autouse=True)
def interruptible():
    """A test run that was started in the background ignores SIGINT."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


def fit_until(model, place, action, error=KeyboardInterrupt, **options):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(error):
        patch.setattr(Toy, "on_step", lambda _, *now: now == place and action())
        model.fit(X, y, **options)
    return model


def test_settings_lie_in_three_layers():
    assert toy(first={"learning_rate": 0.1}).resolved_settings().first.steps == 6
    settings = toy(preset="paper", first={"steps": np.int64(2)}, noisy=np.False_).resolved_settings()
    assert (settings.first.steps, settings.first.learning_rate, settings.noisy) == (2, 0.5, False)


def test_set_params_reaches_groups_without_changing_the_users_dictionary():
    group = {"steps": 2}
    model = toy(first=group)
    assert model.set_params(**model.get_params()).first is group
    model.set_params(first__learning_rate=0.3, second__steps=1, second={"learning_rate": 0.2})
    assert group == {"steps": 2}
    assert (model.first, model.second) == (
        {"steps": 2, "learning_rate": 0.3},
        {"steps": 1, "learning_rate": 0.2},
    )
    assert model.get_params()["first__steps"] == 2
    assert model.set_params(first__steps=None).resolved_settings().first.steps == 6


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (
            {"first": {"stpes": 1}},
            "no setting first.stpes. Did you mean 'steps'. Choose from steps, learning_rate",
        ),
        ({"first": {"steps": -1}}, "first.steps=-1"),
        ({"first": {"learning_rate": np.nan}}, "first.learning_rate=nan"),
        ({"first": 5}, "first=5.*dictionary"),
        ({"first__step": 1}, "Did you mean 'first__steps'"),
        ({"nosy": True}, "Did you mean 'noisy'"),
        ({"preset": "Paper"}, "Did you mean 'paper'"),
        *(({"device": name}, "device=.*cannot be used") for name in ("gpu", "cuda:99", "meta", None, 1.5)),
        *(({"random_state": seed}, "random_state=") for seed in (-1, 1.5, "0", 2**32)),
    ],
)
def test_bad_parameters_are_explained(parameters, message):
    with pytest.raises(ValueError, match=message):
        toy().set_params(**parameters).fit(X, y)


def test_seeds():
    def fitted(random_state):
        return toy(random_state=random_state).fit(X, y)

    unseeded = fitted(None)
    assert not unseeded.history_.equals(fitted(None).history_)
    assert unseeded.history_.equals(fitted(np.int64(unseeded.seed_)).history_)
    assert fitted(np.random.RandomState(1)).seed_ == fitted(np.random.RandomState(1)).seed_


def test_a_refit_leaves_nothing_stale():
    model = toy().fit(X, y)
    model.left_over_ = 1
    assert not hasattr(model.fit(X[:, :1], y), "left_over_") and model.channels_ == 1


def test_fit_works_outside_the_main_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(toy().fit, X, y).result().history_.equals(toy().fit(X, y).history_)


def test_a_fill_value_is_not_predicted_from():
    wild = X.copy()
    wild[3, 1, 4] = 9.97e36
    with pytest.raises(ValueError, match=r"case 3, channel 1, time step 4.*write NaN"):
        toy().fit(X, y).predict(wild)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda w: w.sum() * np.nan, "loss 'term' became NaN"),
        (lambda w: (w - w).sum().sqrt(), "gradient became NaN"),
    ],
)
def test_nan_stops_training_before_it_reaches_the_weights(loss, message):
    line = torch.nn.Linear(1, 1)
    with pytest.raises(FloatingPointError, match=f"{message} at step 0 of tuning.*learning rate"):
        Trainer().run("tuning", line, lambda _: {"term": loss(line.weight)}, steps=3, learning_rate=0.1)
    assert line.weight.isfinite()


def test_the_best_validated_state_is_kept():
    model = toy().fit(X, y)
    scores = model.history_.query("stage == 'second' and term == 'validation'").value
    assert float(torch.sin(1000 * model._logits(model._scaled(X)).sum())) == scores.min()


@pytest.mark.parametrize(("population", "size", "count"), [(100, 8, 2), (7, 32, 3), (1, 4, 2), (10**9, 6, 4)])
def test_shares_are_equal_and_cover_the_batch(population, size, count):
    def share(*place):
        return Step(0, torch.Generator().manual_seed(1), Processes(*place)).sample(population, size).tolist()

    shares = [share(rank, count) for rank in range(count)]
    assert len({len(part) for part in shares}) == 1
    assert set().union(*shares) == set(share()) and len(set(share())) == min(size, population)


@pytest.mark.parametrize(("action", "last_step"), [(press_stop, 4), (raise_interrupt, 3)])
def test_an_interrupt_keeps_the_progress_and_skips_later_stages(action, last_step):
    model = fit_until(toy(), ("first", 4), action)
    assert model.interrupted_ and set(model.history_.stage) == {"first"}
    assert model.history_.step.max() == last_step
    assert not model.network_.training and np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize(
    ("place", "action", "error"),
    [
        (("first", 0), press_stop, KeyboardInterrupt),
        (("second", 2), press_stop_twice, KeyboardInterrupt),
        (("second", 2), crash, MemoryError),
    ],
)
def test_an_abandoned_fit_changes_nothing(place, action, error):
    with pytest.raises(NotFittedError):
        fit_until(toy(), place, action, error).predict(X)
    model = toy().fit(X, y)
    before = model.predict_proba(X)
    fit_until(model.set_params(random_state=1), place, action, error)
    np.testing.assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize(
    ("place", "action", "seconds", "steps_left"),
    [
        (("first", 2), press_stop, 1e9, 3 + 8),
        (("first", 5), press_stop, 1e9, 8),
        (("second", 4), press_stop, 1e9, 3),
        (("second", 4), raise_interrupt, 1e9, 8),
        (("second", 4), crash, 0, 4),
    ],
)
def test_a_resumed_fit_equals_an_unbroken_one(place, action, seconds, steps_left, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "SECONDS_BETWEEN_WRITES", seconds)
    fit_until(toy(random_state=None), place, action, (KeyboardInterrupt, MemoryError), checkpoint=tmp_path)
    steps = []
    monkeypatch.setattr(Toy, "on_step", lambda _, *now: steps.append(now))
    resumed = toy(random_state=None).fit(X, y, checkpoint=tmp_path)
    assert len(steps) == steps_left and not resumed.interrupted_
    unbroken = toy(random_state=resumed.seed_).fit(X, y)
    assert resumed.history_.equals(unbroken.history_)
    np.testing.assert_array_equal(resumed.predict_proba(X), unbroken.predict_proba(X))


def test_a_checkpoint_of_another_fit_is_refused_and_kept(tmp_path):
    model = toy().fit(X, y, checkpoint=tmp_path)
    before = (tmp_path / "checkpoint.json").read_bytes()
    for changes, data, what in [
        ({}, (X + 1e-9, y), "data"),
        ({}, (X, y[::-1]), "data"),
        ({"second__steps": 9}, (X, y), "settings"),
        ({"random_state": 1}, (X, y), "settings"),
    ]:
        with pytest.raises(ValueError, match=f"differs in its {what}"):
            clone(model).set_params(**changes).fit(*data, checkpoint=tmp_path)
    assert (tmp_path / "checkpoint.json").read_bytes() == before
    again = toy(verbose=True).fit(X.copy(), y, checkpoint=tmp_path)
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_score_matches_numbers_with_the_same_labels_as_text():
    X, y = toy_data()
    numbers = (y == "high") + 1
    on_numbers, on_text = toy().fit(X, numbers), toy().fit(X, numbers.astype(str))
    expected = np.mean(on_numbers.predict(X) == numbers)
    assert on_text.score(X, numbers) == on_numbers.score(X, numbers.astype(str)) == expected > 0.5


@pytest.mark.parametrize("dtype", ["category", "string"])
def test_pandas_arrays_of_labels_can_be_checkpointed(dtype, tmp_path):
    X, y = toy_data()
    assert toy().fit(X, pd.array(y, dtype), checkpoint=tmp_path).classes_.tolist() == ["high", "low"]


def test_a_device_without_float64_is_refused_before_training(monkeypatch):
    zeros = torch.zeros

    def without_float64(*shape, dtype=None, **options):
        if dtype is torch.float64:
            raise TypeError("this device doesn't support float64")
        return zeros(*shape, dtype=dtype, **options)

    monkeypatch.setattr(torch, "zeros", without_float64)
    with pytest.raises(ValueError, match=r"cannot be used here.*float64"):
        toy().fit(*toy_data())
