import asyncio
import sys
import threading

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool

from plait import START, Command, MessagesState, StateGraph, create_agent, interrupt
from plait.agents import ToolRuntime
from plait.checkpoint import InMemorySaver
from plait.errors import InvalidGraphError, InvalidUpdateError, PlaitWarning
from plait.middleware import AgentMiddleware
from plait.testing import ScriptedModel, tool_call
from tests.agents.shop import one_lookup, stock, unanswered
from tests.graph.harness import PATIENCE, THREAD, questions, say, texts


@pytest.mark.parametrize("prompt", ["be brief", SystemMessage("be brief")])
def test_model_and_tools_take_turns(run, prompt):
    model = one_lookup()
    result = run(create_agent(model, [stock], system_prompt=prompt, name="clerk"), say())
    assert (list(result), texts(result)) == (["messages"], ["hello", "", "4 x rope", "done"])
    assert texts(model.prompts[1]) == ["be brief", "hello", "", "4 x rope"]
    assert result["messages"][-1].name == "clerk"


@pytest.mark.parametrize("id", [None, "", "a"])
def test_calls_with_the_same_id_or_none_each_get_their_own_result(run, id):
    calls = [{"name": "stock", "args": {"item": item}, "id": id} for item in ("rope", "tar")]
    model = ScriptedModel([AIMessage("", tool_calls=calls), "done"])
    result = run(create_agent(model, [stock]), say())
    assert texts(result) == ["hello", "", "4 x rope", "4 x tar", "done"]
    given = [call["id"] for call in result["messages"][1].tool_calls]
    assert given == [message.tool_call_id for message in result["messages"][2:4]]
    assert all(given) and given[0] != given[1] and (given[0] == id or not id)


def test_functions_provider_tools_and_middleware_tools_are_offered():
    def price(item: str) -> int:
        """Price an item."""

    class Stockroom(AgentMiddleware):
        tools = [stock]

    model = ScriptedModel("ok")
    create_agent(model, [price, {"type": "web_search"}], middleware=[Stockroom()]).invoke(say())
    offered = [item.get("function", {}).get("name", item["type"]) for item in model.settings[0]["tools"]]
    assert offered == ["stock", "price", "web_search"]


def test_sync_and_async_tools_run_side_by_side_and_answer_in_order(run):
    meeting = threading.Barrier(3)

    @tool
    def blocking(n: int) -> int:
        """Meet."""
        meeting.wait(PATIENCE)
        return n

    @tool
    async def awaiting(n: int) -> int:
        """Meet."""
        await asyncio.to_thread(meeting.wait, PATIENCE)
        return n

    calls = [tool_call("blocking", n=1), tool_call("awaiting", n=2), tool_call("blocking", n=3)]
    result = run(create_agent(ScriptedModel([calls, "done"]), [blocking, awaiting]), say())
    assert texts(result)[2:] == ["1", "2", "3", "done"]


@pytest.mark.parametrize(("names", "last"), [(["receipt"], "printed"), (["receipt", "stock"], "done")])
def test_return_direct_ends_the_run_if_every_call_is_direct(run, names, last):
    receipt = tool("receipt", description="Print.", return_direct=True)(lambda item: "printed")
    model = ScriptedModel([[tool_call(name, item="rope") for name in names], "done"])
    assert texts(run(create_agent(model, [stock, receipt]), say()))[-1] == last


def garbled(identity):
    return AIMessage(
        "", invalid_tool_calls=[{"name": "stock", "args": '{"item": ', "id": identity, "error": None}]
    )


@pytest.mark.parametrize(
    ("reply", "feedback"),
    [
        (tool_call("stok", item="rope"), "stock"),
        (tool_call("stock", thing="rope"), "item"),
        (garbled("g"), "JSON"),
    ],
)
def test_model_hears_of_its_mistake_and_gets_another_go(run, reply, feedback):
    model = ScriptedModel([reply, "sorry"])
    run(create_agent(model, [stock]), say())
    assert (unanswered(model.prompts[1]), model.prompts[1][-1].status) == ([], "error")
    assert feedback in model.prompts[1][-1].content


def test_garbled_calls_are_not_retried_for_ever(run):
    model = ScriptedModel([garbled(str(n)) for n in range(9)])
    with pytest.warns(PlaitWarning, match="'stock'.*could not be parsed"):
        run(create_agent(model, [stock]), say())
    assert len(model.prompts) == 3


@tool
def approve() -> str:
    """Ask for approval."""
    return interrupt("sure?")


def test_call_left_open_by_a_new_message_is_answered_as_cancelled(run):
    model = ScriptedModel([[tool_call("approve"), tool_call("stock", item="rope")], "fine"])
    agent = create_agent(model, [approve, stock], checkpointer=InMemorySaver())
    run(agent, say(), THREAD)
    result = run(agent, say("never mind"), THREAD)
    assert unanswered(model.prompts[1]) == unanswered(result["messages"]) == []
    finished, cancelled, *rest = texts(result)[2:]
    assert (finished, rest) == ("4 x rope", ["never mind", "fine"])
    assert "cancelled" in cancelled


def test_call_can_be_edited_or_answered_at_a_breakpoint(run):
    def paused():
        agent = create_agent(one_lookup(), [stock], checkpointer=InMemorySaver(), interrupt_before=["tools"])
        return agent, run(agent, say(), THREAD)["messages"][-1]

    agent, reply = paused()
    reply.tool_calls[0]["args"]["item"] = "tar"
    agent.update_state(THREAD, {"messages": [reply]})
    assert texts(run(agent, None, THREAD))[2:] == ["4 x tar", "done"]

    agent, reply = paused()
    agent.update_state(
        THREAD, {"messages": [ToolMessage("none", tool_call_id=reply.tool_calls[0]["id"])]}, "tools"
    )
    assert texts(run(agent, None, THREAD))[2:] == ["none", "done"]


def test_agent_inside_a_tool_pauses_the_outer_one_and_resumes(run):
    inner = create_agent(
        ScriptedModel([tool_call("approve"), lambda prompt: f"heard {prompt[-1].text}"]), [approve]
    )
    delegate = tool("delegate", description="Delegate.")(lambda: texts(inner.invoke(say()))[-1])
    agent = create_agent(
        ScriptedModel([tool_call("delegate"), "done"]), [delegate], checkpointer=InMemorySaver()
    )
    assert questions(run(agent, say(), THREAD)) == ["sure?"]
    assert texts(run(agent, Command(resume="yes"), THREAD))[2:] == ["heard yes", "done"]


@tool
def hand_over(runtime: ToolRuntime) -> Command:
    """Pass the conversation to the clerk."""
    messages = [*runtime.state["messages"], ToolMessage("handed", tool_call_id=runtime.tool_call_id)]
    return Command(graph=Command.PARENT, goto="clerk", update={"messages": messages})


def test_supervisor_hands_over_and_takes_back(run):
    boss = create_agent(ScriptedModel([tool_call("hand_over"), "summary"]), [hand_over], name="boss")
    builder = (
        StateGraph(MessagesState).add_node(boss).add_node(create_agent(one_lookup(), [stock], name="clerk"))
    )
    result = run(builder.add_edge(START, "boss").add_edge("clerk", "boss").compile(), say())
    assert texts(result) == ["hello", "", "handed", "", "4 x rope", "done", "summary"]


def test_every_parallel_command_to_the_parent_counts(run):
    book = tool("book", description="Book.")(
        lambda what: Command(graph=Command.PARENT, update={"messages": [HumanMessage(what)]})
    )
    agent = create_agent(ScriptedModel([[tool_call("book", what=what) for what in ("bed", "car")]]), [book])
    graph = StateGraph(MessagesState).add_node("clerk", agent).add_edge(START, "clerk").compile()
    assert texts(run(graph, say())) == ["hello", "bed", "car"]


def test_bare_list_of_messages_is_refused_before_the_model_is_called(run):
    with pytest.raises(InvalidUpdateError, match="Expected dict"):
        run(create_agent(ScriptedModel()), [("user", "hello")])


def test_missing_provider_package_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_openai", None)
    with pytest.raises(ImportError, match="pip install langchain-openai"):
        create_agent("openai:gpt-4")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "opnai:gpt"}, "Did you mean 'openai'"),
        ({"tools": [stock, tool("stock", description="Other.")(lambda: "")]}, "named 'stock'"),
        ({"middleware": [AgentMiddleware]}, "Pass an instance"),
        ({"middleware": [print]}, "Use a decorator"),
        ({"middleware": [AgentMiddleware(), AgentMiddleware()]}, "'AgentMiddleware'.*own `name`"),
        ({"state_schema": dict}, "state_schema of create_agent"),
        ({"response_format": int}, "Unsupported schema type <class 'int'>"),
        ({"tools": [stock], "response_format": {"title": "stock"}}, "both named 'stock'"),
    ],
)
def test_mistakes_are_refused_when_building(arguments, message):
    with pytest.raises(InvalidGraphError, match=message):
        create_agent(**{"model": ScriptedModel(), **arguments})
