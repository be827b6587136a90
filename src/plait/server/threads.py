"""What routes for threads and for runs both do with a thread: start it, find a checkpoint, read its state."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec
from starlette.exceptions import HTTPException

from plait.databases import Transaction
from plait.server import thread_table
from plait.server.bodies import Checkpoint, Lifetime
from plait.server.calls import Call
from plait.server.graphs import Graph
from plait.server.lifetimes import with_lifetime
from plait.server.privacy import StateAccess, check_can_share_thread
from plait.server.replies import ThreadState, state_reply
from plait.server.routing import parsed
from plait.server.tables import ThreadRow, from_text, to_text


async def new_thread(
    call: Call, thread_id: str, metadata: Mapping[str, Any], lifetime: Lifetime | None = None, **about: object
) -> ThreadRow:
    """A row that the caller may create, as the project's handler has left it."""
    value: dict[str, Any] = {
        "thread_id": thread_id,
        "metadata": dict(metadata),
        "if_exists": "raise",
        **about,
    }
    if lifetime:
        value["ttl"] = msgspec.to_builtins(lifetime)
    grant = await call.authorize("threads", "create", value)
    if not grant.allows(call.owner, value["metadata"]):
        raise HTTPException(403, "This user may not create a thread with that metadata.")
    row = thread_table.new_row(thread_id, call.owner, value["metadata"])
    return with_lifetime(row, parsed(value.get("ttl") or {}, Lifetime), call.services.settings.thread_ttl)


async def store_thread(call: Call, row: ThreadRow, *, chosen: bool) -> bool:
    """Returns whether the thread is new. A `chosen` id may be another caller's, or another program's."""
    in_use = await call.off_loop(call.graphs.checkpointer.namespaces, row.thread_id) if chosen else []
    return not in_use and await call.writer.write(row.thread_id, partial(thread_table.insert, row))


def address_of(
    graph: Graph, thread_id: str, at: Checkpoint, checkpoint_id: str | None = None
) -> dict[str, Any]:
    """The config keys that lead to a checkpoint of this thread."""
    if at.thread_id not in (None, thread_id):
        raise HTTPException(422, f"That checkpoint is not one of thread {thread_id!r}.")
    # Of a graph that no node declares, nothing says which fields are private.
    if at.checkpoint_ns and not StateAccess(graph, at.checkpoint_ns).is_declared:
        raise HTTPException(404, f"The graph declares no subgraph at {at.checkpoint_ns[:100]!r}.")
    address = {
        "checkpoint_ns": at.checkpoint_ns,
        "checkpoint_id": checkpoint_id or at.checkpoint_id,
        "checkpoint_map": at.checkpoint_map,
    }
    return {key: value for key, value in address.items() if value}


async def check_graph_fits(call: Call, thread: ThreadRow, graph_id: str, graph: Graph) -> None:
    for other_id in from_text(thread.graph_ids):
        if other_id != graph_id:
            async with call.graph_of(thread, other_id) as (other, _):
                check_can_share_thread(graph, other)


def note_graph(
    checked: ThreadRow,
    graph_id: str,
    assistant_id: str,
    configurable: Mapping[str, Any] | None,
    transaction: Transaction,
) -> int:
    """Lock the thread and make `graph_id` its graph, unless another has come since it was `checked`.

    Returns the next place in its queue.
    """
    row = checked
    while True:  # twice at most, since the second time the row is locked
        others = [name for name in from_text(row.graph_ids) if name != graph_id]
        if not set(others) <= set(from_text(checked.graph_ids)):
            raise HTTPException(409, "Another graph has just begun to use this thread. Try again.")
        metadata = from_text(row.metadata) | {"graph_id": graph_id, "assistant_id": assistant_id}
        place = thread_table.take_place(
            row,
            transaction,
            graph_ids=to_text([*others, graph_id]),
            metadata=to_text(metadata),
            configurable=to_text(configurable or {}),
        )
        if place is not None:
            return place
        row = thread_table.lock(checked, transaction)


async def read_state(call: Call, row: ThreadRow, at: Checkpoint, *, subgraphs: bool = False) -> ThreadState:
    if from_text(row.graph_ids):
        async with call.graph_of(row) as (graph, keys):
            config = {"configurable": {**keys, **address_of(graph, row.thread_id, at)}}
            state = state_reply(graph, await graph.aget_state(config, subgraphs=subgraphs))
    else:
        state = ThreadState(
            {}, (), Checkpoint(thread_id=row.thread_id, checkpoint_ns=""), {}, None, None, [], []
        )
    if at.checkpoint_id and state.created_at is None:
        raise HTTPException(404, f"Thread {row.thread_id!r} has no checkpoint {at.checkpoint_id[:100]!r}.")
    return state
