"""A queue from a transformer to one reader."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from itertools import count
from typing import Final, Generic, Protocol, TypeVar

from plait.errors import PlaitWarning

T = TypeVar("T")

KEPT_ITEMS: Final = 1000
KEPT_STATES: Final = 100  # for channels whose items each hold a whole state

_arrivals = count()


class Source(Protocol):
    """Makes the run take one more event through its transformers. Each method returns False once it is over."""

    is_async: bool

    def pull(self) -> bool: ...

    async def apull(self) -> bool: ...


class StreamChannel(Generic[T]):
    """What a transformer pushes and a caller iterates over, with `for` or `async for` as the run was started.

    A channel has one reader; `tee` makes more. Until the reader comes, it keeps the last `maxlen` items (1,000
    by default). With a `name`, each item also appears among the run's raw events, as "custom:" and that name.
    """

    def __init__(self, name: str | None = None, *, maxlen: int | None = None) -> None:
        if maxlen is not None and maxlen < 1:
            raise ValueError(f"maxlen must be a positive int or None, not {maxlen}.")
        self.name, self._maxlen = name, maxlen or KEPT_ITEMS
        self._items: deque[tuple[int, T]] = deque()  # each with the order of its arrival among all channels
        self._copies: list[StreamChannel[T]] = []
        self._source: Source | None = None
        self._forward: Callable[[T], None] | None = None
        self._subscribed = self._closed = False
        self._missed = 0
        self._error: BaseException | None = None

    def connect(self, source: Source | None, forward: Callable[[T], None] | None = None) -> None:
        """Say where more items come from. The run does this for the channels that a transformer's `init` returns."""
        self._source, self._forward = source, forward

    def push(self, item: T) -> None:
        """Add an item. It never waits."""
        if self._closed:
            raise RuntimeError("Cannot push to a closed StreamChannel.")
        if self._copies:
            for copy in self._copies:
                copy.push(item)
        else:
            self._items.append((next(_arrivals), item))
            if not self._subscribed and len(self._items) > self._maxlen:
                self._items.popleft()
                self._missed += 1
        if self._forward:
            self._forward(item)

    def close(self) -> None:
        """End the iteration after the items so far."""
        self._end(None)

    def fail(self, err: BaseException) -> None:
        """Raise `err` to the reader after the items so far."""
        self._end(err)

    def _end(self, error: BaseException | None) -> None:
        if not self._closed:
            self._closed, self._error = True, error
            for copy in self._copies:
                copy._end(error)

    def __iter__(self) -> Iterator[T]:
        self._subscribe(is_async=False)
        return self._read()

    def __aiter__(self) -> AsyncIterator[T]:
        self._subscribe(is_async=True)
        return self._aread()

    def _read(self) -> Iterator[T]:
        while True:
            if self._items:
                yield self._items.popleft()[1]
            elif self._closed or not self._source or not (self._source.pull() or self._items):
                return self._raise_failure()

    async def _aread(self) -> AsyncIterator[T]:
        while True:
            if self._items:
                yield self._items.popleft()[1]
            elif self._closed or not self._source or not (await self._source.apull() or self._items):
                break
        self._raise_failure()

    def _raise_failure(self) -> None:
        if self._error is not None:
            raise self._error

    def _subscribe(self, *, is_async: bool) -> None:
        if self._source is None:
            raise TypeError(
                "This channel has not been bound to a run. Return it from a transformer's `init`."
            )
        if self._source.is_async != is_async:
            mode, loop = ("async", "async for") if self._source.is_async else ("sync", "for")
            raise TypeError(f"This channel is bound to {mode} mode, as its run is. Read it with `{loop}`.")
        if self._subscribed:
            raise RuntimeError(
                "This channel already has a subscriber. For several readers, use tee() or atee()."
            )
        self._subscribed = True
        if self._missed:
            message = (
                f"This stream was first read so late that its first {self._missed} items are gone. "
                "Call iter() or aiter() on it before reading anything else from the run."
            )
            warnings.warn(message, PlaitWarning, stacklevel=3)
            self._missed = 0

    def tee(self, n: int = 2) -> tuple[Iterator[T], ...]:
        """`n` iterators that each get every item."""
        self._subscribe(is_async=False)
        return tuple(iter(self._copy()) for _ in range(n))

    def atee(self, n: int = 2) -> tuple[AsyncIterator[T], ...]:
        """`tee`, for an async run."""
        self._subscribe(is_async=True)
        return tuple(aiter(self._copy()) for _ in range(n))

    def _copy(self) -> StreamChannel[T]:
        copy: StreamChannel[T] = StreamChannel()
        copy._items, copy._source = self._items.copy(), self._source
        copy._closed, copy._error = self._closed, self._error
        self._copies.append(copy)
        return copy


class Interleaving:
    """Reads several channels as one, in the order in which their items arrived. A context manager."""

    def __init__(self, channels: Mapping[str, StreamChannel[object]], *, is_async: bool) -> None:
        self._channels: dict[str, StreamChannel[object]] = {}
        try:
            for name, channel in channels.items():
                channel._subscribe(is_async=is_async)
                self._channels[name] = channel
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> Interleaving:
        return self

    def __exit__(self, *_: object) -> None:
        for channel in self._channels.values():
            channel._subscribed = False

    def ready(self) -> Iterator[tuple[str, object]]:
        """What has arrived. After that, the failure of any of the channels is raised."""
        while firsts := [(each._items[0][0], name) for name, each in self._channels.items() if each._items]:
            name = min(firsts)[1]
            yield name, self._channels[name]._items.popleft()[1]
        for channel in self._channels.values():
            channel._raise_failure()

    @property
    def is_over(self) -> bool:
        return all(channel._closed and not channel._items for channel in self._channels.values())
