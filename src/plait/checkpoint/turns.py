"""Taking turns at a thread, so that it has one writer at a time.

There are two stages. Within a process, the turns at one thread form a queue, and are served in the
order in which they were made. The turn at the front then polls for the back end's lock, which
keeps other processes out. So a process has at most one contender for each lock.

Making a `Turn` joins the queue and never blocks. A run can therefore fix its place while it is on
an event loop, and do the waiting on a thread.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from hashlib import blake2b
from typing import Protocol

from plait.errors import ThreadBusyError

_SHORTEST_POLL, _LONGEST_POLL = 0.001, 0.02  # seconds


class Queues:
    """For each busy thread, the turn that holds it and then those that wait."""

    def __init__(self) -> None:
        self.by_thread: dict[str, deque[Turn]] = {}
        self.mutex = threading.Lock()


class Lockable(Protocol):
    """The part of a back end that turns use."""

    lock_timeout: float
    queues: Queues

    def try_lock(self, key: int) -> bool: ...

    def unlock(self, key: int) -> None: ...


def _lock_key(thread: str) -> int:
    """62 bits, which fit both an advisory lock's key and the offset of a byte in a lock file."""
    digest = blake2b(thread.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest) >> 2


class Turn:
    """One writer's hold on a thread. `end` may come at any time and from any thread, even during `wait`."""

    def __init__(self, storage: Lockable, thread: str) -> None:
        self._storage, self._thread = storage, thread
        self._key = _lock_key(thread)
        # Released once, when this turn reaches the front or ends. A lock is cheaper than an Event.
        self._wake = threading.Lock()
        self._wake.acquire()
        self._mutex = threading.Lock()
        self._locked = self._ended = False
        queues = storage.queues
        with queues.mutex:
            queue = queues.by_thread.setdefault(thread, deque())
            queue.append(self)
            self.is_first = len(queue) == 1
            if self.is_first:
                self._wake.release()

    def wait(self) -> None:
        """Block until the thread is this turn's, or raise `ThreadBusyError`."""
        timeout = self._storage.lock_timeout
        deadline = time.monotonic() + timeout
        if self._wake.acquire(timeout=min(timeout, threading.TIMEOUT_MAX)):
            interval = _SHORTEST_POLL
            while not self._try_lock() and not self._ended and time.monotonic() < deadline:
                time.sleep(interval)
                interval = min(interval * 2, _LONGEST_POLL)
        if not self._locked:
            raise ThreadBusyError(
                f"Thread {self._thread!r} is still in use by another run after {timeout:g} s. Wait for that "
                "run, close its stream if it was abandoned, or give the checkpointer a longer lock_timeout."
            )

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
        queues = self._storage.queues
        with queues.mutex:
            queue = queues.by_thread[self._thread]
            if queue[0] is not self:
                self._wake.release()  # so that a `wait` under way gives up
            elif len(queue) > 1:
                queue[1]._wake.release()
            queue.remove(self)
            if not queue:
                del queues.by_thread[self._thread]

    def __enter__(self) -> None:
        try:
            self.wait()
        except BaseException:
            self.end()
            raise

    def __exit__(self, *_: object) -> None:
        self.end()
