"""Run each chapter in JupyterLab, move every control, time the redraws and save screenshots."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Error as BrowserError

from tools.browser import NO_CHROMIUM, Chapter, find_chromium, jupyter_lab
from tools.course import ROOT, read_notebook, reading_order, source

SLOW_SECONDS = 0.5


def has_explorer(path: Path) -> bool:
    cells = read_notebook(path)["cells"]
    return any(cell["cell_type"] == "code" and "interact(" in source(cell) for cell in cells)


def faults_in(chapter: Chapter, screenshots: Path) -> Iterator[str]:
    """Print each redraw's time. The screenshots' names begin with `screenshots`."""
    chapter.run_all()
    for number, explorer in enumerate(chapter.explorers(), start=1):
        explorer.screenshot(path=f"{screenshots}-{number}-before.png")
        redraws = list(chapter.move_each_control(explorer))
        explorer.screenshot(path=f"{screenshots}-{number}-after.png")
        for control, seconds, kernel_seconds, changed in redraws:
            if seconds is None:
                yield f"no figure came after {control!r} moved"
            else:
                remarks = " (slow)" * (seconds > SLOW_SECONDS) + " (the same figure)" * (not changed)
                print(
                    f"    {control:<16} {seconds:.2f} s; kernel {kernel_seconds:.2f} s{remarks}", flush=True
                )
        if not any(redraw.changed for redraw in redraws):
            yield "no control changed the figure"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.explorers", description=__doc__)
    parser.add_argument("parts", nargs="*", help="only the chapters whose path contains one of these")
    parser.add_argument("--output", type=Path, default=ROOT / "output" / "explorers", help="for screenshots")
    options = parser.parse_args()
    names = [path.relative_to(ROOT / "nbs").as_posix() for path in reading_order() if has_explorer(path)]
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
                    found = list(faults_in(chapter, screenshots))
                except BrowserError as error:
                    found = [error.message]
                faults += [f"{name}: {fault}" for fault in found + chapter.complaints()]
    print(f"Chapters: {len(names)}. Faults: {len(faults)}. Screenshots: {options.output}")
    sys.exit("\n\n".join(faults) or 0)


if __name__ == "__main__":
    main()
