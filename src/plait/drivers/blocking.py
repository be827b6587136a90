"""The driver behind `invoke` and `stream`: it blocks, and uses threads for parallel work.

None of this driver's coroutines suspends, so `finish` takes a whole run to its end with one `send`,
on the caller's own thread. Streaming is the exception. There the run suspends whenever it has items
for its reader, and `iterate` yields them and resumes it. So a stream needs no thread of its own,
and a run gets no further than its reader has asked for.
"""

from __future__ import annotations

import sys
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Sequence
from contextlib import suppress
from contextvars import Context, copy_context
from queue import Empty, SimpleQueue
from types import coroutine
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from plait.drivers.backlog import Backlog, Hold, current_backlog
from plait.drivers.base import Args, Driver, Job, Started, Steps, active_driver
from plait.drivers.signals import Signal
from plait.drivers.threads import BoundedThreads, submit
from plait.drivers.waiters import Waiter, blocked_loops, current_waiter
from plait.errors import ThreadBusyError

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

T = TypeVar("T")

DEFAULT_THREAD_LIMIT = 256


def finish(steps: Steps[T]) -> T:
    """Take a coroutine that never suspends to its end."""
    try:
        steps.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    steps.close()
    raise RuntimeError(
        f"{steps!r} needs an event loop. Await `current_driver().wait(...)` or drop @both_modes."
    )


def run_blocking(steps: Steps[T]) -> T:
    """`finish`, from anywhere: also inside a running event loop."""
    return _blocking_context().run(finish, steps)


def block_on(awaitable: Awaitable[T]) -> T:
    """Wait, in blocking code, for something that needs an event loop."""
    from plait.drivers.bridge import run_on_a_loop  # asyncio is slow to load

    return run_on_a_loop(awaitable)


def _blocking_context() -> Context:
    context = copy_context()
    context.run(active_driver.set, BLOCKING)
    if loop := running_loop():
        context.run(blocked_loops.set, (*blocked_loops.get(), loop))
    return context


def running_loop() -> AbstractEventLoop | None:
    asyncio = sys.modules.get("asyncio")  # if it has not been imported, no loop can be running
    return asyncio._get_running_loop() if asyncio else None


def block_until(signal: Signal, timeout: float | None = None) -> None:
    if not signal.is_set:
        wake = threading.Lock()
        wake.acquire()
        signal.when_set(wake.release)
        wake.acquire(timeout=-1 if timeout is None else min(timeout, threading.TIMEOUT_MAX))


class _Workers(Generic[T]):
    """Threads working through a list of jobs. Each starts one more, so quick jobs need few.

    There is no lock. Workers start one another in a chain, so `started` has one writer at a time,
    and everything else that they share is changed by single, atomic operations.
    """

    def __init__(self, jobs: Sequence[Job[T]], limit: int, wakeups: SimpleQueue[None]) -> None:
        self.queue = deque(enumerate(jobs))
        self.results: list[T | None] = [None] * len(jobs)
        self.errors: list[BaseException] = []
        self.waiter = Waiter(outer=current_waiter.get())
        self.context = copy_context()
        self.context.run(current_waiter.set, self.waiter)
        self.wakeups = wakeups  # any item in it makes `gather` look around
        self.limit = limit
        self.started = 0
        self.ended: list[None] = []  # an item for each worker, because `+= 1` is not atomic
        self.start_worker()

    def start_worker(self) -> None:
        self.started += 1
        submit(self.work)

    def work(self) -> None:
        if len(self.queue) > 1 and self.started < self.limit:
            self.start_worker()
        while self.queue and not self.errors:
            try:
                index, job = self.queue.popleft()
            except IndexError:  # another worker took the last one
                break
            try:
                self.results[index] = self.context.copy().run(finish, job())
            except BaseException as error:
                self.errors.append(error)
                self.waiter.cancel()
        self.ended.append(None)
        self.wakeups.put(None)

    @property
    def busy(self) -> bool:
        return len(self.ended) < self.started


class BlockingDriver(Driver):
    is_async = False

    async def call(self, function: Callable[[*Args], T], /, *args: *Args) -> T:
        return function(*args)

    async def call_on(self, threads: BoundedThreads, function: Callable[[], T]) -> T:
        return function()

    async def wait_for(self, signal: Signal, timeout: float | None = None) -> None:
        block_until(signal, timeout)

    async def wait(self, awaitable: Awaitable[T]) -> T:
        return block_on(awaitable)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def gather(
        self, jobs: Sequence[Job[T]], limit: int | None = None, time_left: Callable[[], float] | None = None
    ) -> list[T]:
        workers = self._start(jobs, limit or DEFAULT_THREAD_LIMIT)
        try:
            while workers.busy:
                try:
                    workers.wakeups.get(timeout=time_left() if time_left else None)
                except Empty:
                    continue
                if workers.busy:
                    await self.catch_up()
        finally:
            if workers.busy:
                workers.queue.clear()
                workers.waiter.cancel()
        if workers.errors:
            raise workers.errors[0]
        return cast("list[T]", workers.results)

    def starter(self, limit: int | None) -> Callable[[Job[T]], Started[T]]:
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(limit or DEFAULT_THREAD_LIMIT, "plait-task")  # its threads end with it
        return lambda job: pool.submit(copy_context().run, lambda: finish(job()))

    def _start(self, jobs: Sequence[Job[T]], limit: int) -> _Workers[T]:
        return _Workers(jobs, limit, SimpleQueue())


BLOCKING = BlockingDriver()


@coroutine
def _suspend() -> Generator[None, None, None]:
    yield


class _IteratingDriver(BlockingDriver):
    """Suspends its coroutine whenever there are items for `iterate` to yield."""

    def __init__(self) -> None:
        self.backlog = Backlog(self)
        self._wakeups: SimpleQueue[None] = SimpleQueue()
        self._workers: _Workers[Any] | None = None

    def emit(self, item: object) -> None:
        self.backlog.items.append(item)
        if self._wakeups.empty():
            self._wakeups.put(None)
        # An event loop serves other runs too, so its coroutines are paced instead.
        if (room := self.backlog.room()) and not running_loop():
            block_until(room)

    async def catch_up(self) -> None:
        if self.backlog.items:
            await _suspend()

    def keep_for_reader(self, hold: Hold) -> None:
        self.backlog.keep(hold)

    def is_suspended(self) -> bool:
        return True  # it runs only while its reader is asking

    def is_at_work(self) -> bool:
        return self._workers is not None and self._workers.busy

    def _start(self, jobs: Sequence[Job[T]], limit: int) -> _Workers[T]:
        self._workers = _Workers(jobs, limit, self._wakeups)
        return self._workers


def iterate(main: Callable[[Driver], Steps[object]]) -> Generator[Any, None, None]:
    """Run `main` on this thread, yielding what it emits. Closing the generator cancels it."""
    driver = _IteratingDriver()
    context, steps, backlog = _blocking_context(), main(driver), driver.backlog
    context.run(current_backlog.set, backlog)
    is_over = False
    failure: BaseException | None = None
    try:
        while not is_over:
            try:
                context.run(steps.send, None)
            except StopIteration:
                is_over = True
            except BaseException as error:
                is_over, failure = True, error
            while backlog.items:
                yield backlog.take()
                backlog.left_at = None
                if backlog.has_let_go:
                    backlog.take_back()
    finally:
        backlog.close()
        with suppress(ThreadBusyError):  # it has lost its thread, so there is nowhere to save its ending
            context.run(steps.close)
    if failure is not None:
        raise failure
