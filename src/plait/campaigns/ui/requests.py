"""Reading the page's requests, and refusing them."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from plait.campaigns.ui.chat import UNEXPECTED, BusyError
from plait.campaigns.ui.desk import Desk, Desks, Selection
from plait.errors import PlaitError
from plait.server.pages import guarded

SMALL_BODY = [Middleware(guarded, body_bytes=64_000)]
_BODY_SECONDS = 30
T = TypeVar("T")


async def body_of(request: Request, kind: type[T]) -> T:
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            return msgspec.json.decode(await request.body(), type=kind, strict=False)
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"The request did not arrive within {_BODY_SECONDS} s.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise PlaitError(f"The request cannot be used: {error}.") from None


def selection_of(request: Request) -> Selection:
    given = {name: value for name, value in request.query_params.items() if value}
    if (client := own_desk(request).only_client) and "sample" not in given:
        given["client"] = client
    try:
        return msgspec.convert(given, Selection, strict=False)
    except msgspec.ValidationError as error:
        raise PlaitError(f"The request cannot be used: {error}.") from None


def desk_of(request: Request) -> Desk:
    desks: Desks = request.app.state.desks
    return desks.of(selection_of(request))


def own_desk(request: Request) -> Desk:
    """The user's own data, even while the page shows the sample."""
    desks: Desks = request.app.state.desks
    return desks.own


def changing(path: str, kind: type[T], change: Callable[[Request, T], Response | None]) -> Route:
    """A route that hands its JSON body, as a `kind`, to the blocking function `change`."""

    async def endpoint(request: Request) -> Response:
        reply = await run_in_threadpool(change, request, await body_of(request, kind))
        return reply or Response(status_code=204)

    return Route(path, endpoint, methods=["POST"], middleware=SMALL_BODY)


def refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    if isinstance(error, PlaitError):
        status = 429 if isinstance(error, BusyError) else 422
        return JSONResponse({"detail": str(error).encode(errors="replace").decode()}, status)
    return JSONResponse({"detail": UNEXPECTED}, 500)
