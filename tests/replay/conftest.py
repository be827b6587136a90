import json
import sys
from types import SimpleNamespace

import pytest

from plait import cli
from plait.checkpoint import InMemorySaver
from plait.replay.files import read_file, write_file
from plait.replay.recording import read_thread
from plait.replay.redaction import without_private
from plait.replay.session import Options
from plait.replay.threads import replay_recording


@pytest.fixture
def saver():
    return InMemorySaver()


@pytest.fixture
def replayed(saver, tmp_path):
    """Replays thread "t" from the checkpointer, and again from a file, which must say the same."""

    def run(graph, *, private=True, **options):
        recording = read_thread(saver, "t")
        report = replay_recording(recording, graph, Options(**options))
        write_file(tmp_path / "t.json", recording if private else without_private(recording))
        from_file = replay_recording(read_file(tmp_path / "t.json"), graph, Options(**options))
        if private:
            assert (from_file.verdict, from_file.steps) == (report.verdict, report.steps)
        return from_file

    return run


@pytest.fixture
def plait(monkeypatch, capsys, tmp_path):
    """Runs the command in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr("plait.compat.install", lambda: None)  # it would outlast the test

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["plait", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        out = capsys.readouterr().out
        return SimpleNamespace(
            out=out, json=json.loads(out) if "--json" in arguments else None, code=ending.value.code
        )

    return run
