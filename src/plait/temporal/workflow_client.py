"""Handing runs to Temporal and following them. Shared by the client, the server and the workers."""

from __future__ import annotations

import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Final, TypeVar
from uuid import uuid4

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import (
    Client,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowFailureError,
    WorkflowHandle,
)
from temporalio.service import RPCError, RPCStatusCode

from plait.checkpoint.sql import SqlSaver
from plait.codec import decode, unpack
from plait.databases import Database
from plait.drivers import Driver, loop_driver
from plait.errors import StorageError, ThreadBusyError
from plait.runs import run_table
from plait.runs.attempt import Standing
from plait.runs.event_log import EventReader
from plait.runs.formats import Failure, Outcome, RemoteError
from plait.runs.rows import RunRow, timestamp
from plait.runs.tables import FLEET_KEEP_SECONDS
from plait.runs.watcher import News, Watcher
from plait.server.endings import end_now, ending_of
from plait.server.schema import prepare_tables
from plait.temporal.connection import TemporalError
from plait.temporal.workflow import SILENCE, ThreadWorkflow, Ticket, workflow_id

T = TypeVar("T")

_FIRST_CHECK, _LAST_CHECK = 3.0, 30.0
_RPC_TIMEOUT: Final = timedelta(seconds=10)
_Status = WorkflowExecutionStatus
_STOPPED: Final = (_Status.CANCELED, _Status.FAILED, _Status.TERMINATED, _Status.TIMED_OUT)
_REFUSALS: Final = (
    RPCStatusCode.INVALID_ARGUMENT,
    RPCStatusCode.NOT_FOUND,
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.UNAUTHENTICATED,
)
_log = logging.getLogger("plait")


async def _read(driver: Driver, query: Callable[..., T], *args: Any) -> T:
    """The run outlasts an outage of the database, so whoever follows it does too."""
    while True:
        try:
            return await driver.call(query, *args)
        except StorageError as error:
            _log.warning("Still waiting for the database. %s", error)
        await driver.sleep(1)


def _identity_of(database: Database) -> str:
    """What keeps the workflows of two databases apart."""
    with database.transaction() as transaction:
        transaction.execute(
            "insert into plait_job_database values (1, ?) on conflict do nothing", (uuid4().hex[:8],)
        )
    return str(database.query("select identity from plait_job_database")[0][0])


class WorkflowClient:
    def __init__(self, client: Client, saver: SqlSaver) -> None:
        prepare_tables(saver)
        self.client, self.database, self._saver = client, saver.database, saver
        self.identity = _identity_of(saver.database)
        self._watcher = Watcher(saver.database)
        self._call = loop_driver().call
        self._swept: dict[str, str | None] = {}

    @staticmethod
    async def open(client: Client, saver: SqlSaver) -> WorkflowClient:
        return await loop_driver().call(WorkflowClient, client, saver)

    def handle(self, thread: str) -> WorkflowHandle[Any, None]:
        return self.client.get_workflow_handle(workflow_id(self.identity, thread))

    async def send(self, run_id: str, thread: str, task_queue: str, *, followed: bool = True) -> str | None:
        """Put a stored run in its thread's queue; twice does no harm. `follow` outlasts an outage.

        Returns the id of the workflow execution that took it, if one did.
        """
        try:
            handle = await self.client.start_workflow(
                ThreadWorkflow.run,
                [],
                id=self.handle(thread).id,
                task_queue=task_queue,
                task_timeout=SILENCE,
                start_signal="enqueue",
                start_signal_args=[Ticket(run_id, task_queue)],
                rpc_timeout=_RPC_TIMEOUT,
            )
        except RPCError as error:
            if followed and error.status not in _REFUSALS:
                _log.warning("Run %s is waiting for Temporal: %s", run_id, error)
                return None
            refusal = TemporalError(f"Temporal did not take the run on thread {thread!r}: {error}")
            await self._call(self._end, run_id, refusal)
            raise refusal from None
        return handle.result_run_id

    async def follow(
        self, driver: Driver, run_id: str, deliver: Callable[[object], Awaitable[None]]
    ) -> Outcome:
        """Wait for the end. `deliver` gets each stream part."""
        reader, after = EventReader(self.database, run_id), 0
        while True:
            news = await driver.wait(self._news(run_id, after))
            while after < news.events and (events := await _read(driver, reader.after, after)):
                after = events[-1].id
                for event in events:
                    if not event.name:  # the others are an HTTP client's
                        await deliver(unpack(decode(event.data), "A stream part"))
            if news.over:
                if outcome := await _read(driver, run_table.outcome_of, self.database, run_id):
                    return outcome
                raise RemoteError(
                    f"There is no run {run_id!r} in {self.database.label}. A run is kept for a day after it ends; "
                    "its thread is kept for good, so use get_state."
                )

    async def wait_for_end(self, run_id: str) -> None:
        await self._news(run_id, sys.maxsize)

    async def _news(self, run_id: str, after: int) -> News:
        future, patience = asyncio.wrap_future(self._watcher.news(run_id, after)), _FIRST_CHECK
        holder = None
        try:
            while not (await asyncio.wait([future], timeout=patience))[0]:
                with suppress(RPCError, StorageError):  # an outage, so ask again later
                    holder = await self._check(run_id, holder)
                patience = min(patience * 2, _LAST_CHECK)
            return future.result()
        finally:
            future.cancel()

    async def _describe(self, thread: str) -> WorkflowExecutionDescription | None:
        try:
            return await self.handle(thread).describe(rpc_timeout=_RPC_TIMEOUT)
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return None
            raise

    async def _check(self, run_id: str, holder: str | None) -> str | None:
        """A run has been quiet for a while, so make sure that something will end it.

        Takes and returns the workflow execution that is known to hold the run. That one is not told
        again, since every signal lengthens its history, and Temporal ends a workflow whose history is full.
        """
        run = await self._call(run_table.find, self.database, run_id)
        if run is None or run.finished or run.task_queue is None:
            return None
        found, since = await self._describe(run.thread_id), run.due_at or run.created_at
        status, closed = (found.status, found.close_time) if found else (None, None)
        if status in _STOPPED and closed and closed >= datetime.fromisoformat(since):
            await self._end_lost(run, f"was stopped in Temporal ({await self._why_stopped(run)})")
        elif status != _Status.RUNNING and since < timestamp(-FLEET_KEEP_SECONDS):
            await self._end_lost(run, "is not running")
        elif run.status == "pending" or status != _Status.RUNNING:
            if not (found and status == _Status.RUNNING and found.run_id == holder):
                holder = await self.send(run_id, run.thread_id, run.task_queue)
            await self._warn_if_no_worker(run.task_queue)
        return holder

    async def _why_stopped(self, run: RunRow) -> str:
        try:
            await asyncio.wait_for(self.handle(run.thread_id).result(), _RPC_TIMEOUT.total_seconds())
        except WorkflowFailureError as error:
            return str(error.cause.__cause__ or error.cause).rstrip(".")
        except TimeoutError:  # another run has started the thread's workflow again
            pass
        return "no reason is known"

    async def _warn_if_no_worker(self, queue: str) -> None:
        request = DescribeTaskQueueRequest(
            namespace=self.client.namespace,
            task_queue=TaskQueue(name=queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        )
        if not (
            await self.client.workflow_service.describe_task_queue(request, timeout=_RPC_TIMEOUT)
        ).pollers:
            _log.warning("No worker is on task queue %r, so runs are waiting. Start `plait worker`.", queue)

    async def _end_lost(self, run: RunRow, what: str) -> None:
        error = RemoteError(
            f"Workflow {self.handle(run.thread_id).id!r} {what} before run {run.run_id} was over. "
            "Its finished steps are saved: resume with None as the input."
        )
        await self._call(self._end, run.run_id, error)

    def _end(self, run_id: str, error: Exception | None) -> RunRow | None:
        """Fail a run, or without an error cancel it. Returns it, unless it was over."""
        run = run_table.find(self.database, run_id)
        if run is None or run.finished:
            return None
        outcome = Outcome(failure=Failure.of(error)) if error else Outcome(cancelled=True)
        ending = ending_of(run, outcome, error, Standing.read(self._saver, run.thread_id))
        with self.database.transaction(evictable=True) as transaction:
            end_now(ending, transaction)
        return run

    async def cancel(self, run_id: str) -> None:
        """On return the run can write nothing more."""
        if run := await self._call(self._end, run_id, None):
            await self.withdraw(run)

    async def withdraw(self, run: RunRow) -> None:
        """Tell the workflow that a run is over. Its nodes hear of it at their next heartbeat."""
        with suppress(RPCError):  # then the run stops at its next write
            await self.handle(run.thread_id).signal(
                ThreadWorkflow.cancel, run.run_id, rpc_timeout=_RPC_TIMEOUT
            )

    def forget(self, run_id: str) -> None:
        with self.database.transaction(durable=False) as transaction:
            run_table.erase(run_id, transaction)

    async def wait_until_idle(self, thread: str, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                while (found := await self._describe(thread)) and found.status == _Status.RUNNING:
                    await asyncio.sleep(0.05)
        except TimeoutError:
            raise ThreadBusyError(
                f"Thread {thread!r} is still running on the fleet after {seconds:g} s. Wait for it, or cancel it."
            ) from None
        except RPCError as error:
            raise TemporalError(f"Cannot ask Temporal about thread {thread!r}: {error}") from None

    async def sweep(self, seconds: float = FLEET_KEEP_SECONDS) -> None:
        """Forget runs that ended more than `seconds` ago, and end old ones that no workflow has."""
        await self._call(self._expire, timestamp(FLEET_KEEP_SECONDS - seconds))
        old = await self._call(run_table.sent_before, self.database, timestamp(-seconds))
        self._swept = {run.run_id: await self._check(run.run_id, self._swept.get(run.run_id)) for run in old}

    def _expire(self, now: str) -> None:
        while runs := run_table.expired(self.database, now):
            with self.database.transaction(durable=False) as transaction:
                for run in sorted(runs):
                    run_table.expire(run, transaction)
