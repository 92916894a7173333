"""`explain` finds what was planted, and `class_weight` buys recall."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from contract import classifiers, fitted, for_each, make
from quick_models import waves
from sklearn.metrics import recall_score
from tiny_models import tiny_llm

from tsllm_nb import load
from tsllm_nb.core.explanation import MOST_CHANNELS

explainers = for_each("Classifier", "Regressor")


def trained(name, X, y, **changes):
    sizes = (
        {"encoder__filters": 512, "llm": tiny_llm(width=256)}
        if "TEST" in name
        else {"training__steps": 120, "autoencoder__width": 32, "head__width": 32}
    )
    return make(name, **sizes, **changes).fit(X, y)


def bursts(cases, seed):
    """Every second case has a burst of 12 steps somewhere in its middle channel."""
    random = np.random.default_rng(seed)
    X, y, starts = random.normal(0, 0.3, (cases, 3, 96)), np.arange(cases) % 2, random.integers(4, 80, cases)
    for case in np.flatnonzero(y):
        X[case, 1, starts[case] : starts[case] + 12] += 3 * np.sin(1.3 * np.arange(12))
    return X, y, starts


@explainers
def test_a_planted_burst_is_found(name):
    model, (X, y, starts) = trained(name, *bursts(80, seed=0)[:2]), bursts(10, seed=1)
    for x, start in zip(X[y == 1], starts[y == 1], strict=True):
        explanation = model.explain(x)
        best = explanation.spans.iloc[0]
        assert best["channel"] == explanation.channels.index[0] == 1 and best["effect"] > 0
        assert min(best["stop"], start + 12) - max(best["start"], start) >= 6
        assert best["stop"] - best["start"] <= 24


@classifiers
def test_the_other_class_of_two_has_the_opposite_effects(name):
    model, x = fitted(name), waves(name)[0][0]
    slow, fast = (model.explain(x, label=label).channels for label in ("slow", "Fast"))
    assert slow.abs().max() > 0
    np.testing.assert_allclose(slow, -fast, atol=1e-6)
    with pytest.raises(ValueError, match="not among the model's classes"):
        model.explain(x, label="quick")


@explainers
@pytest.mark.parametrize("length", [1, 3, 50])
def test_short_series_gaps_and_flat_channels_are_explained(name, length):
    X, y = waves(name)
    X[:, 2] = 7
    x = waves(name, length=length)[0][0]
    x[0, ::2] = np.nan
    explanation = make(name).fit(X, y).explain(x)
    assert np.isfinite(explanation.spans["effect"]).all() and abs(explanation.channels[2]) < 1e-4
    assert explanation.spans["stop"].max() == length


def test_only_the_strongest_channels_are_searched_and_the_plot_keeps_text():
    X, y = waves("Classifier", channels=MOST_CHANNELS + 4)
    explanation = make("TESTClassifier").fit(X, np.char.add(y, r" $\oops$")).explain(X[0])
    assert set(explanation.spans["channel"]) == set(explanation.channels.index[:MOST_CHANNELS])
    axes = explanation.plot(channels=2)
    axes[0].figure.canvas.draw()
    assert len(axes) == 2 and r"$\oops$" in axes[0].get_title()
    plt.close("all")


def rare(cases, seed):
    y = np.arange(cases) % 20 == 0
    return np.random.default_rng(seed).normal(size=(cases, 60)) + 0.6 * np.sin(np.arange(60) / 3) * y[
        :, None
    ], y


@classifiers
def test_class_weight_buys_recall_of_a_rare_class(name):
    X_test, y_test = rare(2000, seed=1)
    plain, balanced = (
        trained(name, *rare(300, seed=0), class_weight=weight) for weight in (None, "balanced")
    )
    assert recall_score(y_test, balanced.predict(X_test)) > recall_score(y_test, plain.predict(X_test)) + 0.1


@classifiers
def test_weights_are_given_by_label_and_are_saved(name, tmp_path):
    X, y = (part[:11] for part in waves(name))
    by_hand, balanced = (make(name, class_weight=w).fit(X, y) for w in ({"slow": 5, "Fast": 6}, "balanced"))
    np.testing.assert_allclose(by_hand.predict_proba(X), balanced.predict_proba(X), atol=0.01)
    by_hand.save(tmp_path)
    assert load(tmp_path, getattr(by_hand, "llm", None)).class_weight == {"slow": 5, "Fast": 6}


@pytest.mark.parametrize(
    ("weight", "message"),
    [({"quick": 2}, "not among y's classes"), ({"slow": 0}, "positive"), ("even", "must be None")],
)
def test_bad_class_weights_are_explained(weight, message):
    with pytest.raises(ValueError, match=message):
        make("DYANClassifier", class_weight=weight).fit(*waves("Classifier"))
