"""Crons: runs on a schedule."""

from __future__ import annotations

from datetime import UTC, datetime
from functools import partial
from typing import Any
from uuid import uuid4

import msgspec
from msgspec import UNSET
from starlette.exceptions import HTTPException

from plait.databases import Transaction
from plait.engine.screening import screened
from plait.runs.rows import timestamp
from plait.server import cron_table, thread_table
from plait.server.assistant_table import default_id
from plait.server.bodies import CronCreate, CronFilter, CronPatch, CronSearch, Json
from plait.server.calls import Action, Call
from plait.server.cron_table import CronRow
from plait.server.crons import as_text, prepare_firing, rescheduled
from plait.server.grants import Grant, contains
from plait.server.routing import Routes
from plait.server.selection import selected
from plait.server.tables import from_text, to_text

_CRON = "/runs/crons/{cron_id}"
_OWN_FIELDS = ("schedule", "timezone", "end_time", "enabled", "metadata")

routes = Routes()


class Cron(msgspec.Struct):
    cron_id: str
    assistant_id: str
    thread_id: str | None
    on_run_completed: str | None
    end_time: str | None
    schedule: str
    timezone: str | None
    created_at: str
    updated_at: str
    payload: Json
    user_id: str | None
    next_run_date: str | None
    metadata: Json
    enabled: bool
    now: str


def _reply(cron: CronRow) -> Cron:
    payload, caller = from_text(cron.payload), from_text(cron.caller)
    return Cron(
        cron_id=cron.cron_id,
        assistant_id=cron.assistant_id,
        thread_id=cron.thread_id,
        on_run_completed=None if cron.thread_id else payload.get("on_completion", "delete"),
        end_time=cron.end_time,
        schedule=cron.schedule,
        timezone=cron.timezone,
        created_at=cron.created_at,
        updated_at=cron.updated_at,
        payload=payload,
        user_id=caller.get("user", {}).get("identity") or caller.get("key"),
        next_run_date=cron.next_run_at,
        metadata=from_text(cron.metadata),
        enabled=bool(cron.enabled),
        now=timestamp(),
    )


def _run_fields(body: CronPatch) -> dict[str, Any]:
    given = {name: value for name, value in msgspec.to_builtins(body).items() if value is not None}
    if "on_run_completed" in given:
        given["on_completion"] = given.pop("on_run_completed")
    return {name: value for name, value in given.items() if name not in _OWN_FIELDS}


def _end_time(given: datetime) -> str:
    """One without an offset is in UTC."""
    try:
        return as_text(given if given.tzinfo else given.replace(tzinfo=UTC))
    except OverflowError:
        raise HTTPException(422, "`end_time` is too far away. Leave it out to run for ever.") from None


async def _checked(call: Call, cron: CronRow, grant: Grant) -> CronRow:
    """Whatever would be refused when it fires is refused now, while there is somebody to tell."""
    if not grant.allows(cron.owner, from_text(cron.metadata)):
        raise HTTPException(403, "This user may not have a cron with that metadata.")
    cron = rescheduled(cron)
    spec, payload = (await prepare_firing(call, cron)).spec, from_text(cron.payload)
    if "input" in payload:
        async with call.graphs.open(spec.graph_id, spec.config) as graph:
            payload["input"] = await call.off_loop(screened, graph.plan.layout, payload["input"])
    return cron._replace(payload=to_text(payload))


@routes.add("POST", "/runs/crons", "/threads/{thread_id}/runs/crons", returns=Cron)
async def create(call: Call, body: CronCreate, thread_id: str | None = None) -> Cron:
    """Start a run on a schedule, on this thread or each time on a new one."""
    cron_id, assistant, now = str(uuid4()), await call.assistant(body.assistant_id), timestamp()
    payload = _run_fields(body) | {"assistant_id": assistant.assistant_id}
    value: dict[str, Any] = {
        "cron_id": cron_id,
        "thread_id": thread_id,
        "user_id": call.caller.identity,
        "schedule": body.schedule,
        "end_time": None if body.end_time is UNSET else body.end_time,
        "payload": payload,
        "metadata": dict(body.metadata),
    }
    grant = await call.authorize("crons", "create", value)
    cron = CronRow(
        cron_id=cron_id,
        owner=call.owner,
        assistant_id=assistant.assistant_id,
        graph_id=assistant.graph_id,
        thread_id=thread_id,
        schedule=body.schedule,
        timezone=body.timezone,
        end_time=_end_time(body.end_time) if isinstance(body.end_time, datetime) else None,
        enabled=int(body.enabled is not False),
        next_run_at=None,
        metadata=to_text(value["metadata"]),
        payload=to_text(value["payload"]),
        caller=to_text(call.caller),
        created_at=now,
        updated_at=now,
    )
    cron = await _checked(call, cron, grant)
    if cron.enabled and cron.next_run_at is None:
        raise HTTPException(422, "This cron would never fire. Check its schedule and its end_time.")
    thread = await call.thread(thread_id) if thread_id else None

    def store(transaction: Transaction) -> None:
        if thread:
            thread_table.lock(thread, transaction)
        if cron_table.count_of(call.owner, transaction) >= (limit := call.dispatcher.limits.crons):
            raise HTTPException(429, f"There are already {limit} crons, which is the limit. Delete some.")
        cron_table.insert(cron, transaction)

    await call.writer.write(thread_id or cron_id, store)
    return _reply(cron)


async def _matching(call: Call, wanted: CronFilter) -> list[CronRow]:
    value = msgspec.structs.asdict(wanted)
    grant = await call.authorize("crons", "search", value)
    graph_id = call.graph_named(wanted.assistant_id) if wanted.assistant_id else None
    columns: dict[str, str | int | None] = {
        "owner": grant.owner,
        "assistant_id": default_id(graph_id) if graph_id else wanted.assistant_id,
        "thread_id": wanted.thread_id,
        "enabled": None if wanted.enabled is None else int(wanted.enabled),
    }
    found = []
    for cron in await call.off_loop(cron_table.having, call.database, columns):
        metadata = from_text(cron.metadata)
        if grant.allows(cron.owner, metadata) and contains(metadata, wanted.metadata):
            found.append(cron)
    return found


@routes.add("POST", "/runs/crons/search", returns=list[Cron])
async def search(call: Call, body: CronSearch) -> list[Any]:
    """List crons, by assistant, thread or metadata."""
    column = "next_run_at" if body.sort_by == "next_run_date" else body.sort_by
    crons = await _matching(call, body)
    crons.sort(
        key=lambda cron: (getattr(cron, column) or "~", cron.cron_id), reverse=body.sort_order == "desc"
    )
    return [selected(_reply(cron), body.select) for cron in crons[body.offset : body.offset + body.limit]]


@routes.add("POST", "/runs/crons/count", returns=int)
async def count(call: Call, body: CronFilter) -> int:
    """Count crons."""
    return len(await _matching(call, body))


async def _granted(call: Call, cron_id: str, grant: Grant) -> CronRow:
    cron = await call.off_loop(cron_table.find, call.database, cron_id)
    if cron is None or not grant.allows(cron.owner, from_text(cron.metadata)):
        raise HTTPException(404, f"There is no cron {cron_id[:100]!r}.")
    return cron


async def _find(call: Call, cron_id: str, action: Action) -> CronRow:
    return await _granted(call, cron_id, await call.authorize("crons", action, {"cron_id": cron_id}))


@routes.add("GET", _CRON, returns=Cron)
async def get(call: Call, cron_id: str) -> Cron:
    """Get a cron."""
    return _reply(await _find(call, cron_id, "read"))


@routes.add("PATCH", _CRON, returns=Cron)
async def patch(call: Call, cron_id: str, body: CronPatch) -> Cron:
    """Change a cron. Its metadata is added to, and an `end_time` of null is removed."""
    value: dict[str, Any] = {
        "cron_id": cron_id,
        "schedule": body.schedule,
        "payload": _run_fields(body),
        "metadata": dict(body.metadata),
    }
    grant = await call.authorize("crons", "update", value)
    while True:  # it may fire meanwhile
        seen = await _granted(call, cron_id, grant)
        cron = await _patched(call, seen, body, value, grant)
        if await call.writer.write(cron_id, partial(cron_table.replace, seen, cron)):
            return _reply(cron)


async def _patched(call: Call, seen: CronRow, body: CronPatch, value: Json, grant: Grant) -> CronRow:
    cron = seen._replace(
        schedule=seen.schedule if body.schedule is None else body.schedule,
        timezone=body.timezone or seen.timezone,
        enabled=seen.enabled if body.enabled is None else int(body.enabled),
        metadata=to_text(from_text(seen.metadata) | value["metadata"]),
        payload=to_text(from_text(seen.payload) | value["payload"]),
        updated_at=timestamp(),
    )
    if body.end_time is not UNSET:
        cron = cron._replace(
            end_time=_end_time(body.end_time) if isinstance(body.end_time, datetime) else None
        )
    if not grant.allows(cron.owner, from_text(cron.metadata)):
        raise HTTPException(403, "This user may not have a cron with that metadata.")
    if (cron.payload, cron.metadata) != (seen.payload, seen.metadata):
        # Nobody may have their input run under another's name.
        cron = await _checked(call, cron._replace(caller=to_text(call.caller)), grant)
    timing = ("schedule", "timezone", "end_time", "enabled")
    if all(getattr(cron, name) == getattr(seen, name) for name in timing):
        return cron._replace(next_run_at=seen.next_run_at)  # it may be due, and must not be skipped
    return rescheduled(cron)


@routes.add("DELETE", _CRON)
async def delete(call: Call, cron_id: str) -> None:
    """Delete a cron. Runs that it has started go on."""
    await _find(call, cron_id, "delete")
    await call.writer.write(cron_id, partial(cron_table.erase, cron_id))
