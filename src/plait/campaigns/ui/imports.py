"""The routes that take in a dropped file, and change or remove an import."""

import asyncio
import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from plait.campaigns.data import ImportOptions, ImportQuestion
from plait.campaigns.ui.desk import Desk
from plait.campaigns.ui.requests import changing, own_desk
from plait.campaigns.ui.views import render
from plait.errors import PlaitError

_UPLOAD_SECONDS = 120
_LONGEST_NAME = 240


@dataclass(frozen=True)
class _Owner:
    client: str | None = None
    platform: str | None = None
    overlap: Literal["replace", "keep", "add"] | None = None
    renamed: Literal["yes", "no"] | None = None


async def _upload(request: Request) -> Response:
    """Import the request's body. It goes to disk as it arrives, and is deleted once it has been read."""
    name = _file_name(request.query_params.get("name", ""))
    with tempfile.TemporaryDirectory(prefix="plait-upload-") as folder:
        path = Path(folder, name)
        try:
            with path.open("wb") as file:
                async with asyncio.timeout(_UPLOAD_SECONDS):
                    async for chunk in request.stream():
                        file.write(chunk)
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(
                408, f"{name} did not arrive within {_UPLOAD_SECONDS} s. Try again."
            ) from None
        except OSError as error:
            raise PlaitError(f"{name} cannot be kept for reading: {error.strerror}.") from None
        return await run_in_threadpool(_import, own_desk(request), path, _options(request))


def _import_held(request: Request) -> Response:
    """Only a file that `watch` has held back can be named."""
    desk, options = own_desk(request), _options(request)
    path = request.query_params.get("path")
    if path is None or all(file.path != path for file in desk.alerts().held):
        raise PlaitError("That file is no longer held back.")
    owners = [name for name in desk.clients() if name.casefold() == Path(path).parent.name.casefold()]
    if owners and options.client is None:  # As in `watch`, a client's folder holds that client's files.
        options = replace(options, client=owners[0])
    return _import(desk, Path(path), options)


def _import(desk: Desk, path: Path, options: ImportOptions) -> Response:
    try:
        imported = desk.workspace.import_files(
            [path], replace(options, client=desk.only_client or options.client)
        )
    except ImportQuestion as question:
        return _asking(question)
    except PlaitError as error:
        reason = str(error).removeprefix(f"{path.name}: ")
        return JSONResponse({"detail": str(error), "html": render("refusal", message=reason)}, 422)
    clients = [client for each in imported for client in each.clients]
    return JSONResponse({"ids": [each.id for each in imported], "clients": clients})


def _asking(question: ImportQuestion) -> Response:
    return JSONResponse({"detail": question.question, "question": render("question", question=question)}, 409)


def _import_of(request: Request) -> str:
    id: str = request.path_params["id"]
    if all(each.id != id for each in own_desk(request).imports()):
        raise PlaitError("There is no import like that any more. It was removed or replaced in the meantime.")
    return id


def _assign(request: Request, owner: _Owner) -> Response | None:
    try:
        own_desk(request).workspace.assign(
            _import_of(request), owner.client, owner.platform, owner.overlap, owner.renamed
        )
    except ImportQuestion as question:
        return _asking(question)
    return None


def _remove(request: Request) -> Response:
    own_desk(request).workspace.remove(_import_of(request))
    return Response(status_code=204)


def _file_name(given: str) -> str:
    name = re.split(r"[/\\]", given)[-1]
    name = re.sub(r'[\x00-\x1f<>:"|?*]', "_", name)  # What some file system would refuse.
    if not name.strip(". ") or len(name.encode()) > _LONGEST_NAME:
        raise PlaitError(f"A file needs a name of up to {_LONGEST_NAME} bytes. Rename it, and add it again.")
    return name


def _options(request: Request) -> ImportOptions:
    text = request.query_params.get("options", "{}")
    try:
        options = msgspec.json.decode(text, type=ImportOptions, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise PlaitError(f"The reading options cannot be used: {error}.") from None
    if options.currency and not re.fullmatch("[A-Za-z]{3}", options.currency):
        raise PlaitError(f"A currency is a three-letter code such as USD, not {options.currency!r}.")
    if options.year is not None and not 1990 <= options.year <= 2100:
        raise PlaitError(f"The year must be from 1990 to 2100, not {options.year}.")
    if options.period and options.period[0] > options.period[1]:
        raise PlaitError("The period would end before it starts. Swap its dates.")
    return replace(options, currency=options.currency and options.currency.upper())


ROUTES = [
    Route("/held", _import_held, methods=["POST"]),
    Route("/imports", _upload, methods=["POST"]),
    changing("/imports/{id}", _Owner, _assign),
    Route("/imports/{id}", _remove, methods=["DELETE"]),
]
