"""The page's routes, behind the same guards as `plait serve`."""

import asyncio
import io
import logging
import tempfile
import threading
import zipfile
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from plait.campaigns.analyst import Analyst, Step
from plait.campaigns.brief import Brief
from plait.campaigns.render.page import brief_page, style_sheet
from plait.campaigns.render.tables import write_csv
from plait.campaigns.ui.desk import Desk, Desks, Selection
from plait.campaigns.ui.requests import UNEXPECTED, body_of, refuse, selection_of
from plait.campaigns.ui.uploads import UPLOAD_BYTES, import_upload
from plait.campaigns.ui.views import render, render_views
from plait.errors import PlaitError
from plait.server.pages import guarded

JSON_BYTES = 64_000
QUESTIONS_AT_ONCE = 8
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Question:
    text: Annotated[str, msgspec.Meta(pattern=r"\S")]
    session: Annotated[str, msgspec.Meta(pattern=r"\A[\w-]{1,64}\Z")]


@dataclass(frozen=True)
class _NewBudget:
    name: str
    amount: float
    kind: Literal["spend", "daily", "impressions"] = "spend"
    start: date | None = None
    end: date | None = None


class _Routes:
    def __init__(self, desks: Desks) -> None:
        self.desks = desks
        self.answering = threading.BoundedSemaphore(QUESTIONS_AT_ONCE)

    def desk(self, request: Request) -> Desk:
        return self.desks.of(selection_of(request))

    def page(self, request: Request) -> Response:
        return HTMLResponse(render("page", desk=self.desks.own))

    def views(self, request: Request) -> Response:
        return HTMLResponse(render_views(self.desk(request), selection_of(request)))

    def revision(self, request: Request) -> Response:
        return JSONResponse(self.desk(request).revision())

    async def add_import(self, request: Request) -> Response:
        try:
            imported = await import_upload(request, self.desks.own.workspace)
        except PlaitError as error:
            reason = str(error).removeprefix(f"{request.query_params.get('name')}: ")
            return JSONResponse({"detail": str(error), "html": render("refusal", message=reason)}, 422)
        return JSONResponse({"ids": [each.id for each in imported]})

    def remove_import(self, request: Request) -> Response:
        self.desks.own.workspace.remove(request.path_params["id"])
        return Response(status_code=204)

    def forget(self, request: Request) -> Response:
        self.desk(request).memory.forget(request.path_params["id"])
        return Response(status_code=204)

    async def set_budget(self, request: Request) -> Response:
        new = await body_of(request, _NewBudget)
        unit: Literal["spend", "impressions"] = "impressions" if new.kind == "impressions" else "spend"
        await run_in_threadpool(
            lambda: self.desk(request).workspace.set_budget(
                new.name, new.amount, new.start, new.end, unit=unit, per_day=new.kind == "daily"
            )
        )
        return Response(status_code=204)

    def unset_budget(self, request: Request) -> Response:
        self.desk(request).workspace.unset(request.query_params.get("name", ""))
        return Response(status_code=204)

    def report(self, request: Request) -> Response:
        return _download("brief.html", "text/html", brief_page([self._brief(request)]).encode())

    def tables(self, request: Request) -> Response:
        archive = io.BytesIO()
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(archive, "w") as packed:
            for path in write_csv([self._brief(request)], Path(folder)):
                packed.write(path, path.name)
        return _download("brief-tables.zip", "application/zip", archive.getvalue())

    def _brief(self, request: Request) -> Brief:
        selection = selection_of(request)
        if brief := self.desks.of(selection).brief(selection):
            # A download leaves the page's banner behind, so it has to say this itself.
            label = " (synthetic sample)" if selection.sample else ""
            return replace(brief, scope=brief.scope + label, account=brief.account + label)
        raise PlaitError("There is nothing to report on yet. Add an export first.")

    async def ask(self, request: Request) -> Response:
        """One line of JSON for each step, and then the answer or an error."""
        question, selection = await body_of(request, _Question), selection_of(request)
        if not self.answering.acquire(blocking=False):
            raise HTTPException(429, f"{QUESTIONS_AT_ONCE} questions are being answered. Ask again shortly.")
        loop, events = asyncio.get_running_loop(), asyncio.Queue[dict[str, str]]()

        # In a thread of its own, so that a closed tab never leaves a conversation half saved.
        def answer() -> None:
            try:
                for event in self._answer(question, selection):
                    loop.call_soon_threadsafe(events.put_nowait, event)
            finally:
                self.answering.release()

        async def lines() -> AsyncIterator[bytes]:
            event = {"step": ""}
            while "step" in event:
                event = await events.get()
                yield msgspec.json.encode(event) + b"\n"

        threading.Thread(target=answer, daemon=True).start()
        return StreamingResponse(lines(), media_type="application/x-ndjson")

    def _answer(self, question: _Question, selection: Selection) -> Iterator[dict[str, str]]:
        try:
            desk = self.desks.of(selection)
            for item in desk.analyst.stream(
                question.text, session_id=question.session, user_id=desk.user, as_of=selection.as_of
            ):
                yield (
                    {"step": item.text} if isinstance(item, Step) else {"html": render("answer", state=item)}
                )
        except PlaitError as error:
            yield {"error": str(error)}
        except Exception:
            _log.exception("A question could not be answered")
            yield {"error": UNEXPECTED}


def _download(name: str, media_type: str, content: bytes) -> Response:
    return Response(content, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, media_type)


def create_app(
    analyst: Analyst, user: str, *, sample_home: Path, upload_bytes: int = UPLOAD_BYTES
) -> ASGIApp:
    """The page for `user`. The sample account is generated in `sample_home` when it is first asked for."""
    serve = _Routes(Desks(Desk(analyst, user), sample_home))
    small = [Middleware(guarded, body_bytes=JSON_BYTES)]
    routes = [
        Route("/", serve.page),
        Route("/views", serve.views),
        Route("/revision", serve.revision),
        Route("/imports", serve.add_import, methods=["POST"]),
        Route("/imports/{id}", serve.remove_import, methods=["DELETE"]),
        Route("/learnings/{id}", serve.forget, methods=["DELETE"]),
        Route("/budgets", serve.set_budget, methods=["POST"], middleware=small),
        Route("/budgets", serve.unset_budget, methods=["DELETE"]),
        Route("/ask", serve.ask, methods=["POST"], middleware=small),
        Route("/brief.html", serve.report),
        Route("/brief-tables.zip", serve.tables),
        Route("/static/brief.css", lambda _: Response(style_sheet(), media_type="text/css")),
        Mount("/static", StaticFiles(packages=[("plait.campaigns.ui", "static")])),
        Mount("/shared", StaticFiles(packages=[("plait.server", "static")])),
    ]
    handlers = dict.fromkeys((HTTPException, PlaitError, Exception), refuse)
    return guarded(Starlette(routes=routes, exception_handlers=handlers), body_bytes=upload_bytes)
