"""What is particular to TEST's forecaster and regressor."""

import numpy as np
import pandas as pd
import pytest
import torch
from quick_models import quick, waves
from sklearn.base import BaseEstimator
from tiny_models import tiny_llm

from tsllm_nb.align.regressor import FusedRegressor
from tsllm_nb.baselines import SmoothingForecaster

LLM = tiny_llm()
SAW = np.cumsum(0.1 + 0.04 * np.sin(np.arange(900) / 25)) % 1  # its resets are not linear in its past
HISTORY = pd.DataFrame({"saw": SAW, "wave": np.sin(np.arange(900) / 3)})


def forecaster(llm=LLM, **changes):
    return quick("TESTForecaster", llm, **changes)


def test_the_language_model_path_corrects_what_is_not_linear():
    model = forecaster(prompt__steps=80, prompt__decoder_learning_rate=5e-3).fit(SAW[:700])
    first = SmoothingForecaster(context=16, horizon=4).fit(SAW[:700])
    assert model.backtest(SAW).mse < 0.9 * first.backtest(SAW).mse


def test_untuned_it_is_the_smoothing_forecaster():
    first = SmoothingForecaster(context=16, horizon=4).fit(HISTORY)
    pd.testing.assert_frame_equal(forecaster(prompt__steps=0).fit(HISTORY).predict(), first.predict())


def test_tuning_changes_the_prompt_and_the_decoder_and_not_the_encoder():
    before, after = (forecaster(prompt__steps=n).fit(HISTORY).network_.state_dict() for n in (0, 3))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert {"reader.prompt", "embedding.decoder.first.weight", "extend"} <= changed
    assert not any(name.startswith(("embedding.encoder", "first")) for name in changed)


def test_without_the_linear_path_only_the_level_goes_round_the_language_model(monkeypatch):
    model = forecaster(linear=False).fit(SAW)
    monkeypatch.setattr(LLM, "states", lambda tokens, *_: torch.ones(len(tokens), 1, *tokens.shape[1:]))
    forecasts = [model.predict(past) for past in (SAW[:16], SAW[:16][::-1])]  # same mean and deviation
    np.testing.assert_allclose(*forecasts, atol=1e-5)


@pytest.mark.parametrize("mix", [False, True])
def test_channels_meet_only_when_mixed(mix):
    model = forecaster(mix_channels=mix).fit(HISTORY)
    model.network_.trust.fill_(1)  # three steps earn none
    moved = model.predict(HISTORY.assign(wave=-HISTORY["wave"]))["saw"] - model.predict()["saw"]
    assert (moved.abs().max() > 1e-6) == mix


def test_a_forecast_follows_the_level_and_scale_of_its_window():
    model = forecaster().fit(HISTORY)
    np.testing.assert_allclose(model.predict(30 * HISTORY + 7), 30 * model.predict() + 7, atol=1e-2)


@pytest.mark.parametrize("changes", [{"prompt__start": "hard"}, {"layers": (1, 3)}, {"tokens": (4, 1)}])
def test_other_prompts_layers_and_tokens(changes):
    forecast = forecaster(**changes).fit(HISTORY[:300]).predict()
    np.testing.assert_allclose(forecast["wave"], HISTORY["wave"][300:304], atol=0.2)


def test_an_embedder_has_one_channel_or_all():
    def embedder(channels):
        return quick("TESTEmbedder", LLM).fit(waves("", channels=channels)[0])

    for channels in (1, 2):
        assert forecaster(embedder=embedder(channels)).fit(HISTORY).network_.channels == channels
    with pytest.raises(ValueError, match="fitted on 3 channels, and this history has 2"):
        forecaster(embedder=embedder(3)).fit(HISTORY)


def test_nearest_words_are_given_for_each_channel():
    words = forecaster().fit(HISTORY).nearest_words()
    assert list(words.index.unique("channel")) == ["saw", "wave"]
    assert list(words.loc["wave", "start"]) == list(range(0, 16, 8))


def test_the_regressor_keeps_a_small_signal_on_a_large_offset():
    X, speed = waves("Regressor", cases=24)
    model = quick("TESTRegressor", LLM).fit(X[:16], 1e9 + speed[:16])
    np.testing.assert_allclose(model.predict(X[16:]) - 1e9, speed[16:], atol=0.25)


def test_a_constant_target_is_predicted_as_it_is():
    X, _ = waves("Regressor")
    np.testing.assert_allclose(quick("TESTRegressor", LLM).fit(X, np.full(len(X), 4.5)).predict(X), 4.5)


def fused_sets():
    (wide, speed), (narrow, _) = waves("Regressor"), waves("Regressor", channels=1, length=20)
    return {"wide": (wide, speed), "narrow": (1e4 * narrow, 1e6 * speed)}


def test_fused_sets_are_scaled_apart_and_absent_channels_are_gaps():
    class Recorder(BaseEstimator):
        def fit(self, X, y):
            self.X_, self.y_ = X, y
            return self

    seen = FusedRegressor(Recorder()).fit(fused_sets()).regressor_
    wide, narrow = np.stack(seen.X_[:12]), np.stack(seen.X_[12:])
    assert np.isfinite(wide).all() and np.isnan(narrow[:, 1:]).all()
    np.testing.assert_allclose([wide.std(), narrow[:, 0].std(), *seen.y_.reshape(2, 12).std(axis=1)], 1, 1e-5)


def test_a_fused_model_answers_in_the_units_of_each_set():
    sets = fused_sets()
    model = FusedRegressor(quick("TESTRegressor", LLM)).fit(sets)
    for name, (X, y) in sets.items():
        np.testing.assert_allclose(model.predict(name, X), y, atol=y.std() / 2)
    with pytest.raises(ValueError, match="no data set 'other'"):
        model.predict("other", sets["wide"][0])
    with pytest.raises(ValueError, match="channel"):
        model.predict("narrow", sets["wide"][0])
