"""What the benchmarks share: the yardstick, the archive's splits and resumable result files."""

import importlib.util
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

import tsllm_nb

RESULTS = Path(__file__).parent / "results"

# The only sets whose test splits may guide a default.
DEVELOPMENT_SETS = (
    *("ArrowHead", "Beef", "CricketX", "ECG200", "GunPoint", "ItalyPowerDemand", "Lightning7"),
    *("MedicalImages", "OSULeaf", "SonyAIBORobotSurface1"),
    *("BasicMotions", "Handwriting", "JapaneseVowels", "NATOPS", "RacketSports"),
    "FloodModeling1",
)


def load_plain(shared: Path) -> ModuleType:
    """The hot loops written the obvious way, from `baselines/plain.py` under `shared`."""
    spec = importlib.util.spec_from_file_location("plain", shared / "baselines" / "plain.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def read_split(folder: Path) -> tuple[Any, Any, Any, Any]:
    """X, y, X_test and y_test from an archive folder that holds NAME_TRAIN.ts and NAME_TEST.ts."""
    train, test = (tsllm_nb.read_cases(folder / f"{folder.name}_{split}.ts") for split in ("TRAIN", "TEST"))
    return *train, *test


class Results:
    """A CSV that grows a row at a time, so that a stopped benchmark goes on where it was."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.table = pd.read_csv(path) if path.exists() else pd.DataFrame()

    def has(self, **key: object) -> bool:
        return not self.table.empty and bool((self.table[list(key)] == pd.Series(key)).all(axis=1).any())

    def add(self, **row: object) -> None:
        self.table = pd.concat([self.table, pd.DataFrame([row])], ignore_index=True)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.table.to_csv(self.path, index=False, float_format="%.5g")
