import json
import re
import textwrap

import pytest
import typer
from typer.testing import CliRunner

from plait.cli.check import check as command
from plait.compat.check import check
from plait.errors import PlaitError

# A comment says what must be found on its line. Nothing may be found on any other.
PROJECT = '''
"""Run DELETE FROM checkpoints now and then."""
import importlib
import langgraph.channels as channels
from typing import TYPE_CHECKING, TypedDict
from langchain.agents import AgentExecutor, create_agent  # lacks AgentExecutor
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.base import BaseCheckpointSaver, empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.redis import RedisSaver
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import NodeBuilder, Pregel  # lacks NodeBuilder
from langgraph.store.redis import RedisStore
from langgraph.types import RetryPolicy, interrupt as ask

if TYPE_CHECKING:
    from langgraph.pregel._loop import PregelLoop
try:
    from langgraph._internal._scratchpad import PregelScratchpad  # differs except
except ImportError:
    pass
try:
    from langgraph.prebuilt import create_react_agent
except ImportError:
    from langchain.agents import create_react_agent
raise SystemExit("This file must not be run.")

class State(TypedDict):
    tries: int = 3  # differs tries
    note: str = None

class Own(BaseCheckpointSaver[str]): ...  # lacks Own

class Watched(InMemorySaver):
    def put(self): ...  # lacks put

class Review(HumanInTheLoopMiddleware):
    def _mine(self):
        return self._mine(), self._process_decision()  # lacks _process_decision

class Tools(ToolNode):
    def _run_one(self): ...
    def _parse_input(self): ...  # lacks _parse_input

def node(state, runtime, config, graph: Pregel):
    try:
        ask("Sure?")  # differs pause
    except Exception:
        pass
    if runtime.context is None:  # differs falsy
        return config["__pregel_scratchpad"], config["__pregel_runtime"]  # lacks __pregel_scratchpad
    graph.builder.nodes["a"].runnable  # lacks runnable
    graph.builder.edges.discard(("a", "b"))  # lacks edges
    graph.builder.branches["a"].values()  # lacks branches
    first_interrupt.interrupt_id, request.interrupt_id  # lacks interrupt_id
    saver.cursor(), connection.cursor()  # lacks cursor
    runtime.store._data  # lacks _data
    graph.checkpointer.put(config)  # lacks put

def local(channels):
    from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
    from langchain.chat_models import base
    EncryptedSerializer.from_pycryptodome_aes()  # lacks Encrypted
    return channels.update, base._PROVIDERS  # lacks _PROVIDERS

base.startswith("a")
inner = StateGraph(State, input=State).compile()
StateGraph(State).add_node("inner", inner)  # differs subgraph
channels.AnyValue(int)  # lacks AnyValue
channels.Topic(int), NodeBuilder.subscribe, RedisStore(), RetryPolicy(max_attempts=2)
importlib.import_module("langgraph.pregel._algo")  # lacks _algo
Pregel(nodes={})  # lacks Pregel
RetryPolicy(attempts=2)  # lacks attempts=
RedisSaver.from_conn_string("redis://")  # lacks RedisSaver
InMemorySaver(serde=object())  # differs serde
empty_checkpoint()  # lacks empty_checkpoint
db.execute("delete from checkpoints where thread_id = ?")  # lacks checkpoints
db.execute(f'DELETE FROM {schema}."writes" WHERE thread_id = {thread}')  # lacks writes
db.execute("""SELECT value
    FROM store WHERE prefix = %s""")  # lacks store
db.execute(f"DELETE FROM {table} WHERE thread_id = ?")  # lacks filled in
db.execute("select count(*) from " + table)  # lacks filled in
TABLES = ["checkpoint_blobs"]  # lacks checkpoint_blobs
db.execute("SELECT name FROM store"), print("Failed to delete from checkpoints")
'''
LACKING = "from langgraph.pregel import NodeBuilder\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        )
    (folder / ".venv/lib/python3.11/site-packages").mkdir(parents=True, exist_ok=True)
    return folder


def places(folder):
    return [(found.file.name, found.cell, found.line, found.kind) for found in check(folder).findings]


def test_each_use_is_found_on_its_line_and_nothing_else(tmp_path):
    found = check(write(tmp_path, {"app.py": PROJECT})).findings
    marks = enumerate((re.search(r"  # (lacks|differs) (.+)", line) for line in PROJECT.split("\n")), start=1)
    expected = [(number, *mark.groups()) for number, mark in marks if mark]
    assert [(each.line, each.kind) for each in found] == [mark[:2] for mark in expected]
    assert [each for each, mark in zip(found, expected, strict=True) if mark[2] not in each.what] == []
    assert all(each.way_out for each in found)


def test_sql_whose_table_is_filled_in_is_listed_only_with_a_sign_that_it_is_langgraphs(tmp_path):
    delete = 'db.execute(f"DELETE FROM {table} WHERE thread_id = ?")\n'
    files = {
        "loop.py": 'for table in ("writes", "checkpoints"):\n    ' + delete,
        "settings.py": "import langgraph.graph\n" + delete,
        "forum.py": delete,
        "orders.py": 'import langgraph.graph\ndb.execute(f"DELETE FROM {table} WHERE id = ?")',
    }
    assert places(write(tmp_path, files)) == [("loop.py", 0, 2, "lacks"), ("settings.py", 0, 2, "lacks")]


def test_notebooks_sql_and_files_as_people_save_them(tmp_path):
    cells = [
        ("markdown", LACKING),
        ("code", "%pip install x \\\n y\n! pip list\npip install z\n?x\nx.y??\nimport langgraph.pregel as p"),
        ("code", "\np.NodeBuilder"),
    ]
    notebook = {"cells": [{"cell_type": kind, "source": code.splitlines(True)} for kind, code in cells]}
    files = {
        "a.ipynb": json.dumps(notebook).encode("utf-8-sig"),
        "b.sql": "-- delete from checkpoints;\nselect 1;\ntruncate\n  checkpoint_writes;",
        "c.py": ("\n" + LACKING).replace("\n", "\r\n").encode("utf-8-sig"),
        "d.py": ("# coding: latin-1\n" + LACKING + "# é").encode("latin-1"),
        "e.py": "\ndef (",
        "f.py": b"\0",
        "g.ipynb": "[]",
        "h.py": "x = " + "1 + " * 900 + "1\n" + LACKING,
        "i.sql": "delete from checkpoints".encode("utf-8-sig"),
        "env/pyvenv.cfg": "",
        "env/skipped.py": LACKING,
    }
    assert places(write(tmp_path, files)) == [
        ("a.ipynb", 3, 2, "lacks"),
        ("b.sql", 0, 4, "lacks"),
        ("c.py", 0, 2, "lacks"),
        ("d.py", 0, 2, "lacks"),
        ("e.py", 0, 2, "unread"),
        ("f.py", 0, 1, "unread"),
        ("g.ipynb", 0, 1, "unread"),
        ("h.py", 0, 2, "lacks"),
        ("i.sql", 0, 1, "lacks"),
    ]


def test_the_installed_packages_that_the_project_reaches_are_read(tmp_path):
    installed = {
        "wrapper/__init__.py": "import deep, langgraph",
        "deep/inner.py": LACKING,
        "deep-1.dist-info/METADATA": "Name: deep\nRequires-Dist: langgraph>=1",
        "deep-1.dist-info/RECORD": "deep/inner.py,,",
        "unused/__init__.py": LACKING,
        "langgraph/graph.py": LACKING,
    }
    files = {f".venv/lib/python3.11/site-packages/{name}": content for name, content in installed.items()}
    report = check(write(tmp_path, {**files, "app.py": "import wrapper, langgraph.graph"}))
    assert [(found.package, found.file.name) for found in report.findings] == [("deep", "inner.py")]
    assert report.packages == ["wrapper", "deep"] and report.files == 1


def test_the_command_fails_only_if_something_is_lacking(tmp_path):
    app = typer.Typer()
    app.command()(command)
    write(tmp_path, {"good.py": "from langgraph.graph import StateGraph", "bad.py": LACKING})
    good, bad = (CliRunner().invoke(app, [str(tmp_path / name)]) for name in ("good.py", "bad.py"))
    assert (good.exit_code, good.output) == (0, "Read 1 file.\n0 lacking, 0 different, 0 unread.\n")
    assert bad.exit_code == 1
    assert bad.output.startswith(
        f"{tmp_path}/bad.py:1: lacks: Plait does not offer langgraph.pregel.NodeBuilder.\n    Build graphs with"
    )
    with pytest.raises(PlaitError, match="does not exist"):
        check(tmp_path / "elsewhere")
