import pytest
from langchain_core.messages import ToolMessage
from pydantic import ValidationError

from plait import Command, create_agent, interrupt
from plait.checkpoint import InMemorySaver
from plait.errors import InvalidResumeError
from plait.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ToolCallLimitMiddleware,
    ToolErrorMiddleware,
    ToolRetryMiddleware,
    after_model,
    wrap_tool_call,
)
from plait.testing import ScriptedModel, tool_call
from tests.middleware.shop import (
    agent_of,
    ask_stock,
    every_call_has_one_result,
    refund,
    results,
    stock,
    texts,
)


def decide(*decisions):
    return Command(resume={"decisions": list(decisions)})


def edit(name, **args):
    return {"type": "edit", "edited_action": {"name": name, "args": args}}


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize(
    ("decision", "ending", "status"),
    [
        ({"type": "approve"}, "4 x rope", "success"),
        (edit("stock", item="tar"), 'stock with arguments {"item": "tar"}.\n\n4 x tar', "success"),
        ({"type": "reject", "message": "not today"}, "not today", "error"),
        ({"type": "respond", "message": "plenty"}, "plenty", "success"),
    ],
)
def test_each_decision(run, mode, decision, ending, status):
    agent = agent_of(
        [ask_stock("rope"), "ok"], HumanInTheLoopMiddleware({"stock": True}, interrupt_mode=mode)
    )
    assert not results(run(agent))
    state = run(agent, decide(decision) if mode == "batched" else Command(resume=decision))
    [result] = results(state)
    assert result.text.endswith(ending) and result.status == status
    assert state["messages"][1].tool_calls[0]["args"] == {"item": "rope"}
    assert state.keys() == {"messages"}


def test_only_calls_that_need_review_and_could_run_are_shown(run):
    config = {
        "allowed_decisions": ["approve"],
        "when": lambda request: request.tool_call["args"]["item"] != "air",
        "description": lambda call, state, runtime: f"Count {call['args']['item']}?",
    }
    stack = HumanInTheLoopMiddleware({"stock": config, "refund": False}), ToolCallLimitMiddleware(run_limit=3)
    state = run(agent_of([[tool_call("refund", order=1), *ask_stock("air", "rope", "tar")]], *stack))
    assert state["__interrupt__"][0].value == {
        "action_requests": [{"name": "stock", "args": {"item": "rope"}, "description": "Count rope?"}],
        "review_configs": [{"action_name": "stock", "allowed_decisions": ["approve"]}],
    }


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        (Command(resume="yes"), "Resume with"),
        (decide(), "Number of human decisions"),
        (decide("approve"), "not allowed"),
        (decide({"type": "reject"}), "not allowed"),
        (decide({"type": "edit"}), "edited_action"),
        (decide({"type": "respond"}), "message"),
    ],
)
def test_a_bad_answer_leaves_the_question_open(run, bad, complaint):
    review = HumanInTheLoopMiddleware({"stock": {"allowed_decisions": ["approve", "edit", "respond"]}})
    agent = agent_of([ask_stock("rope"), "ok"], review)
    run(agent)
    with pytest.raises(ValueError, match=complaint):
        run(agent, bad)
    assert agent.get_state(run.config).interrupts
    assert texts(results(run(agent, decide({"type": "approve"})))) == ["4 x rope"]


def test_a_per_call_edit_must_fit_the_tool(run):
    review = HumanInTheLoopMiddleware({"refund": {"allowed_decisions": ["edit"]}}, interrupt_mode="per_call")
    agent = agent_of([tool_call("refund", order=1), "ok"], review)
    run(agent)
    for bad in (edit("refund", order="all"), edit("stock", item="rope"), {"type": "approve"}):
        with pytest.raises(ValidationError):
            run(agent, Command(resume=bad))
    assert results(run(agent, Command(resume=edit("refund", order=2))))[0].text.endswith("refunded 2")


def test_an_edit_may_change_the_tool_and_is_not_replayed_when_an_id_is_used_again(run):
    first, second = ({**call, "id": "same"} for call in ask_stock("rope", "air"))
    config = {"allowed_decisions": ["edit"], "when": lambda r: r.tool_call["args"]["item"] == "rope"}
    agent = agent_of([first, second, "ok"], HumanInTheLoopMiddleware({"stock": config}, edit_notice=None))
    run(agent)
    assert texts(results(run(agent, decide(edit("refund", order=7))))) == ["refunded 7", "4 x air"]


def test_a_new_message_cancels_the_call_under_review(run):
    model = ScriptedModel([ask_stock("rope"), "fine"])
    agent = agent_of(model, HumanInTheLoopMiddleware({"stock": True}))
    run(agent)
    run(agent, "never mind")
    assert every_call_has_one_result(model.prompts[1]) and "4 x rope" not in texts(model.prompts[1])


def test_a_jump_to_tools_does_not_run_a_rejected_call(run):
    @after_model(can_jump_to=["tools"])
    def hurry(state, runtime):
        return {"jump_to": "tools"}

    agent = agent_of([ask_stock("rope"), "ok"], hurry, HumanInTheLoopMiddleware({"stock": True}))
    run(agent)
    assert [result.status for result in results(run(agent, decide({"type": "reject"})))] == ["error"]


@pytest.mark.parametrize(("direct", "last"), [("stock", "ok"), ("refund", "refunded 7")])
def test_return_direct_follows_the_tool_that_ran(run, direct, last):
    tools = [tool.model_copy(update={"return_direct": tool.name == direct}) for tool in (stock, refund)]
    review = HumanInTheLoopMiddleware({"stock": True}, edit_notice=None)
    agent = agent_of([ask_stock("rope"), "ok"], review, tools=tools)
    run(agent)
    assert texts(run(agent, decide(edit("refund", order=7))))[-1] == last


def deploys(before, after):
    """Two versions of one agent, whose model asks for a refund and a stock count."""
    saver, reply = InMemorySaver(), [tool_call("refund", order=7), tool_call("stock", item="rope")]
    return [
        create_agent(ScriptedModel(script), [refund, stock], middleware=[review], checkpointer=saver)
        for script, review in (([reply], before), (["done"], after))
    ]


def per_call(rules):
    return HumanInTheLoopMiddleware(rules, interrupt_mode="per_call")


EDIT = {"type": "edit", "edited_action": {"name": "refund", "args": {"order": 8}}}


@pytest.mark.parametrize(("decision", "result"), [({"type": "reject"}, "rejected"), (EDIT, "refunded 8")])
@pytest.mark.parametrize("now", [HumanInTheLoopMiddleware, per_call])
@pytest.mark.parametrize("then", [HumanInTheLoopMiddleware, per_call])
def test_a_decision_holds_though_its_tool_is_no_longer_reviewed(run, then, now, decision, result):
    old, new = deploys(then({"refund": True}), now({"other": True}))
    run(old)
    answer = Command(resume=decision) if then is per_call else decide(decision)
    outcomes = {message.name: message.text for message in results(run(new, answer))}
    assert result in outcomes["refund"] and outcomes["stock"] == "4 x rope"


@wrap_tool_call
def ask_first(request, handler):
    if request.tool_call["name"] == "refund" and interrupt("Sure?") == {"type": "reject"}:
        return ToolMessage("rejected", name="refund", tool_call_id=request.tool_call["id"])
    return handler(request)


@pytest.mark.parametrize(
    "now", [AgentMiddleware(), ToolErrorMiddleware(lambda *_: "Failed."), ToolRetryMiddleware()]
)
@pytest.mark.parametrize("then", [per_call({"refund": True}), ask_first])
def test_a_held_call_does_not_run_once_the_wrapper_that_asked_is_gone(run, then, now):
    old, new = deploys(then, now)
    run(old)
    with pytest.raises(InvalidResumeError, match=rf"'refund' waits for an answer to {then.name}\."):
        run(new, Command(resume={"type": "reject"}))
    again = create_agent(
        ScriptedModel(["done"]), [refund, stock], middleware=[then], checkpointer=old.checkpointer
    )
    outcomes = {
        message.name: message.text for message in results(run(again, Command(resume={"type": "reject"})))
    }
    assert "rejected" in outcomes["refund"]


@pytest.mark.parametrize("rules", [{"stock": True}, {"stock": True, "refund": True}])
def test_an_approval_is_not_passed_on_to_a_call_that_was_not_shown(run, rules):
    old, new = deploys(HumanInTheLoopMiddleware({"refund": True}), HumanInTheLoopMiddleware(rules))
    run(old)
    paused = run(new, decide({"type": "approve"}))
    assert [action["name"] for action in paused["__interrupt__"][0].value["action_requests"]] == ["stock"]
    outcomes = {message.name: message.text for message in results(run(new, decide({"type": "reject"})))}
    assert outcomes["refund"] == "refunded 7" and "rejected" in outcomes["stock"]


def test_a_call_that_changed_after_it_was_shown_is_shown_again(run):
    agent = agent_of([tool_call("refund", order=7), "done"], HumanInTheLoopMiddleware({"refund": True}))
    reply = run(agent)["messages"][-1]
    reply.tool_calls[0]["args"]["order"] = 900
    result = run(agent, Command(update={"messages": [reply]}, resume={"decisions": [{"type": "approve"}]}))
    assert result["__interrupt__"][0].value["action_requests"][0]["args"] == {"order": 900}


def test_an_edit_into_another_tool_obeys_that_tools_rules(run):
    rules = {"stock": True, "refund": {"allowed_decisions": ["approve", "reject"]}}
    agent = agent_of([ask_stock("rope"), "done"], HumanInTheLoopMiddleware(rules))
    run(agent)
    with pytest.raises(ValueError, match="cannot be edited into 'refund'"):
        run(agent, decide(EDIT))
    assert texts(results(run(agent, decide({"type": "approve"})))) == ["4 x rope"]


def test_a_function_stands_for_the_name_of_its_tool(run):
    def pay() -> str:
        """Pay."""
        raise AssertionError("it ran without review")

    agent = agent_of([tool_call("pay")], HumanInTheLoopMiddleware({pay: True}), tools=[pay])
    assert run(agent)["__interrupt__"][0].value["action_requests"][0]["name"] == "pay"
