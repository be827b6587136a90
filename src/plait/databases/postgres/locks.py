"""One connection that holds many locks, and the thread that keeps them held.

Once a second that thread renews the leases, and takes again whatever a dropped connection has let go.
A lock can still be lost, to an outage or a frozen process. It only makes writers queue: what keeps an
update from being lost is the check that each write makes.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import TypeVar
from weakref import WeakSet, WeakValueDictionary

import psycopg

from plait.databases.forks import watch_forks
from plait.databases.postgres import claims
from plait.databases.postgres.claims import AdvisoryLocks, Claim, Leases
from plait.databases.postgres.sessions import OwnSession
from plait.databases.postgres.sources import Source

T = TypeVar("T")

RENEW_SECONDS = 1.0
IDLE_SECONDS = 30.0


class _Link:
    """An open connection, and the way to hold locks on it."""

    def __init__(self, session: OwnSession, holder: bytes) -> None:
        self.session = session
        self.locks = AdvisoryLocks(session) if session.is_direct() else Leases(session, holder)


class LockKeeper:
    def __init__(self) -> None:
        self._users: WeakSet[Source] = WeakSet()
        self.after_fork()
        watch_forks(self)

    def after_fork(self) -> None:
        self._mutex = threading.Lock()
        self._holder = os.urandom(16)
        self._link: _Link | None = None
        self._held: dict[Claim, Source] = {}  # with a way to connect again
        self._stop: threading.Event | None = None  # of the thread, while there is one
        self._used = self._renewed = time.monotonic()

    def try_lock(self, claim: Claim, source: Source) -> bool:
        with self._mutex:
            self._renew_if_due()  # the thread may be far back in the queue for the mutex
            if claim in self._held or not self._ask(source, lambda link: link.locks.take(claim)):
                return False
            self._held[claim] = source
            return True

    def is_free(self, claim: Claim, source: Source) -> bool:
        with self._mutex:
            if claim in self._held:
                return False
            return bool(self._ask(source, lambda link: claims.is_free(link.session, claim)))

    def unlock(self, claim: Claim) -> None:
        with self._mutex:
            self._release(claim)

    def leave(self, source: Source) -> None:
        """Release the locks of `source`, and close the connection unless others use it."""
        with self._mutex:
            for claim in [claim for claim, holder in self._held.items() if holder is source]:
                self._release(claim)
            self._users.discard(source)
            if not self._users:
                self._shut_down()

    def _release(self, claim: Claim) -> None:
        # If this fails, the lock has ended with its connection, or its lease will run out.
        if source := self._held.pop(claim, None):
            with suppress(psycopg.Error):
                self._ask(source, lambda link: link.locks.release(claim))

    def _ask(self, source: Source, question: Callable[[_Link], T]) -> T | None:
        """None if another session has locked the table that holds the leases."""
        self._users.add(source)
        self._used = time.monotonic()
        with suppress(psycopg.errors.LockNotAvailable):
            if self._link:
                try:
                    return question(self._link)
                except psycopg.Error:
                    if not self._link.session.closed:
                        raise
                self._link = None
            self._link = _Link(source.connect(), self._holder)
            if self._stop is None:
                self._stop = threading.Event()
                threading.Thread(
                    target=self._keep, args=(self._stop,), name="plait-locks", daemon=True
                ).start()
            return question(self._link)
        return None

    def _keep(self, stop: threading.Event) -> None:
        while not stop.wait(RENEW_SECONDS / 2):
            with self._mutex:
                self._renew_if_due()
                unwanted = not self._users or time.monotonic() > self._used + IDLE_SECONDS
                if unwanted and not self._held:
                    self._shut_down()

    def _renew_if_due(self) -> None:
        if time.monotonic() < self._renewed + RENEW_SECONDS:
            return
        if self._held:
            # The next round tries again. Not only psycopg can fail: connecting may call the user's code.
            with suppress(Exception):
                self._ask(next(reversed(self._held.values())), self._renew)
        self._renewed = time.monotonic()

    def _renew(self, link: _Link) -> None:
        for claim in self._held.keys() - link.locks.renew(self._held):
            link.locks.take(claim)

    def _shut_down(self) -> None:
        if self._link:
            self._link.session.close()
        if self._stop:
            self._stop.set()
        self._link = self._stop = None


_keepers: WeakValueDictionary[Hashable, LockKeeper] = WeakValueDictionary()


def shared_keeper(database: Hashable) -> LockKeeper:
    """One for the whole process, since there may be a checkpointer for each request."""
    return _keepers.get(database) or _keepers.setdefault(database, LockKeeper())
