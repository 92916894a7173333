"""What the contract's tests share: the estimators to run on, and quick fits of them."""

from functools import cache

import numpy as np
import pytest
from quick_models import QUICK, SOLVED, outputs, quick, waves
from tiny_models import tiny_llm

from tsllm_nb.core import training


def for_each(*words):
    return pytest.mark.parametrize(
        "name", [name for name in QUICK | SOLVED if any(word in name for word in words)]
    )


every, aligned, forecasters = for_each(""), for_each("TEST"), for_each("Forecaster")
classifiers, on_cases = for_each("Classifier"), for_each("Classifier", "Regressor", "Embedder")
prompted = for_each("TESTClassifier", "TESTRegressor", "TESTForecaster")
trained = for_each("TEST", "DYAN")
shared_llm = cache(tiny_llm)


def make(name, **changes):
    return quick(name, changes.pop("llm", shared_llm()), **changes)


@cache
def fitted(name):
    """Shared between tests, which must not change it."""
    return make(name).fit(*waves(name))


def steps_of(name):
    return "pretraining__steps" if "TEST" in name else "training__steps"


def assert_close(actual, expected):
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def assert_same_model(model, other, name):
    X, _ = waves(name)
    assert np.isfinite(outputs(model, X)).all()
    np.testing.assert_array_equal(outputs(model, X), outputs(other, X))


def before_each_step(monkeypatch, action):
    step = training.take_step
    monkeypatch.setattr(training, "take_step", lambda *given: action(given[-1]) or step(*given))
