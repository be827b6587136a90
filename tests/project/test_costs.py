"""Guards on speed and size, as counts. Clocks belong in the benchmark."""

import asyncio
import gc
import operator
import sqlite3
import sys
from pathlib import Path
from typing import Annotated, ForwardRef, TypedDict

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.callbacks.manager import ahandle_event
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessageChunk, HumanMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

import plait
from plait import END, START, Send, StateGraph, create_agent
from plait.checkpoint import InMemorySaver, SqliteSaver
from plait.checkpoint.watches import Watch
from plait.middleware import AgentMiddleware, before_model
from plait.testing import ScriptedModel, tool_call

SOURCE = str(Path(plait.__file__).parent)
THREAD = {"configurable": {"thread_id": "1"}}


def calls_made_by(job, counts=lambda code: code.co_filename.startswith(SOURCE)):
    """How many Python functions run on this thread. By default, Plait's own are counted."""
    count = 0

    def note(frame, event, arg):
        nonlocal count
        count += event == "call" and counts(frame.f_code)

    gc.disable()  # a collection calls into Plait too, whenever it happens to come
    sys.setprofile(note)
    try:
        job()
    finally:
        sys.setprofile(None)
        gc.enable()
    return count


def times_called(function, job):
    return calls_made_by(job, lambda code: code is function.__code__)


class Tally(TypedDict):
    count: int
    seen: Annotated[list, operator.add]


def calls_per_step(idle_nodes):
    builder = StateGraph(Tally).add_node("count", lambda state: {"count": state["count"] - 1, "seen": [1]})
    for number in range(idle_nodes):
        builder.add_node(f"idle{number}", lambda state: None)
    builder.add_edge(START, "count").add_conditional_edges(
        "count", lambda state: "count" if state["count"] else END
    )
    graph = builder.compile()
    graph.invoke({"count": 1})
    short, long = (calls_made_by(lambda steps=steps: graph.invoke({"count": steps})) for steps in (100, 200))
    return (long - short) / 100


def test_a_step_makes_few_calls_however_many_nodes_are_idle():
    assert calls_per_step(0) == calls_per_step(1000) <= 20


@tool
def stock(item: str, shelf: int = 1) -> dict:
    """Count an item."""
    return {item: shelf}


def agent_with(hooks, **options):
    def nothing(self, state, runtime):
        return None

    layers = [type(f"Layer{n}", (AgentMiddleware,), {"before_model": nothing})() for n in range(hooks)]
    model = ScriptedModel([tool_call("stock", item="rope"), "done"], repeat=True)
    return create_agent(model, [stock], middleware=layers, **options)


def test_a_hook_makes_few_calls():
    def calls(hooks):
        agent = agent_with(hooks)
        agent.invoke({"messages": "hi"})
        return calls_made_by(lambda: agent.invoke({"messages": "hi"}))

    assert (calls(20) - calls(10)) / 20 <= 11


def test_steps_that_write_nothing_share_a_transaction(tmp_path):
    def transactions(hooks):
        connection, statements = sqlite3.connect(tmp_path / f"{hooks}.db", check_same_thread=False), []
        saver = SqliteSaver(connection)
        saver.setup()
        connection.set_trace_callback(statements.append)
        agent_with(hooks, checkpointer=saver).invoke({"messages": "hi"}, THREAD)
        return statements.count("commit")

    assert transactions(0) == transactions(20) == 4  # the input, two replies and a tool result


def test_tools_are_bound_once_until_one_changes():
    bound = []

    class Counting(ScriptedModel):
        def bind_tools(self, tools, **settings):
            bound.append(tools[0].description)
            return super().bind_tools(tools, **settings)

    own = stock.model_copy()
    agent = create_agent(Counting([tool_call("stock", item="rope"), "done"], repeat=True), [own])
    for description in ("Count.", "Count.", "Count twice."):
        own.description = description
        agent.invoke({"messages": "hi"})
    assert bound == ["Count.", "Count twice."]


def test_a_fan_out_makes_calls_in_proportion_to_its_width():
    async def report(number):
        return {"seen": [number]}

    builder = StateGraph(Tally).add_node(report)
    graph = builder.add_conditional_edges(
        START, lambda s: [Send("report", n) for n in range(s["count"])]
    ).compile()
    assert calls_made_by(lambda: asyncio.run(graph.ainvoke({"count": 2000}))) <= 2000 * 16


def test_a_turn_stores_little_more_than_its_text(tmp_path):
    def size(turns):
        with SqliteSaver(path := tmp_path / f"{turns}.db") as saver:
            agent = create_agent(ScriptedModel(["a" * 400], repeat=True), checkpointer=saver)
            for turn in range(turns):
                agent.invoke({"messages": [HumanMessage(f"{turn:400}")]}, THREAD)
        return path.stat().st_size

    short, long = size(100), size(200)
    assert short <= 250_000
    assert long <= 2 * short


def test_a_turn_neither_packs_nor_unpacks_the_history(tmp_path):
    agent = create_agent(ScriptedModel(["a"], repeat=True), checkpointer=SqliteSaver(tmp_path / "chat.db"))
    calls = [calls_made_by(lambda: agent.invoke({"messages": "hi"}, THREAD)) for _ in range(30)]
    assert (calls[29] - calls[9]) / 40 <= 1  # for each earlier message: making this run's own copy


def test_a_history_is_searched_for_edits_only_after_someone_has_had_it():
    def searches_in_a_turn(hooks):
        agent = agent_with(hooks, checkpointer=InMemorySaver())
        agent.invoke({"messages": "hi"}, THREAD)
        return times_called(Watch.is_unedited, lambda: agent.invoke({"messages": "hi"}, THREAD))

    assert (searches_in_a_turn(hooks=0), searches_in_a_turn(hooks=1)) == (0, 2)


def test_a_streamed_step_does_not_walk_the_history():
    def calls(hooks, history):
        agent = agent_with(hooks, checkpointer=InMemorySaver())
        agent.update_state(THREAD, {"messages": ["past"] * history})

        async def read():
            return [part async for part in agent.astream({"messages": "hi"}, THREAD, stream_mode="messages")]

        asyncio.run(read())
        return calls_made_by(lambda: asyncio.run(read()))

    more_for_ten_hooks = [calls(11, history) - calls(1, history) for history in (100, 500)]
    assert more_for_ten_hooks[1] < more_for_ten_hooks[0] + 400


def test_a_traced_tool_call_compiles_no_annotation():
    agent = agent_with(0)

    def traced():
        agent.invoke({"messages": "hi"}, {"callbacks": [RunCollectorCallbackHandler()]})

    traced()
    assert times_called(ForwardRef.__init__, traced) == 0


class Talker(FakeListChatModel):
    async def _astream(self, *_, **__):
        for letter in self.responses[0]:
            yield ChatGenerationChunk(message=AIMessageChunk(letter))


def test_a_token_makes_few_calls_and_none_through_callbacks():
    def streaming(tokens):
        agent = create_agent(Talker(responses=["x" * tokens]))

        async def read():
            parts = [part async for part in agent.astream({"messages": "hi"}, stream_mode="messages")]
            assert len(parts) >= tokens

        asyncio.run(read())
        return lambda: asyncio.run(read())

    assert (calls_made_by(streaming(300)) - calls_made_by(streaming(100))) / 200 <= 9
    assert times_called(ahandle_event, streaming(100)) <= 2


def test_a_traced_hook_makes_few_calls_and_no_callback_manager():
    def traced(count):
        layers = [before_model(lambda state, runtime: None, name=f"hook{n}") for n in range(count)]
        agent = create_agent(ScriptedModel(["a"], repeat=True), middleware=layers)
        return lambda: agent.invoke({"messages": "hi"}, {"callbacks": [RunCollectorCallbackHandler()]})

    few, many = traced(10), traced(30)
    few(), many()
    assert (calls_made_by(many) - calls_made_by(few)) / 20 <= 62
    assert times_called(BaseCallbackManager.__init__, many) == times_called(BaseCallbackManager.__init__, few)
