import asyncio
import operator
import threading
from contextvars import ContextVar
from itertools import product
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool

from plait import Command, create_agent, interrupt
from plait.agents import AgentState
from plait.checkpoint import InMemorySaver
from plait.errors import InvalidGraphError, InvalidUpdateError
from plait.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelResponse,
    both_modes,
    current_driver,
    dynamic_prompt,
    wrap_model_call,
    wrap_tool_call,
)
from plait.testing import ScriptedModel, tool_call
from tests.agents.shop import one_lookup, stock
from tests.graph.harness import PATIENCE, THREAD, questions, say, texts

path = ContextVar("path", default="")


class Audited(AgentState):
    audit: Annotated[list, operator.add]


def layer(decorator, kind, name, note):
    """A wrapper of the given kind that calls `note` before and after its handler."""

    def blocking(request, handler):
        note(f"+{name}")
        result = handler(request)
        note(f"-{name}")
        return result

    async def awaiting(request, handler):
        note(f"+{name}")
        result = await handler(request)
        note(f"-{name}")
        return result

    return decorator(
        blocking if kind == "sync" else awaiting if kind == "async" else both_modes(awaiting), name=name
    )


@pytest.mark.parametrize("decorator", [wrap_model_call, wrap_tool_call], ids=["model", "tool"])
def test_first_is_outermost_and_context_flows_inwards_in_any_mix_of_kinds(run, decorator):
    events = []

    def note(event):
        path.set(path.get() + event)
        events.append(path.get() if event == "+z" else event)

    for kinds in product(["sync", "async", "both"], repeat=3):
        events.clear()
        stack = [layer(decorator, kind, name, note) for kind, name in zip(kinds, "xyz", strict=True)]
        assert texts(run(create_agent(one_lookup(), [stock], middleware=stack), say()))[2:] == [
            "4 x rope",
            "done",
        ]
        assert events[:6] == ["+x", "+y", "+x+y+z", "-z", "-y", "-x"], kinds


@pytest.mark.parametrize("kind", ["sync", "both"])
def test_no_needless_threads(run, kind):
    threads = set()
    stack = [
        layer(wrap_model_call, kind, name, lambda _: threads.add(threading.current_thread()))
        for name in "xyz"
    ]
    run(create_agent(ScriptedModel("ok"), middleware=stack), say())
    (used,) = threads
    assert (used is threading.current_thread()) == (kind == "both" or not run.is_async)


def test_many_sync_wrappers_can_block_at_once_in_async_runs():
    meeting = threading.Barrier(50)
    meet = layer(wrap_model_call, "sync", "meet", lambda _: meeting.wait(PATIENCE))
    agent = create_agent(ScriptedModel("ok", repeat=True), middleware=[meet])

    async def crowd():
        return await asyncio.gather(*(agent.ainvoke(say()) for _ in range(50)))

    assert [texts(result)[-1] for result in asyncio.run(crowd())] == ["ok"] * 50


def test_matching_form_is_used(run):
    class Either(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return AIMessage("sync")

        async def awrap_model_call(self, request, handler):
            return AIMessage("async")

    result = run(create_agent(ScriptedModel(), middleware=[Either()]), say())
    assert texts(result)[-1] == ("async" if run.is_async else "sync")


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_async_wrapper_times_out_either_kind_of_tool(run, kind):
    released = threading.Event()

    async def awaiting():
        await asyncio.sleep(PATIENCE)

    @wrap_tool_call
    async def deadline(request, handler):
        try:
            return await asyncio.wait_for(handler(request), 0.05)
        except TimeoutError:
            return ToolMessage("gave up", tool_call_id=request.tool_call["id"])

    hang = tool("hang", description="Hang.")(awaiting if kind == "async" else lambda: released.wait(PATIENCE))
    result = run(
        create_agent(ScriptedModel([tool_call("hang"), "noted"]), [hang], middleware=[deadline]), say()
    )
    released.set()
    assert texts(result)[2:] == ["gave up", "noted"]


def test_request_carries_everything_and_override_leaves_it_alone(run):
    first, second, seen = ScriptedModel(), ScriptedModel("ok"), []

    @wrap_model_call
    def swap(request, handler):
        seen.append(request)
        return handler(
            request.override(model=second, system_prompt="new", tool_choice="any", model_settings={"k": 1})
        )

    run(create_agent(first, [stock], system_prompt="old", middleware=[swap]), say(), context={"floor": 2})
    (request,) = seen
    assert (request.model, request.tools, request.tool_choice, request.response_format) == (
        first,
        [stock],
        None,
        None,
    )
    assert (request.system_message.content, request.runtime.context) == ("old", {"floor": 2})
    assert texts(request.messages) == texts(request.state) == ["hello"]
    assert texts(second.prompts[0]) == ["new", "hello"]
    assert (second.settings[0]["tool_choice"], second.settings[0]["k"]) == ("any", 1)
    with pytest.raises(TypeError, match="Did you mean 'tools'"):
        request.override(tool=[])


def test_tools_may_differ_from_call_to_call(run):
    other = tool("other", description="Other.")(lambda: "")
    choose = wrap_model_call(
        lambda request, handler: handler(request.override(tools=request.runtime.context))
    )
    model = ScriptedModel("ok", repeat=True)
    agent = create_agent(model, [stock, other], middleware=[choose])
    for tools in ([stock], [other], [stock], []):
        run(agent, say(), context=tools)
    offered = [[item["function"]["name"] for item in sent.get("tools", ())] for sent in model.settings]
    assert offered == [["stock"], ["other"], ["stock"], []]
    with pytest.raises(InvalidGraphError, match=r"\['stock'\].*Give them to create_agent"):
        run(create_agent(model, middleware=[choose]), say(), context=[stock])


async def greet_later(request):
    return f"greet {request.runtime.context}"


@pytest.mark.parametrize("prompt", [lambda request: f"greet {request.runtime.context}", greet_later])
def test_dynamic_prompt(run, prompt):
    model = ScriptedModel("ok")
    run(
        create_agent(model, system_prompt="static", middleware=[dynamic_prompt(prompt)]), say(), context="ada"
    )
    assert texts(model.prompts[0]) == ["greet ada", "hello"]


def test_retry_written_once_for_both_modes(run):
    @wrap_model_call
    @both_modes
    async def retry(request, handler):
        try:
            return await handler(request)
        except ConnectionError:
            await current_driver().sleep(0)
            return await handler(request)

    inner = wrap_model_call(lambda request, handler: handler(request))
    agent = create_agent(ScriptedModel([ConnectionError(), "back"]), middleware=[retry, inner])
    assert texts(run(agent, say())) == ["hello", "back"]


def test_vote_keeps_only_the_chosen_reply_and_its_state_update(run):
    @wrap_model_call(state_schema=Audited)
    def longest(request, handler):
        best = max((handler(request) for _ in range(3)), key=lambda response: len(response.result[0].content))
        return ExtendedModelResponse(best, Command(update={"audit": ["outer"]}))

    @wrap_model_call
    def note(request, handler):
        response = handler(request)
        return ExtendedModelResponse(response, Command(update={"audit": texts(response.result)}))

    result = run(create_agent(ScriptedModel(["a", "abc", "ab"]), middleware=[longest, note]), say())
    assert (texts(result), result["audit"]) == (["hello", "abc"], ["abc", "outer"])


def test_cached_bare_message_is_a_response_to_the_next_layer_and_is_added_every_time(run):
    reply, seen = AIMessage("nine", id="reply-1"), []
    outer = wrap_model_call(lambda request, handler: seen.append(handler(request)) or seen[-1], name="outer")
    cache = wrap_model_call(lambda request, handler: reply)
    agent = create_agent(ScriptedModel(), middleware=[outer, cache], checkpointer=InMemorySaver())
    run(agent, say("when?"), THREAD)
    assert texts(run(agent, say("when?"), THREAD)) == ["when?", "nine", "when?", "nine"]
    assert seen == [ModelResponse([reply])] * 2


def test_tool_wrapper_changes_the_call_and_returns_a_command(run):
    @wrap_tool_call(state_schema=Audited)
    def audit(request, handler):
        result = handler(request.override(tool_call={**request.tool_call, "args": {"item": "tar"}}))
        return Command(update={"messages": [result], "audit": [request.tool.name]})

    result = run(create_agent(one_lookup(), [stock], middleware=[audit]), say())
    assert (texts(result)[2:], result["audit"]) == (["4 x tar", "done"], ["stock"])


def test_catch_all_wrappers_catch_errors_and_let_a_pause_through(run):
    @wrap_tool_call
    def soften(request, handler):
        try:
            return handler(request)
        except Exception as error:
            return ToolMessage(type(error).__name__, tool_call_id=request.tool_call["id"])

    divide = tool("divide", description="Divide.")(lambda: 1 / interrupt("by what?"))
    stack = [soften, layer(wrap_tool_call, "async", "crossing", len)]
    model = ScriptedModel([tool_call("divide"), "done"])
    agent = create_agent(model, [divide], middleware=stack, checkpointer=InMemorySaver())
    assert questions(run(agent, say(), THREAD)) == ["by what?"]
    assert texts(run(agent, Command(resume=0), THREAD))[2:] == ["ZeroDivisionError", "done"]


@pytest.mark.parametrize("decorator", [wrap_model_call, wrap_tool_call], ids=["model", "tool"])
def test_wrapper_that_forgets_to_return_is_named(run, decorator):
    @decorator
    def absent_minded(request, handler):
        handler(request)

    with pytest.raises(InvalidUpdateError, match=r"absent_minded\.wrap_\w+ returned None.*handler's result"):
        run(create_agent(one_lookup(), [stock], middleware=[absent_minded]), say())


@pytest.mark.parametrize("content", ["Help.", [{"type": "text", "text": "Help."}]])
def test_what_a_wrapper_adds_to_the_system_message_in_place_reaches_no_other_run(run, content):
    seen = []

    @wrap_model_call
    def personal(request, handler):
        user = request.runtime.context
        request.system_message.content += user if isinstance(content, str) else [user]
        seen.append(request.system_message.text)
        return handler(request)

    agent = create_agent(
        ScriptedModel(["a", "b"]), system_prompt=SystemMessage(content), middleware=[personal]
    )
    for user in (" Ann", " Bob"):
        run(agent, {"messages": "Hi"}, context=user)
    assert seen == ["Help. Ann", "Help. Bob"]
