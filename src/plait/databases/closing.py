"""`with` and `async with`, for checkpointers and stores alike."""

from __future__ import annotations

from typing import Self

from plait.drivers import current_driver
from plait.drivers.threads import BoundedThreads

_CLOSING = BoundedThreads(8)  # there may be a checkpointer for each of a thousand requests


class Closable:
    def close(self) -> None:
        """Close any connections that this object opened itself."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await current_driver().call_on(_CLOSING, self.close)
