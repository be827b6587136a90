"""The page's routes, behind the same guards as `plait serve`."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from plait.campaigns.analyst import Analyst
from plait.campaigns.render.page import style_sheet
from plait.campaigns.ui import budgets, chat_routes, downloads, edits, imports
from plait.campaigns.ui.desk import Desk, Desks
from plait.campaigns.ui.requests import desk_of, own_desk, refuse, selection_of
from plait.campaigns.ui.views import UPLOAD_BYTES, render, render_views, stamp
from plait.errors import PlaitError
from plait.server.pages import guarded


def _page(request: Request) -> Response:
    return HTMLResponse(render("page", desk=own_desk(request)))


def _views(request: Request) -> Response:
    return HTMLResponse(render_views(desk_of(request), selection_of(request)))


def _revision(request: Request) -> Response:
    desk = desk_of(request)
    return JSONResponse(stamp(desk.revision(), desk.alerts()))


def create_app(
    analyst: Analyst, user: str, *, home: Path, client: str = "", upload_bytes: int = UPLOAD_BYTES
) -> ASGIApp:
    """The page for `user`, which with `client` shows no other.

    `home` is `PLAIT_HOME`, for the alerts and the sample account.
    """
    routes = [
        Route("/", _page),
        Route("/views", _views),
        Route("/revision", _revision),
        *budgets.ROUTES,
        *chat_routes.ROUTES,
        *downloads.ROUTES,
        *edits.ROUTES,
        *imports.ROUTES,
        Route("/static/brief.css", lambda _: Response(style_sheet(), media_type="text/css")),
        Mount("/static", StaticFiles(packages=[("plait.campaigns.ui", "static")])),
        Mount("/shared", StaticFiles(packages=[("plait.server", "static")])),
    ]
    handlers = dict.fromkeys((HTTPException, PlaitError, Exception), refuse)
    app = Starlette(routes=routes, exception_handlers=handlers)
    app.state.desks = Desks(Desk(analyst, user, home, client), home / "demo")
    return guarded(app, body_bytes=upload_bytes)
