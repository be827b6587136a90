"""Joins and deferred nodes that are waiting while the thread is edited, or while the graph changes."""

import pytest

from plait import END, START, Command, StateGraph, interrupt
from plait.checkpoint import InMemorySaver
from plait.errors import InvalidGraphError
from tests.graph.harness import THREAD, Log, logs


def asks(state):
    return {"log": [interrupt("?")]}


def shop(how, **options):
    builder = StateGraph(Log).add_node("send", logs("send"), defer=how != "join")
    for name in ("price", "draft", "polish"):
        builder.add_node(name, logs(name))
    builder.add_edge(START, "draft").add_edge("draft", "polish").add_edge(START, "price")
    builder.add_edge("price" if how == "defer" else ["price", "polish"], "send")
    return builder.compile(checkpointer=InMemorySaver(), **options)


@pytest.mark.parametrize("as_node", [None, "price", "polish"])
@pytest.mark.parametrize("how", ["join", "defer", "deferred join"])
def test_an_edit_keeps_what_was_due_and_leaves_nothing_for_the_next_turn(run, how, as_node):
    graph = shop(how, interrupt_before=["send"])
    run(graph, {}, THREAD)
    for _ in range(2):
        run.method(graph, "update_state", THREAD, {"log": ["edit"]}, as_node)
        assert graph.get_state(THREAD).next == ("send",)
    assert run(graph, None, THREAD)["log"] == ["draft", "price", "polish", "edit", "edit", "send"]
    assert run(graph, {}, THREAD)["log"][6:] == ["draft", "price", "polish"]


@pytest.mark.parametrize("how", ["join", "defer"])
def test_an_edit_as_the_due_node_completes_it(how):
    graph = shop(how, interrupt_before=["send"])
    graph.invoke({}, THREAD)
    graph.update_state(THREAD, {"log": ["by hand"]}, "send")
    assert graph.get_state(THREAD).next == ()


def test_an_edit_keeps_the_arrival_of_a_task_that_finished_beside_the_pause():
    builder = (
        StateGraph(Log).add_node("pay", logs("pay")).add_node("ask", asks).add_node("ship", logs("ship"))
    )
    builder.add_node("redo", logs("redo")).add_edge("redo", "ask").add_edge("ship", "redo")
    graph = builder.add_edge(START, "pay").add_edge(START, "ask").add_edge(["pay", "ask"], "ship")
    graph = graph.compile(checkpointer=InMemorySaver(), interrupt_after=["ship"])
    graph.invoke({}, THREAD)
    graph.update_state(THREAD, {"log": ["edit"]}, "redo")
    assert graph.invoke(Command(resume="ok"), THREAD)["log"] == ["pay", "edit", "ok", "ship"]


def version(saver, sources, *, beside=False, deferred="audit"):
    """The source that is not `ask` finishes a step before `ask` pauses, or `beside` it."""
    builder = StateGraph(Log).add_node("ask", asks).add_node("ship", logs("ship"))
    builder.add_node("prepare", logs()).add_edge(START, "prepare").add_edge("prepare", "ask")
    builder.add_node(deferred, logs("audit"), defer=True).add_edge("prepare", deferred)
    for name in sorted(set(sources) - {"ask"}):
        builder.add_node(name, logs("pay")).add_edge("prepare" if beside else START, name)
    return builder.add_edge(sources, "ship").compile(checkpointer=saver)


@pytest.mark.parametrize("beside", [False, True])
def test_a_join_whose_sources_are_listed_in_another_order_is_the_same_join(beside):
    saver = InMemorySaver()
    version(saver, ["pay", "ask"], beside=beside).invoke({}, THREAD)
    result = version(saver, ["ask", "pay"], beside=beside).invoke(Command(resume="ok"), THREAD)
    assert sorted(result["log"][:2]) == ["ok", "pay"] and result["log"][2:] == ["ship", "audit"]


def test_a_join_that_has_lost_a_source_waits_for_the_rest():
    saver = InMemorySaver()
    version(saver, ["pay", "tax", "ask"]).invoke({}, THREAD)
    assert version(saver, ["ask", "pay"]).invoke(Command(resume="ok"), THREAD)["log"][-2:] == [
        "ship",
        "audit",
    ]


@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize(
    ("change", "culprit"),
    [
        ({"sources": ["charge", "ask"]}, "'pay'"),
        ({"sources": ["pay", "tax", "ask"]}, "before it runs 'ship'"),
        ({"sources": ["pay", "ask"], "deferred": "review"}, "'audit'"),
    ],
)
def test_a_run_that_could_be_stranded_is_refused_and_loses_nothing(beside, change, culprit):
    saver = InMemorySaver()
    old, new = version(saver, ["pay", "ask"], beside=beside), version(saver, **change, beside=beside)
    old.invoke({}, THREAD)
    with pytest.raises(InvalidGraphError, match=culprit):
        new.invoke(Command(resume="ok"), THREAD)
    assert old.invoke(Command(resume="ok"), THREAD)["log"][-2:] == ["ship", "audit"]


def test_the_ways_out_that_the_refusal_names():
    saver = InMemorySaver()
    old, new = version(saver, ["pay", "ask"]), version(saver, ["charge", "ask"])
    old.invoke({}, THREAD)
    new.update_state(THREAD, None, END)
    assert new.invoke(Command(goto="ship"), THREAD)["log"] == ["pay", "ship"]
    old.invoke({}, THREAD)
    new.invoke({}, THREAD)
    assert new.invoke(Command(resume="ok"), THREAD)["log"][-3:] == ["ok", "ship", "audit"]
