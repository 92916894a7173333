"""A chapter in the real JupyterLab. `python -m tools.explorers` does the same for every chapter."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from tools.browser import NO_CHROMIUM, find_chromium, jupyter_lab

CHROMIUM = find_chromium()
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason=NO_CHROMIUM)

FAULTY_EXPLORER = """
import matplotlib.pyplot as plt
from ipywidgets import interact

@interact(title="a", colour=["red", "blue"], ignored=False, size=(0, 4))
def draw(title, colour, ignored, size=3):
    height = 1 / size
    plt.bar(title, height, color=colour)
    plt.show()
"""


def test_a_chapter_runs_and_its_figure_follows_the_controls():
    with jupyter_lab(CHROMIUM) as lab, lab.open("3_dyan/02_poles.ipynb") as chapter:
        chapter.run_all()
        assert chapter.complaints() == []
        redraws = list(chapter.move_each_control(chapter.explorers()[0]))
        assert redraws
        assert all(redraw.changed and redraw.seconds for redraw in redraws), redraws
        assert chapter.complaints() == []


def test_a_dead_control_and_a_swallowed_error_are_noticed(tmp_path):
    (tmp_path / "nbs").mkdir()
    kernel = {"kernelspec": {"name": "python3", "display_name": "python3"}}
    notebook = new_notebook(cells=[new_code_cell(FAULTY_EXPLORER)], metadata=kernel)
    nbformat.write(notebook, tmp_path / "nbs" / "faulty.ipynb")
    with jupyter_lab(CHROMIUM, tmp_path) as lab, lab.open("faulty.ipynb") as chapter:
        chapter.run_all()
        title, colour, ignored, size = chapter.move_each_control(chapter.explorers()[0])
        assert title.changed and colour.changed
        assert ignored.control == "ignored" and not ignored.changed
        assert size.seconds is None
        assert "ZeroDivisionError" in "".join(chapter.complaints())
