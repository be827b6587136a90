"""A graph among langchain-core's runnables, and without them."""

import asyncio
import subprocess
import sys

import pytest
from langchain_core.callbacks import BaseCallbackHandler, dispatch_custom_event
from langchain_core.runnables import Runnable, RunnableLambda, ensure_config

from plait import END, START, StateGraph
from plait.errors import GraphRecursionError
from tests.graph.harness import Log, Pair, line, logs

PLAIN_PROGRAM = """
import asyncio, dataclasses, operator, sys, typing
from plait import START, Command, Send, StateGraph, interrupt
from plait.checkpoint import InMemorySaver

@dataclasses.dataclass
class State:
    log: typing.Annotated[list, operator.add]

inner = StateGraph(State).add_node("ask", lambda state: {"log": [interrupt("?")]}).add_edge(START, "ask")
builder = StateGraph(State).add_node("inner", inner.compile()).add_edge(START, "inner")
graph = builder.compile(InMemorySaver()).with_config(thread_id="1")
list(graph.stream({"log": []}, stream_mode=["values", "debug"], subgraphs=True))
print(asyncio.run(graph.ainvoke(Command(resume=1))), graph.get_state({}).next)
print(sorted({"langchain_core", "pydantic"} & sys.modules.keys()))
"""


def test_plain_graph_imports_neither_langchain_core_nor_pydantic():
    done = subprocess.run([sys.executable, "-c", PLAIN_PROGRAM], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["{'log': [1]} ()", "[]"], done.stderr


def test_pipe_and_batch(run):
    graph = line(Pair, lambda state: {"y": state["x"] * 2})
    pipe = (lambda n: {"x": n}) | graph | RunnableLambda(lambda state: state["y"])
    assert isinstance(graph, Runnable)
    assert run.method(pipe, "batch", [1, 2]) == [2, 4]
    assert run.method(graph, "batch", [{"x": 1}]) == [{"x": 1, "y": 2}]


def test_pipe_does_not_impose_langchains_recursion_limit(run):
    assert len(run(RunnableLambda(dict) | line(Log, *[logs(0)] * 30), {})["log"]) == 30


def test_config_reaches_nested_runnables_without_being_passed(run):
    nested = RunnableLambda(lambda _, config: (config["configurable"]["user"], config["tags"]))
    graph = line(
        Pair, lambda state: {"x": nested.invoke(None)}, RunnableLambda(lambda s: {"y": nested.invoke(None)})
    )
    result = run(graph.with_config(tags=["t"]), {}, {"configurable": {"user": "ada"}})
    assert result == {"x": ("ada", ["t"]), "y": ("ada", ["t"])}


def test_handlers_see_nested_runs(run):
    paths = {None: ""}

    class Handler(BaseCallbackHandler):
        def on_chain_start(self, serialized, inputs, *, run_id, parent_run_id=None, name, **_):
            paths[run_id] = f"{paths[parent_run_id]}/{name}"

    inner = line(Pair, lambda state: RunnableLambda(dict, name="leaf").invoke({}), name="inner")
    run(line(Pair, inner, name="outer"), {}, {"callbacks": [Handler()]})
    assert list(paths.values())[4:] == ["/outer/n1/inner/n1", "/outer/n1/inner/n1/leaf"]


def announces(state):
    dispatch_custom_event("progress", 50)
    return {"x": 1}


def test_astream_events():
    async def events():
        return [event async for event in line(Pair, announces).astream_events({})]

    seen = asyncio.run(events())
    assert [event["data"] for event in seen if event["event"] == "on_custom_event"] == [50]
    assert (seen[-1]["event"], seen[-1]["data"]["output"]) == ("on_chain_end", {"x": 1})


@pytest.mark.parametrize("modes", [["values"], ["values", "messages"]])
def test_custom_event_is_harmless_when_nobody_listens(run, modes):
    assert run.stream(line(Pair, announces), {}, stream_mode=modes)[-1] == ("values", {"x": 1})


@pytest.mark.parametrize(
    "call",
    [
        lambda graph: RunnableLambda(dict) | graph,
        lambda graph: RunnableLambda(lambda state, config: graph.invoke(state, config)),
        lambda graph: RunnableLambda(lambda state: graph.invoke(state)),
    ],
)
def test_graph_behind_a_runnable_in_a_node_has_its_callers_recursion_limit(run, call):
    graph = line(Log, call(line(Log, *[logs(0)] * 30)))
    assert len(run(graph, {})["log"]) == 30
    with pytest.raises(RecursionError, match="limit of 25"):
        run(graph, {}, {"recursion_limit": 25})


LIMIT_CARRIERS = {
    "invoke": lambda graph, config: graph.invoke({"n": 0}, ensure_config(config)),
    "batch": lambda graph, config: graph.batch([{"n": 0}], config)[0],
    "pipe": lambda graph, config: (RunnableLambda(dict) | graph).invoke({"n": 0}, config),
    "bound pipe": lambda graph, config: (graph | dict).with_config(config).invoke({"n": 0}),
    "inside": lambda graph, config: RunnableLambda(lambda value: graph.invoke(value)).invoke(
        {"n": 0}, config
    ),
}


@pytest.mark.parametrize("how", LIMIT_CARRIERS)
def test_a_limit_of_25_counts_if_somebody_set_it_and_only_then(how):
    builder = StateGraph(dict).add_node("lap", lambda state: {"n": state["n"] + 1}).add_edge(START, "lap")
    graph = builder.add_conditional_edges("lap", lambda state: "lap" if state["n"] < 30 else END).compile()
    assert LIMIT_CARRIERS[how](graph, {}) == {"n": 30}
    with pytest.raises(GraphRecursionError, match="25"):
        LIMIT_CARRIERS[how](graph, {"recursion_limit": 25})
