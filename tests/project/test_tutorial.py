"""The tutorial, followed from top to bottom: each file is saved, and each command gives what the page shows."""

import os
import re
import subprocess
import sys
from doctest import ELLIPSIS, OutputChecker
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_works_as_written(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # The edit in the last step may come within a second of the import before it.
    environment = {**os.environ, "PATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # a reader has none of this project's plugins

    def printed_by(command):
        ended = subprocess.run(
            command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return ended.stdout + ended.stderr

    for kind, text in re.findall(r"^```(py|console)\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE):
        if kind == "py":
            (tmp_path / text.partition("\n")[0].removeprefix("# ")).write_text(text)
            continue
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            command, _, shown = step.partition("\n")
            printed = printed_by(command)
            assert OutputChecker().check_output(shown, printed, ELLIPSIS), f"$ {command}\n{printed}"
    assert "1 failed" in printed_by("pytest -q test_shop.py")
