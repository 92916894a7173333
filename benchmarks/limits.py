"""The classifiers' time and peak memory on large inputs, and on a tenth of each.

python -m benchmarks.limits [--inputs NAME ...]

Each measurement has a process of its own, with one thread. DYAN makes only two gradient steps a stage.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.common import GPT2, Results, arguments, stored
from tsllm_nb import DYANClassifier, LanguageModel, TESTClassifier

BOTH = ("TESTClassifier", "DYANClassifier")
# The full (cases, channels, time), the axis that is cut to a tenth, and the estimators.
INPUTS = {
    "5,000 cases of 96 steps": ((5_000, 1, 96), 0, BOTH),
    "20 cases of 50,000 steps": ((20, 1, 50_000), 2, BOTH),
    "100 cases of 1,000 channels and 48 steps": ((100, 1_000, 48), 1, BOTH),
    "1,000,000 cases of 24 steps": ((1_000_000, 1, 24), 0, ("TESTClassifier, small",)),
}


def build(name: str) -> Any:
    common: dict[str, Any] = {"random_state": 0, "verbose": False, "device": "cpu"}
    if name == "DYANClassifier":
        return DYANClassifier(pretraining={"steps": 2}, training={"steps": 2}, **common)
    if name == "TESTClassifier, small":
        return TESTClassifier(None, tokens=1, encoder={"filters": 64}, pretraining={"words": 0}, **common)
    return TESTClassifier(LanguageModel(GPT2, layers=1, device="cpu"), **common)


def measure(name: str, shape: list[int]) -> dict[str, float]:
    """Fit on noisy waves, then predict a tenth of them."""
    torch.set_num_threads(1)
    model, y = build(name), np.arange(shape[0]) % 2
    X = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    X += np.sin(np.outer([0.2, 0.5], np.arange(shape[2])), dtype=np.float32)[y, None]
    build(name).set_params(**{"llm": model.llm} if "TEST" in name else {}).fit(
        X[:2, :1, :9], y[:2]
    )  # warm-up
    start = time.process_time()
    model.fit(X, y).predict(X[::10])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": time.process_time() - start, "peak_gb": peak / 1e9}


def table() -> pd.DataFrame:
    rows = stored("limits").pivot_table(["seconds", "peak_gb"], ["input", "estimator"], "share", sort=False)
    seconds, peaks = rows["seconds"], rows["peak_gb"]
    columns = {
        "CPU seconds, a tenth": seconds[0.1],
        "Full": seconds[1.0],
        "Growth": seconds[1.0] / seconds[0.1],
    }
    columns |= {"Peak GB, a tenth": peaks[0.1], "Peak GB, full": peaks[1.0]}
    return pd.DataFrame(columns).map("{:.1f}".format).rename_axis(["Input", "Estimator"])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--inputs", nargs="+", choices=list(INPUTS), default=list(INPUTS))
    options = parser.parse_args()
    results, context = Results("limits", ["input", "estimator", "share"], options), get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.limits", "transformers.models.gpt2.modeling_gpt2"])
    for what in options.inputs:
        full, axis, names = INPUTS[what]
        for name, share in [(name, share) for name in names for share in (0.1, 1.0)]:
            if not results.has(input=what, estimator=name, share=share):
                shape = [round(size * share) if index == axis else size for index, size in enumerate(full)]
                with ProcessPoolExecutor(1, context) as fresh:
                    figures = fresh.submit(measure, name, shape).result()
                results.add(input=what, estimator=name, share=share, **figures)
                print(what, name, share, figures, flush=True)


if __name__ == "__main__":
    main()
