"""Firing crons.

Every replica looks for those that are due. The run is stored in the same transaction that moves the cron
on to its next time, and that succeeds only for the replica that still finds the old time. So each firing
makes one run, through any number of replicas and crashes. Times that were missed make one run together.
"""

from __future__ import annotations

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, Final

import msgspec
from starlette.exceptions import HTTPException

from plait.databases import Transaction
from plait.drivers import loop_driver
from plait.errors import StorageError
from plait.server import cron_table
from plait.server.admission import prepare_run
from plait.server.bodies import RunCreate
from plait.server.callers import Caller
from plait.server.calls import Call, Services
from plait.server.cron_table import CronRow
from plait.server.queueing import Submission
from plait.server.routing import parsed
from plait.server.schedules import next_time
from plait.server.tables import from_text

POLL_SECONDS: Final = 0.5
_PREPARING_SECONDS: Final = 30.0  # for the project's factory and its auth handlers

log = logging.getLogger("plait.server")


class _HasMovedOn(Exception):
    """Another replica has fired the cron, or somebody has changed it."""


def as_text(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def rescheduled(cron: CronRow) -> CronRow:
    """The cron with its next time from now."""
    moment = next_time(cron.schedule, cron.timezone, datetime.now(UTC))
    is_over = moment is None or (cron.end_time is not None and as_text(moment) > cron.end_time)
    return cron._replace(next_run_at=as_text(moment) if moment and cron.enabled and not is_over else None)


async def prepare_firing(call: Call, cron: CronRow) -> Submission:
    """A firing is checked like any other run, with the assistant and the permissions of that moment."""
    body: dict[str, Any] = from_text(cron.payload)
    body["metadata"] = from_text(cron.metadata) | {"cron_id": cron.cron_id}
    return await prepare_run(call, cron.thread_id, parsed(body, RunCreate), ["values"])


async def fire_due(services: Services) -> None:
    dispatcher = services.dispatcher
    if not dispatcher.draining:
        crons = await loop_driver().call(cron_table.due, dispatcher.database, list(dispatcher.graphs.sources))
        await asyncio.gather(*(_fire_or_skip(services, cron) for cron in crons))


async def _fire_or_skip(services: Services, cron: CronRow) -> None:
    dispatcher = services.dispatcher
    moved = cron._replace(next_run_at=None)  # unless its time zone is known on this machine
    try:
        moved = rescheduled(cron)
        with suppress(_HasMovedOn):
            await _fire(services, cron, moved)
    except StorageError:
        raise
    except Exception as error:
        if dispatcher.draining:
            return
        if await dispatcher.writer.write(cron.cron_id, partial(cron_table.replace, cron, moved)):
            reason = error.detail if isinstance(error, HTTPException) else repr(error)
            log.warning("Cron %s has skipped its run of %s: %s", cron.cron_id, cron.next_run_at, reason)


async def _fire(services: Services, cron: CronRow, moved: CronRow) -> None:
    caller = msgspec.json.decode(cron.caller, type=Caller)
    if not services.sign_in.still_admits(caller):
        raise HTTPException(401, "Whoever made it can no longer sign in to this server.")
    async with asyncio.timeout(_PREPARING_SECONDS):
        submission = await prepare_firing(Call(services, caller), cron)

    def prepare(transaction: Transaction) -> int:
        place = submission.prepare(transaction)
        if not cron_table.replace(cron, moved, transaction):
            raise _HasMovedOn
        return place

    await services.dispatcher.enqueue([submission._replace(prepare=prepare)])
