"""The routes that change budgets, imports and learnings."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from plait.campaigns.ui.requests import SMALL_BODY, body_of, desk_of, own_desk


@dataclass(frozen=True)
class _NewBudget:
    name: str
    amount: float
    kind: Literal["spend", "daily", "impressions"] = "spend"
    start: date | None = None
    end: date | None = None


def _remove_import(request: Request) -> Response:
    own_desk(request).workspace.remove(request.path_params["id"])
    return Response(status_code=204)


def _forget(request: Request) -> Response:
    desk_of(request).memory.forget(request.path_params["id"])
    return Response(status_code=204)


async def _set_budget(request: Request) -> Response:
    new = await body_of(request, _NewBudget)
    unit: Literal["spend", "impressions"] = "impressions" if new.kind == "impressions" else "spend"
    await run_in_threadpool(
        lambda: desk_of(request).workspace.set_budget(
            new.name, new.amount, new.start, new.end, unit=unit, per_day=new.kind == "daily"
        )
    )
    return Response(status_code=204)


def _unset_budget(request: Request) -> Response:
    desk_of(request).workspace.unset(request.query_params.get("name", ""))
    return Response(status_code=204)


ROUTES = [
    Route("/imports/{id}", _remove_import, methods=["DELETE"]),
    Route("/learnings/{id}", _forget, methods=["DELETE"]),
    Route("/budgets", _set_budget, methods=["POST"], middleware=SMALL_BODY),
    Route("/budgets", _unset_budget, methods=["DELETE"]),
]
