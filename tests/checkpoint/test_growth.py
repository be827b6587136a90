"""Stored bytes grow with what was added, not with the length of the thread."""

import operator
from collections import deque
from typing import Annotated, Any, TypedDict

import numpy
import pytest
from langchain_core.messages import AIMessage, RemoveMessage

from plait import START, Command, MessagesState, Send, StateGraph
from plait.checkpoint import InMemorySaver
from plait.checkpoint.log import Log
from plait.reducers import add_messages, merge_dicts
from tests.checkpoint.graphs import State, asks, chain, on, rows
from tests.codec.samples import Box, Order, exactly

TURNS = 30


def in_place(items, new):
    items.append(new)
    return items


def trimming(history, new):
    return [*(RemoveMessage(old.id) for old in history[:-40]), AIMessage(new, id=new[:8])]


# The reducer, the first value, and what a node returns given the value and some new text.
FIELDS = {
    "appended list": (operator.add, [], lambda _, new: [new]),
    "messages": (add_messages, [], lambda _, new: AIMessage(new)),
    "messages returned whole": (add_messages, [], lambda old, new: [*old, AIMessage(new)]),
    "trimmed messages": (add_messages, [], trimming),
    "merged dict": (merge_dicts, {}, lambda _, new: {new[:8]: new}),
    "merged set": (operator.or_, set(), lambda _, new: {new}),
    "whole list": (None, [], lambda old, new: [*old, new]),
    "list edited in place": (None, [], in_place),
    "prepended list": (None, [], lambda old, new: [new, *old]),
    "sorted list": (None, [], lambda old, new: sorted([*old, new[::-1]])),
    "text": (None, "", lambda old, new: old + new),
    "text with a footer": (None, "end", lambda old, new: old[:-3] + new + "end"),
    "text that loses its start": (None, "", lambda old, new: old[100:] + new),
    "text between two counts": (
        None,
        "0  0",
        lambda old, new: f"{len(old)} {old.split(' ')[1]}{new} {len(old)}",
    ),
    "bytes": (None, b"", lambda old, new: new.encode() + old),
    "nested dict": (None, {"a": {"b": []}}, lambda old, new: {"a": {"b": [*old["a"]["b"], new]}}),
    "newest key first": (None, {}, lambda old, new: {new[:8]: new, **old}),
    "integer keys": (None, {}, lambda old, new: {**old, len(old): new}),
    "tuple": (None, (), lambda old, new: (*old, new)),
    "counted tuple": (None, (0, ""), lambda old, new: (old[0] + 1, old[1] + new)),
    "deque": (None, deque(), in_place),
    "data class": (None, Box([]), lambda old, new: Box([*old.content, new])),
    "model": (None, Order(item=[]), lambda old, new: Order(item=[*old.item, new], count=old.count + 1)),
    "array": (None, numpy.zeros(0), lambda old, new: numpy.append(old, range(len(old), len(old) + 50))),
}


def text(turn):
    return f"{turn:08}" * 50


def check_linear(saver, take_turn):
    sizes = []
    for turn in range(3 * TURNS):
        take_turn(turn)
        if (turn + 1) % TURNS == 0:
            sizes.append(sum(len(row.body) for row in rows(saver, "t")))
    # Three times as many turns, and snapshots may add half. The square would be nine times.
    assert sizes[-1] < 4.5 * sizes[0], sizes


@pytest.mark.parametrize("kind", FIELDS)
def test_every_kind_of_field(kind):
    (reducer, first, grow), saver = FIELDS[kind], InMemorySaver()
    state = TypedDict("state", {"f": Annotated[type(first), reducer] if reducer else Any, "new": str})  # noqa: UP013
    graph, results = chain(saver, state, a=lambda s: {"f": grow(s["f"], s["new"])}), []
    graph.update_state(on("t"), {"f": first}, as_node="a")
    check_linear(saver, lambda turn: results.append(graph.invoke({"new": text(turn)}, on("t"))))
    saver.recent.forget("t")
    assert exactly(graph.get_state(on("t")).values) == exactly(results[-1])


def writes(state):
    return {"log": [text(len(state["log"]))]}


def replies(state):
    return {"messages": AIMessage(text(0))}


def sending(saver):
    builder = StateGraph(State).add_node("a", writes)
    return builder.add_conditional_edges(START, lambda state: [Send("a", state)]).compile(checkpointer=saver)


SHAPES = {
    "subgraph": lambda saver: chain(saver, inner=chain(a=writes)),
    "nested subgraph": lambda saver: chain(saver, inner=chain(deeper=chain(a=writes))),
    "subgraph called in a node": lambda saver: chain(
        saver, outer=lambda state: {"log": chain(a=writes).invoke(state)["log"][-1:]}
    ),
    "subgraph that keeps its state": lambda saver: chain(
        saver, MessagesState, inner=chain(True, MessagesState, a=replies)
    ),
    "subgraph that pauses": lambda saver: chain(saver, inner=chain(a=writes, b=asks)),
    "whole state sent": sending,
}


@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_long_thread_is_not_copied_for_its_callees(shape, durability):
    saver = InMemorySaver()
    graph = SHAPES[shape](saver)

    def take_turn(_):
        if "__interrupt__" in graph.invoke({}, on("t"), durability=durability):
            graph.invoke(Command(resume="yes"), on("t"), durability=durability)

    check_linear(saver, take_turn)


def test_loading_reads_a_bounded_part_of_a_long_thread():
    saver = InMemorySaver()
    graph = chain(saver, a=lambda s: {"data": str(int(s["data"][0]) + 1)[-1] * 400})
    graph.invoke({"data": "0"}, on("t"))
    for _ in range(300):
        graph.invoke({}, on("t"))
    saver.recent.forget("t")
    log = Log(saver, "t")
    state = log.state("", log.head(""))
    assert state.trees["data"] == "1" * 400
    assert state.weight < 30_000 < sum(len(row.body) for row in rows(saver, "t")) / 5
