"""The runner of lessons, on small notebooks of its own, each with one fault."""

import re
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tools.course import ANSWER, ROOT

EXPLORER = """\
import ipywidgets as widgets

{before}


@widgets.interact({controls})
def draw(size, other):
    print({shown})
"""
SWITCH = """\
size, other = widgets.Checkbox(False), widgets.IntSlider(1, disabled=True)
widgets.dlink((size, "value"), (other, "disabled"), lambda on: {disabled})"""


def explorer(shown, controls="size=(0, 4), other=False", before=""):
    return new_code_cell(EXPLORER.format(shown=shown, controls=controls, before=before))


def switched(shown, disabled="not on"):
    return explorer(shown, "size=size, other=other", SWITCH.format(disabled=disabled))


def answer(code):
    return new_markdown_cell(f"{ANSWER}\n\nBecause.\n\n```python\n{code}\n```\n\n</details>")


SOUND = [new_code_cell("x = 1"), answer("assert x == 2"), new_code_cell("x += 1"), switched("size and other")]
NOTEBOOKS = {
    "sound": ([*SOUND, new_code_cell("#| slow\nraise OSError")], None),
    "lesson": ([new_code_cell("1 / 0")], "ZeroDivisionError"),
    "answer": ([new_code_cell("x = 1"), answer("assert x == 2")], "Answer 1 failed"),
    "lint": ([answer("import os")], "F401"),
    "end": ([explorer("1 / size, other")], "'size': 0.*ZeroDivisionError"),
    "corner": ([explorer("1 / (5 - size - other)")], "'size': 4, 'other': True.*ZeroDivisionError"),
    "text": ([explorer("size, other[0]", "size=(0, 4), other='up'")], "IndexError"),
    "dead": ([explorer("size")], "'other' changes nothing"),
    "dead_once_enabled": ([switched("size")], "'other' changes nothing"),
    "never_enabled": ([switched("size", disabled="True")], "'other' is never enabled"),
    "unseeded": ([explorer("next(count)", before="count = iter(range(99))")], "seeded"),
    "rebound": ([explorer("a * size, other", before="a = 1"), new_code_cell("a = None")], "TypeError"),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lessons")
    for name, (cells, _) in NOTEBOOKS.items():
        nbformat.write(new_notebook(cells=cells), folder / f"{name}.ipynb")
    command = [sys.executable, "-m", "tools.lessons", *folder.iterdir()]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_fault_is_found_and_named(run, name):
    reports = re.split(r"^(?=(?:ok|FAILED) )", run.stdout, flags=re.MULTILINE)
    (report,) = (text for text in reports if f"/{name}.ipynb\n" in text)
    fault = NOTEBOOKS[name][1]
    assert re.match(f"FAILED.*{fault}" if fault else "ok", report, re.DOTALL), report
    assert run.returncode == 1
