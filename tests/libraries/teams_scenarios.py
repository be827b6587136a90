"""langgraph-supervisor and langgraph-swarm."""

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolNode, create_react_agent
from langgraph.types import Command, interrupt
from langgraph_supervisor import create_supervisor
from langgraph_swarm import create_handoff_tool, create_swarm

from plait.testing import ScriptedModel, tool_call

ASK = {"messages": [("user", "Any rope?")]}


@tool
def order() -> str:
    """Order, once somebody agrees."""
    return f"Ordered: {interrupt('Order it?')}"


def replies(state):
    return [
        (message.name, message.text) for message in state["messages"] if message.type == "ai" and message.text
    ]


@pytest.mark.parametrize("make", [create_agent, create_react_agent])
def test_a_supervisor_waits_for_a_worker_that_pauses(invoke, thread, make):
    buyer = make(ScriptedModel([tool_call("order"), "Bought."]), [order], name="buyer")
    model = ScriptedModel([tool_call("transfer_to_buyer"), "It is coming."])
    team = create_supervisor([buyer], model=model, tools=ToolNode([]), add_handoff_back_messages=False)
    team = team.compile(InMemorySaver())
    assert invoke(team, ASK, thread)["__interrupt__"][0].value == "Order it?"
    assert team.get_state(thread, subgraphs=True).tasks[0].state.next == ("tools",)
    state = invoke(team, Command(resume="yes"), thread)
    assert replies(state) == [("buyer", "Bought."), ("supervisor", "It is coming.")]


def test_a_supervisor_hands_off_to_two_workers_at_once(invoke):
    workers = [create_agent(ScriptedModel([f"{name} has some."]), name=name) for name in ("north", "south")]
    model = ScriptedModel([[tool_call("transfer_to_north"), tool_call("transfer_to_south")], "Both do."])
    team = create_supervisor(workers, model=model, parallel_tool_calls=True, add_handoff_back_messages=False)
    said = replies(invoke(team.compile(), ASK))
    assert said == [("north", "north has some."), ("south", "south has some."), ("supervisor", "Both do.")]


def test_a_supervisor_refuses_a_worker_without_a_name():
    with pytest.raises(ValueError, match="specify a name"):
        create_supervisor([create_agent(ScriptedModel([]))], model=ScriptedModel([]))


def test_a_swarm_stays_with_the_agent_that_it_handed_off_to(invoke, thread):
    desk = create_agent(
        ScriptedModel([tool_call("transfer_to_yard")]), [create_handoff_tool(agent_name="yard")], name="desk"
    )
    yard = create_agent(ScriptedModel(["Four.", "None."]), name="yard")
    swarm = create_swarm([desk, yard], default_active_agent="desk").compile(InMemorySaver())
    assert ("desk", "yard") in [edge[:2] for edge in swarm.get_graph().edges]
    invoke(swarm, ASK, thread)
    state = invoke(swarm, {"messages": [("user", "Any tar?")]}, thread)
    assert state["active_agent"] == "yard" and replies(state) == [("yard", "Four."), ("yard", "None.")]
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool", "ai", "human", "ai"]
