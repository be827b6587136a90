"""Reading a request's JSON. Its shape is measured on the bytes, before any memory is spent on its values."""

from __future__ import annotations

import asyncio
from typing import Any, Final

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from plait.server.limits import Limits

UPLOAD_SECONDS: Final = 120
_AS_LISTS: Final = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE: Final = bytes(set(range(256)) - set(b'"[]{},'))


async def read_json(request: Request, limits: Limits) -> Any:
    """The request's JSON, or `{}` if it has no body."""
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            body = b"".join([chunk async for chunk in request.stream()])  # not kept, unlike request.body()
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"The whole request did not arrive within {UPLOAD_SECONDS} s.") from None
    return decoded(body, limits)


def decoded(body: bytes, limits: Limits) -> Any:
    _check_shape(body, limits)
    try:
        return msgspec.json.decode(body or b"{}")
    except RecursionError:  # brackets that are never closed
        raise _too_deep(limits) from None
    except (msgspec.DecodeError, ValueError) as error:
        raise HTTPException(400, f"The body is not valid JSON: {error}") from None


def _too_deep(limits: Limits) -> HTTPException:
    return HTTPException(
        413, f"The JSON is nested deeper than the limit of {limits.nesting} levels. Flatten it."
    )


def _check_shape(body: bytes, limits: Limits) -> None:
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    # Two quotes in a row enclose or separate nothing of interest. Most strings go here, without being split off.
    marks = unescaped.translate(_AS_LISTS, _NOT_STRUCTURE).replace(b'""', b"")
    pieces = marks.split(b'"', 2 * limits.values)
    structure = b"".join(pieces[::2])
    if len(pieces) > 2 * limits.values or structure.count(b",") + structure.count(b"[") > limits.values:
        raise HTTPException(
            413,
            f"The JSON has more than the limit of {limits.values:,} values. Send less at a time, or send bulk "
            "data as one string.",
        )
    brackets = structure.replace(b",", b"")
    for _ in range(limits.nesting):
        brackets = brackets.replace(b"[]", b"")  # the innermost level
    if b"[]" in brackets:
        raise _too_deep(limits)
