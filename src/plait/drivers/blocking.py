"""The driver behind `invoke` and `stream`: it blocks, and uses threads for parallel work.

None of this driver's coroutines suspends, so `finish` takes a whole run to its end with one `send`,
on the caller's own thread. Streaming is the exception. There the run suspends whenever it has items
for its reader, and `iterate` yields them and resumes it. So a stream needs no thread of its own,
and a run gets no further than its reader has asked for.
"""

from __future__ import annotations

import sys
import time
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Sequence
from contextvars import Context, copy_context
from queue import Empty, SimpleQueue
from types import coroutine
from typing import Any, Generic, TypeVar, cast

from plait.drivers.base import Args, Driver, Job, Started, Steps, active_driver
from plait.drivers.threads import submit
from plait.drivers.waiters import Waiter, blocked_loops, current_waiter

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
    # If asyncio has not been imported, no loop can be running.
    if (asyncio := sys.modules.get("asyncio")) and (loop := asyncio._get_running_loop()):
        context.run(blocked_loops.set, (*blocked_loops.get(), loop))
    return context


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
        self.wakeups = wakeups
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

    async def wait(self, awaitable: Awaitable[T]) -> T:
        return block_on(awaitable)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def gather(
        self, jobs: Sequence[Job[T]], limit: int | None = None, time_left: Callable[[], float] | None = None
    ) -> list[T]:
        wakeups = self._wakeups()
        workers = _Workers(jobs, limit or DEFAULT_THREAD_LIMIT, wakeups)
        try:
            while workers.busy:
                try:
                    wakeups.get(timeout=time_left() if time_left else None)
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

    def _wakeups(self) -> SimpleQueue[None]:
        """The queue that `gather` sleeps on. Any item in it makes `gather` look around."""
        return SimpleQueue()


BLOCKING = BlockingDriver()


@coroutine
def _suspend() -> Generator[None, None, None]:
    yield


class _IteratingDriver(BlockingDriver):
    """Suspends its coroutine whenever there are items for `iterate` to yield."""

    def __init__(self) -> None:
        self.items: deque[object] = deque()
        self.wakeups: SimpleQueue[None] = SimpleQueue()

    def emit(self, item: object) -> None:
        self.items.append(item)
        if self.wakeups.empty():
            self.wakeups.put(None)

    async def catch_up(self) -> None:
        if self.items:
            await _suspend()

    def _wakeups(self) -> SimpleQueue[None]:
        return self.wakeups


def iterate(main: Callable[[Driver], Steps[object]]) -> Generator[Any, None, None]:
    """Run `main` on this thread, yielding what it emits. Closing the generator cancels it."""
    driver = _IteratingDriver()
    context, steps = _blocking_context(), main(driver)
    ending: BaseException | None = None
    try:
        while ending is None:
            try:
                context.run(steps.send, None)
            except BaseException as stop:
                ending = stop
            while driver.items:
                yield driver.items.popleft()
    finally:
        context.run(steps.close)
    if not isinstance(ending, StopIteration):
        raise ending
