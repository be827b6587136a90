"""Compat changes a whole process's imports, so its tests run programs in processes of their own."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.graph.harness import run  # noqa: F401

collect_ignore = [] if (Path(__file__).parents[3] / "shared").is_dir() else ["test_listed_imports.py"]


@pytest.fixture(scope="session", params=["peers installed", "peers absent"])
def python(request, tmp_path_factory):
    """Runs source code after `install()`. Without the peers, it sees links to all the other packages."""
    import langchain_core

    import plait

    prelude, options = "import sys\n", []
    if request.param == "peers absent":
        packages = tmp_path_factory.mktemp("packages")
        for entry in Path(langchain_core.__file__).parent.parent.iterdir():
            if entry.name != "langchain" and not entry.name.startswith(("langgraph", "langchain-")):
                (packages / entry.name).symlink_to(entry)
        prelude += f"sys.path += {[str(packages), str(Path(plait.__file__).parent.parent)]}\n"
        options = ["-S"]
    prelude += f"""
from importlib.util import find_spec
INSTALLED = {request.param == "peers installed"}
assert bool(find_spec("langgraph")) == bool(find_spec("langchain")) == INSTALLED
import plait.compat
plait.compat.install()
"""

    def run_program(source):
        program = prelude + textwrap.dedent(source)
        done = subprocess.run([sys.executable, *options, "-c", program], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run_program
