"""Run this file to write the current format's fixtures: small saved models, and what they answer."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from quick_models import CONTEXT, HORIZON, QUICK, outputs, quick, waves
from tiny_models import tiny_model, tiny_tokenizer

from tsllm_nb import LanguageModel, baselines
from tsllm_nb.core.storage import FORMAT

FIXTURES = Path(__file__).with_name("fixtures")
PAPER_TEST = {"preset": "paper", "encoder__depth": 1}
PAPER_DYAN = {"preset": "paper", "autoencoder__decoder_depth": 1}
# A fixture's name is its class, then what is special about it.
VARIANTS = {name: {} for name in QUICK} | {
    "TESTClassifier-paper": PAPER_TEST,
    "TESTClassifier-embedder": {},
    "TESTClassifier-no-llm": {"llm": None, "encoder__filters": 16},
    "TESTClassifier-hard-prompt": {"prompt__start": "hard", "layers": (1, 2)},
    "TESTRegressor-paper": PAPER_TEST,
    "TESTEmbedder-paper": PAPER_TEST,
    "TESTForecaster-paper": PAPER_TEST,
    "TESTForecaster-embedder": {},
    "TESTForecaster-hard-prompt": {"prompt__start": "hard"},
    "TESTForecaster-time-zone": {},
    "DYANClassifier-paper": PAPER_DYAN,
    "DYANClassifier-linear": {"dynamics": "linear"},
    "DYANClassifier-none": {"dynamics": "none"},
    "DYANForecaster-paper": PAPER_DYAN,
    "DYANForecaster-state": {"framing": "state"},
    "DYANForecaster-drift": {"framing": "drift"},
    "DYANForecaster-linear": {"dynamics": "linear"},
    "DYANForecaster-time-zone": {},
    "NaiveForecaster": {},
    "SeasonalNaiveForecaster": {},
    "RidgeForecaster": {},
    "RidgeForecaster-time-zone": {},
}


def fixed_llm(name=""):
    """A tiny GPT-2 whose weights come from integer arithmetic, and so are the same on every machine."""
    model = tiny_model(width=16, depth=2)
    for number, (part, weight) in enumerate(sorted(model.named_parameters())):
        place = torch.arange(weight.numel()).view_as(weight)
        values = ((place**2 * 31 + place * 17 + number * 101) % 251 - 125) / 512
        weight.data = values + (weight.ndim == 1 and part.endswith("weight"))  # gains lie near one
    tokenizer = tiny_tokenizer() if "hard-prompt" in name else None
    return LanguageModel(model, tokenizer=tokenizer, dtype="float32", device="cpu")


def zoned_history(rows):
    """Hours in Amsterdam, with gaps. 120 rows end just before the clocks go forward."""
    values = 50 + 10 * waves("", cases=1, channels=2, length=rows)[0][0].T
    values[[20, 21, rows - 5], 0] = np.nan
    times = pd.date_range("2024-03-26", periods=rows, freq="h", tz="Europe/Amsterdam", name="time")
    return pd.DataFrame(values, times, ["load", "price"])


def probe(name):
    return zoned_history(130) if "time-zone" in name else waves(name, cases=2, channels=2, length=40)[0]


def answers(model, name):
    """All that a saved model must go on saying, as JSON data."""
    X = probe(name)
    found = {"outputs": outputs(model, X)}
    if "Forecaster" in name:
        found |= {"continued": model.predict(), "rolled": model.predict(X, 3 * HORIZON)}
        found["interval"] = model.predict_interval(X, level=0.8)
    if "time-zone" in name:
        found["times"] = model.predict().index.astype(str)
        found["columns"] = model.predict().columns
    if "Classifier" in name:
        found["labels"] = model.predict(X)
    if "DYAN" in name and model.settings_.dynamics == "dyan":
        found["radii"] = np.sort(model.poles()["radius"])
    return {key: np.asarray(value).tolist() for key, value in found.items()}


def fit(name):
    kind, llm = name.partition("-")[0], fixed_llm(name)
    X, y = (zoned_history(120), None) if "time-zone" in name else waves(name, channels=2)
    if kind not in QUICK:
        return getattr(baselines, kind)(context=CONTEXT, horizon=HORIZON, random_state=0).fit(X)
    model = quick(kind, llm).set_params(**VARIANTS[name])
    if "embedder" in name:
        model.embedder = quick("TESTEmbedder", llm).fit(X)
    return model.fit(X, y)


def main():
    folder, expected = FIXTURES / f"format_{FORMAT}", {}
    shutil.rmtree(folder, ignore_errors=True)
    for name in VARIANTS:
        model = fit(name)
        model.save(folder / name)
        expected[name] = answers(model, name)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
