"""Group commit: whatever wants writing while one transaction runs shares the next.

No change may hold up the others. On PostgreSQL a row can be locked by a replica that has frozen, so a
shared transaction waits only a moment for one. The change that needed it then goes to a second queue,
where such changes take turns on one connection until the row is free.
"""

from __future__ import annotations

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass
from typing import Any, Final, TypeVar

from plait.databases import Database, LockTimeoutError, Transaction
from plait.drivers import loop_driver
from plait.errors import StorageError

T = TypeVar("T")

_SHARED_WAIT: Final = 0.02  # seconds
_TURN_WAIT: Final = 0.5  # less than PostgreSQL takes to call it a deadlock
_PATIENCE: Final = 30.0
_LARGEST_GROUP: Final = 200


@dataclass(slots=True)
class _Job:
    thread_id: str
    change: Callable[[Transaction], object]
    durable: bool
    done: asyncio.Future[Any]
    result: object = None
    error: Exception | None = None
    is_culprit: bool = False  # the error came from this change, and not from its transaction
    deadline: float = 0.0

    def settle(self) -> None:
        if self.done.cancelled():
            return
        if self.error:
            self.done.set_exception(self.error)
        else:
            self.done.set_result(self.result)


class Writer:
    """A change may raise, which undoes it. It may be run twice, so it must do nothing outside its transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._queue: list[_Job] = []
        self._blocked: deque[_Job] = deque()
        self._blocked_threads: Counter[str] = Counter()
        self._sharing: asyncio.Task[None] | None = None
        self._taking_turns: asyncio.Task[None] | None = None

    async def write(self, thread_id: str, change: Callable[[Transaction], T], *, durable: bool = True) -> T:
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        job = _Job(thread_id, change, durable, done)
        if thread_id in self._blocked_threads:
            self._set_aside(job)
        else:
            self._queue.append(job)
            self._sharing = self._sharing or asyncio.create_task(self._share(), context=Context())
        return await done

    async def _share(self) -> None:
        try:
            while self._queue:
                # In one order on every replica, so that they seldom wait for each other.
                jobs = sorted(self._queue[:_LARGEST_GROUP], key=lambda job: job.thread_id)
                del self._queue[:_LARGEST_GROUP]
                await loop_driver().call(self._commit_groups, jobs)
                for job in jobs:
                    if job.is_culprit and isinstance(job.error, StorageError):
                        self._set_aside(job)
                    else:
                        job.settle()
        finally:
            self._sharing = None

    def _commit_groups(self, jobs: list[_Job]) -> None:
        groups = [jobs]
        while groups:
            group = groups.pop()
            if (culprit := self._commit(group, _SHARED_WAIT)) is not None:
                rest = group[culprit + 1 :]
                if isinstance(group[culprit].error, LockTimeoutError):
                    rest = _without_thread_of(group[culprit], rest)
                groups += filter(None, (rest, group[:culprit]))

    def _commit(self, jobs: list[_Job], wait_seconds: float) -> int | None:
        """Returns the place of the change that failed and took the others along, if one did."""
        current, durable = None, any(job.durable for job in jobs)
        try:
            with self._database.transaction(
                durable=durable, evictable=True, wait_seconds=wait_seconds
            ) as transaction:
                for place, job in enumerate(jobs):
                    current = place
                    job.result, job.error, job.is_culprit = job.change(transaction), None, False
                current = None
        except Exception as error:
            for job in jobs if current is None else [jobs[current]]:
                job.error, job.is_culprit = error, current is not None
        return current

    def _set_aside(self, job: _Job) -> None:
        job.deadline = time.monotonic() + _PATIENCE
        self._blocked.append(job)
        self._blocked_threads[job.thread_id] += 1
        self._taking_turns = self._taking_turns or asyncio.create_task(self._take_turns(), context=Context())

    async def _take_turns(self) -> None:
        try:
            while self._blocked:
                job = self._blocked.popleft()
                await loop_driver().call(self._commit, [job], _TURN_WAIT)
                if isinstance(job.error, LockTimeoutError) and time.monotonic() < job.deadline:
                    self._blocked.append(job)
                else:
                    self._blocked_threads -= Counter([job.thread_id])
                    job.settle()
        finally:
            self._taking_turns = None


def _without_thread_of(blocked: _Job, jobs: list[_Job]) -> list[_Job]:
    """Those of the same thread would wait for the same row, so they are marked as having done so."""
    for job in jobs:
        if job.thread_id == blocked.thread_id:
            job.error, job.is_culprit = blocked.error, True
    return [job for job in jobs if job.thread_id != blocked.thread_id]
