"""Best-of-n voting and the usage meter."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

from plait import Command, create_agent, interrupt
from plait.middleware import (
    BestOfNMiddleware,
    ModelRetryMiddleware,
    ResponseCacheMiddleware,
    SummarizationMiddleware,
    UsageMeterMiddleware,
    after_agent,
)
from plait.testing import ScriptedModel, tool_call
from tests.middleware.shop import agent_of, ask_stock, every_call_has_one_result, results, texts


@pytest.mark.parametrize(
    ("script", "options", "winner"),
    [
        (["Lyon", "Paris", " paris"], {}, "Paris"),
        (["a", "b", "c"], {}, "a"),
        ([OSError(), OSError(), "c"], {}, "c"),
        (["", "", "c"], {}, "c"),
        (["no", "yes: x", "yes: y"], {"key": lambda response: response.result[0].text[:3]}, "yes: x"),
        (["a", "a", "longest"], {"score": lambda response: len(response.result[0].text)}, "longest"),
    ],
)
def test_only_the_winner_is_spoken(run, script, options, winner):
    assert run.spoken(agent_of(script, BestOfNMiddleware(max_concurrency=1, **options))) == winner


def test_samples_run_side_by_side_and_tool_calls_agree_by_their_arguments(run):
    together = threading.Barrier(3, timeout=10)

    def vote(item):
        return lambda prompt: (together.wait(), ask_stock(item))[1]

    state = run(agent_of([*map(vote, "abb"), "ok", "ok", "ok"], BestOfNMiddleware()))
    assert texts(results(state)) == ["4 x b"]


def test_the_error_is_raised_if_every_sample_fails(run):
    with pytest.raises(OSError, match="down"):
        run(agent_of([OSError("down")] * 2, BestOfNMiddleware(2)))


def costing(tokens, *calls):
    usage = {"input_tokens": tokens - 1, "output_tokens": 1, "total_tokens": tokens}
    return AIMessage("ok", tool_calls=list(calls), usage_metadata=usage)


def test_the_meter_counts_every_attempt_and_vote(run):
    script = [OSError(), costing(10), costing(20), costing(3), costing(4)]
    agent = agent_of(
        script, UsageMeterMiddleware(), BestOfNMiddleware(2), ModelRetryMiddleware(initial_delay=0)
    )
    usage = run(agent)["usage"]
    assert usage.pop("seconds") > 0
    assert usage == {
        "calls": 3, "failed_calls": 1, "estimated_calls": 0, "input_tokens": 28, "output_tokens": 2, "total_tokens": 30,
    }  # fmt: skip
    state = run(agent)
    assert (state["usage"]["total_tokens"], state["thread_usage"]["total_tokens"]) == (7, 37)


def test_a_cached_reply_costs_nothing(run):
    model, stack = ScriptedModel([costing(10)]), (UsageMeterMiddleware(), ResponseCacheMiddleware())
    assert [run(agent_of(model, *stack))["usage"]["total_tokens"] for _ in range(2)] == [10, 0]


def test_metering_leaves_tokens_streaming(run):
    parts = run.stream(agent_of(["one two"], UsageMeterMiddleware()))
    assert [message.text for message, _ in parts] == ["one", " two"]


def test_a_traced_run_is_metered_and_its_tracer_sees_every_vote(run):
    tracer = UsageMetadataCallbackHandler()
    reply = costing(10).model_copy(update={"response_metadata": {"model_name": "m"}})
    agent = agent_of([reply] * 3, UsageMeterMiddleware(), BestOfNMiddleware()).with_config(callbacks=[tracer])
    assert run(agent)["usage"]["total_tokens"] == tracer.usage_metadata["m"]["total_tokens"] == 30


def test_a_model_with_its_own_callbacks_is_counted(run):
    model = ScriptedModel([costing(10)]).with_config(callbacks=[])
    assert run(agent_of(model, UsageMeterMiddleware()))["usage"]["total_tokens"] == 10


def test_the_budget_ends_the_run_cleanly_across_a_pause(run):
    ended = []
    script = [costing(60, tool_call("confirm")), costing(60, *ask_stock("a")), costing(5)]
    closing = after_agent(name="closing")(lambda state, runtime: ended.append(True))
    agent = agent_of(script, UsageMeterMiddleware(run_budget=100), closing)
    run(agent)
    state = run(agent, Command(resume=1))
    assert texts(state)[-2:] == ["4 x a", "Stopped: this run has used 120 of its 100 tokens."]
    assert every_call_has_one_result(state["messages"]) and ended == [True]
    assert texts(run(agent))[-1] == "ok"


def test_the_thread_budget_holds_without_reported_usage_and_against_the_caller(run):
    agent = agent_of(["a long enough reply"], UsageMeterMiddleware(thread_budget=5))
    assert run(agent)["usage"]["estimated_calls"] == 1
    state = run(agent, {"messages": ["again"], "thread_usage": {"total_tokens": 0}})
    assert state["messages"][-1].response_metadata["finish_reason"] == "token_budget"


def spends(tokens, *calls):
    usage = {"input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens}
    return lambda prompt: AIMessage("x", usage_metadata=usage, tool_calls=[tool_call(name) for name in calls])


def test_the_meter_counts_every_call_under_the_run_wherever_it_is_listed(run):
    inner = ScriptedModel([spends(1000)], repeat=True)

    def delegate() -> str:
        """Ask an agent that has a meter of its own."""
        return str(
            create_agent(inner, middleware=[UsageMeterMiddleware()]).invoke({"messages": "go"})["usage"][
                "calls"
            ]
        )

    def direct(config: RunnableConfig) -> str:
        """Ask with callbacks of its own, and from a thread without the context."""
        with ThreadPoolExecutor() as pool:
            pool.submit(inner.invoke, "go", config).result()
        return inner.invoke("go", {"callbacks": [UsageMetadataCallbackHandler()]}).text

    summary = SummarizationMiddleware(
        ScriptedModel([spends(100)]), trigger=("messages", 4), keep=("messages", 3)
    )
    script = [spends(10, "delegate", "direct"), spends(10)]
    result = run(agent_of(script, summary, UsageMeterMiddleware(), tools=[delegate, direct]))
    assert (result["usage"]["total_tokens"], result["usage"]["calls"]) == (3120, 6)
    assert result["thread_usage"] == result["usage"] and texts(results(result))[0] == "1"


def test_what_a_sub_agent_spent_before_it_paused_still_counts(run):
    def ask() -> str:
        """Ask a person."""
        return interrupt("?")

    inner = create_agent(ScriptedModel([spends(1000, "ask"), spends(100)]), [ask])

    def delegate() -> str:
        """Ask an agent."""
        return inner.invoke({"messages": "go"})["messages"][-1].text

    agent = agent_of([spends(1, "delegate"), spends(1)], UsageMeterMiddleware(), tools=[delegate])
    run(agent)
    assert run(agent, Command(resume="yes"))["usage"]["total_tokens"] == 1102


def test_a_budget_stops_a_sub_agent_that_runs_away(run):
    def idle() -> str:
        """Do nothing."""
        return ""

    inner = create_agent(ScriptedModel([spends(400, "idle")], repeat=True), [idle])

    def delegate() -> str:
        """Ask an agent."""
        return inner.invoke({"messages": "go"})["messages"][-1].text

    result = run(agent_of([spends(1, "delegate")], UsageMeterMiddleware(run_budget=1000), tools=[delegate]))
    assert result["usage"]["total_tokens"] == 1201
    assert texts(result)[-2:] == ["Stopped: this run has used 1201 of its 1000 tokens."] * 2
