"""The project that the inspector is tried on. Its agents talk to the providers' stand-in at PROVIDER_URL."""

import operator
import os
import time
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage, RemoveMessage
from langchain_core.tools import tool
from pydantic import BaseModel, Field

from plait import END, START, Command, MessagesState, Send, StateGraph, create_agent, interrupt
from plait.graph.markers import PrivateStateAttr
from plait.middleware import (
    AgentState,
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    before_agent,
    wrap_model_call,
)
from plait.reducers import REMOVE_ALL_MESSAGES
from plait.testing import ScriptedModel, tool_call

SECRET = os.environ["SECRET"]


@cache
def claude(thinks=False):
    thinking = {"type": "enabled", "budget_tokens": 1024} if thinks else None
    return ChatAnthropic(
        model="claude-sonnet-4-5",
        base_url=os.environ["PROVIDER_URL"],
        api_key="dummy",
        max_retries=0,
        max_tokens=2048,
        thinking=thinking,
    )


class Account(AgentState):
    token: Annotated[str, PrivateStateAttr]


@before_agent(state_schema=Account)
def sign_in(state, runtime):
    return {"token": SECRET}


@tool
def find_order(customer: str) -> str:
    """Find a customer's latest order."""
    if customer == "nobody":
        raise LookupError("the order book has no such customer")
    return "Order 1234567890123456789: two kettles, 1000 paid. One arrived dented."


helpers = {"orders": create_agent(claude(), [find_order], middleware=[sign_in], name="researcher")}


@tool
def research(question: str) -> str:
    """Ask the researcher."""
    return helpers["orders"].invoke({"messages": [question]})["messages"][-1].text


@tool
def refund(order: int, amount: float, method: Literal["card", "credit"] = "card") -> str:
    """Pay money back."""
    return f"Refunded {amount:g} on order {order} by {method}."


@tool
def send_email(to: str, body: str) -> str:
    """Write to a customer."""
    return f"Sent {body!r} to {to}."


@tool
def close_account(customer: str) -> str:
    """Close an account for good."""
    return "Closed."


@wrap_model_call
def house_rules(request, handler):
    return handler(
        request.override(system_prompt=f"{request.system_prompt} Never refund more than was paid.")
    )


@wrap_model_call
async def safe_tools(request, handler):
    request = request.override(tools=list(request.tools))
    request.tools.remove(close_account)
    settings = {"extra_headers": {"x-gateway-key": SECRET}}
    return await handler(request.override(model_settings=settings))


support = create_agent(
    claude(thinks=True),
    [research, refund, send_email, close_account],
    system_prompt="You work at a shop's help desk.",
    middleware=[
        ModelRetryMiddleware(initial_delay=0.01),
        house_rules,
        safe_tools,
        HumanInTheLoopMiddleware({"refund": True, "send_email": True}),
    ],
)


def two_refunds(messages):
    if messages[-1].type == "tool":
        return "Done."
    return [tool_call("refund", order=1, amount=10.0), tool_call("refund", order=2, amount=20.0)]


one_by_one = create_agent(
    ScriptedModel([two_refunds], repeat=True),
    [refund],
    middleware=[HumanInTheLoopMiddleware({"refund": True}, interrupt_mode="per_call")],
)


@dataclass
class Loan:
    amount: int
    due: date


class Application(TypedDict, total=False):
    score: int
    loan: Loan
    log: Annotated[list[str], operator.add]


def grade(state):
    return {"score": state.get("score", 90), "loan": Loan(500, date(2030, 1, 31)), "log": ["graded"]}


def accept(state):
    return {"log": [f"accepted {state['loan'].amount} until {state['loan'].due:%B}"]}


def reject(state):
    return {"log": [f"rejected {state['loan'].amount} until {state['loan'].due:%B}"]}


def verdict(state, runtime) -> Literal["accept", "reject"]:
    return "accept" if state["score"] >= (runtime.context.bar if runtime.context else 50) else "reject"


@dataclass
class Policy:
    bar: int = 50


def grading():
    builder = StateGraph(Application, context_schema=Policy).add_node(grade).add_node(accept).add_node(reject)
    return builder.add_edge(START, "grade").add_conditional_edges("grade", verdict).compile()


loans = grading()
bank = (
    StateGraph(Application)
    .add_sequence([("review", grading()), ("file", lambda state: {"log": ["filed"]})])
    .add_edge(START, "review")
    .compile()
)


def triage(state):
    return Command(
        update={"loan": Loan(1, date(2030, 1, 31))}, goto="accept" if state["score"] > 50 else "reject"
    )


steered = StateGraph(Application).add_node(triage).add_node(accept).add_node(reject).add_edge(START, "triage")


class Survey(TypedDict, total=False):
    sites: list[str]
    mended: str  # a file whose existence mends the failing site
    pages: Annotated[list[str], operator.add]


class Visit(TypedDict):
    site: str
    mended: str
    token: Annotated[str, PrivateStateAttr]
    pages: Annotated[list[str], operator.add]


def connect(state):
    return {"token": SECRET}


def download(state):
    if state["site"] == "down" and not Path(state["mended"]).exists():
        raise ConnectionError(f"{state['site']} isn't answering")
    return {"pages": [f"page of {state['site']}"]}


def to_each_site(state):
    return [Send("visit", {"site": site, "mended": state.get("mended", "/none")}) for site in state["sites"]]


visit = StateGraph(Visit).add_sequence([connect, download]).add_edge(START, "connect").compile()
crawler = StateGraph(Survey).add_node("visit", visit).add_conditional_edges(START, to_each_site, ["visit"])


class Address(BaseModel):
    city: str
    floor: int = 1


class Order(BaseModel):
    customer_id: int
    quantity: int = Field(3, ge=1, description="How many to send.")
    price: float = 2.0
    speed: Literal["slow", "fast"] = "fast"
    is_gift: bool = True
    note: str = ""
    tags: list[str] = []
    address: Address | None = None
    seen: str = ""


class Approval(BaseModel):
    verdict: Literal["yes", "no"]
    limit: int = 7


@dataclass
class Shop:
    region: Literal["EU", "US"] = "EU"


def confirm(state, runtime):
    approval = interrupt({"question": "Send it?", "customer": state.customer_id}, response_schema=Approval)
    remark = interrupt("Any remark?")
    return {"seen": f"{state!r} {approval!r} {remark!r} {runtime.context!r}"}


orders = StateGraph(Order, context_schema=Shop).add_node(confirm).add_edge(START, "confirm")


class Counter(TypedDict):
    count: int
    limit: int


def tick(state):
    return {"count": state["count"] + 1}


counter = (
    StateGraph(Counter)
    .add_node(tick)
    .add_edge(START, "tick")
    .add_conditional_edges(
        "tick", lambda state: "tick" if state["count"] < state["limit"] else END, ["tick", END]
    )
)


class Gated(TypedDict):
    gate: str


def block(state):
    Path(f"{state['gate']}.arrivals").write_text("x")
    while not Path(state["gate"]).exists():
        time.sleep(0.01)


blocking = StateGraph(Gated).add_node(block).add_edge(START, "block")


def echo(state):
    return {"messages": [("ai", f"You said: {state['messages'][-1].text}")]}


def condense(state):
    if len(state["messages"]) < 4:
        return None
    summary = HumanMessage("So far: greetings.", additional_kwargs={"lc_source": "summarization"})
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), summary, state["messages"][-1]]}


chat = StateGraph(MessagesState).add_sequence([echo, condense]).add_edge(START, "echo")


def improvise(state):
    made_now = create_agent(ScriptedModel(["Made up on the spot."]), [], middleware=[sign_in])
    return {"messages": made_now.invoke(state)["messages"][-1]}


improvising = StateGraph(MessagesState).add_node(improvise).add_edge(START, "improvise")
