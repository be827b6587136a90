"""`plait run`: Python itself, started so that LangGraph's and LangChain's imports resolve to Plait."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

_STARTUP = Path(__file__).parent.parent / "compat" / "startup"


def add_to(app: typer.Typer) -> None:
    """Register the command."""
    # Everything after the script belongs to the script, `--help` included.
    app.command(context_settings={"allow_interspersed_args": False})(run)


def run(
    script: Annotated[str, typer.Argument(help="The program's file.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="Passed on to the program.")] = None,
    module: Annotated[bool, typer.Option("-m", help="Run a module, as `python -m` does.")] = False,
) -> None:
    """Run a LangGraph or LangChain program on Plait, unchanged."""
    # A new interpreter, not runpy: tracebacks, signals and sys.modules are then exactly Python's,
    # and the program's worker processes get Plait as well.
    command = [sys.executable, "-m" if module else "--", script, *(arguments or ())]
    search_path = os.pathsep.join(filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": search_path}
    if sys.platform == "win32":  # there, exec returns to the shell while the program is still running
        import subprocess

        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)
