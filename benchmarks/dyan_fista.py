"""`fista` beside the plain version and scikit-learn: `python -m benchmarks.dyan_fista ../shared`."""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from sklearn.decomposition import sparse_encode
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from tsllm_nb import fista

from .common import RESULTS, load_plain

PENALTY = 0.01


def scikit_learn(atoms: Tensor, signals: Tensor, penalty: float) -> Tensor:
    """100 sweeps of coordinate descent."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        rows = signals.mT.flatten(0, 1).numpy()
        codes = sparse_encode(rows, atoms.T.numpy(), algorithm="lasso_cd", alpha=penalty, max_iter=100)
    return torch.from_numpy(codes).unflatten(0, (len(signals), -1)).mT


def timed(work: Callable[[], Tensor], runs: int) -> tuple[Tensor, float]:
    seconds = []
    for _ in range(runs):
        start = time.process_time()
        codes = work()
        seconds.append(time.process_time() - start)
    return codes, min(seconds)


def compare_solvers(shared: Path, shape: tuple[int, int, int]) -> pd.DataFrame:
    plain = load_plain(shared)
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
        codes, seconds = timed(partial(solver, *problem, PENALTY), runs=1 if solver is scikit_learn else 3)
        objective, nonzero = plain.objective(*problem, codes, PENALTY), (codes != 0).float().mean().item()
        rows.append((str(shape), name, seconds, objective, nonzero))
    table = pd.DataFrame(rows, columns=["shape", "solver", "cpu_seconds", "objective", "nonzero"])
    return table.assign(speed_up=table.cpu_seconds[0] / table.cpu_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    shared = parser.parse_args().shared
    torch.set_num_threads(1)
    table = pd.concat(compare_solvers(shared, shape) for shape in [(16, 128, 128), (328, 32, 64)])
    table.to_csv(RESULTS / "dyan_fista.csv", index=False, float_format="%.5g")
    print(table.to_string(index=False, float_format="%.4g"))


if __name__ == "__main__":
    main()
