"""The stamping command, on small projects of its own, and the set-up cell that it writes."""

import shutil
import subprocess
import sys
from importlib import metadata, util
from importlib.machinery import ModuleSpec

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tools.course import ROOT, read_notebook, reading_order, source
from tools.stamp import FOLDED, WIDGET_VIEW, Address, main, public_url, set_up_cell, stamp

NAMES = ["index", "1_first/01_one", "1_first/02_two", "2_second/01_three"]
URL = "https://github.com/owner/course"


def write(root, name, *cells):
    path = root / "nbs" / f"{name}.ipynb"
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=list(cells)), path)
    return path


def chapter(root, name, *cells):
    return write(root, name, new_markdown_cell(f"# Title of {name}\n\n> Summary."), *cells)


def sources(root, name):
    return [source(cell) for cell in read_notebook(root / "nbs" / f"{name}.ipynb")["cells"]]


def snapshot(root):
    return {path: path.read_bytes() for path in (root / "nbs").rglob("*") if path.is_file()}


def git(root, *arguments):
    subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True)


@pytest.fixture
def project(tmp_path):
    for name in NAMES:
        chapter(tmp_path, name, new_code_cell('print("é")'))
    git(tmp_path, "init", "--initial-branch", "trunk")
    return tmp_path


def test_stamping_keeps_the_chapter_and_a_second_run_changes_nothing(project):
    before = sources(project, NAMES[1])
    main([str(project)])
    title, set_up, _, code, _ = sources(project, NAMES[1])
    assert [title, code] == before
    assert set_up.endswith('install_course(repository="")')
    once = snapshot(project)
    main([str(project)])
    assert snapshot(project) == once
    for path in reading_order(project):
        nbformat.validate(read_notebook(path))


def test_links_follow_the_reading_order_and_a_renaming(project):
    chapter(project, "1_first/.ipynb_checkpoints/01_one-checkpoint")
    main([str(project)])
    assert sources(project, "index")[-1].startswith("Next: [Title of 1_first/01_one](1_first/01_one.ipynb)\n")
    assert "(01_one.ipynb) · Next: " in sources(project, NAMES[2])[-1]
    assert "(../2_second/01_three.ipynb)" in sources(project, NAMES[2])[-1]
    assert "Next" not in sources(project, NAMES[3])[-1]
    (project / "nbs/1_first/02_two.ipynb").rename(project / "nbs/1_first/00 zero.ipynb")
    main([str(project)])
    assert "(00%20zero.ipynb)" in sources(project, NAMES[1])[-1]
    assert len(sources(project, NAMES[1])) == 5


def test_check_names_stale_notebooks_and_writes_nothing(project):
    before = snapshot(project)
    with pytest.raises(SystemExit, match="01_three"):
        main([str(project), "--check"])
    assert snapshot(project) == before
    main([str(project)])
    main([str(project), "--check"])


@pytest.mark.parametrize(
    ("remote", "url"),
    [
        ("git@github.com:owner/course.git", URL),
        ("ssh://git@github.com/owner/course.git", URL),
        ("ssh://git@ssh.github.com:443/owner/course.git", URL),
        ("https://github.com/owner/course/", URL),
        ("https://name:secret@github.com/owner/course.git", URL),
        ("https://name:se@cret@github.com/owner/course?token=secret#secret", URL),
        ("https://name:se/cret@github.com/owner/course", ""),
        ("https://first.last:12/cret@github.com/owner/course", ""),
        ("name:secret@github.com:owner/course.git", ""),
        ("https://git.example.org:8443/a/b/course.git", "https://git.example.org:8443/a/b/course"),
        ("ssh://git@git.example.org:2222/a/course.git", "https://git.example.org/a/course"),
        ('https://example.org/a"b', "https://example.org/a%22b"),
        ("work:owner/course.git", ""),
        ("/home/someone/course", ""),
        ("../course.git", ""),
        ("file:///srv/course.git", ""),
        (r"C:\course", ""),
        ("", ""),
    ],
)
def test_a_remote_becomes_a_public_address_or_none(remote, url):
    assert public_url(remote) == url


def test_the_address_comes_from_the_remote_and_outlives_it(project):
    git(project, "remote", "add", "origin", "https://name:secret@github.com/owner/course.git")
    main([str(project)])
    _, set_up, links, *_ = sources(project, NAMES[1])
    assert set_up.endswith(f'install_course(repository="{URL}")')
    assert "colab.research.google.com/github/owner/course/blob/trunk/nbs/1_first/01_one.ipynb" in links
    stamped = snapshot(project)
    assert not any(b"secret" in text for text in stamped.values())
    git(project, "remote", "set-url", "origin", "git@github.com:fork/course.git")
    main([str(project), "--check"])
    git(project, "remote", "remove", "origin")
    main([str(project)])
    assert snapshot(project) == stamped


def test_only_github_gets_colab_links(project):
    stamp(project, Address("https://example.org/course", "main"))
    assert "Open in Colab" not in "".join(sources(project, "index"))


def test_an_explorer_keeps_its_figure_and_its_text(project):
    figure = new_output("display_data", {"image/png": "AAAA"})
    outputs = [
        new_output("stream", text="\x1b[2K\r\x1b[2K\r"),
        figure,
        new_output("stream", text="\x1b[2K\rkept\n"),
        new_output("display_data", {WIDGET_VIEW: {"model_id": "1"}, "text/plain": "interactive()"}),
    ]
    path = chapter(project, "index", new_code_cell("interact(draw);", outputs=outputs))
    main([str(project)])
    assert nbformat.read(path, 4).cells[2].outputs == [figure, new_output("stream", text="kept\n")]


def test_progress_bars_are_dropped_and_a_warning_is_kept(project):
    bar = "\rfit:  50%|#    | 1/2 [00:01<00:01,  1.6it/s]\rfit: 100%|#####| 2/2 [00:02<00:00]\r     \r"
    outputs = [new_output("stream", name="stderr", text=text) for text in (bar, f"Warning\n{bar}")]
    path = chapter(project, "index", new_code_cell("fit()", outputs=outputs))
    main([str(project)])
    assert [output.text for output in nbformat.read(path, 4).cells[3].outputs] == ["Warning\n"]


def folds(path):
    cells = read_notebook(path)["cells"]
    return {cell["id"]: FOLDED.items() <= cell["metadata"].items() for cell in cells[1:-1]}


def test_the_opening_is_folded_up_to_its_picture_and_unfolds_when_it_moves(project):
    figure = [new_output("display_data", {"image/png": "AAAA"})]
    opening = [new_code_cell("#| default_exp a", id="directive"), new_code_cell("import os", id="imports")]
    rest = [new_code_cell("draw()", id="picture", outputs=figure), new_code_cell("import re", id="lesson")]
    rest.append(new_code_cell("#| code-fold: true\nhelper = 1", id="asks"))
    path = chapter(project, "index", *opening, *rest)
    main([str(project)])
    assert list(folds(path).items()) == [
        *dict.fromkeys(["set-up", "directive", "imports", "picture"], True).items(),
        *{"links-above": False, "lesson": False, "asks": True}.items(),
    ]
    notebook = nbformat.read(path, 4)
    notebook.cells.insert(4, new_markdown_cell("## A section"))
    nbformat.write(notebook, path)
    main([str(project)])
    assert folds(path)["imports"] and not folds(path)["picture"]


def test_a_notebook_without_a_title_stops_all_writing(project):
    write(project, "2_second/02_untitled", new_code_cell("1"))
    before = snapshot(project)
    with pytest.raises(SystemExit, match=r"02_untitled\.ipynb has no title"):
        main([str(project)])
    assert snapshot(project) == before


@pytest.mark.parametrize("url", ["", URL + "x" * 60])
def test_ruff_and_nbdev_clean_leave_the_stamps_alone(project, url):
    shutil.copy(ROOT / "pyproject.toml", project)
    stamp(project, Address(url, "main"))
    for command in (["ruff", "check"], ["ruff", "format", "--check"]):
        subprocess.run([sys.executable, "-m", *command], cwd=project, check=True)
    clean = "from nbdev.clean import nbdev_clean; nbdev_clean.__wrapped__()"
    subprocess.run([sys.executable, "-c", clean], cwd=project, check=True)
    main([str(project), "--check"])


@pytest.fixture
def pip_calls(monkeypatch, tmp_path):
    """An empty folder, and a pip that only takes notes. `tools.check_install` runs the real one."""
    calls = []

    def run(command, **_):
        calls.append(command[4:])
        return subprocess.CompletedProcess(command, "missing" in command[4], stderr=b"not found")

    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.chdir(tmp_path)
    return calls


@pytest.fixture(params=[None, ModuleSpec("tsllm_nb", None)], ids=["absent", "only a folder of that name"])
def not_installed(monkeypatch, request):
    find = util.find_spec
    monkeypatch.setattr(util, "find_spec", lambda name: request.param if name == "tsllm_nb" else find(name))


def set_up(url):
    exec(source(set_up_cell(url)), {})


def test_the_cell_does_nothing_where_the_package_is(pip_calls, capsys):
    set_up(URL)
    assert not pip_calls
    assert capsys.readouterr() == ("", "")


def test_the_cell_asks_for_an_address(pip_calls, not_installed):
    with pytest.raises(RuntimeError, match=r"git URL.*wheel"):
        set_up("")
    assert not pip_calls


def test_the_cell_keeps_torch_and_prefers_an_uploaded_wheel(pip_calls, not_installed, tmp_path):
    set_up(URL)
    (tmp_path / "tsllm_nb-0.1.0-py3-none-any.whl").touch()
    set_up(URL)
    torch = f"torch=={metadata.version('torch')}"
    assert pip_calls == [[f"git+{URL}", torch], ["tsllm_nb-0.1.0-py3-none-any.whl", torch]]


def test_the_cell_shows_why_pip_failed(pip_calls, not_installed):
    with pytest.raises(RuntimeError, match="not found"):
        set_up("https://example.org/missing")
