"""Write the docs' tables from the stored results, and say which results today's code did not make.

python -m benchmarks.tables [PAGE ...]

A table lies between `<!-- table: MODULE.FUNCTION [WORD ...] -->` and `<!-- /table -->`. The function is in
benchmarks/MODULE.py. It takes the words, and returns a DataFrame whose index is shown if it has a name.
"""

import argparse
import pkgutil
import re
import shlex
from pathlib import Path

import pandas as pd

from benchmarks.common import HERE, RESULTS, code_digest, stored

PAGES = [HERE.parent / "README.md", *sorted((HERE.parent / "docs").rglob("*.md"))]
TABLE = re.compile(r"^<!-- table: ([^\n]+) -->\n.*?^<!-- /table -->", re.MULTILINE | re.DOTALL)


def cell(value: object) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.3f}" if isinstance(value, float) else str(value).replace("|", r"\|")


def markdown(table: pd.DataFrame) -> str:
    """Floats get three decimals; format a column as text for anything else."""
    table = table.reset_index(drop=not any(table.index.names))
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)


def with_current_tables(page: str) -> str:
    def write(match: re.Match[str]) -> str:
        function, *words = shlex.split(match[1])
        try:
            table = markdown(pkgutil.resolve_name(f"benchmarks.{function}")(*words))
        except FileNotFoundError:
            table = "*No results are stored. The command above measures this.*"
        return f"<!-- table: {match[1]} -->\n{table}\n<!-- /table -->"

    return TABLE.sub(write, page)


def rows_from_other_code(rows: pd.DataFrame) -> int:
    rows = rows.reindex(columns=["script", "code"])
    today = {script.stem: code_digest(script) for script in HERE.glob("*.py")}
    return int((rows["script"].map(today) != rows["code"]).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pages", nargs="*", type=Path, default=PAGES)
    for page in parser.parse_args().pages:
        page.write_text(with_current_tables(page.read_text(encoding="utf-8")), encoding="utf-8")
    for path in sorted([*RESULTS.glob("*.csv"), *HERE.parent.glob("tsllm_nb/results/*.csv")]):
        rows = stored(path.stem, path.parent)
        if other := rows_from_other_code(rows):
            print(f"{path.name}: the source has changed since {other} of {len(rows)} rows were measured")


if __name__ == "__main__":
    main()
