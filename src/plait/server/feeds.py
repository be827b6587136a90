"""Following a run.

A run writes its events to the database and never waits for a reader. Each reader keeps only its own
position. Near the front of a run that is carried out here, it is served from a short tail in memory,
and otherwise from the database.
"""

from __future__ import annotations

import asyncio
import sys
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice

from plait.databases import Database
from plait.drivers import loop_driver
from plait.runs import run_table
from plait.runs.event_log import EventReader
from plait.runs.rows import Event, RunRow
from plait.runs.watcher import News, Watcher

HEARTBEAT_SECONDS = 5.0
_TAIL_BYTES = 128 << 10


class Feed:
    """What this replica knows of one run, for as long as it is executing it or someone is following it."""

    def __init__(self) -> None:
        self.users = 0
        self.changed = asyncio.Event()
        self.run: RunRow | None = None  # known only while the run is, or was last, executed here
        self._floor: int | None = None  # the id before the first in the tail, once that is known
        self._tail: deque[Event] = deque()
        self._bytes = 0

    def notify(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()

    def begin(self, run: RunRow) -> None:
        self.run, self._tail, self._bytes = run, deque(), 0
        self._floor = 0 if run.attempt == 1 else None
        self.notify()

    def extend(self, events: list[Event]) -> None:
        if self._floor is None or events[0].id != self._floor + len(self._tail) + 1:
            self._floor, self._tail, self._bytes = events[0].id - 1, deque(), 0
        self._tail += events
        self._bytes += sum([len(event.data) for event in events])
        while self._bytes > _TAIL_BYTES:
            dropped = self._tail.popleft()
            self._floor, self._bytes = dropped.id, self._bytes - len(dropped.data)
        self.notify()

    def end(self, run: RunRow | None) -> None:
        self.run = run
        self.notify()

    def after(self, event_id: int | None) -> list[Event] | None:
        """None if only the database knows."""
        if event_id is None:
            return []
        if self._floor is None or event_id < self._floor:
            return None
        return list(islice(self._tail, event_id - self._floor, None))


class Feeds:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.watcher = Watcher(database)
        self._feeds: dict[str, Feed] = {}
        self._closed = False
        self._arrivals: deque[Callable[[], None]] = deque()
        self._delivery_due = False

    def hold(self, run_id: str) -> Feed:
        feed = self._feeds.get(run_id) or self._feeds.setdefault(run_id, Feed())
        feed.users += 1
        return feed

    def release(self, run_id: str) -> None:
        feed = self._feeds[run_id]
        feed.users -= 1
        if not feed.users:
            del self._feeds[run_id]

    @contextmanager
    def _open(self, run_id: str) -> Iterator[Feed]:
        try:
            yield self.hold(run_id)
        finally:
            self.release(run_id)

    def inlet(self, feed: Feed) -> Callable[[list[Event]], None]:
        """A way to extend a feed from any thread."""
        loop = asyncio.get_running_loop()
        return lambda events: self._post(loop, partial(feed.extend, events))

    def _post(self, loop: asyncio.AbstractEventLoop, arrival: Callable[[], None]) -> None:
        """The loop is woken once for all that arrives before it looks, since each wake is a system call."""
        self._arrivals.append(arrival)
        if not self._delivery_due:
            self._delivery_due = True
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self.deliver)

    def deliver(self) -> None:
        self._delivery_due = False
        while self._arrivals:
            self._arrivals.popleft()()

    def notify(self, run_id: str) -> None:
        """Have a run's followers look again now."""
        if feed := self._feeds.get(run_id):
            feed.notify()

    def close(self) -> None:
        self._closed = True
        for feed in self._feeds.values():
            feed.notify()

    def _read(self, run_id: str, reader: EventReader, after: int | None) -> tuple[RunRow | None, list[Event]]:
        # In this order: a run that is seen to be over has stored all its events.
        run = run_table.find(self._database, run_id)
        return run, [] if after is None else reader.after(after)

    async def follow(self, run_id: str, after: int | None) -> AsyncGenerator[list[Event] | RunRow, None]:
        """The events after an id (none if it is None), an empty list in each silence, and the ended run.

        It stops without the run if that has been deleted, or if the server is shutting down.
        """
        reader = EventReader(self._database, run_id)
        with self._open(run_id) as feed:
            while True:
                changed, last_look = feed.changed, self._closed
                run, events = feed.run, feed.after(after)
                if run is None or events is None:
                    run, events = await loop_driver().call(self._read, run_id, reader, after)
                if events:
                    after = events[-1].id
                    yield events
                elif run and run.finished:
                    yield run
                    return
                elif run is None or last_look:
                    return
                else:
                    news = None if feed.run else self._watch(run_id, after, changed)
                    try:
                        while not await _is_set_soon(changed):
                            yield []
                    finally:
                        if news:
                            news.cancel()

    def _watch(self, run_id: str, after: int | None, changed: asyncio.Event) -> Future[News]:
        """For a run that is carried out elsewhere, or not yet."""
        loop, news = (
            asyncio.get_running_loop(),
            self.watcher.news(run_id, sys.maxsize if after is None else after),
        )

        def tell(_: object) -> None:
            if not changed.is_set():
                self._post(loop, partial(self.notify, run_id))

        news.add_done_callback(tell)
        return news

    async def ended(self, run_id: str) -> RunRow | None:
        items = [item async for item in self.follow(run_id, None) if isinstance(item, RunRow)]
        return items[0] if items else None


async def _is_set_soon(event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(HEARTBEAT_SECONDS):
            await event.wait()
    return event.is_set()
