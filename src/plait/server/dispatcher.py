"""Deciding which replica carries out which run.

The database is the only queue. The replica that accepts a run claims it in the same transaction, if its
thread is free. Any other run is found by polling. With Temporal, a replica carries out nothing: it tells
the workflow of each run that is due, and only winds up those that are cancelled.

A replica does one thing at a time for each thread, and `_busy` holds the threads that it is working on.
"""

from __future__ import annotations

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from contextvars import Context
from functools import partial
from typing import Final, TypeVar

from starlette.exceptions import HTTPException

from plait.checkpoint import open_saver
from plait.databases import Transaction
from plait.drivers import loop_driver
from plait.errors import StorageError
from plait.runs import claims, run_table
from plait.runs.claims import Claim
from plait.runs.holders import Holder
from plait.runs.pump import Pump
from plait.runs.rows import CancelAction, RunRow, timestamp
from plait.server import queueing, thread_table
from plait.server.attempts import LocalAttempt
from plait.server.feeds import Feeds
from plait.server.graphs import Graphs
from plait.server.handover import Handover, Workers
from plait.server.limits import Limits
from plait.server.metrics import Metrics
from plait.server.queueing import Submission
from plait.server.winding_up import wind_up
from plait.server.writer import Writer

T = TypeVar("T")

POLL_SECONDS: Final = 0.1  # how soon a replica hears what the others have done
SWEEP_SECONDS: Final = 10.0
HEALTH_SECONDS: Final = 3.0

log = logging.getLogger("plait.server")


class Dispatcher:
    def __init__(self, graphs: Graphs, workers: Workers | None, limits: Limits, metrics: Metrics) -> None:
        self.graphs, self.limits, self.metrics = graphs, limits, metrics
        self.database = database = graphs.checkpointer.database
        self.writer, self.feeds, self._pump = Writer(database), Feeds(database), Pump(database)
        self.draining = False
        self._handover = workers and Handover(workers, graphs, self.writer, metrics)
        self._spare = open_saver(graphs.db) if database.is_a_server else None
        self._holder = Holder(
            database, (self._spare or graphs.checkpointer).database, lambda: bool(self._busy)
        )
        self._busy: set[str] = set()
        self._wanted: set[str] = set()  # busy threads that need another look
        self._attempts: dict[str, LocalAttempt] = {}  # by run
        self._work: set[asyncio.Task[object]] = set()
        self._chores: list[asyncio.Task[None]] = []
        self._probe: asyncio.Task[None] | None = None
        metrics.executing.set_function(lambda: len(self._attempts))

    async def start(self) -> None:
        if self._handover:
            await self._handover.start()
        await loop_driver().call(self._holder.start)
        self.repeat(self._poll, POLL_SECONDS)
        self.repeat(self._sweep, min(SWEEP_SECONDS, max(self.limits.keep_events_seconds, POLL_SECONDS)))

    def repeat(self, chore: Callable[[], Awaitable[None]], seconds: float) -> None:
        """Do something again and again, with pauses of `seconds`, until the server stops."""
        # A fresh context, because a mounted app may be started by somebody's request.
        self._chores.append(asyncio.create_task(_repeat(chore, seconds), context=Context()))

    def _spawn(self, work: Coroutine[object, object, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work, context=Context())
        self._work.add(task)
        task.add_done_callback(self._work.discard)
        return task

    async def enqueue(self, submissions: Sequence[Submission]) -> None:
        """Store runs, all or none. Once this returns, they are on disk."""
        # Shielded, so that what has been claimed is started even if its client has gone.
        await asyncio.shield(self._spawn(self._enqueue(submissions)))

    async def _enqueue(self, submissions: Sequence[Submission]) -> None:
        threads, keep = {each.run.thread_id for each in submissions}, self.limits.keep_events_seconds
        stored = [
            (run._replace(keep_seconds=keep), *spec.stored(), prepare) for run, spec, prepare in submissions
        ]
        reserved = set() if self._handover or self.draining else threads - self._busy

        def store(transaction: Transaction) -> tuple[list[RunRow], list[Claim | None]]:
            for owner, count in Counter(each.run.owner for each in submissions).items():
                queueing.check_room(owner, count, self.limits.runs, transaction)
            cancelled = []
            for run, request, given, prepare in stored:
                placed = run._replace(place=prepare(transaction))
                cancelled += queueing.admit(placed, request, given, transaction)
            return cancelled, [self._claim(thread_id, transaction) for thread_id in reserved]

        self._busy |= reserved
        try:
            cancelled, claimed = await self.writer.write(min(threads), store)
        finally:
            self._busy -= reserved
        for claim in filter(None, claimed):
            self._begin(claim)
        self._after_cancel(cancelled)
        for thread_id in threads - (reserved - self._wanted):
            self.wake(thread_id)

    async def cancel(self, runs: Iterable[RunRow], reason: str, action: CancelAction = "interrupt") -> None:
        """On return it is stored, and the runs will end soon. `feeds.ended` waits for that."""
        changes = [(run.thread_id, partial(queueing.cancel, run, reason, action)) for run in runs]
        cancelled = await asyncio.gather(*(self.writer.write(*change) for change in changes))
        self._after_cancel([run for run in cancelled if run])

    def _after_cancel(self, runs: Iterable[RunRow]) -> None:
        """Act at once on what has just been stored. Other replicas find it when they poll."""
        for run in runs:
            if run.finished:
                self._after_end(run)
            elif attempt := self._attempts.get(run.run_id):
                attempt.stop()
            self.wake(run.thread_id)

    def _after_end(self, run: RunRow) -> None:
        self.feeds.notify(run.run_id)
        if self._handover and run.task_queue:
            self._handover.withdraw(run)

    def wake(self, thread_id: str) -> None:
        if thread_id in self._busy:
            self._wanted.add(thread_id)
        elif not self.draining:
            self._busy.add(thread_id)
            self._wanted.discard(thread_id)
            self._spawn(self._work_on(thread_id, self._look_at(thread_id)))

    def _claim(self, thread_id: str, transaction: Transaction) -> Claim | None:
        graph_ids = [] if self._handover else list(self.graphs.sources)
        return claims.next_on_thread(thread_id, self._holder.id, graph_ids, transaction)

    def _begin(self, claim: Claim) -> None:
        thread_id = claim.run.thread_id
        self._busy.add(thread_id)
        self._spawn(self._work_on(thread_id, self._carry_out(claim)))

    async def _work_on(self, thread_id: str, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            trace = not isinstance(error, StorageError)
            log.warning(
                "Work on thread %r stopped, and will be taken up again: %s", thread_id, error, exc_info=trace
            )
            await asyncio.sleep(0 if self.draining else 1)
        finally:
            self._busy.discard(thread_id)
            if thread_id in self._wanted:
                self.wake(thread_id)

    async def _look_at(self, thread_id: str) -> None:
        if self._handover and not await self._handover.send_due_runs(thread_id):
            return
        if claim := await self.writer.write(thread_id, partial(self._claim, thread_id)):
            await self._carry_out(claim)

    def _carry_out(self, claim: Claim) -> Awaitable[None]:
        """An attempt has started by the time this returns."""
        if claim.has_others:
            self._wanted.add(claim.run.thread_id)
        if claim.run.cancel_action:
            return self._wind_up(claim)
        attempt = LocalAttempt(claim, self.graphs, self.feeds, self._pump, self.writer)
        self._attempts[claim.run.run_id] = attempt
        return self._see_through(attempt)

    async def _see_through(self, attempt: LocalAttempt) -> None:
        run, started = attempt.claim.run, time.monotonic()
        try:
            if ended := await attempt.ended():
                self.metrics.run_ended(ended, time.monotonic() - started)
            else:
                self._wanted.add(run.thread_id)
        finally:
            del self._attempts[run.run_id]

    async def _wind_up(self, claim: Claim) -> None:
        if ended := await wind_up(claim, self.graphs, self.writer):
            self.metrics.run_ended(ended, None)
            self._after_end(ended)

    async def _poll(self) -> None:
        known = self._attempts.copy()  # a later one may have a token that the rows do not show yet
        runs = {run.run_id: run for run in await loop_driver().call(run_table.active, self.database)}
        self.metrics.unfinished.set(len(runs))
        for run_id, attempt in known.items():
            if (run := runs.get(run_id)) is None:
                attempt.stop_unless_ending()
            elif run.cancel_action or run.token > attempt.claim.token:
                attempt.stop()
        held = {run.thread_id for run in runs.values() if run.holder not in (None, self._holder.id)}
        for run in runs.values():
            is_open = run.graph_id in self.graphs.sources and not (self._handover and run.task_queue)
            if (
                (is_open or run.cancel_action)
                and run.thread_id not in held
                and run.thread_id not in self._busy
            ):
                self.wake(run.thread_id)

    async def _sweep(self) -> None:
        call, write = loop_driver().call, partial(self.writer.write, durable=False)
        while runs := await call(run_table.expired, self.database, timestamp()):
            await asyncio.gather(*(write(run.thread_id, partial(run_table.expire, run)) for run in runs))
        while threads := await call(thread_table.expired, self.database):
            for thread_id in threads:
                await self.erase(thread_id)
        if self._handover:
            await self._handover.adopt_quiet_runs()

    async def erase(self, thread_id: str) -> None:
        """Delete a hidden thread. Its row goes last, so a crash half way leaves it for the sweeper."""
        await self.graphs.checkpointer.adelete_thread(thread_id)
        await self.writer.write(thread_id, partial(thread_table.erase, thread_id), durable=False)

    async def check_health(self) -> None:
        """Refuses unless a run could be stored now. A write goes the way that a run's would."""
        if self.draining:
            raise HTTPException(503, "The server is shutting down.")
        if self._probe is None or self._probe.done():  # one at a time, since anyone may ask
            self._probe = self._spawn(self.writer.write("", self._holder.beat, durable=False))
        probe = self._probe
        if not (await asyncio.wait([probe], timeout=HEALTH_SECONDS))[0]:
            raise HTTPException(503, f"The database has taken no write for {HEALTH_SECONDS:g} s.")
        probe.result()

    async def drain(self) -> None:
        """Let short runs end, stop the others between steps, and leave those to the next replica."""
        self.draining = True
        await self._work_ends(self.limits.drain_seconds / 5)
        for attempt in self._attempts.values():
            attempt.leave()
        await self._work_ends(self.limits.drain_seconds * 4 / 5)
        for attempt in self._attempts.values():
            attempt.stop()
        await self._work_ends(2)
        self.feeds.close()

    async def _work_ends(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._work and (left := deadline - time.monotonic()) > 0:
            await asyncio.wait(self._work, timeout=left)

    async def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)
        if self._handover:
            await self._handover.close()
        await loop_driver().call(self._holder.stop)
        if self._spare:
            await loop_driver().call(self._spare.close)


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await chore()
        except Exception as error:
            log.warning("Trying again after: %s", error, exc_info=not isinstance(error, StorageError))
            await asyncio.sleep(1)
        await asyncio.sleep(seconds)
