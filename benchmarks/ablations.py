"""TEST's ablations on four small development sets. The results ship with the package.

python -m benchmarks.ablations --data FOLDER [--studies NAME ...]
"""

from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier

from benchmarks.changes import changed
from benchmarks.common import GPT2, HERE, Results, arguments, load_split
from benchmarks.scorecard import language_model
from tsllm_nb import TESTClassifier
from tsllm_nb.classic import dtw, minirocket
from tsllm_nb.comparison import pretrained_embedder, stored_ablations, summarise
from tsllm_nb.llm.questions import QuestionClassifier

SETS = ("ECG200", "Lightning7", "ArrowHead", "RacketSports")  # none is near 100%
READINGS: dict[str, dict[str, Any]] = {
    "default": {},
    "with noise": {},
    "last layer": {"layers": "last", "scale": 1.0, "prompt__steps": 0},
}
# A variant is the classifier's parameters, with `weights` for the language model's; or another estimator.
STUDIES: dict[str, tuple[list[str], dict[str, Any]]] = {
    "controls": (
        ["default", "last layer"],
        {
            "pre-trained GPT-2": {},
            "random weights": {"weights": "random"},
            "no LLM": {"weights": "absent"},
            "untrained encoder": {"pretraining__steps": 0},
        },
    ),
    "losses": (
        ["default", "with noise"],
        {
            "default losses": {},
            "the same, another seed": {"random_state": 1000},
            "no instance contrast": {"pretraining__instance": 0},
            "no alignment": {"pretraining__alignment": 0},
            "no text contrast": {"pretraining__text_contrast": 0},
            "raw feature contrast added": {"pretraining__feature": 1},
            "no pre-training": {"pretraining__steps": 0},
        },
    ),
    "prototypes": (
        ["default"],
        {
            "10 principal axes": {},
            "value, shape, frequency": {"pretraining__prototypes": ("value", "shape", "frequency")},
            "10 random vectors": {"pretraining__prototypes": "random"},
        },
    ),
    "prompts": (
        ["last layer"],
        {
            "soft, tuned": {"prompt__steps": 8},
            "soft, never tuned": {},
            "hard": {"prompt__start": "hard"},
        },
    ),
    "models": (
        ["default"],
        {
            "GPT-2 (124M)": {},
            "BERT (110M)": {"llm": "google-bert/bert-base-uncased"},
            "SmolLM2 (135M)": {"llm": "HuggingFaceTB/SmolLM2-135M-Instruct"},
        },
    ),
    "additions": (
        ["default"],
        {"default": {}, "eight equal tokens": {"tokens": 8}, "gradient head": {"head": "gradient"}},
    ),
    "baselines": (
        ["default"],
        {
            "TEST": {},
            "MiniRocket": minirocket(),
            "1-NN DTW": dtw(),
            "commonest class": DummyClassifier(),
            "question with digits": QuestionClassifier(form="digits", points=24, verbose=False),
            "question with a summary": QuestionClassifier(form="summary", verbose=False),
        },
    ),
}


def classifier(parameters: dict[str, Any]) -> TESTClassifier:
    given = {name: value for name, value in parameters.items() if name != "weights"}
    return TESTClassifier(random_state=0, verbose=False).set_params(**given)


class Ablations:
    """One data set. Variants that pre-train alike share an embedder, and equal ones share a fit."""

    def __init__(self, X: Any, y: Any, X_test: Any, y_test: Any) -> None:
        self.X, self.y, self.X_test, self.y_test = X, y, X_test, y_test
        self.embedders: dict[str, Any] = {}
        self.fit = cache(self._fit)

    def _fit(self, items: tuple[tuple[str, Any], ...]) -> Any:
        model, weights = classifier(dict(items)), dict(items).get("weights")
        key, name = repr((model.llm, model.tokens, model.pretraining, model.random_state)), model.llm
        model.llm = language_model(name, None if name == GPT2 else 1)
        if key not in self.embedders:
            self.embedders[key] = pretrained_embedder(model, self.X)
        if weights:
            model.llm = language_model(name, None, random_weights=True) if weights == "random" else None
        return model.set_params(embedder=self.embedders[key]).fit(self.X, self.y)

    def right(self, variant: Any, reading: str) -> NDArray[np.bool_]:
        """For each test case, whether the variant gets it right."""
        if isinstance(variant, dict):
            model = self.fit(tuple((READINGS[reading] | variant).items()))
        else:
            model = variant.fit(self.X, self.y)
        X = changed("noise", self.X_test, self.X, 0) if reading == "with noise" else self.X_test
        return np.asarray(model.predict(X) == self.y_test)


def table(study: str) -> pd.DataFrame:
    """Accuracy under each reading, and the gap from the first row: in bold where it is outside its margin."""
    columns = {}
    for reading in STUDIES[study][0]:
        rows = summarise(stored_ablations(), study, reading)
        gaps = rows["gap"].map("{:+.3f}".format) + rows["margin"].map(" ± {:.3f}".format)
        gaps = gaps.where(rows["outcome"] == "tie", "**" + gaps + "**").where(rows["gap"].notna())
        columns |= {reading.capitalize(): rows["accuracy"], f"Gap, {reading}": gaps}
    return pd.DataFrame(columns).reindex(list(STUDIES[study][1])).rename_axis("Variant")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--studies", nargs="+", choices=list(STUDIES), default=list(STUDIES))
    parser.add_argument("--only-test", action="store_true", help="keep the other estimators' stored rows")
    parser.set_defaults(results=HERE.parent / "tsllm_nb" / "results")
    options = parser.parse_args()
    results = Results("ablations", ["dataset", "seed", "study", "reading", "variant"], options)
    torch.set_num_threads(1)
    for name in SETS:
        ablations = Ablations(*load_split(name, options.data))
        for study in options.studies:
            readings, variants = STUDIES[study]
            for reading, variant in product(readings, variants):
                key = {"dataset": name, "seed": 0, "study": study, "reading": reading, "variant": variant}
                if results.has(**key) or (options.only_test and not isinstance(variants[variant], dict)):
                    continue
                right = ablations.right(variants[variant], reading)
                results.add(
                    **key, accuracy=right.mean(), answers="".join("R" if hit else "w" for hit in right)
                )
                print(*key.values(), f"{right.mean():.3f}", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
