"""The routes that give the selected brief as files."""

import io
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from plait.campaigns.brief import Brief
from plait.campaigns.render.page import brief_page
from plait.campaigns.render.tables import write_csv
from plait.campaigns.ui.requests import desk_of, selection_of
from plait.errors import PlaitError


def _report(request: Request) -> Response:
    return _download("brief.html", "text/html", brief_page([_brief(request)]).encode())


def _tables(request: Request) -> Response:
    archive = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(archive, "w") as packed:
        for path in write_csv([_brief(request)], Path(folder)):
            packed.write(path, path.name)
    return _download("brief-tables.zip", "application/zip", archive.getvalue())


def _brief(request: Request) -> Brief:
    selection = selection_of(request)
    if brief := desk_of(request).brief(selection):
        # A download leaves the page's banner behind, so it has to say this itself.
        label = " (synthetic sample)" if selection.sample else ""
        return replace(brief, scope=brief.scope + label, account=brief.account + label)
    raise PlaitError("There is nothing to report on yet. Add an export first.")


def _download(name: str, media_type: str, content: bytes) -> Response:
    return Response(content, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, media_type)


ROUTES = [Route("/brief.html", _report), Route("/brief-tables.zip", _tables)]
