"""A chapter in the real JupyterLab. `python -m tools.explorers` does the same for every chapter."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect

from tools.browser import NO_CHROMIUM, find_chromium, jupyter_lab
from tools.course import ROOT, chapters, read_notebook, source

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


@pytest.fixture(scope="module")
def lab():
    with jupyter_lab(CHROMIUM, stored=True) as lab:
        yield lab


def opened(lab, *cells):
    """A new notebook of these code cells. It has no stored outputs, which would look like success."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "python3"}}
    notebook = new_notebook(cells=list(map(new_code_cell, cells)), metadata=kernel)
    nbformat.write(notebook, lab.folder / "nbs" / "new.ipynb")
    return lab.open("new.ipynb")


def test_a_chapter_runs_and_its_figure_follows_the_controls(lab):
    cells = read_notebook(ROOT / "nbs/3_dyan/02_poles.ipynb")["cells"]
    with opened(lab, *(source(cell) for cell in cells if cell["cell_type"] == "code")) as chapter:
        chapter.run_all()
        assert chapter.complaints() == []
        redraws = list(chapter.move_each_control(chapter.explorers()[0]))
        assert redraws
        assert all(redraw.changed and redraw.seconds for redraw in redraws), redraws
        assert chapter.complaints() == []


def test_a_dead_control_and_a_swallowed_error_are_noticed(lab):
    with opened(lab, FAULTY_EXPLORER) as chapter:
        chapter.run_all()
        title, colour, ignored, size = chapter.move_each_control(chapter.explorers()[0])
        assert title.changed and colour.changed
        assert ignored.control == "ignored" and not ignored.changed
        assert size.seconds is None
        assert "ZeroDivisionError" in "".join(chapter.complaints())


def test_the_form_survives_a_large_upload_a_double_click_and_a_rerun(lab):
    with opened(lab, "from tsllm_nb import open_form\nopen_form(task='forecast', horizon=6)") as chapter:
        form = chapter.page.locator(".widget-vbox", has=chapter.page.locator(".widget-upload"))

        def shows(text):
            expect(form).to_contain_text(text, timeout=180_000)

        def upload(name, rows):
            content = "\n".join(["time,x", *(f"{step},{step % 12 + step / 100}" for step in range(rows))])
            with chapter.page.expect_file_chooser() as chooser:
                form.locator(".widget-upload").click()
            chooser.value.set_files({"name": name, "mimeType": "text/csv", "buffer": content.encode()})

        chapter.run_all()
        upload("large.csv", 800_000)
        shows("over 10 MB")
        upload("mine.csv", 240)
        shows("240 rows")
        form.get_by_label("method").select_option("Poles")
        form.get_by_role("button", name="Fit and check").click()
        shows("Fitted on all of mine.csv")
        form.get_by_role("button", name="Save").dblclick()
        shows("Saved")
        chapter.redraw(form, "Read", form.get_by_role("button", name="Read").click)
        shows("seasonal naive")
        assert [path.name for path in lab.folder.glob("nbs/mine_model_*")] == ["mine_model_1"]
        chapter.run_all()
        shows("Upload a file")
        assert chapter.complaints() == []


@pytest.fixture(scope="class")
def reader(lab):
    """The course with its stored outputs, as a reader first opens it."""
    with lab.open("index.ipynb") as reader:
        yield reader


class TestFirstScreens:
    @pytest.mark.parametrize("path", chapters(), ids=lambda path: f"{path.parent.name}/{path.stem}")
    def test_a_picture_is_in_sight_and_the_answers_are_closed(self, reader, path):
        reader.switch_to(path.relative_to(ROOT / "nbs").as_posix())
        assert reader.picture_in_sight() > 0.9
        answer = reader.page.locator(".jp-Notebook details pre").first
        expect(answer).to_be_attached(timeout=60_000)
        expect(answer).to_be_hidden()

    def test_the_index_shows_its_result_and_contents_and_reaches_the_manual(self, reader):
        reader.switch_to("index.ipynb")
        assert reader.picture_in_sight() == 1
        expect(reader.page.get_by_role("link", name="4. Practice", exact=True)).to_be_in_viewport()
        reader.page.get_by_role("link", name="the manual").click()
        expect(reader.page.locator(".jp-MarkdownViewer")).to_contain_text("open_form", timeout=60_000)
