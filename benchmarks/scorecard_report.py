"""Turn the scorecard's results into the tables and box plots of docs/benchmarks.md.

python -m benchmarks.scorecard_report ../shared/data/published.csv
"""

import argparse
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.common import DEVELOPMENT_SETS, RESULTS

PUBLISHED = {
    "ucr": ["ROCKET", "TS2Vec", "TEST (embedding + SVM)"],
    "uea": ["ROCKET", "TS2Vec", "TEST"],
}
PLOTTED = ["dtw", "paper", "untrained", "no-llm", "random-llm", "default", "minirocket"]


def accuracies(results: pd.DataFrame, published: pd.DataFrame, archive: str) -> pd.DataFrame:
    """Data sets by methods: ours, averaged over seeds, and then the published figures."""
    ours = results[results["archive"] == archive].pivot_table("accuracy", "dataset", "method", sort=False)
    wanted = published["method"].isin(PUBLISHED[archive]) & (published["split"] == "default")
    theirs = published[wanted & (published["metric"] == "accuracy")].astype({"value": float})
    return ours.join(theirs.pivot_table("value", "dataset", "method").add_suffix(", published"))


def summary(table: pd.DataFrame, seconds: pd.Series) -> pd.DataFrame:
    """Each method's means, and the default's record against it, over the sets that both have."""
    rows = {}
    for method, scores in table.items():
        scores = scores.dropna()
        ours = table.loc[scores.index, "default-tenth" if method.endswith("tenth") else "default"]
        lead, tuned_on = ours.round(3) - scores.round(3), scores.index.isin(DEVELOPMENT_SETS)
        rows[method] = {
            "Sets": len(scores),
            "Mean": f"{scores.mean():.3f}",
            "Development": f"{scores[tuned_on].mean():.3f}",
            "Scoring": f"{scores[~tuned_on].mean():.3f}",
            "Default's lead": f"{(ours - scores).mean():+.3f}",
            "Wins/ties/losses": f"{(lead > 0).sum()}/{(lead == 0).sum()}/{(lead < 0).sum()}",
            "Seconds": f"{seconds[method]:.1f}" if method in seconds else "",
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Method").reset_index()


def markdown(table: pd.DataFrame) -> str:
    rows = [table.columns, ["---"] * table.shape[1], *table.astype(str).to_numpy()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("published", type=Path)
    parser.add_argument("--results", type=Path, default=RESULTS / "scorecard.csv")
    parser.add_argument("--figure", type=Path, default=Path("docs/scorecard.png"))
    args = parser.parse_args()
    results, published = pd.read_csv(args.results), pd.read_csv(args.published)

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for ax, archive in zip(figure.subplots(1, 2, sharey=True), PUBLISHED, strict=True):
        table = accuracies(results, published, archive)
        seconds = results[results["archive"] == archive].groupby("method")["seconds"].mean()
        print(f"\n{archive.upper()}\n\n{markdown(summary(table, seconds))}")
        shown = table.filter(PLOTTED).dropna()
        ax.boxplot(shown, tick_labels=shown.columns, orientation="horizontal", showmeans=True)
        ax.set(xlabel="test accuracy (triangle: mean)", title=f"{len(shown)} {archive.upper()} sets")
    figure.savefig(args.figure)


if __name__ == "__main__":
    main()
