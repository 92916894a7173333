"""The paper's Table 1, its missing controls, and Carleman.

python -m benchmarks.dyan_systems [--tasks lorenz] [--models MLP ...] [--steps 1000] [--seeds 0]
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from tsllm_nb import DYANForecaster, carleman, lorenz

from .common import Results, arguments, stored
from .dyan_baselines import BandedOperator, ContinuousSpectrum, DirectMLP, OtherForecaster, dmd_forecast
from .dyan_poles import share_not_zero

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
# Each changes one default.
ABLATIONS: dict[str, dict[str, Any]] = {
    "dense codes on free poles": {
        "anchored": False,
        "coding": {"penalty": 0.01, "relative": False, "warm_start": True},
    },
    "AdamW": {"training__optimiser": "adamw"},
    "squared loss": {"training__root_loss": False},
}
PAPER = {
    "transformer + DYAN": 0.273,
    "fully connected + DYAN": 0.348,
    "continuous spectrum": 0.385,
    "banded operator": 1.124,
}
STEPS = 5000  # the default for these data
COLUMNS = {"mse": "MSE", "median": "Median window", "reconstruction": "Reconstruction"}


def measure(task: str, name: str, steps: int, seed: int) -> dict[str, float]:
    """Train on 10,000 trajectories, and score the ends of 1,000 others in raw units."""
    system, context, horizon = TASKS[task]
    training, test = system(10_000, seed=0), system(1000, seed=1)[..., -context - horizon :]
    past, future = test[..., :context], test[..., context:]
    start, reconstruction, used = time.process_time(), np.nan, np.nan
    if name in FIXED:
        forecast = FIXED[name](training, past, horizon)
    else:
        model = TRAINED.get(name, DYANForecaster)(
            context=context, horizon=horizon, training={"steps": steps}, random_state=seed, verbose=False
        )
        model.set_params(**ABLATIONS.get(name, {}))
        forecast = model.fit(training).predict(past)
        if name != "MLP":
            reconstruction = np.square(model.reconstruct(past) - past).mean()
        used = share_not_zero(model, past)
    errors = np.square(forecast - future).mean(axis=1)
    return {
        "mse": errors.mean(),
        "median": np.median(errors.mean(axis=1)),
        "reconstruction": reconstruction,
        "cpu_seconds": time.process_time() - start,
        "not_zero": used,
    }


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """Means over seeds."""
    means, names = rows.groupby(["model", "steps"], sort=False).mean(numeric_only=True), list(COLUMNS)
    errors = means[names].map(lambda error: f"{error:.{2 + (error > 10)}g}", na_action="ignore")
    return errors.rename(columns=COLUMNS).assign(**{"CPU s": means.cpu_seconds.round().astype(int)})


def table(task: str) -> pd.DataFrame:
    rows = stored("dyan_systems").query("task == @task and steps in (0, @STEPS)").sort_values("mse")
    means = summary(rows).droplevel("steps").rename_axis("Model")
    return means.assign(Paper=means.index.map(PAPER)) if task == "lorenz" else means


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=["lorenz"])
    parser.add_argument(
        "--models", nargs="+", choices=[*FIXED, *TRAINED, *ABLATIONS], default=[*TRAINED, *FIXED]
    )
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    options = parser.parse_args()
    torch.set_num_threads(1)
    results = Results("dyan_systems", ["task", "model", "steps", "seed"], options)
    for task in options.tasks:
        for name in options.models:
            for seed in options.seeds[:1] if name in FIXED else options.seeds:
                key = {
                    "task": task,
                    "model": name,
                    "steps": 0 if name in FIXED else options.steps,
                    "seed": seed,
                }
                if not results.has(**key):
                    results.add(**key, **measure(task, name, options.steps, seed))
        print(summary(results.table.query("task == @task")).to_string())


if __name__ == "__main__":
    main()
