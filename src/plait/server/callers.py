"""Who a request or a run is for: nobody in particular, an API key, or a user of the project's `auth`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Final
from urllib.parse import quote

import msgspec

from plait.store.parts import KEY_LABEL, USER_LABEL

USER_KEY: Final = "langgraph_auth_user"
IDENTITY_KEY: Final = "langgraph_auth_user_id"
PERMISSIONS_KEY: Final = "langgraph_auth_permissions"
_FIELDS_KEY: Final = "__plait_user"

CALLER: Final = "plait.caller"
"""In a request's scope once it is known. Only code in this process can put it there."""

acting_for: ContextVar[Caller | None] = ContextVar("plait_caller", default=None)


class User(Mapping[str, Any]):
    """`runtime.server_info.user`. Graphs read it both as `user.identity` and as `user["identity"]`.

    It is no dict, so that whatever copies a config's plain values to traces or other servers leaves it out.
    """

    _source: object = None  # what the project's handler returned, which may have methods

    def __init__(self, fields: Mapping[str, Any], source: object = None) -> None:
        defaults = {"display_name": fields["identity"], "is_authenticated": True, "permissions": []}
        self._fields, self._source = {**defaults, **fields}, source

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_"):
            if name in self._fields:
                return self._fields[name]
            if hasattr(self._source, name):
                return getattr(self._source, name)
        raise AttributeError(f"The user has no {name!r}. Return it from the handler that authenticates.")

    def dict(self) -> Mapping[str, Any]:
        return {**self._fields}

    model_dump = dict

    def __repr__(self) -> str:
        return f"<user {self['identity']!r}>"  # the other fields may be credentials


class Caller(msgspec.Struct, frozen=True, omit_defaults=True):
    """Plain JSON, because queued runs and crons outlive the request that made them."""

    key: str = ""  # the name of an API key
    user: dict[str, Any] | None = None  # what `auth` knows of a user
    headers: dict[str, str] = {}  # those of the request's headers that graphs may see

    @classmethod
    def of(cls, configurable: Mapping[str, Any]) -> Caller:
        if user := configurable.get(_FIELDS_KEY):
            return cls(user=user)
        return cls(key=configurable.get(IDENTITY_KEY) or "")

    @property
    def identity(self) -> str | None:
        return self.user["identity"] if self.user else self.key or None

    @property
    def owner(self) -> str:
        """What rows record. It is empty on a server that asks nobody who they are."""
        if self.user is None:
            return self.key
        return USER_LABEL + quote(self.user["identity"], errors="replace").replace(".", "%2E")

    @property
    def store_part(self) -> str | None:
        return KEY_LABEL + self.key if self.key else self.owner or None

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Meanwhile, `get_client()` without a URL calls the server as this caller."""
        token = acting_for.set(self)
        try:
            yield
        finally:
            with suppress(ValueError):  # a streamed response ends in another context than it began in
                acting_for.reset(token)

    def as_user(self) -> User | None:
        return User(self.user or {"identity": self.key}) if self.identity else None

    def configurable(self) -> dict[str, Any]:
        """The keys of a run's config from which `of` finds this caller again."""
        if self.user:
            permissions = self.user.get("permissions", [])
            return {_FIELDS_KEY: self.user, IDENTITY_KEY: self.identity, PERMISSIONS_KEY: permissions}
        return {IDENTITY_KEY: self.key} if self.key else {}
