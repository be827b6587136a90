"""API keys. Threads and store items belong to a key's name, so its secret can change."""

from __future__ import annotations

import re
from collections.abc import Mapping
from hashlib import sha256

from starlette.exceptions import HTTPException

from plait.errors import PlaitError

SHORTEST_SECRET = 16
NOBODY = ""  # the owner of everything on a server without keys


def parse_keys(text: str) -> dict[str, str]:
    """Read `name:secret,name:secret`."""
    keys: dict[str, str] = {}
    for place, entry in enumerate(filter(str.strip, text.split(",")), 1):
        name, colon, secret = entry.strip().partition(":")
        if not colon or name in keys:
            raise PlaitError(f"Entry {place} of PLAIT_API_KEYS must be NAME:SECRET, with a name of its own.")
        keys[name] = secret
    return keys


class Keys:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        for name, secret in secrets.items():
            if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
                raise PlaitError("The name of an API key takes up to 64 letters, digits, '-' and '_'.")
            if not re.fullmatch(f"[!-~]{{{SHORTEST_SECRET},}}", secret):
                raise PlaitError(
                    f"The secret of API key {name!r} needs at least {SHORTEST_SECRET} ASCII characters, without "
                    "spaces. Make one with: openssl rand -hex 24"
                )
        # Looked up by digest, so that the time a lookup takes says nothing about a secret.
        self._names = {sha256(secret.encode()).digest(): name for name, secret in secrets.items()}
        if len(self._names) < len(secrets):
            raise PlaitError("Two API keys have the same secret. Give each its own.")

    def __bool__(self) -> bool:
        return bool(self._names)

    def __contains__(self, name: str) -> bool:
        return name in self._names.values()

    def owner(self, headers: Mapping[str, str]) -> str:
        if not self:
            return NOBODY
        scheme, _, token = headers.get("authorization", "").partition(" ")
        secret = headers.get("x-api-key") or (token if scheme.lower() == "bearer" else "")
        if name := self._names.get(sha256(secret.encode()).digest()):
            return name
        raise HTTPException(
            401,
            "Send a valid API key, in X-Api-Key or as a bearer token.",
            {"WWW-Authenticate": "Bearer"},
        )
