"""A private cache of threads.

Unbounded on purpose: a thread may be waiting on a job that needs another thread. Only one thread
is being woken at a time, and it wakes the next before it starts work. So a job never waits behind
another, yet a burst of quick jobs is done by a few threads, not by hundreds fighting for the GIL.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

IDLE_SECONDS = 10.0


class _ThreadCache:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.jobs: deque[Callable[[], object]] = deque()
        # An ordered set of the locks that idle threads wait on. The last to sleep is the first to be woken,
        # so the threads that are not needed time out.
        self.sleepers: dict[threading.Lock, None] = {}
        self.waking = False  # a thread is on its way to the queue
        self.mutex = threading.Lock()

    def submit(self, job: Callable[[], object]) -> None:
        """Run `job`, which must not raise, on another thread."""
        self.jobs.append(job)
        self._wake_one()

    def _wake_one(self) -> None:
        with self.mutex:
            if self.waking:
                return
            self.waking = True
            if self.sleepers:
                wake, _ = self.sleepers.popitem()
                wake.release()
                return
        try:
            threading.Thread(target=self._serve, name="plait-worker", daemon=True).start()
        except RuntimeError:  # the system has no more threads to give
            self.waking = False
            raise

    def _serve(self) -> None:
        wake = threading.Lock()
        wake.acquire()
        while True:
            self.waking = False
            while self._do_a_job():
                pass
            with self.mutex:
                self.sleepers[wake] = None
            if not wake.acquire(timeout=IDLE_SECONDS):
                with self.mutex:
                    if wake in self.sleepers:
                        del self.sleepers[wake]
                        return
                wake.acquire()  # it was woken just as it timed out

    def _do_a_job(self) -> bool:
        try:
            job = self.jobs.popleft()
        except IndexError:
            return False
        if self.jobs:
            with suppress(RuntimeError):  # then the rest wait for the threads that there are
                self._wake_one()
        job()
        return True


_threads = _ThreadCache()
submit = _threads.submit

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_threads.reset)


class BoundedThreads:
    """Runs jobs in order on at most `limit` of those threads. None of its jobs may wait for another."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._reset()

    def _reset(self) -> None:
        self._jobs: deque[Callable[[], object]] = deque()
        self._working = 0
        self._mutex = threading.Lock()
        self._process = os.getpid()

    def submit(self, job: Callable[[], object]) -> None:
        if self._process != os.getpid():  # a forked child has none of its parent's threads
            self._reset()
        with self._mutex:
            self._jobs.append(job)
            if self._working == self._limit:
                return
            self._working += 1
        submit(self._work)

    def _work(self) -> None:
        while True:
            with self._mutex:
                if not self._jobs:
                    self._working -= 1
                    return
                job = self._jobs.popleft()
            job()
