"""The graphs that the tests serve. A gate is a file: a node notes its arrival there, and waits for it."""

import asyncio
import operator
import sys
import threading
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypedDict

from langchain_core.tools import tool
from pydantic import BaseModel

from plait import START, Command, StateGraph, create_agent, entrypoint, interrupt
from plait.agents import InjectedState
from plait.graph.markers import OmitFromInput, PrivateStateAttr
from plait.middleware import AgentState, before_agent
from plait.middleware.human_in_the_loop import HumanInTheLoopMiddleware
from plait.middleware.model_call_limit import ModelCallLimitMiddleware
from plait.middleware.model_retry import ModelRetryMiddleware
from plait.middleware.tool_retry import ToolRetryMiddleware
from plait.testing import ScriptedModel, tool_call

SECRET = "s3cr3t-value"


class Log(TypedDict):
    log: Annotated[list, operator.add]


def chain(*nodes, state=Log, **options):
    return StateGraph(state, **options).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile()


def arrive(gate):
    with open(f"{gate}.arrivals", "a") as arrivals:
        arrivals.write("x")


async def pass_gate(config):
    if gate := config["configurable"].get("gate"):
        arrive(gate)
        while not Path(gate).exists():
            await asyncio.sleep(0.01)


def first(state):
    return {"log": ["first"]}


async def second(state, config):
    await pass_gate(config)
    return {"log": ["second"]}


def third(state):
    return {"log": ["third"]}


steps = chain(first, second, third)


async def until_drained(state, config, runtime):
    arrive(config["configurable"]["gate"])
    while not runtime.drain_requested:
        await asyncio.sleep(0.01)
    return {"log": ["drained"]}


slow = chain(until_drained, third)


async def ask(state, config):
    answer = interrupt("Colour?")
    await pass_gate(config)
    return {"log": [answer, interrupt("Size?")]}


questions = chain(first, ask)


def fail(state):
    if state["log"] == ["exit"]:
        sys.exit(3)
    raise ValueError("no such campaign")


failing = chain(fail)


async def spout(state, config, writer):
    """A run waits for the database only between steps, so one long step would queue its own events."""
    sent, count = sum(state["log"]), config["configurable"]["count"]
    numbers = range(sent, min(sent + 20, count))
    for number in numbers:
        writer({"number": number, "filler": "x" * config["configurable"].get("size", 0)})
        await asyncio.sleep(0)
    return Command(update={"log": [len(numbers)]}, goto="spout" if numbers.stop < count else ())


firehose = chain(spout)


class Guarded(TypedDict, total=False):
    note: str
    verdict: Annotated[str, OmitFromInput]
    token: Annotated[str, PrivateStateAttr]


class Inner(TypedDict, total=False):
    note: str
    token: str  # private to the graph around it
    scratch: Annotated[str, PrivateStateAttr]


def hide(state):
    return {"token": SECRET, "verdict": "fine"}


def scribble(state):
    return {"scratch": SECRET, "token": SECRET, "note": "scribbled"}


def confirm(state):
    return {"note": interrupt("Sure?")}


private = (
    StateGraph(Guarded)
    .add_sequence([hide, ("inner", chain(scribble, confirm, state=Inner))])
    .add_edge(START, "hide")
    .compile()
)
exposing = chain(confirm, state=Inner)


class Strict(BaseModel):
    count: int = 0
    token: Annotated[int, PrivateStateAttr] = 0


def spoil(state):
    return {"token": SECRET}


def carry_on(state):
    return {}


invalid = chain(spoil, carry_on, state=Strict)


@dataclass
class Context:
    colour: str = "none"


def remember(state, runtime):
    user = runtime.server_info.user
    runtime.store.put(("notes",), state["log"][-1], {"by": user and user.identity})
    found = sorted(item.key for item in runtime.store.search(()))
    return {"log": [found, runtime.store.list_namespaces(), runtime.context and runtime.context.colour]}


memory = chain(remember, context_schema=Context)


@asynccontextmanager
async def factory(config):
    def greet(state):
        return {"log": [config["configurable"].get("word")]}

    yield StateGraph(Log).add_node(greet).add_edge(START, "greet")


@entrypoint()
def total(number, *, previous=None):
    return (previous or 0) + number


class Account(AgentState):
    token: Annotated[str, PrivateStateAttr]


@before_agent(state_schema=Account)
def sign_in(state, runtime):
    return {"token": SECRET}


@tool
def set_budget(campaign: str, daily: int, state: Annotated[dict, InjectedState]) -> str:
    """Set a campaign's daily budget."""
    return f"{campaign} now spends {daily} a day."


class Drawling(ScriptedModel):
    """Stops in the middle of a sentence until the gate in its prompt opens."""

    def _stream(self, messages, *args, **kwargs):
        gate = messages[-1].text.partition("gate=")[2]
        for place, chunk in enumerate(super()._stream(messages)):
            while gate and place == 2 and not Path(gate).exists():
                time.sleep(0.01)
            yield chunk


def reply(messages):
    last = messages[-1]
    if last.type == "tool":
        return f"Result: {last.text}"
    return (
        tool_call("set_budget", campaign="Spring sale", daily=450)
        if "budget" in last.text
        else "Hello there, trader."
    )


agent = create_agent(
    Drawling([reply], repeat=True),
    [set_budget],
    middleware=[
        sign_in,
        ModelCallLimitMiddleware(run_limit=10),
        ModelRetryMiddleware(),
        ToolRetryMiddleware(),
        HumanInTheLoopMiddleware({"set_budget": True}),
    ],
)


class InStep(ScriptedModel):
    """Says each word only when another model is ready to say its own."""

    def _stream(self, messages, *args, **kwargs):
        for chunk in super()._stream(messages):
            yield chunk
            BOTH_VOICES.wait(10)


def voice(words):
    return lambda state: {"log": [InStep([words]).invoke("Sing").text]}


BOTH_VOICES = threading.Barrier(2)
duet = (
    StateGraph(Log)
    .add_node("high", voice("high and quick"))
    .add_node("low", voice("low and slow"))
    .add_edge(START, "high")
    .add_edge(START, "low")
    .compile()
)
