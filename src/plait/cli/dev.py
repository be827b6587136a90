"""`plait dev`."""

from __future__ import annotations

import asyncio
import socket
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from plait.cli.serving_options import ConfigFile, Database, Graphs, Origins, Port
from plait.errors import PlaitError
from plait.extras import require_extra

if TYPE_CHECKING:
    from plait.server.app import Server


def dev(
    graphs: Graphs = None,
    config: ConfigFile = None,
    db: Database = "plait.db",
    port: Port = 2024,
    allow_origin: Origins = None,
) -> None:
    """Serve graphs to this machine, reload as files change, and show tracebacks and model requests."""
    require_extra("server", "starlette", "uvicorn", "prometheus_client", "dotenv", "cronsim", "watchfiles")
    from plait.cli.project import DEFAULT_CONFIG
    from plait.dev.supervisor import Supervisor
    from plait.server.listening import listen_locally

    if not (graphs or config or DEFAULT_CONFIG.exists()):
        raise PlaitError("Name a graph, as in plait dev agent.py:graph, or pass --config langgraph.json.")
    listener = listen_locally(port)
    folders = [Path.cwd(), *([config.parent] if config and config.parent.is_dir() else [])]
    with listener, tempfile.TemporaryDirectory(prefix="plait-dev-") as scratch:
        version = _Version(graphs or [], config, db, allow_origin or [], listener, Path(scratch, "notes.db"))
        Supervisor(version.serve, folders).run()


@dataclass
class _Version:
    """What a new process needs to serve the project as it then is."""

    graphs: list[str]
    config: Path | None
    db: str
    origins: list[str]
    listener: socket.socket
    notebook: Path

    def serve(self, report_files: Callable[[set[Path]], None], crash: str | None) -> None:
        from plait.dev.broken import broken_app
        from plait.dev.tracebacks import traceback_of
        from plait.server.listening import serve_until_stopped

        report = crash
        if report is None:
            try:
                self._serve_project(report_files)
                return
            except (Exception, SystemExit) as error:
                report = traceback_of(error)
        print(report.rstrip(), file=sys.stderr, flush=True)
        announce = "Waiting for a change to the project at"
        serve_until_stopped(broken_app(report, self.origins), self.listener, announce=announce)

    def _serve_project(self, report_files: Callable[[set[Path]], None]) -> None:
        from plait.cli.project import load_project
        from plait.cli.servers import build_server
        from plait.dev.notebook import Notebook
        from plait.dev.recorder import record_every_run
        from plait.dev.routes import dev_routes
        from plait.dev.sources import files_read
        from plait.server.listening import serve_until_stopped

        notebook = Notebook(self.notebook)
        try:
            with files_read() as files:
                project = load_project(self.graphs, self.config)
                routes = dev_routes(notebook)
                server = build_server(project, self.db, allowed_origins=self.origins, more_routes=routes)
        finally:
            report_files(files)
        record_every_run(notebook)
        serve_until_stopped(
            server,
            self.listener,
            announce=f"Serving {', '.join(project.graphs)} at",
            lifespan=server.lifespan(),
            drain=_in_the_background(server),
            websockets=bool(project.settings.http.app),
        )


def _in_the_background(server: Server) -> Callable[[], asyncio.Future[None]]:
    """Requests are for the next process from now on, so the socket must not wait for this one's runs."""
    draining: list[asyncio.Task[None]] = []

    def begin() -> asyncio.Future[None]:
        draining.append(asyncio.create_task(server.drain()))
        return asyncio.ensure_future(asyncio.sleep(0))

    return begin
