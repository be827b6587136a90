"""Reading the page's requests, and refusing them."""

import asyncio
from typing import TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from plait.campaigns.ui.desk import Selection
from plait.errors import PlaitError

UNEXPECTED = "Something went wrong. The window in which the analyst was started has the details."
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
    try:
        return msgspec.convert(given, Selection, strict=False)
    except msgspec.ValidationError as error:
        raise PlaitError(f"The request cannot be used: {error}.") from None


def refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    if isinstance(error, PlaitError):
        return JSONResponse({"detail": str(error).encode(errors="replace").decode()}, 422)
    return JSONResponse({"detail": UNEXPECTED}, 500)
