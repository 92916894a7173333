"""Drive the real JupyterLab, on loopback and on a copy of the notebooks, with Playwright."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import psutil  # type: ignore[import-untyped]
from playwright.sync_api import Browser, Locator, Page, ViewportSize, sync_playwright

from tools.course import ROOT, read_notebook, reading_order, write_notebook

NO_CHROMIUM = "no Chromium is on PATH; install one, for example with `apt-get install chromium`"
PATIENCE_SECONDS = 900  # for a whole chapter on a busy machine, with its downloads
LAB_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
    "notebook-extension/tracker": {"windowingMode": "none"},  # or cells out of sight are not in the page
}
LAB_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    f"--LabApp.app_settings_dir={ROOT / 'tools' / 'lab'}",
    "--LabApp.expose_app_in_browser=True",
    "--LabApp.extension_manager=readonly",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
]
SCREEN: ViewportSize = {"width": 1366, "height": 800}  # a small laptop
SESSION = "window.jupyterapp?.shell.currentWidget?.sessionContext"
COMPLAINTS = ", ".join(
    f".jp-OutputArea [data-mime-type='application/vnd.jupyter.{kind}']" for kind in ("stderr", "error")
)
CONTROLS = ".noUi-handle, select, input[type=checkbox], input[type=text], textarea"
PANEL = ".jp-NotebookPanel .jp-WindowedPanel-outer"
SWITCH = """async path => {
    await jupyterapp.restored;
    jupyterapp.shell.currentWidget.dispose();
    const kernelPreference = {shouldStart: false, canStart: false};
    const panel = await jupyterapp.commands.execute("docmanager:open", {path, kernelPreference});
    await panel.revealed;
}"""
# Markdown is laid out after the outputs, and its equations after that.
LAID_OUT = """() => {
    const title = document.querySelector(".jp-MarkdownCell .jp-RenderedMarkdown");
    const picture = document.querySelector(".jp-OutputArea img");
    return picture?.complete && title?.querySelector("h1") && !title.textContent.includes("$");
}"""
IN_SIGHT = """(picture, panel) => {
    const box = picture.getBoundingClientRect(), fold = picture.closest(panel).getBoundingClientRect().bottom;
    return Math.min(1, Math.max(0, (fold - box.top) / box.height));
}"""
PAGE_DOWN = """panel => {
    const last = [...panel.querySelectorAll(".jp-Cell")].at(-1);
    const more = last.getBoundingClientRect().top > panel.getBoundingClientRect().bottom;
    panel.scrollTop += panel.clientHeight - 20;
    return more;
}"""

# The page keeps the time, so that Playwright's round trips are not counted.
WATCH = """explorer => {
    const watch = window.watch = {};
    for (const kind of ["keydown", "click", "input", "change"])
        explorer.addEventListener(kind, () => watch.began ??= performance.now(), {capture: true});
    explorer.addEventListener("load", () => watch.drawn = performance.now(), {capture: true});
    const kernel = window.jupyterapp.shell.currentWidget.sessionContext.session.kernel;
    kernel.statusChanged.connect((_, status) => watch.settled = status == "idle" && performance.now());
}"""
SETTLED = "watch.began && watch.settled && performance.now() - watch.settled > 300"


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


class Redraw(NamedTuple):
    control: str
    seconds: float | None  # from the key press to the new figure; None if none came
    kernel_seconds: float  # processor time, which other work on the machine hardly changes
    changed: bool


class Chapter:
    """A notebook that is open in the browser."""

    def __init__(self, page: Page, server_pid: int) -> None:
        self.page, self.server = page, psutil.Process(server_pid)

    def kernel_seconds(self) -> float:
        return float(sum(sum(kernel.cpu_times()[:2]) for kernel in self.server.children()))

    def run_all(self) -> None:
        self.page.wait_for_function(f"{SESSION}?.session?.kernel?.status == 'idle'", polling=250)
        self.page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').catch(() => {})")

    def switch_to(self, name: str) -> None:
        """Show another notebook instead, with no kernel. That is far quicker than a new page."""
        self.page.locator(PANEL).wait_for()
        self.page.evaluate(SWITCH, f"nbs/{name}")

    def picture_in_sight(self) -> float:
        """The share of the first picture's height that shows without scrolling."""
        self.page.wait_for_function(LAID_OUT, polling=100)
        return float(self.page.locator(".jp-OutputArea img").first.evaluate(IN_SIGHT, PANEL))

    def page_down(self) -> bool:
        """Scroll by one screen, unless the last cell is in sight."""
        moved = self.page.locator(PANEL).evaluate(PAGE_DOWN)
        self.page.wait_for_timeout(300)
        return bool(moved)

    def complaints(self) -> list[str]:
        """The tracebacks and warnings on the page, with those that a widget has swallowed."""
        return self.page.locator(COMPLAINTS).all_inner_texts()

    def explorers(self) -> list[Locator]:
        explorers = self.page.locator(".widget-interact")
        explorers.locator(".widget-output img").first.wait_for(timeout=60_000)
        return explorers.all()

    def redraw(self, explorer: Locator, name: str, action: Callable[[], object]) -> Redraw:
        """Do `action`, and wait until the kernel has answered it."""
        before, spent = figures(explorer), self.kernel_seconds()
        explorer.evaluate(WATCH)
        action()
        self.page.wait_for_function(SETTLED, polling=100, timeout=300_000)
        watch = self.page.evaluate("watch")
        seconds = (watch["drawn"] - watch["began"]) / 1000 if "drawn" in watch else None
        return Redraw(name, seconds, self.kernel_seconds() - spent, figures(explorer) != before)

    def move_each_control(self, explorer: Locator) -> Iterator[Redraw]:
        explorer.scroll_into_view_if_needed()
        for control in explorer.locator(CONTROLS).all():
            if control.is_disabled() or control.locator("xpath=ancestor::*[@disabled]").count():
                continue
            label = control.locator("xpath=ancestor::*[contains(@class, 'jupyter-widgets')][1]//label").last
            yield self.redraw(explorer, label.inner_text().strip(), partial(move, control))


def figures(explorer: Locator) -> list[str]:
    sources: list[str] = explorer.locator(".widget-output img").evaluate_all("all => all.map(img => img.src)")
    return sources


def move(control: Locator) -> None:
    """One change, as a reader would make it. A slider jumps to its farther end."""
    tag, kind = control.evaluate("element => [element.tagName, element.type]")
    if tag == "SELECT":
        control.select_option(index=control.evaluate("list => (list.selectedIndex + 1) % list.length"))
    elif kind == "checkbox":
        control.click()
    elif tag in {"INPUT", "TEXTAREA"}:
        control.fill("slow")
    else:
        low, now, high = (
            float(control.get_attribute(f"aria-value{end}") or 0) for end in ("min", "now", "max")
        )
        control.press("End" if high - now >= now - low else "Home")


class Lab(NamedTuple):
    browser: Browser
    url: str
    token: str
    server_pid: int
    folder: Path  # the copy that is served

    @contextmanager
    def open(self, name: str) -> Iterator[Chapter]:
        """The notebook at `name` under nbs/, with a fresh kernel."""
        with self.browser.new_context(viewport=SCREEN) as context:
            page = context.new_page()
            page.set_default_timeout(PATIENCE_SECONDS * 1000)
            workspace = secrets.token_hex(4)  # or the last chapter would be restored beside this one
            page.goto(f"{self.url}lab/workspaces/{workspace}/tree/nbs/{quote(name)}?token={self.token}")
            try:
                yield Chapter(page, self.server_pid)
            finally:
                page.evaluate(f"{SESSION}?.shutdown()")


def copy_course(root: Path, folder: Path, stored: bool) -> None:
    """Without `stored` outputs, which would look like success, a figure must come from the kernel."""
    for path in reading_order(root):
        notebook, copy = read_notebook(path), folder / path.relative_to(root)
        if not stored:
            for cell in notebook["cells"]:
                cell.get("outputs", []).clear()
        copy.parent.mkdir(parents=True, exist_ok=True)
        write_notebook(copy, notebook)
    shutil.copytree(ROOT / "docs", folder / "docs")


def private_environment(folder: Path, token: str) -> dict[str, str]:
    """Jupyter's folders, away from the user's own."""
    for name, settings in LAB_SETTINGS.items():
        path = folder / "JUPYTERLAB_SETTINGS_DIR" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings), encoding="utf-8")
    names = ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR", "IPYTHONDIR"]
    names += ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"]
    return {**os.environ, **{name: str(folder / name) for name in names}, "JUPYTER_TOKEN": token}


def wait_for_url(server: subprocess.Popen[bytes], folder: Path) -> str:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        time.sleep(0.2)
        if "is running at" in (folder / "log").read_text(encoding="utf-8"):
            record = next((folder / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json"))
            return str(json.loads(record.read_text(encoding="utf-8"))["url"])
    raise RuntimeError("JupyterLab did not start:\n" + (folder / "log").read_text(encoding="utf-8"))


@contextmanager
def jupyter_lab(chromium: str, root: Path = ROOT, *, stored: bool = False) -> Iterator[Lab]:
    with tempfile.TemporaryDirectory() as scratch, (Path(scratch) / "log").open("wb") as log:
        folder, token = Path(scratch), secrets.token_hex()
        copy_course(root, folder / "course", stored)
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *LAB_OPTIONS],
            cwd=folder / "course",
            env=private_environment(folder, token),
            stdout=log,
            stderr=log,
        )
        try:
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=chromium)
                yield Lab(browser, wait_for_url(server, folder), token, server.pid, folder / "course")
        finally:
            server.terminate()
            server.wait()
