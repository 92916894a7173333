"""The conventions of docs/contributing.md, in every chapter. `tools.lessons` runs what is only read here."""

import ast
import re
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt

from tools.course import ANSWER, ROOT, answers, chapters, has_picture, read_notebook, reading_order, source
from tools.stamp import opening_length

YOUR_TURN = "# Your turn"
ANSWER_FORM = re.compile(
    rf"{ANSWER}\n\n(?!```).+?\n\n```python\n.*\bassert.*\n```\n\n.*</details>", re.DOTALL
)
RUNNING_TIME = re.compile(r"\b(second|minute)s?\b")
CUT_TABLE = re.compile(r"\.\.\.</t[dh]>")
TEST_MATTER = re.compile(r"for ends? in |<script|<img |onerror|\\frac\{\$|# Solution")
ESTIMATOR = re.compile(r"(TEST|DYAN)[A-Z]")
MOST_LINES = 80


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.relative_to(ROOT / "nbs").as_posix())


def body(path):
    """Without the title and the stamps."""
    stamps = ("set-up", "links-above", "links-below")
    return [cell for cell in read_notebook(path)["cells"][1:] if cell["id"] not in stamps]


def code_of(path):
    return [source(cell) for cell in body(path) if cell["cell_type"] == "code"]


def nodes(path):
    return [node for code in code_of(path) for node in ast.walk(ast.parse(code))]


@each(chapters())
def test_a_chapter_opens_with_its_question_its_time_and_a_picture(path):
    title, cells = source(read_notebook(path)["cells"][0]), body(path)
    assert "?" in title, "no question"
    assert RUNNING_TIME.search(title), "no running time"
    assert any(map(has_picture, cells[: opening_length(cells)])), "no stored picture under the imports"


@each(chapters())
def test_an_exercise_is_a_question_a_cell_to_work_in_and_a_hidden_answer(path):
    cells = body(path)
    places = [place for place, cell in enumerate(cells) if source(cell) == YOUR_TURN]
    assert len(places) >= 2
    assert places == [place - 1 for place, cell in enumerate(cells) if "<details" in source(cell)]
    for place in places:
        question, _, answer = cells[place - 1 : place + 2]
        assert question["cell_type"] == "markdown" and source(question).strip()
        assert "</details>" not in source(question), "on screen, it would touch the answer before it"
        assert ANSWER_FORM.match(source(answer)), source(answer)
    assert len(answers(read_notebook(path))) >= len(places)


@each(chapters())
def test_a_chapter_has_controls_and_none_of_their_tests(path):
    code = "\n".join(code_of(path))
    assert re.search(r"\b(interact|open_form)\(", code)
    assert not TEST_MATTER.findall(code)


@each(chapters())
def test_an_explorer_stands_under_its_heading_and_no_picture_is_shown_twice_in_a_row(path):
    heading, pictures = "", []
    for cell in body(path):
        if cell["cell_type"] == "markdown":
            heading = [heading, *re.findall(r"^##+ (.+)", source(cell), re.MULTILINE)][-1]
        elif re.search(r"\binteract\(", source(cell)):
            assert heading.startswith("Explorer"), heading
        pictures += filter(
            None, (output.get("data", {}).get("image/png") for output in cell.get("outputs", []))
        )
    assert all(first != second for first, second in pairwise(pictures))


@each(chapters())
def test_a_stopped_cell_keeps_its_model_and_leaves_no_hook(path):
    for node in nodes(path):
        match node:
            case ast.Assign(value=ast.Call(func=ast.Attribute(attr="fit", value=ast.Call(func=made)))):
                assert not ESTIMATOR.match(ast.unparse(made)), f"make, then fit: {ast.unparse(node)}"
    for code in code_of(path):
        if re.search(r"\.register_\w*hook\(", code):
            assert re.search(r"with .*\.register_\w*hook\(|finally:", code), code


@each(reading_order())
def test_no_cell_is_long_and_no_stored_table_is_cut(path):
    for cell in body(path):
        assert source(cell).count("\n") < MOST_LINES, f"a long cell: {cell['id']}"
        for output in cell.get("outputs", []):
            assert not CUT_TABLE.search("".join(output.get("data", {}).get("text/html", ""))), "a cut table"


@each(reading_order())
def test_a_page_of_the_docs_is_named_only_in_a_link(path):
    markdown = [source(cell) for cell in read_notebook(path)["cells"] if cell["cell_type"] == "markdown"]
    unlinked = re.sub(r"<a .*?</a>", "", MarkdownIt().render("\n\n".join(markdown)), flags=re.DOTALL)
    assert not re.findall(r"\bdocs/\S*", unlinked)
