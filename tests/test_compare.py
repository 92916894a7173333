"""`compare`: the same split and seeds for all, honest controls, and a verdict that admits ties."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch
from aeon.datasets import load_airline
from quick_models import quick, waves
from scipy import stats
from sklearn.base import clone
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from tiny_models import tiny_folder, tiny_llm

from tsllm_nb import DYANClassifier, LanguageModel, compare, evaluation
from tsllm_nb.align import pretraining
from tsllm_nb.baselines import NaiveForecaster
from tsllm_nb.classic import dtw, minirocket, rocket_filters
from tsllm_nb.comparison import Comparison, Question, changed, pretrained_embedder
from tsllm_nb.comparison import TESTControls as LLMControls
from tsllm_nb.evaluation import Metric

pytestmark = pytest.mark.filterwarnings("error")

ACCURACY = Metric("accuracy")
TEST_ROWS = ["pre-trained LLM", "random weights", "no LLM", "untrained encoder"]
CASE_BASELINES = ["MiniRocket", "1-NN DTW", "commonest class"]
FORECAST_BASELINES = ["smoothing", "ridge", "ETS", "Theta", "seasonal naive", "naive"]


@pytest.fixture(scope="module")
def llm():
    return tiny_llm()


def split(name, noise=0.0):
    X, y = waves(name, cases=36, channels=1)
    X = X + np.random.default_rng(0).normal(0, noise, X.shape)
    return X[:12], y[:12], X[12:], y[12:]


def history(rows=240):
    time = np.arange(rows)
    noise = np.random.default_rng(0).normal(0, 0.1, (2, rows))
    columns = {"temp": np.sin(time / 3) + noise[0], "rpm": 1e5 + 1e3 * (np.cos(time / 5) + noise[1])}
    return pd.DataFrame(columns, pd.date_range("2024-01-01", periods=rows, freq="h"))


@pytest.fixture(scope="module")
def classified(llm):
    model = quick("TESTClassifier", llm, random_state=5)
    return model, compare(model, *split("Classifier", noise=1.5), seeds=2)


def test_each_row_is_what_the_user_would_get_from_its_settings(classified, llm):
    model, result = classified
    X, y, X_test, y_test = split("Classifier", noise=1.5)
    assert list(result.table.index) == TEST_ROWS + CASE_BASELINES
    for row, seed in enumerate((5, 6)):
        alone = changed(model, random_state=seed)
        shared = changed(alone, embedder=pretrained_embedder(alone, X))
        by_hand = {
            "pre-trained LLM": alone,
            "random weights": changed(shared, llm=llm.randomised(seed)),
            "no LLM": changed(shared, llm=None),
            "untrained encoder": changed(alone, pretraining__steps=0),
            "MiniRocket": minirocket(random_state=seed),
        }
        for name, variant in by_hand.items():
            assert (result.marks[name][row] == (variant.fit(X, y).predict(X_test) == y_test)).all(), name


def test_controls_differ_from_the_model_and_from_each_other(llm):
    X, y, X_test, y_test = split("Regressor")
    result = compare(quick("TESTRegressor", llm), X, y, X_test, y_test, seeds=1)
    scores = result.table["RMSE"]
    assert scores[TEST_ROWS].nunique() == 4
    assert scores["training mean"] == pytest.approx(root_mean_squared_error(y_test, np.full(24, y.mean())))
    assert "one seed" in result.notes[-1]


def test_a_fitted_model_is_left_as_it_was(llm):
    X, y, X_test, y_test = split("Classifier")
    model = quick("TESTClassifier", llm, random_state=np.random.RandomState(0)).fit(X, y)
    attributes, before = dict(vars(model)), model.predict_proba(X_test)
    states = model.random_state.get_state()[1:3], np.random.get_state()[1:3], torch.get_rng_state()  # noqa: NPY002
    compare(model, X, y, X_test, y_test, seeds=1)
    assert vars(model).keys() == attributes.keys()
    assert all(vars(model)[name] is value for name, value in attributes.items())
    assert model.pretraining == {"steps": 3} and (model.predict_proba(X_test) == before).all()
    np.testing.assert_equal(states[:2], (model.random_state.get_state()[1:3], np.random.get_state()[1:3]))  # noqa: NPY002
    assert torch.equal(states[2], torch.get_rng_state())


@pytest.mark.parametrize(
    ("name", "each_seed"), [("TESTClassifier", [3, 0]), ("TESTForecaster", [3, 3, 3, 0])]
)
def test_the_llm_is_loaded_once_and_a_classifiers_rows_share_pretraining(
    name, each_seed, tmp_path, monkeypatch
):
    loads, steps = [], []
    load, pretrain = LanguageModel.__init__, pretraining.pretrain
    monkeypatch.setattr(LanguageModel, "__init__", lambda *a, **k: loads.append(1) or load(*a, **k))
    monkeypatch.setattr(pretraining, "pretrain", lambda *a: steps.append(a[2].steps) or pretrain(*a))
    monkeypatch.setattr(evaluation, "MOST_REFITTED_STEPS", 1)  # ETS is slow, and plays no part here
    data = split(name) if "Classifier" in name else [history(60)]
    compare(quick(name, tiny_folder(tmp_path)), *data, seeds=2)
    assert len(loads) == 1 and steps == 2 * each_seed


def test_shared_pretraining_is_charged_to_each_model_that_uses_it(llm):
    trial = evaluation.CaseTrial(*split("Classifier"), regression=False, share=0.2)
    first, second, third, untrained = LLMControls(quick("TESTClassifier", llm)).entries(trial, 0)
    assert first.head_start == second.head_start == third.head_start > untrained.head_start == 0


@pytest.mark.parametrize(
    ("changes", "rows", "begins"),
    [
        ({"llm": None}, ["no LLM", "untrained encoder"], "Your model"),
        ({"llm": "random"}, TEST_ROWS[1:], "With or without the LLM is a tie"),
        ({"pretraining__steps": 0}, TEST_ROWS[:3], "With or without the LLM is a tie"),
    ],
)
def test_a_control_that_the_model_already_is_is_left_out(llm, changes, rows, begins):
    changes = {"llm": llm.randomised(1)} if changes.get("llm") == "random" else changes
    result = compare(quick("TESTClassifier", llm).set_params(**changes), *split("Classifier"), seeds=1)
    assert list(result.table.index) == rows + CASE_BASELINES and result.verdict.startswith(begins)


def test_a_given_embedder_is_used_and_its_untrained_twin_has_its_shape(llm):
    X, y, X_test, y_test = split("Classifier")
    embedder = quick("TESTEmbedder", llm, tokens=3).fit(X)
    controls = LLMControls(quick("TESTClassifier", llm, embedder=embedder, encoder=None, pretraining=None))
    trial = evaluation.CaseTrial(X, y, X_test, y_test, regression=False, share=0.2)
    *sharing, untrained = controls.entries(trial, 0)
    assert all(entry.model.embedder is embedder for entry in sharing)
    settings = untrained.model.fit(X, y).settings_
    assert (settings.tokens, settings.encoder.filters, settings.pretraining.steps) == ((3,), 32, 0)
    assert "given embedder" in controls.notes[0]


def test_dyan_is_judged_from_either_side():
    result = compare(quick("DYANClassifier", None, dynamics="linear"), *split("Classifier"), seeds=1)
    assert list(result.table.index) == ["no DYAN layer", "DYAN layer", "no autoencoder", *CASE_BASELINES]
    assert f"{result.table.loc['DYAN layer', 'accuracy']:.3f} with it" in result.verdict


@pytest.mark.parametrize(
    ("name", "changes"),
    [("TESTForecaster", {}), ("TESTForecaster", {"mix_channels": True}), ("DYANForecaster", {})],
)
def test_a_forecasters_score_is_its_own_backtest_of_the_last_rows(llm, name, changes):
    frame, model = history(), quick(name, llm, **changes)
    frame.iloc[200:203, 0] = np.nan
    result = compare(model, frame, seeds=1, stride=6)
    own = TEST_ROWS if "TEST" in name else ["DYAN layer", "no DYAN layer"]
    assert list(result.table.index) == own + FORECAST_BASELINES
    backtest = clone(model).fit(frame.iloc[:192]).backtest(frame, stride=6)
    assert result.table["MSE"].iloc[0] == pytest.approx(backtest.mse, rel=1e-3)
    assert f"{backtest.windows} forecasts" in result.notes[0]


def test_no_test_row_reaches_training_and_stride_thins_the_forecasts():
    model, rows = NaiveForecaster(context=16, horizon=4), np.arange(200.0)
    trial = evaluation.HistoryTrial(model, [rows, rows[:100]], share=0.2, stride=4)
    assert [case.max() for case in trial.X] == [159, 79]
    assert trial.units.index.get_level_values("row").tolist() == [*range(160, 200), *range(80, 100)]
    assert "15 forecasts" in trial.notes[0]


def test_trajectories_of_one_window_are_set_aside_whole():
    X = np.random.default_rng(0).normal(size=(30, 2, 20))
    trial = evaluation.HistoryTrial(NaiveForecaster(context=16, horizon=4), X, share=0.2, stride=1)
    assert (np.stack(trial.X) == X[:24]).all()
    errors = (X[24:, :, 16:] - X[24:, :, 15:16]) / X[:24].std(axis=(0, 2))[:, None]
    marks = trial.marks(trial.baselines()["naive"].fit(trial.X))
    np.testing.assert_allclose(marks, (errors**2).mean(axis=(1, 2)), rtol=1e-4)


def test_a_short_test_tells_a_vast_gap_from_a_tie():
    airline = load_airline(return_array=False)
    trial = evaluation.HistoryTrial(NaiveForecaster(horizon=24), airline, share=0.2, stride=1)
    baselines = trial.baselines()
    assert baselines["seasonal naive"].fit(trial.X).season_ == 12
    marks = {name: trial.marks(baselines[name].fit(trial.X))[None] for name in ("smoothing", "naive")}
    assert marks["naive"].mean() > 10 * marks["smoothing"].mean()
    assert trial.metric.gap(marks["smoothing"], marks["naive"]).outcome == "better"
    assert (
        trial.metric.gap(marks["smoothing"], 2 * marks["smoothing"]).outcome == "tie"
    )  # one forecast could be luck


def test_ets_and_theta_are_left_out_of_a_long_test_and_the_note_says_how_to_get_them():
    X = np.random.default_rng(0).normal(size=(3, 5000))
    trial = evaluation.HistoryTrial(NaiveForecaster(horizon=4), X, share=0.2, stride=1)
    assert "ETS" not in trial.baselines() and "stride=3" in trial.notes[1]
    assert "ETS" in evaluation.HistoryTrial(NaiveForecaster(horizon=4), X, share=0.2, stride=3).baselines()


def test_ragged_gappy_cases_without_a_test_set(llm):
    X, y = waves("Classifier", cases=20, channels=2)
    X[:, 0, 3] = np.nan
    result = compare(
        quick("TESTClassifier", llm), [case[:, : 13 + n] for n, case in enumerate(X)], y, seeds=1
    )
    assert result.marks["1-NN DTW"].shape == (1, 4) and "4 random cases" in result.notes[0]
    assert result.table.loc["MiniRocket", "accuracy"] >= 0.75


@pytest.mark.parametrize("make", [dtw, minirocket])
def test_classic_baselines_take_any_units_lengths_and_labels(make):
    X, y = waves("Classifier", cases=24, channels=2)
    X[:, 0] = 1e5 * np.random.default_rng(0).normal(size=(24, 1))  # large, and says nothing
    X[:, 1] *= 1e-3
    model = make().fit([case[:, : 24 + n % 5] for n, case in enumerate(X[:16])], y[:16])
    assert model.score(X[16:], y[16:]) >= 0.75
    assert make().fit(X[:, :, :5], y).predict(X[:1, :, :3])[0] in y


@pytest.mark.parametrize("make", [dtw, minirocket])
@pytest.mark.parametrize("targets", [(0, 1), (7, 7), (1e-20, 3e-20)])
def test_classic_regressors_take_any_targets_and_flat_series(make, targets):
    X, y = waves("Regressor", channels=1)[0], np.tile(targets, 6)
    X[0] *= 1e-9
    predictions = make(regression=True).fit(X, y).predict(X)
    np.testing.assert_allclose(predictions, y, atol=0.05 * max(targets))


def test_what_is_left_out_or_suspect_is_said(monkeypatch):
    X, y, X_test, y_test = split("Classifier")
    X_test[:2], y_test[-1] = X[:2], "new"
    monkeypatch.setattr(evaluation, "MOST_DTW_CELLS", 12 * 32 * 24 * 32 - 1)
    trial = evaluation.CaseTrial(X, y, X_test, y_test, regression=False, share=0.2)
    assert "1-NN DTW" not in trial.baselines()
    lacks, copies, left_out = trial.notes
    assert lacks.endswith("wrong: 1.") and copies.endswith("has 2.") and "DTW was left out" in left_out
    assert (rocket_filters(5_000), rocket_filters(50_000)) == (10_000, 1_000)


X, Y, X_TEST, Y_TEST = split("Classifier")


@pytest.mark.parametrize(
    ("name", "data", "options", "message"),
    [
        ("TESTEmbedder", [X], {}, "not TESTEmbedder"),
        ("TESTClassifier", [X], {}, r"Call compare\(model, X, y"),
        ("TESTClassifier", [X, Y, X_TEST], {}, "both test arguments"),
        ("TESTClassifier", [X, Y, X_TEST, Y], {}, "In the test set: X has 24 cases"),
        ("TESTClassifier", [X, Y, X_TEST.repeat(2, axis=1), Y_TEST], {}, "In the test set: .* 1 channels"),
        ("TESTClassifier", [X, Y, X_TEST, np.arange(24) % 2], {}, "No label of y_test"),
        ("TESTClassifier", [X[:2], Y[:2]], {}, "leaves 1 of 2"),
        ("TESTClassifier", [X, Y], {"seeds": 0}, "seeds=0"),
        ("TESTClassifier", [X, Y], {"test_share": 20}, "test_share=20"),
        ("TESTForecaster", [history(), history()], {}, r"compare\(forecaster, history\)"),
        ("TESTForecaster", [history(7)], {}, "has 7 rows.* at least 12"),
        ("TESTForecaster", [np.r_[np.arange(80.0), np.full(20, np.nan)]], {}, "are gaps"),
    ],
)
def test_bad_input_is_refused_before_the_llm_is_loaded(name, data, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        compare(quick(name, str(tmp_path / "absent")), *data, **options)


def test_a_class_or_a_pipeline_is_refused():
    with pytest.raises(ValueError, match=r"Write DYANClassifier\(\)"):
        compare(DYANClassifier, X, Y)
    with pytest.raises(ValueError, match="last step"):
        compare(make_pipeline(DYANClassifier()), X, Y)


def test_with_one_seed_the_margin_is_the_paired_t_interval():
    ours, theirs = np.random.default_rng(0).exponential(size=(2, 1, 15))
    low, high = stats.ttest_rel(ours[0], theirs[0]).confidence_interval()
    assert Metric("MSE").gap(ours, theirs)[:2] == pytest.approx(((low + high) / 2, (high - low) / 2))


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_an_rmse_gap_is_the_gap_between_rmses_in_any_units(unit):
    ours, theirs = np.random.default_rng(0).exponential(size=(2, 3, 80)) * [[[1]], [[4]]] * unit**2
    gap = Metric("RMSE").gap(ours, theirs)
    assert gap.size / unit == pytest.approx((ours.mean(1) ** 0.5 - theirs.mean(1) ** 0.5).mean() / unit)
    assert gap.outcome == "better" and Metric("RMSE").gap(0 * ours, 0 * ours) == (0, 0, "tie")


@pytest.mark.parametrize(("seed_noise", "unit_noise"), [(1, 0.1), (0.01, 1), (0.2, 1)])
def test_equal_models_are_seldom_told_apart(seed_noise, unit_noise):
    random = np.random.default_rng(0)

    def marks():
        return 10 + random.normal(0, seed_noise, (3, 1)) + random.normal(0, unit_noise, 25)

    assert np.mean([Metric("MSE").gap(marks(), marks()).outcome != "tie" for _ in range(600)]) < 0.08


def test_a_steady_but_negligible_gap_is_a_tie():
    errors = np.ones((3, 10))
    assert Metric("MSE").gap(errors, 1.0001 * errors).outcome == "tie"
    assert Metric("MSE").gap(errors, 1.01 * errors).outcome == "better"


def invented(*rights, cases=100, remarks=()):
    """A comparison in which each model gets the first so many cases right, for each of three seeds."""
    names = [*TEST_ROWS[:3], "MiniRocket", "1-NN DTW"]
    marks = {
        name: (np.arange(cases) < np.broadcast_to(right, 3)[:, None]).astype(float)
        for name, right in zip(names, rights, strict=True)
    }
    question = Question("LLM", "pre-trained LLM", "no LLM", "random weights")
    seconds = {name: [1, 2, 9] for name in names}
    return Comparison(ACCURACY, marks, seconds, [0, 1, 2], names[3:], question, list(remarks))


@pytest.mark.parametrize(
    ("rights", "phrases"),
    [
        ((90, 70, 70, 60, 65), ["LLM helps", "and beats random", "beats the best cheap baseline, 1-NN DTW"]),
        ((90, 89, 70, 91, 50), ["LLM helps", "but ties with random", "ties with the best"]),
        ((80, 95, 60, 95, 50), ["LLM helps", "less than random weights", "loses to the best"]),
        ((70, 90, 90, 70, 50), ["LLM hurts", "0.700 with it, 0.900 without, gap -0.200"]),
        ((90, 70, 88, 90, 50), ["is a tie"]),  # two cases ahead with every seed
    ],
)
def test_the_verdict_follows_the_marks(rights, phrases):
    verdict = invented(*rights).verdict
    assert all(phrase in verdict for phrase in phrases) and ". " not in verdict


def test_a_tie_that_more_seeds_might_settle_is_pointed_out():
    result = invented([99, 90, 72], 86, 70, 86, 86)
    assert "is a tie" in result.verdict and "a tie of: no LLM." in result.notes[-1]
    assert result.table["spread"].iloc[0] == pytest.approx(np.std([0.99, 0.9, 0.72], ddof=1))
    assert invented(90, 90, 70, 90, 90).notes == []


def test_the_result_prints_and_plots(classified):
    _, result = classified
    assert result.verdict in repr(result) and len(result.runs) == 5 * 2 + 2
    scores, times = result.plot()
    assert [label.get_text() for label in scores.get_yticklabels()] == list(result.table.index)
    assert [bar.get_width() for bar in times.patches] == result.table["seconds"].tolist()
    plt.close()
    assert "<script>" not in invented(1, 1, 1, 1, 1, remarks=["<script>"])._repr_html_()


def test_dtw_ignores_a_channel_that_never_varied_in_training():
    X, y = waves("Classifier")
    X[:, 2] = 1500
    model = dtw().fit(X, y)
    X[:, 2] = 1e12
    assert model.score(X, y) == 1


def test_a_trial_holds_a_silent_sensor_as_the_backtest_does():
    history = np.random.default_rng(0).normal(size=(2, 200)).cumsum(axis=1)
    history[1, 165:185] = np.nan
    model = NaiveForecaster(context=8, horizon=4)
    trial = evaluation.HistoryTrial(model, history, share=0.2, stride=1)
    assert trial.marks(model.fit(trial.X)).mean() == pytest.approx(model.backtest(history).mse, rel=1e-4)
