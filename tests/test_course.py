"""What every committed notebook and page must be like. Nothing here runs a notebook."""

import pkgutil
import re
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from markdown_it import MarkdownIt

from tools.course import ROOT, chapters, read_notebook, reading_order, source
from tools.stamp import stamp, stamped_address

NOTEBOOKS = reading_order()
CHAPTERS = chapters()
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
PROGRESS_BAR = re.compile(r"\d+%\||\d(it/s|s/it)|\r|\x1b\[")
LOCAL_PATH = re.compile(
    r"(?<![\w.:/])/(home|Users|root|tmp|work|var|private|opt|usr)/|\b[A-Z]:\\|site-packages"
)
OTHER_WIDGETS = re.compile(
    r"%matplotlib (widget|ipympl|notebook)|(import|from) (ipy(?!widgets)|anywidget|bqplot|plotly|panel)"
)


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.relative_to(ROOT).as_posix())


def text_of(path, kind):
    return "\n\n".join(source(cell) for cell in read_notebook(path)["cells"] if cell["cell_type"] == kind)


def outputs_of(path):
    return [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]


def link_targets(markdown):
    tokens = [
        child for token in MarkdownIt().enable("table").parse(markdown) for child in token.children or []
    ]
    return [token.attrs[key] for token in tokens for key in ("href", "src") if key in token.attrs]


def anchors(path):
    """GitHub's names for a page's headings."""
    headings = re.findall(r"^#+ (.+)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_stamps_are_current():
    assert not stamp(ROOT, stamped_address(ROOT), write=False), "run `python -m tools.stamp`"


@each(NOTEBOOKS)
def test_a_notebook_is_valid_and_small(path):
    nbformat.validate(read_notebook(path))
    assert path.stat().st_size <= 512_000


@each(NOTEBOOKS)
def test_stored_outputs_hold_no_errors_warnings_progress_bars_or_local_paths(path):
    for output in outputs_of(path):
        assert output.output_type != "error"
        assert output.get("name") != "stderr", output.text
        texts = [value for kind, value in output.get("data", {}).items() if kind.startswith("text/")]
        for text in [output.get("text", ""), *texts]:
            assert not PROGRESS_BAR.search(text)
            assert not LOCAL_PATH.search(text)


@each(NOTEBOOKS)
def test_only_core_widgets_are_used(path):
    assert not OTHER_WIDGETS.search(text_of(path, "code"))
    assert "widgets" not in read_notebook(path)["metadata"], "saved widget state breaks GitHub's viewer"


def test_only_the_gpu_chapter_asks_colab_for_a_gpu():
    asking = [path for path in NOTEBOOKS if read_notebook(path)["metadata"].get("accelerator") == "GPU"]
    assert len(asking) == 1
    assert "GPU" in text_of(asking[0], "markdown").splitlines()[0]


@each(NOTEBOOKS + PAGES)
def test_relative_links_resolve(path):
    markdown = text_of(path, "markdown") if path.suffix == ".ipynb" else path.read_text(encoding="utf-8")
    for link in map(urlsplit, link_targets(markdown)):
        if not link.scheme:
            target = path.parent / unquote(link.path) if link.path else path
            assert target.exists(), link.geturl()
            if link.fragment and target.suffix == ".md":
                assert link.fragment in anchors(target), link.geturl()


@each([page for page in PAGES if page.name != "CHANGELOG.md"])
def test_every_import_and_dotted_name_in_a_page_exists(path):
    text = path.read_text(encoding="utf-8")
    for line in re.findall(r"^from tsllm_nb\S* import .+", text, re.MULTILINE):
        exec(line, {})
    for name in re.findall(r"`(tsllm_nb(?:\.\w+)+)`", text):
        pkgutil.resolve_name(name)


def test_the_index_links_to_every_chapter():
    linked = {ROOT / "nbs" / target for target in link_targets(text_of(NOTEBOOKS[0], "markdown"))}
    assert not set(CHAPTERS) - linked
