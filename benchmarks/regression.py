"""TESTRegressor on the TSER sets, alone and fused, beside its controls and published results."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.common import RESULTS, Results, read_split
from tsllm_nb import LanguageModel, TESTRegressor
from tsllm_nb.align.regressor import FusedRegressor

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
        "random LLM": TESTRegressor(llm.randomised(seed), **shared),
        "1NN-ED, fused": FusedRegressor(nearest_neighbour(length)),
        "TEST, fused": FusedRegressor(TESTRegressor(llm, **shared)),
        "no LLM, fused": FusedRegressor(TESTRegressor(None, **shared)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds data/tser and data/published.csv")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    splits = {
        folder.name: read_split(folder) for folder in sorted((arguments.shared / "data/tser").iterdir())
    }
    longest = max(X.shape[-1] for X, *_ in splits.values())
    results, llm = Results(RESULTS / "regression.csv"), LanguageModel("openai-community/gpt2")

    for seed in range(arguments.seeds):
        for method, model in methods(llm, seed, longest).items():
            for name, (X, y, X_test, y_test) in splits.items():
                if results.has(dataset=name, method=method, seed=seed):
                    continue
                started = time.process_time()
                if not isinstance(model, FusedRegressor):
                    predictions = clone(model).fit(X, y).predict(X_test)
                else:
                    if not hasattr(model, "regressor_"):  # its one fit is timed with the first set
                        model.fit({each: split[:2] for each, split in splits.items()})
                    predictions = model.predict(name, X_test)
                rmse, seconds = root_mean_squared_error(y_test, predictions), time.process_time() - started
                results.add(dataset=name, method=method, seed=seed, rmse=rmse, seconds=seconds)

    print(
        results.table.pivot_table("rmse", "method", "dataset", ["mean", "std"], sort=False)
        .round(5)
        .to_string()
    )
    published = pd.read_csv(arguments.shared / "data/published.csv").query("archive == 'TSER'")
    print("\nPublished\n", published.pivot_table("value", "method", "dataset").loc[PUBLISHED].round(5))


if __name__ == "__main__":
    main()
