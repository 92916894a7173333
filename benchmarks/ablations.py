"""TEST's ablations on four small development sets. A stopped run goes on where it was.

python -m benchmarks.ablations ../shared [--seeds N] [--studies NAME ...]

The results ship with the package. After a change of defaults, delete the file and run this again.
"""

import argparse
from collections.abc import Callable
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.common import Results, read_split
from tsllm_nb import LanguageModel
from tsllm_nb.evaluation.ablations import STUDIES, Ablations, Variant

STORED = Path(__file__).parents[1] / "tsllm_nb" / "results" / "ablations.csv"
SETS = ("ucr/ECG200", "ucr/Lightning7", "ucr/ArrowHead", "uea/RacketSports")  # none is near 100%


def warm_up(load: Callable[[str], LanguageModel]) -> None:
    """Imports and compilation are no part of a variant's time."""
    for channels in (1, 2):
        X, y = np.random.default_rng(0).normal(size=(4, channels, 16)), [0, 1, 0, 1]
        for variant in (Variant({"steps": 1}), Variant(rival="MiniRocket"), Variant(rival="1-NN DTW")):
            Ablations(X, y, X, y, load=load).run(variant)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--studies", nargs="+", choices=list(STUDIES), default=list(STUDIES))
    arguments = parser.parse_args()
    results, load = Results(STORED), cache(LanguageModel)
    warm_up(load)

    for seed, name in product(range(arguments.seeds), SETS):
        folder = arguments.shared / "data" / name
        split = read_split(folder)
        ablations = Ablations(*split, seed=seed, load=load)
        for study in arguments.studies:
            readings, variants = STUDIES[study]
            for reading, variant in product(readings, variants):
                key = {
                    "dataset": folder.name,
                    "seed": seed,
                    "study": study,
                    "reading": reading,
                    "variant": variant,
                }
                if results.has(**key):
                    continue
                right, seconds = ablations.run(variants[variant], reading)
                answers = "".join("R" if hit else "w" for hit in right)
                results.add(**key, accuracy=right.mean(), cpu_seconds=round(seconds, 2), answers=answers)
                print(*key.values(), f"{right.mean():.3f}", f"{seconds:.1f} s", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
