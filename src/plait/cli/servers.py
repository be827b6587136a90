"""The server for a project, as every command builds it."""

from __future__ import annotations

import os
from collections.abc import Iterable

from msgspec.structs import replace

from plait.cli.project import Project
from plait.extras import require_extra
from plait.references import load_object
from plait.server import Limits
from plait.server.app import Server
from plait.server.keys import parse_keys
from plait.server.routing import Endpoint


def api_keys() -> dict[str, str]:
    return parse_keys(os.environ.get("PLAIT_API_KEYS", ""))


def build_server(
    project: Project,
    db: str,
    *,
    allowed_hosts: Iterable[str] = (),
    allowed_origins: Iterable[str] = (),
    limits: Limits | None = None,
    temporal: str | None = None,
    task_queue: str | None = None,
    more_routes: Iterable[Endpoint] = (),
    webhook_hosts: Iterable[str] = (),
) -> Server:
    settings = project.settings
    if settings.http.app:  # loaded only here, since a worker has no use for it
        settings = replace(
            settings, http=replace(settings.http, app=load_object(settings.http.app, project.folder))
        )
    graphs, workers = project.open(db), None
    if temporal:
        require_extra("temporal", "temporalio")
        from plait.temporal.for_server import TemporalWorkers

        workers = TemporalWorkers(temporal, graphs, task_queue)
    return Server(
        graphs,
        workers=workers,
        api_keys=api_keys(),
        allowed_hosts=allowed_hosts,
        allowed_origins=allowed_origins,
        limits=limits or Limits(),
        settings=settings,
        more_routes=more_routes,
        webhook_hosts=webhook_hosts,
    )
