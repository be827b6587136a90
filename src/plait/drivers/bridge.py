"""From blocking code to an event loop: a thread waits while a coroutine runs elsewhere.

The choice of loop matters. Clients and locks belong to the loop on which they were first used, so
if this thread works for an event loop, the coroutine goes back to that loop. Otherwise it goes to
a background loop that lives as long as the process. It never goes to a loop whose own thread is
blocked on this call, as under `invoke` in a notebook, for that would be a deadlock.
"""

from __future__ import annotations

import asyncio
import math
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import CancelledError as FutureCancelled
from contextlib import suppress
from functools import cache
from typing import TypeVar

from plait.drivers.backlog import paced
from plait.drivers.base import Raised, active_driver, unwrap
from plait.drivers.signals import Signal
from plait.drivers.waiters import all_waiters, blocked_loops

T = TypeVar("T")

_starting = threading.Lock()


@cache
def _background_loop(depth: int) -> asyncio.AbstractEventLoop:
    """One loop serves everything; a further one starts only for code that is blocking the first."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="plait-loop", daemon=True).start()
    return loop


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_background_loop.cache_clear)


def _free_loop(preferred: asyncio.AbstractEventLoop | None) -> asyncio.AbstractEventLoop:
    blocked = (*blocked_loops.get(), asyncio._get_running_loop())
    if preferred is not None and preferred not in blocked:
        return preferred
    with _starting:
        depth = 0
        while _background_loop(depth) in blocked:
            depth += 1
        return _background_loop(depth)


async def catching_exits(job: Callable[[], Awaitable[T]]) -> T | Raised:
    """Raised in a task, these two would stop the whole loop. They belong to whoever waits for the task."""
    try:
        return await job()
    except (SystemExit, KeyboardInterrupt) as error:
        return Raised(error)


async def until_set(signal: Signal, timeout: float | None = None) -> None:
    loop, is_set = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(is_set.set)

    if not signal.is_set:
        signal.when_set(wake)
        with suppress(TimeoutError):
            async with asyncio.timeout(None if timeout == math.inf else timeout):
                await is_set.wait()


def run_on_a_loop(awaitable: Awaitable[T]) -> T:
    """Block until `awaitable` is done. Raises `CancelledError` if a waiter above this thread gives up."""

    def start() -> Awaitable[T]:
        active_driver.set(None)  # the task has a copy of this thread's context, but is not blocking code
        return paced(awaitable, until_set)

    waiters = all_waiters()
    if any(waiter.cancelled for waiter in waiters):
        if isinstance(awaitable, Coroutine):
            awaitable.close()  # or Python warns that it was never awaited
        raise asyncio.CancelledError
    loop = _free_loop(waiters[-1].loop if waiters else None)
    future = asyncio.run_coroutine_threadsafe(catching_exits(start), loop)
    try:
        for waiter in waiters:
            waiter.futures.add(future)
            if waiter.cancelled:  # since the check above
                future.cancel()
        outcome = future.result()
    except FutureCancelled:
        raise asyncio.CancelledError from None
    finally:
        future.cancel()
        for waiter in waiters:
            waiter.futures.discard(future)
    return unwrap(outcome)
