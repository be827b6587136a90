"""Agents made with `create_react_agent`. Prints what each did, for comparing LangGraph with Plait."""

import asyncio
import json
import warnings
from dataclasses import dataclass
from typing import Annotated

from langchain_core.messages import AIMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt import InjectedState, ToolNode, create_react_agent
from langgraph.prebuilt.chat_agent_executor import AgentState, AgentStatePydantic
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from langgraph.warnings import LangGraphDeprecatedSinceV10
from pydantic import BaseModel

from plait.testing import ScriptedModel

warnings.filterwarnings("ignore", category=LangGraphDeprecatedSinceV10)
THREAD = {"configurable": {"thread_id": "1"}}


@tool
def stock(item: str) -> str:
    """Count an item."""
    return f"4 {item}"


@tool(return_direct=True)
def receipt() -> str:
    """Print the receipt."""
    return "paid"


@tool
def order(item: str) -> str:
    """Order an item."""
    return f"{item}: {interrupt(item)}"


@tool
def rename(call_id: Annotated[str, InjectedToolCallId], state: Annotated[dict, InjectedState]) -> Command:
    """Shout the shop's name."""
    return Command(
        update={"shop": state["shop"].upper(), "messages": [ToolMessage("ok", tool_call_id=call_id)]}
    )


@tool
def broken() -> str:
    """Fail."""
    raise LookupError("no shelf")


class Shop(AgentState):
    shop: str


class Count(BaseModel):
    count: int


@dataclass
class Customer:
    plan: str


def call(name, id="a", **args):
    return {"name": name, "args": args, "id": id}


def plain(value):
    if hasattr(value, "content"):
        return [value.type, value.name, value.content, [c["name"] for c in getattr(value, "tool_calls", ())]]
    return value.model_dump() if isinstance(value, BaseModel) else value.value


def observe(script, tools=(stock,), *, model=lambda m: m, given=None, config=None, then=(), **options):
    """The updates, the final state and the prompts of one run, and of its resumptions in `then`."""
    scripted, context = ScriptedModel(script), options.pop("context", None)
    agent = create_react_agent(model(scripted), tools, checkpointer=InMemorySaver(), **options)
    config, updates = {**THREAD, **(config or {})}, []
    for value in [{"messages": "Any rope?", **(given or {})}, *then]:
        updates += agent.stream(value, config, context=context)
    return {
        # Parallel tool calls finish in any order.
        "updates": sorted(json.dumps(update, default=plain, sort_keys=True) for update in updates),
        "state": agent.get_state(config).values,
        "prompts": scripted.prompts,
        "edges": sorted({(edge.source, edge.target) for edge in agent.get_graph().edges}),
    }


def asynchronously():
    async def prompt(state):
        return [SystemMessage("async"), *state["messages"]]

    async def choose(state, runtime):
        return model

    model = ScriptedModel(LOOP)
    result = asyncio.run(
        create_react_agent(choose, [stock], prompt=prompt).ainvoke({"messages": "Any rope?"})
    )
    return result, model.prompts


def from_store(state, config, *, store):
    return [SystemMessage(f"{config['configurable']['thread_id']} {store.search(())}"), *state["messages"]]


def answer_for_the_tool(state):
    if calls := state["messages"][-1].tool_calls:
        return {"messages": [ToolMessage("refused", tool_call_id=calls[0]["id"])]}
    return None


LOOP = [call("stock", item="rope"), "Four."]
BOTH = [[call("stock", item="rope"), call("stock", "b", item="tar")], "Four each."]
TEMPLATE = ChatPromptTemplate([("system", "You run {shop}."), ("placeholder", "{messages}")])
SCENARIOS = {
    "no tools": lambda: observe(["Hello."], []),
    "named": lambda: observe(LOOP, name="clerk", prompt="Be brief."),
    "parallel v1": lambda: observe(BOTH, version="v1"),
    "parallel v2": lambda: observe(BOTH),
    "return direct": lambda: observe([call("receipt")], [stock, receipt]),
    "unknown tool": lambda: observe([call("juggle"), "Sorry."]),
    "failing tool": lambda: observe([call("broken")], [broken]),
    "handled failure": lambda: observe(
        [call("broken"), "No."], ToolNode([broken], handle_tool_errors="Oops")
    ),
    "template": lambda: observe(LOOP, prompt=TEMPLATE, state_schema=Shop, given={"shop": "Knots"}),
    "prompt with store": lambda: observe(LOOP, prompt=from_store, store=InMemoryStore()),
    "command": lambda: observe(
        [call("rename"), "Done."], [rename], state_schema=Shop, given={"shop": "Knots"}
    ),
    "pydantic": lambda: observe(LOOP, state_schema=AgentStatePydantic, prompt=lambda s: s.messages[-2:]),
    "bound": lambda: observe(LOOP, model=lambda m: m.bind_tools([stock])),
    "bound to others": lambda: observe(LOOP, model=lambda m: m.bind_tools([receipt])),
    "piped": lambda: observe(LOOP, model=lambda m: RunnableLambda(lambda x: x[-1:]) | m.bind_tools([stock])),
    "piped onwards": lambda: observe(LOOP, model=lambda m: m.bind_tools([stock]) | (lambda reply: reply)),
    "dynamic model": lambda: observe(
        LOOP,
        model=lambda m: lambda state, runtime: {"pro": m}[runtime.context.plan],
        context_schema=Customer,
        context=Customer("pro"),
    ),
    "config_schema": lambda: observe(LOOP, config_schema=Customer),
    "model input": lambda: observe(LOOP, pre_model_hook=lambda s: {"llm_input_messages": s["messages"][:1]}),
    "model input in results": lambda: create_react_agent(
        ScriptedModel(["Hi."]), [], pre_model_hook=lambda s: {"llm_input_messages": [("user", "Hello")]}
    ).invoke({"messages": "Any rope?"}),
    "rewritten history": lambda: observe(
        ["Hi."],
        pre_model_hook=lambda s: {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), AIMessage("Gist")]},
    ),
    "post hook": lambda: observe(LOOP, post_model_hook=lambda s: None),
    "post hook answers": lambda: observe(LOOP, post_model_hook=answer_for_the_tool),
    "structured": lambda: observe([*LOOP, call("Count", count=4)], response_format=("Count it.", Count)),
    "out of steps": lambda: observe(
        [call("stock", n, item="x") for n in "abcd"], config={"recursion_limit": 6}
    ),
    "interrupt": lambda: observe([call("order", item="tar"), "Done."], [order], then=[Command(resume="yes")]),
    "breakpoint": lambda: observe(LOOP, interrupt_before=["tools"], then=[None]),
    "async": asynchronously,
    "bad version": lambda: observe(LOOP, version="v9"),
    "bad schema": lambda: observe(LOOP, state_schema=Count),
    "bad option": lambda: observe(LOOP, state_modifier="Be brief."),
}

outcomes = {}
for name, scenario in SCENARIOS.items():
    try:
        outcomes[name] = scenario()
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        outcomes[name] = next(cls.__name__ for cls in type(error).__mro__ if cls.__module__ == "builtins")
print(json.dumps(outcomes, default=plain))
