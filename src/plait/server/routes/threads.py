"""Threads: creating, finding, copying and deleting them."""

from __future__ import annotations

import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from itertools import islice
from typing import Any
from uuid import uuid4

import msgspec
from starlette.exceptions import HTTPException
from starlette.responses import Response

from plait.checkpoint.copying import copy_thread
from plait.databases import Transaction
from plait.runs import run_table
from plait.runs.rows import RunRow, timestamp
from plait.server import bodies, cron_table, thread_table
from plait.server.bodies import Checkpoint
from plait.server.calls import Call
from plait.server.encoding import describe_error, to_json
from plait.server.grants import contains
from plait.server.lifetimes import due_at, with_lifetime
from plait.server.replies import Thread
from plait.server.routes.states import apply_supersteps
from plait.server.routing import Routes, json_array
from plait.server.selection import check_names, check_paths, extracted, selected
from plait.server.tables import ThreadRow, from_text, to_text
from plait.server.threads import new_thread, read_state, store_thread

routes = Routes()
log = logging.getLogger("plait.server")


async def _reply(call: Call, row: ThreadRow, *, with_state: bool = True) -> Thread:
    """A state that cannot be read, as when one of its classes is gone, must not hide its thread or others."""
    thread = Thread(
        row.thread_id, row.created_at, row.updated_at, row.updated_at, from_text(row.metadata), row.status
    )
    if row.ttl_minutes is not None:
        thread.ttl = {"strategy": row.ttl_strategy, "ttl_minutes": row.ttl_minutes, "expires_at": due_at(row)}
    if with_state and from_text(row.graph_ids) and call.graph_id_of(row) in call.graphs.sources:
        try:
            state = await read_state(call, row, Checkpoint())
        except Exception as error:
            log.warning("The state of thread %r cannot be read: %s", row.thread_id, error)
            thread.error = describe_error(error)
            return thread
        thread.values = state.values
        thread.interrupts = {task.id: task.interrupts for task in state.tasks if task.interrupts}
    return thread


async def _afresh(call: Call, row: ThreadRow) -> ThreadRow:
    found = await call.services.threads.find(row.thread_id)
    return found if found and found.owner == row.owner else row


@routes.add("POST", "/threads", returns=Thread)
async def create(call: Call, body: bodies.ThreadCreate) -> Thread:
    """Create a thread, and give it the state that `supersteps` lead to."""
    row = await new_thread(
        call, body.thread_id or str(uuid4()), body.metadata, body.ttl, if_exists=body.if_exists
    )
    if not await store_thread(call, row, chosen=body.thread_id is not None):
        grant = await call.authorize("threads", "read", {"thread_id": row.thread_id})
        found = await call.services.threads.find(row.thread_id)
        if found is None or not grant.allows(found.owner, from_text(found.metadata)):
            raise HTTPException(
                409, f"The id {row.thread_id!r} cannot be used. Choose another, such as a new UUID."
            )
        if body.if_exists == "raise":
            raise HTTPException(
                409, f"Thread {row.thread_id!r} exists. Use another id, or if_exists='do_nothing'."
            )
        return await _reply(call, found)
    if body.supersteps:
        try:
            await apply_supersteps(call, row, body.supersteps)
        except Exception:
            await delete_thread(call, row)
            raise
        row = await _afresh(call, row)
    return await _reply(call, row)


async def _matching(
    call: Call, wanted: bodies.ThreadFilter, order: tuple[str, str]
) -> AsyncGenerator[ThreadRow, None]:
    value = {"limit": 0, "offset": 0, **msgspec.to_builtins(wanted)}
    grant = await call.authorize("threads", "search", value)
    # What a handler adds to the metadata is for storing. Searching by it would hide what its filter shares.
    metadata = value["metadata"] if grant.is_unlimited else wanted.metadata
    rows = thread_table.search(
        call.database, grant, metadata=metadata, ids=wanted.ids, status=wanted.status, order=order
    )
    while page := await call.off_loop(lambda: list(islice(rows, 500))):
        for row in page:
            values = msgspec.json.decode(to_json((await _reply(call, row)).values)) if wanted.values else {}
            if contains(values, wanted.values):
                yield row


@routes.add("POST", "/threads/search", returns=list[Thread])
async def search(call: Call, body: bodies.ThreadSearch) -> Response:
    """List threads, by metadata, values, status or id."""
    check_names(Thread, body.select)
    check_paths(body.extract)
    asked = [*body.select, *body.extract.values()]
    with_state = not body.select or any(name.startswith(("values", "interrupts", "error")) for name in asked)

    async def page() -> AsyncGenerator[Any, None]:
        place = 0
        async with aclosing(_matching(call, body, (body.sort_by, body.sort_order))) as rows:
            async for row in rows:
                if (place := place + 1) <= body.offset:
                    continue
                thread = await _reply(call, row, with_state=with_state)
                shown = selected(thread, body.select or Thread.__struct_fields__)
                yield shown | {"extracted": extracted(thread, body.extract)} if body.extract else shown
                if place == body.offset + body.limit:
                    return

    return await json_array(page())


@routes.add("POST", "/threads/count", returns=int)
async def count(call: Call, body: bodies.ThreadFilter) -> int:
    """Count threads."""
    return sum([1 async for _ in _matching(call, body, ("created_at", "asc"))])


@routes.add("POST", "/threads/prune", returns=dict[str, int])
async def prune(call: Call, body: bodies.ThreadPrune) -> dict[str, int]:
    """Delete threads, or all of their history but the latest state. Unknown ids are not counted."""
    rows = []
    for thread_id in dict.fromkeys(body.thread_ids):
        grant = await call.authorize("threads", "delete", {"thread_id": thread_id})
        row = await call.services.threads.find(thread_id)
        if row and grant.allows(row.owner, from_text(row.metadata)):
            rows.append(row)
    if body.strategy == "delete":
        for row in rows:
            await delete_thread(call, row)
    else:
        for row in rows:
            thread_table.check_not_busy(row)
        await call.graphs.checkpointer.aprune([row.thread_id for row in rows])
    return {"pruned_count": len(rows)}


@routes.add("GET", "/threads/{thread_id}", returns=Thread)
async def get(call: Call, thread_id: str, query: bodies.ThreadQuery) -> Thread:
    """Get a thread."""
    return await _reply(call, await call.thread(thread_id))


@routes.add("PATCH", "/threads/{thread_id}", returns=Thread)
async def patch(call: Call, thread_id: str, body: bodies.ThreadPatch) -> Thread | Response:
    """Add to a thread's metadata, or change its time to live."""
    value: dict[str, Any] = {"thread_id": thread_id, "metadata": dict(body.metadata)}
    row = await call.granted_thread(thread_id, await call.authorize("threads", "update", value))

    def merge(transaction: Transaction) -> None:
        metadata = from_text(thread_table.lock(row, transaction).metadata)
        thread_table.update(thread_id, transaction, metadata=to_text(metadata | value["metadata"]))
        if body.ttl:
            timed = with_lifetime(row, body.ttl, call.services.settings.thread_ttl)
            columns = {name: getattr(timed, name) for name in ("ttl_minutes", "ttl_strategy", "ttl_due")}
            thread_table.update(thread_id, transaction, **columns)

    await call.writer.write(thread_id, merge)
    if call.request.headers.get("prefer") == "return=minimal":
        return Response(status_code=204)
    if row.owner != call.owner:
        await call.thread(thread_id)  # being allowed to change it is not being allowed to read it
    return await _reply(call, await _afresh(call, row))


@routes.add("POST", "/threads/{thread_id}/copy", returns=Thread)
async def copy(call: Call, thread_id: str) -> Thread:
    """Copy a thread with all its history, under a new id."""
    source = await call.thread(thread_id)
    thread_table.check_not_busy(source)
    row = await new_thread(call, str(uuid4()), from_text(source.metadata))
    row = row._replace(status=source.status, graph_ids=source.graph_ids, configurable=source.configurable)
    # Hidden until it is whole. Should this replica die meanwhile, the sweeper deletes it.
    await store_thread(call, row._replace(expires_at=timestamp(3600)), chosen=False)
    await call.off_loop(copy_thread, call.graphs.checkpointer, thread_id, row.thread_id)
    await call.writer.write(row.thread_id, partial(thread_table.update, row.thread_id, expires_at=None))
    return await _reply(call, row)


@routes.add("DELETE", "/threads/{thread_id}")
async def delete(call: Call, thread_id: str) -> None:
    """Cancel a thread's runs, and delete it with them."""
    await delete_thread(call, await call.thread(thread_id, "delete"))


async def delete_thread(call: Call, row: ThreadRow) -> None:
    thread_id = row.thread_id

    def hide(transaction: Transaction) -> list[RunRow]:
        thread_table.lock(row, transaction)
        # The sweeper takes over after that long, should this replica die first.
        thread_table.update(thread_id, transaction, expires_at=timestamp(60))
        cron_table.erase_of_thread(thread_id, transaction)
        return run_table.queue_of(thread_id, transaction)

    runs = await call.writer.write(thread_id, hide)
    await call.dispatcher.cancel(runs, "Its thread was deleted.")
    if all([await call.dispatcher.feeds.ended(run.run_id) for run in runs]):
        await call.dispatcher.erase(thread_id)
