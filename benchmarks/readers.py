"""The readers beside `pandas.read_csv` on a million rows, and beside aeon's readers on the archives' formats.

python -m benchmarks.readers
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from aeon import datasets as aeon

from benchmarks.common import Results, arguments, fastest, stored
from tsllm_nb import read_cases, read_history
from tsllm_nb.data.datasets import bundled_folder

Task = tuple[str, Path, Callable[[Path], Any], Callable[[Path], Any]]
ROWS = 1_000_000


def noise(*shape: int) -> Any:
    return np.random.default_rng(0).normal(size=shape).round(5)


def histories(path: Path) -> Iterator[Task]:
    """Each task's name, its file, our reader, and pandas told everything about the file."""
    frame = pd.DataFrame(
        noise(ROWS, 3), pd.date_range("2020", periods=ROWS, freq="min", name="time"), [*"abc"]
    )
    pandas = partial(pd.read_csv, index_col=0, parse_dates=True)
    for name, table, spelling in [
        ("History, 1,000 rows", frame[:1000], {}),
        ("History", frame, {}),
        ("History, with empty cells and absent rows", frame.mask(frame > 2).query("c > -2.5"), {}),
        ("History, in German", frame, {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"}),
    ]:
        table.to_csv(path, **spelling)
        yield name, path, read_history, partial(pandas, **{"date_format": "ISO8601"} | spelling)
    frame.set_axis(pd.Index(np.arange(ROWS) / 100, name="time")).to_csv(path)
    yield "History, in seconds", path, read_history, partial(pd.read_csv, index_col=0)
    np.savetxt(path, frame, "%10.5f")
    yield "History, aligned with spaces", path, read_history, partial(pd.read_csv, sep=r"\s+", header=None)


def cases(path: Path) -> Iterator[Task]:
    ids, steps = np.divmod(np.arange(ROWS), 100)
    long = pd.DataFrame(noise(ROWS, 3), columns=["ax", "ay", "az"])
    long = long.assign(id=ids, time=steps, label=np.array(["Walk", "Run"])[ids % 2])
    for name, table in [("Long table", long), ("Long table, shuffled", long.sample(frac=1, random_state=0))]:
        table.to_csv(path, index=False)
        yield name, path, read_cases, pd.read_csv
    long.assign(id=ids // 1000, time=np.arange(ROWS) / 50, label=ids // 50 % 4).to_csv(path, index=False)
    yield "Recordings, cut into windows", path, partial(read_cases, window=128, stride=64), pd.read_csv
    pd.DataFrame(noise(50_000, 100)).add_prefix("t").assign(label=ids[::20] % 2).to_csv(path, index=False)
    yield "Wide table, 50,000 x 100", path, read_cases, pd.read_csv


def archives(folder: Path) -> Iterator[Task]:
    for name, other in [
        ("GunPoint/GunPoint_TRAIN.ts", aeon.load_from_ts_file),
        ("GunPoint/GunPoint_TRAIN.tsv", aeon.load_from_tsv_file),
        ("BasicMotions/BasicMotions_TRAIN.arff", aeon.load_from_arff_file),
        ("m1_yearly_dataset/m1_yearly_dataset.tsf", aeon.load_from_tsf_file),
    ]:
        yield Path(name).name, bundled_folder() / name, read_cases, other
    lines = [",".join(map(str, case)) + ":1" for case in noise(20_000, 100).tolist()]
    (folder / "set.ts").write_text("\n".join(["@univariate true", "@classLabel true 1", "@data", *lines]))
    yield ".ts, 20,000 x 100", folder / "set.ts", read_cases, aeon.load_from_ts_file
    np.savetxt(folder / "set.tsv", np.column_stack([np.arange(100) % 2, noise(100, 20_000)]), "%g", "\t")
    yield ".tsv, 100 x 20,000", folder / "set.tsv", read_cases, aeon.load_from_tsv_file


def table(other: str) -> pd.DataFrame:
    rows = stored("readers").query("other == @other")
    times = {"Ours (ms)": 1000 * rows["seconds"], f"{other} (ms)": 1000 * rows["other_seconds"]}
    shown = {name: column.map("{:,.0f}".format) for name, column in times.items()}
    ratio = (rows["seconds"] / rows["other_seconds"]).map("{:.2f}".format)
    return pd.DataFrame({"File": rows["task"], **shown, "Ratio": ratio})


def main() -> None:
    results = Results("readers", ["task"], arguments(__doc__).parse_args())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for library, tasks in [
            ("pandas", histories(path)),
            ("pandas", cases(path)),
            ("aeon", archives(path.parent)),
        ]:
            for task, file, ours, theirs in (task for task in tasks if not results.has(task=task[0])):
                size = file.stat().st_size / 1e6
                jobs = {"seconds": partial(ours, file), "other_seconds": partial(theirs, file)}
                seconds = fastest(jobs, 2 if size > 1 else 20, time.process_time)
                results.add(task=task, file_mb=size, other=library, **seconds)
    print(results.table.eval("ratio = seconds / other_seconds").round(4).to_string(index=False))


if __name__ == "__main__":
    main()
