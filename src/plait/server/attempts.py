"""One replica's turn at a run: executing it, storing its events, and recording how it ended."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, Protocol, TypeVar

from plait.checkpoint.log import Log
from plait.databases import Database, Transaction, is_postgres_url
from plait.drivers import loop_driver
from plait.errors import GraphDrained, InvalidResumeError, PlaitError, StorageError, is_invalid_resume
from plait.server import run_table, thread_table
from plait.server.encoding import describe_error, to_json
from plait.server.executor import Executor
from plait.server.feeds import Feed
from plait.server.fence import FencedDatabase
from plait.server.graphs import Graphs
from plait.server.limits import Limits
from plait.server.metrics import Metrics
from plait.server.run_table import Claim, Event
from plait.server.stream_format import StreamFormat
from plait.server.tables import RunRow, from_text, timestamp, to_text
from plait.server.writer import Writer

T = TypeVar("T")

MOST_CRASHES = 5  # a run that keeps killing its server must not do so for ever
_UNSTORED_BYTES = 256 << 10

log = logging.getLogger("plait.server")


class Dispatching(Protocol):
    """What an attempt needs of the dispatcher that started it."""

    graphs: Graphs
    executor: Executor
    limits: Limits
    metrics: Metrics
    database: Database
    writer: Writer
    draining: bool


class RunAttempt:
    """The server's side of `executor.Attempt`."""

    def __init__(self, dispatcher: Dispatching, claim: Claim, feed: Feed) -> None:
        self.run, self.spec, self.note, self.mark = claim.run, claim.spec, claim.note, claim.mark
        self.number = claim.run.attempt
        self._dispatcher, self._feed, self._crashes = dispatcher, feed, claim.crashes
        graphs = dispatcher.graphs
        self._fence = FencedDatabase(dispatcher.database, claim.run, locks_rows=is_postgres_url(graphs.db))
        self.checkpointer = copy(graphs.checkpointer)
        vars(self.checkpointer)["database"] = self._fence
        self._format = StreamFormat(from_text(claim.run.stream_modes))
        self._seq = claim.last_seq
        self._unstored: list[Event] = []
        self._unstored_bytes = 0
        self._storing: asyncio.Task[None] | None = None
        self._execution: asyncio.Task[BaseException | None] | None = None
        self._cancelled = claim.run.cancel_reason is not None
        self._stopped = self._cancelled
        feed.begin(claim.run, claim.last_seq)

    async def keep_note(self, note: Any) -> None:
        await self._write(partial(run_table.keep_note, self.run, note))
        self.note = note

    async def emit(self, namespace: tuple[str, ...], mode: str, data: Any, mark: int = 0) -> None:
        self.mark = mark
        for name, payload in self._format.events(namespace, mode, data):
            self._add(name, payload)
        if self._storing and self._unstored_bytes > _UNSTORED_BYTES:
            await asyncio.shield(self._storing)

    def _add(self, name: str, payload: Any) -> None:
        self._seq += 1
        self._unstored.append(event := Event(self._seq, name, to_json(payload)))
        self._unstored_bytes += len(event.data)
        self._storing = self._storing or asyncio.create_task(self._store_events())

    async def _store_events(self) -> None:
        """Nobody sees an event before it is stored, so an id means the same after a crash."""
        while self._unstored:
            events, self._unstored, self._unstored_bytes = self._unstored, [], 0
            if await self._write(partial(run_table.append, self.run, events, self.mark), durable=False):
                self._feed.extend(events)
        self._storing = None

    async def _write(self, change: Callable[[Transaction], T], *, durable: bool = True) -> T:
        while True:
            try:
                return await self._dispatcher.writer.write(self.run.thread_id, change, durable=durable)
            except StorageError as error:
                if self._dispatcher.draining:
                    raise
                log.warning("Run %s is waiting for the database: %s", self.run.run_id, error)
                await asyncio.sleep(1)

    def stop(self, *, for_good: bool) -> None:
        """Cancel the run, or else leave it to a later attempt."""
        self._cancelled = self._cancelled or for_good
        if self._execution and not self._stopped:  # only once, or its clean-up would be cancelled too
            self._execution.cancel()
        self._stopped = True

    async def _execute(self) -> BaseException | None:
        try:
            if self._crashes >= MOST_CRASHES:
                await self._dispatcher.executor.cancel(self.spec)
                raise PlaitError(
                    f"The server died {self._crashes} times during this run, so it was given up."
                )
            if self.spec.modes:
                async with self._dispatcher.graphs.open(self.spec.graph_id, self.spec.config) as graph:
                    self._format.screen_for(graph)
                if self.number > 1:
                    self._add("metadata", {"run_id": self.run.run_id, "attempt": self.number})
            await self._dispatcher.executor.execute(self)
        except BaseException as ending:  # even a node's sys.exit() must not take the server with it
            return ending
        return None

    async def perform(self) -> bool:
        """Returns whether the thread has more to run."""
        started, ended = time.monotonic(), None
        ending: BaseException | None = GraphDrained()
        try:
            if not self._stopped:
                self._execution = asyncio.create_task(self._execute())
                await asyncio.wait([self._execution])
                ending = ending if self._execution.cancelled() else self._execution.result()
            if cancelled := self._cancelled and ending is not None:
                await self._dispatcher.executor.cancel(self.spec)
            if self._storing:
                await self._storing
            if not cancelled and (isinstance(ending, GraphDrained) or (ending and self._stopped)):
                await self._write(partial(run_table.release, self.run))
                return False
            if ending and not cancelled and self._fence.failed and self._crashes + 1 < MOST_CRASHES:
                log.warning("Run %s will be taken up again, after: %s", self.run.run_id, ending)
                return False  # left as running, it is recovered as after a crash
            ended, more = await self._finish(None if cancelled else ending, cancelled)
            if ended:
                self._dispatcher.metrics.run_ended(ended, time.monotonic() - started)
            return more
        finally:
            self._execution = ending = None  # a traceback leads back here, and would keep the state alive
            self._feed.end(ended)

    async def _finish(self, error: BaseException | None, cancelled: bool) -> tuple[RunRow | None, bool]:
        run, keep = self.run, self._dispatcher.limits.keep_events_seconds
        if error:
            log.error("Run %s of %r failed", run.run_id, run.graph_id, exc_info=error)
        checkpoint_id, thread_status = await loop_driver().call(self._standing)
        if error and not (isinstance(error, InvalidResumeError) or is_invalid_resume(error)):
            thread_status = "error"
        run = run._replace(
            status="interrupted" if cancelled else "error" if error else "success",
            error=to_text(describe_error(error)) if error else None,
            checkpoint_id=checkpoint_id,
            updated_at=timestamp(),
            events_until=timestamp(keep),
        )

        def finish(transaction: Transaction) -> tuple[RunRow | None, bool]:
            thread = thread_table.lock_any(run.thread_id, transaction)
            if thread is None or not run_table.finish(run, transaction):
                return None, False
            expiry = {"expires_at": timestamp(keep)} if thread.expires_at else {}
            thread_table.update(run.thread_id, transaction, status=thread_status, **expiry)
            return run, bool(run_table.queue_of(run.thread_id, transaction))

        # Not synced: if a power cut loses this, the next attempt finds from the thread that it is over.
        return await self._write(finish, durable=run.status != "success")

    def _standing(self) -> tuple[str | None, str]:
        try:
            head = Log(self._dispatcher.graphs.checkpointer, self.run.thread_id).head("")
        except StorageError:
            return None, "error"
        return head.id if head else None, "interrupted" if head and head.next else "idle"
