"""Taking turns at a thread, so that it has one writer at a time.

There are two stages. Within a process, the turns at one thread form a queue, and are served in the
order in which they were made. The turn at the front then polls for the back end's lock, which
keeps other processes out. So a process has at most one contender for each lock.

Making a `Turn` joins the queue and never blocks. A run can therefore fix its place while it is on
an event loop, and it waits for its turn without taking a thread.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from hashlib import blake2b
from typing import Protocol, TypeVar
from weakref import WeakValueDictionary

from plait.databases.forks import watch_forks
from plait.drivers import current_driver, run_blocking
from plait.drivers.signals import Signal
from plait.drivers.threads import BoundedThreads
from plait.errors import ThreadBusyError

_SHORTEST_POLL, _LONGEST_POLL = 0.001, 0.02  # seconds
MAX_CALLS_AT_ONCE = 32
"""How many threads the calls of async runs take for one database, however many runs there are."""

T = TypeVar("T")


_calls: WeakValueDictionary[Hashable, BoundedThreads] = WeakValueDictionary()


def calls_to(destination: Hashable) -> BoundedThreads:
    """Shared, since there may be a checkpointer for each request. A slow database holds up no other."""
    return _calls.setdefault(destination, BoundedThreads(MAX_CALLS_AT_ONCE))


class Queues:
    """For each busy thread, the turn that holds it and then those that wait."""

    def __init__(self, destination: Hashable = None) -> None:
        self.by_thread: dict[str, deque[Turn]] = {}
        self.mutex = threading.Lock()
        self.calls = calls_to(destination)
        watch_forks(self)

    def after_fork(self) -> None:
        """The parent's turns would never end here. The back end's lock keeps the child behind them."""
        self.by_thread, self.mutex = {}, threading.Lock()


class Lockable(Protocol):
    """The part of a back end that turns use."""

    lock_timeout: float
    queues: Queues

    @property
    def blocks(self) -> bool: ...

    def try_lock(self, key: int) -> bool: ...

    def unlock(self, key: int) -> None: ...


async def off_loop(storage: Lockable, function: Callable[[], T]) -> T:
    """Call something that uses the back end, and that waits for no other run."""
    if storage.blocks:
        return await current_driver().call_on(storage.queues.calls, function)
    return function()


def lock_key(thread: str) -> int:
    """62 bits, which fit both an advisory lock's key and the offset of a byte in a lock file."""
    digest = blake2b(thread.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest) >> 2


class Turn:
    """One writer's hold on a thread. `end` may come at any time and from any thread, even during `take`."""

    def __init__(self, storage: Lockable, thread: str) -> None:
        self._storage, self._thread = storage, thread
        self._key = lock_key(thread)
        self._wake = Signal()  # set when this turn reaches the front, or ends
        self._mutex = threading.Lock()
        self._locked = self._ended = False
        queues = storage.queues
        with queues.mutex:
            self._by_thread = queues.by_thread  # a forked child's queues start anew, without this turn
            queue = self._by_thread.setdefault(thread, deque())
            queue.append(self)
            self.is_first = len(queue) == 1
            if self.is_first:
                self._wake.set()

    async def take(self, then: Callable[[], T]) -> T:
        """Wait until the thread is this turn's and return `then()`, or raise `ThreadBusyError`.

        `then` is called in the same trip to a thread as the lock is taken in, which saves a run one trip.
        """
        driver, timeout = current_driver(), self._storage.lock_timeout
        deadline, interval = time.monotonic() + timeout, _SHORTEST_POLL
        await driver.wait_for(self._wake, timeout)
        while self._wake.is_set and not self._ended:
            if taken := await off_loop(self._storage, lambda: [then()] if self._try_lock() else []):
                return taken[0]
            if time.monotonic() >= deadline:
                break
            await driver.sleep(interval)
            interval = min(interval * 2, _LONGEST_POLL)
        raise ThreadBusyError(
            f"Thread {self._thread!r} is still in use by another run after {timeout:g} s. Wait for that "
            "run, or give the checkpointer a longer lock_timeout."
        )

    def take_if_free(self) -> bool:
        return self.is_first and self._try_lock()

    def _try_lock(self) -> bool:
        with self._mutex:
            self._locked = not self._ended and self._storage.try_lock(self._key)
            return self._locked

    def end(self) -> None:
        """Give up the thread, or the place in the queue. Ending twice is harmless."""
        with self._mutex:
            if self._ended:
                return
            self._ended = True
        try:
            if self._locked:
                self._storage.unlock(self._key)
        finally:
            self._leave_queue()

    def _leave_queue(self) -> None:
        with self._storage.queues.mutex:
            queue = self._by_thread[self._thread]
            if queue[0] is not self:
                self._wake.set()  # so that a `take` under way gives up
            elif len(queue) > 1:
                queue[1]._wake.set()
            queue.remove(self)
            if not queue:
                del self._by_thread[self._thread]

    def __enter__(self) -> None:
        try:
            run_blocking(self.take(lambda: None))
        except BaseException:
            self.end()
            raise

    def __exit__(self, *_: object) -> None:
        self.end()
