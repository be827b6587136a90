"""The real clients of OpenAI (both APIs), Anthropic and Google, against servers that refuse what theirs do."""

import json
import re
from typing import Generic, TypeVar

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel

from plait import create_agent
from plait.agents import EmptyReplyError, ProviderStrategy, ToolStrategy, init_chat_model
from plait.agents.models.direct_stream import DirectStream
from plait.checkpoint import InMemorySaver
from plait.compat.react_agent import create_react_agent
from plait.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    ModelFallbackMiddleware,
    after_model,
    dynamic_prompt,
    wrap_model_call,
)
from plait.telemetry import OpenTelemetryHandler
from tests.ecosystem.providers.replies import Call, Reply, call
from tests.ecosystem.providers.server import MODELS

THREAD = {"configurable": {"thread_id": "1"}}
every_model = pytest.mark.parametrize("kind", MODELS)


def last_state(agent, messages, streaming, config=None):
    modes = ["values", "messages"] if streaming else ["values"]
    parts = agent.stream({"messages": messages}, config, stream_mode=modes)
    return [data for mode, data in parts if mode == "values"][-1]


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def ask(request, server):
    yield lambda agent, messages="Go.", config=None: last_state(agent, messages, request.param, config)
    assert server.refusals == []


def answer(state):
    return state["messages"][-1].text


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @tool
    def pay(amount: int) -> str:
        """Pay an amount."""
        paid.append(amount)
        return f"Paid {amount}."

    return pay


class Bill(BaseModel):
    total: int
    note: str = ""


@every_model
def test_two_turns_with_parallel_calls_and_a_list_for_a_result(server, kind, ask):
    seasons = tool("seasons", description="List them.")(lambda: ["Spring", "Été"])
    server.script = [Reply("Looking.", [call("seasons"), call("seasons")]), "Two.", "Welcome."]
    agent = create_agent(server.model(kind), [seasons], name="Front Desk", checkpointer=InMemorySaver())
    assert answer(ask(agent, "Seasons?", THREAD)) == "Two."
    assert answer(ask(agent, "Thanks.", THREAD)) == "Welcome."
    assert json.dumps(server.requests[-1]).count("Spring") == 2


def asked(*ids, **fields):
    return AIMessage(
        "", tool_calls=[{"name": "pay", "args": {"amount": 1}, "id": each} for each in ids], **fields
    )


def result(call_id, content="Paid.", **fields):
    return ToolMessage(content, tool_call_id=call_id, name="pay", **fields)


PICTURE = {"type": "image", "base64": "iVBORw0KGgo=", "mime_type": "image/png"}
GARBLED = AIMessage("", invalid_tool_calls=[{"name": "pay", "args": '{"am', "id": "a", "error": None}])
FROM_CLAUDE = AIMessage(
    [{"type": "redacted_thinking", "data": "x"}, {"type": "text", "text": "Hello."}],
    response_metadata={"model_provider": "bedrock_converse"},
)
BAD_THREADS = {
    "bare strings in a result": ["Hi.", asked("a"), result("a", ["x", "y"])],
    "an empty list for a result": ["Hi.", asked("a"), result("a", [])],
    "a picture in a result": ["Hi.", asked("a", "b"), result("a", ["See:", PICTURE]), result("b")],
    "an empty error": ["Hi.", asked("a"), result("a", "", status="error")],
    "a result without its call": [result("gone"), AIMessage("Paid."), "And now?"],
    "a call without its result": ["Hi.", asked("a", "b"), result("b"), "Stop."],
    "a message between results": ["Hi.", asked("a", "b"), result("a"), "Hurry.", result("b")],
    "two results for a call": ["Hi.", asked("a"), result("a"), result("a", "Paid after all.")],
    "one id in two replies": ["Hi.", asked("a"), result("a"), asked("a"), result("a")],
    "a call with no id": ["Hi.", asked(None), "Hello?"],
    "a long id": ["Hi.", asked("a" * 99), result("a" * 99)],
    "a garbled call": ["Hi.", GARBLED],
    "empty messages": ["Hi.", AIMessage([]), "Hello?", AIMessage("Yes."), HumanMessage("")],
    "a reply at the end": ["Hi.", AIMessage("Over to billing.")],
    "replies in a row": [AIMessage("Welcome."), asked("a"), result("a")],
    "late system messages": [
        SystemMessage("Be brief."),
        "Hi.",
        AIMessage("Yes?"),
        SystemMessage("Rhyme."),
        "Go.",
    ],
    "another provider's blocks": ["Hi.", FROM_CLAUDE, "Go."],
}


@every_model
def test_threads_saved_with_a_bad_message_go_on(server, kind, pay, paid):
    agent = create_agent(server.model(kind), [pay], checkpointer=InMemorySaver())
    for name, messages in BAD_THREADS.items():
        server.script, thread = ["Fine."], {"configurable": {"thread_id": name}}
        agent.update_state(thread, {"messages": messages}, "tools")
        assert (name, answer(agent.invoke(None, thread)), server.refusals) == (name, "Fine.", [])
        assert ("Rhyme." in json.dumps(server.requests[-1])) == (name == "late system messages")
    assert paid == []


@pytest.mark.parametrize(
    ("kind", "thread", "complaint"),
    [
        ("chat", "bare strings in a result", "Invalid part"),
        ("chat", "a message between results", "no tool message"),
        ("responses", "a result without its call", "needs one output"),
        ("claude", "one id in two replies", "unique"),
        ("newest claude", "a reply at the end", "prefill"),
        ("gemini", "replies in a row", "follow a user's turn"),
    ],
)
def test_the_servers_refuse_those_threads_as_they_stand(server, kind, thread, complaint):
    with pytest.raises(Exception, match=complaint):
        server.model(kind).invoke(BAD_THREADS[thread])
    assert len(server.refusals) == 1


@pytest.mark.parametrize(
    ("kind", "ending"),
    [
        ("chat", "length"),
        ("chat", "content_filter"),
        ("responses", "max_output_tokens"),
        ("claude", "max_tokens"),
        ("claude", "model_context_window_exceeded"),
        ("claude", "refusal"),
        ("newest claude", "schema_enforcement_failed"),
        ("gemini", "MAX_TOKENS"),
    ],
)
def test_a_call_that_was_cut_short_never_runs(server, kind, ending, pay, paid, ask):
    server.script = [
        Reply(calls=[call("pay", amount=1000)], ending=ending, cut=True),
        call("pay", amount=1000),
        "Paid.",
    ]
    assert answer(ask(create_agent(server.model(kind), [pay]))) == "Paid."
    assert paid == [1000]
    assert "truncated" in json.dumps(server.requests[1])


@pytest.mark.parametrize(
    ("kind", "ending"),
    [("chat", "refusal"), ("responses", "refusal"), ("claude", "refusal"), ("gemini", "SAFETY")],
)
def test_a_refusal_is_raised_and_the_thread_goes_on(server, kind, ending, ask):
    server.script = [Reply("First, take", ending=ending), "Gladly."]
    agent = create_agent(server.model(kind), checkpointer=InMemorySaver())
    with pytest.raises(ModelRefusalError):
        ask(agent, "Something bad.", THREAD)
    assert [each.text for each in ask(agent, "A poem?", THREAD)["messages"]][1:] == ["A poem?", "Gladly."]


@pytest.mark.parametrize(
    ("kind", "ending"), [*((kind, None) for kind in MODELS), ("gemini", "MALFORMED_FUNCTION_CALL")]
)
def test_an_empty_reply_is_not_the_answer(server, kind, ending, ask):
    agent, empty = create_agent(server.model(kind)), Reply(ending=ending)
    server.script = [empty, "Here.", empty, empty, empty]
    assert [message.text for message in ask(agent)["messages"]] == ["Go.", "Here."]
    with pytest.raises(EmptyReplyError, match=(ending or "empty").lower()):
        ask(agent)


@every_model
def test_asking_again_does_not_repeat_a_call_that_has_succeeded(server, kind, pay, ask):
    paying = [Reply("", [call("pay", amount=1000)]) for _ in range(2)]
    server.script = [paying[0], Reply(), paying[1], "It is paid."]
    said = ask(create_agent(server.model(kind), [pay]))["messages"]
    assert [message.type for message in said] == ["human", "ai", "tool", "ai"] and said[
        -1
    ].text == "It is paid."


@every_model
def test_a_result_that_a_trim_has_left_alone_is_still_sent(server, kind, pay, ask):
    trim = wrap_model_call(lambda request, handler: handler(request.override(messages=request.messages[-1:])))
    server.script = [Reply("", [call("pay", amount=1000)]), "It is paid."]
    result = ask(create_agent(server.model(kind), [pay], middleware=[trim]))
    assert answer(result) == "It is paid." and "Result of the tool pay" in json.dumps(server.requests[-1])


@pytest.mark.parametrize("kind", ["claude", "newest claude"])
@pytest.mark.parametrize("make", [create_agent, create_react_agent])
def test_a_paused_turn_is_sent_back_as_it_is(server, kind, make, ask):
    server.script = [Reply("Searching.", ending="pause_turn"), "At nine.", "Welcome."]
    search = {"type": "web_search_20250305", "name": "web_search"}
    agent = make(server.model(kind), [search], checkpointer=InMemorySaver())
    assert answer(ask(agent, "When?", THREAD)) == "At nine."
    assert server.requests[1]["messages"][-1]["content"][-1]["type"] == "server_tool_use"
    assert answer(ask(agent, "Thanks.", THREAD)) == "Welcome."


def thoughts(request):
    return [
        message["content"][0]["type"] == "thinking"
        for message in request["messages"]
        if message["role"] == "assistant"
    ]


def test_thinking_is_sent_back_for_as_long_as_its_prompt_stands(server, pay, ask):
    prompts = iter(["Be brief.", "Be brief.", "Be kind.", "Be kind."])
    server.script = [call("pay", amount=1), call("pay", amount=2), call("pay", amount=3), "Paid."]
    changing = dynamic_prompt(lambda request: next(prompts))
    ask(create_agent(server.model("newest claude"), [pay], middleware=[changing]))
    assert list(map(thoughts, server.requests)) == [[], [True], [False, False], [False, False, True]]


@pytest.mark.parametrize(
    ("first", "second"), [("thinking claude", "claude"), ("newest claude", "thinking claude")]
)
def test_a_turn_goes_on_with_a_model_that_thinks_otherwise(server, first, second, pay, ask):
    @wrap_model_call
    def change_over(request, handler):
        return handler(request.override(model=server.model(second)) if len(request.messages) > 1 else request)

    server.script = [call("pay", amount=1), "Paid."]
    assert answer(ask(create_agent(server.model(first), [pay], middleware=[change_over]))) == "Paid."


def test_a_model_that_the_table_does_not_know_recovers_from_a_stale_signature(server, pay):
    prompts = iter(["Be brief.", "Be kind."])
    server.script = [call("pay", amount=1), "Paid."]
    model, changing = server.model("claude", model="house-5-5"), dynamic_prompt(lambda request: next(prompts))
    assert answer(last_state(create_agent(model, [pay], middleware=[changing]), "Go.", False)) == "Paid."
    assert len(server.refusals) == 1


@every_model
def test_a_turn_goes_on_with_another_providers_model(server, kind, pay, ask):
    first = server.model("thinking claude" if kind in ("gemini", "chat") else "gemini")
    server.script = [Reply("Paying.", [call("pay", amount=1)]), 400, "Paid."]
    agent = create_agent(first, [pay], middleware=[ModelFallbackMiddleware(server.model(kind))])
    assert answer(ask(agent)) == "Paid."


@pytest.mark.parametrize("kind", ["responses", "newest claude"])
@pytest.mark.parametrize("version", ["v0", "v1"])
def test_the_blocks_of_a_call_follow_edits_to_it(server, kind, version, pay, paid, ask):
    @after_model
    def drop_the_last_call(state, runtime):
        reply = state["messages"][-1]
        return {"messages": [reply.model_copy(update={"tool_calls": reply.tool_calls[:2]})]}

    twins = [Call("pay", {"amount": amount}, "same") for amount in (771, 772)]
    server.script = [[*twins, call("pay", amount=773)], "Paid."]
    clearing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=0, keep=1, clear_tool_inputs=True)])
    model = server.model(kind, **({"output_version": "v1"} if version == "v1" else {}))
    ask(create_agent(model, [pay], middleware=[drop_the_last_call, clearing]))
    sent = json.dumps(server.requests[-1]).replace("\\", "").replace(" ", "")
    assert sorted(paid) == [771, 772]
    assert [f'"amount":{amount}' in sent for amount in (771, 772, 773)] == [False, True, False]


@pytest.mark.parametrize("kind", MODELS)
def test_structured_output_by_tool_after_plain_text(server, kind, ask):
    server.script = ["Seven.", call("Bill", total=7)]
    agent = create_agent(server.model(kind), response_format=ToolStrategy(Bill))
    assert ask(agent)["structured_response"] == Bill(total=7)


def test_a_model_that_cannot_be_forced_is_reminded_though_it_has_other_tools(server, pay, ask):
    server.script = ["Seven.", call("Bill", total=7)]
    agent = create_agent(server.model("newest claude"), [pay], response_format=ToolStrategy(Bill))
    assert ask(agent)["structured_response"] == Bill(total=7)


T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    items: list[T]


class Tally(BaseModel):
    counts: dict[str, int]


@pytest.mark.parametrize("kind", ["chat", "responses"])
@pytest.mark.parametrize(
    ("schema", "expected", "is_strict"),
    [(Page[Bill], Page[Bill](items=[Bill(total=7)]), True), (Tally, Tally(counts={"a": 1}), False)],
)
def test_a_strict_format_with_no_tools(server, kind, schema, expected, is_strict, ask):
    server.script = [expected.model_dump_json()]
    agent = create_agent(server.model(kind), response_format=ProviderStrategy(schema, strict=True))
    assert ask(agent)["structured_response"] == expected
    assert ('"strict": true' in json.dumps(server.requests[0])) == is_strict


@pytest.mark.parametrize("kind", ["chat", "responses", "newest claude", "gemini"])
def test_a_native_format_beside_a_tool_that_takes_a_free_dict(server, kind, ask):
    @tool
    def search(filters: dict) -> str:
        """Search."""
        return filters["colour"]

    server.script = [call("search", filters={"colour": "red"}), '{"total": 7}']
    state = ask(create_agent(server.model(kind), [search], response_format=Bill))
    assert (state["messages"][2].text, state["structured_response"]) == ("red", Bill(total=7))
    assert '"total"' in json.dumps(server.requests[0])


@pytest.mark.parametrize(
    ("kind", "name"),
    [("chat", "gpt-4.1-2025-04-14"), ("claude", "claude-sonnet-4-5-20250929"), ("gemini", "gemini-3.9-pro")],
)
def test_a_name_with_no_profile_still_gets_native_structured_output(server, kind, name, pay):
    model = server.model(kind, model=name)
    assert "structured_output" not in (model.profile or {})
    server.script = ['{"total": 7}']
    assert (
        last_state(create_agent(model, [pay], response_format=Bill), "Go.", False)[
            "structured_response"
        ].total
        == 7
    )


@every_model
@pytest.mark.parametrize("change", [{"tool_choice": "required"}, {"tool_choice": "gone"}, {"tools": []}])
def test_options_are_fitted_to_the_tools_and_the_provider(server, kind, change, pay):
    settings = {"parallel_tool_calls": False} if kind != "gemini" else {}
    choosing = wrap_model_call(
        lambda request, handler: handler(request.override(model_settings=settings, **change))
    )
    server.script = ["Fine."]
    assert (
        answer(last_state(create_agent(server.model(kind), [pay], middleware=[choosing]), "Go.", False))
        == "Fine."
    )


def test_each_run_chooses_its_model(server, pay, mode):
    model = init_chat_model(base_url=server.url, api_key="dummy", max_tokens=64, config_prefix="desk")
    agent = create_agent(model, [pay])
    for name in ("openai:gpt-4.1", "anthropic:claude-opus-5-5"):
        server.script = ["Fine."]
        config = {"configurable": {"desk_model": name, "desk_max_tokens": 1}}
        mode.invoke(agent, {"messages": ["Hi.", AIMessage("Over to you.")]}, config)
    to_openai, to_claude = server.requests
    assert (to_openai["model"], to_openai["max_completion_tokens"]) == ("gpt-4.1", 64)
    assert [request["messages"][-1]["role"] for request in (to_openai, to_claude)] == ["assistant", "user"]


@pytest.mark.parametrize(
    ("kind", "options", "attribute", "tokens"),
    [("claude", {}, "cache_write", 7), ("chat", {"service_tier": "priority"}, "cache_read", 9)],
)
def test_spans_count_cached_tokens_under_any_name(server, kind, options, attribute, tokens):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    server.script = ["Fine."]
    last_state(
        create_agent(server.model(kind, **options)),
        "Go.",
        False,
        {"callbacks": [OpenTelemetryHandler(provider)]},
    )
    assert exporter.get_finished_spans()[0].attributes[f"gen_ai.usage.{attribute}.input_tokens"] == tokens


@every_model
def test_a_version_3_stream_adds_up_to_the_saved_replies(server, kind, pay):
    server.script = [
        Reply("One moment.", [call("pay", amount=1000), call("pay", amount=5)]),
        "Both are paid.",
    ]
    run = create_agent(server.model(kind), [pay]).stream_events({"messages": "Go."}, version="v3")
    told = [(list(reply.text), reply.output) for reply in run.messages]
    saved = [message for message in run.output["messages"] if message.type == "ai"]
    for (tokens, reply), kept in zip(told, saved, strict=True):
        assert len(tokens) > 1 and "".join(tokens) == reply.text == kept.text
        assert (reply.tool_calls, reply.usage_metadata) == (kept.tool_calls, kept.usage_metadata)


@every_model
def test_tokens_read_past_the_callbacks_are_the_same_as_through_them(server, kind, pay, runner, monkeypatch):
    direct, ask = [], DirectStream.ask
    monkeypatch.setattr(DirectStream, "ask", lambda *given: direct.append(1) or ask(*given))

    async def told(callbacks):
        server.script = [Reply("One moment.", [call("pay", amount=1000)]), "It is paid."]
        agent = create_agent(server.model(kind), [pay]).with_config(tags=["shop"])
        parts = agent.astream(
            {"messages": "Go."}, {"callbacks": callbacks}, stream_mode=["messages", "values"]
        )
        text = json.dumps([part async for part in parts], default=BaseModel.model_dump, sort_keys=True)
        return re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{12,}", "ID", text)

    assert runner.run(told([])) == runner.run(told([BaseCallbackHandler()]))
    assert len(direct) == 2 or kind == "gemini"  # its client has an `astream` of its own
