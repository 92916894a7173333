"""Every estimator saves, loads, survives an interrupt and resumes."""

import copy
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from contract import (
    aligned,
    assert_close,
    assert_same_model,
    before_each_step,
    every,
    fitted,
    for_each,
    make,
    prompted,
    shared_llm,
    trained,
)
from quick_models import CONTEXT, HORIZON, QUICK, outputs, waves
from sklearn.base import clone
from tiny_models import tiny_folder, tiny_llm, tiny_model

from tsllm_nb import LanguageModel, load
from tsllm_nb.baselines import NaiveForecaster, RidgeForecaster, SeasonalNaiveForecaster

pytestmark = pytest.mark.filterwarnings("error")  # normal use prints no warnings


def test_saved_models_predict_the_same_in_a_new_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_folder(tmp_path / "llm")
    expected = {}
    for name in QUICK:
        model = make(name, llm="llm").fit(*waves(name))
        model.save(name)
        expected[name] = outputs(model, waves(name)[0])
        assert sorted(file.suffix for file in (tmp_path / name).iterdir()) == [".json", ".safetensors"]
    script = (
        "import json, pathlib, tsllm_nb, quick_models as q; "
        f"models = {{n: tsllm_nb.load(pathlib.Path({str(tmp_path)!r}, n), device='cpu') for n in q.QUICK}}; "
        "print(json.dumps({n: q.outputs(m, q.waves(n)[0]).tolist() for n, m in models.items()}))"
    )
    monkeypatch.chdir(Path(__file__).parent)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    for name, answer in json.loads(result.stdout).items():
        assert_close(answer, expected[name])


@every
def test_a_loaded_model_is_the_saved_one(name, tmp_path):
    model = fitted(name)
    model.save(tmp_path)
    loaded = load(tmp_path, shared_llm(), "cpu")
    assert type(loaded) is type(model) and vars(loaded).keys() == vars(model).keys()
    assert loaded.get_params() == model.get_params() and loaded.settings_ == model.settings_
    pd.testing.assert_frame_equal(loaded.history_, model.history_)
    assert_same_model(loaded, model, name)
    stored = next(tmp_path.glob("*.safetensors")).read_bytes()
    matrices = [weight for weight in shared_llm().network.parameters() if weight.ndim == 2]
    assert not any(weight.numpy().tobytes() in stored for weight in matrices)


@aligned
def test_a_different_language_model_is_refused(name, tmp_path):
    fitted(name).save(tmp_path)
    for other in (tiny_model(seed=1), tiny_llm(width=16), shared_llm().randomised()):
        with pytest.raises(ValueError, match="different language model"):
            load(tmp_path, other)
    with pytest.raises(ValueError, match="Pass it as llm="):
        load(tmp_path)
    assert_same_model(load(tmp_path, tiny_model(), "cpu"), fitted(name), name)


def test_a_control_is_rebuilt_with_its_seed_dtype_and_layers(tmp_path):
    name, options = "TESTClassifier", {"layers": 2, "dtype": "float32", "random_weights": True, "seed": 5}
    llm = LanguageModel(tiny_folder(tmp_path / "llm"), device="cpu", **options)
    model = make(name, llm=llm).fit(*waves(name))
    model.save(tmp_path)
    loaded = load(tmp_path, device="cpu")
    assert repr(loaded.llm) == repr(llm)
    assert_same_model(loaded, model, name)


def test_loading_follows_a_moved_folder_and_runs_no_code_from_it(tmp_path):
    name, first, moved = "TESTEmbedder", tmp_path / "first", tmp_path / "moved"
    model = make(name, llm=tiny_folder(first)).fit(*waves(name))
    model.save(tmp_path)
    assert load(tmp_path).llm == str(first.resolve())
    first.rename(moved)
    assert_same_model(load(tmp_path, str(moved), "cpu"), model, name)
    first.mkdir()
    config = {"model_type": "unheard-of", "auto_map": {"AutoConfig": "custom.Config"}}
    (first / "config.json").write_text(json.dumps(config))
    (first / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(ValueError, match="pass that as llm="):
        load(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", [NaiveForecaster, SeasonalNaiveForecaster, RidgeForecaster])
def test_the_baselines_save_too(kind, tmp_path):
    model = kind(context=CONTEXT, horizon=HORIZON, verbose=False).fit(waves("")[0])
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict(), model.predict())


@prompted
def test_a_fitted_embedder_is_shared_unchanged_and_saved(name, tmp_path):
    embedder = copy.deepcopy(fitted("TESTEmbedder"))
    model = clone(make(name, embedder=embedder)).fit(*waves(name))
    assert model.embedder is embedder and "pre-training" not in set(model.history_.stage)
    assert_same_model(embedder, fitted("TESTEmbedder"), name)
    model.save(tmp_path)
    loaded = load(tmp_path, shared_llm(), "cpu")
    assert_same_model(loaded, model, name)
    assert_same_model(loaded.fit(*waves(name)), model, name)


@trained
@pytest.mark.parametrize("when", ["early", "late"])
def test_an_interrupted_fit_is_usable_and_resumes_to_the_same_model(name, when, tmp_path, monkeypatch):
    model, (X, y), history = make(name), waves(name), fitted(name).history_
    last = 1 if when == "early" else len(history.groupby(["stage", "step"])) - 2
    made = []

    def count_and_interrupt(trainer):
        made.append(None)
        if len(made) == last + 1:
            trainer.interrupts.note()

    before_each_step(monkeypatch, count_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y, checkpoint=tmp_path)
    assert model.interrupted_ and len(made) == last + 1 and np.isfinite(outputs(model, X)).all()
    resumed = make(name).fit(X, y, checkpoint=tmp_path)
    assert len(made) == len(history.groupby(["stage", "step"]))
    pd.testing.assert_frame_equal(resumed.history_, history, check_exact=True)
    assert_same_model(resumed, fitted(name), name)


@for_each("Classifier", "Regressor", "Embedder")
@pytest.mark.parametrize("in_training", [1500, np.nan])
def test_a_channel_that_never_varied_in_training_is_ignored(name, in_training, tmp_path):
    X, y = waves(name)
    steady, moved, unvaried = X.copy(), X.copy(), X.copy()
    steady[:, 2], moved[:, 2], unvaried[:, 2] = 1500, 1510 + 10 * X[:, 2], in_training
    model = make(name).fit(unvaried, y)
    model.save(tmp_path)
    assert_close(outputs(load(tmp_path, llm=shared_llm()), moved), outputs(model, steady))
