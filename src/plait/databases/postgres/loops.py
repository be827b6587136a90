"""Borrowing, on a thread, something that belongs to an event loop.

Only the borrowing and the giving back happen on the loop. Statements run on the thread, so a
transaction that has begun never waits for a loop that is busy, or that is waiting for it.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractAsyncContextManager, suppress
from typing import Generic, TypeVar

from plait.drivers.waiters import all_waiters, blocked_loops

T = TypeVar("T")

PATIENCE = 1.0
"""Seconds for which a pool is waited for, before another way is looked for."""


def callers_loop() -> asyncio.AbstractEventLoop | None:
    """The loop that runs on this thread, or that this thread works for."""
    waiting = (waiter.loop for waiter in all_waiters() if waiter.loop)
    return asyncio._get_running_loop() or next(waiting, None)


def can_serve(loop: asyncio.AbstractEventLoop) -> bool:
    """False if the loop has stopped, or is known to be waiting for this thread."""
    return loop.is_running() and loop is not asyncio._get_running_loop() and loop not in blocked_loops.get()


def run_apart(steps: Coroutine[object, None, T]) -> T:
    """Run a coroutine on a loop of its own, whatever the state of the others."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, steps).result()


class Loan(Generic[T]):
    """An async context manager, entered on `loop`. Call `close`, whether or not it has been granted."""

    def __init__(self, loop: asyncio.AbstractEventLoop, manager: AbstractAsyncContextManager[T]) -> None:
        self._loop, self._manager = loop, manager
        self._granted = self._ended = False  # both are used on the loop only
        self._request = asyncio.run_coroutine_threadsafe(self._enter(), loop)

    async def _enter(self) -> T:
        lent = await self._manager.__aenter__()
        self._granted = True
        if self._ended:
            await self._manager.__aexit__(None, None, None)
        return lent

    def wait(self, seconds: float, or_until: Callable[[], bool] = lambda: False) -> T | None:
        """What was lent, or None if it does not come. `or_until` is asked once a second."""
        deadline = time.monotonic() + seconds
        while not wait([self._request], PATIENCE).done:
            if or_until() or time.monotonic() > deadline or not self._loop.is_running():
                return None
        return None if self._request.cancelled() else self._request.result()

    def close(self) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._exit)

    def _exit(self) -> None:
        self._ended = True
        if self._granted:
            task = self._loop.create_task(self._manager.__aexit__(None, None, None))
            _returning.add(task)
            task.add_done_callback(_returning.discard)


_returning: set[asyncio.Task[bool | None]] = set()  # a loop holds its tasks only weakly
