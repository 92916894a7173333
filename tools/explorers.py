"""Run each chapter in JupyterLab, move every control, time the redraws and save screenshots."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Error as BrowserError

from tools.browser import NO_CHROMIUM, Chapter, Redraw, find_chromium, jupyter_lab
from tools.course import ROOT, chapters, read_notebook, source

SLOW_SECONDS = 0.5


def mentions(path: Path, text: str) -> bool:
    return any(text in source(cell) for cell in read_notebook(path)["cells"])


def report(redraws: list[Redraw]) -> Iterator[str]:
    """Print each redraw's time, and yield the faults."""
    for control, seconds, kernel_seconds, changed in redraws:
        if seconds is None:
            yield f"no figure came from {control!r}"
        else:
            remarks = " (slow)" * (seconds > SLOW_SECONDS) + " (the same figure)" * (not changed)
            print(f"    {control:<16} {seconds:.2f} s; kernel {kernel_seconds:.2f} s{remarks}", flush=True)
    if not any(redraw.changed for redraw in redraws):
        yield "no control changed the figure"


def faults_in_controls(chapter: Chapter, screenshots: Path) -> Iterator[str]:
    """The screenshots' names begin with `screenshots`."""
    for number, explorer in enumerate(chapter.explorers(), start=1):
        explorer.screenshot(path=f"{screenshots}-{number}-before.png")
        yield from report(list(chapter.move_each_control(explorer)))
        explorer.screenshot(path=f"{screenshots}-{number}-after.png")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.explorers", description=__doc__)
    parser.add_argument("parts", nargs="*", help="only the chapters whose path contains one of these")
    parser.add_argument("--output", type=Path, default=ROOT / "output" / "explorers", help="for screenshots")
    options = parser.parse_args()
    paths = [path for path in chapters() if mentions(path, "interact(")]
    names = [path.relative_to(ROOT / "nbs").as_posix() for path in paths]
    names = [name for name in names if any(part in name for part in options.parts or [""])]
    if not names:
        parser.error(f"no chapter with an explorer matches {options.parts}")
    faults = []
    with jupyter_lab(find_chromium() or sys.exit(NO_CHROMIUM)) as lab:
        for name in names:
            print(name, flush=True)
            screenshots = options.output / name.removesuffix(".ipynb").replace("/", "-")
            with lab.open(name) as chapter:
                try:
                    chapter.run_all()
                    found = list(faults_in_controls(chapter, screenshots))
                except BrowserError as error:
                    found = [str(error)]
                faults += [f"{name}: {fault}" for fault in found + chapter.complaints()]
    print(f"Chapters: {len(names)}. Faults: {len(faults)}. Screenshots: {options.output}")
    sys.exit("\n\n".join(faults) or 0)


if __name__ == "__main__":
    main()
