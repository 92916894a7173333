"""Score classifiers on 36 archive sets, as they are and with their test series changed.

python -m benchmarks.scorecard --data FOLDER
python -m benchmarks.scorecard --sets GunPoint --methods default tsllm_nb:DYANClassifier --results mine
"""

import pkgutil
import time
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.changes import CHANGES, changed
from benchmarks.common import GPT2, Results, arguments, load_split
from tsllm_nb import LanguageModel, TESTClassifier, TESTEmbedder
from tsllm_nb.classic import ClassicClassifier, minirocket
from tsllm_nb.core.estimator import sample_by_class

ARCHIVES = {
    "UCR": (
        *("ACSF1", "ArrowHead", "Beef", "BirdChicken", "CBF", "Chinatown", "Coffee", "CricketX"),
        *("DodgerLoopDay", "ECG200", "ECGFiveDays", "FaceFour", "GunPoint", "ItalyPowerDemand", "Lightning7"),
        *("MedicalImages", "MoteStrain", "OSULeaf", "PhalangesOutlinesCorrect", "PickupGestureWiimoteZ"),
        *("Plane", "PowerCons", "SonyAIBORobotSurface1", "Strawberry", "SwedishLeaf", "SyntheticControl"),
        *("Trace", "TwoLeadECG"),
    ),
    "UEA": (
        *("AtrialFibrillation", "BasicMotions", "ERing", "Handwriting", "JapaneseVowels", "Libras"),
        *("NATOPS", "RacketSports"),
    ),
}
SAMPLE = 100  # test cases for every score but the clean one
Row = dict[str, Any]


@cache
def language_model(name: str = GPT2, layers: int | None = 1, random_weights: bool = False) -> LanguageModel:
    return LanguageModel(name, layers=layers, random_weights=random_weights)


class MultiRocketHydra(ClassicClassifier):
    """aeon's, given the same scaled and filled series as MiniRocket."""

    def _fit(self, model: Any, *data: Any) -> None:
        from aeon.classification.convolution_based import MultiRocketHydraClassifier

        super()._fit(MultiRocketHydraClassifier(random_state=self.random_state), *data)


PEERS = {"minirocket": minirocket(), "multirocket-hydra": MultiRocketHydra("multirocket-hydra")}
# Each method's changed tests. "sample" is the same cases unchanged, and "tenth" has a tenth of the labels.
METHODS = {
    "default": ["clean", *CHANGES, "tenth"],
    "untrained": ["sample", "noise", "tenth"],
    "minirocket": ["clean", *CHANGES],
    "multirocket-hydra": ["clean", "noise"],
}
HEADLINE = ("clean", "noise", "tenth")  # the other tests, and the slowest peer, have only seed 0


def warm_up(methods: list[str]) -> None:
    """Imports, numba's compilation and the word table's principal axes are charged to no data set."""
    for channels, method in product((1, 2), methods):
        X = np.random.default_rng(0).normal(size=(4, channels, 20))
        PEERS.get(method, TESTClassifier(language_model(), verbose=False)).fit(X, [0, 1, 0, 1]).predict(X)


class Trial:
    """One data set and seed."""

    def __init__(self, name: str, seed: int, data: Path | None) -> None:
        self.X, self.y, self.X_test, self.y_test = load_split(name, data)
        self.seed, self.common = seed, {"random_state": seed, "verbose": False}
        self.chosen = np.random.default_rng(seed).permutation(len(self.y_test))[:SAMPLE]

    def build(self, method: str) -> Any:
        if method in ("default", "untrained"):
            pretraining = {"steps": 0} if method == "untrained" else {}
            embedder = TESTEmbedder(language_model(), pretraining=pretraining, **self.common).fit(self.X)
            return TESTClassifier(language_model(), embedder=embedder, **self.common)
        model = PEERS.get(method) or pkgutil.resolve_name(method)()
        return model.set_params(**{k: v for k, v in self.common.items() if k in model.get_params()})

    def tenth(self) -> tuple[list[Any], Any]:
        """A tenth of each class, and at least one case."""
        codes = torch.from_numpy(np.unique(self.y, return_inverse=True)[1])
        kept = sample_by_class(
            codes, lambda n: max(1, round(n / 10)), torch.Generator().manual_seed(self.seed)
        )
        return [self.X[row] for row in np.flatnonzero(kept)], self.y[kept.numpy()]

    def score(self, model: Any, test: str) -> Row:
        X, y = self.X_test, self.y_test
        if test != "clean":
            X, y = [X[row] for row in self.chosen], y[self.chosen]
        if test in CHANGES:
            X = changed(test, X, self.X, self.seed)
        if not hasattr(model, "predict_proba"):
            return {"accuracy": np.mean(model.predict(X) == y)}
        chances = model.predict_proba(X)
        right = model.classes_[chances.argmax(axis=1)] == y
        return {"accuracy": right.mean(), "confidence": chances.max(axis=1).mean()}

    def rows(self, method: str) -> Iterator[Row]:
        """The clean test's row has the CPU seconds to fit and to predict."""
        start = time.process_time()
        model = self.build(method).fit(self.X, self.y)
        for test in METHODS.get(method, ["clean", *CHANGES]):
            if self.seed and test not in HEADLINE:
                continue
            if test == "tenth":  # the embedder has seen every series
                model.fit(*self.tenth())
            row = {"test": test} | self.score(model, test)
            yield row | ({"seconds": round(time.process_time() - start, 2)} if test == "clean" else {})


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=[name for names in ARCHIVES.values() for name in names])
    parser.add_argument("--methods", nargs="+", default=list(METHODS), help=f"{[*METHODS]}, or module:Class")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    results = Results("scorecard", ["dataset", "seed", "method", "test"], options)
    torch.set_num_threads(1)
    warm_up(options.methods)
    for seed, name in product(options.seeds, options.sets):
        trial = Trial(name, seed, options.data)
        for method in options.methods:
            key = {"dataset": name, "seed": seed, "method": method}
            if results.has(**key, test="noise") or (seed and method == "multirocket-hydra"):
                continue
            for row in list(trial.rows(method)):
                results.add(**key, **row)
                print(*key.values(), *row.values(), flush=True)


if __name__ == "__main__":
    main()
