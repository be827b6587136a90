"""Real processes, killed and racing."""

import os
import random
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from plait.databases import is_postgres_url
from tests.checkpoint.graphs import on
from tests.checkpoint.worker import BRANCHES, ROUNDS


@pytest.fixture(params=["sqlite", "postgres", "pooled"])
def location(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def start():
    with ExitStack() as stack:

        def run(*arguments):
            command = [sys.executable, "-m", "tests.checkpoint.worker", *arguments]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = stack.enter_context(
                subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes)
            )
            stack.callback(process.kill)
            return process

        yield run


@pytest.mark.parametrize("durability", ["sync", "async"])
def test_kill_9_loses_and_doubles_nothing(location, reopen, start, durability, request):
    lines = []
    deaths = 1 if "pooled" in request.node.name else 4  # there, each leaves a lease to wait out
    for lifetime in [*random.Random(durability).sample(range(1, 12), deaths), 0]:
        # Each life has five seconds to get the thread, and fails if it does not.
        process = start("rounds", location, durability, str(lifetime))
        lines += process.stdout.readlines()
        assert process.wait() == (-9 if lifetime else 0)

    expected = [f"{name}{number}" for number in range(ROUNDS) for name in BRANCHES]
    assert reopen().get(on("t"))["channel_values"] == {"log": expected, "round": ROUNDS}
    if durability == "sync":
        seen = {line[5:]: place for place, line in reversed(list(enumerate(lines))) if line[:4] == "seen"}
        assert len(seen) > len(expected) / 2
        assert not [entry for entry, place in seen.items() if f"ran {entry}" in lines[place:]]
    if not is_postgres_url(location):
        with closing(sqlite3.connect(location)) as connection:
            assert connection.execute("pragma integrity_check").fetchall() == [("ok",)]


def test_eight_processes_on_one_new_thread(location, reopen, start):
    processes = [start("adds", location, str(number)) for number in range(8)]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 8
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * 8
    values = reopen().get(on("t"))["channel_values"]
    assert sorted(values["log"]) == [f"{number}-{turn}" for number in range(8) for turn in range(5)]
    assert values["round"] == 40


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_forked_workers_open_their_own_connections(location, reopen, start):
    assert start("forks", location, "4").wait() == 0
    assert reopen().get(on("t"))["channel_values"]["round"] == 5 * (1 + 4 + 1)
