"""Uploads reach the form in a real kernel, by the messages that each version's browser side sends."""

import sys
from pathlib import Path

import pytest
from real_kernel import kernel

WIDGETS_7 = Path(sys.prefix, "ipywidgets-7")
OPEN = "from tsllm_nb import open_form; form = open_form(task='forecast')"


@pytest.fixture(scope="module", params=[7, 8])
def student(request, tmp_path_factory):
    if request.param == 7 and not WIDGETS_7.is_dir():
        pytest.skip("`make test` installs ipywidgets 7, which Colab has, beside the current one")
    with kernel(tmp_path_factory.mktemp("student")) as student:
        first = f"import sys; sys.path.insert(0, {str(WIDGETS_7)!r}); " * (request.param == 7)
        student.version = int(student.run(f"{first}import ipywidgets; print(ipywidgets.__version__[0])"))
        assert student.version == request.param
        yield student


def upload(student, name, rows, *, announced=True, size=None):
    """With `size`, the server drops the file, and only its announcement arrives."""
    content = "\n".join(["time,x", *(f"{step},{step % 7}.5" for step in range(rows))]).encode()
    button, herald = student.run(
        "print(*(child.model_id for child in form.source.uploader.children))"
    ).split()
    file = {"name": name, "type": "text/csv", "size": size or len(content)}
    if announced:
        student.update_widget(herald, {"files": [file]})
    if size is None and student.version == 7:
        state = {"_counter": 1, "metadata": [file | {"lastModified": 0}], "data": [None], "error": ""}
        student.update_widget(button, state, [["data", 0]], [content])
    elif size is None:
        state = {"value": [file | {"last_modified": 0}], "error": ""}
        student.update_widget(button, state, [["value", 0, "content"]], [content])
    return student.run("print(form.message.value, form.summary.value)")


@pytest.mark.parametrize("announced", [True, False])
def test_each_upload_is_read_even_under_the_same_name_and_the_cell_can_be_rerun(student, announced):
    for _ in range(2):
        assert student.run(OPEN) == ""
        assert "40 rows" in upload(student, "mine.csv", 40, announced=announced)
        assert "50 rows" in upload(student, "mine.csv", 50, announced=announced)


def test_a_dropped_upload_gives_the_limit_and_the_next_one_is_read(student):
    student.run(OPEN)
    upload(student, "old.csv", 40)
    shown = upload(student, "large.csv", 0, size=13 * 2**20)
    assert "13.0 MB" in shown and "over 10 MB" in shown and "40 rows" not in shown
    assert "50 rows" in upload(student, "next.csv", 50)


def test_the_form_fits_and_saves(student):
    student.run(OPEN.replace("task=", "horizon=4, verbose=False, task="))
    upload(student, "mine.csv", 120)
    student.run(
        "form.method.value = 'Poles'; form.buttons['Fit and check'].click(); form.buttons['Save'].click()"
    )
    assert student.run("from tsllm_nb import load; print(load('mine_model_1').predict().index[0])") == "120"
