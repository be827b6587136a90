"""Starting and cancelling many runs at once."""

from __future__ import annotations

import re
from typing import Annotated, TypeAlias

from msgspec import Meta
from starlette.exceptions import HTTPException

from plait.runs import run_table
from plait.runs.rows import RunRow
from plait.server import bodies
from plait.server.admission import prepare_run
from plait.server.bodies import BulkCancel, Json, RunCreate
from plait.server.calls import Call
from plait.server.grants import AccessDenied
from plait.server.replies import Run, run_reply
from plait.server.routes.runs import cancel_runs, find_run
from plait.server.routing import Routes, parsed

Batch: TypeAlias = Annotated[list[Json], Meta(min_length=1, max_length=1000)]

routes = Routes()


@routes.add("POST", "/runs/batch", returns=list[Run])
async def create(call: Call, body: Batch) -> list[Run]:
    """Start runs in the background, all or none. Each has the fields of POST /runs, and may have a `thread_id`."""
    submissions = []
    for place, given in enumerate(body):
        # The JavaScript client sends a batch's fields as its caller wrote them.
        fields = {
            re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name): item
            for name, item in given.items()
        }
        try:
            thread_id = fields.pop("thread_id", None)
            if thread_id is not None and (not isinstance(thread_id, str) or "\0" in thread_id):
                raise HTTPException(422, "`thread_id` must be the id of a thread.")
            submissions.append(await prepare_run(call, thread_id, parsed(fields, RunCreate), ["values"]))
        except HTTPException as refusal:
            message = f"No run was started, because of the one at index {place}: {refusal.detail}"
            raise HTTPException(refusal.status_code, message, refusal.headers) from None
    await call.dispatcher.enqueue(submissions)
    return [run_reply(each.run) for each in submissions]


async def _named(call: Call, body: BulkCancel) -> list[RunRow]:
    runs = []
    for run_id in dict.fromkeys(body.run_ids):
        run = None if body.thread_id else await call.off_loop(run_table.find, call.database, run_id)
        try:
            runs.append(
                await find_run(call, body.thread_id or (run.thread_id if run else ""), run_id, "update")
            )
        except HTTPException:  # its words could name the thread of another caller's run
            raise HTTPException(404, f"There is no run {run_id[:100]!r}, so none was cancelled.") from None
    return [run for run in runs if body.status in (None, "all", run.status)]


async def _with_status(call: Call, body: BulkCancel) -> list[RunRow]:
    if body.thread_id:
        await call.thread(body.thread_id, "update")
    status = None if body.status == "all" else body.status
    allowed: dict[str, bool] = {}  # by thread
    runs = await call.off_loop(run_table.unfinished, call.database, body.thread_id, status)
    if call.graphs.handlers is None:
        return [run for run in runs if run.owner == call.owner]
    for run in runs:
        if run.thread_id not in allowed:
            try:
                allowed[run.thread_id] = bool(await find_run(call, run.thread_id, run.run_id, "update"))
            except (HTTPException, AccessDenied):
                allowed[run.thread_id] = False
    return [run for run in runs if allowed[run.thread_id]]


@routes.add("POST", "/runs/cancel")
async def cancel(call: Call, body: BulkCancel, query: bodies.CancelQuery) -> None:
    """Stop the runs with these ids, or all with a status that the caller may stop, on one thread or on any."""
    if not (body.run_ids or body.status):
        raise HTTPException(422, "Say which runs to cancel: give `run_ids`, or a `status` such as 'all'.")
    await cancel_runs(call, await (_named if body.run_ids else _with_status)(call, body), query)
