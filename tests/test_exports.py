"""The package is exactly what the notebooks export, and its imports run one way."""

import ast
import importlib.util
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import tsllm_nb

ROOT = Path(__file__).parents[1]
HAND_WRITTEN = {"__init__.py", "_nbdev_test.py"}
MAY_IMPORT = {
    "data": set(),
    "core": {"data"},
    "llm": {"data", "core"},
    "align": {"data", "core", "llm"},
    "dyan": {"data", "core"},
}


def modules(root):
    files = (root / "tsllm_nb").rglob("*.py")
    return {str(file.relative_to(root)): file.read_text(encoding="utf-8") for file in files}


def test_a_fresh_export_equals_the_package(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for name in modules(ROOT):
        if Path(name).name in HAND_WRITTEN:
            (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
            shutil.copy(ROOT / name, tmp_path / name)
    subprocess.run(
        [shutil.which("nbdev-export", path=sysconfig.get_path("scripts"))], cwd=tmp_path, check=True
    )
    fresh, committed = modules(tmp_path), modules(ROOT)
    stale = sorted(name for name in fresh | committed if fresh.get(name) != committed.get(name))
    assert not stale, "run nbdev-export, and delete any module whose notebook is gone"


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    for file in (ROOT / "tsllm_nb" / package).glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                name = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), f"tsllm_nb.{package}"
                )
                top, _, below = name.partition(".")
                if top == "tsllm_nb" and [alias.name for alias in node.names] != ["__version__"]:
                    assert below.partition(".")[0] in MAY_IMPORT[package] | {package}, f"{file.name}: {name}"


def test_importing_the_package_loads_nothing_heavy():
    loaded = subprocess.check_output(
        [sys.executable, "-c", "import sys, tsllm_nb; print(*sys.modules)"], text=True
    )
    assert not {"torch", "transformers", "aeon", "matplotlib"} & set(loaded.split())


def test_transformers_aeon_and_matplotlib_wait_until_they_are_used():
    code = "import gc, sys; from tsllm_nb import TESTClassifier, compare; print(gc.isenabled(), *sys.modules)"
    collecting, *loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert collecting == "True" and not {"transformers", "aeon", "matplotlib"} & set(loaded)


@pytest.mark.parametrize("name", tsllm_nb.__all__)
def test_every_public_name_is_there(name):
    assert getattr(tsllm_nb, name).__name__ == name


def test_reference_notebooks_are_named_as_their_modules_and_are_on_the_map():
    folder = ROOT / "nbs" / "5_reference"
    page = (folder / "00_map.ipynb").read_text(encoding="utf-8")
    for path in set(folder.rglob("*.ipynb")) - {folder / "00_map.ipynb"}:
        place = path.relative_to(folder)
        if ".ipynb_checkpoints" not in place.parts:
            assert f"default_exp {'.'.join(place.with_suffix('').parts)}" in path.read_text(encoding="utf-8")
            assert f"]({place.as_posix()})" in page, f"add {place} to the map"
