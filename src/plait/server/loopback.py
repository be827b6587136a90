"""`langgraph_sdk.get_client()` without a URL, which graphs and a project's routes use to call their own server.

The SDK looks for that server's app at `langgraph_api.server`. Its requests are made for whoever the run or
the request around them is for. Where there is nobody, they must sign in like any other.
"""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Context
from types import ModuleType
from typing import TYPE_CHECKING

from plait.errors import PlaitError
from plait.server.callers import CALLER, acting_for

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

_apps: dict[asyncio.AbstractEventLoop, tuple[ASGIApp, str]] = {}


def install() -> None:
    """Before a project is imported, since it may make its client right then."""
    module = sys.modules["langgraph_api.server"] = ModuleType("langgraph_api.server")
    vars(module)["app"] = _forward


@contextmanager
def answered_by(app: ASGIApp, prefix: str) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    _apps[loop] = app, prefix
    try:
        yield
    finally:
        _apps.pop(loop, None)


async def _forward(scope: Scope, receive: Receive, send: Send) -> None:
    if (found := _apps.get(asyncio.get_running_loop())) is None:
        raise PlaitError(
            "get_client() needs a url here. Without one it works only in async code on the server."
        )
    app, prefix = found
    scope = {**scope, "root_path": "", "path": prefix + scope["path"]}
    if caller := acting_for.get():
        scope[CALLER] = caller

    async def answer() -> None:
        await app(scope, receive, send)

    # A fresh context, or the graphs that the request opens would take themselves for subgraphs of the caller.
    await asyncio.create_task(answer(), context=Context())
