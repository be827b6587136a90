"""Graphs as a project writes them for LangGraph's server."""

import operator
from dataclasses import dataclass
from typing import Annotated, TypedDict

from langgraph_sdk import get_client
from langgraph_sdk.runtime import ServerRuntime

from plait import START, StateGraph, create_agent, interrupt
from plait.streams import StreamChannel, StreamTransformer
from plait.testing import ScriptedModel

client = get_client()
chat = create_agent(ScriptedModel([lambda messages: f"You said {messages[-1].text}"], repeat=True), [])


class Log(TypedDict):
    log: Annotated[list, operator.add]


@dataclass
class Context:
    tone: str = "plain"


def one_node(node, **options):
    return StateGraph(Log, **options).add_node(node).add_edge(START, node.__name__).compile()


def note(state, config, runtime):
    text, user = state["log"][-1], runtime.server_info.user
    runtime.store.put(("notes",), text, {"text": text})
    if text.startswith("pause"):
        interrupt(text)
    if text == "fail":
        raise ValueError("no such campaign")
    seen = {
        "user": user and [user.identity, user.get("badge"), user.permissions],
        "config": config["configurable"].get("langgraph_auth_user_id"),
        "headers": {key: value for key, value in config["configurable"].items() if key.startswith("x-")},
        "tone": runtime.context.tone,
        "notes": sorted(item.key for item in runtime.store.search(())),
    }
    return {"log": [seen]}


notes = one_node(note, context_schema=Context)


async def delegate(state):
    return await client.runs.wait(None, "notes", input={"log": ["delegated"]})


delegating = one_node(delegate)


def tailored(runtime: ServerRuntime[Context]):
    running = runtime.execution_runtime

    def greet(state):
        return {"log": [f"{running.context.tone} for {runtime.ensure_user().identity}"]}

    return one_node(greet)


class Steps(StreamTransformer):
    """A view of the project's own, which a front end reads as an extension."""

    def init(self):
        self.names = StreamChannel("steps")
        return {"steps": self.names}

    async def aprocess(self, event):
        if event["method"] == "updates":
            self.names.push(next(iter(event["params"]["data"])))
        return True


def count(state):
    return {"log": [len(state["log"])]}


counted = StateGraph(Log).add_node(count).add_edge(START, "count").compile(transformers=[Steps])
