"""The routes of the chat."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from plait.campaigns.language.parser import MAX_QUESTION_LENGTH
from plait.campaigns.ui.requests import SMALL_BODY, body_of, desk_of, selection_of
from plait.campaigns.ui.views import render
from plait.errors import PlaitError

_WAIT_SECONDS = 0.4


@dataclass(frozen=True)
class _Question:
    text: Annotated[str, msgspec.Meta(pattern=r"\S")]


def _conversation_of(request: Request) -> str:
    id: str = request.path_params["id"]
    if not re.fullmatch(r"[A-Za-z0-9-]{1,64}", id):
        raise PlaitError("A conversation's id has up to 64 letters, digits and hyphens.")
    return id


def _list(request: Request) -> Response:
    client = selection_of(request).client
    conversations = [
        each for each in desk_of(request).chat.conversations.all() if client in ("", each.client)
    ]
    return HTMLResponse(render("conversations", conversations=conversations, client=client))


def _show(request: Request) -> Response:
    """Every turn, unless the page says that it has `shown` as many as there are."""
    turns = desk_of(request).chat.turns(_conversation_of(request))
    if request.query_params.get("shown") == str(len(turns)):
        return Response(status_code=204)
    return HTMLResponse(render("turns", turns=turns))


def _show_turn(request: Request) -> Response:
    turn = desk_of(request).chat.turn(_conversation_of(request), request.path_params["turn"], _WAIT_SECONDS)
    return HTMLResponse(render("turns", turns=[turn]))


async def _ask(request: Request) -> Response:
    text = (await body_of(request, _Question)).text
    if len(text) > MAX_QUESTION_LENGTH:
        raise PlaitError(f"A question may have {MAX_QUESTION_LENGTH:,} characters. Shorten it.")
    conversation, selection = _conversation_of(request), selection_of(request)
    desk = await run_in_threadpool(desk_of, request)
    answering = partial(desk.answer, text, conversation, selection)
    turn = await run_in_threadpool(desk.chat.ask, conversation, text, selection.client, answering)
    return HTMLResponse(render("turns", turns=[turn]), 202)


def _delete(request: Request) -> Response:
    desk, conversation = desk_of(request), _conversation_of(request)
    desk.chat.delete(conversation, partial(desk.analyst.forget_session, conversation, user_id=desk.user))
    return Response(status_code=204)


ROUTES = [
    Route("/conversations", _list),
    Route("/conversations/{id}", _show),
    Route("/conversations/{id}", _delete, methods=["DELETE"]),
    Route("/conversations/{id}/turns", _ask, methods=["POST"], middleware=SMALL_BODY),
    Route("/conversations/{id}/turns/{turn}", _show_turn),
]
