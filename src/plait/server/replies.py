"""What responses say."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from plait.engine.plan import Program
from plait.runs.rows import RunRow
from plait.server.assistant_table import default_id
from plait.server.bodies import Checkpoint, Json
from plait.server.encoding import describe_interrupt, safe_message
from plait.server.privacy import StateAccess
from plait.server.tables import from_text
from plait.types import StateSnapshot


class Problem(Struct):
    detail: str


class Schemas(Struct):
    graph_id: str
    input_schema: Json | None
    output_schema: Json | None
    state_schema: Json | None
    config_schema: Json | None
    context_schema: Json | None


class Thread(Struct):
    thread_id: str
    created_at: str
    updated_at: str
    state_updated_at: str
    metadata: Json
    status: str
    values: Any = None
    interrupts: dict[str, list[Json]] = {}
    ttl: Json | None = None
    error: dict[str, str] | None = None  # why the state cannot be read
    # Clients can select these two. They are empty, because a run's settings may hold its caller's credentials.
    config: Json = {}
    context: Json = {}


class Task(Struct):
    id: str
    name: str
    path: Sequence[str | int]
    error: str | None
    interrupts: list[Json]
    checkpoint: Checkpoint | None
    state: ThreadState | None
    result: Any


class ThreadState(Struct):
    values: Any
    next: Sequence[str]
    checkpoint: Checkpoint | None
    metadata: Json
    created_at: str | None
    parent_checkpoint: Checkpoint | None
    tasks: list[Task]
    interrupts: list[Json]
    # These repeat the ids in the two checkpoints, where many programs read them.
    checkpoint_id: str | None = None
    parent_checkpoint_id: str | None = None


class Run(Struct):
    run_id: str
    thread_id: str
    assistant_id: str
    created_at: str
    updated_at: str
    status: str
    metadata: Json
    multitask_strategy: str
    cancel_reason: str | None
    kwargs: Json = {}  # clients can select it, but a run's input and settings are not kept


def run_reply(row: RunRow) -> Run:
    identity = (row.run_id, row.thread_id, row.assistant_id or default_id(row.graph_id))
    times, metadata = (row.created_at, row.updated_at), from_text(row.metadata)
    return Run(*identity, *times, row.status, metadata, row.strategy, row.cancel_reason)


def checkpoint_of(config: Mapping[str, Any]) -> Checkpoint:
    address = {"checkpoint_ns": "", **config["configurable"]}
    return Checkpoint(**{name: address.get(name) for name in Checkpoint.__struct_fields__})


def state_reply(graph: Program, snapshot: StateSnapshot) -> ThreadState:
    checkpoint = checkpoint_of(snapshot.config)
    access = StateAccess(graph, checkpoint.checkpoint_ns or "")
    tasks = []
    for task in snapshot.tasks:
        inner = state_reply(graph, task.state) if isinstance(task.state, StateSnapshot) else None
        address = inner.checkpoint if inner else checkpoint_of(task.state) if task.state else None
        asked = [describe_interrupt(item) for item in task.interrupts]
        error = task.error and safe_message(task.error)
        tasks.append(
            Task(task.id, task.name, task.path, error, asked, address, inner, access.visible(task.result))
        )
    parent = checkpoint_of(snapshot.parent_config) if snapshot.parent_config else None
    return ThreadState(
        access.visible(snapshot.values),
        snapshot.next,
        checkpoint,
        snapshot.metadata or {},
        snapshot.created_at,
        parent,
        tasks,
        [item for task in tasks for item in task.interrupts],
        checkpoint.checkpoint_id,
        parent.checkpoint_id if parent else None,
    )
