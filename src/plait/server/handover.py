"""Handing runs to Temporal's workers. They write the run's one row and its events themselves."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextvars import Context
from functools import partial
from typing import Final, Protocol

from plait.drivers import loop_driver
from plait.runs import run_table
from plait.runs.rows import RunRow, timestamp
from plait.server.graphs import Graphs
from plait.server.metrics import Metrics
from plait.server.writer import Writer

_QUIET_SECONDS: Final = 30.0

log = logging.getLogger("plait.server")


class Workers(Protocol):
    """A fleet. It finds each run in the database, and writes its events and its end there."""

    task_queue: str

    async def start(self) -> None:
        """Called once, on the server's loop, before anything else."""

    async def send(self, run: RunRow) -> bool:
        """Put a run in its thread's queue. Twice does no harm. Returns False if it must be sent again."""

    async def wait_for(self, run: RunRow) -> None:
        """Return when the run is over, and meanwhile make sure that something will end it."""

    async def withdraw(self, run: RunRow) -> None:
        """Stop work on a run that has been ended."""


class Handover:
    def __init__(self, workers: Workers, graphs: Graphs, writer: Writer, metrics: Metrics) -> None:
        self._workers, self._graphs, self._writer, self._metrics = workers, graphs, writer, metrics
        self._database = graphs.checkpointer.database
        self._watched: set[str] = set()
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        await self._workers.start()

    def _spawn(self, work: Coroutine[object, object, None]) -> None:
        task = asyncio.create_task(work, context=Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def send_due_runs(self, thread_id: str) -> bool:
        """In order, so replicas that do it at once agree. Returns whether a cancelled run is waiting."""
        queue, now = await loop_driver().call(run_table.unfinished, self._database, thread_id), timestamp()
        for run in queue:
            if run.task_queue or run.cancel_action or (run.due_at and run.due_at > now):
                continue
            if run.graph_id not in self._graphs.sources:
                break
            if not await self._workers.send(run):
                await asyncio.sleep(1)
                break
            mark = partial(run_table.mark_sent, run.run_id, self._workers.task_queue)
            await self._writer.write(thread_id, mark, durable=False)
            self._watch(run, counts=True)
        return any(run.cancel_action for run in queue)

    def withdraw(self, run: RunRow) -> None:
        """The run has been ended here. Its nodes hear of that at their next heartbeat."""
        self._spawn(self._workers.withdraw(run))

    async def adopt_quiet_runs(self) -> None:
        """The replica that sent a run may have died, and then nobody would notice if its workflow did."""
        for run in await loop_driver().call(
            run_table.sent_before, self._database, timestamp(-_QUIET_SECONDS)
        ):
            if run.kind == "http":
                self._watch(run, counts=False)

    def _watch(self, run: RunRow, *, counts: bool) -> None:
        if run.run_id not in self._watched:
            self._watched.add(run.run_id)
            self._spawn(self._see_through(run, counts))

    async def _see_through(self, run: RunRow, counts: bool) -> None:
        started = time.monotonic()
        try:
            await self._workers.wait_for(run)
            ended = await loop_driver().call(run_table.find, self._database, run.run_id)
            if counts and ended and not ended.cancel_action:  # whoever winds a run up counts it
                self._metrics.run_ended(ended, time.monotonic() - started)
        except Exception as error:
            log.warning("Lost sight of run %s for now: %s", run.run_id, error)
        finally:
            self._watched.discard(run.run_id)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
