"""The tables of docs/benchmarks/classification.md, from the scorecard's stored rows."""

import pandas as pd

from benchmarks.changes import CHANGES
from benchmarks.common import DEVELOPMENT_SETS, published, stored
from benchmarks.scorecard import ARCHIVES

NAMES = {
    "default": "`TESTClassifier`",
    "untrained": "with an untrained encoder",
    "minirocket": "MiniRocket",
    "multirocket-hydra": "MultiRocket-Hydra",
}
PUBLISHED = ["ROCKET", "TS2Vec", "TEST", "TEST (embedding + SVM)"]


def by_set(test: str, measure: str = "accuracy") -> pd.DataFrame:
    """Data sets by methods, averaged over seeds."""
    rows = stored("scorecard").query("test == @test")
    return rows.pivot_table(measure, "dataset", "method", sort=False).rename(columns=NAMES)


def groups(scores: pd.DataFrame) -> pd.DataFrame:
    """Each column's mean over all sets, the development sets and the scoring sets."""
    tuned_on = scores.index.isin(DEVELOPMENT_SETS)
    return pd.DataFrame(
        {"Mean": scores.mean(), "Development": scores[tuned_on].mean(), "Scoring": scores[~tuned_on].mean()}
    )


def clean(archive: str) -> pd.DataFrame:
    theirs = published().query("method in @PUBLISHED and metric == 'accuracy' and split == 'default'")
    theirs = (
        theirs.astype({"value": float}).pivot_table("value", "dataset", "method").add_prefix("Published: ")
    )
    scores = by_set("clean").join(theirs).loc[list(ARCHIVES[archive])].dropna(axis=1, how="all")
    table = groups(scores)
    table.insert(0, "Sets", scores.count())
    table["Our lead"] = scores.rsub(scores[NAMES["default"]], axis=0).mean().map("{:+.3f}".format)
    return table.rename_axis("Method")


def changes() -> pd.DataFrame:
    table = pd.DataFrame({test.capitalize(): by_set(test).mean() for test in ("clean", *CHANGES)})
    table = table.reindex(list(NAMES.values()))
    ours = NAMES["default"]
    table.loc[ours + ": confidence less accuracy"] = [
        (by_set(test, "confidence") - by_set(test))[ours].mean() for test in ("clean", *CHANGES)
    ]
    return table.rename_axis("Method")


def leads() -> pd.DataFrame:
    pairs = {
        "Noise, over MiniRocket": ("noise", "minirocket"),
        "Noise, over MultiRocket-Hydra": ("noise", "multirocket-hydra"),
        "Noise, over the untrained encoder": ("noise", "untrained"),
        "A tenth of the labels, over the untrained encoder": ("tenth", "untrained"),
    }
    gaps = pd.DataFrame(
        {
            name: by_set(test)[NAMES["default"]] - by_set(test)[NAMES[other]]
            for name, (test, other) in pairs.items()
        }
    ).round(6)
    table = groups(gaps).map("{:+.3f}".format)
    table["Wins/ties/losses"] = [f"{(g > 0).sum()}/{(g == 0).sum()}/{(g < 0).sum()}" for _, g in gaps.items()]
    return table.rename_axis("Our lead")


def seconds() -> pd.DataFrame:
    """From seed 0, the only one that every method has."""
    means = stored("scorecard").query("test == 'clean' and seed == 0").groupby("method")["seconds"].mean()
    table = pd.DataFrame(
        {"CPU seconds a set": means, "Share of MultiRocket-Hydra's": means / means["multirocket-hydra"]}
    )
    return table.rename(NAMES).map("{:.2f}".format).rename_axis("Method")
