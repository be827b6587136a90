"""`format-2.sqlite` was written by `write_threads`, once. Every release must read it: never write it again."""

import dataclasses
import operator
import shutil
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import numpy
import pandas
import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from pydantic import BaseModel

from plait import START, Command, MessagesState, Send, StateGraph, interrupt
from plait.checkpoint import SqliteSaver
from plait.checkpoint.inspection import ThreadView, summaries
from plait.checkpoint.log import Log
from tests.checkpoint.graphs import State, asks, chain, on, rows, says

T = TypeVar("T")
HISTORY = [HumanMessage(f"{n:03} " * 30, id=f"user {n}") for n in range(48)]
REPLY = AIMessage("noted", id="reply")
DRAFT = "".join(f"Line {n}.\n" for n in range(400))


class Page(BaseModel, Generic[T]):
    items: list[T]


class Chat(MessagesState, total=False):
    draft: Annotated[str, operator.add]
    copy: Any


def local_class():
    @dataclasses.dataclass
    class Point:
        x: int

    return Point


POINT = local_class()
ROWS = numpy.array([("rope", [4])], [("item", "U4"), ("units", "O")])


def table():
    columns = {
        "item": pandas.array(["rope", None], "string[python]"),
        "units": pandas.array([4, None], "Int64"),
        "size": pandas.Categorical([2, 1], ordered=True),
        "price": [1.5, 2.0],
    }
    frame = pandas.DataFrame(columns, pandas.date_range("2025-03-30", periods=2, tz="Europe/Paris", unit="s"))
    return frame.set_axis(frame.columns.astype(object), axis=1)


UPDATES = {
    "rewrite": {"messages": [*(RemoveMessage(old.id) for old in HISTORY), *HISTORY, REPLY]},
    "filter": {"messages": HISTORY[::2]},
    "write": {"draft": DRAFT},
    "borrow": {"copy": {"all": HISTORY, "prompt": f"Shorten: {DRAFT.strip()}!"}},
}


def copying(saver):
    return chain(saver, Chat, **{name: lambda _, update=update: update for name, update in UPDATES.items()})


def delegating(saver):
    """It pauses with a Send that adds to what it took, a finished sibling, and a question that quotes."""
    worker = chain(ask=lambda state: {"log": [interrupt(state["log"])]})
    builder = (
        StateGraph(State).add_node("worker", worker).add_node("echo", lambda state: {"data": state["log"]})
    )
    builder.add_conditional_edges(
        START, lambda state: ["echo", Send("worker", {"log": [*state["log"], "task"]})]
    )
    return builder.compile(checkpointer=saver)


def joining(saver):
    builder = StateGraph(State).add_node("a", says("a")).add_node("b", says("b")).add_node("joined", asks)
    builder.add_edge(START, "a").add_edge(START, "b").add_edge(["a", "b"], "joined")
    return builder.compile(checkpointer=saver)


def write_threads(saver):
    copying(saver).invoke({"messages": HISTORY}, on("copies"))
    delegating(saver).invoke({"log": DRAFT.splitlines()}, on("delegated"))
    joining(saver).invoke({}, on("joined"))
    values = [Page[Page[int | None]](items=[{"items": [1]}]), POINT(1), ROWS, table(), table().index[1]]
    chain(saver, a=says("a")).invoke({"data": values}, on("values"))


@pytest.fixture
def stored(tmp_path):
    with SqliteSaver(shutil.copy(Path(__file__).with_name("format-2.sqlite"), tmp_path)) as saver:
        yield saver


def test_references(stored):
    newest, *earlier = copying(stored).get_state_history(on("copies"))
    assert newest.values == {"messages": [*HISTORY, REPLY], "draft": DRAFT, **UPDATES["borrow"]}
    assert {state.tasks[0].name: state.tasks[0].result for state in earlier[:4]} == UPDATES
    assert sum(row.body.count(b"\xa1$\xa3ref") for row in rows(stored, "copies")) == 4
    assert [step.changes[0].path for step in ThreadView(stored, "copies").steps(1)] == [("copy",)]


def test_a_send_keeps_its_additions(stored):
    graph, lines = delegating(stored), DRAFT.splitlines()
    assert graph.get_state(on("delegated")).interrupts[0].value == [*lines, "task"]
    assert graph.invoke(Command(resume="yes"), on("delegated")) == {
        "log": [*lines, "task", "yes"],
        "data": lines,
    }


def test_a_complete_join_is_kept_until_its_target_has_run(stored):
    assert Log(stored, "joined").head("").joins == {"a:b|joined": ["a", "b"]}
    graph = joining(stored)
    graph.update_state(on("joined"), {"log": ["edited"]}, as_node="a")
    graph.invoke(None, on("joined"))
    assert graph.invoke(Command(resume="yes"), on("joined")) == {"log": ["a", "b", "edited", "yes"]}


def test_values(stored):
    page, point, array, frame, moment = stored.get(on("values"))["channel_values"]["data"]
    assert (type(page), page.items[0].items, point) == (Page[Page[int | None]], [1], POINT(1))
    assert (array.dtype, array.tolist(), moment) == (ROWS.dtype, ROWS.tolist(), table().index[1])
    pandas.testing.assert_frame_equal(frame, table())


def test_inspection(stored):
    statuses = {one.thread_id: one.status for one in summaries(stored)}
    assert statuses == {"copies": "finished", "delegated": "paused", "joined": "paused", "values": "finished"}
