"""A thread's state and its history."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from plait.errors import PlaitError
from plait.server import bodies, thread_table
from plait.server.bodies import Checkpoint
from plait.server.calls import Call
from plait.server.encoding import describe_error
from plait.server.graphs import Graph
from plait.server.privacy import StateAccess
from plait.server.replies import ThreadState, checkpoint_of, state_reply
from plait.server.routing import Routes, json_array
from plait.server.selection import check_names, selected
from plait.server.tables import ThreadRow, from_text
from plait.server.threads import address_of, note_graph, read_state
from plait.types import StateUpdate

routes = Routes()

_STATE = "/threads/{thread_id}/state"
_STATES_AT_A_TIME = 4  # each is a whole copy of the state


@routes.add("GET", _STATE, f"{_STATE}/{{checkpoint_id}}", returns=ThreadState)
async def state(
    call: Call, thread_id: str, query: bodies.StateQuery, checkpoint_id: str | None = None
) -> Any:
    """Get a thread's state, now or at a checkpoint."""
    row, at = await call.thread(thread_id), Checkpoint(checkpoint_id=checkpoint_id)
    return selected(await read_state(call, row, at, subgraphs=query.subgraphs), query.select)


@routes.add("POST", f"{_STATE}/checkpoint", returns=ThreadState)
async def state_at(call: Call, thread_id: str, body: bodies.StateLookup) -> Any:
    """Get the state at a checkpoint, which may be a subgraph's."""
    row = await call.thread(thread_id)
    return selected(await read_state(call, row, body.checkpoint, subgraphs=body.subgraphs), body.select)


@routes.add("POST", _STATE, returns=dict[str, Any])
async def update_state(call: Call, thread_id: str, body: bodies.StateEdit) -> dict[str, Any]:
    """Add a checkpoint, as if a node had returned `values`."""
    row = await call.thread(thread_id, "update")
    thread_table.check_not_busy(row)
    if body.as_node == "__copy__" and body.values is not None:
        raise HTTPException(422, "A copy takes no values. Copy first, then update the copy.")
    async with call.graph_of(row) as (graph, keys):
        address = address_of(graph, thread_id, body.checkpoint, body.checkpoint_id)
        values = call.access_to(graph, address.get("checkpoint_ns", "")).checked_update(body.values)
        checkpoint = await _edit(call, row, graph, keys, address, [[StateUpdate(values, body.as_node)]])
    # The JavaScript client declares the reply to be a config.
    return {"checkpoint": checkpoint, "configurable": checkpoint, "checkpoint_id": checkpoint.checkpoint_id}


async def apply_supersteps(call: Call, row: ThreadRow, supersteps: Sequence[bodies.Superstep]) -> None:
    async with call.graph_of(row) as (graph, keys):
        access = call.access_to(graph)
        steps = [[_state_update(update, access) for update in step.updates] for step in supersteps]
        await _edit(call, row, graph, keys, {}, steps)


def _state_update(update: bodies.SuperstepUpdate, access: StateAccess) -> StateUpdate:
    command = update.command or bodies.Command()
    if command.goto or command.resume is not None or None not in (update.values, command.update):
        raise HTTPException(422, "An update in `supersteps` takes values, or a command with only an update.")
    values = command.update if update.values is None else update.values
    return StateUpdate(access.checked_update(values), update.as_node)


async def _edit(
    call: Call,
    row: ThreadRow,
    graph: Graph,
    keys: dict[str, Any],
    address: dict[str, Any],
    steps: list[list[StateUpdate]],
) -> Checkpoint:
    if not from_text(row.graph_ids):
        await call.writer.write(
            row.thread_id, partial(note_graph, row, keys["graph_id"], keys["assistant_id"], None)
        )
    try:
        config = await graph.abulk_update_state({"configurable": {**keys, **address}}, steps)
    except PlaitError:
        raise
    except Exception as error:  # from a reducer or a router, about the client's values
        raise HTTPException(422, "{error}: {message}".format_map(describe_error(error))) from None
    status = "interrupted" if (await graph.aget_state({"configurable": keys})).next else "idle"
    await call.writer.write(row.thread_id, partial(thread_table.update, row.thread_id, status=status))
    return checkpoint_of(config)


@routes.add("GET", "/threads/{thread_id}/history", returns=list[ThreadState])
async def latest_history(call: Call, thread_id: str, query: bodies.HistoryQuery) -> Response:
    """List a thread's checkpoints, newest first."""
    return await history(call, thread_id, bodies.HistorySearch(limit=query.limit, before=query.before))


@routes.add("POST", "/threads/{thread_id}/history", returns=list[ThreadState])
async def history(call: Call, thread_id: str, body: bodies.HistorySearch) -> Response:
    """List a thread's checkpoints, newest first, by metadata or in a subgraph."""
    row, before = await call.thread(thread_id), body.before
    check_names(ThreadState, body.select)
    if isinstance(before, dict):  # a checkpoint, or a config that holds one
        inner = before.get("configurable", before)
        before = inner.get("checkpoint_id") if isinstance(inner, dict) else None
        if not isinstance(before, str):
            raise HTTPException(422, "`before` must be a checkpoint, or the id of one.")

    async def states() -> AsyncGenerator[Any, None]:
        if not from_text(row.graph_ids):
            return
        async with call.graph_of(row) as (graph, keys):
            snapshots = await call.off_loop(
                lambda: graph.get_state_history(
                    {"configurable": {**keys, **address_of(graph, thread_id, body.checkpoint)}},
                    filter=body.metadata,
                    before={"configurable": {"checkpoint_id": before}},
                    limit=body.limit,
                )
            )
            replies = (selected(state_reply(graph, each), body.select) for each in snapshots)
            while few := await call.off_loop(lambda: list(islice(replies, _STATES_AT_A_TIME))):
                for reply in few:
                    yield reply

    return await json_array(states())
