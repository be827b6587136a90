"""Graphs over HTTP, in the Agent Server protocol that LangGraph's clients speak.

Workers use `graphs` and `jobs`, so importing this package loads no web server.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

from plait.extras import require_extra
from plait.server.limits import Limits

if TYPE_CHECKING:
    from plait.server.app import Server

__all__ = ["Limits", "create_app"]


def create_app(
    graphs: Mapping[str, Any],
    db: str | PathLike[str],
    *,
    api_keys: Mapping[str, str] | None = None,
    auth: object = None,
    allowed_hosts: Iterable[str] = (),
    allowed_origins: Iterable[str] = (),
    limits: Limits | None = None,
    webhook_hosts: Iterable[str] = (),
) -> Server:
    """An ASGI app that serves `graphs` by name, and keeps threads, runs and the store in `db`.

    `api_keys` maps each key's name to its secret, and `auth` is a `langgraph_sdk.Auth`. With neither, only
    this machine is answered. Webhooks go only to `webhook_hosts`.
    When you mount the app in another, pass its `lifespan` to that one, so that runs recover and drain.

    >>> from starlette.testclient import TestClient
    >>> from plait import create_agent
    >>> from plait.server import create_app
    >>> from plait.testing import ScriptedModel
    >>> app = create_app({"agent": create_agent(ScriptedModel(["Hello."]))}, "plait.db")
    >>> with TestClient(app, base_url="http://localhost") as http:
    ...     reply = http.post("/runs/wait", json={"assistant_id": "agent", "input": {"messages": "Hi"}})
    >>> reply.json()["messages"][-1]["content"]
    'Hello.'
    """
    require_extra("server", "starlette", "prometheus_client", "cronsim")
    from plait.server.app import Server
    from plait.server.graphs import Graphs

    return Server(
        Graphs(graphs, db, auth=auth),
        api_keys=api_keys or {},
        allowed_hosts=allowed_hosts,
        allowed_origins=allowed_origins,
        limits=limits or Limits(),
        webhook_hosts=webhook_hosts,
    )
