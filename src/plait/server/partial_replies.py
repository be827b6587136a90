"""Keeping in a thread the part of a reply that a cancelled run had streamed.

The reply is put together from the run's stored events, so it is what a client saw, on whichever process
the model was called.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from langchain_core.messages import AIMessage

from plait.databases import Database
from plait.drivers import loop_driver
from plait.runs.attempt import without_address
from plait.runs.event_log import EventReader
from plait.runs.rows import Event
from plait.server.graphs import Graph, Graphs
from plait.server.specs import RunSpec
from plait.types import StateUpdate

_REPLY_TYPES = ("ai", "AIMessageChunk")


@dataclass
class _Reply:
    task_id: str  # in the root graph, even if a subgraph called the model
    text: str = ""


def _events(database: Database, run_id: str) -> Iterator[Event]:
    reader, last_id = EventReader(database, run_id), 0
    while page := reader.after(last_id):
        yield from page
        last_id = page[-1].id


def _text_of(message: dict[str, Any]) -> str:
    """Half a tool call cannot be run, and providers refuse reasoning that lacks its signature."""
    return AIMessage(message["content"]).text if message["type"] in _REPLY_TYPES else ""


def _task_of(metadata: dict[str, Any]) -> str:
    root_part = str(metadata.get("langgraph_checkpoint_ns", "")).partition("|")[0]
    return root_part.rpartition(":")[2]


def _streamed(database: Database, run_id: str) -> dict[str, _Reply]:
    """By message id, in the order in which they began."""
    tuples: dict[str, _Reply] = {}
    wholes: dict[str, _Reply] = {}  # the "messages" mode sends all of the reply so far each time
    for event in _events(database, run_id):
        match event.name.partition("|")[0]:
            case "metadata":  # a new attempt says everything again
                tuples, wholes = {}, {}
            case "messages":
                message, metadata = msgspec.json.decode(event.data)
                tuples.setdefault(message["id"], _Reply(_task_of(metadata))).text += _text_of(message)
            case "protocol/messages":
                payload = msgspec.json.decode(event.data)["data"]
                if payload["event"] == "message-start":
                    tuples[payload["id"]] = _Reply(_task_of(payload["metadata"]))
                elif payload.get("delta", {}).get("type") == "text-delta":
                    tuples[payload["message_id"]].text += payload["delta"]["text"]
            case "messages/metadata":
                for message_id, about in msgspec.json.decode(event.data).items():
                    wholes[message_id] = _Reply(_task_of(about["metadata"]))
            case "messages/partial" | "messages/complete":
                [message] = msgspec.json.decode(event.data)
                wholes[message["id"]].text = _text_of(message)
    return tuples or wholes


def _message_field(graph: Graph) -> str | None:
    names = [name for name, spec in graph.plan.layout.specs.items() if spec.holds_messages and spec.in_output]
    return "messages" if "messages" in names else next(iter(names), None)


async def keep_partial_replies(graphs: Graphs, spec: RunSpec) -> None:
    """Each task that was cut off ends with the last reply that it had begun. Doing it twice changes nothing."""
    streamed = await loop_driver().call(_streamed, graphs.checkpointer.database, spec.run_id)
    latest = {
        reply.task_id: AIMessage(reply.text, id=message_id, response_metadata={"finish_reason": "cancelled"})
        for message_id, reply in streamed.items()
        if reply.text
    }
    if not latest:
        return
    config = without_address(spec.config)
    async with graphs.open(spec.graph_id, config) as graph:
        state, field = await graph.aget_state(config), _message_field(graph)
        if field is None:
            return
        # A model that a tool has called speaks to the tool, and nothing may come between a call and its result.
        if (history := state.values.get(field)) and getattr(history[-1], "tool_calls", None):
            return
        updates = [
            StateUpdate({field: [latest[task.id]]}, task.name, task.id)
            for task in state.tasks
            if task.id in latest and task.result is None
        ]
        if updates:
            await graph.abulk_update_state(config, [updates])
