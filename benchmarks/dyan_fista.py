"""`fista` beside the plain version and scikit-learn: `python -m benchmarks.dyan_fista`."""

import time
import warnings
from functools import partial

import pandas as pd
import torch
from sklearn.decomposition import sparse_encode
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from tsllm_nb import fista

from . import plain
from .common import Results, arguments, fastest, stored

PENALTY = 0.01


def scikit_learn(atoms: Tensor, signals: Tensor, penalty: float) -> Tensor:
    """100 sweeps of coordinate descent."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        rows = signals.mT.flatten(0, 1).numpy()
        codes = sparse_encode(rows, atoms.T.numpy(), algorithm="lasso_cd", alpha=penalty, max_iter=100)
    return torch.from_numpy(codes).unflatten(0, (len(signals), -1)).mT


def compare_solvers(shape: tuple[int, int, int]) -> pd.DataFrame:
    problem = plain.sparse_problem(*shape)
    goal = plain.objective(*problem, plain.fista(*problem, PENALTY), PENALTY)
    enough = next(
        iterations
        for iterations in (1, *range(10, 200, 10))
        if plain.objective(*problem, fista(*problem, PENALTY, iterations), PENALTY) <= goal
    )
    solvers = {
        "plain, 100 iterations": plain.fista,
        f"fista, {enough} (enough for plain's objective)": partial(fista, iterations=enough),
        "fista, 100 (the default)": fista,
        "fista, 100 from a cold start": partial(fista, warm_start=False),
        "sparse_encode, 100 sweeps": scikit_learn,
    }
    rows = []
    for name, solver in solvers.items():
        job = partial(solver, *problem, PENALTY)
        codes, seconds = job(), fastest({name: job}, 1, time.process_time)[name]
        objective, nonzero = plain.objective(*problem, codes, PENALTY), (codes != 0).float().mean().item()
        rows.append((str(shape), name, seconds, objective, nonzero))
    table = pd.DataFrame(rows, columns=["shape", "solver", "cpu_seconds", "objective", "nonzero"])
    return table.assign(speed_up=table.cpu_seconds[0] / table.cpu_seconds)


def table() -> pd.DataFrame:
    rows = stored("dyan_fista")
    columns = {
        "Steps": rows["shape"].str.extract(r"(\d+)")[0],
        "Solver, iterations": rows["solver"].str.replace(r" \(.*", "", regex=True),
        "Objective": rows["objective"].map("{:.0f}".format),
        "Not zero": rows["nonzero"].map("{:.0%}".format),
        "Speed-up": rows["speed_up"].map("{:.1f}".format),
    }
    return pd.DataFrame(columns)


def main() -> None:
    results = Results("dyan_fista", ["shape", "solver"], arguments(__doc__).parse_args())
    torch.set_num_threads(1)
    for shape in [(16, 64, 64), (328, 32, 64)]:
        for row in compare_solvers(shape).to_dict("records"):
            results.add(**row)
    print(results.table.to_string(index=False, float_format="%.4g"))


if __name__ == "__main__":
    main()
