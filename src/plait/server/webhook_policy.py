"""Where webhooks may go. A client chooses the URL, so only the hosts that the operator names are ever called."""

from __future__ import annotations

from collections.abc import Iterable
from ipaddress import ip_address

import httpx
from starlette.exceptions import HTTPException

from plait.errors import PlaitError
from plait.server.settings import Settings


class WebhookPolicy:
    def __init__(self, hosts: Iterable[str], settings: Settings) -> None:
        """A host is a name, an address or `*.` and a domain, with or without a port."""
        self._rules, self._is_off = settings.webhooks.url, settings.http.disable_webhooks
        self._hosts = [_host_and_port(host) for host in (*hosts, *self._rules.allowed_domains)]
        self.headers = settings.webhooks.headers

    def check(self, url: str) -> None:
        if problem := self.problem_with(url):
            raise HTTPException(422, f"The webhook cannot be used: {problem}")

    def problem_with(self, url: str) -> str | None:
        rules = self._rules
        if self._is_off:
            return "this server has webhooks turned off."
        if len(url) > rules.max_url_length:
            return f"its URL is longer than {rules.max_url_length} characters."
        try:
            parsed = httpx.URL(url)  # the parser that will send it, so the two cannot disagree on the host
            host, port = parsed.raw_host.decode(), parsed.port or (443 if parsed.scheme == "https" else 80)
        except (httpx.InvalidURL, UnicodeError):
            return "it is not a URL."
        schemes = ["https"] if rules.require_https else ["https", "http"]
        if parsed.scheme not in schemes or not host or not 0 < port < 65536:
            return f"it must be a whole URL that starts with {' or '.join(f'{name}://' for name in schemes)}."
        if rules.allowed_ports is not None and port not in rules.allowed_ports:
            return f"port {port} is not among the allowed ports, {rules.allowed_ports}."
        if rules.disable_loopback and _is_loopback(host):
            return "this server does not call its own machine."
        if not any(_matches(host, pattern) and allowed in (None, port) for pattern, allowed in self._hosts):
            return f"{host[:100]}:{port} is not allowed. The server's operator can allow it with --allow-webhook."
        return None


def _host_and_port(text: str) -> tuple[str, int | None]:
    wildcard = "*." if text.startswith("*.") else ""
    try:
        url = httpx.URL(f"//{text.removeprefix(wildcard)}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if not url.raw_host or url.userinfo or "/" in text or "*" in text.removeprefix(wildcard):
        raise PlaitError(
            f"{text!r} is not a host for webhooks. Write it like hooks.example.com, *.example.com or localhost:9000."
        )
    return wildcard + url.raw_host.decode(), url.port


def _matches(host: str, pattern: str) -> bool:
    return host.endswith(pattern[1:]) if pattern.startswith("*.") else host == pattern


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
