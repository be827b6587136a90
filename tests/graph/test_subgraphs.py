import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage

from plait import START, Command, MessagesState, Overwrite, Send, StateGraph, interrupt
from plait.checkpoint import InMemorySaver
from plait.reducers import REMOVE_ALL_MESSAGES
from tests.graph.harness import (
    THREAD,
    Log,
    Pair,
    counted,
    failing,
    fan,
    idle,
    line,
    logs,
    questions,
    saved,
    say,
    single,
    texts,
)


class Both(Log, Pair):
    pass


def asks(state):
    return {"log": [interrupt("which?")]}


def test_inherited_items_are_added_once_at_any_depth(run):
    graph = line(Log, logs(1), line(Log, logs(2), line(Log, logs(3), logs(4))), logs(5))
    assert run(graph, {"log": [0]})["log"] == [0, 1, 2, 3, 4, 5]


def test_parallel_subgraphs_do_not_clash_on_fields_they_only_read(run):
    graph = fan(
        Both, a=line(Both, logs("a")), b=line(Both, logs("b"), lambda state: {"y": state["x"]})
    ).compile()
    assert run(graph, {"x": 1, "log": [0]}) == {"x": 1, "y": 1, "log": [0, "a", "b"]}


def test_counter_is_shared_by_its_increments(run):
    class Count(TypedDict):
        n: Annotated[int, operator.add]

    assert run(line(Count, line(Count, lambda s: {"n": 1}, lambda s: {"n": 2})), {"n": 10}) == {"n": 13}


def test_removal_and_overwrite_reach_the_parent(run):
    tidy = line(MessagesState, lambda state: {"messages": [RemoveMessage("old")]})
    start = [HumanMessage("stale", id="old"), HumanMessage("fresh")]
    assert texts(run(line(MessagesState, tidy), {"messages": start})) == ["fresh"]
    reset = line(Log, logs(1), lambda state: {"log": Overwrite([2])}, logs(3))
    assert run(line(Log, reset), {"log": [0]}) == {"log": [2, 3]}


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda note: [RemoveMessage(REMOVE_ALL_MESSAGES), note],
        lambda note: [RemoveMessage("old"), note],
        lambda note: Overwrite([note]),
    ],
)
def test_subgraphs_side_by_side_keep_their_removals_to_themselves(run, rewrite):
    def worker(name):
        return line(
            MessagesState,
            lambda state: {"messages": rewrite(HumanMessage(f"{name} summary"))},
            lambda state: {"messages": AIMessage(f"{name} reply")},
        )

    graph = fan(MessagesState, a=worker("a"), b=worker("b")).compile()
    state = run(graph, {"messages": [HumanMessage("question", id="old")]})
    assert texts(state) == ["question", "a summary", "a reply", "b summary", "b reply"]


@pytest.mark.parametrize(
    ("removed", "expected"),
    [
        ([], ["hello", "task", "done"]),
        (["task"], ["hello", "done"]),
        ([REMOVE_ALL_MESSAGES], ["hello", "done"]),
    ],
)
def test_subgraph_sent_its_own_messages_cannot_touch_the_parents(run, removed, expected):
    worker = line(
        MessagesState, lambda state: {"messages": [*map(RemoveMessage, removed), AIMessage("done")]}
    )
    builder = StateGraph(MessagesState).add_node("worker", worker)
    builder.add_conditional_edges(
        START, lambda s: Send("worker", {"messages": [HumanMessage("task", id="task")]})
    )
    assert texts(run(builder.compile(), say())) == expected


def test_subgraph_sent_the_whole_state_adds_only_its_own_items(run):
    builder = StateGraph(Both).add_node("worker", line(Both, lambda state: {"log": [state["x"]]}))
    builder.add_conditional_edges(START, lambda state: [Send("worker", {**state, "x": x}) for x in "ab"])
    assert run(builder.compile(), {"log": [0]}) == {"log": [0, "a", "b"]}


@pytest.mark.parametrize("update", ["own", Overwrite(["own"])])
def test_field_that_the_subgraph_did_not_inherit_is_handed_over_whole(run, update):
    class OneByOne(TypedDict):
        log: Annotated[list, lambda items, item: [*items, item]]

    builder = StateGraph(OneByOne, input_schema=Pair).add_node("work", lambda state: {"log": update})
    assert run(line(Log, builder.add_edge(START, "work").compile()), {"log": [0]}) == {"log": [0, "own"]}


def test_context_and_config_reach_a_graph_called_in_a_node(run):
    inner = line(
        Pair, lambda state, runtime, config: {"x": (runtime.context, config["configurable"]["user"])}
    )
    graph = line(Pair, lambda state: inner.invoke({}))
    assert run(graph, {}, {"configurable": {"user": "ada"}}, context={"k": 1}) == {"x": ({"k": 1}, "ada")}


def test_command_to_the_parent(run):
    leave = line(
        Log, lambda state: Command(graph=Command.PARENT, update={"log": ["left"]}, goto="next"), logs("no")
    )
    assert run(single(Log, leave).add_node("next", logs("next")).compile(), {}) == {"log": ["left", "next"]}


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_writes_are_kept_across_pauses_in_a_nested_subgraph(run, durability):
    first = counted(logs(1))
    graph = saved(Log, line(Log, first, line(Log, logs(2), asks, asks)))
    for value in ({"log": [0]}, Command(resume="a")):
        assert questions(run(graph, value, THREAD, durability=durability)) == ["which?"]
    assert run(graph, Command(resume="b"), THREAD, durability=durability) == {"log": [0, 1, 2, "a", "b"]}
    assert len(first.calls) == 1


def test_failed_subgraph_carries_on_from_its_failed_node(run):
    first = counted(logs(1))
    graph = saved(Log, line(Log, first, failing(OSError(), then={"log": [2]})))
    with pytest.raises(OSError):
        run(graph, {}, THREAD)
    assert (run(graph, None, THREAD), len(first.calls)) == ({"log": [1, 2]}, 1)


def test_each_call_in_one_node_has_its_own_pause(run):
    inner = line(Pair, lambda state: {"y": interrupt(state["x"])})
    graph = saved(Log, lambda state: {"log": [inner.invoke({"x": x})["y"] for x in "ab"]})
    assert questions(run(graph, {}, THREAD)) == ["a"]
    assert questions(run(graph, Command(resume=1), THREAD)) == ["b"]
    assert run(graph, Command(resume=2), THREAD) == {"log": [1, 2]}


def test_paused_subgraph_can_be_read_and_edited(run):
    graph = saved(Log, line(Log, logs(1), logs(2), interrupt_before=["n2"]))
    run(graph, {}, THREAD)
    inner = run.method(graph, "get_state", THREAD, subgraphs=True).tasks[0].state
    assert inner[:2] == ({"log": [1]}, ("n2",))
    run.method(graph, "update_state", inner.config, {"log": ["edit"]})
    assert run(graph, None, THREAD) == {"log": [1, "edit", 2]}


@pytest.mark.parametrize(("checkpointer", "sizes"), [(None, [1, 1]), (False, [1, 1]), (True, [1, 2])])
def test_subgraph_remembers_between_calls_only_if_asked(run, checkpointer, sizes):
    inner = line(Log, idle, checkpointer=checkpointer)
    graph = saved(Pair, lambda state: {"x": len(inner.invoke({"log": [0]})["log"])})
    assert [run(graph, {}, THREAD)["x"] for _ in sizes] == sizes


def test_graph_called_with_its_own_thread_is_no_subgraph(run):
    inner, elsewhere = (
        line(Log, logs(1), checkpointer=InMemorySaver()),
        {"configurable": {"thread_id": "other"}},
    )
    run(saved(Pair, lambda state: {"x": inner.invoke({}, elsewhere)}), {}, THREAD)
    assert inner.get_state(elsewhere).values == {"log": [1]}


def test_command_to_a_parent_that_is_not_there_is_an_ordinary_error(run):
    with pytest.raises(Exception, match="no parent"):
        run(line(Log, lambda state: Command(graph=Command.PARENT, goto="next")), {})


def test_subgraph_sent_the_parents_list_and_more_hands_back_only_the_rest(run):
    builder = StateGraph(Log).add_node("worker", line(Log, logs("done")))
    builder.add_conditional_edges(START, lambda s: [Send("worker", {"log": [*s["log"], x]}) for x in "ab"])
    assert run(builder.compile(), {"log": [0]}) == {"log": [0, "a", "done", "b", "done"]}
