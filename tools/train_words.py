"""Train the weights that ship in tsllm_nb/weights, from generated series alone.

python -m tools.train_words namer       # the small network that gives every TEST token its word
python -m tools.train_words describer   # TESTDescriber.pretrained(), which is built on the namer

Each runs on one thread, so that the same CPU gives the same weights.
"""

import argparse
from pathlib import Path

import safetensors.torch
import torch

from tsllm_nb import LanguageModel, TESTDescriber, captioned_series
from tsllm_nb.align.naming import WEIGHTS, fit_namer
from tsllm_nb.align.shapes import named_tokens
from tsllm_nb.core.training import Trainer

GPT2, SEED, SERIES = "openai-community/gpt2", 0, 40_000


def train_namer() -> None:
    looks, shapes = named_tokens(25_000, SEED)
    torch.manual_seed(SEED)
    namer = fit_namer(looks, shapes, 5000, Trainer(SEED, verbose=True))
    WEIGHTS.mkdir(exist_ok=True)
    (WEIGHTS / "namer.safetensors").write_bytes(safetensors.torch.save(namer.state_dict()))


def train_describer(random_weights: bool = False, checkpoint: Path | None = None) -> TESTDescriber:
    llm = LanguageModel(GPT2, dtype="float32", device="cpu", random_weights=random_weights)
    describer = TESTDescriber(llm, device="cpu", random_state=SEED)
    return describer.fit(*captioned_series(SERIES, SEED), checkpoint=checkpoint)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["namer", "describer"])
    parser.add_argument("--checkpoint", type=Path, help="a folder to resume the describer's training from")
    options = parser.parse_args()
    torch.set_num_threads(1)
    if options.part == "namer":
        train_namer()
    else:
        train_describer(checkpoint=options.checkpoint).save(WEIGHTS / "describer")


if __name__ == "__main__":
    main()
