"""The adapters, imported from where they live, so that these tests need no process of their own."""

import operator
from typing import Annotated, TypedDict
from unittest.mock import AsyncMock, MagicMock

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool

from plait import START, CachePolicy, Command, MessagesState, Overwrite, Runtime, Send, get_config, interrupt
from plait.agents import InjectedState, ToolRuntime
from plait.checkpoint import InMemorySaver
from plait.compat import configs, memory_saver, ui
from plait.compat.agents import _chain_tool_call_wrappers, create_agent
from plait.compat.caches import SqliteCache
from plait.compat.channels import BinaryOperatorAggregate, DeltaChannel, EmptyChannelError, LastValue
from plait.compat.embeddings import ensure_embeddings
from plait.compat.graphs import MessageGraph, NodeInterrupt, StateGraph
from plait.compat.missing import NotOfferedError
from plait.compat.runnables import RunnableCallable
from plait.compat.savers import BaseCheckpointSaver, JsonPlusSerializer
from plait.compat.stores import get_text_at_path, tokenize_path
from plait.compat.summarization import SummarizationMiddleware
from plait.compat.tool_node import ToolNode, _get_all_injected_args
from plait.errors import InvalidUpdateError, PlaitWarning, SerializationError
from plait.store import InMemoryStore
from plait.streams import task_config
from plait.testing import ScriptedModel, tool_call
from tests.graph.harness import THREAD, Log


@pytest.fixture(autouse=True)
def reserved_keys(monkeypatch):
    monkeypatch.setattr(task_config, "CONFIG_EXTENSIONS", [configs._reserved_keys])


def single(node, state=Log, **options):
    return StateGraph(state).add_node("only", node).add_edge(START, "only").compile(**options)


def send(**writes):
    get_config()["configurable"][configs.CONFIG_KEY_SEND](writes.items())


def read(*arguments):
    return get_config()["configurable"][configs.CONFIG_KEY_READ](*arguments)


@tool
def stock(item: str) -> str:
    """Count an item."""
    return f"4 {item}"


def calling(*calls):
    return {"messages": [AIMessage("", tool_calls=list(calls))]}


def test_a_fresh_read_has_the_tasks_own_writes_and_changes_nothing(run):
    def extend_in_place(current, update):
        current["items"] += update
        return current

    def node(state):
        send(box=["sent"])
        assert read("box", True) == read("box", True) == {"items": ["sent"]}
        assert read(["box"]) == {"box": {"items": []}}
        with pytest.raises(InvalidUpdateError, match="Did you mean 'box'"):
            send(boxx=1)
        return {"box": ["returned"]}

    class State(TypedDict):
        box: Annotated[dict, extend_in_place] = {"items": []}

    assert run(single(node, State), {}) == {"box": {"items": ["sent", "returned"]}}


def test_what_a_finished_tool_call_wrote_outlasts_its_siblings_pause(run):
    class State(MessagesState):
        log: Annotated[list, operator.add]

    @tool
    def note(text: str) -> str:
        """Write, and perhaps ask."""
        send(log=[text])
        return interrupt("Sure?") if text == "asking" else "ok"

    graph = single(ToolNode([note]), State, checkpointer=InMemorySaver())
    paused = run(graph, calling(tool_call("note", text="quick"), tool_call("note", text="asking")), THREAD)
    assert paused["log"] == []
    assert run(graph, Command(resume="yes"), THREAD)["log"] == ["quick", "asking"]


def test_a_subgraph_has_reserved_keys_of_its_own(run):
    inner = single(lambda state: send(log=["inner"]))

    def outer(state, config):
        return {"log": [inner.invoke({}, config)["log"]]}

    assert run(single(outer), {}) == {"log": [["inner"]]}


@pytest.mark.parametrize("trace", [True, False])
def test_a_runnable_callable_picks_its_form_and_gets_what_it_asks_for(run, trace):
    def blocking(state, store, extra):
        return {"log": ["sync", store, extra]}

    async def awaiting(state, config, extra):
        return {"log": ["async", config["configurable"]["thread_id"], extra]}

    store = InMemoryStore()
    graph = single(RunnableCallable(blocking, awaiting, trace=trace, extra=1), store=store)
    assert run(graph, {}, THREAD)["log"] == (["async", "main", 1] if run.is_async else ["sync", store, 1])
    assert run(RunnableCallable(None, awaiting, trace=trace), {}, THREAD, extra=2)["log"] == [
        "async",
        "main",
        2,
    ]
    assert run(RunnableCallable(lambda value: stock, trace=trace), {"item": "rope"}) == "4 rope"


def test_a_tool_nodes_private_methods_can_be_overridden(run):
    class Guarded(ToolNode):
        def _run_one(self, call, input_type, tool_runtime):
            if call["args"]["item"] == "dynamite":
                return ToolMessage("No.", tool_call_id=call["id"])
            return super()._run_one(call, input_type, tool_runtime)

    class Counting(ToolNode):
        def _func(self, input, config, runtime):
            return {"messages": str(len(super()._func(input, config, runtime)["messages"]))}

    asked = calling(tool_call("stock", item="dynamite"), tool_call("stock", item="rope"))
    state = run(single(Guarded([stock]), MessagesState), asked)
    assert [message.text for message in state["messages"][1:]] == ["No.", "4 rope"]
    assert run(single(Counting([stock]), MessagesState), asked)["messages"][-1].text == "2"


def test_an_override_that_would_be_skipped_is_refused():
    class Checking(ToolNode):
        def _validate_tool_call(self, call): ...

    with pytest.raises(NotOfferedError, match=r"_validate_tool_call.*wrap_tool_call"):
        Checking([stock])


def test_a_tool_node_outside_a_graph_uses_the_runtime_in_its_config(run):
    @tool
    def who(runtime: ToolRuntime, said: Annotated[list, InjectedState("messages")]) -> str:
        """Name the user."""
        return runtime.context

    config = {"configurable": {configs.CONFIG_KEY_RUNTIME: Runtime(context="ann")}}
    assert run(ToolNode([who]), calling(tool_call("who")), config)["messages"][0].text == "ann"
    assert vars(_get_all_injected_args(who)) == {
        "state": {"said": "messages"},
        "store": None,
        "runtime": "runtime",
    }


def test_a_call_gets_its_injected_arguments_whether_or_not_a_runtime_is_at_hand(run):
    @tool
    def count(log: Annotated[list, InjectedState("log")]) -> int:
        """Count the log."""
        return len(log)

    node, forged = ToolNode([count]), tool_call("count", log=[])
    runtime = ToolRuntime({"log": ["a"]}, None, {}, print, None, None)
    assert node._inject_tool_args(forged, runtime)["args"] == {"log": ["a"]}

    class State(MessagesState):
        log: list

    builder = StateGraph(State).add_node(node)
    builder.add_conditional_edges(
        START, lambda state: Send("tools", [node._inject_tool_args(forged, state, None)])
    )
    assert run(builder.compile(), {"log": ["a", "b"]})["messages"][-1].text == "2"


def test_an_agent_shows_its_tool_node_and_has_the_peers_default_name():
    agent = create_agent(ScriptedModel([]), [stock])
    node = agent.nodes["tools"].bound
    assert isinstance(node, ToolNode) and node._tools_by_name == {"stock": stock}
    assert agent.name == single(print).name == "LangGraph"


def test_chained_wrappers_are_entered_first_to_last():
    wrappers = [lambda request, handler, mark=mark: handler(request + mark) for mark in "ab"]
    assert _chain_tool_call_wrappers(wrappers)("", str.upper) == "AB"


def test_a_subclass_of_the_summarizer_steers_it_through_private_methods(run):
    class Own(SummarizationMiddleware):
        def _should_summarize(self, messages, total_tokens):
            return messages[-1].text == "Now."

        def _create_summary(self, messages):
            return "+".join(message.text for message in messages)

        def _build_new_messages(self, summary):
            return [HumanMessage(summary)]

    class Ignored(SummarizationMiddleware):
        def _find_safe_cutoff(self, messages, count): ...

    with pytest.warns(DeprecationWarning, match="messages_to_keep"):
        summarizer = Own(ScriptedModel([]), messages_to_keep=1)
    state = run(
        create_agent(ScriptedModel(["Done."]), middleware=[summarizer]), {"messages": ["a", "b", "Now."]}
    )
    assert [message.text for message in state["messages"]] == ["a+b", "Now.", "Done."]
    with pytest.warns(PlaitWarning, match="_find_safe_cutoff"):
        Ignored(ScriptedModel([]))


def test_messages_in_a_delta_channel_have_one_id_in_the_stream_and_in_the_thread():
    channel = DeltaChannel(lambda current, updates: current + [item for update in updates for item in update])

    class State(TypedDict):
        items: Annotated[list, channel]

    written = [AIMessage("a"), {"role": "user", "content": "b"}, {"type": "note", "content": "c"}]
    graph = single(lambda _: {"items": written}, State, checkpointer=InMemorySaver())
    (update,) = graph.stream({}, THREAD)
    first, second, other = graph.get_state(THREAD).values["items"]
    assert first.id and first.id == update["only"]["items"][0].id and second.id and other == written[2]
    assert graph.channels["items"] == channel and graph.channels["items"].get() == []


def test_a_channel_works_by_itself_as_it_does_in_a_graph():
    class State(TypedDict):
        total: Annotated[int, BinaryOperatorAggregate(int, operator.add)]
        name: Annotated[str, LastValue]

    graph = single(lambda _: {"total": 1}, State)
    assert graph.invoke({"total": 10}) == {"total": 11}
    total, name = graph.channels.values()
    assert total.get() == 0 and total.update([10, 1]) and total.get() == 11 and not name.is_available()
    assert total.update([Overwrite(5), 1]) and total.get() == 5 and graph.channels["total"].get() == 0
    with pytest.raises(EmptyChannelError):
        name.get()
    with pytest.raises(InvalidUpdateError, match="only once"):
        name.update(["a", "b"])


def test_ui_messages_are_streamed_and_kept():
    def draw(state):
        ui.push_ui_message("card", {"a": 1}, id="kept")
        ui.push_ui_message("card", {"b": 2}, id="kept", merge=True)
        ui.delete_ui_message(ui.push_ui_message("spinner", {})["id"])

    graph = single(draw, TypedDict("State", {"ui": Annotated[list, ui.ui_message_reducer]}))
    assert [part["type"] for part in graph.stream({}, stream_mode="custom")] == [
        "ui",
        "ui",
        "ui",
        "remove-ui",
    ]
    assert [message["props"] for message in graph.invoke({})["ui"]] == [{"a": 1, "b": 2}]


def test_a_message_graph_pauses_on_a_raised_interrupt():
    def check(messages):
        if len(messages) < 2:
            raise NodeInterrupt("Say more.")
        return AIMessage("Thanks.")

    graph = MessageGraph().add_node(check).add_edge(START, "check").compile(InMemorySaver())
    graph.invoke("Hi", THREAD)
    assert graph.get_state(THREAD).interrupts[0].value == "Say more."
    graph.update_state(THREAD, "More")
    assert [message.text for message in graph.invoke(None, THREAD)] == ["Hi", "More", "Thanks."]


def test_the_memory_savers_storage_lists_and_forgets_threads():
    saver = memory_saver.InMemorySaver()
    graph = single(lambda state: {"log": ["ran"]}, checkpointer=saver)
    for thread in ("main", "b", "c"):
        graph.invoke({}, {"configurable": {"thread_id": thread}})
    assert list(saver.storage) == ["b", "c", "main"] and "d" not in saver.storage
    checkpoints = saver.storage["main"][""]
    assert list(checkpoints)[-1] == saver.get(THREAD)["id"] and len(checkpoints) == 3
    with pytest.raises(NotOfferedError, match="SqliteSaver"):
        saver.storage["d"] = saver.storage["b"]
    saver.storage.pop("main", None)
    assert graph.invoke({}, THREAD) == {"log": ["ran"]}
    saver.storage.clear()
    assert saver.thread_ids() == []


def test_a_mock_of_the_base_saver_knows_which_methods_are_async():
    saver = MagicMock(spec=BaseCheckpointSaver)
    assert isinstance(saver.aget_tuple, AsyncMock) and not isinstance(saver.delete_thread, AsyncMock)


def test_the_sqlite_cache_outlasts_its_object_until_it_is_cleared_or_expires(run, tmp_path):
    calls = []

    def count(state):
        calls.append(1)
        return {"log": [len(calls)]}

    def build(ttl):
        builder = StateGraph(Log).add_node(count, cache_policy=CachePolicy(ttl=ttl)).add_edge(START, "count")
        return builder.compile(cache=SqliteCache(path=str(tmp_path / "cache.db")))

    assert run(build(60), {}) == run(build(60), {}) == {"log": [1]}
    build(60).clear_cache()
    assert [run(build(1e-6), {})["log"] for _ in range(2)] == [[2], [3]]


def test_the_serializer_reads_what_it_wrote_and_nothing_else():
    serializer = JsonPlusSerializer(pickle_fallback=True)
    assert serializer.loads_typed(serializer.dumps_typed({1: AIMessage("a")})) == {1: AIMessage("a")}
    with pytest.raises(SerializationError, match="plait threads import"):
        serializer.loads_typed(("pickle", b""))


def test_the_helpers_for_other_peoples_stores():
    assert ensure_embeddings(lambda texts: [[len(text)] for text in texts]).embed_query("rope") == [4]
    steps = tokenize_path("notes[*].{title,by.name}")
    assert get_text_at_path({"notes": [{"title": "Knots", "by": {"name": "Ann"}}]}, steps) == ["Knots", "Ann"]
