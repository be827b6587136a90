"""A project's own Starlette or FastAPI app (`http.app`), with the server's routes added to it.

Its routes come first, so it can replace a built-in one. Its middleware is around all of them.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import BaseRoute, Match, Mount, Route
from starlette.types import Scope

from plait.errors import PlaitError
from plait.server.settings import Http
from plait.server.signing_in import SignIn, SigningIn


def extend(
    http: Http, routes: Sequence[BaseRoute], open_paths: Collection[str], sign_in: SignIn
) -> Starlette:
    """`open_paths` are those of `routes` that need no caller."""
    app = http.app
    if not isinstance(app, Starlette):
        raise PlaitError(f"`http.app` must name a Starlette or FastAPI app, not a {type(app).__name__}.")
    described_at = getattr(app, "openapi_url", None)  # the server's document includes FastAPI's
    own = [
        route
        for route in app.routes
        if not (isinstance(route, Route) and route.path == described_at == "/openapi.json")
    ]
    catch_alls = [route for route in own if isinstance(route, Mount) and not route.path]
    app.router.routes[:] = [*(route for route in own if route not in catch_alls), *routes, *catch_alls]
    guards_own = (
        bool(sign_in.keys) if http.enable_custom_route_auth is None else http.enable_custom_route_auth
    )
    built_in = {id(route): getattr(route, "path", "") for route in routes}

    def guarded(scope: Scope) -> Mapping[str, Any] | None:
        for route in app.routes:
            match, found = route.matches(scope)
            if match is Match.FULL:
                needs_caller = built_in[id(route)] not in open_paths if id(route) in built_in else guards_own
                return found.get("path_params", {}) if needs_caller else None
        # Middleware further in may yet send it to one of the project's routes.
        return {} if guards_own and scope.get("method") != "OPTIONS" else None

    if sign_in.is_required:
        place = 0 if http.middleware_order == "auth_first" else len(app.user_middleware)
        app.user_middleware.insert(place, Middleware(SigningIn, sign_in, guarded))
    return app
