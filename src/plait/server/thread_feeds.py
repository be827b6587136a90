"""Following a thread: each of its runs in turn, and then those that are yet to come."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Final

from plait.databases import Database
from plait.drivers import loop_driver
from plait.runs import run_table
from plait.runs.rows import RunRow, placeholders, timestamp
from plait.server.feeds import HEARTBEAT_SECONDS

POLL_SECONDS: Final = 0.2
_PAGE: Final = 500


@dataclass
class _Watch:
    users: int = 0
    last_place: int | None = None
    changed: asyncio.Event = field(default_factory=asyncio.Event)


class ThreadFeeds:
    """One query looks for news of all the threads that this replica's clients are waiting on."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._watches: dict[str, _Watch] = {}
        self._closed = False

    def notify(self, thread_id: str) -> None:
        if watch := self._watches.get(thread_id):
            watch.changed.set()
            watch.changed = asyncio.Event()

    def close(self) -> None:
        self._closed = True
        for thread_id in self._watches:
            self.notify(thread_id)

    async def poll(self) -> None:
        thread_ids = list(self._watches)
        for start in range(0, len(thread_ids), _PAGE):
            page = thread_ids[start : start + _PAGE]
            where = f"thread_id in ({placeholders(len(page))})"
            sql = f"select thread_id, last_place from plait_server_threads where {where}"
            places = dict(await loop_driver().call(self._database.query, sql, page))
            for thread_id in page:
                if (watch := self._watches.get(thread_id)) and watch.last_place != places.get(thread_id):
                    watch.last_place = places.get(thread_id)
                    self.notify(thread_id)

    @contextmanager
    def _watch(self, thread_id: str) -> Iterator[_Watch]:
        watch = self._watches.setdefault(thread_id, _Watch())
        watch.users += 1
        try:
            yield watch
        finally:
            watch.users -= 1
            if not watch.users:
                del self._watches[thread_id]

    async def runs(self, thread_id: str, place: int) -> AsyncGenerator[RunRow | None, None]:
        """The runs from a place on, as they become due, and None whenever there has been none for a while."""
        delayed: list[RunRow] = []
        with self._watch(thread_id) as watch:
            while not self._closed:
                changed = watch.changed
                found = await loop_driver().call(
                    run_table.from_place, self._database, thread_id, place, _PAGE
                )
                place = found[-1].place + 1 if found else place
                waiting, delayed = [*delayed, *found], []
                for run in waiting:
                    if run.finished or (run.due_at or "") <= timestamp():
                        yield run
                    else:
                        delayed.append(run)
                if not found:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(1 if delayed else HEARTBEAT_SECONDS):
                            await changed.wait()
                    yield None

    async def latest_place(self, thread_id: str, *, of_finished_too: bool) -> int:
        """Where a new listener starts: at the latest run, with those that it had to wait for."""
        runs: Sequence[RunRow] = await loop_driver().call(
            run_table.of_thread, self._database, thread_id, None, 100, 0
        )
        if not of_finished_too:
            return min(
                (run.place for run in runs if not run.finished), default=runs[0].place + 1 if runs else 0
            )
        started = [run for run in runs if run.attempt or not run.due_at] or runs
        first = started[0] if started else None
        for earlier in started[1:]:
            if first and (not earlier.finished or earlier.updated_at > first.created_at):
                first = earlier
        return first.place if first else 0
