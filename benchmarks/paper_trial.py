"""`preset="paper"` as its pre-training grows, and where its accuracy is lost.

python -m benchmarks.paper_trial --data FOLDER [--sets NAME ...] [--steps N ...]

The results ship with the package, for the chapter on classification.
"""

import time
from typing import Any

import pandas as pd
import torch

from benchmarks.common import DEVELOPMENT_SETS, HERE, Results, arguments, load_split, published, stored
from benchmarks.scorecard import ARCHIVES, language_model
from tsllm_nb import TESTClassifier, TESTEmbedder

FOLDER = HERE.parent / "tsllm_nb" / "results"
COMMON: dict[str, Any] = {"preset": "paper", "random_state": 0, "verbose": False}
# From the encoder alone to the whole preset. Only the first is tried after every number of steps.
READINGS: dict[str, dict[str, Any]] = {
    "tokens, ridge head": {"llm": None, "head": "ridge", "prompt": {"steps": 0}},
    "eight equal tokens, ridge head": {"llm": None, "head": "ridge", "prompt": {"steps": 0}, "tokens": 8},
    "last layer at scale 1, ridge head": {"head": "ridge", "prompt": {"steps": 0}, "scale": 1},
    "last layer, ridge head": {"head": "ridge", "prompt": {"steps": 0}},
    "whole preset": {},
}


def table() -> pd.DataFrame:
    rows = stored("paper_trial", FOLDER)
    theirs = published().query("method == 'TS2Vec' and metric == 'accuracy' and split == 'default'")
    scores = rows.pivot_table("accuracy", ["reading", "steps"], "dataset").reindex(list(READINGS), level=0)
    scores.loc[("TS2Vec, published", ""), :] = theirs.set_index("dataset")["value"].astype(float)
    means = {
        f"{archive} development sets": scores.filter(names).mean(axis=1, skipna=False)
        for archive, names in ARCHIVES.items()
    }
    seconds = rows.groupby(["reading", "steps"])["seconds"].mean().map("{:.0f}".format)
    return (
        pd.DataFrame(means).join(seconds.rename("CPU seconds")).rename_axis(["Reading", "Pre-training steps"])
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=DEVELOPMENT_SETS[:-1])
    parser.add_argument("--steps", nargs="+", type=int, default=[0, 20, 60, 200])
    parser.add_argument("--readings", nargs="+", choices=list(READINGS), default=list(READINGS))
    parser.set_defaults(results=FOLDER)
    options = parser.parse_args()
    results, llm = (
        Results("paper_trial", ["dataset", "steps", "reading"], options),
        language_model(layers=None),
    )
    torch.set_num_threads(1)
    for name in options.sets:
        X, y, X_test, y_test = load_split(name, options.data)
        for steps in options.steps:
            start = time.process_time()
            embedder = TESTEmbedder(llm, pretraining={"steps": steps}, **COMMON).fit(X)
            pretraining = time.process_time() - start
            for reading in options.readings[: None if steps == options.steps[-1] else 1]:
                start = time.process_time()
                model = TESTClassifier(**{"llm": llm, "embedder": embedder} | COMMON | READINGS[reading])
                accuracy = model.fit(X, y).score(X_test, y_test)
                seconds = round(pretraining + time.process_time() - start, 1)
                results.add(dataset=name, steps=steps, reading=reading, accuracy=accuracy, seconds=seconds)
                print(name, steps, reading, f"{accuracy:.3f}", f"{seconds} s", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
