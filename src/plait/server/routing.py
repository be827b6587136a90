"""Routes as typed functions. One declaration checks the key, parses the request and fills the OpenAPI."""

from __future__ import annotations

import inspect
import logging
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any, TypeVar, get_origin, get_type_hints

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from plait.errors import PlaitError, SerializationError, StorageError, ThreadBusyError
from plait.server.callers import Caller
from plait.server.calls import Call, Services
from plait.server.encoding import safe_message, to_json
from plait.server.grants import AccessDenied
from plait.server.guards import refusal
from plait.server.request_json import read_json

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])
T = TypeVar("T")

_CHUNK_BYTES = 1 << 20

log = logging.getLogger("plait.server")


def json_response(value: Any, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value), headers=headers, media_type="application/json")


async def json_array(items: AsyncGenerator[Any, None]) -> Response:
    """A list that is never in memory whole. What fails within its first megabyte still gets an error status."""

    async def chunks() -> AsyncGenerator[bytes, None]:
        pending, separator = bytearray(b"["), b""
        async with aclosing(items):
            async for item in items:
                pending += separator + to_json(item)
                separator = b","
                if len(pending) >= _CHUNK_BYTES:
                    yield bytes(pending)
                    pending.clear()
        yield bytes(pending + b"]")

    async def from_first() -> AsyncGenerator[bytes, None]:
        async with aclosing(rest):
            yield first
            async for chunk in rest:
                yield chunk

    rest = chunks()
    first = await anext(rest)
    if len(first) >= _CHUNK_BYTES:
        return StreamingResponse(from_first(), media_type="application/json")
    await rest.aclose()
    return Response(first, media_type="application/json")


@dataclass
class Endpoint:
    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]
    returns: Any  # a type, a media type, or None for no content
    needs_key: bool
    body: Any
    query: Any

    async def answer(self, services: Services, request: Request) -> Response:
        try:
            response = await self._answer(services, request)
        except Exception as error:
            response = explained(error)
        services.dispatcher.metrics.requests.labels(self.method, self.path, response.status_code).inc()
        return response

    async def _answer(self, services: Services, request: Request) -> Response:
        caller = await services.sign_in.caller(request) if self.needs_key else Caller()
        arguments = dict(request.path_params)
        if any("\0" in value for value in arguments.values()):
            raise HTTPException(404, "No id holds a NUL character.")
        query = _query_of(request, self.query)
        if self.query:
            arguments["query"] = parsed(query, self.query, strict=False)
        elif query:
            raise HTTPException(
                422, f"This server does not support the option `{next(iter(query))[:100]}` here."
            )
        if self.body:
            body = await read_json(request, services.dispatcher.limits)
            arguments["body"] = parsed(body, self.body)
        result = await self.handler(Call(services, caller, request), **arguments)
        if isinstance(result, Response):
            return result
        return Response(status_code=204) if self.returns is None else json_response(result)


class Routes(list[Endpoint]):
    def add(
        self, method: str, *paths: str, returns: Any = None, needs_key: bool = True
    ) -> Callable[[Handler], Handler]:
        """A handler takes the `Call`, the path's parameters, and `body` and `query` if it declares them."""

        def declare(handler: Handler) -> Handler:
            hints = get_type_hints(handler, include_extras=True)  # a list's limits are among the extras
            assert inspect.getdoc(handler), "the docstring is the route's summary"
            for path in paths:
                self.append(
                    Endpoint(method, path, handler, returns, needs_key, hints.get("body"), hints.get("query"))
                )
            return handler

        return declare


def _query_of(request: Request, kind: Any) -> dict[str, Any]:
    lists = {f.name for f in msgspec.structs.fields(kind) if get_origin(f.type) is list} if kind else ()
    given = request.query_params
    return {
        name: _listed(given.getlist(name)) if name in lists else value
        for name, value in given.items()
        if value
    }


def _listed(values: list[str]) -> list[str]:
    """Clients repeat the parameter, join the items with commas, or write them as JSON."""
    if len(values) == 1 and values[0].startswith("["):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(values[0], type=list[str])
    return [item for value in values for item in value.split(",") if item]


def _can_be_cleared(kind: type, name: str) -> bool:
    """Whether the field tells null from being left out."""
    return name in getattr(kind, "clearable", ())


def parsed(given: Any, kind: type[T], *, strict: bool = True) -> T:
    """`given` as a `kind`, or a 422 that names what is wrong. Clients write null for what they leave out."""
    if isinstance(given, dict):
        given = {
            name: value for name, value in given.items() if value is not None or _can_be_cleared(kind, name)
        }
    try:
        return msgspec.convert(given, kind, strict=strict)
    except msgspec.ValidationError as error:
        message = re.sub(
            "Object contains unknown field", "This server does not support the option", str(error)
        )
        message = re.sub("Invalid enum value", "This server does not support the value", message)
        raise HTTPException(422, f"{message[:500]}. See /openapi.json for what it takes.") from None


def explained(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, error.headers)
    if isinstance(error, AccessDenied):
        return refusal(error.status, str(error), error.headers)
    if isinstance(error, ThreadBusyError):
        return refusal(409, str(error))
    if isinstance(error, SerializationError) or (
        isinstance(error, PlaitError) and not isinstance(error, StorageError)
    ):
        return refusal(422, safe_message(str(error)))
    log.error("A request failed", exc_info=error)
    if isinstance(error, StorageError):
        return refusal(
            503, "The database could not be used. The server's log says why.", {"Retry-After": "1"}
        )
    return refusal(500, "The server failed. Its log says why.")
