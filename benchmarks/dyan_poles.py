"""The autoencoder's poles: are they true, are its codes sparse, and when do they beat a linear map?

python -m benchmarks.dyan_poles [--parts periods against_map]
"""

from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import torch

from tsllm_nb import DYANForecaster, fista
from tsllm_nb.dyan.systems import Array, integrate

from .common import Results, arguments, stored

CONTEXT, HORIZON = 64, 32


def modes(cases: int, steps: int, random: np.random.Generator, damping: float = 1.0) -> Array:
    """12, 37 and 85 Hz, sampled at 500 Hz, with random phases."""
    angle, t = 2 * np.pi * np.array([[12], [37], [85]]) / 500, np.arange(steps)
    envelope = np.array([[1], [0.7], [0.5]]) * np.exp(
        -damping * np.array([[0.02], [0.01], [0.03]]) * angle * t
    )
    return (envelope * np.cos(angle * t + random.uniform(0, 7, (cases, 1, 3, 1)))).sum(axis=2)


def van_der_pol(cases: int, steps: int, random: np.random.Generator) -> Array:
    """The limit cycle at mu = 1, whose period is 66.63 steps, through a sensor that saturates and bends."""

    def velocity(state: Array) -> Array:
        return np.array([state[1], (1 - state[0] ** 2) * state[1] - state[0]])

    x = integrate(velocity, random.uniform(-2, 2, (cases, 2)), steps + 200, dt=0.1)[:, :1, 200:]
    return np.tanh(x) + 0.3 * x**2


SYSTEMS = {"three modes": (modes, 500 / 12), "Van der Pol": (van_der_pol, 66.633)}


def share_not_zero(model: DYANForecaster, past: Any) -> float:
    """Of all the codes that a forecast from `past` makes."""
    codes = []

    def noted(*arguments: Any, **options: Any) -> torch.Tensor:
        codes.append(fista(*arguments, **options))
        return codes[-1]

    with mock.patch("tsllm_nb.dyan.autoencoder.fista", noted):
        model.predict(past)
    return float(torch.cat(codes).ne(0).double().mean()) if codes else np.nan


def periods(seed: int) -> Iterator[dict[str, Any]]:
    """Default settings, on one long history and on many short ones."""
    for name, (system, true) in SYSTEMS.items():
        for cases, steps in ((1, 1000), (50, 300)):
            random = np.random.default_rng(seed)
            X, past = (
                system(*size, random) + random.normal(0, 0.05, (size[0], 1, size[1]))
                for size in ((cases, steps), (50, 200))
            )
            model = DYANForecaster(random_state=seed, verbose=False).fit(X)
            strongest = model.poles().query("angle > 0").iloc[0]
            row = {
                "true period": true,
                "strongest wave": strongest.period,
                "its energy share": strongest.energy_share,
            }
            row["codes not zero"] = share_not_zero(model, past)
            yield from (
                {"system": name, "case": f"{cases} of {steps} steps", "measure": k, "value": v}
                for k, v in row.items()
            )


def against_map(seed: int) -> Iterator[dict[str, Any]]:
    """The network alone, with no blend of other forecasts. Errors are against the truth without its noise."""
    for name, (system, _) in SYSTEMS.items():
        random, options = np.random.default_rng(seed), {"damping": 0.1} if system is modes else {}
        X, test = (system(cases, CONTEXT + 4 * HORIZON, random, **options) for cases in (100, 200))
        X, past = (part + random.normal(0, 0.02, part.shape) for part in (X, test[..., :CONTEXT]))
        gappy, noisy = (
            np.where(random.random(past.shape) < 0.3, np.nan, past),
            past + random.normal(0, 0.3, past.shape),
        )
        for dynamics in ("dyan", "linear"):
            model = DYANForecaster(
                context=CONTEXT,
                horizon=HORIZON,
                dynamics=dynamics,
                framing="state",
                training={"steps": 250, "batch_size": 64},
                random_state=seed,
                verbose=False,
            )
            model.fit(X)
            forecasts = {
                "as trained": model.predict(past),
                "30% gaps in the context": model.predict(gappy),
                "noise of 0.3 in the context": model.predict(noisy),
                "four horizons, rolled": model.predict(past, 4 * HORIZON),
            }
            model.settings_ = model.settings_.model_copy(update={"extension": "atoms"})
            forecasts["four horizons, run on"] = model.predict(past, 4 * HORIZON)
            forecasts["trained on 2 trajectories"] = model.fit(X[:2]).predict(past)
            for case, forecast in forecasts.items():
                error = np.square(forecast - test[..., CONTEXT : CONTEXT + forecast.shape[2]]).mean()
                yield {"system": name, "case": case, "measure": dynamics, "value": error}


PARTS = {"periods": periods, "against_map": against_map}


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    means = rows.pivot_table("value", ["system", "case"], "measure", sort=False).rename_axis(columns=None)
    if "dyan" in means:
        means = means.assign(ratio=means.dyan / means.linear).rename(
            columns={"dyan": "DYAN", "linear": "linear map"}
        )
    return means.map(lambda value: f"{value:.4g}" if value > 10 else f"{value:.2g}").rename_axis(
        ["System", "Case"]
    )


def table(part: str) -> pd.DataFrame:
    """Against the map, only the ratios."""
    means = summary(stored("dyan_poles").query("part == @part"))
    return means["ratio"].unstack("System", sort=False) if "ratio" in means else means


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    options = parser.parse_args()
    torch.set_num_threads(1)
    results = Results("dyan_poles", ["part", "system", "case", "measure", "seed"], options)
    for part in options.parts:
        for seed in options.seeds:
            for row in PARTS[part](seed):
                results.add(part=part, seed=seed, **row)
        print(summary(results.table.query("part == @part")).to_string(), flush=True)


if __name__ == "__main__":
    main()
