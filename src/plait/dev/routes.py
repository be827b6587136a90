"""The routes that only `plait dev` has."""

from __future__ import annotations

from msgspec import Raw, Struct, json
from starlette.exceptions import HTTPException

from plait.dev.notebook import Note, Notebook
from plait.dev.recorder import Detail
from plait.server.bodies import Body, Offset
from plait.server.calls import Call
from plait.server.routes.inspector import Status
from plait.server.routing import Routes


class NoteQuery(Body):
    after: Offset = 0


class CallQuery(Body):
    number: Offset


class ModelCall(Struct):
    detail: Detail
    parts: dict[str, Raw]  # the messages and tools that it names, by digest


def dev_routes(notebook: Notebook) -> Routes:
    routes = Routes()

    @routes.add("GET", "/inspector/status", returns=Status)
    async def status(call: Call) -> Status:
        """Tell the page that it may ask for notes."""
        return Status(call.services.started_at, dev=True)

    @routes.add("GET", "/dev/threads/{thread_id}/notes", returns=list[Note])
    async def notes(call: Call, thread_id: str, query: NoteQuery) -> list[Note]:
        """List the tracebacks and model calls of a thread, oldest first."""
        await call.thread(thread_id)
        return await call.off_loop(notebook.notes, thread_id, query.after)

    @routes.add("GET", "/dev/threads/{thread_id}/model-call", returns=ModelCall)
    async def model_call(call: Call, thread_id: str, query: CallQuery) -> ModelCall:
        """Get a model call's request as each layer passed it on, and its reply."""
        await call.thread(thread_id)
        stored = await call.off_loop(notebook.detail, thread_id, query.number)
        detail = json.decode(stored or b"null", type=Detail | None)
        if detail is None:
            raise HTTPException(404, f"Thread {thread_id[:100]!r} has no model call {query.number}.")
        digests = {detail.reply} if detail.reply else set()
        for request in (*(stage.request for stage in detail.stages), *filter(None, [detail.sent])):
            digests.update(request.messages, request.tools)
        return ModelCall(detail, await call.off_loop(notebook.parts, digests))

    return routes
