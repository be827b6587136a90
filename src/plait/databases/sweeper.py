"""The thread that deletes what has outlived its time, for checkpointers and stores alike."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from plait.errors import StorageError

if TYPE_CHECKING:
    from concurrent.futures import Future


class Sweeper:
    """Calls `sweep` every so many `seconds`, until `stop` is called or `ended` is cancelled."""

    def __init__(
        self, sweep: Callable[[], object], seconds: float, *, logger: str, first_after: float | None = None
    ) -> None:
        from concurrent.futures import Future

        self.stopping = threading.Event()
        self.ended: Future[None] = Future()
        self.ended.add_done_callback(lambda _: self.stopping.set())
        self._sweep, self._logger = sweep, logger
        self._seconds = min(seconds, threading.TIMEOUT_MAX)
        self._thread = threading.Thread(
            target=self._run, args=(first_after or self._seconds,), name="plait-sweeper", daemon=True
        )
        self._thread.start()

    def _run(self, pause: float) -> None:
        import logging

        while not self.stopping.wait(pause):
            try:
                self._sweep()
            except StorageError as error:  # the database may be back next time
                logging.getLogger(self._logger).warning("Expired items were not deleted. %s", error)
            pause = self._seconds
        if self.ended.set_running_or_notify_cancel():
            self.ended.set_result(None)

    def stop(self, timeout: float | None) -> bool:
        self.stopping.set()
        self._thread.join(timeout)
        return not self._thread.is_alive()
