"""What is served while the project cannot be loaded: the inspector's page, and the reason."""

from __future__ import annotations

from uuid import uuid4

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from plait.server.app import STATIC
from plait.server.guards import Guards, refusal
from plait.server.routes.inspector import Status
from plait.server.routing import json_response


def broken_app(report: str, allowed_origins: list[str]) -> ASGIApp:
    status = Status(str(uuid4()), dev=True, error=report)

    def refuse(request: Request, error: Exception) -> Response:
        return refusal(503, f"The project cannot be loaded.\n{report}")

    routes = [
        Route("/", lambda _: FileResponse(STATIC / "inspector.html")),
        Mount("/static", StaticFiles(directory=STATIC)),
        # The project may have moved its routes under a prefix.
        Route("/{prefix:path}inspector/status", lambda _: json_response(status)),
    ]
    app = Starlette(routes=routes, exception_handlers={404: refuse, 405: refuse})
    return Guards(app, allowed_origins=allowed_origins)
