"""Who is waiting for the code on this thread.

A thread cannot be cancelled. But blocking code often waits in its turn for a coroutine, such as an
async tool under a sync wrapper, and that can be. So whoever hands work to threads leaves a `Waiter`
in their context. A coroutine that those threads send to an event loop is registered with every
waiter above it, and is cancelled as soon as one of them gives up.

This module does not import asyncio, which a blocking run may never need.
"""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


class _Cancellable(Protocol):
    def cancel(self) -> bool: ...


class Waiter:
    def __init__(self, *, outer: Waiter | None = None, loop: AbstractEventLoop | None = None) -> None:
        self.outer = outer  # who is waiting for this waiter's own thread
        self.loop = loop  # the event loop that is waiting, if it is one and still is
        self.futures: set[_Cancellable] = set()  # of the coroutines that are running on its behalf
        self.cancelled = False

    def cancel(self) -> None:
        """Cancel the coroutines that are running, and any that are sent later."""
        self.cancelled = True
        for future in list(self.futures):
            future.cancel()


current_waiter: ContextVar[Waiter | None] = ContextVar("plait_waiter", default=None)

blocked_loops: ContextVar[tuple[AbstractEventLoop, ...]] = ContextVar("plait_blocked_loops", default=())
"""Event loops whose own thread is waiting for this code, so work sent to them would never run."""


def all_waiters() -> list[Waiter]:
    """The nearest first."""
    waiters = []
    waiter = current_waiter.get()
    while waiter:
        waiters.append(waiter)
        waiter = waiter.outer
    return waiters
