"""A project's `langgraph_sdk.Auth`: its handlers say who a request is from, and what they may do.

Whatever goes wrong in a handler, or is left unsaid, ends in less access and never in more.
"""

from __future__ import annotations

import dataclasses
import inspect
import logging
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from typing import Any, Final
from uuid import UUID

import msgspec

from plait.drivers import loop_driver
from plait.errors import PlaitError
from plait.server.callers import User
from plait.server.encoding import to_json
from plait.server.grants import AccessDenied, Grant, check_filter

AUTHENTICATE_PARAMETERS: Final = (
    "request", "scope", "path", "method", "path_params", "query_params", "headers", "authorization", "body",
)  # fmt: skip
_USER_FIELDS: Final = ("identity", "display_name", "is_authenticated", "permissions")
_IDS: Final = ("thread_id", "run_id", "assistant_id", "cron_id")

log = logging.getLogger("plait.server")


class Handlers:
    def __init__(self, auth: Any) -> None:
        if not hasattr(auth, "_authenticate_handler"):
            raise PlaitError(f"`auth` must name a langgraph_sdk.Auth, not a {type(auth).__name__}.")
        if auth._authenticate_handler is None:
            raise PlaitError("`auth` cannot tell who anyone is. Add a handler with @auth.authenticate.")
        self._authenticate, self._make_context = auth._authenticate_handler, auth.types.AuthContext
        self._by_scope = {scope: listed[-1] for scope, listed in auth._handlers.items()}
        if auth._global_handlers:
            self._by_scope["*", "*"] = auth._global_handlers[-1]
        self.parameters = _parameters_of(self._authenticate)

    def names(self, resource: str) -> bool:
        """Whether any handler is for this resource in particular."""
        return any(named == resource for named, _ in self._by_scope)

    async def authenticate(self, arguments: Mapping[str, object]) -> User:
        with _failing_closed("authenticate", 401):
            if inspect.iscoroutinefunction(self._authenticate):
                found = self._authenticate(**arguments)
            else:
                found = await loop_driver().call(lambda: self._authenticate(**arguments))
            if inspect.isawaitable(found):
                found = await found
            user = _as_user(found) if found else None
        if user is None or not user.is_authenticated:
            raise AccessDenied(401, "The credentials were not accepted.")
        return user

    async def authorize(
        self, user: User, resource: str, action: str, value: MutableMapping[str, Any]
    ) -> Grant | None:
        """Ask the most specific handler, which may edit `value`. None if there is no such handler."""
        scopes = ((resource, action), (resource, "*"), ("*", action), ("*", "*"))
        handler = next((self._by_scope[scope] for scope in scopes if scope in self._by_scope), None)
        if handler is None:
            return None
        value.update({name: _as_uuid(value[name]) for name in _IDS if name in value})
        context = self._make_context(
            user=user, permissions=user.permissions, resource=resource, action=action
        )
        with _failing_closed(f"{resource}.{action}", 403):
            verdict = await handler(ctx=context, value=value)
            if verdict is None or verdict is True:
                grant = Grant()
            elif verdict is False:
                raise AccessDenied(403, f"This user may not {action} {resource}.")
            else:
                grant = Grant(filter=_plain(verdict))
                check_filter(grant.filter)
            if "metadata" in value:
                value["metadata"] = dict(_plain(value["metadata"] or {}))
        return grant


def _parameters_of(authenticate: Any) -> list[str]:
    names = []
    for name, parameter in inspect.signature(authenticate).parameters.items():
        if name in AUTHENTICATE_PARAMETERS:
            names.append(name)
        elif parameter.kind is parameter.VAR_KEYWORD:
            return list(AUTHENTICATE_PARAMETERS)
        elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
            raise PlaitError(
                f"The handler that authenticates takes {name!r}. It can take: {', '.join(AUTHENTICATE_PARAMETERS)}."
            )
    return names


@contextmanager
def _failing_closed(handler: str, refusal: int) -> Iterator[None]:
    try:
        yield
    except AccessDenied:
        raise
    except AssertionError as error:
        raise AccessDenied(refusal, str(error) or "Access is denied.") from None
    except Exception as error:
        # The SDK, Starlette and FastAPI each have an HTTPException. An HTTP client's error is not one.
        if any(kind.__name__ == "HTTPException" for kind in type(error).__mro__):
            status, detail, headers = (getattr(error, n, None) for n in ("status_code", "detail", "headers"))
            raise AccessDenied(status if status and status >= 400 else refusal, detail, headers) from None
        log.exception("The auth handler for %s failed", handler)
        raise AccessDenied(refusal, f"The auth handler for {handler} failed. The log says why.") from None


def _as_user(found: Any) -> User:
    if isinstance(found, str):
        return User({"identity": found})
    if isinstance(found, Mapping):
        fields = dict(found)
    elif hasattr(found, "model_dump"):
        fields = found.model_dump()
    elif dataclasses.is_dataclass(found):
        fields = {field.name: getattr(found, field.name) for field in dataclasses.fields(found)}
    else:
        fields = {name: value for name, value in getattr(found, "__dict__", {}).items() if name[0] != "_"}
    for name in _USER_FIELDS:
        try:
            fields[name] = getattr(found, name)
        except (AttributeError, NotImplementedError):  # Starlette's base class leaves some of them open
            continue
    fields = _plain(fields)
    if type(fields.get("identity")) is int:
        fields["identity"] = str(fields["identity"])
    if not isinstance(fields.get("identity"), str) or not fields["identity"]:
        raise ValueError("The user that the handler returned has no `identity`.")
    return User(fields | {"permissions": fields.get("permissions") or []}, found)


def _plain(value: object) -> Any:
    """As it will read once it has been stored, so that a UUID in a filter equals one in metadata."""
    return msgspec.json.decode(to_json(value))


def _as_uuid(value: object) -> object:
    """Handlers are written for ids that are UUIDs. Plait allows other ids too, which stay text."""
    try:
        return UUID(value) if isinstance(value, str) and str(UUID(value)) == value else value
    except ValueError:
        return value
