"""Finding the graphs to serve."""

import json
import os
import sys

import pytest

from plait.cli.project import load_project
from plait.errors import InvalidGraphError
from plait.references import ProjectError
from plait.server.graphs import Graphs

LANGGRAPH_APP = """
import os
from langgraph.graph import START, MessagesState, StateGraph
from .words import END_MARK

builder = StateGraph(MessagesState)
builder.add_node("greet", lambda state: {"messages": [("ai", os.environ["GREETING"] + END_MARK)]})
builder.add_edge(START, "greet")
graph = builder.compile()

async def make(config):
    return graph

def embed(texts):
    return [[text.count("cat"), text.count("dog")] for text in texts]
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text if isinstance(text, str) else json.dumps(text))


def test_a_langgraph_project_is_served_as_it_is(tmp_path, start):
    settings = {
        "dependencies": ["langchain-openai", "."],
        "graphs": {
            "plain": "./src/app/graph.py:graph",
            "made": {"path": "app.graph:make", "description": "Hi"},
        },
        "env": ".env",
        "store": {"index": {"dims": 2, "embed": "./src/app/graph.py:embed"}},
    }
    files = {
        "src/app/__init__.py": "",
        "src/app/words.py": "END_MARK = '!'",
        "src/app/graph.py": LANGGRAPH_APP,
    }
    write(tmp_path, {**files, "langgraph.json": settings, ".env": '# a note\nexport GREETING="Good day"\n'})
    client = (
        start(tmp_path / "plait.db", "--config", str(tmp_path / "langgraph.json"), graphs=[]).ready().client
    )
    for name in ("plain", "made"):
        assert client.runs.wait(None, name, input={"messages": []})["messages"][0]["content"] == "Good day!"
    assert client.assistants.get("made")["description"] == "Hi"
    for pet in ("cat", "dog"):
        client.store.put_item(["pets"], pet, {"text": pet})
    assert client.store.search_items(["pets"], query="a cat")["items"][0]["key"] == "cat"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(os, "environ", {**os.environ, "SET": "outside"})
    monkeypatch.setattr("plait.compat.install", lambda: None)  # it would outlast the test
    yield tmp_path
    sys.modules.pop("project_agent", None)


def test_files_of_one_name_and_the_environment(folder):
    settings = {"graphs": {"a": "a/project_agent.py:graph"}, "env": {"SET": "inside", "UNSET": "inside"}}
    write(
        folder,
        {"a/project_agent.py": "graph = 1", "b/project_agent.py": "graph = 2", "langgraph.json": settings},
    )
    assert load_project().graphs == {"a": 1}
    assert (os.environ["SET"], os.environ["UNSET"]) == ("outside", "inside")
    assert load_project(["a/project_agent.py:graph", "b=b/project_agent.py:graph"]).graphs == {
        "graph": 1,
        "b": 2,
    }


@pytest.mark.parametrize(
    ("targets", "settings", "message"),
    [
        ([], None, "Name a graph"),
        (["project_agent"], None, "does not name a graph"),
        (["nowhere.py:graph"], None, "no file"),
        (["no.where:graph"], None, "no module 'no.where'"),
        (["project_agent:grpah"], None, "Did you mean 'graph'"),
        (["project_agent:graph", "project_agent.py:graph"], None, "Two graphs"),
        ([], "{", "Cannot read"),
        ([], {"graphs": ["x"]}, r"\$.graphs"),
        ([], {"graphs": {}}, "lists no graphs"),
        ([], {"graphs": {"a": "project_agent:graph"}, "encryption": {"path": "a.py:b"}}, "'encryption'"),
    ],
)
def test_mistakes_are_named(folder, targets, settings, message):
    write(folder, {"project_agent.py": "graph = 1", **({"langgraph.json": settings} if settings else {})})
    with pytest.raises(ProjectError, match=message):
        load_project(targets)


@pytest.mark.parametrize("source", [1, lambda config, runtime, more: None, lambda config, more: None])
def test_what_cannot_give_a_graph_is_refused(source):
    with pytest.raises(InvalidGraphError, match="'odd'"):
        Graphs({"odd": source}, ":memory:")
