"""The driver behind `ainvoke` and `astream`: tasks for parallel work, and threads for blocking calls.

Cancellation comes in two kinds. When the caller gives up or time runs out, everything stops at
once, and a thread that is still busy is left behind. When a parallel task fails, its siblings are
cancelled too, but one that is in a blocking call is let finish: the call will have its effects
anyway, and keeping its result means that a resumed run does not repeat them. The message of the
`CancelledError` tells the two apart.
"""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import nullcontext, suppress
from contextvars import Context, copy_context
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from plait.drivers.backlog import LIMIT, Backlog, Hold, current_backlog, paced
from plait.drivers.base import Args, Driver, Job, Raised, Started, Steps, active_driver, unwrap
from plait.drivers.blocking import BLOCKING, block_until, running_loop
from plait.drivers.bridge import catching_exits, until_set
from plait.drivers.signals import Signal
from plait.drivers.threads import BoundedThreads, submit
from plait.drivers.waiters import Waiter, current_waiter

T = TypeVar("T")

_SIBLING_FAILED = "a parallel task failed"
_STANDSTILL = 1.0  # seconds


def _set_done(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


class _Completions:
    """Wakes a loop once for all the threads that finish before it looks: each wake is a system call."""

    def __init__(self) -> None:
        self.futures: deque[asyncio.Future[None]] = deque()
        self.delivery_due = False

    def add(self, loop: asyncio.AbstractEventLoop, future: asyncio.Future[None]) -> None:
        """Have `future` marked as done. Called from other threads."""
        self.futures.append(future)
        try:
            if not self.delivery_due or loop.is_closed():
                self.delivery_due = True
                loop.call_soon_threadsafe(self._deliver)
        except RuntimeError:  # the loop has closed, and its futures would keep it alive
            self.futures.clear()

    def _deliver(self) -> None:
        self.delivery_due = False
        while self.futures:
            _set_done(self.futures.popleft())


_completions: WeakKeyDictionary[asyncio.AbstractEventLoop, _Completions] = WeakKeyDictionary()


_left_behind: dict[Waiter, Context] = {}


def calls_left_behind() -> list[Context]:
    """The context of each blocking call that has been cancelled, but whose thread is still at work."""
    return list(_left_behind.copy().values())


class LoopDriver(Driver):
    is_async = True

    async def call(self, function: Callable[[*Args], T], /, *args: *Args) -> T:
        return await self._on_a_thread(submit, lambda: function(*args))

    async def call_on(self, threads: BoundedThreads, function: Callable[[], T]) -> T:
        return await self._on_a_thread(threads.submit, function)

    async def _on_a_thread(
        self, submit: Callable[[Callable[[], object]], None], function: Callable[[], T]
    ) -> T:
        loop = asyncio.get_running_loop()
        completions = _completions.get(loop) or _completions.setdefault(loop, _Completions())
        waiter, context = Waiter(loop=loop), copy_context()
        done: asyncio.Future[None] = loop.create_future()
        outcome: list[T | Raised] = []

        def work() -> None:
            active_driver.set(BLOCKING)
            current_waiter.set(waiter)
            try:
                outcome.append(function())
            except BaseException as error:
                outcome.append(Raised(error))
            _left_behind.pop(waiter, None)
            completions.add(loop, done)

        submit(lambda: context.run(work))
        while not outcome:
            try:
                await done
            except asyncio.CancelledError as cancel:
                task = asyncio.current_task()
                if cancel.args == (_SIBLING_FAILED,) and task and not task.uncancel():
                    done = loop.create_future()  # the first was cancelled with the task
                    continue
                waiter.cancel()
                _left_behind[waiter] = context
                if outcome:  # the thread ended too early to take it out again
                    _left_behind.pop(waiter, None)
                raise
        waiter.loop = None  # a thread that the function has left running must not count on this loop
        return unwrap(outcome.pop())

    async def wait_for(self, signal: Signal, timeout: float | None = None) -> None:
        await until_set(signal, timeout)

    async def wait(self, awaitable: Awaitable[T]) -> T:
        return await awaitable

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def gather(
        self, jobs: Sequence[Job[T]], limit: int | None = None, time_left: Callable[[], float] | None = None
    ) -> list[T]:
        loop = asyncio.get_running_loop()
        results: list[T | None] = [None] * len(jobs)
        errors: list[BaseException] = []
        queue = deque(enumerate(jobs))
        over: asyncio.Future[None] = loop.create_future()
        unfinished = len(jobs)
        workers: list[asyncio.Task[None]] = []

        async def work(index: int, job: Job[T]) -> None:
            nonlocal unfinished
            try:
                results[index] = await paced(job(), until_set)
            except BaseException as error:
                errors.append(error)
            unfinished -= 1
            if errors or not unfinished:
                _set_done(over)
            elif queue:  # in a new task, so that the next job does not see this one's context variables
                workers.append(loop.create_task(work(*queue.popleft()), context=context.copy()))

        context = copy_context()
        workers += [
            loop.create_task(work(*queue.popleft())) for _ in range(min(limit or unfinished, unfinished))
        ]
        try:
            while unfinished and not errors:
                if time_left:
                    await asyncio.wait([over], timeout=time_left())
                else:
                    await over
        except GeneratorExit:  # its loop has closed, so nothing can be awaited any more
            raise
        except BaseException:
            queue.clear()
            await _cancel_and_wait(workers)
            raise
        if errors:
            await _cancel_and_wait(workers, _SIBLING_FAILED)
            raise errors[0]
        return cast("list[T]", results)

    def starter(self, limit: int | None) -> Callable[[Job[T]], Started[T]]:
        gate = asyncio.Semaphore(limit) if limit else nullcontext()

        async def in_turn(job: Job[T]) -> T:
            async with gate:
                return await paced(job(), until_set)

        return lambda job: asyncio.create_task(in_turn(job))


async def _cancel_and_wait(tasks: Sequence[asyncio.Task[None]], reason: str | None = None) -> None:
    if running := [task for task in tasks if task.cancel(reason)]:
        await asyncio.gather(*running, return_exceptions=True)


ON_LOOP = LoopDriver()


class _IteratingDriver(LoopDriver):
    """Holds the items of a run, which is a task of its own, until `aiterate` yields them."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.backlog = Backlog(self)
        self.arrived = asyncio.Event()
        self.taken = asyncio.Event()
        self._catching_up = False
        self._asked_at: float | None = None

    def emit(self, item: object) -> None:
        items = self.backlog.items
        items.append(item)
        if self.arrived.is_set() and len(items) < LIMIT:
            return  # the reader has yet to wake, and will take this too
        if (loop := running_loop()) is self.loop:
            self.arrived.set()
            return
        with suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(self.arrived.set)
        # The reader needs its loop to come back, and a loop that stands still may be waiting for this thread.
        while not loop and (room := self.backlog.room()) and self._loop_is_turning():
            block_until(room, _STANDSTILL)

    async def catch_up(self) -> None:
        if self.backlog.closed:  # a node has swallowed the cancellation
            raise asyncio.CancelledError
        if self.backlog.items or self.backlog.left_at is not None:
            self.taken.clear()
            self._catching_up = True
            await self.taken.wait()

    def let_run_go_on(self) -> None:
        self._catching_up = False
        self.taken.set()

    def keep_for_reader(self, hold: Hold) -> None:
        self.backlog.keep(hold)

    def is_suspended(self) -> bool:
        return self._catching_up or self.loop.is_closed()

    def is_at_work(self) -> bool:
        return not self._catching_up and self._loop_is_turning()

    def _loop_is_turning(self) -> bool:
        """False if it has stopped, or has left a call from here unanswered for a while."""
        if not self.loop.is_running():
            return False
        if self._asked_at is None:
            self._asked_at = time.monotonic()
            with suppress(RuntimeError):  # it has closed just now
                self.loop.call_soon_threadsafe(setattr, self, "_asked_at", None)
        asked_at = self._asked_at
        return asked_at is None or time.monotonic() - asked_at < _STANDSTILL


async def aiterate(main: Callable[[Driver], Steps[object]]) -> AsyncGenerator[Any, None]:
    """Run `main` as a task, yielding what it emits. Closing the generator cancels it."""
    driver = _IteratingDriver()
    backlog, context = driver.backlog, copy_context()
    context.run(current_backlog.set, backlog)
    steps = catching_exits(lambda: paced(main(driver), until_set))
    task = asyncio.create_task(steps, context=context)
    task.add_done_callback(lambda _: driver.arrived.set())
    reason: object = None
    try:
        while not task.done() or backlog.items:
            if not backlog.items:
                await driver.arrived.wait()
                driver.arrived.clear()
            while backlog.items:
                yield backlog.take()
                backlog.left_at = None
                if backlog.has_let_go:
                    await driver.call(backlog.take_back)
            driver.let_run_go_on()
    except asyncio.CancelledError as cancelled:
        reason = cancelled.args[0] if cancelled.args else None
        raise
    finally:
        backlog.close()
        if driver.loop.is_closed():
            steps.close()
        else:
            task.cancel(reason)
            await asyncio.gather(task, return_exceptions=True)
    unwrap(task.result())
