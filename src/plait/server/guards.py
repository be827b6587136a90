"""What stands between a web page, or a careless client, and any of Plait's local servers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from ipaddress import IPv6Address, ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from plait.errors import PlaitError
from plait.server.limits import Limits
from plait.server.settings import Cors

_READ_BY_CLIENTS = ("Location", "Content-Location", "X-Pagination-Next", "X-Pagination-Total")
SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"detail": message.encode(errors="replace").decode()}, status, headers)


def refuse(status: int, message: str, headers: Mapping[str, str] | None = None) -> ASGIApp:
    """A refusal that suits a WebSocket too."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await refusal(status, message, headers)(scope, receive, send)

    return answer


def is_loopback(host: str) -> bool | None:
    """None for a name that could stand for any address."""
    try:
        address = ip_address(host)
    except ValueError:
        return True if host == "localhost" else None
    return ((isinstance(address, IPv6Address) and address.ipv4_mapped) or address).is_loopback


class DefaultHeaders:
    """ASGI middleware that adds the headers that a response does not have."""

    def __init__(self, app: ASGIApp, headers: Mapping[str, str]) -> None:
        self.app, self.headers = app, headers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self.headers.items():
                    headers.setdefault(name, value)
            await send(message)

        await self.app(scope, receive, send_with_headers)


class Guards:
    """ASGI middleware that checks the peer, Host, Origin and body size, and adds security headers.

    `public` lets other machines in, and is only for an app that asks them who they are.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        public: bool = False,
        allowed_hosts: Iterable[str] = (),
        allowed_origins: Iterable[str] = (),
        cors: Cors | None = None,
        body_bytes: int = Limits.body_bytes,
        headers: Mapping[str, str] = SECURITY_HEADERS,
    ) -> None:
        self.public, self.body_bytes, self.headers = public, body_bytes, headers
        self.hosts = {_host_name(host) or host for host in allowed_hosts}
        cors = cors or Cors()
        origins = [_checked_origin(origin) for origin in allowed_origins]
        origins += (origin if origin == "*" else _checked_origin(origin) for origin in cors.allow_origins)
        self.cors = CORSMiddleware(
            app,
            allow_origins=origins,
            allow_origin_regex=cors.allow_origin_regex,
            allow_methods=cors.allow_methods,
            allow_headers=cors.allow_headers,
            allow_credentials=cors.allow_credentials,
            expose_headers=[*_READ_BY_CLIENTS, *cors.expose_headers],
            max_age=cors.max_age,
        )
        self.app = self.cors if origins or cors.allow_origin_regex else app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self.body_bytes:
                raise HTTPException(413, self._too_large)
            return message

        await DefaultHeaders(self._objection(scope) or self.app, self.headers)(
            scope, receive_within_limit, send
        )

    @property
    def _too_large(self) -> str:
        return f"The request is larger than the limit of {self.body_bytes:,} bytes. Send less at a time."

    def _objection(self, scope: Scope) -> ASGIApp | None:
        headers = Headers(scope=scope)
        if not self.public and (peer := scope.get("client")) and is_loopback(peer[0]) is False:
            return refuse(403, "This server has no API keys, so it answers only its own machine.")
        host = headers.get("host", "")
        name = _host_name(host)
        # A page can point its own name at this machine, but it cannot make a bare address its own.
        if not (name in self.hosts or is_loopback(name) or (self.public and is_loopback(name) is False)):
            return refuse(403, f"The host {host[:100]!r} is not allowed. `plait serve` takes --allow-host.")
        if (origin := headers.get("origin", "").lower()) and not self.cors.is_allowed_origin(origin):
            if origin not in (f"http://{host}".lower(), f"https://{host}".lower()):
                return refuse(
                    403, f"The origin {origin[:100]!r} is not allowed. `plait serve` takes --allow-origin."
                )
        # Images and scripts are fetched without an Origin. Following a link is fine.
        elif (
            not origin
            and headers.get("sec-fetch-site") in ("cross-site", "same-site")
            and headers.get("sec-fetch-dest") != "document"
        ):
            return refuse(403, "Other sites may not load anything from this server.")
        length = headers.get("content-length", "")
        if length.isdecimal() and (len(length) > 18 or int(length) > self.body_bytes):
            return refuse(413, self._too_large)
        return None


def _host_name(host: str) -> str:
    try:
        return "" if "@" in host or "/" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _checked_origin(origin: str) -> str:
    scheme, _, place = origin.lower().rstrip("/").partition("://")
    if not scheme or not _host_name(place) or "*" in place:
        raise PlaitError(f"{origin!r} is not an origin. Name each site, as in https://app.example.com")
    return f"{scheme}://{place}"
