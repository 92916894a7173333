"""Run this file to write the current format's fixtures: a small saved model of each estimator."""

import json
from pathlib import Path

import torch
from quick_models import QUICK, outputs, quick, waves
from tiny_models import tiny_model

from tsllm_nb import LanguageModel
from tsllm_nb.core.storage import FORMAT

FIXTURES = Path(__file__).with_name("fixtures")


def fixed_llm():
    """A tiny GPT-2 whose weights come from integer arithmetic, and so are the same on every machine."""
    model = tiny_model(width=16, depth=2)
    for number, (name, weight) in enumerate(sorted(model.named_parameters())):
        place = torch.arange(weight.numel()).view_as(weight)
        values = ((place**2 * 31 + place * 17 + number * 101) % 251 - 125) / 512
        weight.data = values + (weight.ndim == 1 and name.endswith("weight"))  # gains lie near one
    return LanguageModel(model, dtype="float32", device="cpu")


def probe(name):
    return waves(name, cases=2, channels=2, length=40)[0]


def main():
    folder, expected = FIXTURES / f"format_{FORMAT}", {}
    for name in QUICK:
        model = quick(name, fixed_llm()).fit(*waves(name, channels=2))
        model.save(folder / name)
        expected[name] = outputs(model, probe(name)).tolist()
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
