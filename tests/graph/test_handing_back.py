"""What a subgraph's parent gets: for each pair of reducers, for a `Send`, and at a handoff."""

import operator
from copy import deepcopy
from typing import Annotated, TypedDict

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, ToolMessage

from plait import START, Command, MessagesState, RunControl, Send, StateGraph, create_agent, interrupt
from plait.agents import ToolNode, ToolRuntime
from plait.checkpoint import InMemorySaver
from plait.errors import GraphDrained
from plait.reducers import append_to_list, merge_dicts
from plait.testing import ScriptedModel, tool_call
from tests.graph.harness import THREAD, Log, fan, line, logs, saved, say, single, texts


def state_with(kind, reducer):
    return TypedDict("State", {"x": Annotated[kind, reducer] if reducer else kind})


@pytest.mark.parametrize(
    ("outer", "inner", "start", "write", "expected"),
    [
        (lambda a, b: a + b, lambda a, b: a + b, 10, 1, 11),
        (operator.add, lambda a, b: a + b, "a", "a", "aa"),
        (operator.add, None, ["a"], ["a"], ["a", "a"]),
        (operator.add, None, ["a"], ["a", "b"], ["a", "b"]),
        (operator.add, None, 10, 10, 20),
        (operator.add, append_to_list, ["a"], "b", ["a", "b"]),
        (lambda a, b: b, operator.add, ["a"], ["b"], ["a", "b"]),
        (lambda a, b: b, None, ["a"], ["a", "b"], ["a", "b"]),
        (max, operator.add, 10, 3, 13),
        (None, operator.add, 10, 3, 13),
    ],
)
def test_each_pair_of_reducers(run, outer, inner, start, write, expected):
    subgraph = line(state_with(type(start), inner), lambda state: {"x": write})
    assert run(line(state_with(type(start), outer), subgraph), {"x": start}) == {"x": expected}


class Bill(Log):
    total: Annotated[int, operator.add]
    text: Annotated[str, operator.add]
    notes: Annotated[dict, merge_dicts]


WORK = {"log": ["work"], "total": 1, "text": "w"}


@pytest.mark.parametrize("pauses", [False, True])
@pytest.mark.parametrize(
    ("argument", "added"),
    [
        (lambda state: state, []),
        (deepcopy, []),
        (lambda state: {"log": state["log"][-1:]}, []),
        (lambda state: {**state, "log": [*state["log"], "task"]}, ["task"]),
        (lambda state: {"log": ["task"]}, ["task"]),
    ],
)
def test_what_a_send_took_from_the_state_does_not_come_back_though_the_state_has_moved_on(
    run, argument, added, pauses
):
    def plan(state):
        return Command(update={"log": ["plan"], "total": 100}, goto=Send("worker", argument(state)))

    builder = fan(Bill, plan=plan, side=lambda state: {"log": ["side"], "text": "s", "notes": {"n": 2}})
    builder.add_node("worker", line(Bill, lambda state: WORK))
    graph = builder.compile(InMemorySaver(), interrupt_before=["worker"] if pauses else None)
    result = run(graph, {"log": ["a", "b"], "total": 10, "text": "t", "notes": {"n": 1}}, THREAD)
    assert (run(graph, None, THREAD) if pauses else result) == {
        "log": ["a", "b", "plan", "side", *added, "work"],
        "total": 111,
        "text": "tsw",
        "notes": {"n": 2},
    }


def test_the_state_sent_by_an_input_command_comes_back_once():
    graph = single(Log, line(Log, logs("work"))).compile(InMemorySaver())
    graph.invoke({"log": ["in"]}, THREAD)
    command = Command(goto=Send("work", graph.get_state(THREAD).values))
    assert graph.invoke(command, THREAD)["log"] == ["in", "work", "work"]


def test_a_subgraph_that_keeps_its_state_hands_back_only_the_work_of_this_call():
    class Nothing(TypedDict):
        unused: int

    inner = StateGraph(Log, input_schema=Nothing).add_node("work", logs("work")).add_edge(START, "work")
    graph = saved(Log, inner.compile(checkpointer=True))
    assert [graph.invoke({}, THREAD)["log"] for _ in range(2)] == [["work"], ["work", "work"]]


def test_a_node_that_ran_beside_a_handoff_is_not_lost(run):
    leave = Command(graph=Command.PARENT, update={"log": ["left"]})
    inner = fan(Log, leave=lambda state: leave, work=logs("work")).compile()
    assert run(line(Log, inner), {})["log"] == ["left", "work"]


def stock() -> str:
    """Count."""
    return "4 rope"


def desk(how, *, prebuilt=True, asks=False):
    def transfer(runtime: ToolRuntime) -> Command:
        """Pass the customer on."""
        if asks:
            interrupt("sure?")
        history = [*runtime.state["messages"], ToolMessage("passed", tool_call_id=runtime.tool_call_id)]
        return {
            "history": Command(graph=Command.PARENT, goto="billing", update={"messages": history}),
            "remark": Command(graph=Command.PARENT, goto="billing", update={"messages": [*history, "hurry"]}),
            "send": Command(graph=Command.PARENT, goto=Send("billing", {"messages": history})),
            "nothing": Command(graph=Command.PARENT, goto="billing"),
        }[how]

    reply = AIMessage("look", tool_calls=[tool_call("stock"), tool_call("transfer")])
    front = create_agent(ScriptedModel([reply]), [stock, transfer])
    if not prebuilt:
        front = line(MessagesState, lambda state: {"messages": [reply]}, ToolNode([stock, transfer]))
    billing = ScriptedModel(["billed"])
    builder = StateGraph(MessagesState).add_node("front", front, destinations=["billing"])
    builder.add_node("billing", create_agent(billing)).add_edge(START, "front")
    return builder.compile(InMemorySaver()), billing


@pytest.mark.parametrize("prebuilt", [True, False])
@pytest.mark.parametrize(
    ("how", "seen"),
    [
        ("history", ["hello", "look", "passed", "4 rope"]),
        ("remark", ["hello", "look", "passed", "4 rope", "hurry"]),
        ("send", ["hello", "look", "passed", "4 rope"]),
        ("nothing", ["hello"]),
    ],
)
def test_a_tools_result_goes_wherever_a_handoff_takes_its_call(run, how, seen, prebuilt):
    graph, billing = desk(how, prebuilt=prebuilt)
    result = run(graph, say(), THREAD)
    assert sorted(texts(billing.prompts[0])) == sorted(seen) and billing.prompts[0][-1].type != "ai"
    assert texts(result) == [*seen, "billed"]


def test_a_resumed_handoff_keeps_the_result_and_streams_nothing_twice(run):
    graph, _ = desk("history", asks=True)
    streamed = [
        message.content
        for value in (say(), Command(resume="yes"))
        for _, (message, _) in run.stream(graph, value, THREAD, stream_mode="messages", subgraphs=True)
    ]
    assert streamed == ["look", "4 rope", "passed", "billed"]
    assert texts(graph.get_state(THREAD).values) == ["hello", "look", "passed", "4 rope", "billed"]


def test_to_a_tracer_a_handoff_is_a_result(run):
    class Tracer(BaseCallbackHandler):
        traces_middleware = True
        errors, started, ended = [], set(), set()

        def on_chain_start(self, *_, run_id, **__):
            self.started.add(run_id)

        def on_chain_end(self, *_, run_id, **__):
            self.ended.add(run_id)

        def on_chain_error(self, error, **_):
            self.errors.append(error)

    run(desk("history")[0], say(), {**THREAD, "callbacks": [Tracer()]})
    assert (Tracer.errors, Tracer.ended) == ([], Tracer.started)


def test_a_drain_inside_a_tool_is_no_tool_error(run):
    control, events = RunControl(), []
    inner = line(Log, lambda state: control.request_drain(), logs("later"))

    def research() -> str:
        """Ask another graph."""
        return inner.invoke({})["log"][0]

    model = ScriptedModel([tool_call("research"), "done"])
    agent = create_agent(model, [research], checkpointer=InMemorySaver())
    with pytest.raises(GraphDrained):
        run.stream(agent, say(), THREAD, stream_mode="tools", control=control, each=events.append)
    assert [event["event"] for event in events] == ["tool-started"]
    assert texts(run(agent, None, THREAD))[-2:] == ["later", "done"]
