"""The driver interface, and what both drivers share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Generator, Sequence
from contextvars import ContextVar, copy_context
from types import coroutine
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeAlias, TypeVar, TypeVarTuple

from plait.drivers.signals import Signal

if TYPE_CHECKING:
    import asyncio
    import concurrent.futures

    from plait.drivers.backlog import Hold
    from plait.drivers.threads import BoundedThreads

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
Args = TypeVarTuple("Args")
F = TypeVar("F", bound=Callable[..., Awaitable[object]])

Steps: TypeAlias = Coroutine[object, None, T]
"""A coroutine that awaits only a driver, and so can run in either mode."""
Job: TypeAlias = Callable[[], Steps[T]]
Started: TypeAlias = "concurrent.futures.Future[T] | asyncio.Future[T]"

active_driver: ContextVar[Driver | None] = ContextVar("plait_driver", default=None)
"""None means code on an event loop, since blocking code is only ever entered through a driver."""


class Invocable(Protocol[T_co]):
    """A model, a tool or any other of langchain-core's runnables."""

    def invoke(self, *args: Any, **kwargs: Any) -> T_co: ...

    def ainvoke(self, *args: Any, **kwargs: Any) -> Awaitable[T_co]: ...


class Driver(ABC):
    """Everything that differs between `invoke` and `ainvoke`."""

    is_async: ClassVar[bool]

    @abstractmethod
    async def call(self, function: Callable[[*Args], T], /, *args: *Args) -> T:
        """Call a function that may block."""

    @abstractmethod
    async def call_on(self, threads: BoundedThreads, function: Callable[[], T]) -> T:
        """`call`, for a function that waits for no other call, so that it can queue for one of `threads`."""

    @abstractmethod
    async def wait_for(self, signal: Signal, timeout: float | None = None) -> None:
        """Return once `signal` is set, or `timeout` seconds have passed."""

    @abstractmethod
    async def wait(self, awaitable: Awaitable[T]) -> T:
        """Await something that needs a real event loop."""

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def gather(
        self, jobs: Sequence[Job[T]], limit: int | None = None, time_left: Callable[[], float] | None = None
    ) -> list[T]:
        """Run jobs side by side, at most `limit` at a time, and return their results in order.

        After a failure, coroutines are cancelled, blocking calls are waited for, and the first
        error is raised. `time_left` gives the seconds until it must be asked again, and raises
        when time is up: then coroutines are cancelled and blocking calls are left behind.
        """

    @abstractmethod
    def starter(self, limit: int | None) -> Callable[[Job[T]], Started[T]]:
        """A function that starts a job and returns a future. At most `limit` of its jobs run at once."""

    async def invoke(self, runnable: Invocable[T], /, *args: object, **kwargs: object) -> T:
        """Call `runnable.invoke` or `runnable.ainvoke`, whichever fits."""
        if self.is_async:
            return await runnable.ainvoke(*args, **kwargs)
        return runnable.invoke(*args, **kwargs)

    def emit(self, item: object) -> None:
        """Hand `item` to whoever iterates over this run. Safe from any thread."""
        raise NotImplementedError

    async def catch_up(self) -> None:  # noqa: B027
        """Wait until that reader has taken everything emitted so far."""

    def keep_for_reader(self, hold: Hold) -> None:  # noqa: B027
        """Have `hold` let go of whenever that reader stays away."""


class Raised:
    """An exception on its way to another thread or task, in the place of a result."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


def unwrap(outcome: T | Raised) -> T:
    if isinstance(outcome, Raised):
        raise outcome.error
    return outcome


@coroutine
def in_own_context(awaitable: Awaitable[T]) -> Generator[object, object, T]:
    """Await without letting context variables leak out, as a task would, but without a trip to the loop."""
    run, steps = copy_context().run, awaitable.__await__()
    try:
        signal = run(steps.send, None)
        while True:
            try:
                reply = yield signal
            except BaseException as error:
                signal = run(steps.throw, error)
            else:
                signal = run(steps.send, reply)
    except StopIteration as stop:
        result: T = stop.value
        return result


def both_modes(function: F) -> F:
    """Promise that a coroutine awaits only its handler or `current_driver()`, and never blocks.

    It then runs under `invoke` without an event loop, and under `ainvoke` without a thread.
    """
    function.both_modes = True  # type: ignore[attr-defined]
    return function


def runs_in_both_modes(function: object) -> bool:
    return getattr(function, "both_modes", False) is True
