"""What `make demo` says and installs, with stand-ins for the programs that it calls."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="there is no make")


@pytest.fixture
def make(tmp_path):
    for name in ("Makefile", "settings.ini", "pyproject.toml"):
        shutil.copy(Path(__file__).parents[1] / name, tmp_path)
    programs = tmp_path / ".venv" / "bin"
    programs.mkdir(parents=True)

    def run(*words, gpu=False):
        scripts = {"python": "", "pip": 'echo "pip got $*"', "uname": "echo Linux"}
        for name, script in (scripts | {"nvidia-smi": "true" if gpu else "false"}).items():
            (programs / name).write_text(f"#!/bin/sh\n{script}\n")
            (programs / name).chmod(0o755)
        environment = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
        return subprocess.check_output(["make", *words], cwd=tmp_path, env=environment, text=True)

    return run


def test_without_a_gpu_it_first_says_how_to_avoid_the_large_torch(make):
    said = make("demo")
    assert said.index("5 GB") < said.index("pip got install torch\n")
    followed = make(*shlex.split(re.search(r"make (demo .*)", said)[1]))
    assert "5 GB" not in followed
    assert "pip got install torch --index-url https://download.pytorch.org/whl/cpu\n" in followed


def test_with_a_gpu_it_installs_plain_torch_once(make):
    said = make("demo", gpu=True)
    assert "5 GB" not in said and "pip got install torch\n" in said
    assert "pip got" not in make("demo")
