"""The routes that give the selected brief as files."""

import io
import zipfile
from dataclasses import replace

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from plait.campaigns.brief import Brief
from plait.campaigns.render.page import brief_page
from plait.campaigns.render.tables import csv_files
from plait.campaigns.ui.requests import desk_of, selection_of
from plait.errors import PlaitError


def _report(request: Request) -> Response:
    return _download("brief.html", "text/html", brief_page(_briefs(request)).encode())


def _tables(request: Request) -> Response:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for name, content in csv_files(_briefs(request)).items():
            packed.writestr(name, content)
    return _download("brief-tables.zip", "application/zip", archive.getvalue())


def _moves(request: Request) -> Response:
    if content := csv_files(_briefs(request)).get("moves.csv"):
        return _download("budget-moves.csv", "text/csv", content)
    raise PlaitError("No budget moves are proposed.")


def _briefs(request: Request) -> list[Brief]:
    selection = selection_of(request)
    if briefs := desk_of(request).briefs(selection):
        # A download leaves the page's banner behind, so it has to say this itself.
        label = " (synthetic sample)" if selection.sample else ""
        return [replace(brief, scope=brief.scope + label, account=brief.account + label) for brief in briefs]
    raise PlaitError("There is nothing to report on. Add an export, or choose a client.")


def _download(name: str, media_type: str, content: bytes) -> Response:
    return Response(content, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, media_type)


ROUTES = [
    Route("/brief.html", _report),
    Route("/brief-tables.zip", _tables),
    Route("/budget-moves.csv", _moves),
]
