import pickle

import pytest

from plait import Command
from plait.middleware import (
    ModelCallLimitExceededError,
    ModelCallLimitMiddleware,
    ToolCallLimitExceededError,
    ToolCallLimitMiddleware,
    after_model,
)
from plait.testing import tool_call
from tests.middleware.shop import agent_of, ask_stock, every_call_has_one_result, results, texts


def test_the_run_limit_starts_again_and_the_thread_limit_does_not(run):
    agent = agent_of([ask_stock("a"), "two"], ModelCallLimitMiddleware(run_limit=1, thread_limit=2))
    assert "run limit (1/1)" in texts(run(agent))[-1]
    assert texts(run(agent))[-1] == "two"
    last = run(agent)
    assert "thread limit (2/2)" in texts(last)[-1] and last.keys() == {"messages"}


def test_calls_count_although_a_later_hook_jumps_back_to_the_model(run):
    @after_model
    def insist(state, runtime):
        return None if state["messages"][-1].text == "good" else {"jump_to": "model"}

    agent = agent_of(["bad", "good", "bad", "bad", "bad"], ModelCallLimitMiddleware(run_limit=3), insist)
    assert texts(run(agent))[-1] == "good"
    assert texts(run(agent))[-4:] == ["bad", "bad", "bad", "Model call limits exceeded: run limit (3/3)"]


def test_a_call_that_a_hook_ends_the_run_on_counts_for_the_thread_and_not_for_the_next_run(run):
    stop = after_model(lambda state, runtime: {"jump_to": "end"})
    agent = agent_of(["one", "two"], ModelCallLimitMiddleware(run_limit=1, thread_limit=2), stop)
    assert [texts(run(agent))[-1] for _ in range(3)] == [
        "one",
        "two",
        "Model call limits exceeded: thread limit (2/2)",
    ]


def test_calls_over_the_limit_are_refused_and_the_rest_run(run):
    script = [[*ask_stock("a", "b"), tool_call("refund", order=1)], "ok"]
    state = run(agent_of(script, ToolCallLimitMiddleware(tool_name="stock", run_limit=1)))
    assert [result.text for result in results(state) if result.status != "error"] == ["4 x a", "refunded 1"]
    assert every_call_has_one_result(state["messages"])


def test_ending_at_the_limit_leaves_no_call_unanswered(run):
    state = run(agent_of([ask_stock(*"abc")], ToolCallLimitMiddleware(run_limit=1, exit_behavior="end")))
    assert every_call_has_one_result(state["messages"])
    assert {result.status for result in results(state)} == {"error"}
    assert "3/1 calls" in texts(state)[-1]


def test_two_limits_answer_a_call_once(run):
    limits = ToolCallLimitMiddleware(run_limit=1), ToolCallLimitMiddleware(tool_name="stock", run_limit=1)
    assert every_call_has_one_result(run(agent_of([ask_stock(*"abc"), "ok"], *limits))["messages"])


@pytest.mark.parametrize(
    ("limit", "error"),
    [
        (ModelCallLimitMiddleware, ModelCallLimitExceededError),
        (ToolCallLimitMiddleware, ToolCallLimitExceededError),
    ],
)
def test_a_limit_can_raise_an_error_that_crosses_processes(run, limit, error):
    with pytest.raises(error, match="run limit") as caught:
        run(agent_of([ask_stock("a", "b")], limit(run_limit=1, exit_behavior="error")))
    assert pickle.loads(pickle.dumps(caught.value)).run_limit == 1


@pytest.mark.parametrize(
    "limit", [ModelCallLimitMiddleware(run_limit=1), ToolCallLimitMiddleware(run_limit=1)]
)
def test_a_run_limit_holds_across_a_pause(run, limit):
    def reply(prompt):
        return {"hello": tool_call("confirm"), "again": ask_stock("rope"), "got 3": ask_stock("tar")}.get(
            prompt[-1].text, "ok"
        )

    agent = agent_of([reply] * 6, limit)
    run(agent)
    assert "4 x tar" not in texts(run(agent, Command(resume=3)))
    assert "4 x rope" in texts(run(agent, "again"))
