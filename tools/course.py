"""The course's notebooks as plain JSON, in reading order."""

import json
import re
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
Notebook = dict[str, Any]
Cell = dict[str, Any]
ANSWER = "<details><summary>Answer</summary>"
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)\n```$", re.MULTILINE | re.DOTALL)


def reading_order(root: Path = ROOT) -> list[Path]:
    """The index, then the rest by path. Like nbdev, skip names that begin with a dot or underscore."""
    folder = root / "nbs"
    paths = [
        path
        for path in folder.rglob("*.ipynb")
        if not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    return sorted(paths, key=lambda path: (path != folder / "index.ipynb", path.parts))


def chapters(root: Path = ROOT) -> list[Path]:
    """The lessons: neither the index nor the reference."""
    return [path for path in reading_order(root)[1:] if "5_reference" not in path.parts]


def read_notebook(path: Path) -> Notebook:
    try:
        notebook: Notebook = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise ValueError(f"{path} is not a notebook ({error}). Is a merge conflict left in it?") from error
    return notebook


def write_notebook(path: Path, notebook: Notebook) -> None:
    """Write as Jupyter and nbdev-clean do, and replace the old file only once the new one is whole."""
    draft = path.with_name(f".{path.name}.draft")
    text = json.dumps(notebook, sort_keys=True, indent=1, ensure_ascii=False)
    draft.write_text(text + "\n", encoding="utf-8", newline="\n")
    draft.replace(path)


def source(cell: Cell) -> str:
    return "".join(cell["source"])


def has_picture(cell: Cell) -> bool:
    return any("image/png" in output.get("data", {}) for output in cell.get("outputs", []))


def answers(notebook: Notebook) -> list[str]:
    """The code of the exercises' answers, which stands in Markdown so that Run All shows none of it."""
    markdown = [source(cell) for cell in notebook["cells"] if cell["cell_type"] == "markdown"]
    return [code for text in markdown if text.startswith(ANSWER) for code in PYTHON_BLOCK.findall(text)]
