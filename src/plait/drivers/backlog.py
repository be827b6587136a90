"""The items that a stream's reader has yet to take, and what happens when it does not come for them.

A reader that is slow holds the run back. Once `LIMIT` items are waiting, a thread that adds another
blocks, and a coroutine is not resumed, until the reader has taken half of them.

A reader that stays away must not keep what the run holds, which is its turn at a thread, from
everyone else. Nothing says whether a reader has gone for good, and a writer in another process cannot
ask. So a watcher lets go of the hold after a short time, and the reader takes it back if it returns.
The run is none the worse for that, unless somebody has used the thread in between.
"""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Awaitable, Callable, Generator
from contextlib import suppress
from contextvars import ContextVar
from types import coroutine
from typing import Final, Protocol, TypeVar

from plait.drivers.signals import Signal
from plait.drivers.threads import submit

T = TypeVar("T")

LIMIT: Final = 1024
_LOOK_EVERY = 0.1  # seconds


class Hold(Protocol):
    """Something that a run has to itself, and can let go of and take back."""

    @property
    def patience(self) -> float:
        """For how many seconds it is kept for a reader that is away."""

    @property
    def is_held(self) -> bool: ...

    def let_go(self, run_is_suspended: bool) -> None: ...

    def take_back(self) -> None:
        """Raises if the run cannot go on."""


class Producer(Protocol):
    """The run, as its driver sees it."""

    def is_suspended(self) -> bool:
        """Whether its own coroutine can only go on once the reader is back."""

    def is_at_work(self) -> bool:
        """Whether a task of it is getting on."""


class Backlog:
    def __init__(self, producer: Producer) -> None:
        self.items: deque[object] = deque()
        self.closed = False
        self.left_at: float | None = None  # when the reader took its last item; None while it asks for more
        self.has_let_go = False
        self._producer = weakref.ref(producer)
        self._hold: Hold | None = None
        self._room = Signal()
        self._letting_go = threading.Lock()
        self._last_length = 0

    # The run's side

    def room(self) -> Signal | None:
        """What to wait for before adding more, if anything."""
        if len(self.items) < LIMIT:
            return None
        # A blocking run may be doing a task on the reader's own thread, which can take nothing until then.
        if self.left_at is None and not ((producer := self._producer()) and producer.is_at_work()):
            return None
        room = self._room
        # Looked at again, because the reader may have made room before this signal was the current one.
        return room if len(self.items) > LIMIT // 2 and not self.closed else None

    def make_room(self) -> None:
        room, self._room = self._room, Signal()
        room.set()

    def keep(self, hold: Hold) -> None:
        self._hold = hold
        _watcher.add(self)

    # The reader's side

    def take(self) -> object:
        item = self.items.popleft()
        if len(self.items) == LIMIT // 2:
            self.make_room()
        self.left_at = time.monotonic()
        return item

    def take_back(self) -> None:
        """For a reader that has returned, cleared `left_at`, and found that the run `has_let_go`."""
        with self._letting_go:
            self.has_let_go = False
            if self._hold:
                self._hold.take_back()

    def close(self) -> None:
        self.closed = True
        self.make_room()

    # The watcher's side

    def look(self) -> None:
        hold, producer, left_at = self._hold, self._producer(), self.left_at
        last_length, self._last_length = self._last_length, len(self.items)
        if not (hold and producer and left_at and hold.is_held) or time.monotonic() - left_at < hold.patience:
            return
        # A task that works in silence may finish. One that streams to nobody is waiting for the reader too.
        is_streaming = self._last_length > last_length or self._last_length >= LIMIT
        if (is_streaming or not producer.is_at_work()) and self._letting_go.acquire(blocking=False):
            submit(lambda: self._let_go(hold, producer))

    def _let_go(self, hold: Hold, producer: Producer) -> None:
        try:
            # In this order, either the reader sees that it must take the hold back, or this sees the reader.
            self.has_let_go = True
            if self.left_at is not None and not self.closed:
                with suppress(Exception):  # the run meets it again, at its next write
                    hold.let_go(producer.is_suspended())
        finally:
            self._letting_go.release()


class _Watcher:
    """One thread, which lives while any stream has a hold."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._backlogs: list[weakref.ref[Backlog]] = []
        self._mutex = threading.Lock()

    def add(self, backlog: Backlog) -> None:
        with self._mutex:
            if not self._backlogs:
                submit(self._watch)
            self._backlogs.append(weakref.ref(backlog))

    def _watch(self) -> None:
        while True:
            time.sleep(_LOOK_EVERY)
            with self._mutex:
                self._backlogs = backlogs = [each for each in self._backlogs if _is_open(each())]
                if not backlogs:
                    return
            _look_at(backlogs)


def _is_open(backlog: Backlog | None) -> bool:
    return backlog is not None and not backlog.closed


def _look_at(backlogs: list[weakref.ref[Backlog]]) -> None:
    for each in backlogs:
        if backlog := each():
            backlog.look()


_watcher = _Watcher()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_watcher.reset)

current_backlog: ContextVar[Backlog | None] = ContextVar("plait_backlog", default=None)
"""Of the stream that this code is working for."""


def paced(awaitable: Awaitable[T], wait_for: Callable[[Signal], Awaitable[object]]) -> Awaitable[T]:
    """`awaitable`, held back at each of its awaits for as long as its stream has no room."""
    backlog = current_backlog.get()
    return awaitable if backlog is None else _paced(awaitable, backlog, wait_for)


@coroutine
def _paced(
    awaitable: Awaitable[T], backlog: Backlog, wait_for: Callable[[Signal], Awaitable[object]]
) -> Generator[object, object, T]:
    steps = awaitable.__await__()
    try:
        signal = steps.send(None)
        while True:
            try:
                reply = yield signal
                if len(backlog.items) >= LIMIT and (room := backlog.room()):
                    yield from wait_for(room).__await__()
            except BaseException as error:
                signal = steps.throw(error)
            else:
                signal = steps.send(reply)
    except StopIteration as stop:
        result: T = stop.value
        return result
