"""How code that is written once waits, in a blocking run and on an event loop.

The engine and the built-in middleware are coroutines that await only a `Driver`. Under `ainvoke`
they run on the caller's loop. Under `invoke` the driver blocks instead of suspending, so a single
`send` takes the coroutine to its end and no loop is needed.

User code may be of the other kind than the run. `loop.LoopDriver.call` takes a blocking function
from a loop to a thread, and `bridge` takes a coroutine from a thread to a loop. The two nest to any
depth, and `waiters` carries cancellation down through them.
"""

from collections.abc import Awaitable
from contextlib import suppress
from functools import cache
from typing import TypeVar

from plait.drivers.base import Driver, Job, active_driver, both_modes, in_own_context, runs_in_both_modes
from plait.drivers.blocking import BLOCKING, block_on, finish, iterate, run_blocking

__all__ = [
    "BLOCKING",
    "Driver",
    "Job",
    "block_on",
    "both_modes",
    "current_driver",
    "finish",
    "in_own_context",
    "iterate",
    "loop_driver",
    "on_loop",
    "run_blocking",
    "runs_in_both_modes",
]

T = TypeVar("T")


def current_driver() -> Driver:
    """The driver that a `both_modes` coroutine should await."""
    return active_driver.get() or loop_driver()


async def on_loop(steps: Awaitable[T]) -> T:
    """Await a `both_modes` coroutine as part of async code, whichever mode encloses that code."""
    token = active_driver.set(loop_driver())
    try:
        return await steps
    finally:
        with suppress(ValueError):  # the collector closes a dropped coroutine outside its context
            active_driver.reset(token)


@cache
def loop_driver() -> Driver:
    """The driver for code on an event loop. Imported late, because asyncio is slow to load."""
    from plait.drivers.loop import ON_LOOP

    return ON_LOOP
