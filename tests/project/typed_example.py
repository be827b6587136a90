"""A user's program. Each ignore marks a mistake that the type checkers must catch, or they report it as unused."""

# pyright: strict, reportUnnecessaryTypeIgnoreComment=true

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired, TypedDict, assert_type

from plait import END, START, Command, Runtime, StateGraph, create_agent
from plait.checkpoint import InMemorySaver
from plait.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, PrivateStateAttr
from plait.testing import ScriptedModel


@dataclass
class Shopper:
    name: str


class Order(TypedDict):
    items: Annotated[list[str], operator.add]


def pack(state: Order, runtime: Runtime[Shopper]) -> Command[Literal["ship"]]:
    assert_type(runtime.context.name, str)
    return Command(update={"items": [runtime.context.name]}, goto="ship")


def ship(state: Order) -> Order:
    return {"items": ["label"]}


class Visits(AgentState):
    visits: NotRequired[Annotated[int, PrivateStateAttr]]


class Greeter(AgentMiddleware[Visits, Shopper]):
    state_schema = Visits

    def before_model(self, state: Visits, runtime: Runtime[Shopper]) -> dict[str, Any]:
        return {"visits": state.get("visits", 0) + 1}

    def wrap_model_call(
        self, request: ModelRequest[Shopper], handler: Callable[[ModelRequest[Shopper]], ModelResponse]
    ) -> ModelResponse:
        return handler(request.override(system_prompt=f"Greet {request.runtime.context.name}."))


builder = (
    StateGraph(Order, Shopper).add_node(pack).add_node(ship).add_edge(START, "pack").add_edge("ship", END)
)
graph = builder.compile(InMemorySaver())
agent = create_agent(ScriptedModel(["Hello."]), middleware=[Greeter()], context_schema=Shopper)


async def results() -> None:
    assert_type(graph.invoke({"items": []}), Order)
    assert_type(await graph.ainvoke(Command(resume=1), context=Shopper("you")), Order)
    assert_type(graph.invoke(None, version="v2").value, Order)
    assert_type(agent.invoke({"messages": "Hi"}), dict[str, Any])
    # Nodes get instances of a data class, but callers may give a dict, and they get one back.
    named = StateGraph(Shopper).compile()
    print(named.invoke({"name": "you"})["name"], named.invoke(Shopper("you"))["name"])


def mistakes(runtime: Runtime[Shopper]) -> None:
    print(runtime.context.nmae)  # type: ignore[attr-defined]
    graph.invoke({"items": []}, context=3)  # type: ignore[call-overload]
    graph.invoke({"items": []}, durability="never")  # type: ignore[call-overload]
    graph.invoke({"itmes": []})  # type: ignore[call-overload]
    print(graph.invoke({"items": []})["itmes"])  # type: ignore[typeddict-item]
    agent.invoke({"messages": []}, context="someone")  # type: ignore[call-overload]
    builder.add_node("count", 3)  # type: ignore[arg-type]


if __name__ == "__main__":
    print(graph.invoke({"items": []}, {"configurable": {"thread_id": "1"}}, context=Shopper("box")))
    print(agent.invoke({"messages": ["Hi"]}, context=Shopper("you"))["messages"][-1].text)
