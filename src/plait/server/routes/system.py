"""Health and metrics."""

from __future__ import annotations

from importlib.metadata import version

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import Response

from plait.server.bodies import Json
from plait.server.calls import Call
from plait.server.routing import Routes

routes = Routes()


@routes.add("GET", "/ok", "/health", returns=dict[str, bool], needs_key=False)
async def health(call: Call) -> dict[str, bool]:
    """Whether the server takes runs: 503 while it drains, or cannot write to its database."""
    await call.dispatcher.check_health()
    return {"ok": True}


@routes.add("GET", "/info", returns=Json)
async def info(call: Call) -> Json:
    """The server's version and limits, and who it takes the caller for."""
    flags = {"assistants": True, "crons": True, "langsmith": False}
    return {
        "version": version("plait"),
        "flags": flags,
        "limits": call.dispatcher.limits,
        "user": call.caller.identity,
    }


@routes.add("GET", "/metrics", returns="text/plain")
async def metrics(call: Call) -> Response:
    """This replica's metrics, for Prometheus."""
    measured = call.dispatcher.metrics
    measured.followers.set(call.services.followers.total())
    return Response(generate_latest(measured.registry), media_type=CONTENT_TYPE_LATEST)
