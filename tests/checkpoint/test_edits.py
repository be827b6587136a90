"""What a step edits in place is in the run's result, so it is in the thread too."""

from dataclasses import dataclass
from typing import TypedDict

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage
from pydantic import BaseModel

from plait import Command, MessagesState, create_agent, interrupt
from plait.checkpoint import InMemorySaver, edits
from plait.errors import PlaitWarning
from plait.middleware import after_model
from plait.testing import ScriptedModel, tool_call
from tests.checkpoint.graphs import chain, on

T = on("t")
MANY = 20_000


class Holder(TypedDict):
    data: object


@dataclass
class Cart:
    items: list


# A value, and an edit that is found straight after its step.
FOUND_AT_ONCE = {
    "append": (lambda: [1], lambda data: data.append(2)),
    "empty list": (list, lambda data: data.append(2)),
    "item": (lambda: [{"n": 1}], lambda data: data[0].update(n=True)),
    "key": (lambda: {"a": {"n": 1}}, lambda data: data["a"].update(n=2)),
    "set": (lambda: {1}, lambda data: data.add(2)),
    "in a tuple": (lambda: ([1],), lambda data: data[0].append(2)),
    "data class": (lambda: Cart([1]), lambda data: data.items.append(2)),
    "last model": (lambda: [Document("a"), Document("b")], lambda data: data[-1].metadata.update(n=1)),
    "first of few models": (lambda: [Document(c) for c in "abc"], lambda data: data[0].metadata.update(n=1)),
    "append to a large list": (lambda: list(range(MANY)), lambda data: data.append(0)),
    "new key of a large dict": (lambda: dict.fromkeys(map(str, range(MANY))), lambda data: data.update(a=1)),
}
FOUND_AT_THE_END = {
    "inside a large list": (lambda: list(range(MANY)), lambda data: data.reverse()),
    "inside a large dict": (lambda: {"rows": list(range(MANY))}, lambda data: data["rows"].pop()),
    "first of many models": (
        lambda: [Document("a") for _ in range(300)],
        lambda data: data[0].metadata.update(n=1),
    ),
}


def editing(edit):
    def node(state):
        edit(state["data"])

    return node


def stored(graph):
    graph.checkpointer.recent.forget("t")
    return graph.get_state(T).values


@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("given", ["in this run", "in an earlier one", "in another process"])
@pytest.mark.parametrize("kind", FOUND_AT_ONCE | FOUND_AT_THE_END)
def test_the_thread_has_what_the_result_has(kind, given, durability):
    make, edit = (FOUND_AT_ONCE | FOUND_AT_THE_END)[kind]
    saver, first_input, expected = InMemorySaver(), {"data": make()}, make()
    edit(expected)
    if given != "in this run":
        chain(saver, Holder, a=lambda _: None).invoke(first_input, T)
        first_input = {}
    if given == "in another process":
        saver.recent.forget("t")
    graph = chain(saver, Holder, a=editing(edit), b=lambda _: None)
    result = graph.invoke(first_input, T, durability=durability)
    assert repr(result) == repr(stored(graph)) == repr({"data": expected})


@pytest.mark.parametrize("kind", FOUND_AT_ONCE)
def test_it_outlasts_a_pause(kind):
    make, edit = FOUND_AT_ONCE[kind]
    graph = chain(InMemorySaver(), Holder, a=editing(edit), b=lambda _: interrupt("Go on?") and None)
    graph.invoke({"data": make()}, T)
    edit(expected := make())
    assert repr(graph.invoke(Command(resume="yes"), T)) == repr({"data": expected})


@pytest.mark.parametrize("breakpoint", [{"interrupt_after": ["a"]}, {"interrupt_before": ["b"]}])
@pytest.mark.parametrize("kind", FOUND_AT_THE_END)
def test_any_edit_outlasts_a_breakpoint(kind, breakpoint):
    make, edit = FOUND_AT_THE_END[kind]
    graph = chain(InMemorySaver(), Holder, a=editing(edit), b=lambda _: None)
    graph.invoke({"data": make()}, T, **breakpoint)
    edit(expected := make())
    assert repr(stored(graph)) == repr({"data": expected})


def test_an_older_message_stays_redacted_across_a_pause():
    def redact(state):
        state["messages"][0].content = "[card]"

    graph = chain(InMemorySaver(), MessagesState, a=redact, b=lambda _: interrupt("Go on?") and None)
    graph.invoke({"messages": ["4111", *["more"] * 150]}, T)
    assert stored(graph)["messages"][0].text == "[card]"


def test_the_edit_of_a_node_that_pauses_is_made_once():
    def ask(state):
        state["data"].append("asked")
        interrupt("Go on?")

    graph = chain(InMemorySaver(), Holder, a=ask)
    graph.invoke({"data": []}, T)
    assert graph.invoke(Command(resume="yes"), T) == stored(graph) == {"data": ["asked"]}


def test_a_message_that_is_appended_in_place_is_kept():
    graph = chain(
        InMemorySaver(), MessagesState, a=lambda state: state["messages"].append(AIMessage("Hello."))
    )
    for _ in range(2):
        graph.invoke({"messages": [HumanMessage("Hi")]}, T)
    assert [message.text for message in stored(graph)["messages"]] == ["Hi", "Hello."] * 2


def test_a_call_that_a_hook_caps_in_place_stays_capped_across_an_approval():
    paid = []

    def pay(amount: int) -> str:
        """Pay."""
        paid.append(amount)
        return "Paid."

    @after_model
    def cap(state, runtime):
        for call in state["messages"][-1].tool_calls:
            call["args"]["amount"] = min(call["args"]["amount"], 100)

    @after_model
    def approve(state, runtime):
        if state["messages"][-1].tool_calls:
            interrupt("Pay?")

    model = ScriptedModel([tool_call("pay", amount=5000), "Done."])
    agent = create_agent(model, [pay], middleware=[approve, cap], checkpointer=InMemorySaver())
    agent.invoke({"messages": ["past"] * 200}, T)
    agent.invoke(Command(resume="yes"), T)
    assert paid == [100]


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_a_client_that_an_object_opens_for_itself_costs_neither_the_run_nor_other_edits(durability):
    class Session(BaseModel):
        _client: object = None

    class State(TypedDict):
        session: Session
        data: list

    def connect(state):
        state["session"]._client = object()
        state["data"].append(1)

    graph = chain(InMemorySaver(), State, a=connect, b=lambda _: None)
    chain(graph.checkpointer, State, a=lambda _: None).invoke({"session": Session(), "data": []}, T)
    with pytest.warns(PlaitWarning, match="'session' was edited in place.* holds a builtins.object"):
        graph.invoke({}, T, durability=durability)
    assert stored(graph) == {"session": Session(), "data": [1]}


def test_a_large_field_is_looked_at_twice_however_many_steps_there_are(monkeypatch):
    looks, fingerprint = [], edits._fingerprint
    monkeypatch.setattr(edits, "_fingerprint", lambda value: looks.append(1) or fingerprint(value))
    graph = chain(InMemorySaver(), Holder, **{f"n{number}": lambda _: None for number in range(10)})
    graph.invoke({"data": {"rows": list(range(MANY))}}, T)
    assert len(looks) == 2


def test_a_field_that_waits_for_the_runs_end_to_be_stored_is_not_looked_at(monkeypatch):
    looks = []
    monkeypatch.setattr(edits, "_fingerprint", looks.append)
    graph = chain(InMemorySaver(), Holder, a=editing(lambda data: data.update(n=1)), b=lambda _: None)
    graph.invoke({"data": {}}, T, durability="exit")
    assert not looks and stored(graph) == {"data": {"n": 1}}
