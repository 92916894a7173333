"""Time the estimators' public calls with default settings, in CPU seconds on one thread.

python -m benchmarks.speed start      # a new process, up to its first prediction on GunPoint
python -m benchmarks.speed gunpoint   # fit and predict, in plain prompt steps
python -m benchmarks.speed calls      # every call, on a small and a large input
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

import tsllm_nb
from benchmarks import plain
from benchmarks.common import GPT2, Results, arguments, fastest, load_split, stored
from tsllm_nb import LanguageModel, TESTClassifier, load
from tsllm_nb.classic import minirocket
from tsllm_nb.llm.loading import read_weights

ESTIMATORS = [name for name in tsllm_nb.__all__ if name.startswith(("TEST", "DYAN", "Pole"))]
SIZES = {"toy": (16, 1, 40), "small": (50, 1, 100), "large": (500, 3, 200)}  # cases, channels, steps
HISTORY_ROWS_A_CASE, MANY = 10, 1000

FIRST_USE = """
import json, time
marks = {}
from tsllm_nb import TESTClassifier, LanguageModel, load_dataset
marks["import"] = time.process_time()
llm = LLM
marks["load"] = time.process_time()
model = TESTClassifier(llm, random_state=0, verbose=False).fit(*load_dataset("GunPoint", "train"))
model.predict(load_dataset("GunPoint", "test")[0])
marks["fit"] = time.process_time()
print(json.dumps(marks))
"""


def start(options: argparse.Namespace) -> Results:
    results = Results("start", ["llm"], options)
    for name, llm in {"GPT-2": f"LanguageModel({GPT2!r}, layers=1)", "none": "None"}.items():
        if not results.has(llm=name):
            command = [sys.executable, "-c", FIRST_USE.replace("LLM", llm)]
            printed = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"})
            results.add(llm=name, **json.loads(printed))
    return results


def start_table() -> pd.DataFrame:
    names = {"llm": "LLM", "import": "Imported", "load": "LLM loaded", "fit": "Fitted and predicted"}
    return stored("start")[list(names)].rename(columns=names).round(1).astype(str)


def gunpoint(options: argparse.Namespace) -> Results:
    results, (X, y, X_test, _) = Results("gunpoint", ["job"], options), load_split("GunPoint", options.data)
    whole, llm = read_weights(GPT2).requires_grad_(False), LanguageModel(GPT2, layers=1, device="cpu")
    prompt, tokens = torch.randn(10, 768, requires_grad=True), torch.randn(32, 8, 768)
    ours, rival = TESTClassifier(llm, device="cpu", random_state=0, verbose=False), minirocket()
    jobs = {
        "One plain prompt step": partial(plain.prompt_step, whole, prompt, tokens),
        "TESTClassifier": lambda: ours.fit(X, y).predict(X_test),
        "MiniRocket, once compiled": lambda: rival.fit(X, y).predict(X_test),
    }
    if not all(results.has(job=job) for job in jobs):
        for job, seconds in fastest(jobs, 2, time.process_time).items():
            results.add(job=job, seconds=seconds)
    return results


def gunpoint_table() -> pd.DataFrame:
    seconds = stored("gunpoint").set_index("job")["seconds"].rename_axis("Job")
    steps = seconds / seconds["One plain prompt step"]
    return pd.DataFrame({"Seconds": seconds, "Plain prompt steps": steps}).map("{:.2f}".format)


def waves(cases: int, channels: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Noisy sines, and for each a frequency of 1, 2 or 3."""
    rng = np.random.default_rng(0)
    frequency = rng.integers(1, 4, cases)
    phases = 0.1 * frequency[:, None, None] * np.arange(steps) + 6 * rng.random((cases, channels, 1))
    return np.sin(phases) + 0.3 * rng.normal(size=phases.shape), frequency


def prepared(
    name: str, size: str, device: str, source: str = GPT2
) -> tuple[Any, Callable[[], Any], Callable[[Any], Any]]:
    """An estimator with its LLM loaded, a call that fits it, and one that answers for new cases."""
    cases, channels, steps = SIZES[size]
    model, (X, y) = getattr(tsllm_nb, name)(device=device, verbose=False), waves(cases, channels, steps)
    settings: dict[str, Any] = {"random_state": 0}
    if name.startswith("TEST"):
        whole = name == "TESTDescriber"
        settings["llm"] = LanguageModel(source, layers=None if whole else 1, device=device)
    if name.endswith("Forecaster"):
        settings |= {"context": min(96, steps), "horizon": 24 if size != "toy" else 4}
        X, y = waves(1, channels, HISTORY_ROWS_A_CASE * cases)[0][0], None
    if name == "TESTDescriber":
        X, y = tsllm_nb.captioned_series(cases, seed=0)
        answer = partial(model.match, texts=["fast cycles", "a slow rise"])
    else:
        answer = model.transform if name == "TESTEmbedder" else model.predict
    return model.set_params(**settings), partial(model.fit, X, y), answer


def time_calls(name: str, size: str) -> dict[str, float]:
    (model, fit, answer), new, seconds = prepared(name, size, "cpu"), waves(MANY, *SIZES[size][1:])[0], {}
    with tempfile.TemporaryDirectory() as folder:
        calls = {
            "fit": fit,
            "many": lambda: answer(new),
            "one": lambda: answer(new[:1]),
            "explain": lambda: model.nearest_words(new[0]) if name.startswith("TEST") else model.poles(),
            "save": lambda: model.save(folder),
            "load": lambda: load(folder, getattr(model, "llm", None), "cpu"),
        }
        for call, work in calls.items():
            began = time.process_time()
            work()
            seconds[call] = time.process_time() - began
    return seconds


def calls(options: argparse.Namespace) -> Results:
    results = Results("calls", ["estimator", "size"], options)
    torch.optim.Adam([torch.zeros(1)])  # its first use imports for a second
    for name in ESTIMATORS:
        for size in ("small", "large"):
            if name != "TESTDescriber" and not results.has(estimator=name, size=size):
                results.add(estimator=name, size=size, **time_calls(name, size))
    return results


def calls_table() -> pd.DataFrame:
    rows = stored("calls").set_index(["estimator", "size"]).rename_axis(["Estimator", "Input"])
    seconds = {"fit": "`fit`, s", "many": f"Predict {MANY:,}, s"}
    quick = {"one": "Predict one, ms", "explain": "`nearest_words` or `poles`, ms", "load": "`load`, ms"}
    columns = [rows[list(seconds)].map("{:.2f}".format), (1000 * rows[list(quick)]).map("{:.0f}".format)]
    return pd.concat(columns, axis=1).rename(columns=seconds | quick)


def main() -> None:
    parser, parts = arguments(__doc__), {"start": start, "gunpoint": gunpoint, "calls": calls}
    parser.add_argument("parts", nargs="+", choices=list(parts))
    options = parser.parse_args()
    torch.set_num_threads(1)
    for part in options.parts:
        print(parts[part](options).table.to_string(index=False))


if __name__ == "__main__":
    main()
