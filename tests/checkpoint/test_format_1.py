"""`format-1.sqlite` was written by `write_threads`, once. Every release must read it: never write it again."""

import shutil
from pathlib import Path
from typing import Any

import pytest
from langchain_core.messages import AIMessage

from plait import START, Command, MessagesState, Send, StateGraph, interrupt
from plait.checkpoint import SqliteSaver
from plait.checkpoint.inspection import ThreadView, summaries
from plait.checkpoint.sql import SCHEMA
from tests.checkpoint.graphs import State, asks, chain, counting, on, says
from tests.codec.samples import assorted, exactly

TEXT = "long enough to be worth a patch. " * 3
EDITS = [
    {"a": TEXT, "b": [TEXT, TEXT * 2, 1], "c": 0},
    {"a": TEXT + "!", "b": [TEXT, TEXT * 2, 1, 2]},
    {"a": "¡" + TEXT + "!", "b": [0, TEXT, TEXT * 2 + "?", 2]},
    {"b": [0, TEXT, TEXT * 2 + "?", 2], "a": "¡" + TEXT + "!"},
]


class Chat(MessagesState):
    data: Any


def chatting(saver):
    return chain(saver, Chat, reply=lambda s: {"messages": AIMessage("hello", id=f"ai {len(s['messages'])}")})


def asks_twice(state):
    return {"log": [interrupt("first?"), interrupt("second?")]}


def reviewing(saver, ran):
    builder = StateGraph(State).add_node("memory", counting()).add_node("quick", says("quick"))
    builder.add_node("review", chain(note=lambda s: ran.append("note") or {"log": ["note"]}, ask=asks_twice))
    builder.add_node("sent", lambda word: ran.append("sent") or {"log": [word]})
    builder.add_node("joined", says("joined")).add_node("late", says("late"), defer=True)
    builder.add_edge(START, "memory").add_edge(START, "quick").add_edge("quick", "late")
    builder.add_conditional_edges("memory", lambda _: ["review", Send("sent", "word")])
    return builder.add_edge(["quick", "review"], "joined").compile(checkpointer=saver)


def forking(saver):
    return chain(saver, a=says("a"), b=asks)


def write_threads(saver):
    for turn, data in enumerate([*EDITS, assorted()]):
        message = {"role": "user", "content": "hi", "id": f"user {turn}"}
        chatting(saver).invoke({"messages": [message], "data": data}, on("chat", user="ada"))
    for given in {}, Command(resume="one"):
        reviewing(saver, []).invoke(given, on("paused"))
    graph = forking(saver)
    graph.invoke({}, on("forked"))
    before = graph.get_state(on("forked")).config
    for answer in "first", "second":
        graph.invoke(Command(resume=answer), before)


@pytest.fixture
def stored(tmp_path):
    with SqliteSaver(shutil.copy(Path(__file__).with_name("format-1.sqlite"), tmp_path)) as saver:
        yield saver


def test_values_and_patches(stored):
    graph = chatting(stored)
    ends = [state for state in graph.get_state_history(on("chat"), filter={"user": "ada"}) if not state.next]
    assert exactly([state.values["data"] for state in reversed(ends)]) == exactly([*EDITS, assorted()])
    messages = graph.invoke({"messages": "more"}, on("chat"))["messages"]
    assert [(m.type, m.content) for m in messages[:-2]] == [("human", "hi"), ("ai", "hello")] * 5
    assert messages[-1].id == "ai 11"


def test_a_paused_subgraph_resumes(stored):
    ran = []
    graph = reviewing(stored, ran)
    (question,) = graph.get_state(on("paused")).interrupts
    assert question.value == "second?"
    log = graph.invoke(Command(resume={question.id: "two"}), on("paused"))["log"]
    assert (log, ran) == (["visit 1", "quick", "note", "one", "two", "word", "joined", "late"], [])
    assert "visit 2" in graph.invoke({}, on("paused"))["log"]


def test_both_branches_of_a_fork(stored):
    ends = [
        state.values["log"] for state in forking(stored).get_state_history(on("forked")) if not state.next
    ]
    assert ends == [["a", "second"], ["a", "first"]]


def test_only_a_write_makes_it_format_2(stored):
    chatting(stored).get_state(on("chat"))
    assert stored.database.stored_version(SCHEMA) == 1
    chatting(stored).invoke({"messages": "more"}, on("chat"))
    assert stored.database.stored_version(SCHEMA) == 2


def test_inspection(stored):
    statuses = [(one.thread_id, one.status) for one in summaries(stored)]
    assert statuses == [("forked", "finished"), ("paused", "paused"), ("chat", "finished")]
    assert [step.source for step in ThreadView(stored, "forked").steps()][-2:] == ["fork", "loop"]
