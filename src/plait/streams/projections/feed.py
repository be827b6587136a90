"""Pulling a run's events for its readers.

Readers may be many, on several threads or tasks, and whichever runs out of items pulls for all. One that
had to wait its turn pulls nothing, because the event that it was waiting for may just have come.
"""

from __future__ import annotations

import threading
from collections.abc import AsyncGenerator, Generator
from contextlib import suppress
from typing import TYPE_CHECKING

from plait.drivers import finish
from plait.streams.projections.router import Router
from plait.streams.protocol import ProtocolEvent

if TYPE_CHECKING:
    import asyncio


class Feed:
    """Give it its `router` and its `events` before the first pull."""

    is_async = False
    router: Router
    events: Generator[ProtocolEvent, None, None]

    def __init__(self) -> None:
        self._turn, self._pulls = threading.RLock(), 0

    def pull(self) -> bool:
        pulls = self._pulls
        with self._turn:
            if self.router.is_closed:
                return pulls != self._pulls
            if pulls == self._pulls:
                try:
                    finish(_pass_on(self.router, next(self.events, None)))
                except BaseException as error:
                    self._stop(error)
                    if not isinstance(error, Exception):
                        raise
                finally:
                    self._pulls += 1
            return True

    async def apull(self) -> bool:
        raise TypeError("This run was started with stream_events, so it cannot be awaited.")

    def abort(self) -> None:
        with self._turn:
            self._stop(None)

    def _stop(self, error: BaseException | None) -> None:
        try:
            self.events.close()
        finally:
            finish(self.router.close(error, None if error else "interrupted"))


class AsyncFeed:
    is_async = True
    router: Router
    events: AsyncGenerator[ProtocolEvent, None]

    def __init__(self) -> None:
        import asyncio

        self._turn, self._pulls = asyncio.Lock(), 0
        self._current_task = asyncio.current_task
        self._puller: asyncio.Task[object] | None = None
        self._is_aborting = False

    def pull(self) -> bool:
        raise TypeError("This run was started with astream_events, so read it with `async for` and `await`.")

    async def apull(self) -> bool:
        pulls = self._pulls
        async with self._turn:
            if self.router.is_closed:
                return pulls != self._pulls
            if pulls == self._pulls:
                puller = self._puller = self._current_task()
                try:
                    await _pass_on(self.router, await anext(self.events, None))
                except BaseException as error:
                    self._puller = None
                    # The cancel that `abort` sends is for the run, and must not end the reader's own task.
                    was_aborted = self._is_aborting and puller is not None and not puller.uncancel()
                    await self._stop(None if was_aborted else error)
                    if not was_aborted and not isinstance(error, Exception):
                        raise
                finally:
                    self._puller = None
                    self._pulls += 1
            return True

    async def abort(self) -> None:
        if self._puller and not self._is_aborting:
            self._is_aborting = True
            self._puller.cancel()
        async with self._turn:
            await self._stop(None)

    async def _stop(self, error: BaseException | None) -> None:
        try:
            await self.events.aclose()
        finally:
            await self.router.close(error, None if error else "interrupted")


async def _pass_on(router: Router, event: ProtocolEvent | None) -> None:
    if event is not None:
        await router.route(event)
    else:
        with suppress(Exception):  # a transformer's; the channels have it, and raise it to their readers
            await router.close(None)
