"""How a forecaster's time and peak memory grow with rows, channels and horizon. A process runs each."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd

from benchmarks.common import Results, arguments, stored
from benchmarks.forecasting import make

KEY = ["method", "rows", "channels", "horizon"]
CASES = [
    ("DYAN, 5 steps", 90_000, 1, 8760),
    ("TEST", 6_000, 1, 88),
    ("TEST", 6_000, 1, 876),
    ("Smoothing", 1_000_000, 7, 24),
    ("Smoothing", 2_000, 1_000, 24),
]


def measure(method: str, rows: int, channels: int, horizon: int) -> dict[str, float]:
    noise = np.random.default_rng(0).normal(0, 0.3, (rows, channels))
    cycles = np.sin(np.arange(rows)[:, None] * np.pi / 12 + np.arange(channels))
    history = pd.DataFrame(cycles + noise, pd.date_range("1950-01-01", periods=rows, freq="h"))
    model = make(method, horizon=horizon, **{"training": {"steps": 5}} if "steps" in method else {})
    seconds = {}
    for name in ("fit", "predict"):
        started = time.process_time()
        getattr(model, name)(history)
        seconds[f"{name} (s)"] = time.process_time() - started
    return seconds | {"peak (GB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}  # Linux gives kB


def costs() -> pd.DataFrame:
    return stored("forecast_scaling")[[*KEY, "fit (s)", "peak (GB)"]].round(1).astype(str)


def main() -> None:
    results = Results("forecast_scaling", KEY, arguments(__doc__).parse_args())
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for case in CASES:
            if not results.has(**(key := dict(zip(KEY, case, strict=True)))):
                results.add(**key, **pool.submit(measure, *case).result())
    print(results.table.round(2).to_string(index=False))


if __name__ == "__main__":
    main()
