"""Save screenshots of chapters with their stored outputs, as a reader first sees them in JupyterLab."""

import argparse
import sys
from pathlib import Path

from tools.browser import NO_CHROMIUM, find_chromium, jupyter_lab
from tools.course import ROOT, chapters


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.screens", description=__doc__)
    parser.add_argument("parts", nargs="*", help="only the chapters whose path contains one of these")
    parser.add_argument("--screens", type=int, default=1, help="the most to save of each chapter")
    parser.add_argument("--output", type=Path, default=ROOT / "output" / "screens")
    options = parser.parse_args()
    names = [path.relative_to(ROOT / "nbs").as_posix() for path in [ROOT / "nbs/index.ipynb", *chapters()]]
    names = [name for name in names if any(part in name for part in options.parts or [""])]
    if not names:
        parser.error(f"no chapter matches {options.parts}")
    chromium = find_chromium() or sys.exit(NO_CHROMIUM)
    with jupyter_lab(chromium, stored=True) as lab, lab.open("index.ipynb") as chapter:
        for name in names:
            chapter.switch_to(name)
            print(f"{chapter.picture_in_sight():4.0%} of its first picture is in sight: {name}", flush=True)
            stem = name.removesuffix(".ipynb").replace("/", "-")
            for number in range(1, options.screens + 1):
                chapter.page.screenshot(path=options.output / f"{stem}-{number}.png")
                if not chapter.page_down():
                    break


if __name__ == "__main__":
    main()
