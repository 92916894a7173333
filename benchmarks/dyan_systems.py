"""The paper's Table 1, its missing controls, and Carleman: `python -m benchmarks.dyan_systems`."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tsllm_nb import DYANForecaster, carleman, lorenz

from .common import RESULTS, Results
from .dyan_baselines import BandedOperator, ContinuousSpectrum, DirectMLP, OtherForecaster, dmd_forecast

TASKS = {"lorenz": (lorenz, 16, 72), "carleman": (carleman, 16, 534), "lorenz 328": (lorenz, 328, 72)}
FIXED: dict[str, Callable[..., NDArray[Any]]] = {
    "persistence": lambda training, past, horizon: past[..., -1:].repeat(horizon, axis=2),
    "DMD": dmd_forecast,
}
TRAINED: dict[str, Callable[..., DYANForecaster]] = {
    "transformer + DYAN": DYANForecaster,
    "MLP": partial(OtherForecaster, network=DirectMLP),
    "linear map": partial(DYANForecaster, dynamics="linear"),
    "fully connected + DYAN": partial(DYANForecaster, autoencoder={"heads": 0}),
    "continuous spectrum": partial(OtherForecaster, network=ContinuousSpectrum),
    "banded operator": partial(OtherForecaster, network=BandedOperator),
}
# Each changes one default, on a quarter of the steps.
SHORT = {"steps": 1000}
ABLATIONS: dict[str, Callable[..., DYANForecaster]] = {
    "short": partial(DYANForecaster, training=SHORT),
    "short, AdamW": partial(DYANForecaster, training=SHORT | {"optimiser": "adamw"}),
    "short, squared loss": partial(DYANForecaster, training=SHORT | {"root_loss": False}),
    "short, last iteration": partial(DYANForecaster, training=SHORT, coding={"unroll": False}),
    "short, cold start": partial(DYANForecaster, training=SHORT, coding={"warm_start": False}),
}
LEADS = (1, 8, 16, 24, 32, 40, 48, 56, 64, 72)


def measure(task: str, name: str, seed: int) -> dict[str, float]:
    """Train on 10,000 trajectories, and score the ends of 1,000 others in raw units."""
    system, context, horizon = TASKS[task]
    training, test = system(10_000, seed=0), system(1000, seed=1)[..., -context - horizon :]
    past, future = test[..., :context], test[..., context:]
    start, reconstruction = time.process_time(), np.nan
    if name in FIXED:
        forecast = FIXED[name](training, past, horizon)
    else:
        model = (TRAINED | ABLATIONS)[name](
            context=context, horizon=horizon, random_state=seed, verbose=False
        )
        forecast = model.fit(training).predict(past)
        if name != "MLP":
            reconstruction = np.square(model.reconstruct(past) - past).mean()
    errors = np.square(forecast - future).mean(axis=1)
    return {
        "mse": errors.mean(),
        "median": np.median(errors.mean(axis=1)),
        "reconstruction": reconstruction,
        "cpu_seconds": time.process_time() - start,
        **{f"lead_{lead}": errors[:, lead - 1].mean() for lead in LEADS},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--models", nargs="+", choices=[*FIXED, *TRAINED, *ABLATIONS])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    torch.set_num_threads(1)
    results = Results(RESULTS / "dyan_systems.csv")
    for task in options.tasks:
        names = [*FIXED, *TRAINED, *ABLATIONS] if task == "lorenz" else ["transformer + DYAN"]
        for name in options.models or names:
            for seed in options.seeds if name in TRAINED else options.seeds[:1]:
                if not results.has(task=task, model=name, seed=seed):
                    results.add(task=task, model=name, seed=seed, **measure(task, name, seed))
    runs = results.table.drop(columns="seed").groupby(["task", "model"], sort=False)
    print(runs.mean().assign(worst=runs.mse.max(), seeds=runs.size()).to_string(float_format="%.3g"))


if __name__ == "__main__":
    main()
