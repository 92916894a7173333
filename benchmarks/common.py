"""What the benchmarks share: their options, data, clock and result files."""

import argparse
import hashlib
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

import tsllm_nb

HERE = Path(__file__).parent
RESULTS = HERE / "results"
GPT2 = "openai-community/gpt2"

# The only sets whose test splits may guide a default.
DEVELOPMENT_SETS = (
    *("ArrowHead", "Beef", "CricketX", "ECG200", "GunPoint", "ItalyPowerDemand", "Lightning7"),
    *("MedicalImages", "OSULeaf", "SonyAIBORobotSurface1"),
    *("BasicMotions", "Handwriting", "JapaneseVowels", "NATOPS", "RacketSports"),
    "FloodModeling1",
)


def arguments(description: str | None) -> argparse.ArgumentParser:
    """A parser with the options that every benchmark takes."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("TSLLM_NB_DATA"),
        help="a folder with data files at any depth (default: $TSLLM_NB_DATA)",
    )
    parser.add_argument("--resume", action="store_true", help="skip the rows that this same code has stored")
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder to store results in")
    return parser


def find_file(name: str, data: Path | None) -> Path:
    """The file of that name anywhere under `data`."""
    found = sorted(data.rglob(name)) if data else []
    if not found:
        raise FileNotFoundError(f"Pass --data a folder that holds {name}. docs/benchmarks.md has its source.")
    return found[0]


def load_split(name: str, data: Path | None = None) -> tuple[Any, Any, Any, Any]:
    """X, y, X_test and y_test of an archive set: from `data` if it is there, or else by `load_dataset`."""
    try:
        train, test = (tsllm_nb.read_cases(find_file(f"{name}_{s}.ts", data)) for s in ("TRAIN", "TEST"))
    except FileNotFoundError:
        train, test = (tsllm_nb.load_dataset(name, split) for split in ("train", "test"))
    return *train, *test


def fastest(
    jobs: Mapping[str, Callable[[], object]], runs: int = 3, clock: Callable[[], float] = time.perf_counter
) -> dict[str, float]:
    """Each job's best seconds after a warm-up. The jobs take turns, so a busy moment slows them alike."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(1 + runs):
        for name, job in jobs.items():
            start = clock()
            job()
            seconds[name].append(clock() - start)
    return {name: min(times[1:]) for name, times in seconds.items()}


def code_digest(script: Path) -> str:
    """Changes with the library's source, the benchmarks' shared parts and `script`."""
    library = sorted(Path(tsllm_nb.__file__).parent.rglob("*.py"))
    sources = [*library, HERE / "common.py", HERE / "plain.py", script]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def stored(name: str, folder: Path = RESULTS) -> pd.DataFrame:
    """The rows of `NAME.csv`, with the `script`, `code` and day that made each."""
    return pd.read_csv(folder / f"{name}.csv", dtype={"code": str})


def published() -> pd.DataFrame:
    """Other people's figures: archive, dataset, method, metric, value, split and source."""
    return pd.read_csv(HERE / "published.csv")


class Results:
    """`NAME.csv`, stored a row at a time. A new row replaces the one with the same values in `key`."""

    def __init__(self, name: str, key: Sequence[str], options: argparse.Namespace) -> None:
        script = Path(sys.argv[0])
        self.stamp = {"script": script.stem, "code": code_digest(script), "measured": str(date.today())}
        self.path, self.key = options.results / f"{name}.csv", list(key)
        earlier = stored(name, options.results).to_dict("records") if self.path.exists() else []
        self.rows = {self._identify(row): row for row in earlier}
        same_code = {key for key, row in self.rows.items() if row.get("code") == self.stamp["code"]}
        self.done = same_code if options.resume else set()

    def _identify(self, row: Mapping[str, object]) -> tuple[str, ...]:
        # As text, since a column that mixes numbers and words comes back from the file as words.
        return tuple(str(row[column]) for column in self.key)

    def has(self, **key: object) -> bool:
        """Whether this run has made the row, or resumes a run of the same code that did."""
        return self._identify(key) in self.done

    def add(self, **row: object) -> None:
        self.rows[self._identify(row)] = row | self.stamp
        self.done.add(self._identify(row))
        self.path.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(self.rows.values()).to_csv(self.path, index=False, float_format="%.5g")

    @property
    def table(self) -> pd.DataFrame:
        """This run's rows, and never those of other code."""
        rows = [row for key, row in self.rows.items() if key in self.done]
        return pd.DataFrame(rows).drop(columns=list(self.stamp), errors="ignore")
