"""A history that travels outside its field is not stored again on every turn, and still reads back whole."""

import hashlib
import operator
from typing import Annotated, Any

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage

from plait import START, Command, MessagesState, Overwrite, Send, StateGraph, entrypoint, interrupt, task
from plait.checkpoint import InMemorySaver
from plait.checkpoint.inspection import ThreadView
from plait.reducers import REMOVE_ALL_MESSAGES, merge_dicts
from tests.checkpoint.graphs import chain, on

TURNS = 25


class Metered(InMemorySaver):
    """Counts every byte that is written, including progress that is deleted a moment later."""

    written = 0

    def write(self, thread, batch, *, durable):
        self.written += sum(len(row.body) for row in (*batch.records, *batch.progress.values()))
        super().write(thread, batch, durable=durable)


class Chat(MessagesState, total=False):
    draft: Annotated[str, operator.add]
    files: Annotated[dict, merge_dicts]
    scratch: Any


class Private(MessagesState, total=False):
    history: list


def text(number):
    return hashlib.shake_128(str(number).encode()).hexdigest(300)


def reply(state):
    return AIMessage("noted", id=f"reply {len(state['messages'])}")


def longer(state):
    return [*state["messages"], reply(state)]


def nothing(state):
    return None


def approves(state):
    interrupt("ok?")


def one_node(node):
    return lambda saver: chain(saver, Chat, a=node)


def handing_off(command):
    def build(saver):
        builder = StateGraph(Chat).add_node("a", chain(state=Chat, leave=command), destinations=["b"])
        return builder.add_node("b", nothing).add_edge(START, "a").compile(saver)

    return build


def sending(argument, to=nothing):
    def build(saver):
        builder = StateGraph(Chat).add_node("a", to)
        builder.add_node("first", lambda state: {"draft": state["messages"][-1].text + "\n"}).add_edge(
            START, "first"
        )
        return builder.add_conditional_edges("first", lambda state: [Send("a", argument(state))] * 2).compile(
            saver
        )

    return build


def side_by_side(saver):
    builder = StateGraph(Chat).add_node("a", lambda state: {"messages": longer(state)}).add_node("b", nothing)
    return builder.add_edge(START, "a").add_edge(START, "b").compile(saver)


@task
def extended(messages):
    return [*messages, AIMessage("noted", id=f"reply {len(messages)}")]


def functional(saver):
    @entrypoint(checkpointer=saver)
    def chat(given, *, previous):
        return {
            "messages": extended([*(previous or {"messages": []})["messages"], *given["messages"]]).result()
        }

    return chat


def without_replies(state):
    return [message for message in state["messages"] if message.type != "ai"]


SHAPES = {
    "handoff": handing_off(lambda s: Command(graph=Command.PARENT, goto="b", update={"messages": longer(s)})),
    "handoff by Send": handing_off(
        lambda s: Command(graph=Command.PARENT, goto=[Send("b", {"messages": longer(s)})])
    ),
    "Send of the history and a task": sending(lambda s: {"messages": longer(s)}),
    "Send under another key": sending(lambda s: {"job": ("summarise", tuple(s["messages"]))}),
    "Send to a subgraph": sending(lambda s: {"messages": longer(s)}, chain(state=Chat, a=nothing)),
    "Send of a text in a prompt": sending(lambda s: f"Shorten this: {s['draft'].strip()} Thank you."),
    "remove all and rewrite": one_node(
        lambda s: {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *longer(s)]}
    ),
    "remove each and rewrite": one_node(
        lambda s: {"messages": [*(RemoveMessage(old.id) for old in s["messages"]), *longer(s)]}
    ),
    "filtered history": one_node(lambda s: {"messages": [*without_replies(s), reply(s)]}),
    "copies of the messages": one_node(
        lambda s: {"messages": [old.model_copy() for old in longer(s)][::-1][::-1]}
    ),
    "overwrite": one_node(lambda s: {"messages": Overwrite(longer(s))}),
    "whole dict merged": one_node(
        lambda s: {"files": {text(n)[:40]: n for n in range(9, 20 * len(s["messages"]))}}
    ),
    "parallel tasks": side_by_side,
    "subtask result": one_node(lambda s: {"messages": extended(s["messages"]).result()[-1:]}),
    "subgraph result": lambda saver: chain(
        saver, Chat, a=chain(state=Chat, b=lambda s: {"messages": longer(s)})
    ),
    "subgraph with other names": one_node(
        lambda s: {"scratch": len(chain(state=Private, a=nothing).invoke({"history": s["messages"]}))}
    ),
    "subgraph that sees little of the state": lambda saver: chain(
        saver,
        Chat,
        a=lambda s: {"draft": s["messages"][-1].text * 5},
        b=chain(state=MessagesState, c=nothing, d=approves),
    ),
    "question": one_node(lambda s: {"scratch": interrupt({"approve": s["messages"]})}),
    "field that is cleared": lambda saver: chain(
        saver, Chat, fill=lambda s: {"scratch": longer(s)}, clear=lambda s: {"scratch": []}
    ),
    "archive of histories": one_node(lambda s: {"scratch": [*s.get("scratch", []), s["messages"]]}),
    "entrypoint": functional,
}


def take_turn(graph, turn, **options):
    result = graph.invoke({"messages": [HumanMessage(text(turn), id=f"user {turn}")]}, on("t"), **options)
    if "__interrupt__" in result:
        result = graph.invoke(Command(resume="yes"), on("t"), **options)
    return result


@pytest.mark.parametrize("shape", SHAPES)
def test_a_late_turn_writes_no_more_than_an_early_one(shape):
    saver, totals = Metered(), []
    graph = SHAPES[shape](saver)
    for turn in range(3 * TURNS):
        take_turn(graph, turn)
        totals.append(saver.written)
    early, late = totals[TURNS - 1] - totals[9], totals[-1] - totals[9 - TURNS]
    assert late < 1.1 * early, (early, late)  # stored in full, the late turns would take four times as much


def everything_readable(saver, graph):
    def of(snapshot):
        tasks = [
            (task.name, task.result, [asked.value for asked in task.interrupts]) for task in snapshot.tasks
        ]
        return snapshot.values, snapshot.next, tasks

    saver.recent.forget("t")
    steps = ThreadView(saver, "t").steps()
    return [of(snapshot) for snapshot in graph.get_state_history(on("t"))], [step.nodes for step in steps]


@pytest.mark.parametrize("shape", SHAPES)
def test_references_change_nothing_that_is_read(shape, monkeypatch):
    def run():
        saver = Metered()
        saver.recent.MAX_STATES = 0
        graph = SHAPES[shape](saver)
        results = [take_turn(graph, turn) for turn in range(8)]
        history = everything_readable(saver, graph)
        saver.prune(["t"])
        return results, history, take_turn(graph, 8)

    with_references = run()
    monkeypatch.setattr("plait.checkpoint.references.WORTH_A_SEARCH", float("inf"))
    assert with_references == run()


@pytest.mark.parametrize("prune", [False, True])
@pytest.mark.parametrize("durability", ["async", "exit"])
def test_a_paused_step_gets_its_sends_and_results_back_whole(saver, durability, prune):
    seen = []

    def review(given):
        if given["asks"]:
            interrupt(given["messages"])
        seen.append(len(given["messages"]))
        return {"messages": longer(given)}

    builder = StateGraph(Chat).add_node(review)
    builder.add_conditional_edges(
        START, lambda s: [Send("review", {"messages": longer(s), "asks": asks}) for asks in (False, True)]
    )
    graph = builder.compile(saver)
    history = [HumanMessage(text(turn), id=str(turn)) for turn in range(20)]
    graph.invoke({"messages": history}, on("t"), durability=durability)
    if prune:
        saver.prune(["t"])
    assert graph.get_state(on("t")).interrupts[0].value[:-1] == history
    assert graph.invoke(Command(resume="yes"), on("t"))["messages"][:-2] == history
    assert seen == [21, 21]
