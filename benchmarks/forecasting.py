"""The forecasters beside their peers: collections, single histories, promotions and long research sets.

The peers need `pip install statsforecast chronos-forecasting`.
"""

import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import PoissonRegressor

import tsllm_nb
from benchmarks.common import GPT2, Results, arguments, find_file, published, stored

COLLECTIONS = {  # the horizon, and the season that MASE and the peers are given
    "m3_monthly": (18, 12),
    "m3_quarterly": (8, 4),
    "m3_yearly": (6, 1),
    "tourism_monthly": (24, 12),
    "hospital": (12, 12),
    "m4_hourly": (48, 24),
}
LONG_SETS = {  # context, horizon, and the rows at which training ends and the test starts and ends
    "ETTh1": (336, 96, 8640, 11520, 14400),
    "national_illness": (104, 24, 676, 773, 966),
    "exchange_rate": (96, 96, 5311, 6071, 7588),
}
OURS = ("Smoothing", "TEST", "DYAN")
ETS_SAMPLE = 150  # series of m3_monthly that AutoETS is timed on
Row = tuple[str, str, Callable[[], dict[str, Any]]]  # a data set, a method, and how to measure them


@cache
def language_model() -> Any:
    return tsllm_nb.LanguageModel(GPT2, layers=1)


@cache
def chronos() -> Any:
    from chronos import BaseChronosPipeline

    return BaseChronosPipeline.from_pretrained("amazon/chronos-bolt-small")


def make(method: str, **settings: Any) -> Any:
    if method.startswith("TEST"):
        settings["llm"] = None if method == "TEST, no LLM" else language_model()
    kind = getattr(tsllm_nb, f"{method.partition(',')[0]}Forecaster")
    return kind(random_state=0, verbose=False, **settings)


class Collection(NamedTuple):
    pasts: list[np.ndarray]
    futures: np.ndarray
    season: int

    def sample(self, count: int) -> "Collection":
        chosen = np.random.default_rng(0).choice(len(self.pasts), count, replace=False)
        return Collection([self.pasts[number] for number in chosen], self.futures[chosen], self.season)


def read_collection(name: str, data: Path | None) -> Collection:
    horizon, season = COLLECTIONS[name]
    series = [
        column.dropna().to_numpy()
        for _, column in tsllm_nb.read_history(find_file(f"{name}.tsf", data)).items()
    ]
    return Collection([x[:-horizon] for x in series], np.stack([x[-horizon:] for x in series]), season)


def forecast(method: str, pasts: list[np.ndarray], horizon: int, season: int) -> tuple[np.ndarray, Any]:
    """(series, horizon), and the model if it is ours. Ours get bare arrays: no dates, and no season."""
    if method == "Seasonal naive":
        return np.stack([np.resize(x[-season:], horizon) for x in pasts]), None
    if method == "AutoETS":
        from statsforecast.models import AutoETS

        return np.stack([AutoETS(season_length=season).forecast(x, horizon)["mean"] for x in pasts]), None
    if method == "Chronos-Bolt small":
        batches = [list(map(torch.tensor, pasts[at : at + 64])) for at in range(0, len(pasts), 64)]
        medians = [chronos().predict_quantiles(batch, horizon, [0.5])[0][..., 0] for batch in batches]
        return torch.cat(medians).numpy(), None
    model = make(method, horizon=horizon).fit([x[None] for x in pasts])
    return model.predict()[:, 0], model


def measure(method: str, collection: Collection, alone: bool = False) -> dict[str, Any]:
    pasts, futures, season = collection
    if method in ("TEST", "Chronos-Bolt small"):  # loading is not timed
        (language_model if method == "TEST" else chronos)()
    started = time.process_time()
    found = [
        forecast(method, group, futures.shape[1], season)
        for group in ([[x] for x in pasts] if alone else [pasts])
    ]
    seconds, models = time.process_time() - started, [model for _, model in found if model]
    errors = np.abs(np.concatenate([values for values, _ in found]) - futures).mean(axis=1)
    units = [np.abs(x[season:] - x[:-season]).mean() for x in pasts]
    row = {"series": len(pasts), "mase": (errors / units).mean(), "seconds": seconds}
    if models:
        lower, upper = np.concatenate(
            [np.stack(model.predict_interval())[:, :, 0] for model in models], axis=1
        )
        row["coverage"] = ((lower <= futures) & (futures <= upper)).mean()
        row["trust"] = np.mean([np.mean(getattr(model, "trust_", np.nan)) for model in models])
    return row


def collections(data: Path | None) -> Iterator[Row]:
    for name in COLLECTIONS:
        collection = read_collection(name, data)
        for method in ("Seasonal naive", *OURS, "TEST, no LLM", "Chronos-Bolt small"):
            yield name, method, lambda m=method, c=collection: measure(m, c)
        if name == "m3_monthly":
            yield name, "AutoETS", lambda c=collection: measure("AutoETS", c.sample(ETS_SAMPLE))


def singles(data: Path | None) -> Iterator[Row]:
    for name in COLLECTIONS:
        collection = read_collection(name, data).sample(10)
        for method in ("AutoETS", *OURS):
            yield name, method, lambda m=method, c=collection: measure(m, c, alone=True)


def promoted_sales(shops: int, seed: int, days: int = 730) -> pd.DataFrame:
    """Poisson sales. Each shop has its own level, weekdays and slow trend, and about triples on promotion."""
    rng, dates = np.random.default_rng(seed), pd.date_range("2022-01-03", periods=days)
    promotion = rng.random((shops, days)) < 0.1
    level, lift, growth = rng.uniform((1.5, 0.9, -0.2), (4, 1.3, 0.2), (shops, 3)).T[..., None]
    line = level + rng.normal(0, 0.2, (shops, 7))[:, dates.day_of_week] + growth * np.linspace(0, 1, days)
    index = pd.MultiIndex.from_product([range(shops), dates], names=["shop", "day"])
    return pd.DataFrame(
        {"sold": rng.poisson(np.exp(line + lift * promotion)).ravel(), "promotion": promotion.ravel()}, index
    )


def measure_promotions(
    method: str, sales: pd.DataFrame, held: int = 140, horizon: int = 28
) -> dict[str, Any]:
    """RMSE over the last five horizons. Each shop's Poisson regression has the generator's own form."""
    if method == "Poisson regression":
        errors = []
        for _, shop in sales.groupby("shop"):
            inputs = np.c_[
                np.eye(7)[np.arange(len(shop)) % 7], shop["promotion"], np.linspace(0, 1, len(shop))
            ]
            for end in range(len(shop) - held, len(shop), horizon):
                fitted = PoissonRegressor(alpha=0, max_iter=500).fit(inputs[:end], shop["sold"][:end])
                errors.append(fitted.predict(inputs[end : end + horizon]) - shop["sold"][end : end + horizon])
        return {"rmse": np.sqrt(np.square(errors).mean())}
    known = None if "no promotions" in method else ["promotion"]
    sales = sales if known else sales[["sold"]]
    model = make(method, horizon=horizon, known=known).fit(sales.groupby("shop").head(-held))
    result = model.backtest(sales, stride=horizon)
    return {"rmse": np.sqrt(result.by_channel["mse"].item()), "coverage": result.coverage}


def promotions(data: Path | None) -> Iterator[Row]:
    for name, sales in {"1 shop": promoted_sales(1, 100), "30 shops": promoted_sales(30, 101)}.items():
        for method in ("Poisson regression", "Smoothing, no promotions", *OURS):
            yield name, method, lambda m=method, s=sales: measure_promotions(m, s)


def measure_long(method: str, name: str, data: Path | None) -> dict[str, Any]:
    context, horizon, training_end, start, end = LONG_SETS[name]
    history = tsllm_nb.read_history(find_file(f"{name}.csv", data))
    model, started = make(method, context=context, horizon=horizon), time.process_time()
    model.fit(history[:training_end])
    seconds, result = time.process_time() - started, model.backtest(history[:end], start)
    scores = {name: getattr(result, name) for name in ("mse", "mae", "coverage")}
    return scores | {"trust": np.mean(getattr(model, "trust_", np.nan)), "seconds": seconds}


def long_sets(data: Path | None) -> Iterator[Row]:
    for name in LONG_SETS:
        for method in ("Naive", "Ridge", *OURS):
            yield name, method, lambda m=method, n=name: measure_long(m, n, data)


PARTS = {part.__name__: part for part in (collections, singles, promotions, long_sets)}


def _table(part: str, value: str) -> pd.DataFrame:
    rows = stored("forecasting").query("part == @part")
    table = rows.pivot_table(value, "method", "dataset", sort=False).rename_axis(index="Method", columns=None)
    return table[[name for name in (*COLLECTIONS, *LONG_SETS, "1 shop", "30 shops") if name in table]]


def _shown(table: pd.DataFrame, digits: int = 3) -> pd.DataFrame:
    return table.map(lambda value: "" if pd.isna(value) else f"{value:.{digits}f}").reset_index()


def collection_errors() -> pd.DataFrame:
    theirs = published().query("archive == 'collections' and method in ('AutoETS', 'AutoTheta')")
    theirs = theirs.pivot_table("value", "method", "dataset").rename(lambda name: f"{name}, published")
    table = pd.concat([_table("collections", "mase").drop("AutoETS"), theirs]).rename_axis("Method")
    ratios = table / table.loc["Seasonal naive"]
    summary = {"Geometric mean ratio": np.exp(np.log(ratios).mean(axis=1)), "Worst ratio": ratios.max(axis=1)}
    return _shown(table.assign(**summary))


def collection_costs() -> pd.DataFrame:
    coverage, seconds = (_table("collections", value) for value in ("coverage", "seconds"))
    rows = stored("forecasting").query("part == 'collections' and dataset == 'm3_monthly'")
    seconds.loc["AutoETS"] *= rows["series"].max() / ETS_SAMPLE
    columns = {
        "Coverage": coverage.apply(lambda row: f"{row.min():.3f} to {row.max():.3f}", axis=1),
        "Seconds on m3_monthly": seconds["m3_monthly"].drop("Seasonal naive").map("{:.0f}".format),
    }
    return pd.DataFrame(columns).reindex([*OURS, "Chronos-Bolt small", "AutoETS"]).rename_axis("Method")


def single_errors() -> pd.DataFrame:
    table, coverage = (_table("singles", value) for value in ("mase", "coverage"))
    groups = {"All 60": table, "Without m4_hourly": table.drop(columns="m4_hourly")}
    ratios = {name: part.mean(axis=1) / part.loc["AutoETS"].mean() for name, part in groups.items()}
    return _shown(pd.DataFrame(ratios | {"Coverage": coverage.mean(axis=1)}).drop("AutoETS"))


def promotion_errors() -> pd.DataFrame:
    table = _table("promotions", "rmse")
    return _shown((table / table.loc["Poisson regression"]).drop("Poisson regression"), 2)


def long_figures() -> pd.DataFrame:
    errors, coverage = (_table("long_sets", value).map("{:.3f}".format) for value in ("mse", "coverage"))
    return (errors + " (" + coverage + ")").replace("nan (nan)", "")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--methods", nargs="+", help="by their names in the tables (default: all)")
    parser.add_argument("--datasets", nargs="+", help="likewise")
    options = parser.parse_args()
    results = Results("forecasting", ["part", "dataset", "method"], options)
    for part in options.parts:
        for dataset, method, run in PARTS[part](options.data):
            key = {"part": part, "dataset": dataset, "method": method}
            wanted = method in (options.methods or [method]) and dataset in (options.datasets or [dataset])
            if wanted and not results.has(**key):
                results.add(**key, **(row := run()))
                print(
                    part,
                    dataset,
                    method,
                    {name: round(float(value), 4) for name, value in row.items()},
                    flush=True,
                )


if __name__ == "__main__":
    main()
