"""PoleForecaster against the Cramér-Rao bound and BOPDMD, and on real signals.

python -m benchmarks.poles --data FOLDER [--parts planted speed ...]
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import torch
from pydmd import BOPDMD
from pydmd.preprocessing import hankel_preprocessing
from scipy.signal import lfilter

from tsllm_nb import PoleForecaster, carleman, read_history
from tsllm_nb.dyan import pole_forecaster, pole_search
from tsllm_nb.dyan.systems import Array

from .common import Results, arguments, fastest, find_file, stored

Row = tuple[str, str, float]  # case, measure, value
NOISE, DRAWS = 0.05, 200


def fitted(history: Any, **settings: Any) -> PoleForecaster:
    return PoleForecaster(verbose=False, **settings).fit(history)


def record(poles: Any, steps: int, gaps: float, random: np.random.Generator) -> tuple[Array, Array]:
    """A signal with these log poles, and the Cramér-Rao bound of its rates and then its angles."""
    t, count = np.arange(steps)[:, None], len(poles)
    modes = random.uniform(0.3, 1, count) * np.exp(poles * t + 1j * random.uniform(0, 2 * np.pi, count))
    seen = random.random(steps) >= gaps
    slopes = np.c_[t * modes.real, -t * modes.imag, modes.real, modes.imag, np.ones(steps)][seen]
    bound = NOISE * np.sqrt(np.diag(np.linalg.inv(slopes.T @ slopes)))[: 2 * count]
    return np.where(seen, modes.real.sum(axis=1) + random.normal(0, NOISE, steps), np.nan), bound


def draw_poles(random: np.random.Generator) -> Any:
    """One to six log poles at 500 Hz. In three draws of five, the two slowest are 0.5 to 2 Hz apart."""
    count = random.integers(1, 7)
    hertz = np.sort(random.choice(np.arange(8.0, 200, 6), count, replace=False)) + random.uniform(0, 2, count)
    if count > 1 and random.random() < 0.6:
        hertz[1] = hertz[0] + random.uniform(0.5, 2)
    return (-random.uniform(0.3, 8, count) + 2j * np.pi * hertz) / 500


def bopdmd(signal: Array, count: int, delays: int = 24) -> Any:
    """Log poles from PyDMD on delayed copies, told the number of modes, with the gaps interpolated."""
    filled = pd.Series(signal).interpolate(limit_direction="both").to_numpy()
    with warnings.catch_warnings(action="ignore"):
        model = hankel_preprocessing(BOPDMD(svd_rank=2 * count), d=delays)
        try:
            model.fit(filled[None], t=np.arange(len(signal) - delays + 1.0))
        except np.linalg.LinAlgError:  # it diverged, which counts as a miss
            return np.full(count, np.inf + 1j)
    return model.eigs[np.argsort(model.eigs.imag)[count:]]


def planted(options: argparse.Namespace) -> Iterator[Row]:
    for gaps in (0, 0.3):
        random, right, ours, theirs, inside = np.random.default_rng(1), 0, [], [], []
        for draw in range(DRAWS):
            poles = draw_poles(random)
            signal, bound = record(poles, 1000, gaps, random)
            table = fitted(signal).poles().sort_values("frequency")
            if len(table) == len(poles):
                errors = np.r_[-table.decay_rate - poles.real, 2 * np.pi * table.frequency - poles.imag]
                inside += list(
                    abs(errors) < 2 * np.r_[table.decay_rate_error, 2 * np.pi * table.frequency_error]
                )
                ours, right = [*ours, *(errors / bound)], right + 1
            if draw < DRAWS // 8:
                errors = bopdmd(signal, len(poles)) - poles
                theirs += list(np.r_[errors.real, errors.imag] / bound)
        measures = {
            "right number of modes": right / DRAWS,
            "within two standard errors": np.mean(inside),
            "RMS error over the bound": np.sqrt(np.mean(np.square(ours))),
            "median error over the bound's": np.median(np.abs(ours)) / 0.6745,
            "BOPDMD: median error over the bound's": np.median(np.abs(theirs)) / 0.6745,
        }
        yield from ((f"{gaps:.0%} gaps", name, float(value)) for name, value in measures.items())


def speed(options: argparse.Namespace) -> Iterator[Row]:
    random, hertz = np.random.default_rng(2), np.array([12, 37, 85, 120, 121.5, 180])
    for count, steps in ((3, 1000), (6, 1000), (3, 30_000)):
        damping = np.array([0.02, 0.01, 0.03, 0.004, 0.003, 0.005]) * 1000 / steps
        signal, _ = record((2 * np.pi * hertz * (1j - damping) / 500)[:count], steps, 0, random)
        jobs = {
            "PoleForecaster, ms": lambda signal=signal: fitted(signal).poles(),
            "BOPDMD, fewest delays, ms": partial(bopdmd, signal, count, 2 * count),
            "BOPDMD, 24 delays, ms": partial(bopdmd, signal, count),
        }
        ours, *theirs = (seconds := fastest(jobs, 3 if steps < 2000 else 1, time.process_time)).values()
        case = f"{count} modes, {steps:,} steps"
        yield from ((case, name, 1000 * value) for name, value in seconds.items())
        yield case, "ours over the faster", ours / min(theirs)


def without_fista(options: argparse.Namespace) -> Iterator[Row]:
    """Thirty steady waves. Without FISTA, a round adds its best candidate and a history uses every mode."""
    random, propose = np.random.default_rng(3), pole_search.propose
    angles = np.linspace(0.1, 3, 30) + random.uniform(0, 0.05, 30)
    signal, _ = record(1j * angles, 3000, 0.3, random)
    sparse = np.cos(angles[[3, 11, 20], None] * np.arange(150) + random.uniform(0, 6, (100, 1, 3, 1))).sum(
        axis=2
    )
    past = sparse + random.normal(0, NOISE, sparse.shape)

    def best_alone(fit: Any) -> Any:
        _, single, worth = propose(fit)
        return single.pick(slice(int(worth > 1))), single, worth

    patches = {
        "with FISTA": (nullcontext(), nullcontext()),
        "without": (
            mock.patch.object(pole_search, "propose", best_alone),
            mock.patch.object(pole_forecaster, "lasso", lambda gram, pull, penalty: np.ones_like(pull)),
        ),
    }
    for case, (searching, coding) in patches.items():
        with searching, coding:
            start = time.process_time()
            model = fitted(signal, horizon=100)
            yield case, "fit, CPU s", time.process_time() - start
            yield case, "modes found", len(model.poles())
            for steps in (50, 80):
                errors = model.predict(past[..., :steps], 150 - steps) - sparse[..., steps:]
                yield case, f"RMSE from {steps} steps", np.sqrt(np.square(errors).mean())


def no_modes(options: argparse.Namespace) -> Iterator[Row]:
    shocks, errors = np.random.default_rng(4).normal(size=(2, 100, 1100))
    noises = {
        "white noise": errors,
        "random walk": shocks.cumsum(axis=1),
        "AR(1) at 0.9": lfilter([1], [1, -0.9], shocks),
        "random walk plus white noise": 0.2 * shocks.cumsum(axis=1) + errors,
    }
    for case, series in noises.items():
        models, future = [fitted(row[:1000], horizon=100) for row in series], series[:, 1000:]
        forecasts = np.array([model.predict() for model in models])
        lower, upper = np.array([model.predict_interval() for model in models]).swapaxes(0, 1)
        last_value = np.square(series[:, 999:1000] - future).mean()
        yield case, "reports a mode", np.mean([len(model.poles()) > 0 for model in models])
        yield case, "MSE over the last value's", np.square(forecasts - future).mean() / last_value
        yield case, "90% interval covers", np.mean((lower <= future) & (future <= upper))


def tide(options: argparse.Namespace) -> Iterator[Row]:
    level = read_history(find_file("tide_vlissingen.csv", options.data))
    known = pd.read_csv(find_file("tide_vlissingen_constituents.csv", options.data)).nlargest(
        8, "amplitude_cm"
    )
    future, start = level.loc["2012"], time.process_time()
    model = fitted(level[:"2011"], horizon=len(future))
    yield "all", "fit, CPU s", time.process_time() - start
    table, (lower, upper) = model.poles(), model.predict_interval()
    yield "all", "modes", len(table)
    yield "all", "RMSE over 2012, cm", np.sqrt(np.square(model.predict() - future).to_numpy().mean())
    yield "all", "90% interval covers", ((lower <= future) & (future <= upper)).to_numpy().mean()
    for name, period, amplitude in known.itertuples(index=False):
        nearest = table.loc[(table.period - period).abs().idxmin()]
        yield name, "period, hours", period
        yield name, "error, hours", nearest.period - period
        yield name, "standard error, hours", nearest.frequency_error * nearest.period**2
        yield name, "published amplitude, cm", amplitude
        yield name, "amplitude in 2009, cm", nearest.amplitude


def signals(options: argparse.Namespace) -> Iterator[Row]:
    rates = fitted(carleman(20, seed=0)).poles(step=0.02).decay_rate
    yield from (("Carleman, decay rates", str(rank), rate) for rank, rate in enumerate(rates))
    for case, name, years in (("CO2", "co2.csv", 7 / 365.25), ("Sunspots", "sunspots.csv", 1)):
        table = fitted(pd.read_csv(find_file(name, options.data)).iloc[:, 1].to_numpy(float)).poles(
            step=years
        )
        periods = table.period[table.kind == "wave"].head(3)
        yield from ((f"{case}, periods in years", str(rank), period) for rank, period in enumerate(periods))


PARTS: dict[str, Callable[[argparse.Namespace], Iterator[Row]]] = {
    part.__name__: part for part in (planted, speed, without_fista, no_modes, tide, signals)
}


def laid_out(rows: pd.DataFrame) -> pd.DataFrame:
    def written(value: float, measure: str) -> str:
        if "hours" in measure:
            return f"{value:.5f}"
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    text = rows.assign(value=list(map(written, rows.value, rows.measure)))
    table = text.pivot_table("value", "case", "measure", aggfunc="first", sort=False)
    return table.rename_axis(index="Case", columns=None)


def table(part: str, which: str = "") -> pd.DataFrame:
    """For the docs. The tide has a table of the whole ("all") and one of its constituents."""
    rows = stored("poles").query("part == @part")
    if part == "signals":
        lines = rows.groupby("case", sort=False).value.agg(
            lambda values: ", ".join(map("{:.4f}".format, values))
        )
        return lines.rename_axis("Signal").to_frame("Strongest first")
    return laid_out(rows[(rows.case == "all") == (which == "all")])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    torch.set_num_threads(1)
    results = Results("poles", ["part", "case", "measure"], options)
    for part in options.parts:
        for case, measure, value in PARTS[part](options):
            results.add(part=part, case=case, measure=measure, value=value)
        print(laid_out(results.table.query("part == @part")).to_string(), flush=True)


if __name__ == "__main__":
    main()
