"""The routes that change clients, names and learnings."""

from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from plait.campaigns.data.combining import NO_CLIENT
from plait.campaigns.ui.requests import changing, desk_of


@dataclass(frozen=True)
class _Rename:
    old: str
    new: str
    account: str = ""


def _rename(request: Request, rename: _Rename) -> None:
    desk = desk_of(request)
    desk.workspace.rename(rename.old, rename.new, account=desk.account(rename.account))


def _undo_rename(request: Request, rename: _Rename) -> None:
    desk = desk_of(request)
    desk.workspace.undo_rename(rename.old, rename.new, account=desk.account(rename.account))


def _rename_client(request: Request, rename: _Rename) -> None:
    desk_of(request).workspace.rename_client("" if rename.old == NO_CLIENT else rename.old, rename.new)


def _forget(request: Request) -> Response:
    memory, id = desk_of(request).memory, request.path_params["id"]
    if any(learning["id"] == id for learning in memory.all()):  # Another tab may have been quicker.
        memory.forget(id)
    return Response(status_code=204)


ROUTES = [
    changing("/renames", _Rename, _rename),
    changing("/renames/undo", _Rename, _undo_rename),
    changing("/clients/rename", _Rename, _rename_client),
    Route("/learnings/{id}", _forget, methods=["DELETE"]),
]
