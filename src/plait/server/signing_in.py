"""From a request to its caller: by API key, by the project's `auth`, or nobody in particular."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any

from starlette.authentication import AuthCredentials
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from plait.errors import PlaitError
from plait.server.callers import CALLER, Caller, User
from plait.server.contexts import without_reserved
from plait.server.grants import AccessDenied
from plait.server.guards import refuse
from plait.server.handlers import Handlers
from plait.server.keys import Keys
from plait.server.limits import Limits
from plait.server.request_json import decoded
from plait.server.settings import Settings


class SignIn:
    def __init__(self, keys: Keys, handlers: Handlers | None, settings: Settings, limits: Limits) -> None:
        if keys and handlers:
            raise PlaitError("API keys and `auth` are both set. Remove the keys, or check them in `auth`.")
        self.keys, self._handlers, self._limits = keys, handlers, limits
        self.is_required = bool(keys or handlers)
        self._visible_headers = settings.http.configurable_headers
        self._cache = settings.auth.cache if settings.auth else None
        self._remembered: dict[bytes, tuple[float, User]] = {}

    async def caller(self, connection: HTTPConnection) -> Caller:
        scope = connection.scope
        if CALLER not in scope:
            headers = without_reserved(self._visible_headers.pick(connection.headers))
            if self._handlers:
                user: User | None = await self._user(self._handlers, connection)
                scope[CALLER] = Caller(user=dict(user or {}), headers=headers)
            else:
                scope[CALLER] = Caller(key=self.keys.owner(connection.headers), headers=headers)
                user = scope[CALLER].as_user()
            if user:  # where Starlette's `request.user` and `request.auth` look
                scope["user"], scope["auth"] = user, AuthCredentials(user.permissions)
        caller: Caller = scope[CALLER]
        return caller

    def still_admits(self, caller: Caller) -> bool:
        """For a caller that was stored. Only a request can ask the project's `auth` about a user."""
        if caller.user:
            return self._handlers is not None
        return caller.key in self.keys if caller.key else not self.is_required

    async def _user(self, handlers: Handlers, connection: HTTPConnection) -> User:
        key = self._cache_key(connection)
        if key in self._remembered and time.monotonic() < self._remembered[key][0]:
            return self._remembered[key][1]
        user = await handlers.authenticate(
            {n: await _argument(n, connection, self._limits) for n in handlers.parameters}
        )
        if key and self._cache:
            self._remembered.pop(key, None)
            self._remembered[key] = time.monotonic() + self._cache.ttl_seconds, user
            if len(self._remembered) > self._cache.max_size:
                del self._remembered[next(iter(self._remembered))]
        return user

    def _cache_key(self, connection: HTTPConnection) -> bytes:
        """Empty for a request with none of the headers, which must not pass for an earlier one."""
        values = [
            connection.headers.getlist(name) for name in (self._cache.cache_keys if self._cache else ())
        ]
        return sha256(repr(values).encode()).digest() if any(map(any, values)) else b""


async def _argument(name: str, connection: HTTPConnection, limits: Limits) -> object:
    if name == "body":
        try:
            return decoded(await connection.body(), limits) if isinstance(connection, Request) else {}
        except HTTPException as error:
            if error.status_code != 400:  # a project's own route may take something other than JSON
                raise
            return {}
    arguments = {
        "request": connection,
        "scope": connection.scope,
        "path": connection.scope["path"],
        "method": connection.scope.get("method", "GET"),
        "path_params": connection.path_params,
        "query_params": dict(connection.query_params),
        "headers": dict(connection.scope["headers"]),
        "authorization": connection.headers.get("authorization"),
    }
    return arguments[name]


class SigningIn:
    """ASGI middleware, for a project's own app. `guarded` gives a path's parameters if it needs a caller."""

    def __init__(
        self, app: ASGIApp, sign_in: SignIn, guarded: Callable[[Scope], Mapping[str, Any] | None]
    ) -> None:
        self._app, self._sign_in, self._guarded = app, sign_in, guarded

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or (parameters := self._guarded(scope)) is None:
            await self._app(scope, receive, send)
            return
        already_read: list[Message] = []

        async def read_and_keep() -> Message:
            already_read.append(await receive())
            return already_read[-1]

        async def read_again() -> Message:
            return already_read.pop(0) if already_read else await receive()

        scope["path_params"] = parameters
        try:
            caller = await self._sign_in.caller(
                Request(scope, read_and_keep) if scope["type"] == "http" else HTTPConnection(scope)
            )
        except AccessDenied as error:
            await refuse(error.status, str(error), error.headers)(scope, receive, send)
        except HTTPException as error:
            await refuse(error.status_code, error.detail, error.headers)(scope, receive, send)
        else:
            with caller.acting():
                await self._app(scope, read_again, send)
