"""langchain-anthropic and Anthropic's own client, against a scripted server on loopback."""

import subprocess
import sys
from pathlib import Path

import anthropic
import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel

from plait import START, MessagesState, RetryPolicy, StateGraph, create_agent
from plait.agents import ToolStrategy
from plait.checkpoint import SqliteSaver
from plait.compat.react_agent import create_react_agent
from plait.errors import PlaitWarning
from plait.middleware import ModelRetryMiddleware
from plait.telemetry import OpenTelemetryHandler
from tests.ecosystem.providers.replies import Reply, call

QUESTION = {"messages": "Pay the bill."}
THREAD = {"configurable": {"thread_id": "1"}}
STREAMING = {"stream_mode": ["messages", "values"]}


@pytest.fixture
def model(server):
    return server.model("claude", model="claude-test")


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


@pytest.fixture
def saver(tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        yield saver


def test_parallel_tool_calls_come_back_in_one_user_turn(server, model, pay, saver, mode):
    calls = [call("pay", amount=1000), call("pay", amount=2000)]
    server.script = [Reply("Paying now.", calls), "Both are paid.", "Welcome."]
    agent = create_agent(model, [pay], system_prompt="Be brief.", checkpointer=saver)
    parts = mode.stream(agent, QUESTION, THREAD, **STREAMING)
    tokens = [
        data[0].text for kind, data in parts if kind == "messages" and data[1]["langgraph_node"] == "model"
    ]
    assert list(filter(None, tokens)) == ["Pa", "ying n", "ow.", "Bo", "th are pa", "id."]

    assert mode.invoke(agent, {"messages": "Thanks."}, THREAD)["messages"][-1].text == "Welcome."
    sent = server.requests[-1]
    assert sent["system"] == "Be brief." and [tool["name"] for tool in sent["tools"]] == ["pay"]
    said, *uses = sent["messages"][1]["content"]
    assert (said["text"], [use["input"] for use in uses]) == ("Paying now.", [each.args for each in calls])
    assert [block["content"] for block in sent["messages"][2]["content"]] == ["Paid 1000.", "Paid 2000."]


def test_structured_output_is_asked_for_again_when_it_is_invalid(server, model):
    class Bill(BaseModel):
        total: int

    server.script = [[call("Bill", total="lots")], [call("Bill", total=7)]]
    result = create_agent(model, response_format=ToolStrategy(Bill)).invoke(QUESTION)
    assert result["structured_response"] == Bill(total=7)
    assert server.requests[0]["tool_choice"]["type"] == "any"


def test_rate_limits_are_retried_and_bad_requests_are_not(server, model, mode):
    def ask(state):
        return {"messages": model.invoke(state["messages"])}

    graph = StateGraph(MessagesState).add_node(ask, retry_policy=RetryPolicy(0, jitter=False))
    agent = create_agent(model, middleware=[ModelRetryMiddleware(initial_delay=0)])
    for retrying in (agent, graph.add_edge(START, "ask").compile()):
        server.script = [429, 529, "Done now.", 400]
        assert [m.text for m in mode.invoke(retrying, QUESTION)["messages"]] == ["Pay the bill.", "Done now."]
        with pytest.raises(anthropic.BadRequestError):
            mode.invoke(retrying, QUESTION)


def test_a_thread_resumes_after_a_rate_limit_without_repeating_its_tool(
    server, model, pay, paid, saver, mode
):
    server.script = [[call("pay", amount=1000)], 429, "It is paid."]
    agent = create_agent(model, [pay], checkpointer=saver)
    with pytest.raises(anthropic.RateLimitError):
        mode.invoke(agent, QUESTION, THREAD)
    assert mode.invoke(agent, None, THREAD)["messages"][-1].text == "It is paid."
    assert paid == [1000]


@pytest.mark.parametrize("how", ["hanging up", "error event"])
def test_a_broken_stream_saves_nothing_and_can_be_resumed(server, model, pay, paid, saver, mode, how):
    calls = [call("pay", amount=1000)]
    server.script = [Reply("Paying now.", calls, broken=how), calls, "It is paid."]
    agent = create_agent(model, [pay], checkpointer=saver)
    with pytest.raises(Exception, match="Overloaded" if how == "error event" else "closed|Connection"):
        mode.stream(agent, QUESTION, THREAD, **STREAMING)
    state = agent.get_state(THREAD)
    assert (len(state.values["messages"]), state.next, paid) == (1, ("model",), [])
    assert mode.stream(agent, None, THREAD, **STREAMING)[-1][1]["messages"][-1].text == "It is paid."
    assert paid == [1000]


@pytest.mark.parametrize("how", ["hanging up", "error event"])
def test_a_retried_stream_starts_a_new_message(server, model, mode, how):
    server.script = [Reply("First attempt", broken=how), "Second attempt"]
    agent = create_agent(model, middleware=[ModelRetryMiddleware(initial_delay=0)])
    parts, by_id = mode.stream(agent, QUESTION, **STREAMING), {}
    for chunk, _ in (data for kind, data in parts if kind == "messages"):
        by_id[chunk.id] = by_id.get(chunk.id, "") + chunk.text
    _, saved = parts[-1][1]["messages"]
    assert list(by_id.values()) == ["First atte", "Second attempt"]
    assert by_id[saved.id] == saved.text == "Second attempt"


def test_create_react_agent_does_not_run_a_call_that_was_cut_short(server, model, pay, paid, mode):
    server.script = [Reply(calls=[call("pay", amount=1000)], ending="max_tokens", cut=True)]
    with pytest.warns(PlaitWarning, match="'pay'"):
        mode.stream(create_react_agent(model, [pay]), QUESTION, **STREAMING)
    assert paid == []


def test_spans_describe_a_streamed_call(server, model):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    server.script = ["It is paid."]
    list(create_agent(model).stream(QUESTION, {"callbacks": [OpenTelemetryHandler(provider)]}, **STREAMING))
    chat = exporter.get_finished_spans()[0]
    assert (chat.name, chat.attributes["gen_ai.provider.name"]) == ("chat claude-test", "anthropic")
    assert chat.attributes["gen_ai.response.finish_reasons"] == ("end_turn",)
    assert chat.attributes["gen_ai.usage.output_tokens"] == 5
    assert chat.attributes["gen_ai.response.time_to_first_chunk"] > 0


def test_a_call_left_unanswered_does_not_break_the_thread(server, model, pay, paid):
    abandoned = AIMessage("", tool_calls=[{"name": "pay", "args": {"amount": 5}, "id": "toolu_1"}])
    history = [("user", "Pay."), abandoned, ("user", "No, stop.")]
    with pytest.raises(anthropic.BadRequestError, match="toolu_1"):
        model.invoke(history)
    server.script = ["Stopped."]
    assert create_agent(model, [pay]).invoke({"messages": history})["messages"][-1].text == "Stopped."
    assert paid == []


def test_the_providers_own_middleware_works_under_plait_run(server, tmp_path):
    server.script = ["Cached."]
    (tmp_path / "main.py").write_text(f"""
from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware, ClaudeBashToolMiddleware

model = init_chat_model("anthropic:claude-test", base_url={server.url!r}, api_key="x", max_tokens=64)
agent = create_agent(model, system_prompt="Be brief.", middleware=[AnthropicPromptCachingMiddleware()])
print(type(agent).__module__.split(".")[0], agent.invoke({QUESTION})["messages"][-1].text)
try:
    ClaudeBashToolMiddleware()
except TypeError as error:
    print(error)
""")
    command = [Path(sys.executable).with_name("plait"), "run", tmp_path / "main.py"]
    answer, refusal = subprocess.check_output(command, text=True).splitlines()
    assert answer == "plait Cached." and "does not offer" in refusal
    assert server.requests[0]["system"][0]["cache_control"]["type"] == "ephemeral"
