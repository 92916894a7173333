"""Time the public calls of all six estimators, with default settings.

python -m benchmarks.speed ../shared gunpoint   # fit and predict, in plain prompt steps; wall time
python -m benchmarks.speed ../shared calls      # every call on a small and a large input; CPU time
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModel

import tsllm_nb
from benchmarks.common import RESULTS, Results, load_plain
from tsllm_nb import LanguageModel, TESTClassifier, load, load_dataset
from tsllm_nb.classic import minirocket

GPT2 = "openai-community/gpt2"
ESTIMATORS = [name for name in tsllm_nb.__all__ if name.startswith(("TEST", "DYAN"))]
SIZES = {"small": (50, 1, 100), "large": (1000, 3, 300)}  # cases, channels, steps
HISTORY_ROWS = {"small": 500, "large": 10_000}
MANY = 2000


def gunpoint(shared: Path) -> None:
    plain = load_plain(shared)
    whole = AutoModel.from_pretrained(GPT2).eval().requires_grad_(False)
    prompt, tokens = torch.randn(10, 768, requires_grad=True), torch.randn(32, 8, 768)
    unit = plain.best_seconds(lambda: plain.prompt_step(whole, prompt, tokens))
    (X, y), (X_test, _) = (load_dataset("GunPoint", split=split) for split in ("train", "test"))
    print(f"one plain prompt step: {unit:.2f} s")
    models = {"MiniRocket": minirocket()}
    for dtype in ("auto", "float32"):
        llm = LanguageModel(GPT2, layers=1, dtype=dtype)
        models[f"TESTClassifier, {llm.dtype}"] = TESTClassifier(llm, random_state=0, verbose=False)
    for name, model in models.items():
        seconds = plain.best_seconds(lambda model=model: model.fit(X, y).predict(X_test))
        print(f"{name}: {seconds:.2f} s, {seconds / unit:.1f} steps")


def waves(cases: int, channels: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Noisy sines, and for each a frequency of 1, 2 or 3."""
    rng = np.random.default_rng(0)
    frequency = rng.integers(1, 4, cases)
    phases = 0.1 * frequency[:, None, None] * np.arange(steps) + 6 * rng.random((cases, channels, 1))
    return np.sin(phases) + 0.3 * rng.normal(size=phases.shape), frequency


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def time_calls(name: str, size: str, llm: LanguageModel) -> dict[str, float]:
    given: dict[str, Any] = {"llm": llm} if name.startswith("TEST") else {}
    cases, channels, steps = SIZES[size]
    (X, y), new = waves(cases, channels, steps), waves(MANY, channels, steps)[0]
    settings: dict[str, Any] = {"random_state": 0, "verbose": False}
    if name.endswith("Forecaster"):
        settings |= {"context": 96, "horizon": 24}
        X, y = waves(1, channels, HISTORY_ROWS[size])[0][0], None
    model = getattr(tsllm_nb, name)(**given, **settings)
    apply = model.transform if name == "TESTEmbedder" else model.predict
    with tempfile.TemporaryDirectory() as folder:
        calls = {
            "fit": lambda: model.fit(X, y),
            "many": lambda: apply(new),
            "one": lambda: apply(new[:1]),
            "explain": (lambda: model.nearest_words(new[0])) if given else lambda: model.poles(),
            "save": lambda: model.save(folder),
            "load": lambda: load(folder, **given),
        }
        return {call: round(cpu_seconds(work), 4) for call, work in calls.items()}


def calls(path: Path) -> None:
    for statement in [
        "import tsllm_nb",
        *(f"from tsllm_nb import {n}" for n in ("TESTClassifier", "DYANClassifier")),
    ]:
        code = f"import time; start = time.process_time(); {statement}; print(time.process_time() - start)"
        print(f"{statement}: {float(subprocess.check_output([sys.executable, '-c', code])):.3f} s")
    results, llm = Results(path), LanguageModel(GPT2, layers=1)
    for size in SIZES:
        for name in ESTIMATORS:
            if not results.has(estimator=name, size=size):
                results.add(estimator=name, size=size, **time_calls(name, size, llm))
    print(results.table.to_string(index=False))
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("what", choices=["gunpoint", "calls"])
    parser.add_argument("--results", type=Path, default=RESULTS / "calls.csv")
    args = parser.parse_args()
    gunpoint(args.shared) if args.what == "gunpoint" else calls(args.results)
