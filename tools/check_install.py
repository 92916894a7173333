"""Install the committed project as users do, in a new environment outside the checkout, and use it.

The environment starts with torch and Jupyter only. It needs the network, and takes a few minutes.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from tools.course import ROOT, read_notebook, write_notebook
from tools.stamp import is_stamp, set_up_cell

CHAPTER = "nbs/1_foundations/01_series.ipynb"
PROGRESS_BAR = re.compile(r".*\d+%\|.*")
INSPECT = """
import importlib.metadata, importlib.util, pathlib, sys, tsllm_nb
assert pathlib.Path(tsllm_nb.__file__).is_relative_to(sys.prefix), tsllm_nb.__file__
assert not importlib.util.find_spec("nbdev") and not importlib.util.find_spec("fastcore")
for name in tsllm_nb.__all__:
    getattr(tsllm_nb, name)
for file in importlib.metadata.files("tsllm_nb"):
    print(file.as_posix())
"""


def run(*command: str | Path, cwd: Path) -> subprocess.CompletedProcess[str]:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if Path(command[0]).is_absolute():  # as if its environment were activated
        variables["PATH"] = f"{Path(command[0]).parent}{os.pathsep}{variables['PATH']}"
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done


def run_readme_example(python: str | Path, readme: Path, folder: Path) -> str:
    """What the first Python block prints. Anything but a progress bar on stderr is a failure."""
    example = readme.read_text(encoding="utf-8").split("```python\n")[1].split("```")[0]
    done = run(python, "-c", example, cwd=folder)
    if noise := PROGRESS_BAR.sub("", done.stderr).strip():
        raise RuntimeError(f"The README's example printed warnings or reports:\n{noise}")
    return done.stdout


class Reader:
    """Someone with torch, Jupyter and one chapter, in a folder of their own."""

    def __init__(self, scratch: Path, clone: Path, torch: str) -> None:
        self.clone, self.folder = clone, scratch / "reader"
        self.folder.mkdir()
        venv.create(scratch / "venv", with_pip=True)
        self.python = scratch / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
        self.pip("install", torch, "ipykernel", "nbclient")

    def pip(self, *arguments: str) -> str:
        return run(self.python, "-m", "pip", *arguments, cwd=self.folder).stdout

    def torch_version(self) -> str:
        return self.pip("show", "torch").splitlines()[1]

    def run_chapter(self, repository: str) -> None:
        """In a fresh kernel, with `repository` in the set-up cell."""
        notebook = read_notebook(self.clone / CHAPTER)
        body = [cell for cell in notebook["cells"] if not is_stamp(cell)]
        write_notebook(self.folder / "chapter.ipynb", {**notebook, "cells": [set_up_cell(repository), *body]})
        run(self.python.with_name("jupyter"), "execute", "chapter.ipynb", cwd=self.folder)

    def check_package(self) -> None:
        installed = run(self.python, "-c", INSPECT, cwd=self.folder).stdout.splitlines()
        committed = run("git", "ls-files", "tsllm_nb", cwd=self.clone).stdout.splitlines()
        if missing := {*committed, "tsllm_nb/py.typed"} - set(installed):
            raise RuntimeError(f"These were not installed: {sorted(missing)}")
        run_readme_example(self.python, self.clone / "README.md", self.folder)


def check(scratch: Path, torch: str) -> None:
    clone = scratch / "clone"
    run("git", "clone", ROOT, clone, cwd=scratch)
    reader = Reader(scratch, clone, torch)
    version = reader.torch_version()

    print("With no address and no wheel, the set-up cell asks for one.", flush=True)
    try:
        reader.run_chapter("")
    except RuntimeError as error:
        if "upload its wheel" not in str(error).strip().splitlines()[-1]:
            raise
    else:
        raise RuntimeError("The chapter ran without the package.")

    print("From a git URL: the chapter, the package's files and the README's example.", flush=True)
    reader.run_chapter(clone.as_uri())
    reader.check_package()
    reader.pip("uninstall", "--yes", "tsllm_nb")

    print("From a wheel built from the sdist: the same.", flush=True)
    run(sys.executable, "-m", "build", "--outdir", reader.folder, cwd=clone)
    reader.run_chapter("")
    reader.check_package()

    if reader.torch_version() != version:
        raise RuntimeError(f"torch was replaced: {version}, then {reader.torch_version()}.")
    print(f"All passed, and torch is as it was ({version}).")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.check_install", description=__doc__)
    parser.add_argument("--torch", default="torch", help="the torch to start with, such as torch==2.13.0")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            check(Path(scratch), options.torch)
        except RuntimeError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
