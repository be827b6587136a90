"""The workflow: one for each thread that has runs to do. It gives them their turns, and runs their lanes.

Running workflows replay this code after an upgrade. A change to the commands that it issues needs
`workflow.patched`; tests/temporal/history-1.json is there to catch one that lacks it.
"""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from datetime import timedelta
from hashlib import blake2b
from typing import Final

from temporalio import workflow
from temporalio.common import RetryPolicy

ADVANCE: Final = "plait.advance"
SILENCE: Final = timedelta(seconds=5)
"""How long a worker may be silent before its work moves."""

_MAX_PENDING: Final = 500  # Temporal allows 2,000 activities at a time
# Unlimited, since a node's own failure is an outcome and not an error of the activity. The attempts
# of a node, and those lost with their workers, are counted in the database.
_RETRY: Final = RetryPolicy(timedelta(seconds=0.1), maximum_interval=timedelta(seconds=0.5))


@dataclass(frozen=True)
class Ticket:
    job: str  # the id of a run; workflow histories hold it under this name
    task_queue: str


@dataclass(frozen=True)
class Assignment:
    job: str
    route: list[int]


def workflow_id(database: str, thread: str) -> str:
    readable = len(thread) <= 128 and thread.isascii() and thread.isprintable()
    name = f"/{thread}" if readable else f"#{blake2b(thread.encode(), digest_size=16).hexdigest()}"
    return f"plait/{database}{name}"


# The sandbox would import this package anew for every workflow, and no user code runs here.
@workflow.defn(name="plait.thread", sandboxed=False)
class ThreadWorkflow:
    @workflow.init
    def __init__(self, waiting: list[Ticket]) -> None:
        self._queue = {ticket.job: ticket for ticket in waiting}
        self._room = asyncio.Semaphore(_MAX_PENDING)

    @workflow.signal
    def enqueue(self, ticket: Ticket) -> None:
        self._queue.setdefault(ticket.job, ticket)

    @workflow.signal
    def cancel(self, job: str) -> None:
        self._queue.pop(job, None)

    @workflow.run
    async def run(self, waiting: list[Ticket]) -> None:
        while self._queue:
            await self._take_turn(next(iter(self._queue.values())))

    async def _take_turn(self, ticket: Ticket) -> None:
        work = asyncio.create_task(self._drive(ticket, []))
        await workflow.wait_condition(lambda: work.done() or ticket.job not in self._queue)
        if not work.done():
            work.cancel()  # the database already refuses its writes, so the next run need not wait
            await asyncio.gather(work, return_exceptions=True)
        elif work.result():
            self._queue.pop(ticket.job, None)
        else:
            workflow.continue_as_new(list(self._queue.values()))

    async def _drive(self, ticket: Ticket, route: list[int]) -> bool:
        """Returns whether the lane is done. If not, the history is full and its activities have ended."""
        while True:
            async with self._room:
                if workflow.info().is_continue_as_new_suggested():
                    return False
                lanes = await workflow.execute_activity(
                    ADVANCE,
                    Assignment(ticket.job, route),
                    task_queue=ticket.task_queue,
                    start_to_close_timeout=timedelta(days=365),
                    heartbeat_timeout=SILENCE,
                    retry_policy=_RETRY,
                )
            if not lanes:
                return True
            await asyncio.gather(*(self._drive(ticket, [*route, lane]) for lane in lanes))
