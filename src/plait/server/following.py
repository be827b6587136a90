"""Responses that stay open while a run or a thread goes on."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing
from typing import Final

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from plait.runs.rows import Event
from plait.server.calls import Call

EVENT_STREAM: Final = "text/event-stream"
HEARTBEAT: Final = b": heartbeat\n\n"

log = logging.getLogger("plait.server")


def check_room(call: Call) -> None:
    if call.services.followers[call.owner] >= (limit := call.dispatcher.limits.followers):
        message = f"{limit} requests are already following runs, which is the limit. Close some."
        raise HTTPException(429, message, {"Retry-After": "1"})


def sse_frame(name: str, data: bytes, event_id: int | str | None = None) -> bytes:
    tail = b"" if event_id is None else f"id: {event_id}\n".encode()
    return b"event: %b\ndata: %b\n%b\n" % (name.encode(), data, tail)


def sse_frames(events: Iterable[Event], first_id: int = 0) -> bytes:
    """The events' ids count from `first_id`."""
    frame = b"event: %b\ndata: %b\nid: %d\n\n"
    return b"".join([frame % (name.encode(), data, first_id + place) for place, name, data in events])


class CutShort(Exception):
    """The server is shutting down, and the run is not over."""


class Following(Response):
    """Sends as fast as its client reads."""

    def __init__(
        self,
        call: Call,
        media_type: str,
        chunks: AsyncGenerator[bytes, None],
        headers: Mapping[str, str],
        on_disconnect: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._call, self._chunks, self._on_disconnect = call, chunks, on_disconnect
        self.status_code, self.media_type, self.background = 200, media_type, None
        self.init_headers({**headers, "X-Accel-Buffering": "no"})

    async def _send_all(self, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        async with aclosing(self._chunks):
            async for chunk in self._chunks:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body", "body": b""})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def until_disconnected() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        call = self._call
        sending = asyncio.create_task(self._send_all(send))
        watching = asyncio.create_task(until_disconnected())
        call.services.followers[call.owner] += 1
        try:
            await asyncio.wait([sending, watching], return_when=asyncio.FIRST_COMPLETED)
        finally:
            call.services.followers[call.owner] -= 1
            if not call.services.followers[call.owner]:
                del call.services.followers[call.owner]  # with `auth` there is no end to the owners
            sending.cancel()
            watching.cancel()
            error, _ = await asyncio.gather(sending, watching, return_exceptions=True)
        # A response that is left unfinished breaks the connection, which is the client's cue to reconnect.
        if isinstance(error, asyncio.CancelledError | OSError):
            if self._on_disconnect:
                await self._on_disconnect()
        elif error and not isinstance(error, CutShort):
            log.error("Answering %s failed", scope["path"], exc_info=error)
