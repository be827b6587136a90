"""The ASGI app: guards around routes, around a dispatcher."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from plait.drivers import loop_driver
from plait.errors import PlaitError
from plait.server import assistant_table, crons, lifetimes, loopback, openapi, own_app, thread_feeds, webhooks
from plait.server.adoption import adopt_threads
from plait.server.calls import Services
from plait.server.dispatcher import Dispatcher
from plait.server.graphs import Graphs
from plait.server.guards import SECURITY_HEADERS, DefaultHeaders, Guards, refusal
from plait.server.handover import Workers
from plait.server.keys import Keys
from plait.server.limits import Limits
from plait.server.metrics import Metrics
from plait.server.routes import (
    assistants,
    commands,
    inspector,
    mcp,
    run_batches,
    runs,
    states,
    store,
    system,
    thread_streams,
    threads,
)
from plait.server.routes import crons as cron_routes
from plait.server.routing import Endpoint, json_response
from plait.server.schema import prepare_tables
from plait.server.settings import Http, Settings
from plait.server.signing_in import SignIn
from plait.server.webhook_policy import WebhookPolicy

STATIC = Path(__file__).parent / "static"
PUBLIC_API = [
    *assistants.routes,
    *threads.routes,
    *states.routes,
    *cron_routes.routes,
    *run_batches.routes,
    *runs.routes,
    *store.routes,
    *mcp.routes,
    *commands.routes,
    *thread_streams.routes,
    *system.routes,
]


class Server:
    """The ASGI app that `create_app` returns. Use its `lifespan` as that of any app that it is mounted in."""

    def __init__(
        self,
        graphs: Graphs,
        *,
        api_keys: Mapping[str, str],
        allowed_hosts: Iterable[str],
        allowed_origins: Iterable[str],
        limits: Limits,
        workers: Workers | None = None,
        settings: Settings | None = None,
        more_routes: Iterable[Endpoint] = (),
        webhook_hosts: Iterable[str] = (),
    ) -> None:
        if not graphs.sources:
            raise PlaitError("There is no graph to serve. Give at least one, by name.")
        self._settings = settings = settings or Settings()
        self._graphs, self._sign_in = graphs, SignIn(Keys(api_keys), graphs.handlers, settings, limits)
        self._dispatcher = Dispatcher(graphs, workers, limits, Metrics())
        self._starting, self._started = asyncio.Lock(), False
        self._draining: asyncio.Task[None] | None = None
        self._services = Services(
            self._dispatcher, self._sign_in, settings, WebhookPolicy(webhook_hosts, settings)
        )
        self._webhooks = webhooks.Webhooks(self._services)
        self._state: dict[str, object] = {}  # what the lifespan of the project's own app gives its requests
        self.endpoints = [*PUBLIC_API, *more_routes, *inspector.routes]  # the first match wins
        self._unguarded = self._router(settings.http)
        self._app = Guards(
            self._past_guards,
            public=self._sign_in.is_required,
            allowed_hosts=allowed_hosts,
            allowed_origins=allowed_origins,
            cors=settings.http.cors,
            body_bytes=limits.body_bytes,
            headers={} if settings.http.app else SECURITY_HEADERS,  # they would break the project's own pages
        )

    def _router(self, http: Http) -> ASGIApp:
        secured = [Middleware(DefaultHeaders, SECURITY_HEADERS)] if http.app else []
        api: list[Route | Mount] = [
            Route(each.path, partial(each.answer, self._services), methods=[each.method], middleware=secured)
            for each in self.endpoints
        ]
        files: list[Route | Mount] = [
            Route("/openapi.json", self._describe, middleware=secured),
            Route("/", lambda _: FileResponse(STATIC / "inspector.html"), middleware=secured),
            Mount("/static", StaticFiles(directory=STATIC), middleware=secured),
        ]
        routes = [route for route in api + files if http.serves(route.path)]
        if http.app:
            open_paths = {each.path for each in self.endpoints if not each.needs_key}
            app = own_app.extend(http, routes, open_paths | {route.path for route in files}, self._sign_in)
        else:
            app = Starlette(routes=routes, exception_handlers={HTTPException: _no_route})
        if prefix := http.mount_prefix.rstrip("/"):
            health = [route for route in api if route.path == "/ok"]
            return Starlette(
                routes=[*health, Mount(prefix, app)], exception_handlers={HTTPException: _no_route}
            )
        return app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await Router(lifespan=self.lifespan)(scope, receive, send)
            return
        await self._app(scope, receive, send)

    async def _past_guards(self, scope: Scope, receive: Receive, send: Send) -> None:
        # It may be mounted in an app that does not run its lifespan, or be called from the project's own.
        if not self._started:
            await self._start()
        if self._state:
            scope["state"] = {**scope.get("state", {}), **self._state}
        await self._unguarded(scope, receive, send)

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """Take up unfinished runs on entry, and drain on exit."""
        async with AsyncExitStack() as stack:
            stack.push_async_callback(loop_driver().call, self._graphs.close)
            stack.enter_context(
                loopback.answered_by(self._past_guards, self._settings.http.mount_prefix.rstrip("/"))
            )
            if own := self._settings.http.app:  # first, because recovered runs may need what it sets up
                self._state = dict(await stack.enter_async_context(own.router.lifespan_context(own)) or {})
            await self._start()
            stack.push_async_callback(self._webhooks.close)
            stack.push_async_callback(self._dispatcher.close)
            stack.push_async_callback(self.drain)
            yield

    async def _start(self) -> None:
        async with self._starting:
            if not self._started:
                await loop_driver().call(self._prepare)
                await self._dispatcher.start()
                self._dispatcher.repeat(self._webhooks.send_due, webhooks.POLL_SECONDS)
                self._dispatcher.repeat(self._services.thread_feeds.poll, thread_feeds.POLL_SECONDS)
                ttl = self._settings.thread_ttl
                sweep = partial(lifetimes.sweep, self._dispatcher, ttl.sweep_limit)
                self._dispatcher.repeat(sweep, ttl.sweep_interval_minutes * 60)
                if not self._settings.http.disable_runs:
                    self._dispatcher.repeat(partial(crons.fire_due, self._services), crons.POLL_SECONDS)
                self._started = True

    def _prepare(self) -> None:
        prepare_tables(self._graphs.checkpointer)
        self._dispatcher.database.prepare(assistant_table.SCHEMA)
        self._graphs.store.setup()
        self._graphs.store.start_ttl_sweeper()
        if not self._sign_in.is_required:
            adopt_threads(self._graphs)

    async def drain(self) -> None:
        """Take no more runs, and stop those under way where another replica can carry them on."""
        self._draining = self._draining or asyncio.create_task(self._dispatcher.drain())
        await self._draining
        self._services.thread_feeds.close()

    def _describe(self, request: Request) -> Response:
        root = request.scope.get("root_path", "")
        served = [each for each in PUBLIC_API if self._settings.http.serves(each.path)]
        document = openapi.describe(served, has_keys=self._sign_in.is_required, root=root)
        return json_response(openapi.with_project(document, self._settings))


def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = f"This server does not support {request.method} {request.url.path[:200]}. See /openapi.json."
    return refusal(error.status_code, message, error.headers)
