"""`RemoteGraph` against `plait serve`."""

import asyncio
from uuid import uuid4

import pytest

from plait import START, Command, MessagesState, StateGraph
from plait.checkpoint import InMemorySaver
from plait.compat.remote import RemoteException, RemoteGraph, graph
from tests.graph.harness import Pair
from tests.server.harness import Process

pytestmark = pytest.mark.xdist_group("remote graph")

GRAPHS = """
from typing import TypedDict
from plait import START, StateGraph, create_agent, interrupt
from plait.testing import ScriptedModel

Pair = TypedDict("Pair", {"x": int, "y": list})

def count(state, writer):
    writer("counting")
    return {"x": state["x"] + 1}

def ask(state, config):
    return {"y": [interrupt("Colour?"), interrupt("Size?"), config["configurable"].get("shop")]}

form = StateGraph(Pair).add_sequence([count, ask]).add_edge(START, "count").compile()
agent = create_agent(ScriptedModel(["Four left."], repeat=True))
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    file = tmp_path_factory.mktemp("remote") / "remote_graphs.py"
    file.write_text(GRAPHS)
    server = Process(file.with_name("plait.db"), graphs=[f"{file}:form", f"{file}:agent"]).ready()
    yield server.url
    server.kill()


@pytest.fixture(params=["sync", "async"])
def call(request):
    """Calls a method in one mode, and lists what it streams. One loop serves a test, as a client needs."""

    async def awaiting(runnable, name, *arguments, **options):
        result = getattr(runnable, f"a{name}")(*arguments, **options)
        return [part async for part in result] if hasattr(result, "__aiter__") else await result

    def blocking(runnable, name, *arguments, **options):
        result = getattr(runnable, name)(*arguments, **options)
        return list(result) if hasattr(result, "__next__") else result

    with asyncio.Runner() as runner:
        yield (
            blocking
            if request.param == "sync"
            else lambda *given, **options: runner.run(awaiting(*given, **options))
        )


@pytest.fixture
def thread():
    return {"configurable": {"thread_id": str(uuid4()), "shop": "north", "not JSON": print}}


def test_a_thread_is_paused_read_edited_and_resumed(url, call, thread, monkeypatch):
    form = RemoteGraph("form", url=url)
    assert call(form, "invoke", {"x": 1}, thread, version="v2").interrupts[0].value == "Colour?"
    state = call(form, "get_state", thread)
    assert (state.values, state.next, state.interrupts[0].value) == ({"x": 2}, ("ask",), "Colour?")
    call(form, "invoke", Command(resume="red"), thread)
    assert call(form, "invoke", Command(resume="big"), thread) == {"x": 2, "y": ["red", "big", "north"]}
    edited = call(form, "update_state", thread, {"x": 7})

    monkeypatch.setattr(graph, "_PAGE", 2)
    history = call(form, "get_state_history", thread)
    assert [past.values.get("x") for past in history] == [7, 2, 2, 1, None] and history[0].config == edited
    assert call(form, "get_state_history", thread, before=history[0].config, limit=3) == history[1:4]
    assert call(form, "invoke", None, history[3].config)["__interrupt__"][0]["value"] == "Colour?"


def test_streams_drawings_and_errors(url, call):
    agent, form = RemoteGraph("agent", url=url), RemoteGraph("form", url=url)
    tokens = call(agent, "stream", {"messages": "Any rope?"}, stream_mode="messages")
    assert "".join(token["content"] for token, _ in tokens) == "Four left."
    parts = call(form, "stream", {"x": 1}, stream_mode=["custom", "updates"], subgraphs=True)
    assert parts[:2] == [((), "custom", "counting"), ((), "updates", {"count": {"x": 2}})]
    assert list(call(form, "get_graph").nodes) == ["__start__", "count", "ask", "__end__"]
    with pytest.raises(RemoteException, match="TypeError"):
        call(form, "invoke", {"x": "one"})


def test_as_a_node_it_is_resumed_and_not_started_again(url, call, thread):
    outer = (
        StateGraph(Pair)
        .add_node(RemoteGraph("form", url=url))
        .add_edge(START, "form")
        .compile(InMemorySaver())
    )
    heard = call(outer, "stream", {"x": 1}, thread, stream_mode="custom", subgraphs=True)
    assert [(namespace[0].partition(":")[0], data) for namespace, data in heard] == [("form", "counting")]
    assert call(outer, "invoke", None, thread)["__interrupt__"][0].value == "Colour?"
    assert call(outer, "invoke", Command(resume="red"), thread)["__interrupt__"][0].value == "Size?"
    assert call(outer, "invoke", Command(resume="big"), thread) == {"x": 2, "y": ["red", "big", "north"]}
    assert call(outer, "invoke", {"x": 5}, thread)["__interrupt__"][0].value == "Colour?"


def test_as_a_node_it_adds_its_messages_once(url, call):
    outer = (
        StateGraph(MessagesState).add_node(RemoteGraph("agent", url=url)).add_edge(START, "agent").compile()
    )
    state = call(outer, "invoke", {"messages": "Any rope?"})
    assert [message.text for message in state["messages"]] == ["Any rope?", "Four left."]
