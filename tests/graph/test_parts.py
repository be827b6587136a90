"""What libraries and users' own tests ask of a compiled graph, other than running it."""

import subprocess
import sys
from dataclasses import dataclass
from typing import Annotated, TypedDict
from unittest.mock import MagicMock

import pytest
from langchain_core.runnables import RunnableLambda

from plait import START, CompiledStateGraph, EphemeralValue, PrivateStateAttr, Runtime, StateGraph, get_store
from plait.checkpoint import InMemorySaver
from plait.graph.markers import BinaryOperatorAggregate, LastValue
from plait.store import InMemoryStore
from tests.graph.harness import THREAD, Log, Pair, logs


@dataclass
class Shop:
    name: str


def single(node, state=Log, **options):
    return StateGraph(state, Shop).add_node("only", node).add_edge(START, "only").compile(**options)


def passing(runtime):
    return {"configurable": {"__pregel_runtime": runtime}}


def test_a_node_runs_by_itself_and_nothing_is_reduced_or_saved(run):
    def greet(state, config, store):
        return {"log": [state["log"], config["configurable"]["thread_id"], store]}

    store = InMemoryStore()
    graph = single(greet, checkpointer=InMemorySaver(), store=store)
    assert run(graph.nodes["only"], {"log": "given"}, THREAD) == {"log": ["given", "main", store]}
    assert graph.get_state(THREAD).values == {} and graph.nodes["only"].bound.func is greet


def test_a_node_shows_the_graph_or_the_runnable_that_it_was_given(run):
    inner, runnable = single(logs("inner")), RunnableLambda(logs("piped"))
    assert single(inner).nodes["only"].bound is inner
    assert run(single(inner).nodes["only"], {"log": ["a"]}) == {"log": ["a", "inner"]}
    assert single(runnable).get_graph().nodes["only"].data is runnable


def test_channels_say_how_each_field_takes_its_writes():
    class State(TypedDict):
        top: Annotated[int, max]
        note: Annotated[str, EphemeralValue]
        secret: Annotated[str, PrivateStateAttr]

    graph = single(print, State)
    assert list(map(type, graph.channels.values())) == [BinaryOperatorAggregate, EphemeralValue, LastValue]
    assert graph.channels["top"].operator is max and graph.context_schema is Shop
    assert graph.stream_channels == ["top", "note", "secret"] and graph.output_channels == ["top", "note"]


def test_a_runtime_in_the_config_brings_a_context_and_a_store(run):
    def look(state, runtime):
        return {"x": runtime.context, "y": runtime.store}

    given, own = Runtime(context=Shop("north"), store=InMemoryStore()), InMemoryStore()
    nested = single(single(look, Pair), Pair)
    assert run(nested, {}, passing(given)) == {"x": Shop("north"), "y": given.store}
    explicit = run(single(look, Pair, store=own), {}, passing(given), context={"name": "south"})
    assert explicit == {"x": Shop("south"), "y": own}
    assert RunnableLambda(lambda _: get_store()).invoke(None, passing(given)) is given.store
    assert run(nested, {}, passing({"context": "sent as JSON"})) == {"x": None, "y": None}


def test_a_mock_of_a_graph_has_its_borrowed_methods_too():
    mock = MagicMock(spec=CompiledStateGraph)
    mock.batch.return_value = ["done"]
    assert isinstance(mock, CompiledStateGraph) and mock.batch([{}]) == ["done"]
    assert mock.astream_events and mock.name and not hasattr(mock, "no_such_method")


@pytest.mark.parametrize("order", [1, -1])
def test_the_class_is_a_runnable_whichever_is_imported_first(order):
    imports = ["from plait import CompiledStateGraph", "from langchain_core.runnables import Runnable"]
    program = "\n".join([*imports[::order], "assert issubclass(CompiledStateGraph, Runnable)"])
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_checkpoint_says_which_fields_changed():
    graph = single(lambda state: {"y": state["x"] + 1}, Pair, checkpointer=InMemorySaver())
    graph.invoke({"x": 1, "y": 0}, THREAD)
    after, before, _ = (found.checkpoint for found in graph.checkpointer.list(THREAD))
    assert after["updated_channels"] == ["y"] and after["v"] == 4
    assert [after["channel_versions"][name] == before["channel_versions"][name] for name in "xy"] == [
        True,
        False,
    ]
