"""A revision sets values at a past checkpoint, and the routers decide again."""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, TypedDict

import pytest

from plait import END, START, Command, Send, StateGraph
from plait.checkpoint import InMemorySaver
from plait.drivers import BLOCKING, run_blocking
from plait.engine.editing import commit_changes
from plait.engine.revising import revise
from plait.errors import InvalidUpdateError
from plait.graph.config import read_config

THREAD = {"configurable": {"thread_id": "1"}}


class State(TypedDict, total=False):
    score: int
    note: str
    items: list
    log: Annotated[list, operator.add]


def graph_of(*names, **options):
    builder = StateGraph(State, **options)
    for name in names:
        builder.add_node(name, lambda state, name=name: {"log": [name]})
    return builder


def verdict(state):
    return "accept" if state["score"] >= 50 else "reject"


def ran(builder, values, **options):
    graph = builder.compile(checkpointer=InMemorySaver())
    graph.invoke(values, THREAD, **options)
    return graph


def at(graph, step):
    return [each for each in graph.get_state_history(THREAD) if each.metadata["step"] == step][-1].config


def revised(graph, config, values, goto=None, **options):
    change = partial(revise, values=values, goto=goto)
    run_blocking(commit_changes(graph, read_config(graph, config)[0], options, None, BLOCKING, [change]))
    return graph.get_state(THREAD)


def grading():
    return (
        graph_of("grade", "accept", "reject").add_edge(START, "grade").add_conditional_edges("grade", verdict)
    )


def test_the_route_follows_the_new_value_and_a_list_is_replaced():
    graph = ran(grading(), {"score": 90, "log": ["a"]})
    assert revised(graph, at(graph, 1), {"score": 10, "log": ["b"]}).next == ("reject",)
    assert graph.invoke(None, THREAD) == {"score": 10, "log": ["b", "reject"]}


def test_a_revision_of_a_revision_keeps_the_first():
    graph = ran(grading(), {"score": 90})
    first = revised(graph, at(graph, 1), {"score": 10})
    assert revised(graph, first.config, {"note": "again"}).next == ("reject",)


def test_the_router_after_the_input_decides_again():
    graph = ran(graph_of("accept", "reject").add_conditional_edges(START, verdict), {"score": 90})
    assert revised(graph, at(graph, 0), {"score": 10}).next == ("reject",)


def test_a_router_has_the_context():
    @dataclass
    class Context:
        bar: int

    def above_the_bar(state, runtime):
        return "accept" if state["score"] > runtime.context.bar else END

    builder = graph_of("accept", context_schema=Context).add_conditional_edges(START, above_the_bar)
    graph = ran(builder, {"score": 1}, context={"bar": 5})
    assert revised(graph, at(graph, 0), {"score": 6}, context={"bar": 5}).next == ("accept",)


def test_a_command_beside_a_router_keeps_its_target():
    builder = grading().add_node("audit", lambda state: None).add_edge(START, "jump")
    graph = ran(builder.add_node("jump", lambda state: Command(goto="audit")), {"score": 90})
    assert revised(graph, at(graph, 1), {"score": 10}).next == ("audit", "reject")


def test_a_node_with_a_router_keeps_the_targets_that_it_chose_itself():
    builder = graph_of("accept", "reject", "audit").add_node("work", lambda item: {"log": [item]})
    builder.add_node("grade", lambda state: Command(goto=["audit", Send("work", 7)])).add_edge(START, "grade")
    graph = ran(builder.add_conditional_edges("grade", verdict), {"score": 90})
    revised(graph, at(graph, 1), {"score": 10})
    assert graph.invoke(None, THREAD)["log"] == ["audit", "reject", 7]


def test_a_router_still_sees_none_of_its_siblings_writes():
    builder = graph_of("a", "b", "alone", "together").add_edge(START, "a").add_edge(START, "b")
    builder.add_conditional_edges("a", lambda state: "together" if "b" in state["log"] else "alone")
    graph = ran(builder, {"log": []})
    assert revised(graph, at(graph, 1), {"note": "unread"}).next == ("alone",)


def test_sends_are_made_from_the_new_list():
    builder = graph_of().add_node("work", lambda item: {"log": [item]})
    builder.add_conditional_edges(START, lambda state: [Send("work", item) for item in state["items"]])
    graph = ran(builder, {"items": [1, 2]})
    revised(graph, at(graph, 0), {"items": [7, 8, 9]})
    assert graph.invoke(None, THREAD)["log"] == [7, 8, 9]


def test_a_join_and_a_deferred_node_still_wait():
    builder = (
        grading().add_node("join", lambda state: {"log": ["join"]}).add_edge(["grade", "reject"], "join")
    )
    builder.add_node("last", lambda state: {"log": ["last"]}, defer=True).add_edge(START, "last")
    graph = ran(builder, {"score": 90})
    revised(graph, at(graph, 1), {"score": 10})
    assert graph.invoke(None, THREAD)["log"] == ["grade", "reject", "join", "last"]


def test_the_caller_may_say_what_runs_next():
    graph = ran(grading(), {"score": 90})
    assert revised(graph, at(graph, 1), {}, goto=["reject"]).next == ("reject",)


def test_a_revision_that_fails_leaves_the_thread_as_it_was():
    graph = ran(grading(), {"score": 90})
    head = graph.get_state(THREAD)
    with pytest.raises(TypeError):
        revised(graph, at(graph, 1), {"score": "ten"})
    with pytest.raises(InvalidUpdateError, match="before the input"):
        revised(graph, at(graph, -1), {"score": 10})
    assert graph.get_state(THREAD) == head
