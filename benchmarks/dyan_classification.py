"""The paper's Table 2 on the UEA sets: `python -m benchmarks.dyan_classification ../shared`."""

import argparse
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
from scipy.stats import ttest_ind
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tsllm_nb import DYANClassifier

from .common import DEVELOPMENT_SETS, RESULTS, Results, read_split
from .dyan_baselines import DilatedHead, LSTMHead, OtherClassifier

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


def measure(folder: Path, name: str, seed: int) -> dict[str, float]:
    X, y, X_test, y_test = read_split(folder)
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
        "repeats": runs.groupby("model").size() / len(means),
    }
    table = pd.concat([means[tuned], means[~tuned], pd.DataFrame(summary).T])
    repeats = runs.pivot_table("accuracy", ["model", "seed"], "dataset")
    for name in {"DYAN", "TST"} & set(means):
        table[f"{name} max"], table[f"{name} sd"] = repeats.loc[name].max(), repeats.loc[name].std()
    if {"DYAN", "TST"} <= set(means):
        ours, theirs = (
            repeats.loc[name].assign(all=lambda sets: sets.mean(axis=1)) for name in ("DYAN", "TST")
        )
        varied = ours.columns[(ours.std() + theirs.std()) > 0]
        test = ttest_ind(ours[varied], theirs[varied], equal_var=False, alternative="greater")
        table["p"] = pd.Series(test.pvalue, varied)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument(
        "--models", nargs="+", choices=[*NETWORKS, *CLASSICAL], default=[*NETWORKS, *CLASSICAL]
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    options = parser.parse_args()
    torch.set_num_threads(1)
    results = Results(RESULTS / "dyan_classification.csv")
    for name in options.models:
        for seed in options.seeds if name in NETWORKS else [0]:
            for folder in sorted((options.shared / "data" / "uea").iterdir()):
                if not results.has(dataset=folder.name, model=name, seed=seed):
                    results.add(dataset=folder.name, model=name, seed=seed, **measure(folder, name, seed))
    print(table_2(results.table).to_string(float_format="%.3f"))


if __name__ == "__main__":
    main()
