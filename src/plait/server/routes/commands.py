"""The commands of the newer protocol. Their runs are ordinary runs, which record more."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from itertools import islice
from typing import Any, Final, Literal, NamedTuple

import msgspec
from starlette.exceptions import HTTPException

from plait.errors import PlaitError, StorageError
from plait.runs import run_table
from plait.server import bodies
from plait.server.admission import admit
from plait.server.bodies import Body, Checkpoint, Json, Limit, Name
from plait.server.calls import Call
from plait.server.encoding import safe_message
from plait.server.protocol.recording import PROTOCOL
from plait.server.protocol.wire import RUN
from plait.server.routing import Routes, parsed
from plait.server.tables import from_text
from plait.server.threads import address_of, read_state

routes = Routes()


class ProtocolCommand(msgspec.Struct):
    id: int
    method: str
    params: Json = {}


class Answer(msgspec.Struct):
    namespace: list[str] = []
    interrupt_id: str | None = None
    response: Any = None


class Answers(Answer):
    responses: list[Answer] = []
    update: Any = None
    goto: Any = None


class StateGet(Body):
    namespace: list[Name] = msgspec.field(default_factory=list)
    keys: list[str] | None = None


class CheckpointList(Body):
    namespace: list[Name] = msgspec.field(default_factory=list)
    limit: Limit = 10
    before: Name | None = None


class _Done(NamedTuple):
    result: Json
    run_place: int | None = None


class _Refused(Exception):
    def __init__(self, code: Literal["invalid_argument", "no_such_interrupt"], message: str) -> None:
        self.code, self.message = code, message


async def _start(call: Call, thread_id: str, options: Json) -> _Done:
    options.pop("multitaskStrategy", None)  # the JavaScript client sends it in both spellings
    body = parsed({"if_not_exists": "create", **options, "stream_mode": None}, bodies.RunCreate)
    run = await admit(call, thread_id, body, [PROTOCOL])
    call.services.thread_feeds.notify(thread_id)
    stored = await call.off_loop(run_table.find, call.database, run.run_id)
    return _Done({"run_id": run.run_id}, stored.place if stored else None)


async def _run_start(call: Call, thread_id: str, params: Json) -> _Done:
    """On a paused thread, what is not an input of the graph is the answer to its question."""
    value = params.get("input")
    found = await call.services.threads.find(thread_id)
    if value is not None and found and found.status == "interrupted":
        thread = await call.thread(thread_id)
        async with call.graph_of(thread) as (graph, keys):
            is_input = isinstance(value, dict) and not value.keys().isdisjoint(graph.plan.layout.inputs)
            if not is_input and (await graph.aget_state({"configurable": keys})).interrupts:
                params = {**params, "input": None, "command": {"resume": value}}
    return await _start(call, thread_id, params)


async def _input_respond(call: Call, thread_id: str, params: Json) -> _Done:
    given, thread = parsed(params, Answers), await call.thread(thread_id)
    answers = {each.interrupt_id: each.response for each in given.responses or [given]}
    if None in answers:
        raise _Refused("invalid_argument", "Each response needs the `interrupt_id` that it answers.")
    pending = {asked["id"] for asked in (await read_state(call, thread, Checkpoint())).interrupts}
    if unknown := [question for question in answers if question not in pending]:
        raise _Refused(
            "no_such_interrupt", f"The thread is not waiting for an answer to {str(unknown[0])[:100]!r}."
        )
    last = await call.off_loop(run_table.of_thread, call.database, thread_id, None, 1, 0)
    assistant_id = (last and last[0].assistant_id) or call.graph_id_of(thread)
    options = {name: value for name, value in params.items() if name not in Answers.__struct_fields__}
    command = {"resume": answers, "update": given.update, "goto": given.goto}
    return await _start(call, thread_id, {"assistant_id": assistant_id, **options, "command": command})


async def _state_get(call: Call, thread_id: str, params: Json) -> _Done:
    asked = parsed(params, StateGet)
    state = await read_state(
        call, await call.thread(thread_id), Checkpoint(checkpoint_ns="|".join(asked.namespace))
    )
    result: Json = {"values": state.values}
    if asked.keys is not None and isinstance(state.values, dict):
        result["values"] = {key: value for key, value in state.values.items() if key in asked.keys}
    if state.checkpoint and state.checkpoint.checkpoint_id:
        result["checkpoint"] = {"id": state.checkpoint.checkpoint_id, "ns": state.checkpoint.checkpoint_ns}
    return _Done(result)


async def _state_list_checkpoints(call: Call, thread_id: str, params: Json) -> _Done:
    asked, thread = parsed(params, CheckpointList), await call.thread(thread_id)
    if not from_text(thread.graph_ids):
        return _Done({"checkpoints": []})
    async with call.graph_of(thread) as (graph, keys):
        address = address_of(graph, thread_id, Checkpoint(checkpoint_ns="|".join(asked.namespace)))

        def summaries() -> list[Json]:
            before = {"configurable": {"checkpoint_id": asked.before}}
            history = graph.get_state_history({"configurable": keys | address}, before=before)
            return [
                {
                    "id": each.config["configurable"]["checkpoint_id"],
                    "timestamp": each.created_at,
                    "step": (each.metadata or {}).get("step"),
                    "metadata": each.metadata,
                }
                for each in islice(history, asked.limit)
            ]

        return _Done({"checkpoints": await call.off_loop(summaries)})


_COMMANDS: Final[dict[str, Callable[[Call, str, Json], Awaitable[_Done]]]] = {
    "run.start": _run_start,
    "input.respond": _input_respond,
    "state.get": _state_get,
    "state.listCheckpoints": _state_list_checkpoints,
}


@routes.add("POST", "/threads/{thread_id}/commands", returns=Json)
async def command(call: Call, thread_id: str, body: ProtocolCommand) -> Json:
    """Carry out a command of the newer protocol. A mistake in it is answered with the type `error`."""

    def error(code: str, message: str) -> Json:
        return {"type": "error", "id": body.id, "error": code, "message": message}

    if body.method not in _COMMANDS:
        return error(
            "unknown_command", f"There is no command {body.method[:100]!r}. Use {', '.join(_COMMANDS)}."
        )
    try:
        done = await _COMMANDS[body.method](call, thread_id, body.params)
    except _Refused as refusal:
        return error(refusal.code, refusal.message)
    except HTTPException as refusal:
        if refusal.status_code not in (409, 422):
            raise
        return error("invalid_argument", refusal.detail)
    except (StorageError, PermissionError):
        raise
    except PlaitError as refusal:
        return error("invalid_argument", safe_message(str(refusal)))
    reply = {"type": "success", "id": body.id, "result": done.result}
    if done.run_place is not None:
        reply["meta"] = {"applied_through_seq": done.run_place * RUN - 1}
    return reply
