"""`plait campaigns ui`: the analyst in a browser."""

from typing import TYPE_CHECKING, Annotated

import typer

from plait.campaigns.cli.opening import BaseUrl, Model, Semantic, User, Warehouse, open_analyst
from plait.extras import require_extra

if TYPE_CHECKING:
    from starlette.types import ASGIApp


def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 2025,
    user: User = "default",
    warehouse: Warehouse = None,
    model: Model = None,
    base_url: BaseUrl = None,
    semantic: Semantic = False,
) -> None:
    """Serve the brief, charts, imports and chat as a web page, to this machine only."""
    require_extra("campaigns,server", "duckdb", "sqlglot", "jinja2", "starlette", "uvicorn")
    from plait.campaigns.data import plait_home
    from plait.campaigns.ui.app import create_app
    from plait.server.pages import serve_page

    def make_app() -> "ASGIApp":
        analyst = open_analyst(None, warehouse, model, base_url, semantic)
        return create_app(analyst, user, sample_home=plait_home() / "demo")

    serve_page(make_app, port=port, announce="The campaign analyst is at")
