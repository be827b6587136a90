import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from plait import Command, MessagesState, create_agent, get_stream_writer, interrupt, push_message
from plait.agents import ToolRuntime
from plait.testing import ScriptedModel, tool_call
from plait.types import TAG_NOSTREAM, GraphOutput
from tests.graph.harness import (
    PATIENCE,
    THREAD,
    Log,
    Pair,
    counted,
    failing,
    idle,
    line,
    logs,
    saved,
    say,
    texts,
)


def test_updates_values_and_both(run):
    graph = line(Log, logs(1), idle, logs(2))
    assert run.stream(graph, {"log": [0]}) == [{"n1": {"log": [1]}}, {"n2": None}, {"n3": {"log": [2]}}]
    assert [part["log"] for part in run.stream(graph, {"log": [0]}, stream_mode="values")] == [
        [0],
        [0, 1],
        [0, 1, 2],
    ]
    assert run(line(Log, logs(1)), {}, stream_mode=["values", "updates"]) == [
        ("updates", {"n1": {"log": [1]}}),
        ("values", {"log": [1]}),
    ]


def test_parts_before_a_failure_are_delivered(run):
    parts = []
    with pytest.raises(OSError):
        run.stream(line(Log, logs(1), failing(OSError())), {}, each=parts.append)
    assert parts == [{"n1": {"log": [1]}}]


def test_run_does_not_get_ahead_of_its_reader(run):
    node, progress = counted(idle), []
    run.stream(line(Log, node, node, node), {}, each=lambda part: progress.append(len(node.calls)))
    assert progress == [1, 2, 3]


@pytest.mark.parametrize("depth", [0, 2])
def test_custom_events_arrive_while_the_node_runs(run, depth):
    heard = threading.Event()

    def node(state, writer):
        writer("ping")
        get_stream_writer()(heard.wait(PATIENCE))

    graph = line(Log, node)
    for _ in range(depth):
        graph = line(Log, graph)
    parts = run.stream(graph, {}, stream_mode="custom", subgraphs=True, each=lambda part: heard.set())
    assert [(len(namespace), data) for namespace, data in parts] == [(depth, "ping"), (depth, True)]


def test_subgraph_is_streamed_only_if_asked(run):
    graph = line(Log, line(Log, logs(1), logs(2)))
    assert run.stream(graph, {}) == [{"n1": {"log": [1, 2]}}]
    parts = run.stream(graph, {}, subgraphs=True)
    assert [([part.partition(":")[0] for part in namespace], data) for namespace, data in parts] == [
        (["n1"], {"n1": {"log": [1]}}),
        (["n1"], {"n2": {"log": [2]}}),
        ([], {"n1": {"log": [1, 2]}}),
    ]


def test_tokens_are_live_and_the_whole_reply_is_not_repeated(run):
    heard, model = threading.Event(), ScriptedModel(["one two"])

    def node(state):
        reply = model.invoke(state["messages"])
        return {"messages": [*state["messages"], reply, AIMessage(str(heard.wait(PATIENCE)))]}

    parts = run.stream(
        line(MessagesState, node), say(), stream_mode="messages", each=lambda part: heard.set()
    )
    assert [(message.content, metadata["langgraph_node"]) for message, metadata in parts] == [
        ("one", "n1"),
        (" two", "n1"),
        ("True", "n1"),
    ]


def test_tokens_of_a_call_tagged_nostream_are_left_out(run):
    model = ScriptedModel(["secret", "shown"])
    graph = line(
        Pair, lambda s: {"x": model.invoke("?", {"tags": [TAG_NOSTREAM]}).text, "y": model.invoke("?").text}
    )
    assert [message.content for message, _ in run.stream(graph, {}, stream_mode="messages")] == ["shown"]


def test_tokens_from_the_users_own_thread_when_the_config_is_passed(run):
    def node(state, config):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(ScriptedModel(["one two"]).invoke, "?", config).result()

    parts = run.stream(line(Pair, node), {}, stream_mode="messages")
    assert [message.content for message, _ in parts] == ["one", " two"]


def test_a_message_put_into_the_state_in_place_is_no_news_when_passed_on(run):
    planted = AIMessage("planted", id="planted")

    def plant(state):
        state["messages"][0] = planted

    graph = line(MessagesState, idle, plant, lambda state: {"messages": [planted, AIMessage("fresh")]})
    assert [message.content for message, _ in run.stream(graph, say(), stream_mode="messages")] == ["fresh"]


def test_pushed_message_is_streamed_once_and_kept(run):
    graph = saved(MessagesState, lambda state: push_message(AIMessage("early")) and None)
    assert [message.content for message, _ in run.stream(graph, say(), THREAD, stream_mode="messages")] == [
        "early"
    ]
    assert texts(graph.get_state(THREAD).values) == ["hello", "early"]


def test_tasks(run):
    error, parts = OSError(), []
    with pytest.raises(OSError):
        run.stream(line(Log, logs(1), failing(error)), {}, stream_mode="tasks", each=parts.append)
    started, finished, _, failed = parts
    assert (started["name"], started["input"], started["id"]) == ("n1", {"log": []}, finished["id"])
    assert (finished["result"], finished["error"], failed["name"], failed["error"]) == (
        {"log": [1]},
        None,
        "n2",
        error,
    )


def test_checkpoints_match_the_history_and_debug_has_both(run):
    graph = saved(Log, logs(1))
    parts = run.stream(graph, {}, THREAD, stream_mode="checkpoints")
    history = reversed(list(graph.get_state_history(THREAD)))
    assert [(p["config"], p["values"], tuple(p["next"])) for p in parts] == [
        (s.config, s.values, s.next) for s in history
    ]
    kinds = [part["type"] for part in run.stream(graph, {}, THREAD, stream_mode="debug")]
    assert kinds == ["checkpoint", "checkpoint", "task", "task_result", "checkpoint"]


def test_tools(run):
    @tool
    def count(to: int, runtime: ToolRuntime) -> str:
        """Count."""
        runtime.emit_output_delta("1")
        return "done"

    call = tool_call("count", to=2)
    started, delta, finished = run.stream(
        create_agent(ScriptedModel([call, "ok"]), [count]), say(), stream_mode="tools"
    )
    assert started == {
        "event": "tool-started",
        "tool_call_id": call["id"],
        "tool_name": "count",
        "input": {"to": 2},
    }
    assert (delta["delta"], finished["event"], finished["output"].content) == ("1", "tool-finished", "done")


def test_pause_can_be_answered_from_inside_the_loop_that_reads_it():
    graph = saved(Pair, lambda state: {"x": interrupt("?")})
    results = [
        graph.invoke(Command(resume=part["__interrupt__"][0].value), THREAD)
        for part in graph.stream({}, THREAD)
    ]
    assert results == [{"x": "?"}]


@dataclass
class Typed:
    n: int = 0


def test_version_2(run):
    graph = saved(Typed, lambda state: {"n": 1}, lambda state: {"n": interrupt("?")})
    parts = run.stream(graph, {}, THREAD, stream_mode=["updates", "values"], version="v2")
    pending = graph.get_state(THREAD).interrupts
    assert parts == [
        {"type": "updates", "ns": (), "data": {"n1": {"n": 1}}},
        {"type": "values", "ns": (), "data": Typed(1), "interrupts": ()},
        {"type": "updates", "ns": (), "data": {"__interrupt__": pending}},
        {"type": "values", "ns": (), "data": Typed(1), "interrupts": pending},
    ]
    assert run(graph, None, THREAD, version="v2") == GraphOutput(Typed(1), pending)
    assert run(graph, Command(resume=2), THREAD, version="v2") == GraphOutput(Typed(2))
