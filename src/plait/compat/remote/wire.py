"""Between the server's JSON and Plait's values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.graph import Edge, Node

from plait.engine.results import as_list
from plait.graph.drawing import Drawing
from plait.types import Command, Interrupt, Send, StateSnapshot, TaskSnapshot

Json: TypeAlias = Mapping[str, Any]

_ADDRESS = ("thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint_map")
# They describe the caller's own run, and the server sets its own.
_NOT_SENT = (*_ADDRESS, "assistant_id", "graph_id", "run_id")
_PREFIXES_NOT_SENT = ("__", "langgraph_auth")
_DROPPED = object()


def _plain(value: object) -> object:
    """The part of a value that JSON can carry."""
    if value is None or isinstance(value, str | int | float | UUID):
        return value
    if isinstance(value, Mapping):
        items = {key: _plain(item) for key, item in value.items() if isinstance(key, str)}
        return {key: item for key, item in items.items() if item is not _DROPPED}
    if isinstance(value, list | tuple):
        return [item for item in map(_plain, value) if item is not _DROPPED]
    return _DROPPED


def config_json(config: Json) -> dict[str, object]:
    """The part of a config that is sent: what JSON can carry, without the caller's own ids."""
    sent: dict[str, object] = {"tags": [tag for tag in config.get("tags", ()) if isinstance(tag, str)]}
    for section in ("configurable", "metadata"):
        sent[section] = _plain(
            {
                key: value
                for key, value in config.get(section, {}).items()
                if key not in _NOT_SENT and not str(key).startswith(_PREFIXES_NOT_SENT)
            }
        )
    if "recursion_limit" in config:
        sent["recursion_limit"] = config["recursion_limit"]
    return sent


def checkpoint_json(config: Json | None) -> dict[str, object] | None:
    """The checkpoint or the subgraph that a config names, if it names more than a thread."""
    given = (config or {}).get("configurable", {})
    if not (given.get("checkpoint_id") or given.get("checkpoint_ns")):
        return None
    return {key: given[key] for key in _ADDRESS if given.get(key) is not None}


def command_json(command: Command[str]) -> dict[str, object]:
    """A command as a run's request has it."""
    goto = [
        {"node": target.node, "input": target.arg} if isinstance(target, Send) else target
        for target in as_list(command.goto)
    ]
    parts = {"resume": command.resume, "update": command.update, "goto": goto or None}
    return {name: part for name, part in parts.items() if part is not None}


def as_config(checkpoint: Json) -> RunnableConfig:
    """The config that leads to one of the server's checkpoints."""
    return {"configurable": {key: checkpoint[key] for key in _ADDRESS if checkpoint.get(key) is not None}}


def as_interrupts(items: list[Json] | None) -> tuple[Interrupt, ...]:
    """The questions in a task or a stream part."""
    return tuple(Interrupt(item["value"], item["id"], item.get("response_schema")) for item in items or ())


def _as_task(task: Json) -> TaskSnapshot:
    state: object = None
    if task.get("state"):
        state = as_snapshot(task["state"])
    elif task.get("checkpoint"):
        state = as_config(task["checkpoint"])
    path, interrupts = tuple(task.get("path") or ()), as_interrupts(task.get("interrupts"))
    return TaskSnapshot(
        task["id"], task["name"], path, task.get("error"), interrupts, state, task.get("result")
    )


def as_snapshot(state: Json) -> StateSnapshot:
    """A thread's state. Its values stay JSON."""
    tasks = tuple(map(_as_task, state["tasks"]))
    parent = state.get("parent_checkpoint")
    return StateSnapshot(
        values=state["values"],
        next=tuple(state["next"] or ()),
        config=as_config(state["checkpoint"] or {}),
        metadata=state["metadata"],
        created_at=state["created_at"],
        parent_config=as_config(parent) if parent else None,
        tasks=tasks,
        interrupts=tuple(question for task in tasks for question in task.interrupts),
    )


def as_drawing(graph: Json) -> Drawing:
    """An assistant's graph."""
    drawing = Drawing()
    for node in graph["nodes"]:
        node_id, data = str(node["id"]), node.get("data")
        name = data.get("name", node_id) if isinstance(data, dict) else node_id
        drawing.nodes[node_id] = Node(node_id, name, data, node.get("metadata"))
    drawing.edges = [
        Edge(edge["source"], edge["target"], edge.get("data"), edge.get("conditional", False))
        for edge in graph["edges"]
    ]
    return drawing
