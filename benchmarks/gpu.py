"""Everything that needs a GPU: the CUDA tests, the prompt step, every estimator and the GPU chapter.

python -m benchmarks.gpu                         # `make gpu` also writes the docs' tables
python -m benchmarks.gpu --small --device cpu    # the same code at toy sizes, to try it; stores nothing
"""

import argparse
import gc
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from transformers import AutoModel, GPT2Config, LlamaConfig, PreTrainedConfig

from benchmarks import plain
from benchmarks.common import GPT2, HERE, RESULTS, Results, arguments, fastest, stored
from benchmarks.language_models import inputs, our_step
from benchmarks.speed import ESTIMATORS, SIZES, prepared, waves
from tsllm_nb import LanguageModel
from tsllm_nb.core.devices import CPU, choose_device
from tsllm_nb.llm.loading import read_tokenizer

# Speed does not depend on the weights' values, so these are drawn and nothing is downloaded.
SHAPES = {"GPT-2": GPT2Config(), "LLaMA 7B": LlamaConfig()}
TOY_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
TOY_SHAPES = {"GPT-2": GPT2Config(**TOY_SIZES), "LLaMA 7B": LlamaConfig(**TOY_SIZES, intermediate_size=64)}
BATCHES, MANY = (32, 256), 100_000
CHECKS = {
    "tests": ["pytest", "-q", "tests/test_cuda.py"],
    "chapter": ["tools.lessons", "nbs/4_practice/03_large_models.ipynb"],
}


def finished_time(device: torch.device) -> float:
    """The time once `device` has done all that it was given."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def hardware(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU, two threads"


def seconds_and_memory(step: Callable[[], object], device: torch.device) -> dict[str, float]:
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    try:
        seconds = fastest({"step": step}, 5, partial(finished_time, device))["step"]
    except torch.OutOfMemoryError:
        return {"seconds": math.nan, "gigabytes": math.nan}
    peak = torch.cuda.max_memory_allocated(device) if device.type == "cuda" else math.nan
    return {"seconds": seconds, "gigabytes": peak / 1e9}


def plain_step(config: PreTrainedConfig, device: torch.device) -> Callable[[int], Callable[[], object]]:
    with device:
        network = AutoModel.from_config(config, dtype=torch.float32).eval().requires_grad_(False)

    def for_batch(cases: int) -> Callable[[], object]:
        prompt, tokens = (
            torch.randn(*shape, config.hidden_size, device=device) for shape in [(10,), (cases, 8)]
        )
        return partial(plain.prompt_step, network, prompt.requires_grad_(), tokens)

    return for_batch


def library_step(
    config: PreTrainedConfig, device: torch.device, **options: object
) -> Callable[[int], Callable[[], object]]:
    with tempfile.TemporaryDirectory() as folder:
        config.save_pretrained(folder)
        llm = LanguageModel(folder, random_weights=True, device=device, **options)
    return lambda cases: partial(our_step, llm, *inputs(llm, cases))


WAYS = {
    "plain": plain_step,
    "auto": library_step,
    "float16": partial(library_step, dtype="float16"),
    "float16, checkpointed": partial(library_step, dtype="float16", gradient_checkpointing=True),
}


def time_way(way: str, config: PreTrainedConfig, device: torch.device) -> list[dict[str, float]]:
    """A row for each batch size."""
    gc.collect()  # the last model must leave the card first
    try:
        step_for = WAYS[way](config, device)
    except torch.OutOfMemoryError:
        return [{"seconds": math.nan, "gigabytes": math.nan} for _ in BATCHES]
    return [seconds_and_memory(step_for(cases), device) for cases in BATCHES]


def prompt(options: argparse.Namespace, device: torch.device) -> Results:
    results = Results("gpu_prompt", ["device", "shape", "way", "cases"], options)
    for shape, config in (TOY_SHAPES if options.small else SHAPES).items():
        for way in WAYS:
            key = {"device": hardware(device), "shape": shape, "way": way}
            if not results.has(**key, cases=BATCHES[-1]):
                for cases, row in zip(BATCHES, time_way(way, config, device), strict=True):
                    results.add(**key, cases=cases, **row)
    return results


def time_estimator(name: str, device: torch.device, small: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as toy:
        if small:
            AutoModel.from_config(TOY_SHAPES["GPT-2"]).save_pretrained(toy)
            read_tokenizer(GPT2).save_pretrained(toy)
        model, fit, answer = prepared(name, "toy" if small else "small", str(device), toy if small else GPT2)
    if small or name == "TESTDescriber":  # whose whole fit takes a CPU many minutes
        stages = [key for key in model.get_params() if key.endswith("__steps")]
        model.set_params(**dict.fromkeys(stages, 1 if small else 50))
    new = waves(8 if small else MANY, *SIZES["small"][1:])[0]
    jobs = {"fit": fit, "predict": lambda: answer(new)}
    return fastest(jobs, 1, partial(finished_time, device))


def estimators(options: argparse.Namespace, device: torch.device) -> Results:
    results = Results("gpu_estimators", ["device", "estimator"], options)
    for name in ESTIMATORS:
        for place in (device, CPU):
            key = {"device": hardware(place), "estimator": name}
            if not results.has(**key):
                results.add(**key, **time_estimator(name, place, options.small))
    return results


def prompt_table() -> pd.DataFrame:
    rows = stored("gpu_prompt").set_index(["device", "shape", "cases", "way"]).sort_index()
    yardstick = rows["seconds"].xs("plain", level="way").reindex(rows.index.droplevel("way"))
    return rows[["seconds", "gigabytes"]].assign(**{"speed-up": yardstick.to_numpy() / rows["seconds"]})


def estimators_table() -> pd.DataFrame:
    rows = stored("gpu_estimators").set_index(["estimator", "device"])[["fit", "predict"]]
    speed_ups = rows.rdiv(rows.xs(hardware(CPU), level="device"), level="estimator")
    return rows.add_suffix(", s").join(speed_ups.add_suffix(", speed-up"))


def main() -> None:
    parser, timings = arguments(__doc__), {"prompt": prompt, "estimators": estimators}
    parser.add_argument(
        "--parts", nargs="+", choices=[*CHECKS, *timings], default=["tests", *timings, "chapter"]
    )
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--small", action="store_true", help="toy sizes; stored only in a --results folder")
    options, failed = parser.parse_args(), []
    try:
        device = choose_device(options.device)
    except ValueError as error:
        parser.error(f"{error} To try this command without a GPU, add --small --device cpu.")
    torch.set_num_threads(2)
    with tempfile.TemporaryDirectory() as scratch:
        if options.small and options.results == RESULTS:
            options.results = Path(scratch)
        for part in options.parts:
            if part in timings:
                print(timings[part](options, device).table.to_string(index=False), flush=True)
                gc.collect()
                torch.cuda.empty_cache()  # the chapter runs in a process of its own
            elif subprocess.run([sys.executable, "-m", *CHECKS[part]], cwd=HERE.parent).returncode:
                failed.append(part)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
