import asyncio
import json
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from plait import cli
from plait.checkpoint import InMemorySaver, open_saver


@pytest.fixture
def sqlite(tmp_path):
    return str(tmp_path / "threads.db")


@pytest.fixture(params=["sqlite", "postgres"])
def location(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def reopen(location):
    """Opens checkpointers on one database. Each knows nothing but what is stored."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(open_saver(location, **options))


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def saver(request):
    memory = request.param == "memory"
    with InMemorySaver() if memory else open_saver(request.getfixturevalue(request.param)) as saver:
        saver.recent.MAX_STATES = 0  # so that every read comes from the stored bytes
        yield saver


@pytest.fixture(params=["sync", "async"])
def call(request):
    """`call(graph, "invoke", ...)` uses `invoke` in one run of the test and `ainvoke` in the other."""

    async def settled(result):
        return [item async for item in result] if hasattr(result, "__aiter__") else await result

    def run(target, method, *args, **kwargs):
        if request.param == "async":
            return asyncio.run(settled(getattr(target, f"a{method}")(*args, **kwargs)))
        result = getattr(target, method)(*args, **kwargs)
        return list(result) if hasattr(result, "__next__") else result

    return run


@pytest.fixture
def threads(monkeypatch, capsys):
    """Runs `plait threads ...`. `error` is what it exits with."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["plait", "threads", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        out = capsys.readouterr().out
        data = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(out=out, json=data, error=ending.value.code or None)

    return run
