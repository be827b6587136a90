"""Something to wait for in either mode, without taking a thread to do it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from contextlib import suppress


class Signal:
    """Set once, from any thread. Await it with `Driver.wait_for`."""

    def __init__(self) -> None:
        self.is_set = False
        self._callbacks: deque[Callable[[], object]] = deque()

    def set(self) -> None:
        self.is_set = True
        with suppress(IndexError):  # each is taken by exactly one of the threads that may be here
            while True:
                self._callbacks.popleft()()

    def when_set(self, callback: Callable[[], object]) -> None:
        self._callbacks.append(callback)
        if self.is_set:
            self.set()
