"""The paper's Table 2 on the UEA sets: `python -m benchmarks.dyan_classification --data FOLDER`."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from aeon.classification.convolution_based import RocketClassifier
from aeon.classification.distance_based import KNeighborsTimeSeriesClassifier
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tsllm_nb import DYANClassifier

from .common import DEVELOPMENT_SETS, Results, arguments, load_split, stored
from .dyan_baselines import DilatedHead, LSTMHead, OtherClassifier

SETS = ("BasicMotions", "Handwriting", "JapaneseVowels", "NATOPS", "RacketSports")
SETS += ("AtrialFibrillation", "ERing", "Libras")
NETWORKS: dict[str, Callable[..., Any]] = {
    "DYAN": DYANClassifier,
    "TST": partial(DYANClassifier, dynamics="none"),
    "linear map": partial(DYANClassifier, dynamics="linear"),
    "LSTM": partial(OtherClassifier, network=LSTMHead),
    "dilated CNN": partial(OtherClassifier, network=DilatedHead),
}
CLASSICAL: dict[str, Callable[[], Any]] = {
    "DTW": partial(KNeighborsTimeSeriesClassifier, distance="dtw"),
    "ROCKET": partial(RocketClassifier, random_state=0),
    "boosted trees": lambda: make_pipeline(
        FunctionTransformer(lambda X: X.reshape(len(X), -1)),
        HistGradientBoostingClassifier(
            max_iter=50, max_bins=16, min_samples_leaf=3, max_features=0.2, random_state=0
        ),
    ),
}


def padded(X: Any, steps: int) -> NDArray[Any]:
    """One array, for the models that need equal lengths: each series repeats its last value."""
    return np.stack([np.pad(case, ((0, 0), (0, steps - case.shape[1])), "edge") for case in X])


def measure(dataset: str, data: Path | None, name: str, seed: int) -> dict[str, float]:
    X, y, X_test, y_test = load_split(dataset, data)
    if name in ("ROCKET", "boosted trees"):
        steps = max(case.shape[1] for case in [*X, *X_test])
        X, X_test = padded(X, steps), padded(X_test, steps)
    model = NETWORKS[name](random_state=seed, verbose=False) if name in NETWORKS else CLASSICAL[name]()
    start = time.process_time()
    accuracy = np.mean(model.fit(X, y).predict(X_test) == y_test)
    return {"accuracy": accuracy, "cpu_seconds": time.process_time() - start}


def table_2(runs: pd.DataFrame) -> pd.DataFrame:
    means = runs.pivot_table("accuracy", "dataset", "model", sort=False)
    tuned = means.index.isin(DEVELOPMENT_SETS)
    summary = {
        "development sets": means[tuned].mean(),
        "other sets": means[~tuned].mean(),
        "all": means.mean(),
        "mean rank": means.round(4).rank(axis=1, ascending=False).mean(),
        "CPU seconds": runs.groupby("model").cpu_seconds.mean(),
    }
    return pd.concat([means[tuned], means[~tuned], pd.DataFrame(summary).T]).rename_axis("Set")


def table() -> pd.DataFrame:
    scores = table_2(stored("dyan_classification"))
    return scores.apply(lambda row: row.map(f"{{:.{3 if row.max() <= 1 else 1}f}}".format), axis=1)


def main() -> None:
    parser, names = arguments(__doc__), [*NETWORKS, *CLASSICAL]
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    options = parser.parse_args()
    torch.set_num_threads(1)
    results = Results("dyan_classification", ["dataset", "model", "seed"], options)
    for name in options.models:
        for seed in options.seeds if name in NETWORKS else [0]:
            for dataset in SETS:
                if not results.has(dataset=dataset, model=name, seed=seed):
                    results.add(
                        dataset=dataset, model=name, seed=seed, **measure(dataset, options.data, name, seed)
                    )
    print(table_2(results.table).to_string(float_format="%.3f"))


if __name__ == "__main__":
    main()
