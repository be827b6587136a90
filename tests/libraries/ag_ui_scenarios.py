import asyncio

from ag_ui.core import RunAgentInput, UserMessage
from ag_ui_langgraph import LangGraphAgent
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from plait.testing import ScriptedModel, tool_call


@tool
def stock(item: str) -> str:
    """Count an item."""
    return f"4 {item}"


def events_of(graph, messages, state=None, **forwarded):
    given = RunAgentInput(
        thread_id="1",
        run_id="r",
        state=state or {},
        messages=messages,
        tools=[],
        context=[],
        forwarded_props=forwarded,
    )

    async def collect():
        found = {}
        async for event in LangGraphAgent(name="shop", graph=graph).run(given):
            found.setdefault(event.type.value, []).append(event)
        return found

    events = asyncio.run(collect())
    assert "RUN_FINISHED" in events and "RUN_ERROR" not in events
    return events


def ask(text, id="first"):
    return UserMessage(id=id, role="user", content=text)


def test_an_agents_tokens_steps_and_tool_calls_become_events():
    model = ScriptedModel([tool_call("stock", item="rope"), "Four left."])
    events = events_of(create_agent(model, [stock], checkpointer=InMemorySaver()), [ask("Any rope?")])
    assert [event.step_name for event in events["STEP_STARTED"]] == ["model", "tools", "model"]
    assert (
        events["TOOL_CALL_START"][0].tool_call_name == "stock"
        and events["TOOL_CALL_RESULT"][0].content == "4 rope"
    )
    assert "".join(event.delta for event in events["TEXT_MESSAGE_CONTENT"]) == "Four left."
    assert [message.role for message in events["MESSAGES_SNAPSHOT"][-1].messages] == [
        "user",
        "assistant",
        "tool",
        "assistant",
    ]


def test_a_pause_is_resumed_and_the_state_is_shared():
    class State(MessagesState):
        item: str
        verdict: str

    def approve(state):
        return {"verdict": interrupt(f"Order {state['item']}?")}

    graph = StateGraph(State).add_node(approve).add_edge(START, "approve").compile(InMemorySaver())
    paused = events_of(graph, [ask("Order.")], {"item": "rope"})
    assert [(event.name, event.value) for event in paused["CUSTOM"]] == [("on_interrupt", "Order rope?")]
    resumed = events_of(graph, [ask("Order.")], command={"resume": "yes"})
    assert resumed["STATE_SNAPSHOT"][-1].snapshot["verdict"] == "yes"


def test_regenerating_goes_back_to_an_earlier_message():
    agent = create_agent(ScriptedModel(["One.", "Two.", "Again."]), checkpointer=InMemorySaver())
    first = events_of(agent, [ask("A")])["MESSAGES_SNAPSHOT"][-1].messages
    events_of(agent, [*first, ask("B", "second")])
    again = events_of(agent, [*first[:1], first[1].model_copy(update={"id": "edited"}), ask("B", "second")])
    assert [message.content for message in again["MESSAGES_SNAPSHOT"][-1].messages] == [
        "A",
        "One.",
        "B",
        "Again.",
    ]
