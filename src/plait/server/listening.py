"""Running an app on a socket with uvicorn, until a signal stops it."""

from __future__ import annotations

import asyncio
import gc
import logging
import os
import signal
import socket
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from plait.errors import PlaitError
from plait.server.guards import is_loopback

_BACKLOG = 2048


def listen(host: str, port: int, *, has_keys: bool = False) -> socket.socket:
    if not has_keys and not is_loopback(host):
        raise PlaitError(
            f"Listening on {host!r} would let other machines run your graphs. Set PLAIT_API_KEYS=NAME:SECRET "
            "or `auth` first, or leave out --host."
        )
    return _bound(host, port, "--host or --port")


def listen_locally(port: int) -> socket.socket:
    """For a command that has no choice of host."""
    return _bound("127.0.0.1", port, "--port")


def _bound(host: str, port: int, flags: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise PlaitError(f"Cannot listen on {host}:{port}: {reason}. Choose another {flags}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small events wait for an ACK
    return listener


class _Uvicorn(uvicorn.Server):
    before_closing: Callable[[], Awaitable[None]] | None = None

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.should_exit and sig == signal.SIGINT:
            os._exit(130)  # as safe as kill -9: whatever was accepted is on disk
        if self.before_closing and sig == signal.SIGINT:
            os.write(2, b"Draining. Press Ctrl+C again to stop at once.\n")  # print is not safe in a handler
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.before_closing:  # while still listening, so that clients and health checks get an answer
            await self.before_closing()
        await super().shutdown(sockets)


def serve_until_stopped(
    app: ASGIApp,
    listener: socket.socket,
    *,
    announce: str,
    lifespan: AbstractAsyncContextManager[None] | None = None,
    drain: Callable[[], Awaitable[None]] | None = None,
    websockets: bool = False,
) -> None:
    """Prints `announce` and the URL once `lifespan` has been entered, whose errors reach the caller."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    _allow_many_connections()
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="auto" if websockets else "none",
        log_config=None,
        access_log=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=75,  # longer than clients keep theirs, so that they never reuse a closing one
        timeout_graceful_shutdown=2,
    )
    server = _Uvicorn(config)
    server.before_closing = drain
    host, port = listener.getsockname()[:2]

    async def main() -> None:
        async with lifespan or nullcontext():
            collect_garbage_rarely()
            print(f"{announce} http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)
            await server.serve([listener])

    with asyncio.Runner() as runner:
        serving = runner.get_loop().create_task(main())
        while not serving.done():
            with suppress(SystemExit):  # a tool's sys.exit() stops the loop, but should fail only its run
                runner.get_loop().run_until_complete(serving)
        serving.result()


def collect_garbage_rarely() -> None:
    """By default a busy server spends a third of its time on collections that find almost nothing."""
    gc.freeze()
    gc.set_threshold(20_000, 3, 3)  # rarer than this, and dead runs pile up in the oldest generation


def _allow_many_connections() -> None:
    """A shell's usual limit of 256 or 1,024 files is less than the streams that the server allows."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(soft, 10_240 if hard < 0 else min(hard, 65_536)), hard)
        )
