"""Each estimator at a size that fits in a blink, with data that it can learn."""

import numpy as np
from sklearn.base import is_classifier

import tsllm_nb

CONTEXT, HORIZON = 16, 4
_EMBEDDER = {"encoder": {"filters": 32}, "pretraining": {"steps": 3}}
_PROMPTED = _EMBEDDER | {"prompt": {"steps": 3, "length": 3}}
_WINDOW = {"context": CONTEXT, "horizon": HORIZON}
_DYAN = {"training": {"steps": 3}, "autoencoder": {"width": 8, "depth": 1}, "coding": {"iterations": 3}}
QUICK = {
    "TESTClassifier": _PROMPTED,
    "TESTRegressor": _PROMPTED,
    "TESTEmbedder": _EMBEDDER,
    "TESTForecaster": _PROMPTED | _WINDOW,
    "DYANClassifier": _DYAN | {"pretraining": {"steps": 3}, "head": {"width": 8, "depth": 1}},
    "DYANForecaster": _DYAN | _WINDOW,
}
SOLVED = {"PoleForecaster": _WINDOW}  # with no gradient steps


def quick(name, llm, **changes):
    """An unfitted estimator. `changes` go through `set_params`; DYAN's models ignore `llm`."""
    common = {"random_state": 0, "verbose": False, "device": "cpu"} | ({"llm": llm} if "TEST" in name else {})
    return getattr(tsllm_nb, name)(**(QUICK | SOLVED)[name], **common).set_params(**changes)


def waves(name, cases=12, channels=3, length=32):
    """Slow and fast waves, and the kind of y that the estimator `name` takes. No generator is used."""
    case, channel, time = np.ogrid[:cases, :channels, :length]
    speed = 0.3 + 0.9 * (case % 2)
    X = np.sin(speed * time + 1.7 * case + channel) + 0.1 * np.sin(37.0 * time**2 + 11 * case + 5 * channel)
    if "Classifier" in name:
        return X, np.array(["slow", "Fast"])[case.ravel() % 2]
    return X, speed.ravel() if "Regressor" in name else None


def outputs(model, X):
    """The numbers behind a model's answer, with a row for each case."""
    if is_classifier(model):
        return model.predict_proba(X)
    return model.transform(X) if hasattr(model, "transform") else model.predict(X)
