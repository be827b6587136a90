"""Telling a URL that a run has ended.

A delivery is a row that is stored with its run, and falls due in the transaction that ends the run. A
replica takes it by moving its time ahead, and deletes it once it is through. So a crash repeats a
delivery and never loses one, and receivers tell repeats by the `Webhook-Id` header.
"""

from __future__ import annotations

import asyncio
import logging
from contextvars import Context
from functools import partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Final, NamedTuple

import httpx
import msgspec

from plait.databases import Transaction
from plait.drivers import loop_driver
from plait.errors import StorageError
from plait.runs.rows import RunRow, timestamp
from plait.server import thread_table
from plait.server.bodies import Checkpoint
from plait.server.callers import Caller
from plait.server.calls import Call, Services
from plait.server.encoding import to_json
from plait.server.replies import run_reply
from plait.server.tables import from_text, to_text
from plait.server.threads import read_state

POLL_SECONDS: Final = 0.25
PAUSES: Final = (1, 4, 16, 64, 256, 1024, 4096, 16384)
"""The seconds before each further try."""

_TIMEOUT: Final = 10.0
_TAKEN_SECONDS: Final = 30.0
_AT_ONCE: Final = 64
_WORTH_ANOTHER_TRY: Final = (408, 425, 429)

log = logging.getLogger("plait.server")


class _Delivery(NamedTuple):
    run: RunRow
    caller: str
    tries: int  # with this one
    body: bytes | None


def expect(run: RunRow, caller: Caller, transaction: Transaction) -> None:
    """The caller is kept because a graph's factory may need it, to read the thread's state."""
    sql = "insert into plait_server_webhooks (run_id, thread_id, caller, tries) values (?, ?, ?, 0)"
    transaction.execute(sql, (run.run_id, run.thread_id, to_text(caller)))


def _take(run_id: str, transaction: Transaction) -> _Delivery | None:
    sql = (
        "update plait_server_webhooks set tries = tries + 1, due_at = ? where run_id = ? and due_at <= ? "
        "returning run, caller, tries, body"
    )
    rows = transaction.execute(sql, (timestamp(_TAKEN_SECONDS), run_id, timestamp())).fetchall()
    if not rows:
        return None
    run, caller, tries, body = rows[0]
    return _Delivery(RunRow(**from_text(run)), caller, tries, body)


def _put_off(delivery: _Delivery, body: bytes, transaction: Transaction) -> None:
    sql = (
        "update plait_server_webhooks set due_at = ?, body = ?, caller = '{}' where run_id = ? and tries = ?"
    )
    due_at = timestamp(PAUSES[delivery.tries - 1])
    transaction.execute(sql, (due_at, body, delivery.run.run_id, delivery.tries))


def _forget(run_id: str, transaction: Transaction) -> None:
    transaction.execute("delete from plait_server_webhooks where run_id = ?", (run_id,))


class Webhooks:
    def __init__(self, services: Services) -> None:
        self._services, self._policy = services, services.webhook_policy
        self._database, self._writer = services.dispatcher.database, services.dispatcher.writer
        self._sending: dict[str, asyncio.Task[None]] = {}  # by run
        self._client: httpx.AsyncClient | None = None

    async def send_due(self) -> None:
        """Starts deliveries without waiting for them, so a slow receiver holds up no other."""
        sql = "select run_id from plait_server_webhooks where due_at <= ? order by due_at limit ?"
        room = _AT_ONCE - len(self._sending)
        for (run_id,) in await loop_driver().call(self._database.query, sql, (timestamp(), room)):
            if run_id not in self._sending:
                self._sending[run_id] = asyncio.create_task(self._deliver(run_id), context=Context())

    async def _deliver(self, run_id: str) -> None:
        write = partial(self._writer.write, run_id, durable=False)
        try:
            if (delivery := await write(partial(_take, run_id))) is None:
                return
            body = delivery.body or await self._body(delivery)
            problem, is_final = await self._post(delivery, body)
            if problem and not is_final and delivery.tries <= len(PAUSES):
                log.warning("The webhook of run %s will be tried again: %s", run_id, problem)
                await write(partial(_put_off, delivery, body))
                return
            if problem:
                log.error(
                    "The webhook of run %s is given up after try %d: %s", run_id, delivery.tries, problem
                )
            await write(partial(_forget, run_id))
        except StorageError as error:
            log.warning("The webhook of run %s is waiting for the database: %s", run_id, error)
        finally:
            del self._sending[run_id]

    async def _body(self, delivery: _Delivery) -> bytes:
        run, values = delivery.run, None
        call = Call(self._services, msgspec.json.decode(delivery.caller, type=Caller))
        thread = await call.off_loop(thread_table.find_for_run, self._database, run.thread_id)
        if thread and run.checkpoint_id:
            try:
                values = (await read_state(call, thread, Checkpoint(checkpoint_id=run.checkpoint_id))).values
            except Exception as error:  # the news that the run has ended is still worth sending
                log.warning("The webhook of run %s goes without the state: %s", run.run_id, error)
        about = msgspec.structs.asdict(run_reply(run))
        return to_json(
            {**about, "run_ended_at": run.updated_at, "values": values, "error": from_text(run.error)}
        )

    async def _post(self, delivery: _Delivery, body: bytes) -> tuple[str | None, bool]:
        """What went wrong, if anything, and whether that will stay so. It never quotes the URL, which may be secret."""
        url = delivery.run.webhook or ""
        if problem := self._policy.problem_with(url):  # the operator may have changed the list since
            return problem, True
        headers = {
            **self._policy.headers,
            "Content-Type": "application/json",
            "Webhook-Id": delivery.run.run_id,
        }
        if self._client is None:
            # A redirect could lead to any host, so none is followed.
            self._client = httpx.AsyncClient(timeout=_TIMEOUT, follow_redirects=False, cookies=_no_cookies())
        try:
            async with (
                asyncio.timeout(_TIMEOUT),
                self._client.stream("POST", url, content=body, headers=headers) as response,
            ):
                status = response.status_code
        except (httpx.HTTPError, TimeoutError) as error:
            return type(error).__name__, False
        if 200 <= status < 300:
            return None, True
        return f"the receiver answered {status}", status < 500 and status not in _WORTH_ANOTHER_TRY

    async def close(self) -> None:
        """Deliveries get a moment to end. One that is cut off falls due again."""
        if self._sending:
            _, unfinished = await asyncio.wait(self._sending.values(), timeout=2)
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
        if self._client:
            await self._client.aclose()


def _no_cookies() -> CookieJar:
    """Or what a receiver set for one caller's webhook would go along with another's."""
    return CookieJar(DefaultCookiePolicy(allowed_domains=[]))
