"""What one seed of `compare` costs, beside the same fits made one by one with nothing shared.

python -m benchmarks.comparison
"""

import time
from functools import partial
from typing import Any

import pandas as pd
import torch

from benchmarks.common import GPT2, Results, arguments, fastest, load_split, stored
from tsllm_nb import LanguageModel, TESTClassifier, compare
from tsllm_nb.comparison import changed
from tsllm_nb.evaluation import CaseTrial


def one_by_one(model: TESTClassifier, split: tuple[Any, ...]) -> None:
    trial, random = CaseTrial(*split, regression=False, share=0.2), LanguageModel(GPT2, layers=1).randomised()
    controls = ({}, {"llm": random}, {"llm": None}, {"pretraining__steps": 0})
    for variant in (*(changed(model, **control) for control in controls), *trial.baselines().values()):
        trial.marks(variant.fit(trial.X, trial.y))


def table() -> pd.DataFrame:
    return stored("comparison").set_index(["dataset", "method"])[["seconds"]].map("{:.1f}".format)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--dataset", default="GunPoint")
    options = parser.parse_args()
    torch.set_num_threads(1)
    results, name = Results("comparison", ["dataset", "method"], options), options.dataset
    model, split = TESTClassifier(device="cpu", random_state=0, verbose=False), load_split(name, options.data)
    jobs = {
        "compare": partial(compare, model, *split, seeds=1),
        "one by one": partial(one_by_one, model, split),
    }
    if not all(results.has(dataset=name, method=method) for method in jobs):
        for method, seconds in fastest(jobs, 1, time.process_time).items():
            results.add(dataset=name, method=method, seconds=seconds)
    print(results.table.to_string(index=False))


if __name__ == "__main__":
    main()
