"""Runs: starting, following and cancelling them."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import Response

from plait.runs import run_table
from plait.runs.rows import CancelAction, RunRow
from plait.server import bodies, thread_table
from plait.server.admission import admit
from plait.server.bodies import RunCreate
from plait.server.calls import Action, Call
from plait.server.encoding import to_json
from plait.server.following import (
    EVENT_STREAM,
    HEARTBEAT,
    CutShort,
    Following,
    check_room,
    sse_frame,
    sse_frames,
)
from plait.server.privacy import StateAccess
from plait.server.replies import Run, run_reply, state_reply
from plait.server.routing import Routes, json_response
from plait.server.selection import selected
from plait.server.stream_format import mode_of
from plait.server.tables import from_text
from plait.types import INTERRUPT

_LAST_ID = "end"
_RUN = "/threads/{thread_id}/runs/{run_id}"

routes = Routes()


def _path(run: RunRow) -> str:
    """Without the prefix of a mounted app, because clients append this to the URL that they were given."""
    return _RUN.format(thread_id=quote(run.thread_id, safe=""), run_id=run.run_id)


async def find_run(call: Call, thread_id: str, run_id: str, action: Action = "read") -> RunRow:
    """A run is open to whoever its thread is open to. One without a thread is only its caller's."""
    grant = await call.authorize("threads", action, {"thread_id": thread_id, "run_id": run_id})
    run = await call.off_loop(run_table.find, call.database, run_id)
    thread = await call.off_loop(thread_table.find_for_run, call.database, thread_id)
    if run and thread and run.thread_id == thread_id and run.kind == "http":
        if thread.expires_at and thread.owner == call.owner:
            return run
        if not thread.expires_at and grant.allows(thread.owner, from_text(thread.metadata)):
            return run
    raise HTTPException(404, f"There is no run {run_id[:100]!r} on thread {thread_id[:100]!r}.")


async def _to_follow(call: Call, thread_id: str, run_id: str, query: bodies.JoinQuery) -> RunRow:
    check_room(call)
    if query.cancel_on_disconnect:
        await find_run(call, thread_id, run_id, "update")
    return await find_run(call, thread_id, run_id)


async def cancel_runs(call: Call, runs: Sequence[RunRow], how: bodies.CancelQuery) -> None:
    if how.keep_partial and how.action == "rollback":
        raise HTTPException(422, "A rollback keeps nothing. Leave out either the action or keep_partial.")
    action: CancelAction = "keep_partial" if how.keep_partial else how.action
    await call.dispatcher.cancel(runs, how.reason or "A client cancelled it.", action)
    if how.wait:
        for run in runs:
            await call.dispatcher.feeds.ended(run.run_id)


def _following(
    call: Call, run: RunRow, media_type: str, chunks: AsyncGenerator[bytes, None], *, cancels: bool
) -> Response:
    """It tells the client where to pick up if the connection breaks."""
    again = f"{_path(run)}/{'stream' if media_type == EVENT_STREAM else 'join'}"
    if call.request.method == "GET" and call.request.url.query:
        again += f"?{call.request.url.query}"
    cancel = partial(call.dispatcher.cancel, [run], "Its client disconnected.") if cancels else None
    return Following(call, media_type, chunks, {"Location": again, "Content-Location": _path(run)}, cancel)


def _has_expired(run: RunRow) -> bool:
    return run.finished and run.attempt > 0 and run.events_until is None


async def _events(
    call: Call, run: RunRow, after: int | None, modes: Collection[str] = (), gap: str | None = None
) -> AsyncGenerator[bytes, None]:
    if after is None:
        yield sse_frame("metadata", to_json({"run_id": run.run_id, "attempt": 1}), 0)
    if gap:
        yield sse_frame("gap", to_json({"reason": gap}))
    async with aclosing(call.dispatcher.feeds.follow(run.run_id, after or 0)) as items:
        async for item in items:
            if isinstance(item, RunRow):
                if _has_expired(item):  # also for a client so slow that it happened meanwhile
                    yield sse_frame("gap", to_json({"reason": "expired"}))
                yield sse_frame("error" if item.error else "end", (item.error or "null").encode(), _LAST_ID)
                return
            if modes:
                item = [event for event in item if event.name == "metadata" or mode_of(event.name) in modes]
            yield sse_frames(item) or HEARTBEAT


async def output_of(call: Call, run: RunRow) -> Any:
    if run.error:
        return {"__error__": from_text(run.error)}
    thread = await call.off_loop(thread_table.find_for_run, call.database, run.thread_id)
    if thread is None or run.checkpoint_id is None:
        return {}
    async with call.graph_of(thread, run.graph_id) as (graph, keys):
        state = state_reply(graph, await graph.aget_state({"configurable": keys}))
        if state.checkpoint_id != run.checkpoint_id:  # a later run has moved on
            earlier = {"configurable": {**keys, "checkpoint_id": run.checkpoint_id}}
            state = state_reply(graph, await graph.aget_state(earlier))
        if state.created_at is None:
            raise HTTPException(
                404, f"Thread {run.thread_id!r} no longer has the state at which the run ended."
            )
        output = StateAccess(graph).output(state.values)
    if not state.interrupts:
        return output
    return {**(output if isinstance(output, dict) else {}), INTERRUPT: state.interrupts}


async def _result(call: Call, run: RunRow) -> AsyncGenerator[bytes, None]:
    """JSON may start with blank lines, which keep an idle connection open."""
    async with aclosing(call.dispatcher.feeds.follow(run.run_id, None)) as items:
        async for item in items:
            if isinstance(item, RunRow):
                yield to_json(await output_of(call, item))
                return
            yield b"\n"
    if call.dispatcher.draining:
        raise CutShort
    yield to_json({"__error__": {"error": "NotFound", "message": "The run has been deleted."}})


@routes.add("POST", "/threads/{thread_id}/runs", "/runs", returns=Run)
async def create(call: Call, body: RunCreate, thread_id: str | None = None) -> Response:
    """Start a run in the background."""
    run = await admit(call, thread_id, body, ["values"])
    return json_response(run_reply(run), {"Content-Location": _path(run)})


@routes.add("POST", "/threads/{thread_id}/runs/stream", "/runs/stream", returns=EVENT_STREAM)
async def stream(call: Call, body: RunCreate, thread_id: str | None = None) -> Response:
    """Start a run, and stream its events."""
    check_room(call)
    run = await admit(call, thread_id, body, ["values"])
    return _following(
        call, run, EVENT_STREAM, _events(call, run, None), cancels=body.on_disconnect == "cancel"
    )


@routes.add("POST", "/threads/{thread_id}/runs/wait", "/runs/wait", returns=Any)
async def wait(call: Call, body: RunCreate, thread_id: str | None = None) -> Response:
    """Start a run, and return the state at its end. A failure is returned under `__error__`."""
    check_room(call)
    run = await admit(call, thread_id, body, [])
    return _following(
        call, run, "application/json", _result(call, run), cancels=body.on_disconnect == "cancel"
    )


@routes.add("GET", "/threads/{thread_id}/runs", returns=list[Run])
async def search(call: Call, thread_id: str, query: bodies.RunSearch) -> list[Any]:
    """List a thread's runs, newest first."""
    await call.thread(thread_id)
    runs = await call.off_loop(
        run_table.of_thread, call.database, thread_id, query.status, query.limit, query.offset
    )
    return [selected(run_reply(run), query.select) for run in runs]


@routes.add("GET", _RUN, returns=Run)
async def get(call: Call, thread_id: str, run_id: str) -> Run:
    """Get a run."""
    return run_reply(await find_run(call, thread_id, run_id))


@routes.add("DELETE", _RUN)
async def delete(call: Call, thread_id: str, run_id: str) -> None:
    """Delete the record of a finished run. Its checkpoints stay."""
    if not (await find_run(call, thread_id, run_id, "delete")).finished:
        raise HTTPException(409, f"Run {run_id} has not finished. Cancel it first.")
    await call.writer.write(thread_id, partial(run_table.erase, run_id))


@routes.add("GET", f"{_RUN}/join", returns=Any)
async def join(call: Call, thread_id: str, run_id: str, query: bodies.JoinQuery) -> Response:
    """Wait for a run, and return the state at its end."""
    run = await _to_follow(call, thread_id, run_id, query)
    return _following(call, run, "application/json", _result(call, run), cancels=query.cancel_on_disconnect)


@routes.add("GET", f"{_RUN}/stream", returns=EVENT_STREAM)
async def join_stream(call: Call, thread_id: str, run_id: str, query: bodies.StreamQuery) -> Response:
    """Stream a run's events from its start, or after the Last-Event-ID header."""
    run = await _to_follow(call, thread_id, run_id, query)
    given = call.request.headers.get("last-event-id", "")
    if given == _LAST_ID and run.finished:  # a browser reconnects even after a clean end, until it gets a 204
        return Response(status_code=204, media_type=EVENT_STREAM)
    after, gap = int(given) if given.isdecimal() and len(given) < 18 else None, None
    if (
        not _has_expired(run)
        and given not in ("", "-", "-1")
        and (after is None or after > await call.off_loop(run_table.last_seq, call.database, run_id))
    ):
        after, gap = None, "unknown_id"
    events = _events(call, run, after, query.stream_mode, gap)
    return _following(call, run, EVENT_STREAM, events, cancels=query.cancel_on_disconnect)


@routes.add("GET", "/runs/{run_id}/stream", returns=EVENT_STREAM)
async def join_stream_by_id(call: Call, run_id: str, query: bodies.StreamQuery) -> Response:
    """Stream the events of a run that was started without a thread."""
    run = await call.off_loop(run_table.find, call.database, run_id)
    if run is None or run.owner != call.owner:
        raise HTTPException(404, f"There is no run {run_id[:100]!r}.")
    return await join_stream(call, run.thread_id, run_id, query)


@routes.add("POST", f"{_RUN}/cancel")
async def cancel(call: Call, thread_id: str, run_id: str, query: bodies.CancelQuery) -> None:
    """Stop a run. Its thread keeps the steps that were finished, unless the action is `rollback`."""
    await cancel_runs(call, [await find_run(call, thread_id, run_id, "update")], query)
