"""A prompt step on real models: its time beside the plain step's, and its error in each precision.

python -m benchmarks.language_models [MODEL ...]
"""

import time
from collections.abc import Callable
from functools import partial

import pandas as pd
import torch
from torch import Tensor, nn

from benchmarks import plain
from benchmarks.common import GPT2, Results, arguments, fastest, stored
from tsllm_nb import LanguageModel
from tsllm_nb.llm.loading import DTYPES, read_weights

MODELS = (GPT2, "google-bert/bert-base-uncased", "HuggingFaceTB/SmolLM2-135M-Instruct")
CASES, TOKENS, PROMPT = 32, 8, 10


def inputs(llm: LanguageModel, cases: int = CASES) -> tuple[Tensor, Tensor]:
    """A prompt and tokens, random and as long as words."""
    generator, spread = torch.Generator().manual_seed(0), llm.word_norm / llm.width**0.5
    shapes = (PROMPT, llm.width), (cases, TOKENS, llm.width)
    prompt, tokens = (spread * torch.randn(shape, generator=generator).to(llm.device) for shape in shapes)
    return prompt.requires_grad_(), tokens


def our_step(llm: LanguageModel, prompt: Tensor, tokens: Tensor) -> Tensor:
    # The plain step reads the states after the final normalisation, so ours pays for that too.
    final_norm = getattr(llm.network, "ln_f", None) or getattr(llm.network, "norm", nn.Identity())
    states: Tensor = final_norm(llm.states(tokens, prompt, (llm.layers,))[:, 0])
    states.square().mean().backward()
    return states.detach()


def outcome(step: Callable[[Tensor, Tensor], Tensor], llm: LanguageModel) -> tuple[Tensor, Tensor]:
    """States and gradient, for two cases: a CPU that imitates 16 bits is very slow."""
    prompt, tokens = inputs(llm, cases=2)
    return step(prompt, tokens), prompt.grad


def measure(name: str, layers: int | None, runs: int) -> dict[str, float]:
    exact = LanguageModel(name, layers=layers, dtype="float32", device="cpu")
    reference = read_weights(name, dtype=torch.float32, num_hidden_layers=exact.layers).requires_grad_(False)
    steps, row = {"plain": partial(plain.prompt_step, reference)}, {"blocks": exact.layers}
    expected = outcome(steps["plain"], exact)
    for dtype in DTYPES:
        llm = exact if dtype == "float32" else LanguageModel(name, layers=layers, dtype=dtype, device="cpu")
        found = outcome(partial(our_step, llm), llm)
        for what, ours, theirs in zip(("states", "gradient"), found, expected, strict=True):
            row[f"{dtype} {what}"] = float((ours - theirs).norm() / theirs.norm())
    steps["float32"] = partial(our_step, exact)
    if (auto := LanguageModel(name, layers=layers, device="cpu")).dtype == torch.bfloat16:
        steps["bfloat16"] = partial(our_step, auto)
    jobs = {way: partial(step, *inputs(exact)) for way, step in steps.items()}
    return row | fastest(jobs, runs, time.process_time)


def _rows() -> pd.DataFrame:
    rows = stored("language_models")
    return rows.set_index(
        [rows["model"].str.split("/").str[-1].rename("Model"), rows["blocks"].rename("Blocks")]
    )


def speed_table() -> pd.DataFrame:
    rows = _rows()
    table = pd.DataFrame({"Plain, s": rows["plain"]})
    for dtype in rows.columns.intersection(list(DTYPES)):
        table[f"{dtype}, s"] = rows[dtype]
        table[f"{dtype}, speed-up"] = (rows["plain"] / rows[dtype]).map("{:.1f}".format)
    return table


def error_table() -> pd.DataFrame:
    return _rows().filter(regex="16 (states|gradient)").map("{:.1g}".format)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--layers", nargs="+", default=["2", "all"])
    parser.add_argument("--runs", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(1)
    results = Results("language_models", ["model", "kept"], options)
    for name in options.models:
        for kept in options.layers:
            if not results.has(model=name, kept=kept):
                row = measure(name, None if kept == "all" else int(kept), options.runs)
                results.add(model=name, kept=kept, **row)
    print(results.table.to_string(index=False))


if __name__ == "__main__":
    main()
