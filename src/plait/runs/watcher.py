"""Waiting for runs. One query asks after all that this process waits for, however many they are."""

from __future__ import annotations

import logging
import threading
import time
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Final, NamedTuple

from plait.databases import Database
from plait.drivers.threads import submit
from plait.errors import StorageError
from plait.runs import run_table

_SHORTEST_NAP: Final = 0.005
_LONGEST_NAP: Final = 0.1
_NAP_AFTER_FAILURE: Final = 1.0


class News(NamedTuple):
    events: int
    over: bool


class Watcher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[Future[News], tuple[str, int]] = {}
        self._mutex = threading.Lock()
        self._polling = False
        self._quiet_since = 0.0

    def news(self, run: str, after: int) -> Future[News]:
        """Done when the run has more than `after` events, is over, or does not exist."""
        future: Future[News] = Future()
        with self._mutex:
            self._waiting[future] = run, after
            self._quiet_since = time.monotonic()
            if not self._polling:
                self._polling = True
                submit(self._poll)
        return future

    def _poll(self) -> None:
        while True:
            with self._mutex:
                waiting = {future: wish for future, wish in self._waiting.items() if not future.done()}
                self._waiting, self._polling = waiting.copy(), bool(waiting)
            if not waiting:
                return
            started = time.monotonic()
            try:
                found = run_table.progress(self._database, list({run for run, _ in waiting.values()}))
            except StorageError as error:
                logging.getLogger("plait").warning("Still waiting for the database. %s", error)
                time.sleep(_NAP_AFTER_FAILURE)
                continue
            for future, (run, after) in waiting.items():
                news = News(*found.get(run, (0, True)))
                if news.over or news.events > after:
                    with suppress(InvalidStateError):  # cancelled meanwhile
                        future.set_result(news)
            # Never more than a tenth of the wait so far, nor a busy loop when there are many runs.
            now = time.monotonic()
            time.sleep(
                min(max(_SHORTEST_NAP, (now - self._quiet_since) / 10, 4 * (now - started)), _LONGEST_NAP)
            )
