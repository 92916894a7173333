"""Run each notebook as `nbdev_test` does; then move its explorers' controls, and run and lint its answers.

A widget swallows errors and an answer is Markdown, so `nbdev_test` alone would see neither.
"""

import argparse
import gc
import io
import json
import multiprocessing
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets
from execnb.shell import CaptureShell
from nbdev.test import nb_test_cells
from nbformat.v4 import new_code_cell

from tools.course import ROOT, answers, read_notebook, reading_order

FLAGS = ["slow", "gpu"]
CELL_SECONDS = 600
MOST_OPTIONS = 6  # a longer list is tried at its ends
TEXTS = ["", "slow", r"$\frac{ <b>&$"]  # nothing, a word, and what would break a label or HTML
SLOW_IMPORTS = [
    *("aeon.datasets", "execnb.shell", "ipywidgets", "matplotlib.pyplot", "nbdev.test", "nbformat"),
    *("pydantic.main", "scipy.signal", "sklearn.ensemble", "transformers.models.auto.tokenization_auto"),
    *("transformers.models.auto.modeling_auto", "transformers.models.gpt2.modeling_gpt2"),
]


class Fault(Exception):
    """What is wrong with a notebook."""


def run(shell: CaptureShell, code: str, where: str) -> list[Any]:
    """The pictures and text that `code` shows."""
    outputs = shell.run(code, timeout=CELL_SECONDS)
    if shell.exc:
        raise Fault(f"{where} failed:\n{code}\n\n{''.join(traceback.format_exception(shell.exc))}")
    return [output.get("data") or output["text"] for output in outputs if output.get("name") != "stderr"]


def ends(control: widgets.ValueWidget) -> list[Any]:
    """The values at which to try a control, from its lowest to its highest."""
    if hasattr(control, "options"):
        values = list(control._options_values)
        if isinstance(control.value, tuple) and control.value not in values:  # several can be chosen
            return [(values[0], values[0]), (values[0], values[-1])]
        return values if len(values) <= MOST_OPTIONS else [values[0], values[-1]]
    if isinstance(control, widgets.FloatLogSlider):
        return [control.base**control.min, control.base**control.max]
    if hasattr(control, "min"):
        low, high = control.min, control.max
        return [(low, low), (low, high), (high, high)] if isinstance(control.value, tuple) else [low, high]
    return {bool: [False, True], str: TEXTS}.get(type(control.value)) or [0, control.value + 1]


class Explorer:
    """An `interact` whose function is called from here, where its errors and its figures can be seen."""

    def __init__(self, shell: CaptureShell, widget: widgets.interactive) -> None:
        self.shell, self.widget, self.function = shell, widget, widget.f
        widget.f = lambda **_: None
        controls = [control for control in widget.kwargs_widgets if isinstance(control, widgets.ValueWidget)]
        self.start = {control: control.value for control in controls}

    def set(self, moved: dict[widgets.ValueWidget, Any]) -> None:
        for control, value in (self.start | moved).items():
            if value in getattr(control, "_options_values", [value]) or isinstance(value, tuple):
                control.value = value

    def draw(self, moved: dict[widgets.ValueWidget, Any]) -> list[Any]:
        self.set(moved)
        self.widget.update()
        self.shell.user_ns["_draw"] = partial(self.function, **self.widget.kwargs)
        return run(self.shell, "_draw()", f"The explorer, at {self.widget.kwargs},")

    def state_that_enables(self, control: widgets.ValueWidget) -> dict[widgets.ValueWidget, Any]:
        for moved in [{}, *({other: end} for other in self.start for end in ends(other))]:
            self.set(moved)
            if not control.disabled:
                return moved
        raise Fault(f"The explorer's control {control.description!r} is never enabled.")

    def check(self) -> None:
        first = self.draw({})
        for control in self.start:
            state = self.state_that_enables(control)
            before = self.draw(state) if state else first
            after = [self.draw(state | {control: end}) for end in ends(control) if end != self.start[control]]
            if all(shown == before for shown in after):
                raise Fault(
                    f"The explorer's control {control.description!r} changes nothing when first moved."
                )
        for side in (0, -1):
            self.draw({control: ends(control)[side] for control in self.start})
        if self.draw({}) != first:
            raise Fault("The explorer shows something else when its controls are put back. Is it seeded?")


def lint_answers(path: Path) -> None:
    """As cells after the lesson, whose names they use."""
    notebook = read_notebook(path)
    if cells := list(map(new_code_cell, answers(notebook))):
        whole = json.dumps({**notebook, "cells": notebook["cells"] + cells})
        command = [sys.executable, "-m", "ruff", "check", "--quiet", "--stdin-filename", str(path)]
        ruff = subprocess.run(command, input=whole, capture_output=True, text=True, cwd=ROOT)
        if ruff.returncode:
            raise Fault(f"With its answers as last cells, it fails ruff:\n{ruff.stdout}{ruff.stderr}")


def steps(path: Path, flags: list[str]) -> Iterator[partial[object]]:
    """The checks of one notebook. An error in the lesson itself ends them."""
    made: list[widgets.Widget] = []
    widgets.Widget.on_widget_constructed(made.append)
    os.chdir(path.parent)
    shell = CaptureShell(path)
    for cell in nb_test_cells(path, FLAGS, flags):
        run(shell, cell.source, f"Cell {cell.id}")
    # After the whole lesson, as after Run All: a later cell may have changed what an explorer uses.
    for widget in [widget for widget in made if isinstance(widget, widgets.interactive)]:
        yield partial(Explorer(shell, widget).check)
    for number, code in enumerate(answers(read_notebook(path)), start=1):
        yield partial(run, shell, code, f"Answer {number}")
    yield partial(lint_answers, path)


def faults_in(path: Path, flags: list[str]) -> tuple[list[str], float]:
    """A notebook's faults, and the processor seconds that it took."""
    gc.freeze()  # or every full collection walks through all the imports
    faults, start = [], time.process_time()
    try:
        for step in steps(path, flags):
            try:
                with redirect_stdout(io.StringIO()):  # where a widget erases its last output
                    step()
            except Fault as fault:
                faults.append(str(fault))
    except Fault as fault:
        faults.append(str(fault))
    return faults, time.process_time() - start


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.lessons", description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="all of them, if none is given")
    parser.add_argument("--flags", nargs="+", default=[], choices=FLAGS, help="also run cells so marked")
    parser.add_argument("--workers", type=int, default=1, help="how many notebooks run at a time")
    options = parser.parse_args(arguments)
    paths = [path.resolve() for path in options.notebooks] or reading_order()
    if missing := [str(path) for path in paths if not path.is_file()]:
        parser.error(f"there is no notebook at {', '.join(missing)}")
    # Each notebook gets a process of its own, forked from one that has done the slow imports.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(SLOW_IMPORTS if len(paths) > 1 else [])
    failed = []
    with ProcessPoolExecutor(options.workers, context, max_tasks_per_child=1) as pool:
        results = pool.map(partial(faults_in, flags=options.flags), paths)
        for path, (faults, seconds) in zip(paths, results, strict=True):
            name = os.path.relpath(path)
            print(
                f"{'FAILED' if faults else 'ok':<6} {seconds:4.0f} s  {name}", *faults, sep="\n", flush=True
            )
            failed += [name] * bool(faults)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
