"""What `compare` costs, beside the same fits made one by one with nothing shared.

python -m benchmarks.comparison ../shared
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import RESULTS, Results, read_split
from tsllm_nb import LanguageModel, TESTClassifier, compare
from tsllm_nb.evaluation.controls import changed
from tsllm_nb.evaluation.trials import CaseTrial, Trial


def one_by_one(model: TESTClassifier, trial: Trial) -> None:
    random = LanguageModel(model.llm, layers=1, random_weights=True)
    controls: tuple[dict[str, object], ...]
    controls = ({}, {"llm": random}, {"llm": None}, {"pretraining__steps": 0})
    for variant in (*(changed(model, **control) for control in controls), *trial.baselines().values()):
        trial.marks(variant.fit(trial.X, trial.y))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    X, y, X_test, y_test = split = read_split(parser.parse_args().shared / "data" / "ucr" / "ECG200")
    model = TESTClassifier(random_state=0, verbose=False)
    brief = changed(model, pretraining__steps=1, prompt__steps=1, encoder__filters=32)
    compare(brief, X[:8], y[:8], X_test[:2], y_test[:2], seeds=1)  # imports and compilation

    jobs: dict[str, Callable[[], object]] = {
        "compare": lambda: compare(model, *split, seeds=1),
        "one by one": lambda: one_by_one(model, CaseTrial(*split, regression=False, share=0.2)),
    }
    results = Results(RESULTS / "comparison.csv")
    for name, job in jobs.items():
        if not results.has(method=name):
            began = time.process_time()
            job()
            results.add(dataset="ECG200", method=name, cpu_s=round(time.process_time() - began, 1))
    print(results.table.to_string(index=False))


if __name__ == "__main__":
    main()
