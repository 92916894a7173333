"""What every estimator promises, and the inputs that commonly break time-series tools."""

import copy
import pickle
import random
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch
from contract import (
    aligned,
    assert_close,
    assert_same_model,
    before_each_step,
    classifiers,
    every,
    fitted,
    forecasters,
    make,
    on_cases,
    prompted,
    shared_llm,
    steps_of,
    trained,
)
from quick_models import CONTEXT, HORIZON, outputs, waves
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from tiny_models import tiny_llm, tiny_model

from tsllm_nb import load
from tsllm_nb.core import training
from tsllm_nb.core.estimator import snapshot

pytestmark = pytest.mark.filterwarnings("error")  # normal use prints no warnings


# scikit-learn's conventions


@trained
def test_parameters_round_trip_and_clones_are_unfitted(name, tmp_path):
    model = fitted(name)
    twin = clone(model)
    assert twin.get_params() == model.get_params() == twin.set_params(**model.get_params()).get_params()
    assert getattr(twin, "llm", None) is getattr(model, "llm", None)
    assert twin.set_params(**{steps_of(name): 1}).get_params()[steps_of(name)] == 1
    assert model.get_params()[steps_of(name)] == 3
    assert (is_classifier(model), is_regressor(model)) == ("Classifier" in name, "Regressor" in name)
    assert name in repr(model) and name in model._repr_html_()
    for use in (lambda: outputs(twin, waves(name)[0]), lambda: twin.save(tmp_path)):
        with pytest.raises(NotFittedError):
            use()


@trained
def test_pipelines_and_searches(name):
    X, y = waves(name)
    pipeline = make_pipeline(FunctionTransformer(np.negative), make(name))
    scoring = (lambda model, X, y=None: model.transform(X).std()) if "Embedder" in name else None
    grid = {f"{name.lower()}__{steps_of(name)}": np.array([1, 2])}
    search = GridSearchCV(pipeline, grid, cv=2, scoring=scoring, refit=False, error_score="raise").fit(X, y)
    scores = cross_val_score(pipeline.set_params(**search.best_params_), X, y, cv=2, scoring=scoring)
    assert np.isfinite(scores).all() and scores.mean() == search.best_score_


@every
def test_pickle_and_deepcopy(name):
    assert_same_model(pickle.loads(pickle.dumps(fitted(name))), fitted(name), name)
    assert_same_model(copy.deepcopy(fitted(name)), fitted(name), name)


@every
def test_a_refit_forgets_the_earlier_fit(name):
    model = make(name).fit(*waves(name, cases=8, channels=1, length=50)).fit(*waves(name))
    assert vars(model).keys() == vars(fitted(name)).keys()
    assert_same_model(model, fitted(name), name)


@trained
def test_the_papers_preset_runs_and_saves(name, tmp_path):
    model = make(name, preset="paper").fit(*waves(name, cases=6))
    assert model.settings_ != fitted(name).settings_
    model.save(tmp_path)
    assert_same_model(load(tmp_path, shared_llm(), "cpu"), model, name)


# Seeds and side effects


def global_state():
    switches = torch.is_grad_enabled(), torch.get_num_threads(), torch.get_default_dtype()
    switches += torch.get_float32_matmul_precision(), torch.are_deterministic_algorithms_enabled()
    gpus = [state.tolist() for state in torch.cuda.get_rng_state_all()] if torch.cuda.is_available() else []
    legacy = pickle.dumps(np.random.get_state())  # noqa: NPY002
    return switches, torch.get_rng_state().tolist(), gpus, legacy, random.getstate()


@contextmanager
def other_precisions():
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu"):
            yield
    finally:
        torch.set_default_dtype(torch.float32)


@every
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, other_precisions])
def test_the_seed_alone_decides_and_nothing_else_changes(name, mode, tmp_path, capfd):
    X, y = waves(name)
    X.flags.writeable = False
    expected = outputs(fitted(name), X)
    torch.rand(1)
    with mode():
        before = global_state()
        model = make(name).fit(X, y)
        model.save(tmp_path)
        assert_close(outputs(load(tmp_path, shared_llm(), "cpu"), X), expected)
        assert global_state() == before
    assert capfd.readouterr() == ("", "")
    assert_same_model(model, fitted(name), name)


@trained
def test_another_seed_gives_another_model_which_keeps_no_view_of_its_input(name):
    X, y = waves(name)
    model = make(name, random_state=1).fit(X, y)
    assert not model.history_.equals(fitted(name).history_)
    before = pickle.dumps(snapshot(model)["fitted"])
    X[:] = 0
    assert pickle.dumps(snapshot(model)["fitted"]) == before


@trained
def test_progress_and_loss_curves(name, monkeypatch, capsys):
    bar = training.tqdm
    monkeypatch.setattr(training, "tqdm", lambda *given, **options: bar(*given, **options | {"delay": 0}))
    history = make(name, verbose=True).fit(*waves(name)).history_
    shown = capsys.readouterr().err
    assert list(history) == ["stage", "step", "term", "value"] and np.isfinite(history.value).all()
    assert len(history) and all(stage in shown for stage in history.stage.unique())


@aligned
def test_the_users_language_model_is_never_changed(name):
    theirs = tiny_model(head=True).train()
    before = copy.deepcopy(theirs.state_dict())
    model = make(name, llm=theirs).fit(*waves(name))
    torch.testing.assert_close(theirs.state_dict(), before, rtol=0, atol=0)
    assert theirs.training and all(p.requires_grad and p.grad is None for p in theirs.parameters())
    assert clone(model).llm is theirs and name in model._repr_html_()
    assert fitted(name).llm_ is shared_llm()
    torch.testing.assert_close(
        shared_llm().network.state_dict(), tiny_llm().network.state_dict(), rtol=0, atol=0
    )


@aligned
def test_no_language_model_is_a_real_choice(name, tmp_path):
    model = clone(make(name).set_params(llm=None)).fit(*waves(name))
    model.save(tmp_path)
    loaded = load(tmp_path, device="cpu")
    assert model.llm_ is loaded.llm is loaded.llm_ is None
    assert_same_model(loaded, model, name)


# Input


@every
def test_containers_and_number_types_agree(name):
    X, y = waves(name)
    whole = (100 * X).round()
    model = make(name).fit(whole.astype(np.int16), y)
    expected = outputs(make(name).fit(torch.tensor(whole, dtype=torch.float32), y), whole)
    for given in (whole, whole.astype(int), torch.tensor(whole), list(whole)):
        np.testing.assert_array_equal(outputs(model, given), expected)


@on_cases
def test_a_table_is_univariate_cases(name):
    X, y = waves(name, channels=1)
    model = make(name).fit(X[:, 0], y)
    np.testing.assert_array_equal(outputs(model, pd.DataFrame(X[:, 0])), outputs(model, X))


@every
def test_a_prediction_depends_on_its_own_series_alone(name):
    X, _ = waves(name, length=100)
    X[1, 0, 3:6] = np.nan
    cases = [X[0, :, :17], X[1, :, :29], X[2], 50 * X[3, :, :32]]  # shorter and longer than in training
    together = outputs(fitted(name), cases)
    assert_close(np.concatenate([outputs(fitted(name), [case]) for case in cases]), together)
    assert_close(outputs(fitted(name), cases[::-1] * 40)[-4:], together[::-1])


@on_cases
def test_unequal_lengths_and_padding(name):
    X, y = waves(name, length=130)
    cases = [case[:, : (7, 29, 100)[index % 3]] for index, case in enumerate(X)]
    padded = np.stack([np.pad(c, [(0, 0), (0, 130 - c.shape[1])], constant_values=np.nan) for c in cases])
    assert_close(outputs(make(name).fit(padded, y), padded), outputs(make(name).fit(cases, y), cases))


@every
def test_gaps_and_dead_channels(name):
    X, y = waves(name, channels=4)
    X[:, 0, 1::5], X[:, 1], X[:, 2], X[0, :, :3], X[1, 3] = np.nan, 7.0, np.nan, np.nan, np.nan
    model = make(name).fit(X, y)
    found = outputs(model, X)
    if "Forecaster" in name:  # a channel that has never had a value has no forecast
        np.testing.assert_array_equal(np.isnan(found).any(axis=2), np.isnan(X).all(axis=2))
        found = found[~np.isnan(X).all(axis=2)]
    assert np.isfinite(model.history_.value.astype(float)).all() and np.isfinite(found).all()


@every
def test_all_series_constant(name):
    X, y = waves(name)
    assert np.isfinite(outputs(make(name).fit(np.ones_like(X), y), X)).all()


@on_cases
def test_a_case_with_a_gap_and_trailing_nans(name):
    model = make(name).fit(*waves(name, channels=1))
    gappy = outputs(model, [[1, np.nan, 3, 4, np.nan, np.nan]])
    assert_close(outputs(model, [[1, np.nan, 3, 4]]), gappy)
    assert not np.array_equal(outputs(model, [[1, 3, 4]]), gappy)


@every
def test_units_make_no_difference(name):
    X, y = waves(name)
    scale, offset = np.array([[1e4], [1e-3], [1]]), np.array([[1e5], [1e-3], [0]])
    if "Forecaster" in name:  # values that are never negative are treated as amounts, so zero matters to them
        offset = -offset
    result = outputs(make(name).fit(X * scale + offset, y), X * scale + offset)
    in_plain_units = (result - offset) / scale if "Forecaster" in name else result
    np.testing.assert_allclose(in_plain_units, outputs(fitted(name), X), atol=2e-3)


@on_cases
@pytest.mark.parametrize("length", [1, 5, 20_000])
def test_very_short_and_very_long_series(name, length):
    X, y = waves(name, cases=4, channels=1, length=length)
    model = make(name, **{steps_of(name): 1}).fit(X, y)
    before = outputs(model, X[:1])
    assert np.isfinite(before).all()
    for end in (slice(None, length // 20 + 1), slice(-length // 20, None)):  # neither end is cut off
        changed = X[:1].copy()
        changed[..., end] += 3
        assert not np.array_equal(outputs(model, changed), before)


@on_cases
@pytest.mark.parametrize("cases", [2, 33])
def test_tiny_sets_and_odd_batches(name, cases):
    X, y = waves(name, cases=cases)
    result = outputs(make(name).fit(X, y), X[:1])
    assert len(result) == 1 and np.isfinite(result).all()


@classifiers
@pytest.mark.parametrize("labels", [["b", "<A>", "only once"], [10, -3, 7], [True, False, False]])
def test_labels_come_back_as_given(name, labels, tmp_path):
    X, _ = waves(name)
    y = [*labels[:2] * 5, labels[0], labels[2]]
    model = make(name).fit(X, y)
    model.save(tmp_path)
    for each in (model, load(tmp_path, shared_llm())):
        assert each.classes_.tolist() == sorted(set(labels))
        assert all(type(label) is type(labels[0]) for label in each.predict(X).tolist())
        np.testing.assert_array_equal(each.predict(X), each.classes_[each.predict_proba(X).argmax(axis=1)])
        assert_close(each.predict_proba(X).sum(axis=1), 1)
        assert each.score(X, y) == np.mean(each.predict(X) == y)
    assert "<A>" not in model._repr_html_()


@every
def test_bad_input_is_refused_before_training_and_destroys_nothing(name, monkeypatch):
    X, y = waves(name)
    model = copy.deepcopy(fitted(name))
    before_each_step(monkeypatch, lambda _: pytest.fail("training began"))
    infinite = X.copy()
    infinite[5, 2, 30] = np.inf
    bad = [
        (infinite, "case 5, channel 2"),
        (X.astype(str), "numbers"),
        (X * 1j, "complex"),
        (X[:0], "no cases"),
    ]
    for given, message in bad:
        for use in (lambda X: model.fit(X, y), lambda X: outputs(model, X)):
            with pytest.raises(ValueError, match=message):
                use(given)
    with pytest.raises(ValueError, match=r"\(cases, channels, time\) = \(any, 3, any\).*\(12, 2, 32\)"):
        outputs(model, X[:, :2])
    for wrong in () if y is None else (None, y[:-1], [None, *y[1:]]):
        with pytest.raises(ValueError, match=r"\by\b"):
            model.fit(X, wrong)
    assert_same_model(model, fitted(name), name)


@every
def test_a_fill_value_never_gives_a_silent_nan(name):
    X, _ = waves(name)
    X[2, 1, 30] = 9.97e36
    with pytest.raises(ValueError, match="deviations from the training data"):
        outputs(fitted(name), X)


@trained
def test_a_nan_loss_leaves_no_model(name, monkeypatch):
    step = training.take_step

    def poisoned(stage, losses, trainer):
        return step(stage, lambda now: {k: v * np.nan for k, v in losses(now).items()}, trainer)

    monkeypatch.setattr(training, "take_step", poisoned)
    model = make(name)
    with pytest.raises(FloatingPointError, match="became NaN"):
        model.fit(*waves(name))
    with pytest.raises(NotFittedError):
        outputs(model, waves(name)[0])


@trained
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_device_is_obeyed(name, device):
    model, (X, y) = make(name, device=device), waves(name)
    if device == "cuda" and not torch.cuda.is_available():
        with pytest.raises(ValueError, match="device='cuda' cannot be used"):
            model.fit(X, y)
        return
    assert np.isfinite(outputs(model.fit(X, y), X)).all()
    assert {tensor.device.type for tensor in model.network_.state_dict().values()} == {device}
    assert "TEST" not in name or model.llm_.device.type == device


@aligned
def test_a_misspelt_model_is_never_another_model(name, tmp_path):
    with pytest.raises(ValueError, match="spelling"):
        make(name, llm=str(tmp_path / "gtp2")).fit(*waves(name))


@prompted
@pytest.mark.parametrize(
    ("change", "message"), [({"layers": 32}, "layer 32"), ({"tokens": 200}, "at most 128")]
)
def test_too_much_for_the_language_model_is_refused(name, change, message, monkeypatch):
    before_each_step(monkeypatch, lambda _: pytest.fail("training began"))
    longer = {"context": 400} if "Forecaster" in name else {}
    with pytest.raises(ValueError, match=message):
        make(name, **change, **longer).fit(*waves(name, cases=4, length=450))


@aligned
def test_the_prototypes_reach_the_loss(name):
    X, y = waves(name)
    other = make(name, pretraining__prototypes="random").fit(X, y)
    assert not np.array_equal(outputs(other, X), outputs(fitted(name), X))


@aligned
def test_nearest_words_are_whole_words(name):
    table = fitted(name).nearest_words(waves(name)[0][0])
    assert len(table) and any("chance" in column or "random" in column for column in table)
    assert "\N{REPLACEMENT CHARACTER}" not in table.to_csv() and "Ġ" not in table.to_csv()


# Forecasts


@forecasters
def test_a_history_shorter_than_the_context_is_forecast(name):
    forecast = make(name, context=48, horizon=12).fit(np.full((2, 30), 5.0)).predict()
    np.testing.assert_allclose(forecast, np.full((2, 12), 5.0))


@forecasters
def test_every_window_is_scored_whatever_the_batch_size(name):
    history = waves(name, cases=1, length=CONTEXT + HORIZON + 157)[0][0]
    in_batches, singly = (fitted(name).backtest(history, CONTEXT, batch_size=size) for size in (32, 1))
    assert in_batches.windows == singly.windows == 158
    assert_close(in_batches.mse, singly.mse)


@forecasters
def test_a_long_forecast_is_finite_and_begins_with_the_short_one(name):
    X = waves(name)[0][:1]
    long = fitted(name).predict(X, horizon=5000 if "DYAN" in name else 200)
    assert np.isfinite(long).all()
    assert_close(long[..., :72], fitted(name).predict(X, horizon=72))


@forecasters
def test_a_saved_forecaster_continues_its_frame(name, tmp_path):
    times = pd.date_range("2021-10-25", periods=144, freq="h", tz="Europe/Berlin", name="time")
    frame = pd.DataFrame(waves(name, 1, 2, 144)[0][0].T, times, ["temp", 7])
    frame.iloc[-2:] = np.nan
    model = make(name).fit(frame)
    model.save(tmp_path)
    loaded = load(tmp_path, shared_llm(), "cpu")
    assert loaded.predict().index[0] == times[-1] + pd.Timedelta("1h")
    pd.testing.assert_frame_equal(loaded.predict(), model.predict(frame[[7, "temp"]]))
    pd.testing.assert_frame_equal(loaded.predict_interval().upper, model.predict_interval().upper)
