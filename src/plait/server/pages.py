"""Serving a web page of your own to this machine only, behind the guards of `plait serve`.

serve_page(lambda: guarded(Starlette(routes=routes), body_bytes=64_000), port=8000)
"""

from collections.abc import Callable

from starlette.types import ASGIApp

from plait.server.guards import Guards
from plait.server.listening import listen_locally, serve_until_stopped

__all__ = ["guarded", "serve_page"]


def guarded(app: ASGIApp, *, body_bytes: int) -> ASGIApp:
    """`app`, refusing other machines, other sites and larger requests, and sending security headers."""
    return Guards(app, body_bytes=body_bytes)


def serve_page(make_app: Callable[[], ASGIApp], *, port: int, announce: str = "Serving at") -> None:
    """Serve on 127.0.0.1 until a signal arrives. Port 0 picks a free one.

    The port is taken before `make_app` is called, so that a busy one is reported at once.
    """
    with listen_locally(port) as listener:
        serve_until_stopped(make_app(), listener, announce=announce)
