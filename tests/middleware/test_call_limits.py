import pickle

import pytest

from plait import Command
from plait.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitExceededError,
    ModelCallLimitMiddleware,
    ToolCallLimitExceededError,
    ToolCallLimitMiddleware,
    after_model,
)
from plait.testing import tool_call
from tests.middleware.shop import agent_of, ask_stock, every_call_has_one_result, refund, results, texts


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


def into_refunds(*orders):
    edits = [{"name": "refund", "args": {"order": order}} for order in orders]
    return Command(resume={"decisions": [{"type": "edit", "edited_action": edit} for edit in edits]})


def refunded(state):
    return [int(text.split()[-1]) for text in texts(results(state)) if "refunded " in text]


@pytest.mark.parametrize("order", [1, -1], ids=["review first", "limit first"])
def test_calls_that_a_reviewer_edits_into_the_limited_tool_count(run, order):
    script = [[*ask_stock("a", "b"), tool_call("refund", order=1)], "ok", tool_call("refund", order=4), "ok"]
    limit = ToolCallLimitMiddleware(tool_name="refund", thread_limit=2)
    agent = agent_of(script, *[HumanInTheLoopMiddleware({"stock": True}), limit][::order])
    run(agent)
    state = run(agent, into_refunds(2, 3))
    assert refunded(state) == [2, 1] and every_call_has_one_result(state["messages"])
    assert refunded(run(agent)) == [2, 1]


@pytest.mark.parametrize("tool_name", [None, "refund"])
def test_an_edit_does_not_count_a_call_again(run, tool_name):
    limit = ToolCallLimitMiddleware(tool_name=tool_name, run_limit=1)
    agent = agent_of([tool_call("refund", order=1), "ok"], HumanInTheLoopMiddleware({"refund": True}), limit)
    run(agent)
    assert refunded(run(agent, into_refunds(2))) == [2]


@after_model
def straight_to_the_tools(state, runtime):
    return {"jump_to": "tools"}


def test_calls_count_although_a_hook_jumps_straight_to_the_tools(run):
    refunds = [tool_call("refund", order=order) for order in range(6)]
    limit = ToolCallLimitMiddleware(run_limit=2, thread_limit=3)
    agent = agent_of([refunds[0], refunds[1:3], "ok", refunds[3:], "ok"], limit, straight_to_the_tools)
    assert refunded(run(agent)) == [0, 1]
    assert refunded(run(agent)) == [0, 1, 3]

    limit = ToolCallLimitMiddleware(run_limit=1, exit_behavior="error")
    with pytest.raises(ToolCallLimitExceededError, match="2/1 calls"):
        run(agent_of([refunds[:2]], limit, straight_to_the_tools))


def test_a_subclass_may_exempt_calls_whatever_its_name(run):
    class Lenient(ToolCallLimitMiddleware):
        name = "limits:lenient"

        def after_model(self, state, runtime):
            return None

    assert refunded(run(agent_of([tool_call("refund", order=1), "ok"], Lenient(run_limit=0)))) == [1]


def test_a_tool_stands_for_its_name(run):
    limit = ToolCallLimitMiddleware(tool_name=refund, run_limit=0)
    assert refunded(run(agent_of([tool_call("refund", order=1), "ok"], limit))) == []
