"""A prompt step, loading and one case's latency, beside the obvious way, on four real models.

python -m benchmarks.language_models ../shared [MODEL ...]

Times are wall-clock seconds, or CPU seconds when torch has one thread.
"""

import argparse
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType

import torch
from torch import Tensor, nn
from transformers import AutoModel

from benchmarks.common import RESULTS, Results, load_plain
from tsllm_nb.llm.loading import read_weights
from tsllm_nb.llm.model import LanguageModel

MODELS = (
    "openai-community/gpt2",
    "openai-community/gpt2-medium",
    "google-bert/bert-base-uncased",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)
CASES, TOKENS, PROMPT = 32, 8, 10
clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter


def best_in_turns(jobs: Mapping[str, Callable[[], object]], runs: int) -> dict[str, float]:
    """Each job's fastest run. The jobs take turns, so that a busy moment slows them alike."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(runs):
        for name, job in jobs.items():
            start = clock()
            job()
            seconds[name].append(clock() - start)
    return {name: min(times) for name, times in seconds.items()}


def relative_error(ours: Tensor, theirs: Tensor) -> float:
    return float((ours - theirs).norm() / theirs.norm())


def measure(plain: ModuleType, name: str, layers: int | None, runs: int) -> list[dict[str, object]]:
    """One row for each precision."""
    cut = {} if layers is None else {"num_hidden_layers": layers}
    reference = read_weights(name, AutoModel, dtype=torch.float32, **cut).eval().requires_grad_(False)
    # The yardstick reads the state after the final normalisation, so our step pays for that too.
    final_norm = getattr(reference, "ln_f", None) or getattr(reference, "norm", nn.Identity())
    models, loads = {}, {}
    for dtype in ("float32", "bfloat16"):
        start = clock()
        models[dtype] = LanguageModel(name, layers=layers, dtype=dtype, device="cpu")
        loads[dtype] = clock() - start
    exact, generator = models["float32"], torch.Generator().manual_seed(0)
    spread = exact.word_norm / exact.width**0.5
    prompt = (spread * torch.randn(PROMPT, exact.width, generator=generator)).requires_grad_()
    tokens = spread * torch.randn(CASES, TOKENS, exact.width, generator=generator)

    def our_step(llm: LanguageModel) -> Tensor:
        states: Tensor = final_norm(llm.states(tokens, prompt, (llm.layers,))[:, 0])
        states.square().mean().backward()
        return states.detach()

    steps: dict[str, Callable[[], Tensor]] = {"plain": lambda: plain.prompt_step(reference, prompt, tokens)}
    steps |= {dtype: partial(our_step, llm) for dtype, llm in models.items()}
    states, gradients = {}, {}
    for way, step in steps.items():  # also the warm-up
        states[way], gradients[way], prompt.grad = step(), prompt.grad, None
    seconds = best_in_turns(steps, runs)
    one_case = {"plain": lambda: reference(inputs_embeds=torch.cat([prompt, tokens[0]])[None])}
    one_case |= {d: lambda m=m: m.states(tokens[:1], prompt, (m.layers,)) for d, m in models.items()}
    with torch.no_grad():
        latency = best_in_turns(one_case, 5)
    return [
        {
            "blocks": exact.layers,
            "dtype": dtype,
            "plain_step_s": seconds["plain"],
            "step_s": seconds[dtype],
            "speed_up": seconds["plain"] / seconds[dtype],
            "state_error": relative_error(states[dtype], states["plain"]),
            "gradient_error": relative_error(gradients[dtype], gradients["plain"]),
            "load_s": loads[dtype],
            "plain_one_case_ms": 1000 * latency["plain"],
            "one_case_ms": 1000 * latency[dtype],
        }
        for dtype in models
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--layers", nargs="+", default=["2", "all"])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    plain, results = load_plain(options.shared), Results(RESULTS / "language_models.csv")
    for name in options.models:
        for layers in options.layers:
            key = {"model": name, "kept": f"{layers} blocks", "threads": torch.get_num_threads()}
            if not results.has(**key):
                for row in measure(plain, name, None if layers == "all" else int(layers), options.runs):
                    results.add(**key, **row)
    print(results.table.to_string(index=False))


if __name__ == "__main__":
    main()
