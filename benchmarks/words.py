"""Do the words mean something? GPT-2 beside random weights and TF-IDF, on matching, writing and searching.

python -m benchmarks.words --data DATA [PART ...]

pretrained  the shipped describer (2 CPU minutes)
random      the same training through random weights, and the same scoring (20)
tfidf       the same matcher on TF-IDF vectors of the texts (5)
tokens      the classifier's nearest words and accuracy on 28 UCR sets (6)
timing      seconds for match, search and describe (1)
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.signal import lfilter
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.common import GPT2, Results, arguments, fastest, find_file, load_split, stored
from benchmarks.truth import clause_truths, word_truth
from tools.train_words import SEED, SERIES, train_describer
from tsllm_nb import LanguageModel, TESTClassifier, TESTDescriber, captioned_series, load
from tsllm_nb.align.captions import HELD_OUT
from tsllm_nb.align.describer import check_pairs, learn_matching, map_rows, scorer, search_history
from tsllm_nb.align.talking import MatchingSettings
from tsllm_nb.core.checks import check_cases
from tsllm_nb.core.training import Trainer
from tsllm_nb.llm.writing import Texts

UCR = """ACSF1 ArrowHead Beef BirdChicken CBF Chinatown Coffee CricketX DodgerLoopDay ECG200 ECGFiveDays
FaceFour GunPoint ItalyPowerDemand Lightning7 MedicalImages MoteStrain OSULeaf PhalangesOutlinesCorrect
PickupGestureWiimoteZ Plane PowerCons SonyAIBORobotSurface1 Strawberry SwedishLeaf SyntheticControl Trace
TwoLeadECG"""
# SyntheticControl's classes 1 to 6: normal, cyclic, increasing, decreasing, upward shift and downward shift.
CLASSES = (
    "stays level, with random noise",
    "oscillates in regular cycles",
    "rises gradually throughout",
    "falls gradually throughout",
    "jumps suddenly to a higher level",
    "drops suddenly to a lower level",
)
TRAINED_WORDS = {
    "rise": ("it rises",),
    "fall": ("it falls",),
    "spike": ("a spike",),
    "dip": ("a dip",),
    "cycles": ("it oscillates",),
    "noisy": ("a burst of noise",),
}
NO_SHAPE = (
    "the cat sat on the mat",
    "what time is it",
    "banana",
    "Paris is the capital of France",
    "hello world",
    "please send the invoice by Friday",
    "a purple elephant in the middle",
    "my password is wrong",
    "12345",
    "she plays the violin at the weekend",
    "lorem ipsum dolor sit amet",
    "the patient has diabetes",
)
HISTORIES = 15
CPU = torch.device("cpu")


class Tfidf:
    """The describer's matcher, with each text as the TF-IDF vector of its words and pairs of words."""

    def __init__(self):
        rows, captions = check_pairs(*captioned_series(SERIES, SEED))
        self.words = TfidfVectorizer(ngram_range=(1, 2), max_features=2000, dtype=np.float32)
        self.words.fit(text for texts in captions for text in texts)
        torch.manual_seed(SEED)
        settings = MatchingSettings(dropout=0.1)  # 0.6 would hide most of a text's few words
        llm = LanguageModel(GPT2, layers=1, device="cpu")  # its vocabulary fills the unrelated texts
        self.matcher = learn_matching(rows, captions, llm, self.read, settings, Trainer(SEED))

    def read(self, texts):
        vectors = torch.from_numpy(self.words.transform(texts).toarray())
        return Texts(vectors, torch.ones(len(texts), dtype=torch.long))

    def match(self, X, texts):
        return map_rows(scorer(self.matcher, self.read(texts), CPU), check_cases(X), CPU).numpy()

    def search(self, history, texts, count):
        return search_history(scorer(self.matcher, self.read(texts), CPU), history, count, None, None, CPU)


def random_control(folder):
    if folder and folder.exists():
        return load(folder, device="cpu")
    model = train_describer(random_weights=True)
    if folder:
        model.save(folder)
    return model


def truce(model, path):
    """How often a caption scores its own series above another. A tie counts a half."""
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    pairs = [(number, text) for number, row in enumerate(rows) for text in row["captions"] if text.strip()]
    owners, texts = zip(*pairs, strict=True)
    scores = model.match([row["series"] for row in rows], texts)
    own = scores[owners, range(len(texts))]
    return ((scores < own).sum(axis=0) + ((scores == own).sum(axis=0) - 1) / 2).mean() / (len(rows) - 1)


def planted(seed, rows=100_000):
    """Lingering noise of deviation 1 on a slow drift, with one event of each kind; and the middle of each."""
    rng, middles = np.random.default_rng(seed), {}
    history = lfilter([0.6], [1, -0.8], rng.normal(size=rows)) + 0.01 * rng.normal(size=rows).cumsum()
    sizes = dict.fromkeys(["rise", "fall"], (50, 400)) | dict.fromkeys(["spike", "dip"], (15, 80))
    for kind, slot in zip(HELD_OUT, rng.permutation(len(HELD_OUT)), strict=True):
        size, start = (
            rng.integers(*sizes.get(kind, (200, 600))),
            int(rows * (slot + rng.uniform(0.2, 0.8)) / 6),
        )
        time, height = np.linspace(0, 1, size), rng.uniform(8, 14) * (-1 if kind in ("fall", "dip") else 1)
        if kind in ("rise", "fall"):
            shape = time
            history[start + size :] += height
        elif kind in ("spike", "dip"):
            shape = 1 - np.abs(2 * time - 1)
        elif kind == "cycles":
            shape = np.sin(2 * np.pi * rng.integers(5, 11) * time) / 2
        else:
            shape = rng.normal(size=size) / 3
        history[start : start + size] += height * shape
        middles[kind] = start + size // 2
    return history, middles


def search_hits(model):
    """For each phrase, how often the first stretch holds its event's middle and has at most 2,048 rows."""
    asked = [(kind, text) for words in (HELD_OUT, TRAINED_WORDS) for kind in words for text in words[kind]]
    hits = []
    for history, middles in map(planted, range(HISTORIES)):
        found = model.search(history, [text for _, text in asked], 1)
        middle = [middles[kind] for kind, _ in asked]
        hits.append((found.start <= middle) & (found.stop > middle) & (found.stop - found.start <= 2048))
    return pd.Series(np.mean(hits, axis=0), [text for _, text in asked])


def some_of(X, count):
    return np.random.default_rng(0).permutation(len(X))[:count]


def matching(model, data):
    _, _, X, y = load_split("SyntheticControl", data)
    hits, trained = search_hits(model), [text for (text,) in TRAINED_WORDS.values()]
    return {
        "TRUCE synthetic": truce(model, find_file("truce_synthetic_val.jsonl", data)),
        "TRUCE stock": truce(model, find_file("truce_stock_val.jsonl", data)),
        "SyntheticControl": np.mean(model.match(X, CLASSES).argmax(axis=1) + 1 == np.asarray(y, dtype=float)),
        "search, held-out words": hits.drop(trained).mean(),
        "search, trained words": hits[trained].mean(),
        "best score of a text with no shape": model.match(captioned_series(500, 1)[0], NO_SHAPE)
        .max(axis=0)
        .mean(),
    } | {f"search: {text}": share for text, share in hits.drop(trained).items()}


def writing(model, data):
    tests = [load_split(name, data)[2] for name in UCR.split()]
    X = [test[k] for test in tests for k in np.random.default_rng(0).choice(len(test), 8, replace=False)]
    texts = model.describe(X)
    truths = [clause_truths(text, x) for text, x in zip(texts, X, strict=True)]
    others = [
        clause_truths(text, x) for text, x in zip(texts, X[len(X) // 2 :] + X[: len(X) // 2], strict=True)
    ]
    return {
        "true clauses": np.concatenate(truths).mean(),
        "true clauses, of another series": np.concatenate(others).mean(),
        "clauses a series": np.mean([len(clauses) for clauses in truths]),
        "fewest clauses": min(map(len, truths)),
    }


def tokens(llm, splits, **settings):
    """Accuracy, and how often a token's nearest entry of the whole vocabulary is true of it."""
    rows = []
    for X, y, X_test, y_test in splits:
        train, test = some_of(X, 100), some_of(X_test, 100)
        X, X_test = [X[k] for k in train], [X_test[k] for k in test]
        model = TESTClassifier(llm, random_state=0, verbose=False, **settings).fit(X, y[train])
        found = [(x, model.nearest_words(x, 1, whole_words=False)) for x in X_test[:6]]
        spans = [(row.words[0], x, row.start, row.stop) for x, table in found for row in table.itertuples()]
        # Each word, on the next token of a series half the sample away.
        others = [
            (word, *rest) for (word, *_), (_, *rest) in zip(spans, spans[16:] + spans[:16], strict=True)
        ]
        truth, chance = (np.mean([word_truth(*span) for span in some]) for some in (spans, others))
        rows.append((truth, chance, model.score(X_test, y_test[test])))
    return dict(
        zip(["true words", "true words, of another token", "accuracy"], np.mean(rows, axis=0), strict=True)
    )


def timing(model):
    rng = np.random.default_rng(0)
    X, history = rng.normal(size=(5000, 128)).cumsum(axis=1), planted(0, 1_000_000)[0]
    phrases = list(CLASSES)
    jobs = {f"`match`, {n:,} series and six texts": partial(model.match, X[:n], phrases) for n in (10, 5000)}
    jobs |= {
        f"`search`, {n:,} rows": partial(model.search, history[:n], "a sudden drop")
        for n in (1000, 100_000, 10**6)
    }
    jobs |= {f"`describe`, {n} series": partial(model.describe, X[:n]) for n in (1, 32)}
    return fastest(jobs, runs=1)


ROWS = {
    "TRUCE synthetic": "TRUCE validation, synthetic: a caption scores its own series above another",
    "TRUCE stock": "The same, stock prices",
    "SyntheticControl": "SyntheticControl's test set, from six descriptions and no labels",
    "search, held-out words": "Planted events ranked first in 100,000 rows, in held-out words",
    "search, trained words": "The same, in words from training",
    "best score of a text with no shape": "A text with no shape: its best score over 500 series",
    "true clauses": "Clauses of `describe` that are true, on UCR series",
    "true clauses, of another series": "The same clauses, checked on another series",
    "clauses a series": "Clauses a series",
}


def values():
    return stored("words").pivot(index="measure", columns="model", values="value")


def describer_table():
    return (
        values()
        .reindex(index=list(ROWS), columns=["GPT-2", "random weights", "TF-IDF"])
        .rename(ROWS)
        .rename_axis("Measure")
    )


def token_table():
    table = values().loc[["true words", "true words, of another token", "accuracy"]]
    table = table.reindex(columns=["GPT-2", "random weights", "GPT-2, words=0"])
    return table.set_axis(
        ["Nearest word is true", "The same word, on another token", "Accuracy"]
    ).rename_axis("Measure")


def timing_table():
    rows = stored("words").query("model == 'seconds'")
    return pd.DataFrame({"Call": rows["measure"], "Seconds": rows["value"].map("{:.2f}".format)})


def main():
    parts = ["pretrained", "random", "tfidf", "tokens", "timing"]
    parser = arguments(__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--control", type=Path, help="a folder that keeps the trained random control")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    results, data = Results("words", ["model", "measure"], options), options.data

    def keep(model, measures):
        for measure, value in measures.items():
            results.add(model=model, measure=measure, value=float(value))

    describers = {
        "pretrained": ("GPT-2", partial(TESTDescriber.pretrained, device="cpu")),
        "random": ("random weights", partial(random_control, options.control)),
    }
    for name, make in (describers[part] for part in options.parts if part in describers):
        model = make().set_params(verbose=False)
        keep(name, matching(model, data) | writing(model, data))
    if "tfidf" in options.parts:
        keep("TF-IDF", matching(Tfidf(), data))
    if "tokens" in options.parts:
        llm = LanguageModel(GPT2, layers=1, device="cpu")
        splits = [load_split(name, data) for name in UCR.split()]
        keep("GPT-2", tokens(llm, splits))
        keep("GPT-2, words=0", tokens(llm, splits, pretraining={"words": 0}))
        keep("random weights", tokens(llm.randomised(), splits))
    if "timing" in options.parts:
        keep("seconds", timing(TESTDescriber.pretrained(device="cpu").set_params(verbose=False)))
    print(results.table.to_string(index=False))


if __name__ == "__main__":
    main()
