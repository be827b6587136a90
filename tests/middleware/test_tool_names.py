"""A misspelt name must not leave a tool without its guard."""

import pytest

from plait.errors import InvalidGraphError
from plait.middleware import (
    HumanInTheLoopMiddleware,
    LLMToolEmulator,
    TimeoutMiddleware,
    ToolCallLimitMiddleware,
    ToolRetryMiddleware,
)
from plait.testing import ScriptedModel, tool_call
from tests.middleware.shop import agent_of, results

GUARDS = {
    "approval": lambda name: HumanInTheLoopMiddleware({name: True}),
    "limit": lambda name: ToolCallLimitMiddleware(tool_name=name, run_limit=0),
    "emulator": lambda name: LLMToolEmulator(tools=[name], model=ScriptedModel([])),
    "timeout": lambda name: TimeoutMiddleware(tool=5, tools=[name]),
    "retry": lambda name: ToolRetryMiddleware(tools=iter([name])),
}


def refunds(order: int) -> str:
    """A tool that is added later, and whose name is nearly that of another."""
    return f"none for {order}"


def refund_under(guard):
    agent = agent_of([tool_call("refund", order=7), "Done."], guard)
    return results(agent.invoke({"messages": "Go."}, {"configurable": {"thread_id": "1"}}))[0].text


@pytest.mark.parametrize("name", ["refnud", "refunds", "REFUND"])
@pytest.mark.parametrize("guard", GUARDS)
def test_a_name_that_is_nearly_a_tools_is_refused(guard, name):
    with pytest.raises(InvalidGraphError, match=f"no tool '{name}'. Did you mean 'refund'"):
        agent_of([], GUARDS[guard](name))


@pytest.mark.parametrize("name", ["send_email", refunds])
@pytest.mark.parametrize("guard", ["limit", "emulator", "timeout", "retry"])
def test_a_tool_that_comes_later_can_be_named(guard, name):
    assert refund_under(GUARDS[guard](name)) == "refunded 7"


@pytest.mark.parametrize("rules", [{"send_email": True}, {"refunds": True, "refund": False}])
def test_approval_can_wait_for_a_tool_that_comes_later(rules):
    assert refund_under(HumanInTheLoopMiddleware(rules)) == "refunded 7"
