"""The readers beside aeon's and pandas', on small and large files.

python -m benchmarks.readers ../shared
"""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from aeon import datasets as aeon

from benchmarks.common import RESULTS, Results
from tsllm_nb import read_cases, read_history

Reader = Callable[[Path], Any]
Task = tuple[str, Path | Callable[[Path], Path], Reader, Reader, str]


def pandas_history(path: Path, **options: Any) -> pd.DataFrame:
    frame = pd.read_csv(path, index_col=0, parse_dates=True, **options).sort_index()
    return frame.asfreq(pd.infer_freq(frame.index))


def pandas_long(path: Path) -> tuple[list[Any], Any]:
    groups = pd.read_csv(path).sort_values(["id", "time"]).groupby("id")
    return [case.to_numpy().T for _, case in groups[["ax", "ay", "az"]]], groups["label"].first().to_numpy()


def noise(*shape: int) -> Any:
    return np.random.default_rng(0).normal(size=shape).round(5)


def write_history(folder: Path, rows: int, empty: bool = False, **options: Any) -> Path:
    frame = pd.DataFrame(noise(rows, 3), pd.date_range("2020", periods=rows, freq="min"), list("abc"))
    if empty:
        frame.iloc[::100, 1] = np.nan
    frame.to_csv(folder / "history.csv", index_label="time", **options)
    return folder / "history.csv"


def write_long(folder: Path, rows: int) -> Path:
    ids, steps = np.divmod(np.arange(rows), 100)
    frame = pd.DataFrame(noise(rows, 3), columns=["ax", "ay", "az"])
    frame = frame.assign(id=ids, time=steps, label=np.array(["Walk", "Run"])[ids % 2])
    frame.sample(frac=1, random_state=0).to_csv(folder / "long.csv", index=False)
    return folder / "long.csv"


def write_tsv(folder: Path, cases: int, length: int) -> Path:
    rows = np.column_stack([np.arange(cases) % 2, noise(cases, length)])
    np.savetxt(folder / "set.tsv", rows, "%g", "\t")
    return folder / "set.tsv"


def write_ts(folder: Path, cases: int, channels: int, length: int) -> Path:
    with (folder / "set.ts").open("w") as file:
        file.write(f"@univariate {channels == 1}\n@classLabel true 1\n@data\n")
        for case in noise(cases, channels, length):
            file.write(":".join(",".join(map(str, channel)) for channel in case.tolist()) + ":1\n")
    return folder / "set.ts"


def tasks(data: Path) -> Iterator[Task]:
    """Each task's name, its file or what writes it, our reader, the other reader and its library."""
    for name, other in [
        ("ucr/GunPoint/GunPoint_TRAIN.ts", aeon.load_from_ts_file),
        ("formats/GunPoint_TRAIN.tsv", aeon.load_from_tsv_file),
        ("formats/BasicMotions_TRAIN.arff", aeon.load_from_arff_file),
        ("formats/m1_yearly_dataset.tsf", aeon.load_from_tsf_file),
    ]:
        yield Path(name).name, data / name, read_cases, other, "aeon"
    for cases, channels, length in [(50_000, 1, 100), (100, 1, 20_000), (40, 1_000, 144)]:
        write = partial(write_ts, cases=cases, channels=channels, length=length)
        yield f".ts {cases} x {channels} x {length}", write, read_cases, aeon.load_from_ts_file, "aeon"
    for cases, length in [(50_000, 100), (100, 20_000)]:
        write = partial(write_tsv, cases=cases, length=length)
        yield f".tsv {cases} x {length}", write, read_cases, aeon.load_from_tsv_file, "aeon"
    for rows in (1_000, 100_000, 1_000_000):
        yield f"long {rows}", partial(write_long, rows=rows), read_cases, pandas_long, "pandas"
    yield "ETTh1.csv", data / "forecast/ETTh1/ETTh1.csv", read_history, pandas_history, "pandas"
    for rows in (300, 100_000, 1_000_000):
        yield f"history {rows}", partial(write_history, rows=rows), read_history, pandas_history, "pandas"
    write = partial(write_history, rows=1_000_000, empty=True)
    yield "history 1000000, empty cells", write, read_history, pandas_history, "pandas"
    german: dict[str, Any] = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"}
    write = partial(write_history, rows=1_000_000, **german)
    yield "history 1000000, German", write, read_history, partial(pandas_history, **german), "pandas"


def cpu_seconds(read: Reader, path: Path) -> float:
    """The fastest of as many runs as fit in a second, and of two at least."""
    runs: list[float] = []
    while len(runs) < 2 or (sum(runs) < 1 and len(runs) < 20):
        start = time.process_time()
        read(path)
        runs.append(time.process_time() - start)
    return min(runs)


def peak_megabytes(read: Reader, path: Path) -> float:
    tracemalloc.start()
    read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def cold_start(code: str) -> float:
    code += "; import time; print(time.process_time())"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(2))


def main(shared: Path) -> None:
    results = Results(RESULTS / "readers.csv")
    for task, file, ours, theirs, library in tasks(shared / "data"):
        if results.has(task=task):
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = file if isinstance(file, Path) else file(Path(folder))
            results.add(
                task=task,
                file_mb=path.stat().st_size / 1e6,
                seconds=cpu_seconds(ours, path),
                other=library,
                other_seconds=cpu_seconds(theirs, path),
                peak_mb=peak_megabytes(ours, path),
            )
    if not results.has(task="import and load GunPoint"):
        ours_s = cold_start("from tsllm_nb import load_dataset; load_dataset('GunPoint')")
        aeon_s = cold_start("from aeon.datasets import load_classification; load_classification('GunPoint')")
        results.add(task="import and load GunPoint", seconds=ours_s, other="aeon", other_seconds=aeon_s)
    print(results.table.eval("speed_up = other_seconds / seconds").round(4).to_string(index=False))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
