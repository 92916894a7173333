"""TESTRegressor on the TSER sets, alone and fused, beside its controls and published results.

python -m benchmarks.regression --data FOLDER
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.changes import changed
from benchmarks.common import GPT2, Results, arguments, load_split, published, stored
from tsllm_nb import LanguageModel, TESTRegressor
from tsllm_nb.align.regressor import FusedRegressor

SETS = ["FloodModeling1", "Covid3Month", "CardanoSentiment"]
PUBLISHED = ["1NN-ED", "ROCKET", "FCN", "MultiROCKET"]


def nearest_neighbour(length: int) -> Any:
    """1NN-ED for series of any length up to `length`. Padding and gaps count as zero."""

    def flatten(X: Any) -> np.ndarray:
        return np.nan_to_num([np.pad(case, ((0, 0), (0, length - case.shape[1]))).ravel() for case in X])

    return make_pipeline(FunctionTransformer(flatten), KNeighborsRegressor(1))


def methods(llm: LanguageModel, seed: int, length: int) -> dict[str, Any]:
    shared: dict[str, Any] = {"random_state": seed, "verbose": False}
    return {
        "training mean": DummyRegressor(),
        "1NN-ED": nearest_neighbour(length),
        "TEST": TESTRegressor(llm, **shared),
        "no LLM": TESTRegressor(None, **shared),
        "untrained encoder": TESTRegressor(llm, pretraining={"steps": 0}, **shared),
        "1NN-ED, fused": FusedRegressor(nearest_neighbour(length)),
        "TEST, fused": FusedRegressor(TESTRegressor(llm, **shared)),
    }


def table(measure: str) -> pd.DataFrame:
    """The mean over seeds of "rmse" or "noisy_rmse". The first has the published figures below it."""
    rows = stored("regression").pivot_table(measure, "method", "dataset", sort=False)
    if measure == "rmse":
        theirs = published().query("archive == 'TSER'").astype({"value": float})
        theirs = theirs.pivot_table("value", "method", "dataset").loc[PUBLISHED]
        rows = pd.concat([rows, theirs.rename("Published: {}".format)])
    return rows[SETS].map("{:.4f}".format).rename_axis("Method")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    options = parser.parse_args()
    splits = {name: load_split(name, options.data) for name in SETS}
    longest, llm = max(X.shape[-1] for X, *_ in splits.values()), LanguageModel(GPT2, layers=1)
    results = Results("regression", ["dataset", "method", "seed"], options)
    for seed in options.seeds:
        for method, model in methods(llm, seed, longest).items():
            left = [name for name in SETS if not results.has(dataset=name, method=method, seed=seed)]
            if left and isinstance(model, FusedRegressor):
                model.fit({name: split[:2] for name, split in splits.items()})
            for name in left:
                X, y, X_test, y_test = splits[name]
                fused = isinstance(model, FusedRegressor)
                predict = partial(model.predict, name) if fused else clone(model).fit(X, y).predict
                tests = {"rmse": X_test, "noisy_rmse": changed("noise", X_test, X, seed)}
                errors = {key: root_mean_squared_error(y_test, predict(new)) for key, new in tests.items()}
                results.add(dataset=name, method=method, seed=seed, **errors)
    print(results.table.to_string())


if __name__ == "__main__":
    main()
