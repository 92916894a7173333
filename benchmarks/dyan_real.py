"""DYANForecaster on the standard splits of real data: `python -m benchmarks.dyan_real ../shared`."""

import argparse
from pathlib import Path

import torch

from tsllm_nb import DYANForecaster, read_history

from .common import RESULTS, Results
from .forecasting import SPLITS, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    torch.set_num_threads(1)
    results = Results(RESULTS / "dyan_real.csv")
    for name, split in SPLITS.items():
        history = read_history(options.shared / "data" / "forecast" / name / f"{name}.csv")
        model = DYANForecaster(context=split.context, horizon=split.horizon, verbose=False)
        for seed in options.seeds:
            for dynamics in ("dyan", "linear"):
                key = {"dataset": name, "dynamics": dynamics, "seed": seed}
                if not results.has(**key):
                    scores = measure(model.set_params(dynamics=dynamics, random_state=seed), history, split)
                    results.add(**key, **scores | {"trust": model.trust_.mean(), "framing": model.framing_})
    runs = results.table.drop(columns="seed").groupby(["dataset", "dynamics", "framing"], sort=False)
    print(runs.mean().assign(mse_spread=runs.mse.std()).round(3).to_string())


if __name__ == "__main__":
    main()
