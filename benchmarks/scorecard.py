"""Score classifiers on folders of archive data sets. A stopped run goes on where it was.

python -m benchmarks.scorecard ../shared/data/ucr ../shared/data/uea
python -m benchmarks.scorecard my_sets --methods default tsllm_nb:DYANClassifier --results mine.csv
"""

import argparse
import pkgutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed, parallel_config

from benchmarks.common import DEVELOPMENT_SETS, RESULTS, Results, read_split
from tsllm_nb import LanguageModel, TESTClassifier, TESTEmbedder
from tsllm_nb.classic import dtw, minirocket

LABEL_DRAWS = 3
Score = tuple[float, float]  # accuracy, and CPU seconds to fit and predict


@cache
def gpt2(layers: int | None = 1, random_weights: bool = False) -> LanguageModel:
    return LanguageModel("openai-community/gpt2", layers=layers, random_weights=random_weights)


@cache
def compiled(baseline: Callable[[], Any]) -> Callable[[], Any]:
    """`baseline`, after numba has compiled it, so that no data set is charged for that."""
    for channels in (1, 2):
        X = np.random.default_rng(0).normal(size=(4, channels, 20))
        for cases in (X, [case[:, : 17 + n] for n, case in enumerate(X)]):
            baseline().fit(cases, [0, 1, 0, 1]).predict(cases)
    return baseline


@dataclass
class Trial:
    """One data set and seed. The variants of TEST share an embedder, and each is charged its time."""

    folder: Path
    seed: int

    def __post_init__(self) -> None:
        self.X, self.y, self.X_test, self.y_test = read_split(self.folder)
        self.common = {"random_state": self.seed, "verbose": False}

    def score(self, model: Any, rows: Any = None) -> Score:
        X, y = (self.X, self.y) if rows is None else ([self.X[row] for row in rows], self.y[rows])
        start = time.process_time()
        return model.fit(X, y).score(self.X_test, self.y_test), time.process_time() - start

    def fit_embedder(self, **pretraining: int) -> tuple[TESTEmbedder, float]:
        embedder, start = TESTEmbedder(gpt2(), pretraining=pretraining, **self.common), time.process_time()
        return embedder.fit(self.X), time.process_time() - start

    @cached_property
    def pretrained(self) -> tuple[TESTEmbedder, float]:
        return self.fit_embedder()

    @cached_property
    def untrained(self) -> tuple[TESTEmbedder, float]:
        return self.fit_embedder(steps=0)

    def through(self, llm: Any, start: tuple[TESTEmbedder, float], rows: Any = None) -> Score:
        accuracy, seconds = self.score(TESTClassifier(llm, embedder=start[0], **self.common), rows)
        return accuracy, seconds + start[1]

    def few_labels(self, start: tuple[TESTEmbedder, float]) -> Score:
        """The mean over random tenths of each class's labels, at least one. The embedder saw every series."""
        rng, scores = np.random.default_rng(self.seed), []
        for _ in range(LABEL_DRAWS):
            classes = [rng.permutation(np.flatnonzero(self.y == label)) for label in np.unique(self.y)]
            rows = np.concatenate([rows[: max(1, round(len(rows) / 10))] for rows in classes])
            scores.append(self.through(gpt2(), start, rows))
        return tuple(np.mean(scores, axis=0))


METHODS: dict[str, Callable[[Trial], Score]] = {
    "default": lambda trial: trial.through(gpt2(), trial.pretrained),
    "no-llm": lambda trial: trial.through(None, trial.pretrained),
    "random-llm": lambda trial: trial.through(gpt2(random_weights=True), trial.pretrained),
    "untrained": lambda trial: trial.through(gpt2(), trial.untrained),
    "default-tenth": lambda trial: trial.few_labels(trial.pretrained),
    "untrained-tenth": lambda trial: trial.few_labels(trial.untrained),
    "minirocket": lambda trial: trial.score(compiled(minirocket)(random_state=trial.seed)),
    "dtw": lambda trial: trial.score(compiled(dtw)()),
    "paper": lambda trial: trial.score(TESTClassifier(gpt2(None), preset="paper", **trial.common)),
}


# Each undoes one of the default preset's additions to the paper.
UNDONE: dict[str, dict[str, Any]] = {
    "deep-encoder": {"encoder": {"kind": "deep", "alone": True}},
    "eight-tokens": {"tokens": 8},
    "gradient-head": {"head": "gradient"},
}


def run_method(method: str, trial: Trial) -> Score:
    if method in METHODS:
        return METHODS[method](trial)
    if method in UNDONE:
        return trial.score(TESTClassifier(gpt2(), **UNDONE[method], **trial.common))
    model = pkgutil.resolve_name(method)()
    return trial.score(model.set_params(**{k: v for k, v in trial.common.items() if k in model.get_params()}))


def run_set(folder: Path, seed: int, methods: list[str]) -> list[dict[str, Any]]:
    trial, key = Trial(folder, seed), {"archive": folder.parent.name, "dataset": folder.name, "seed": seed}
    scores = {method: run_method(method, trial) for method in methods}
    return [key | {"method": m, "accuracy": a, "seconds": round(s, 2)} for m, (a, s) in scores.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, help="each holds NAME/NAME_TRAIN.ts and _TEST.ts")
    parser.add_argument(
        "--methods", nargs="+", default=list(METHODS), help=f"{[*METHODS, *UNDONE]}, or module:Class"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--jobs", type=int, default=-1, help="data sets at once, on one thread each")
    parser.add_argument("--results", type=Path, default=RESULTS / "scorecard.csv")
    parser.add_argument("--development", action="store_true", help="only the sets that may guide a default")
    args = parser.parse_args()
    sets = [file.parent for folder in args.folders for file in sorted(folder.glob("*/*_TRAIN.ts"))]
    sets = [folder for folder in sets if folder.name in DEVELOPMENT_SETS or not args.development]
    if not sets:
        parser.error("these folders hold no NAME/NAME_TRAIN.ts")
    results = Results(args.results)

    def jobs() -> Iterator[Any]:
        for seed in args.seeds:
            for folder in sets:
                left = [m for m in args.methods if not results.has(dataset=folder.name, seed=seed, method=m)]
                if left:
                    yield delayed(run_set)(folder, seed, left)

    with parallel_config("loky", inner_max_num_threads=1):
        for rows in Parallel(args.jobs, return_as="generator_unordered")(list(jobs())):
            for row in rows:
                results.add(**row)
            print(rows[0]["dataset"], *(f"{row['method']} {row['accuracy']:.3f}" for row in rows), flush=True)


if __name__ == "__main__":
    # Workers must find these functions by name, or each job would load its own language model.
    from benchmarks.scorecard import main as run

    run()
