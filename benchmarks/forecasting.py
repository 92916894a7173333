"""TESTForecaster beside its controls and the cheap baselines, on the standard long-horizon splits."""

import argparse
import time
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from benchmarks.common import RESULTS, Results
from tsllm_nb import LanguageModel, TESTForecaster, read_history
from tsllm_nb.baselines import NaiveForecaster, RidgeForecaster, SeasonalNaiveForecaster
from tsllm_nb.core.forecaster import Forecaster


class Split(NamedTuple):
    context: int
    horizon: int
    season: int
    training_end: int
    test_start: int  # the rows between are the validation rows
    test_end: int


SPLITS = {
    "national_illness": Split(104, 24, 52, 676, 773, 966),
    "ETTh1": Split(336, 96, 24, 8640, 11520, 14400),
    "exchange_rate": Split(96, 96, 7, 5311, 6071, 7588),
}
# Further seeds go to the one set where the language-model path changes the error.
REPEATED = {("national_illness", "TEST"), ("national_illness", "no LLM")}


def methods(llm: LanguageModel, split: Split, seed: int) -> dict[str, Forecaster]:
    shared: dict[str, Any] = {"context": split.context, "horizon": split.horizon}
    shared |= {"random_state": seed, "verbose": False}
    return {
        "naive": NaiveForecaster(**shared),
        "seasonal naive": SeasonalNaiveForecaster(season=split.season, **shared),
        "ridge": RidgeForecaster(**shared),
        "TEST": TESTForecaster(llm, **shared),
        "no LLM": TESTForecaster(None, **shared),
        "random LLM": TESTForecaster(llm.randomised(seed), **shared),
        "no linear path": TESTForecaster(llm, linear=False, **shared),
        "paper preset": TESTForecaster(llm, preset="paper", pretraining={"batch_size": 16}, **shared),
    }


def measure(model: Forecaster, history: pd.DataFrame, split: Split) -> dict[str, object]:
    started = time.process_time()
    model.fit(history[: split.training_end])
    fitted = time.process_time()
    result = model.backtest(history[: split.test_end], split.test_start)
    scores = {name: getattr(result, name) for name in ("windows", "mse", "mae", "coverage")}
    seconds = {"fit_seconds": fitted - started, "backtest_seconds": time.process_time() - fitted}
    return scores | {"trust": getattr(model, "trust_", float("nan"))} | seconds


def report(table: pd.DataFrame) -> None:
    means = table.drop(columns="seed").groupby(["dataset", "method"], sort=False).mean()
    means["mse_spread"] = table.groupby(["dataset", "method"])["mse"].std()
    print(means.round(4).to_string())
    mse = means["mse"].unstack()
    gains = pd.DataFrame({"linear path": mse["naive"] - mse["ridge"], "LLM path": mse["ridge"] - mse["TEST"]})
    print("\nFall in MSE from the naive forecast's\n", gains.round(4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds data/forecast")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    results, llm = Results(RESULTS / "forecasting.csv"), LanguageModel("openai-community/gpt2")
    for seed in range(arguments.seeds):
        for name, split in SPLITS.items():
            history = read_history(arguments.shared / "data" / "forecast" / name / f"{name}.csv")
            for method, model in methods(llm, split, seed).items():
                key = {"dataset": name, "method": method, "seed": seed}
                if (seed == 0 or (name, method) in REPEATED) and not results.has(**key):
                    results.add(**key, **measure(model, history, split))
    report(results.table)


if __name__ == "__main__":
    main()
