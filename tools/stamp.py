"""Give every notebook its set-up cell and links, fold its opening, and drop outputs that need a live kernel.

The repository's address comes from the git remote `origin`. Without one, the address stamped before stays.
"""

import argparse
import ast
import posixpath
import re
import subprocess
import sys
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from tools.course import (
    ROOT,
    Cell,
    Notebook,
    has_picture,
    read_notebook,
    reading_order,
    source,
    write_notebook,
)

SET_UP_MARK = "def install_course("
SET_UP = """\
# @title Set-up: installs the course where it is missing, and keeps the torch that is there
def install_course(repository):
    import subprocess
    import sys
    from importlib import invalidate_caches, metadata, util
    from pathlib import Path

    if getattr(util.find_spec("tsllm_nb"), "origin", None):
        return
    wheels = sorted(map(str, Path().glob("tsllm_nb-*-any.whl")))
    if not (wheels or repository):
        raise RuntimeError("Put the course's git URL in this cell's last line, or upload its wheel (.whl).")
    package = wheels[-1] if wheels else "git+" + repository.removeprefix("git+")
    keep = [f"torch=={metadata.version('torch')}"] if util.find_spec("torch") else []
    pip = subprocess.run([sys.executable, "-m", "pip", "install", package, *keep], capture_output=True)
    if pip.returncode:
        raise RuntimeError(pip.stderr.decode(errors="replace"))
    invalidate_caches()


install_course(repository="ADDRESS")"""
LINKS_MARK = "<!-- Links written by tools/stamp.py -->"
GITHUB = "https://github.com/"
COLAB = "https://colab.research.google.com/github/"
TRACES = {
    "stdout": re.compile(r"\x1b\[2K\r"),
    # tqdm redraws after a carriage return, and ends with a blank line. A warning beside it stays.
    "stderr": re.compile(r"\r[^\r\n]*\d%\|[^\r\n]*\]|\r *(?=\r|\Z)"),
}
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"

FOLDED = {"jupyter": {"source_hidden": True}, "cellView": "form"}  # for JupyterLab, and for Colab


class Address(NamedTuple):
    """Where the course is published. `url` is empty while that is unknown."""

    url: str = ""
    branch: str = ""


def public_url(remote: str) -> str:
    """A remote's https address, with no user, password or query. Empty for a folder or an ssh alias."""
    if "://" not in remote:
        remote = "ssh://" + remote.replace(":", "/", 1) if re.match(r"[^/:]+:", remote) else ""
    parts = urlsplit(remote)
    host = (parts.hostname or "").replace("ssh.github.com", "github.com")
    if parts.scheme not in {"http", "https", "ssh", "git"} or not re.fullmatch(r"[\w-]+(\.[\w-]+)+", host):
        return ""
    if "@" in parts.path:  # the rest of a password with a slash in it
        return ""
    port = f":{parts.port}" if parts.scheme == "https" and parts.port else ""
    path = quote(unquote(parts.path).strip("/").removesuffix(".git"))
    return f"https://{host}{port}/{path}"


def git(root: Path, *arguments: str) -> str:
    """What git prints, which is nothing if it has no answer."""
    return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True).stdout.strip()


def stamped_address(root: Path) -> Address:
    text = "\n".join(map(source, read_notebook(reading_order(root)[0])["cells"]))
    url = re.search(r'^install_course\(\s*repository="(.*)"', text, re.MULTILINE)
    branch = re.search(rf"{re.escape(COLAB)}[^/]+/[^/]+/blob/(\S+?)/nbs/", text)
    return Address(public_url(url[1]) if url else "", unquote(branch[1]) if branch else "")


def current_address(root: Path) -> Address:
    stamped = stamped_address(root)
    url = public_url(git(root, "config", "--get", "remote.origin.url"))
    if not url:
        return stamped
    default = git(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/")
    return Address(url, default or stamped.branch or git(root, "branch", "--show-current") or "main")


def title_of(path: Path, notebook: Notebook) -> str:
    cells = notebook["cells"]
    heading = re.match(r"# (.+)", source(cells[0])) if cells and cells[0]["cell_type"] == "markdown" else None
    if not heading:
        raise ValueError(f"{path} has no title. Begin it with a Markdown cell whose first line is '# Title'.")
    return heading[1].strip()


def set_up_cell(url: str) -> Cell:
    text = SET_UP.replace("ADDRESS", url)
    if len(text.splitlines()[-1]) > 110:  # as ruff would wrap it
        text = SET_UP.replace('repository="ADDRESS"', f'\n    repository="{url}"\n')
    metadata = {**FOLDED, "nbdev": {"hide": "true"}}  # a folded cell shows its first line, so no `#| hide`
    return {**new_cell("code", "set-up", text), "metadata": metadata, "execution_count": None, "outputs": []}


def links_cell(name: str, links: list[str]) -> Cell:
    return new_cell("markdown", name, " · ".join(links) + f"\n\n{LINKS_MARK}")


def new_cell(kind: str, name: str, text: str) -> Cell:
    return {"cell_type": kind, "id": name, "metadata": {}, "source": text.splitlines(keepends=True)}


def neighbour_links(path: Path, titles: dict[Path, str]) -> list[str]:
    order = list(titles)
    links = []
    for label, place in (("Previous", order.index(path) - 1), ("Next", order.index(path) + 1)):
        if 0 <= place < len(order):
            target = posixpath.relpath(order[place].as_posix(), path.parent.as_posix())
            title = re.sub(r"[\[\]]", r"\\\g<0>", titles[order[place]])
            links.append(f"{label}: [{title}]({quote(target)})")
    return links


def colab_links(path: Path, address: Address) -> list[str]:
    """Colab opens notebooks from GitHub only."""
    if not address.url.startswith(GITHUB):
        return []
    place = quote(f"{address.branch or 'main'}/{path.as_posix()}")
    return [f"[Open in Colab]({COLAB}{address.url.removeprefix(GITHUB)}/blob/{place})"]


def without_widget_traces(cell: Cell) -> Cell:
    """Keep figures and text, but not line erasers, progress bars, or controls that died with their kernel."""
    if "outputs" not in cell:
        return cell
    outputs = []
    for output in cell["outputs"]:
        if output["output_type"] == "stream":
            if text := TRACES[output["name"]].sub("", "".join(output["text"])):
                outputs.append({**output, "text": text.splitlines(keepends=True)})
        elif WIDGET_VIEW not in output.get("data", {}):
            outputs.append(output)
    return {**cell, "outputs": outputs}


def only_imports(cell: Cell) -> bool:
    """Directives are comments, so a cell of them counts."""
    try:
        return all(isinstance(line, ast.Import | ast.ImportFrom) for line in ast.parse(source(cell)).body)
    except SyntaxError:
        return False


def opening_length(body: list[Cell]) -> int:
    """How many code cells under the title prepare the chapter: up to its first picture, or its imports."""
    code = list(takewhile(lambda cell: cell["cell_type"] == "code", body))
    pictures = [count for count, cell in enumerate(code, start=1) if has_picture(cell)]
    return pictures[0] if pictures else len(list(takewhile(only_imports, code)))


def folded(cell: Cell, opens: bool) -> Cell:
    """Fold a cell of the opening or one that asks for it, and unfold any other."""
    metadata = {key: value for key, value in cell["metadata"].items() if key not in FOLDED}
    asks = "#| code-fold: true" in source(cell).splitlines()
    return {**cell, "metadata": metadata | FOLDED if opens or asks else metadata}


def is_stamp(cell: Cell) -> bool:
    if cell["cell_type"] == "code":
        return SET_UP_MARK in source(cell)
    return source(cell).endswith(LINKS_MARK) and source(cell).count("\n") == 2


def stamp(root: Path, address: Address, *, write: bool = True) -> list[Path]:
    """Bring the notebooks up to date, and return those that were not. A bad notebook stops all writing."""
    notebooks = {path.relative_to(root): read_notebook(path) for path in reading_order(root)}
    titles = {path: title_of(path, notebook) for path, notebook in notebooks.items()}
    stale = []
    for path, notebook in notebooks.items():
        title, *body = (without_widget_traces(cell) for cell in notebook["cells"] if not is_stamp(cell))
        neighbours = neighbour_links(path, titles)
        above = links_cell("links-above", colab_links(path, address) + neighbours)
        length = opening_length(body)
        body = [folded(cell, opens=place < length) for place, cell in enumerate(body)]
        below = links_cell("links-below", neighbours)
        cells = [title, set_up_cell(address.url), *body[:length], above, *body[length:], below]
        if cells != notebook["cells"]:
            stale.append(path)
            if write:
                write_notebook(root / path, {**notebook, "cells": cells})
    return stale


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.stamp", description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=ROOT, help="the folder that holds nbs/")
    parser.add_argument(
        "--check",
        action="store_true",
        help="write nothing, and fail if a stamp is stale; goes by the stamped address, so that forks pass",
    )
    options = parser.parse_args(arguments)
    if not reading_order(options.root):
        parser.error(f"there are no notebooks in {options.root / 'nbs'}")
    try:
        address = stamped_address(options.root) if options.check else current_address(options.root)
        stale = stamp(options.root, address, write=not options.check)
    except ValueError as error:
        sys.exit(str(error))
    if not options.check:
        print(f"Notebooks stamped: {len(stale)}. Address: {address.url or 'none, so the set-up cell asks'}.")
    elif stale:
        sys.exit("\n".join(["Run `python -m tools.stamp`. These are stale:", *map(str, stale)]))


if __name__ == "__main__":
    main()
