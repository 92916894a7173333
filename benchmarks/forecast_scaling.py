"""How a forecaster's time and peak memory grow with rows and channels. Each case has its own process."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd

from benchmarks.common import RESULTS, Results
from tsllm_nb import LanguageModel, TESTForecaster

SIZES = [(300, 2), (10_000, 7), (1_000_000, 7), (2_000, 1_000)]  # rows, channels


def measure(rows: int, channels: int) -> dict[str, float]:
    noise = np.random.default_rng(0).normal(0, 0.3, (rows, channels))
    cycles = np.sin(np.arange(rows)[:, None] * np.pi / 12 + np.arange(channels))
    history = pd.DataFrame(cycles + noise, pd.date_range("2020-01-01", periods=rows, freq="min"))
    model = TESTForecaster(LanguageModel("openai-community/gpt2"), random_state=0, verbose=False)
    seconds = {}
    for name in ("fit", "predict"):
        started = time.process_time()
        getattr(model, name)(history)
        seconds[f"{name}_seconds"] = time.process_time() - started
    return seconds | {"peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}  # Linux gives kB


def main() -> None:
    results = Results(RESULTS / "forecast_scaling.csv")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for rows, channels in SIZES:
            if not results.has(rows=rows, channels=channels):
                results.add(rows=rows, channels=channels, **pool.submit(measure, rows, channels).result())
    print(results.table.round(3).to_string(index=False))


if __name__ == "__main__":
    main()
