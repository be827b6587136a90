"""`plait serve`."""

from __future__ import annotations

import math
from typing import Annotated

import typer

from plait.cli.serving_options import ConfigFile, Database, Graphs, Origins, Port
from plait.errors import PlaitError
from plait.extras import require_extra


def serve(
    graphs: Graphs = None,
    config: ConfigFile = None,
    db: Database = "plait.db",
    port: Port = 2024,
    host: Annotated[
        str, typer.Option(help="Anything but loopback needs PLAIT_API_KEYS or `auth`.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A host name that clients may use. Repeatable.")
    ] = None,
    allow_origin: Origins = None,
    allow_webhook: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HOST", help="A host that webhooks may go to, such as *.example.com. Repeatable."
        ),
    ] = None,
    max_runs: Annotated[
        int, typer.Option(min=1, help="Unfinished runs allowed for each key or user.")
    ] = 1000,
    max_body_mb: Annotated[int, typer.Option(min=1, help="The largest request, in MiB.")] = 16,
    temporal: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Run graphs on Temporal workers.")
    ] = None,
    task_queue: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --temporal: the workers' task queue.")
    ] = None,
) -> None:
    """Serve graphs over HTTP, with an inspector at /."""
    require_extra("server", "starlette", "uvicorn", "prometheus_client", "dotenv", "cronsim")
    if task_queue and not temporal:
        raise PlaitError("--task-queue is for Temporal. Add --temporal HOST:PORT, or leave it out.")
    from plait.cli.project import load_project
    from plait.cli.servers import api_keys, build_server
    from plait.server import Limits
    from plait.server.listening import listen, serve_until_stopped

    project = load_project(graphs or (), config)  # first, because its env file may hold the keys
    scale = math.ceil((max_body_mb << 20) / Limits.body_bytes)  # a larger request may hold more
    with listen(host, port, has_keys=bool(api_keys() or project.auth)) as listener:
        server = build_server(
            project,
            db,
            allowed_hosts=[host, *(allow_host or ())],
            allowed_origins=allow_origin or (),
            webhook_hosts=allow_webhook or (),
            limits=Limits(
                runs=max_runs,
                body_bytes=max_body_mb << 20,
                values=Limits.values * scale,
                messages=Limits.messages * scale,
            ),
            temporal=temporal,
            task_queue=task_queue,
        )
        serve_until_stopped(
            server,
            listener,
            announce=f"Serving {', '.join(project.graphs)} at",
            lifespan=server.lifespan(),
            drain=server.drain,
            websockets=bool(project.settings.http.app),
        )
