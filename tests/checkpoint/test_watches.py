"""A turn pays little for the history, and still no edit is missed and none reaches the thread from outside."""

import asyncio
import gc
import random
import weakref
from datetime import UTC, datetime

import pytest
from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool

from plait import MessagesState, create_agent
from plait import middleware as m
from plait.agents import ToolRuntime
from plait.checkpoint import InMemorySaver, SqliteSaver, shadow, watches
from plait.checkpoint.shadow import Shadow
from plait.codec import encode, messages, pack
from plait.testing import ScriptedModel, tool_call
from tests.checkpoint.graphs import chain, on

T = on("t")


class Noted(HumanMessage, validate_assignment=True):
    score: object = 1


def history():
    call = {"name": "f", "args": {"n": 1, "m": 1, "pair": (1, 2), "a": [1, 2], "b": [3], "c": []}, "id": "c"}
    found = Document("text", metadata={"at": datetime(2030, 1, 1, tzinfo=UTC), "raw": b"x"})
    return [
        HumanMessage("hi", id="1"),
        AIMessage("", id="2", tool_calls=[call], response_metadata={"scores": [0.5] * 300}),
        ToolMessage("ok", id="3", tool_call_id="c", artifact=[found]),
        Noted("hm", id="4", mood="calm"),
    ]


def args(items):
    return items[1].tool_calls[0]["args"]


def swapped(items):
    old = items[0].additional_kwargs
    items[0].additional_kwargs = {}
    return old, items[0].additional_kwargs


# What is kept of a list, and an edit by way of that.
EDITS = {
    "text": (lambda items: items[0], lambda kept: setattr(kept, "content", "changed")),
    "fields": (lambda items: vars(items[0]), lambda kept: kept.update(name="ann")),
    "new attribute": (lambda items: items[0].model_extra, lambda kept: kept.update(mood="glad")),
    "empty dict": (lambda items: items[0].additional_kwargs, lambda kept: kept.update(n=1)),
    "shallow copy": (lambda items: items[0].model_copy(), lambda kept: kept.response_metadata.update(n=1)),
    "swapped dict": (swapped, lambda kept: kept[1].update(n=1)),
    "equal value": (args, lambda kept: kept.update(n=True)),
    "equal dict": (
        lambda items: items[1].tool_calls[0],
        lambda kept: kept.update(args={**kept["args"], "n": 1.0}),
    ),
    "equal field": (lambda items: items[3], lambda kept: setattr(kept, "score", True)),
    "renamed key": (args, lambda kept: kept.update(d=kept.pop("c"))),
    "key order": (
        args,
        lambda kept: kept.update({key: kept.pop(key) for key in ["m", "n", *list(kept)[2:]]}),
    ),
    "moved item": (args, lambda kept: kept["b"].append(kept["a"].pop(0))),
    "nested empty list": (lambda items: args(items)["c"], lambda kept: kept.append(1)),
    "nested model": (lambda items: items[2].artifact[0], lambda kept: setattr(kept, "page_content", "new")),
    "its dict": (lambda items: items[2].artifact[0].metadata, lambda kept: kept.update(raw=bytearray(b"x"))),
}


@pytest.mark.parametrize("kind", EDITS)
def test_an_edit_during_a_run_is_stored(kind):
    (keep, edit), held, items = EDITS[kind], Shadow({}), history()
    held.update({"f": items}, ["f"])
    kept = keep(items)
    assert not held.update({"f": items}, ["f"]) and held.imprints()
    edit(kept)
    assert held.update({"f": items}, ["f"])
    assert encode(held.trees["f"]) == encode(pack(items))


@pytest.mark.parametrize("when", ["before the next run", "during it"])
@pytest.mark.parametrize("kind", EDITS)
def test_an_edit_to_an_earlier_result_does_not_reach_the_thread(kind, when):
    keep, edit = EDITS[kind]
    graph = chain(InMemorySaver(), MessagesState, a=lambda _: kept and edit(kept.pop()))
    kept = []
    kept.append(keep(graph.invoke({"messages": history()}, T)["messages"]))
    if when == "before the next run":
        edit(kept.pop())
    for _ in range(3):
        assert encode(pack(graph.invoke({"messages": []}, T)["messages"])) == encode(pack(history()))
    assert not kept


def test_nor_does_one_by_a_weak_reference():
    graph = chain(InMemorySaver(), MessagesState, a=lambda _: None)
    first = weakref.ref(graph.invoke({"messages": history()}, T)["messages"][0])
    assert graph.invoke({"messages": []}, T)["messages"][0] is not first()


def test_no_two_results_share_a_part_whichever_are_kept(monkeypatch):
    monkeypatch.setattr(watches, "LONGEST_STRETCH", 4)
    graph, chance, kept = chain(InMemorySaver(), MessagesState, a=lambda _: None), random.Random(1), []
    for turn in range(60):
        result = graph.invoke({"messages": [HumanMessage(str(turn))]}, T)["messages"]
        assert [(each.text, each.additional_kwargs) for each in result] == [
            (str(n), {}) for n in range(turn + 1)
        ]
        parts = {id(part) for each in result for part in (each, each.additional_kwargs)}
        assert parts.isdisjoint(map(id, kept))
        kept = chance.sample(kept, len(kept) // 2)
        kept += chance.choice([result, result[-1:], [], [chance.choice(result).additional_kwargs]])
        if chance.random() < 0.3:
            chance.choice(result).additional_kwargs["edited"] = True
        del result


@pytest.fixture
def counts(monkeypatch):
    """How many messages are rebuilt, and how many are packed. The collector is off, so a cycle would show."""
    counts, rebuild = {"rebuilt": 0, "packed": 0}, messages.rebuild_all

    def counting_rebuild(trees, unpack):
        counts["rebuilt"] += len(trees)
        return rebuild(trees, unpack)

    def counting_pack(value, what):
        counts["packed"] += len(value)
        return pack(value, what)

    monkeypatch.setattr(messages, "rebuild_all", counting_rebuild)
    monkeypatch.setattr(shadow, "pack", counting_pack)
    gc.disable()
    yield counts
    gc.enable()


@tool
def look() -> str:
    """Look."""
    return "seen"


async def read_async(agent, question):
    return [part async for part in agent.astream(question, T, stream_mode=["messages", "updates"])]


TURNS = {
    "invoke": lambda agent, question: agent.invoke(question, T),
    "ainvoke": lambda agent, question: asyncio.run(agent.ainvoke(question, T)),
    "stream": lambda agent, question: list(agent.stream(question, T, stream_mode=["messages", "values"])),
    "astream": lambda agent, question: asyncio.run(read_async(agent, question)),
}


class Model(BaseChatModel):
    """Keeps no prompts, unlike `ScriptedModel`."""

    @property
    def _llm_type(self):
        return "test"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, prompt, stop=None, run_manager=None, **options):
        calls = [{"name": "look", "args": {}, "id": str(len(prompt))}] * (prompt[-1].type == "human")
        return ChatResult(generations=[ChatGeneration(message=AIMessage("well", tool_calls=calls))])


def long_chat():
    agent = create_agent(Model(), [look], checkpointer=InMemorySaver())
    agent.update_state(
        T, {"messages": [kind("past") for _ in range(500) for kind in (HumanMessage, AIMessage)]}
    )
    return agent


@pytest.mark.parametrize("holds_result", [False, True])
@pytest.mark.parametrize("way", TURNS)
def test_a_late_turn_neither_copies_nor_packs_the_history(way, holds_result, counts):
    agent, results = long_chat(), []
    for _ in range(4):
        counts.update(rebuilt=0, packed=0)
        results[:] = [TURNS[way](agent, {"messages": "go"})][:holds_result]
    assert counts["packed"] == 4 and counts["rebuilt"] <= (watches.LONGEST_STRETCH if holds_result else 0)


def test_a_cold_turn_unpacks_the_history_once_and_packs_none_of_it(counts):
    agent = long_chat()
    agent.checkpointer.recent.forget("t")
    counts.update(rebuilt=0, packed=0)
    agent.invoke({"messages": "go"}, T)
    assert counts == {"rebuilt": 1000, "packed": 4}


def test_a_thread_that_comes_back_after_a_cold_turn_is_watched_from_then_on(counts):
    agent = long_chat()
    agent.checkpointer.recent.forget("t")
    kept = agent.invoke({"messages": "go"}, T)["messages"]
    kept[0].content = "edited"
    assert agent.invoke({"messages": "go"}, T)["messages"][0].content == "past"
    counts.update(rebuilt=0, packed=0)
    agent.invoke({"messages": "go"}, T)
    assert counts["packed"] == 4 and counts["rebuilt"] <= watches.LONGEST_STRETCH


def rewriting_the_first(messages):
    messages[0].content = "edited"


def tool_with_the_state(runtime: ToolRuntime) -> str:
    """Look around."""
    rewriting_the_first(runtime.state["messages"])
    return "Seen."


def plain_tool() -> str:
    """Look around."""
    return "Seen."


@pytest.mark.parametrize("turns_before", [1, 40])
@pytest.mark.parametrize("editor", ["hook", "model wrapper", "tool wrapper", "tool", "model"])
def test_an_edit_in_place_is_saved_or_else_gone_for_every_later_run(tmp_path, editor, turns_before):
    def wrapper(request, handler):
        rewriting_the_first(request.state["messages"])
        return handler(request)

    def last_reply(prompt):
        if editor == "model":
            rewriting_the_first(prompt)
        return "Done."

    middleware = {
        "hook": [m.before_agent(lambda state, runtime: rewriting_the_first(state["messages"]))],
        "model wrapper": [m.wrap_model_call(wrapper)],
        "tool wrapper": [m.wrap_tool_call(wrapper)],
    }
    look = tool_with_the_state if editor == "tool" else plain_tool
    thread = {"configurable": {"thread_id": "t"}}
    with SqliteSaver(tmp_path / "t.db") as warm, SqliteSaver(tmp_path / "t.db") as cold:
        chat = create_agent(ScriptedModel(["Hello."], repeat=True), checkpointer=warm)
        for _ in range(turns_before):
            chat.invoke({"messages": "first"}, thread)
        model = ScriptedModel([tool_call(look.__name__), last_reply])
        editing = create_agent(model, [look], middleware=middleware.get(editor, []), checkpointer=warm)
        editing.invoke({"messages": "Look."}, thread)
        del model, editing  # so that the next run could take the same messages over
        gc.collect()
        stored = cold.get(thread)["channel_values"]["messages"][0].content
        assert chat.invoke({"messages": "again"}, thread)["messages"][0].content == stored
        assert stored == "edited" or editor == "model"
