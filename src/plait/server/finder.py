"""Group reads: whatever is looked up while one query runs shares the next.

Every answer comes from a query that began after it was asked for, so it is as fresh as one's own.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextvars import Context
from typing import Final, Generic, TypeVar

from plait.drivers import loop_driver

Row = TypeVar("Row")

_LARGEST_GROUP: Final = 200


class Finder(Generic[Row]):
    def __init__(self, find_many: Callable[[Sequence[str]], Mapping[str, Row]]) -> None:
        self._find_many = find_many
        self._queue: list[tuple[str, asyncio.Future[Row | None]]] = []
        self._working: asyncio.Task[None] | None = None

    async def find(self, key: str) -> Row | None:
        if "\0" in key:  # no row has one, and PostgreSQL would refuse the whole group
            return None
        found: asyncio.Future[Row | None] = asyncio.get_running_loop().create_future()
        self._queue.append((key, found))
        self._working = self._working or asyncio.create_task(self._work(), context=Context())
        return await found

    async def _work(self) -> None:
        try:
            while group := self._queue[:_LARGEST_GROUP]:
                del self._queue[:_LARGEST_GROUP]
                await self._answer(group)
        finally:
            self._working = None

    async def _answer(self, group: Sequence[tuple[str, asyncio.Future[Row | None]]]) -> None:
        try:
            rows = await loop_driver().call(self._find_many, list({key for key, _ in group}))
        except Exception as error:
            for _, found in group:
                if not found.cancelled():
                    found.set_exception(error)
            return
        for key, found in group:
            if not found.cancelled():
                found.set_result(rows.get(key))
