"""`stream_events(version="v3")`."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool

from plait import (
    START,
    Command,
    MessagesState,
    PrivateStateAttr,
    Send,
    StateGraph,
    create_agent,
    get_stream_writer,
    interrupt,
    push_message,
)
from plait.agents import ToolRuntime
from plait.checkpoint import InMemorySaver
from plait.errors import PlaitWarning
from plait.middleware import ModelRetryMiddleware, PIIMiddleware
from plait.streams import CustomTransformer, StreamChannel, StreamTransformer, SubgraphFailedError
from plait.testing import ScriptedModel, tool_call

THREAD = {"configurable": {"thread_id": "1"}}
ASK = {"messages": "Go."}


def start(graph, given=ASK, config=None, **options):
    return graph.stream_events(given, config, version="v3", **options)


def graph_of(*nodes, schema=MessagesState, **options):
    builder = StateGraph(schema).add_sequence([(f"n{place}", node) for place, node in enumerate(nodes)])
    return builder.add_edge(START, "n0").compile(**options)


def says(text):
    return lambda state: {"messages": [AIMessage(text)]}


def texts(stream):
    return [str(message.text) for message in stream.messages]


class Chunks(ScriptedModel):
    """Each step is the chunks of one reply. An exception among them is raised in its turn."""

    def _stream(self, *_, **__):
        for chunk in self.script.pop(0):
            if isinstance(chunk, Exception):
                raise chunk
            yield ChatGenerationChunk(message=chunk)


@tool
def count(to: int, runtime: ToolRuntime) -> str:
    """Count aloud."""
    for number in range(to):
        runtime.emit_output_delta(number)
    return f"Counted to {to}."


def test_a_reply_is_told_block_by_block_and_saved_as_under_any_other_stream():
    def reply():
        pieces = [("count", "c1", '{"to"'), (None, None, ": 2}")]
        return [
            AIMessageChunk([{"type": "reasoning", "reasoning": "Hm.", "index": 0}], id="m"),
            *(AIMessageChunk([{"type": "text", "text": text, "index": 1}]) for text in ("One ", "moment.")),
            *(
                AIMessageChunk("", tool_call_chunks=[{"name": name, "id": id, "args": args, "index": 2}])
                for name, id, args in pieces
            ),
            AIMessageChunk("", usage_metadata={"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}),
        ]

    def agent():
        return create_agent(Chunks([reply(), [AIMessageChunk("Done.")]]), [count])

    run = start(agent())
    first, second = run.messages
    assert (list(first.reasoning), list(first.text), first.node) == (["Hm."], ["One ", "moment."], "model")
    assert [piece["args"] for piece in first.tool_calls] == ['{"to"', ": 2}"]
    assert first.output.tool_calls == [{"name": "count", "args": {"to": 2}, "id": "c1", "type": "tool_call"}]
    assert (first.output.usage_metadata["total_tokens"], second.output.text) == (3, "Done.")
    *_, (_, plain) = agent().stream(ASK, stream_mode=["messages", "values"])
    assert [each.content for each in run.output["messages"]] == [each.content for each in plain["messages"]]


def test_tokens_arrive_while_the_model_is_still_at_work():
    heard = threading.Event()

    class Waits(ScriptedModel):
        def _stream(self, *_, **__):
            yield ChatGenerationChunk(message=AIMessageChunk("First"))
            yield ChatGenerationChunk(message=AIMessageChunk(" heard" if heard.wait(30) else " unheard"))

    tokens = iter(next(iter(start(create_agent(Waits())).messages)).text)
    assert next(tokens) == "First"
    heard.set()
    assert list(tokens) == [" heard"]


def test_whole_and_pushed_replies_are_told_once_and_other_messages_never():
    def pushes(state):
        push_message(AIMessage("Pushed.", id="p"))
        return {"messages": [("user", "No reply.")]}

    def asks_for_events(state):
        return {"messages": ScriptedModel("Asked for.").stream_events("Hi", version="v3").output}

    assert texts(start(graph_of(says("Whole."), pushes, asks_for_events))) == [
        "Whole.",
        "Pushed.",
        "Asked for.",
    ]


def test_a_reply_that_broke_off_is_an_error_only_if_nothing_retries_it():
    def model():
        return Chunks([[AIMessageChunk("Ha"), ConnectionError("Gone.")], [AIMessageChunk("Half.")]])

    broken, whole = start(create_agent(model(), middleware=[ModelRetryMiddleware(initial_delay=0)])).messages
    assert (broken.output.response_metadata["finish_reason"], whole.output.text) == ("error", "Half.")

    run = start(create_agent(model()))
    with pytest.raises(RuntimeError, match="Gone"):
        str(next(iter(run.messages)).text)
    with pytest.raises(ConnectionError):
        _ = run.output


def test_views_that_are_read_one_after_another_lose_nothing():
    calls = [tool_call("count", to=2), tool_call("count", to=3)]
    run = start(create_agent(ScriptedModel([calls, "Done."]), [count]))
    assert run.output["messages"][-1].text == "Done."
    assert sorted((list(call.output_deltas), call.output) for call in run.tool_calls) == [
        ([0, 1], "Counted to 2."),
        ([0, 1, 2], "Counted to 3."),
    ]
    assert texts(run) == ["", "Done."]
    assert [len(state["messages"]) for state in run.values] == [1, 2, 4, 5]


def test_an_unread_view_keeps_a_bounded_number_and_says_what_is_gone():
    def chatter(state):
        for number in range(1500):
            get_stream_writer()(number)

    late, early = (start(graph_of(chatter), transformers=[CustomTransformer]) for _ in range(2))
    numbers = iter(early.custom)
    assert early.output and late.output
    assert list(numbers) == list(range(1500))
    with pytest.warns(PlaitWarning, match="first 500 items are gone"):
        assert list(late.custom) == list(range(500, 1500))


def test_parallel_sub_agents_each_have_their_own_messages_and_cause():
    @tool
    def delegate(topic: str) -> str:
        """Ask a specialist."""
        return create_agent(ScriptedModel(f"All about {topic}."), name=topic).invoke(ASK)["messages"][-1].text

    calls = [tool_call("delegate", topic=topic) for topic in ("rope", "nails")]
    run = start(create_agent(ScriptedModel([calls, "Done."]), [delegate], name="boss"))
    seen = {each.name: (texts(each), each.cause["tool_call_id"], each.status) for each in run.subagents}
    assert seen == {
        "rope": (["All about rope."], calls[0]["id"], "completed"),
        "nails": (["All about nails."], calls[1]["id"], "completed"),
    }
    assert texts(run) == ["", "Done."]


@pytest.mark.parametrize("kind", ["plain", "keeps state", "another thread"])
def test_each_call_of_a_subgraph_is_one_stream_and_stays_out_of_its_parents_values(kind):
    saver = {"plain": None, "keeps state": True, "another thread": InMemorySaver()}[kind]
    inner = graph_of(graph_of(says("Deep.")), checkpointer=saver)
    config = {"configurable": {"thread_id": "other"}} if kind == "another thread" else None

    def twice(state):
        inner.invoke(ASK, config)
        inner.invoke(ASK, config)

    run = start(graph_of(twice, checkpointer=InMemorySaver()), config=THREAD)
    assert [[texts(deep) for deep in each.subgraphs] for each in run.subgraphs] == [[["Deep."]]] * 2
    assert [change["event"] for change in run.lifecycle] == [
        "started",
        "started",
        "completed",
        "completed",
    ] * 2
    assert [len(state["messages"]) for state in run.values] == [1]


def test_a_subgraph_that_fails_or_pauses_says_so():
    failing = start(graph_of(graph_of(lambda state: 1 / 0)))
    inner = next(iter(failing.subgraphs))
    with pytest.raises(SubgraphFailedError, match="division"):
        _ = inner.output
    with pytest.raises(ZeroDivisionError):
        _ = failing.output

    graph = graph_of(graph_of(lambda state: says(interrupt("Say?"))(state)), checkpointer=InMemorySaver())
    paused = start(graph, config=THREAD)
    assert [question.value for question in paused.interrupts] == ["Say?"]
    assert [each.status for each in paused.subgraphs] == ["interrupted"]
    resumed = start(graph, Command(resume="Hi."), THREAD)
    assert (resumed.interrupted, resumed.output["messages"][-1].text) == (False, "Hi.")


def test_private_fields_and_personal_data_reach_no_event():
    class State(MessagesState):
        key: Annotated[str, PrivateStateAttr]

    class Everything(StreamTransformer):
        required_stream_modes = ("updates", "tasks", "debug", "checkpoints")

    model = ScriptedModel("Write to ada@example.com today.")
    agent = create_agent(model, middleware=[PIIMiddleware("email", apply_to_output=True)])
    builder = StateGraph(State).add_node("agent", agent).add_edge(START, "hide")
    builder.add_node("hide", lambda state: Command(update={"key": "hush"}, goto=Send("agent", state)))
    told = repr(list(start(builder.compile(InMemorySaver()), config=THREAD, transformers=[Everything])))
    assert "REDACTED" in told and "ada@" not in told and "hush" not in told


class Shout(StreamTransformer):
    before_builtins = True

    def init(self):
        self.count = StreamChannel("count")
        return {"count": self.count}

    def process(self, event):
        told = event["params"]["data"][0] if event["method"] == "messages" else {}
        for part in filter(None, (told.get("delta"), told.get("content"))):
            part["text"] = part["text"].upper()
        if "delta" in told:
            self.count.push(len(told["delta"]["text"]))
        return event["method"] != "values"


def test_a_transformer_edits_drops_and_adds_events():
    run = start(graph_of(says("Quiet."), transformers=[Shout]))
    events = list(run)
    assert {event["method"] for event in events} == {"messages", "custom:count"}
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert (texts(run), list(run.extensions["count"])) == (["QUIET."], [6])
    assert run.output["messages"][-1].text == "Quiet."


def test_a_failing_transformer_stops_the_run():
    class Broken(StreamTransformer):
        def process(self, event):
            raise KeyError("Broken.")

    ran = []
    with pytest.raises(KeyError, match="Broken"):
        _ = start(graph_of(ran.append), transformers=[Broken]).output
    assert ran == []


def test_mistakes_are_named():
    graph = graph_of(says("Hi."))
    with pytest.raises(TypeError, match="pre-built instance of Shout"):
        start(graph, transformers=[Shout()])
    with pytest.raises(TypeError, match="takes no stream_mode"):
        start(graph, stream_mode="values")
    with pytest.raises(AttributeError, match=r"extensions\['count'\]"):
        _ = start(graph, transformers=[Shout]).count
    with pytest.raises(TypeError, match="Read it with `for`"):
        aiter(start(graph).values)


def test_leaving_the_block_cancels_the_run_and_frees_the_thread():
    graph = graph_of(says("One."), says("Two."), checkpointer=InMemorySaver())
    with start(graph, config=THREAD) as run:
        assert str(next(iter(run.messages)).text) == "One."
    assert graph.get_state(THREAD).next == ("n1",)
    assert graph.invoke(None, THREAD)["messages"][-1].text == "Two."


def test_threads_read_side_by_side_and_interleave_keeps_the_order():
    graph = graph_of(*map(says, "abcde"))
    run = start(graph)
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(list, run.values.tee())
        assert len(one) == 6 and one == other
    assert [name for name, _ in start(graph).interleave("messages", "values")] == [
        "values",
        *["messages", "values"] * 5,
    ]


def test_tasks_read_side_by_side_and_scheduled_work_is_waited_for():
    class Scores(StreamTransformer):
        requires_async = True

        def init(self):
            self.scores = StreamChannel()
            return {"scores": self.scores}

        def process(self, event):
            if self.is_own(event, "values"):
                self.schedule(self.score(event["params"]["data"]))
            return True

        async def score(self, state):
            await asyncio.sleep(0.01)
            self.scores.push(len(state["messages"]))

    async def gathered(channel):
        return [item async for item in channel]

    async def main():
        agent = create_agent(ScriptedModel([tool_call("count", to=2), "All done."]), [count])
        run = await agent.astream_events(ASK, version="v3", transformers=[Scores])
        replies, [call], scores, output = await asyncio.gather(
            *map(gathered, (run.messages, run.tool_calls, run.extensions["scores"])), run.output()
        )
        assert (await gathered(replies[1].text), await gathered(call)) == (["All", " done."], [0, 1])
        assert (sorted(scores), len(output["messages"])) == ([1, 2, 3, 4], 4)

    asyncio.run(main())
    with pytest.raises(RuntimeError, match="requires an async run"):
        start(graph_of(says("Hi.")), transformers=[Scores])


def test_abort_cancels_the_node_but_not_the_task_that_is_reading():
    async def main():
        started, cancelled = asyncio.Event(), []

        async def endless(state):
            started.set()
            try:
                await asyncio.Future()
            finally:
                cancelled.append(True)

        run = await graph_of(endless).astream_events(ASK, version="v3")
        reader = asyncio.create_task(run.output())
        await started.wait()
        await run.abort()
        assert cancelled and len((await reader)["messages"]) == 1

    asyncio.run(main())
