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
class _Write:
    thread_id: str
    change: Callable[[Transaction], object]
    durable: bool
    done: asyncio.Future[Any]
    result: object = None
    error: Exception | None = None
    is_culprit: bool = False  # the error came from this change, and not from its transaction
    deadline: float = 0.0

    def resolve(self) -> None:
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
        self._queue: list[_Write] = []
        self._blocked: deque[_Write] = deque()
        self._blocked_threads: Counter[str] = Counter()
        self._sharing: asyncio.Task[None] | None = None
        self._taking_turns: asyncio.Task[None] | None = None

    async def write(self, thread_id: str, change: Callable[[Transaction], T], *, durable: bool = True) -> T:
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        write = _Write(thread_id, change, durable, done)
        if thread_id in self._blocked_threads:
            self._set_aside(write)
        else:
            self._queue.append(write)
            self._sharing = self._sharing or asyncio.create_task(self._share(), context=Context())
        return await done

    async def _share(self) -> None:
        try:
            while self._queue:
                # In one order on every replica, so that they seldom wait for each other.
                writes = sorted(self._queue[:_LARGEST_GROUP], key=lambda write: write.thread_id)
                del self._queue[:_LARGEST_GROUP]
                await loop_driver().call(self._commit_groups, writes)
                for write in writes:
                    if write.is_culprit and isinstance(write.error, StorageError):
                        self._set_aside(write)
                    else:
                        write.resolve()
        finally:
            self._sharing = None

    def _commit_groups(self, writes: list[_Write]) -> None:
        groups = [writes]
        while groups:
            group = groups.pop()
            if (culprit := self._commit(group, _SHARED_WAIT)) is not None:
                rest = group[culprit + 1 :]
                if isinstance(group[culprit].error, LockTimeoutError):
                    rest = _without_thread_of(group[culprit], rest)
                groups += filter(None, (rest, group[:culprit]))

    def _commit(self, writes: list[_Write], wait_seconds: float) -> int | None:
        """Returns the place of the change that failed and took the others along, if one did."""
        current, durable = None, any(write.durable for write in writes)
        try:
            with self._database.transaction(
                durable=durable, evictable=True, wait_seconds=wait_seconds
            ) as transaction:
                for place, write in enumerate(writes):
                    current = place
                    write.result, write.error, write.is_culprit = write.change(transaction), None, False
                current = None
        except Exception as error:
            for write in writes if current is None else [writes[current]]:
                write.error, write.is_culprit = error, current is not None
        return current

    def _set_aside(self, write: _Write) -> None:
        write.deadline = time.monotonic() + _PATIENCE
        self._blocked.append(write)
        self._blocked_threads[write.thread_id] += 1
        self._taking_turns = self._taking_turns or asyncio.create_task(self._take_turns(), context=Context())

    async def _take_turns(self) -> None:
        try:
            while self._blocked:
                write = self._blocked.popleft()
                await loop_driver().call(self._commit, [write], _TURN_WAIT)
                if isinstance(write.error, LockTimeoutError) and time.monotonic() < write.deadline:
                    self._blocked.append(write)
                else:
                    self._blocked_threads -= Counter([write.thread_id])
                    write.resolve()
        finally:
            self._taking_turns = None


def _without_thread_of(blocked: _Write, writes: list[_Write]) -> list[_Write]:
    """Those of the same thread would wait for the same row, so they are marked as having done so."""
    for write in writes:
        if write.thread_id == blocked.thread_id:
            write.error, write.is_culprit = blocked.error, True
    return [write for write in writes if write.thread_id != blocked.thread_id]
