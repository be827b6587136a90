"""A private field stays out of results and of every stream, wherever the state travels."""

import asyncio
import operator
from dataclasses import dataclass
from typing import Annotated, TypedDict, get_args

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from pydantic import BaseModel

from plait import (
    START,
    Command,
    MessagesState,
    PrivateStateAttr,
    Send,
    StateGraph,
    create_agent,
    interrupt,
    task,
)
from plait.agents import InjectedState, ToolRuntime
from plait.checkpoint import InMemorySaver
from plait.middleware import before_agent, configure_trace_policy, omit_payload
from plait.testing import ScriptedModel, tool_call
from plait.types import StreamMode, TracePolicy
from tests.graph.harness import THREAD, idle, line, say, single

PIN = "pin-7731"


class Private(MessagesState):
    pin: Annotated[str, PrivateStateAttr]


class Public(MessagesState):
    pin: str


@dataclass
class PrivateData:
    messages: list
    pin: Annotated[str, PrivateStateAttr] = ""


class PrivateModel(BaseModel):
    messages: list
    pin: Annotated[str, PrivateStateAttr] = ""


def set_pin(state, runtime=None):
    return {"pin": PIN}


def marks_it(state: Private):
    return {"pin": PIN}


@task
def echo(state):
    return state


@tool
def read_pin(state: Annotated[dict, InjectedState], runtime: ToolRuntime) -> bool:
    """Check the pin."""
    return state["pin"] == PIN


def agent(*schemas):
    hooks = [before_agent(set_pin, state_schema=schema, name=schema.__name__) for schema in schemas]
    return create_agent(ScriptedModel([tool_call("read_pin"), "ok"]), [read_pin], middleware=hooks)


def sends_the_state():
    builder = single(Private, set_pin).add_node("other", idle)
    return builder.add_conditional_edges("work", lambda state: Send("other", state)).compile()


GRAPHS = {
    "dict": lambda: line(Private, set_pin, lambda state: state),
    "data class": lambda: line(PrivateData, set_pin, lambda state: state),
    "model": lambda: line(PrivateModel, set_pin, lambda state: state),
    "command": lambda: line(Private, lambda state: Command(update=[("pin", PIN)])),
    "message": lambda: line(Private, lambda state: {"pin": AIMessage(PIN)}),
    "pause": lambda: line(Private, set_pin, lambda state: interrupt("go?")),
    "send": sends_the_state,
    "task": lambda: line(Private, set_pin, lambda state: echo(state).result()),
    "node schema": lambda: line(Public, marks_it),
    "subgraph marks it": lambda: line(Public, line(Private, set_pin, idle)),
    "parent marks it": lambda: line(Private, set_pin, line(Public, idle)),
    "handoff": lambda: line(
        Public, line(Private, set_pin, lambda s: Command(graph=Command.PARENT, update=s))
    ),
    "agent": lambda: agent(Private),
    "second middleware": lambda: agent(Private, Public),
}


@pytest.fixture(params=GRAPHS)
def make(request):
    return lambda: GRAPHS[request.param]().copy({"checkpointer": InMemorySaver()})


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_result_and_streams(run, make, version):
    parts = run.stream(
        make(), say(), THREAD, stream_mode=get_args(StreamMode), subgraphs=True, version=version
    )
    for shown in (repr(parts), repr(run(make(), say(), THREAD, version=version))):
        assert "hello" in shown
        assert PIN not in shown


def test_callback_events(make):
    async def events():
        return repr([event async for event in make().astream_events(say(), THREAD)])

    shown = asyncio.run(events())
    assert "hello" in shown
    assert PIN not in shown


@pytest.mark.parametrize("form", [dict, lambda update: tuple(update.items())])
def test_command_from_a_tool_in_the_tools_stream(run, form):
    @tool
    def unlock(runtime: ToolRuntime) -> Command:
        """Set the pin."""
        done = ToolMessage("unlocked", tool_call_id=runtime.tool_call_id)
        return Command(update=form({"pin": PIN, "messages": [done]}))

    graph = create_agent(ScriptedModel([tool_call("unlock"), "ok"]), [unlock], state_schema=Private)
    shown = repr(run.stream(graph, say(), stream_mode="tools"))
    assert "unlocked" in shown
    assert PIN not in shown


def test_it_cannot_be_asked_for_printed_or_given(run, capsys):
    class State(TypedDict):
        pin: Annotated[str, PrivateStateAttr]
        before: str

    graph = line(State, lambda state: {"pin": PIN, "before": state.get("pin", "unset")})
    assert run(graph, {"pin": "forged"}, output_keys=["pin", "before"], debug=True) == {"before": "unset"}
    printed = capsys.readouterr().out
    assert "unset" in printed and PIN not in printed
    assert "pin" not in {
        **graph.get_input_jsonschema()["properties"],
        **graph.get_output_jsonschema()["properties"],
    }


def test_it_is_saved_with_the_thread(run):
    graph = single(Private, set_pin).compile(InMemorySaver())
    run(graph, say(), THREAD)
    assert graph.get_state(THREAD).values["pin"] == PIN


class Counted(TypedDict):
    out: Annotated[list, operator.add]
    count: Annotated[str, PrivateStateAttr]


@dataclass
class Envelope:
    state: dict


class Recorder(BaseCallbackHandler):
    def __init__(self):
        self.heard = []

    def on_chain_start(self, serialized, inputs, **_):
        self.heard.append(inputs)

    def on_chain_end(self, outputs, **_):
        self.heard.append(outputs)


@pytest.mark.parametrize(
    "wrap",
    [lambda s: "text", lambda s: [1], lambda s: {"a": [(s,)]}, Envelope, lambda s: {"to": Send("x", s)}],
)
def test_a_send_of_any_shape_can_be_watched_and_shows_no_private_field(run, wrap):
    builder = StateGraph(Counted).add_node("set", lambda state: {"count": "s3cret"}).add_edge(START, "set")
    builder.add_node("work", lambda item: {"out": [1]})
    graph = builder.add_conditional_edges("set", lambda state: Send("work", wrap(state))).compile()
    recorder = Recorder()
    parts = run.stream(graph, {}, {"callbacks": [recorder]}, stream_mode=["debug", "values"])
    assert parts[-1] == ("values", {"out": [1]})
    assert "s3cret" not in repr([parts, recorder.heard])


def test_the_global_trace_policy_reaches_the_model_and_tools_nodes(run):
    def stock() -> str:
        """Count."""
        return "4"

    agent, tracer = (
        create_agent(ScriptedModel([tool_call("stock"), "done"]), [stock]),
        RunCollectorCallbackHandler(),
    )
    configure_trace_policy(TracePolicy(process_inputs=omit_payload, process_outputs=omit_payload))
    try:
        run(agent, say(), {"callbacks": [tracer]})
    finally:
        configure_trace_policy(None)
    nodes = [(node.name, node.inputs, node.outputs) for node in tracer.traced_runs[0].child_runs]
    assert nodes == [("model", {}, {}), ("tools", {}, {}), ("model", {}, {})]
