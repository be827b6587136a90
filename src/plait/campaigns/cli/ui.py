"""`plait campaigns ui`: the analyst in a browser."""

import threading
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plait.campaigns.cli.opening import BaseUrl, Client, Model, Semantic, User, Warehouse, open_analyst
from plait.campaigns.cli.watch import Notify, report_round
from plait.errors import PlaitError
from plait.extras import require_extra

if TYPE_CHECKING:
    from starlette.types import ASGIApp

_SECONDS_BETWEEN_ROUNDS = 5


def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 2025,
    user: User = "default",
    warehouse: Warehouse = None,
    model: Model = None,
    base_url: BaseUrl = None,
    semantic: Semantic = False,
    client: Client = None,
    watch: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also import what arrives here, and send alerts.")
    ] = None,
    notify: Notify = None,
) -> None:
    """Serve the brief, charts, imports and chat as a web page, to this machine only."""
    if watch and warehouse:
        raise PlaitError("--watch imports files and --warehouse queries in place. Give one of them.")
    require_extra("campaigns,server", "duckdb", "sqlglot", "jinja2", "starlette", "uvicorn")
    from plait.campaigns.data import clients, plait_home
    from plait.campaigns.data.narrowing import find_client
    from plait.campaigns.ui.app import create_app
    from plait.campaigns.watching import Watcher
    from plait.server.pages import serve_page

    def make_app() -> "ASGIApp":
        analyst = open_analyst(None, warehouse, model, base_url, semantic)
        only = find_client(clients(analyst.source), client) if client else None
        app = create_app(analyst, user, home=plait_home(), client=only or "")
        if watch:
            learnings, urls = analyst.memory(user).all, notify or ()
            watcher = Watcher(
                analyst.source,
                folder=watch,
                learnings=learnings,
                user_id=user,
                destinations=urls,
                client=only,
            )
            report = partial(report_round, as_json=False, quiet=True)
            # An import is all or nothing, so a round that the exit cuts short loses nothing.
            rounds = (threading.Event(), _SECONDS_BETWEEN_ROUNDS, report)
            threading.Thread(target=watcher.run, args=rounds, daemon=True).start()
        return app

    serve_page(make_app, port=port, announce="The campaign analyst is at")
