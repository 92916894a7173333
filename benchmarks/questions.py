"""The question-and-answer baselines on a few small sets, beside methods that use no language model.

python -m benchmarks.questions ../shared [--llm NAME]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from aeon.datasets import load_airline
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import accuracy_score, root_mean_squared_error
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from benchmarks.common import RESULTS, Results, read_split
from tsllm_nb import load_dataset
from tsllm_nb.llm.questions import QuestionClassifier, QuestionForecaster, QuestionRegressor
from tsllm_nb.llm.text import TextModel

# A method returns its predictions, and how many answers it could not parse.
Method = Callable[[], tuple[Any, int]]
Task = tuple[Any, dict[str, Method]]

# Long series are shortened to this many points a channel.
POINTS = {"GunPoint": None, "ArrowHead": 64, "BasicMotions": 24, "FloodModeling1": 32}
CONTEXT, HORIZON, SEASON = 24, 6, 12


def plainly(model: Any, X: Any, y: Any, X_test: Any) -> tuple[Any, int]:
    return model.fit(X.reshape(len(X), -1), y).predict(X_test.reshape(len(X_test), -1)), 0


def by_likelihood(model: QuestionClassifier, X: Any, y: Any, X_test: Any) -> tuple[Any, int]:
    return model.fit(X, y).predict(X_test), 0


def by_writing(model: QuestionRegressor | QuestionForecaster, X: Any, y: Any, X_test: Any) -> tuple[Any, int]:
    answers = model.fit(X, y).ask(X_test)
    return np.array(answers["prediction"].tolist()), int((~answers["parsed"]).sum())


def classification(llm: TextModel, name: str) -> Task:
    (X, y), (X_test, y_test) = (load_dataset(name, split) for split in ("train", "test"))
    methods: dict[str, Method] = {
        "commonest class": partial(plainly, DummyClassifier(), X, y, X_test),
        "1-NN": partial(plainly, KNeighborsClassifier(1), X, y, X_test),
    }
    for form in ("digits", "summary"):
        model = QuestionClassifier(llm=llm, form=form, points=POINTS[name], verbose=False)
        methods[form] = partial(by_likelihood, model, X, y, X_test)
    return y_test, methods


def regression(llm: TextModel, folder: Path) -> Task:
    X, y, X_test, y_test = read_split(folder)
    methods: dict[str, Method] = {
        "training mean": partial(plainly, DummyRegressor(), X, y, X_test),
        "1-NN": partial(plainly, KNeighborsRegressor(1), X, y, X_test),
    }
    for form in ("digits", "summary"):
        model = QuestionRegressor(llm=llm, form=form, points=POINTS[folder.name], verbose=False)
        methods[form] = partial(by_writing, model, X, y, X_test)
    return y_test, methods


def forecasting(llm: TextModel) -> Task:
    """Monthly airline passengers, with a forecast every `HORIZON` months."""
    windows = np.lib.stride_tricks.sliding_window_view(load_airline(), CONTEXT + HORIZON)[::HORIZON]
    past, future = windows[:, :CONTEXT], windows[:, CONTEXT:]
    methods: dict[str, Method] = {
        "last value": lambda: (past[:, -1:].repeat(HORIZON, axis=1), 0),
        "last year": lambda: (past[:, -SEASON:][:, :HORIZON], 0),
    }
    for form in ("digits", "summary", "bare"):
        model = QuestionForecaster(llm=llm, form=form, context=CONTEXT, horizon=HORIZON, verbose=False)
        methods[form] = partial(by_writing, model, past[:, None], None, past[:, None])
    return future, methods


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--llm", default="openai-community/gpt2")
    options = parser.parse_args()
    llm, results = TextModel(options.llm), Results(RESULTS / "questions.csv")
    tasks = {
        **{
            (name, "accuracy"): classification(llm, name)
            for name in ("GunPoint", "ArrowHead", "BasicMotions")
        },
        ("FloodModeling1", "RMSE"): regression(llm, options.shared / "data" / "tser" / "FloodModeling1"),
        ("Airline", "RMSE"): forecasting(llm),
    }
    metrics = {"accuracy": accuracy_score, "RMSE": root_mean_squared_error}
    for (name, metric), (truth, methods) in tasks.items():
        for method, run in methods.items():
            key = {"llm": options.llm, "dataset": name, "method": method}
            if not results.has(**key):
                start = time.process_time()
                predictions, unparsed = run()
                seconds, value = (
                    time.process_time() - start,
                    metrics[metric](truth.ravel(), predictions.ravel()),
                )
                results.add(
                    **key, metric=metric, value=value, cases=len(truth), unparsed=unparsed, cpu_s=seconds
                )
    print(results.table.to_string(index=False))


if __name__ == "__main__":
    main()
