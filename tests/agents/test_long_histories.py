"""Only the end of a long thread is searched for calls without a result."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from plait.agents.history import with_every_call_answered
from plait.testing import tool_call


@pytest.mark.parametrize("followed_by", ["results", "notes"])
def test_the_last_replys_open_call_is_closed_however_much_follows_it(followed_by):
    lost, *others = [tool_call("stock", item=str(n)) for n in range(81 if followed_by == "results" else 1)]
    after = [ToolMessage("4", tool_call_id=call["id"]) for call in others] or [HumanMessage("Well?")] * 80
    repaired = with_every_call_answered(
        [HumanMessage("Go."), AIMessage("", tool_calls=[lost, *others]), *after]
    )
    assert [each.tool_call_id for each in repaired if each.type == "tool" and each.status == "error"] == [
        lost["id"]
    ]
