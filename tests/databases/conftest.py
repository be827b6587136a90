import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.checkpoint.conftest import call, threads

__all__ = ["call", "threads"]

PRELUDE = """
import os, signal, sqlite3, subprocess, sys, time
from plait.checkpoint import PostgresSaver, SqliteSaver, open_saver
from tests.checkpoint.graphs import chain, on, says
location = sys.argv[1]
"""


@pytest.fixture
def admin(postgres, shared_database):
    """A superuser's connection to the `postgres` fixture's database. Its other schemas go afterwards."""
    connection = shared_database[0]
    yield connection
    connection.execute("drop schema if exists acme, globex, postgres, app, extensions cascade")


@pytest.fixture(params=["postgres", "pooled"])
def url(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def program():
    """Runs a program in a process of its own, with `location` set, and returns what it printed."""

    def run(text, location, ends_with=0):
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(text), str(location)]
        root = Path(__file__).parents[2]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=60)
        assert done.returncode == ends_with and "Traceback" not in done.stderr, done.stderr
        return done.stdout.split()

    return run
