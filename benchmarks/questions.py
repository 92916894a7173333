"""The question-and-answer baselines on a few small sets, beside methods that use no language model.

python -m benchmarks.questions [--llm NAME] [--cases N]
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from aeon.datasets import load_airline
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import accuracy_score, root_mean_squared_error
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from benchmarks.common import GPT2, Results, arguments, load_split, stored
from tsllm_nb.llm.questions import QuestionClassifier, QuestionForecaster, QuestionRegressor
from tsllm_nb.llm.text import TextModel

# A method returns its predictions, and how many answers it could not parse.
Method = Callable[[], tuple[Any, int]]
Task = tuple[Any, dict[str, Method]]

POINTS = 24  # every series is shortened to this many
CONTEXT, HORIZON, SEASON = 24, 6, 12


def plainly(model: Any, X: Any, y: Any, X_test: Any) -> tuple[Any, int]:
    return model.fit(X.reshape(len(X), -1), y).predict(X_test.reshape(len(X_test), -1)), 0


def by_likelihood(model: QuestionClassifier, X: Any, y: Any, X_test: Any) -> tuple[Any, int]:
    return model.fit(X, y).predict(X_test), 0


def by_writing(model: QuestionRegressor | QuestionForecaster, X: Any, y: Any, X_test: Any) -> tuple[Any, int]:
    answers = model.fit(X, y).ask(X_test)
    return np.array(answers["prediction"].tolist()), int((~answers["parsed"]).sum())


def some(split: tuple[Any, ...], cases: int) -> tuple[Any, ...]:
    """The split, with a random choice of its test cases."""
    X, y, X_test, y_test = split
    chosen = np.random.default_rng(0).permutation(len(X_test))[:cases]
    return X, y, X_test[chosen], y_test[chosen]


def classification(llm: TextModel, X: Any, y: Any, X_test: Any, y_test: Any) -> Task:
    methods: dict[str, Method] = {
        "no input": partial(plainly, DummyClassifier(), X, y, X_test),
        "1-NN": partial(plainly, KNeighborsClassifier(1), X, y, X_test),
    }
    for form in ("digits", "summary"):
        model = QuestionClassifier(llm=llm, form=form, points=POINTS, verbose=False)
        methods[form] = partial(by_likelihood, model, X, y, X_test)
    return y_test, methods


def regression(llm: TextModel, X: Any, y: Any, X_test: Any, y_test: Any) -> Task:
    methods: dict[str, Method] = {
        "no input": partial(plainly, DummyRegressor(), X, y, X_test),
        "1-NN": partial(plainly, KNeighborsRegressor(1), X, y, X_test),
    }
    for form in ("digits", "summary"):
        model = QuestionRegressor(llm=llm, form=form, points=POINTS, verbose=False)
        methods[form] = partial(by_writing, model, X, y, X_test)
    return y_test, methods


def forecasting(llm: TextModel) -> Task:
    """Monthly airline passengers, with a forecast each year."""
    windows = np.lib.stride_tricks.sliding_window_view(load_airline(), CONTEXT + HORIZON)[::SEASON]
    past, future = windows[:, :CONTEXT], windows[:, CONTEXT:]
    methods: dict[str, Method] = {
        "last value": lambda: (past[:, -1:].repeat(HORIZON, axis=1), 0),
        "last year": lambda: (past[:, -SEASON:][:, :HORIZON], 0),
    }
    for form in ("digits", "summary", "bare"):
        model = QuestionForecaster(llm=llm, form=form, context=CONTEXT, horizon=HORIZON, verbose=False)
        methods[form] = partial(by_writing, model, past[:, None], None, past[:, None])
    return future, methods


def table() -> pd.DataFrame:
    rows = stored("questions").query("llm == @GPT2")
    rows["Task"] = rows["dataset"] + ": " + rows["metric"] + " on " + rows["cases"].astype(str)
    unparsed = rows["unparsed"].map(lambda count: f" ({count} unparsed)" if count else "")
    rows["score"] = rows["value"].map("{:.3g}".format) + unparsed
    return rows.pivot_table("score", "Task", "method", aggfunc="first", sort=False)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--llm", default=GPT2)
    parser.add_argument("--cases", type=int, default=16, help="test cases from each set")
    options = parser.parse_args()
    llm, results = TextModel(options.llm), Results("questions", ["llm", "dataset", "method"], options)
    sets = ("GunPoint", "ArrowHead", "FloodModeling1")
    gunpoint, arrows, floods = (some(load_split(name, options.data), options.cases) for name in sets)
    tasks = {
        ("GunPoint", "accuracy"): classification(llm, *gunpoint),
        ("ArrowHead", "accuracy"): classification(llm, *arrows),
        ("FloodModeling1", "RMSE"): regression(llm, *floods),
        ("Airline", "RMSE"): forecasting(llm),
    }
    metrics = {"accuracy": accuracy_score, "RMSE": root_mean_squared_error}
    for (name, metric), (truth, methods) in tasks.items():
        for method, run in methods.items():
            key = {"llm": options.llm, "dataset": name, "method": method}
            if not results.has(**key):
                start, (predictions, unparsed) = time.process_time(), run()
                costs = {"cases": len(truth), "unparsed": unparsed, "cpu_s": time.process_time() - start}
                value = metrics[metric](truth.ravel(), predictions.ravel())
                results.add(**key, metric=metric, value=value, **costs)
    print(results.table.to_string(index=False))


if __name__ == "__main__":
    main()
