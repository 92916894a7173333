"""The README's first example, as a user runs it: in a new process, away from the repository."""

import sys

import pytest

from tools.check_install import run_readme_example
from tools.course import ROOT


def test_the_example_runs_quietly_and_prints_a_good_accuracy(tmp_path):
    printed = run_readme_example(sys.executable, ROOT / "README.md", tmp_path)
    assert 0.9 < float(printed.splitlines()[0]) <= 1


def test_a_warning_would_be_noticed(tmp_path):
    readme = tmp_path / "README.md"
    readme.write_text("```python\nimport warnings\nwarnings.warn('careful')\n```\n", encoding="utf-8")
    with pytest.raises(RuntimeError, match="careful"):
        run_readme_example(sys.executable, readme, tmp_path)
