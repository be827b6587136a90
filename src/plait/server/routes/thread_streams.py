"""Listening to a whole thread, in the newer protocol or in the older stream modes."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Collection, Iterable
from contextlib import aclosing
from functools import partial
from typing import TypeAlias
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import Response

from plait.errors import PlaitError
from plait.runs.rows import RunRow
from plait.server import bodies
from plait.server.bodies import Checkpoint
from plait.server.calls import Call
from plait.server.encoding import to_json
from plait.server.following import EVENT_STREAM, HEARTBEAT, Following, check_room, sse_frame, sse_frames
from plait.server.protocol import wire
from plait.server.protocol.wire import ENDING, RUN, Subscription, WireEvent
from plait.server.replies import ThreadState
from plait.server.routing import Routes
from plait.server.tables import ThreadRow
from plait.server.threads import read_state

routes = Routes()

_RunTeller: TypeAlias = Callable[[ThreadRow, RunRow, int], AsyncGenerator[bytes, None]]
"""Gives the frames of a run that come after a place in it. That is -1 for all of them."""


async def _thread_stream(
    call: Call, thread_id: str, since: int | None, place: int, tell: _RunTeller, seen: ThreadRow | None
) -> AsyncGenerator[bytes, None]:
    """It ends when the thread is deleted, or is no longer the caller's to read."""
    yield HEARTBEAT  # proxies hold back the headers until there is a body
    async with aclosing(call.services.thread_feeds.runs(thread_id, place)) as runs:
        async for run in runs:
            if run is None:
                now = await call.services.threads.find(thread_id)
                if seen and (now is None or now.created_at != seen.created_at):
                    return
                yield HEARTBEAT
                continue
            try:
                seen = await call.thread(thread_id)
            except (HTTPException, PermissionError):
                return
            after = -1 if since is None else max(since - run.place * RUN, -1)
            if after < RUN - 2:
                async with aclosing(tell(seen, run, after)) as frames:
                    async for frame in frames:
                        yield frame


async def _left_at(call: Call, thread: ThreadRow, run: RunRow | None) -> ThreadState | None:
    """The state as the run left it, or as it is. A question that a later run has answered is no longer in it."""
    if run and run.checkpoint_id is None:
        return None
    try:
        state = await read_state(call, thread, Checkpoint())
        if run and state.checkpoint and state.checkpoint.checkpoint_id != run.checkpoint_id:
            state = await read_state(call, thread, Checkpoint(checkpoint_id=run.checkpoint_id))
            state.interrupts = []
    except (HTTPException, PlaitError):  # pruned or damaged, which must not keep the end from being told
        return None
    return state


async def _protocol_frames(
    call: Call, subscription: Subscription, thread: ThreadRow, run: RunRow, after: int
) -> AsyncGenerator[bytes, None]:
    def frames(events: Iterable[WireEvent | None]) -> bytes:
        wanted = (each for each in events if each and each.place > after and subscription.wants(each))
        return b"".join(wire.frame(run, each) for each in wanted)

    has_begun = has_values = False
    ended: RunRow | None = None
    async with aclosing(call.dispatcher.feeds.follow(run.run_id, max(after, 0))) as items:
        async for item in items:
            if item and not has_begun:
                has_begun = True
                yield frames([wire.beginning(run)])
            if isinstance(item, RunRow):
                ended = item
            else:
                has_values = has_values or any(event.name == "values" for event in item)
                yield frames(wire.from_log(event, subscription) for event in item) or HEARTBEAT
    if ended:
        state = await _left_at(call, thread, ended)
        yield frames(wire.ending(ended, state, with_values=not has_values or ended.status == "interrupted"))
    elif has_begun and not call.dispatcher.draining:  # it has been rolled back
        now = await _left_at(call, thread, None)
        yield frames(wire.ending(run._replace(status="interrupted"), now, with_values=True))


@routes.add("POST", "/threads/{thread_id}/stream/events", returns=EVENT_STREAM)
async def events(call: Call, thread_id: str, body: Subscription) -> Response:
    """Stream a thread's events in the newer protocol: those after `since`, or else from its latest run on."""
    check_room(call)
    grant, thread = await call.authorize("threads", "read", {"thread_id": thread_id}), None
    # A client may listen before its first command has created the thread.
    if await call.services.threads.find(thread_id):
        thread = await call.granted_thread(thread_id, grant)
    if body.since is None:
        place = await call.services.thread_feeds.latest_place(thread_id, of_finished_too=True)
    else:
        place = body.since // RUN
    tell = partial(_protocol_frames, call, body)
    return Following(
        call, EVENT_STREAM, _thread_stream(call, thread_id, body.since or None, place, tell, thread), {}
    )


async def _mode_frames(
    call: Call, modes: Collection[str], thread: ThreadRow, run: RunRow, after: int
) -> AsyncGenerator[bytes, None]:
    base, tells_bounds = run.place * RUN, "run_modes" in modes or "lifecycle" in modes
    if after < 0 and tells_bounds:
        yield sse_frame("metadata", to_json({"run_id": run.run_id, "attempt": 1}), base)
    async with aclosing(
        call.dispatcher.feeds.follow(run.run_id, max(after, 0) if "run_modes" in modes else None)
    ) as items:
        async for item in items:
            if not isinstance(item, RunRow):
                yield sse_frames(item, base) or HEARTBEAT
                continue
            if item.error and tells_bounds and after < ENDING:
                yield sse_frame("error", item.error.encode(), base + ENDING)
            if "state_update" in modes and after <= ENDING and (state := await _left_at(call, thread, item)):
                yield sse_frame("state_update", to_json(state), base + ENDING + 1)
            if tells_bounds:
                yield sse_frame(
                    "metadata", to_json({"status": "run_done", "run_id": run.run_id}), base + RUN - 2
                )


@routes.add("GET", "/threads/{thread_id}/stream", returns=EVENT_STREAM)
async def join(call: Call, thread_id: str, query: bodies.ThreadStreamQuery) -> Response:
    """Stream the events of a thread's unfinished and future runs, or those after the Last-Event-ID header."""
    check_room(call)
    thread, given = await call.thread(thread_id), call.request.headers.get("last-event-id", "")
    since = int(given) if given.isdecimal() and len(given) < 18 else None
    if given:
        place = (since or 0) // RUN
    else:
        place = await call.services.thread_feeds.latest_place(thread_id, of_finished_too=False)
    tell = partial(_mode_frames, call, query.stream_mode + query.stream_modes or ["run_modes"])
    again = {"Location": f"/threads/{quote(thread_id, safe='')}/stream?{call.request.url.query}".rstrip("?")}
    return Following(
        call, EVENT_STREAM, _thread_stream(call, thread_id, since or None, place, tell, thread), again
    )
