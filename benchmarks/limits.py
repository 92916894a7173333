"""Time and peak memory on large inputs, and on a tenth of each: `python -m benchmarks.limits`.

Each measurement has a process of its own, with one thread. The models have their default sizes, but make
only STEPS gradient steps a stage: more steps add time that does not grow with the number of cases or rows.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

import tsllm_nb
from benchmarks.common import RESULTS, Results

STEPS = 2
CLASSIFIERS, FORECASTERS = ("TESTClassifier", "DYANClassifier"), ("TESTForecaster", "DYANForecaster")
# The full (cases, channels, time), the axis that is cut to a tenth, and the estimators.
INPUTS = {
    "cases": ((50_000, 1, 96), 0, CLASSIFIERS),
    "length": ((40, 1, 20_000), 2, CLASSIFIERS),
    "channels": ((200, 1_000, 144), 1, CLASSIFIERS),
    "history rows": ((1, 3, 1_000_000), 2, FORECASTERS),
    "history channels": ((1, 1_000, 2_000), 1, FORECASTERS),
}


def noisy_waves(cases: int, channels: int, length: int) -> NDArray[np.float32]:
    speed = 0.2 + 0.3 * (np.arange(cases) % 2)[:, None, None]
    noise = np.random.default_rng(0).standard_normal((cases, channels, length), dtype=np.float32)
    return noise + np.sin(speed * np.arange(length)).astype(np.float32)


def short_of_steps(name: str) -> Any:
    """The estimator with its defaults, apart from the number of steps."""
    model = getattr(tsllm_nb, name)(random_state=0, verbose=False, device="cpu")
    return model.set_params(**{key: STEPS for key in model.get_params() if key.endswith("__steps")})


def peak_gigabytes() -> float:
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )


def measure(name: str, shape: list[int]) -> dict[str, float]:
    """A classifier fits, then predicts a tenth of the cases. A forecaster reads a CSV, fits and forecasts."""
    torch.set_num_threads(1)
    model, X = short_of_steps(name), noisy_waves(*shape)
    with TemporaryDirectory() as folder:
        if name in FORECASTERS:
            times = pd.date_range("2020", periods=shape[2], freq="min", name="time")
            pd.DataFrame(X[0].T, times).add_prefix("sensor ").to_csv(Path(folder, "history.csv"))
        start = time.process_time()
        if name in FORECASTERS:
            model.fit(tsllm_nb.read_history(Path(folder, "history.csv"))).predict()
        else:
            model.fit(X, np.arange(len(X)) % 2).predict(X[::10])
    return {"cpu_seconds": time.process_time() - start, "peak_gb": peak_gigabytes()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="part of an estimator's name, such as DYAN")
    parser.add_argument("--results", type=Path, default=RESULTS / "limits.csv")
    options = parser.parse_args()
    results = Results(options.results)
    for share in (0.1, 1.0):
        for what, (full, axis, names) in INPUTS.items():
            shape = [round(size * share) if index == axis else size for index, size in enumerate(full)]
            for name in names:
                if options.only in name and not results.has(input=what, estimator=name, share=share):
                    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                        figures = fresh.submit(measure, name, shape).result()
                    results.add(input=what, estimator=name, share=share, size=shape[axis], **figures)
    print(results.table.pivot(index=["input", "estimator"], columns="share").round(2).to_string())


if __name__ == "__main__":
    main()
