"""Where connections come from. This is the interface, and the pool that Plait opens for a URL."""

from __future__ import annotations

import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from psycopg_pool import ConnectionPool, PoolClosed

from plait.databases.forks import watch_forks
from plait.databases.postgres.sessions import OwnSession, Session, open_session, with_network_limits

POOL_SIZE = 10
POOL_SECONDS = 30.0
_PREPARE_AFTER = 5  # uses of a statement, as psycopg does by default


class Source(ABC):
    address: str
    """Enough of it to name the database in an error."""
    size = 1
    """How many of its connections may have dropped at once."""

    @abstractmethod
    def borrow(self) -> AbstractContextManager[Session]:
        """A connection for one statement or one transaction."""

    @abstractmethod
    def connect(self) -> OwnSession:
        """A new connection to the same database as the same user, for the caller to close."""

    @abstractmethod
    def close(self) -> None:
        """Close what Plait opened."""


def unless_set(setting: str, seconds: float, *, local: bool) -> str:
    """An expression that sets a time limit, unless the user or the server has set one."""
    limit = f"set_config('{setting}', '{round(seconds * 1000)}', {local})"
    return f"case current_setting('{setting}') when '0' then {limit} end"


class _Pool(ConnectionPool[OwnSession]):
    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        # At exit its threads can no longer run, and Python 3.13 would wait five seconds for each.
        # The function is a default because this module's globals may be gone by then.
        if not is_exiting():
            super().__del__()


class OwnPool(Source):
    size = POOL_SIZE

    def __init__(self, address: str, wait_seconds: float) -> None:
        self.address, self._wait_seconds = address, wait_seconds
        self._pool: ConnectionPool[OwnSession] | None = None
        self._closed = False
        self._mutex = threading.Lock()
        self._inherited: list[object] = []
        watch_forks(self)

    def after_fork(self) -> None:
        self._inherited.append(self._pool)  # kept, or it would wait for threads that the child does not have
        self._pool, self._mutex = None, threading.Lock()

    def connect(self) -> OwnSession:
        return open_session(self.address)

    def borrow(self) -> AbstractContextManager[Session]:
        with self._mutex:
            if self._closed:
                raise PoolClosed("it has been closed")
            pool = self._pool = self._pool or self._open()
        return pool.connection()

    def _open(self) -> ConnectionPool[OwnSession]:
        self.connect().close()  # a pool would hide the reason for a refusal behind its timeout
        return _Pool(
            self.address,
            connection_class=OwnSession,
            kwargs=with_network_limits(self.address, autocommit=True, prepare_threshold=None),
            configure=partial(_set_up, wait_seconds=self._wait_seconds),
            min_size=1,
            max_size=POOL_SIZE,
            timeout=POOL_SECONDS,
            # Its pauses between attempts double, so after a long outage it would come back late.
            reconnect_timeout=10,
            open=True,
        )

    def close(self) -> None:
        with self._mutex:
            self._closed = True
        if self._pool:
            self._pool.close()


def _set_up(session: Session, wait_seconds: float) -> None:
    if session.is_direct():
        session.execute(f"select {unless_set('lock_timeout', wait_seconds, local=False)}".encode())
        session.prepare_threshold = _PREPARE_AFTER
        session.is_set_up = True
