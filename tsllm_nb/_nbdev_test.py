"""The `nbdev_test` command. nbdev 3 installs it only under the name `nbdev-test`."""

import shutil
import subprocess
import sys
import sysconfig


def main() -> None:
    command = shutil.which("nbdev-test", path=sysconfig.get_path("scripts"))
    if command is None:
        sys.exit('nbdev is not installed. In a clone of the project, run: pip install -e ".[dev]"')
    # A subprocess, because nbdev's function drops its arguments when a wrapper calls it.
    sys.exit(subprocess.run([command, *sys.argv[1:]], check=False).returncode)
