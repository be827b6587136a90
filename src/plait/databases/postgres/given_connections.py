"""The user's own connection, blocking or async. Plait has it to itself for one transaction at a time.

If it breaks, or the process forks, Plait goes on with a new one that has the same path and role.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager

import psycopg
from psycopg.pq import TransactionStatus

from plait.databases.forks import watch_forks
from plait.databases.postgres.loops import Loan, callers_loop, can_serve
from plait.databases.postgres.sessions import (
    AnyConnection,
    OwnSession,
    Session,
    address_of,
    open_session,
    view_of,
)
from plait.databases.postgres.sources import POOL_SECONDS, Source
from plait.databases.sharing import state_of
from plait.errors import StorageError

_PATH_AND_ROLE = "select current_setting('search_path'), current_setting('role')"


class GivenConnection(Source):
    def __init__(self, connection: AnyConnection) -> None:
        self.address = address_of(connection)
        self._connection = connection
        self._state = state_of(connection)
        self._loop = callers_loop()
        self._seen: set[tuple[str, ...]] = set()  # the paths and roles that it has had: two at most
        self._inherited = False
        self._successor: OwnSession | None = None
        self._successor_mutex = threading.Lock()
        watch_forks(self)

    def after_fork(self) -> None:
        self._inherited, self._successor, self._successor_mutex = True, None, threading.Lock()

    def connect(self) -> OwnSession:
        return open_session(self.address)

    @contextmanager
    def borrow(self) -> Iterator[Session]:
        if self._inherited or self._connection.broken:
            with self._successor_mutex:
                if self._successor is None or self._successor.closed:
                    self._successor = self._replace()
                yield self._successor
            return
        if self._connection.closed:
            raise StorageError("The PostgreSQL connection that Plait was given has been closed.")
        with self._alone(), view_of(self._connection) as session:
            if len(self._seen) < 2:
                self._seen.update(session.execute(_PATH_AND_ROLE))
            yield session

    def _replace(self) -> OwnSession:
        # An owner who switches between tenants might be on any of them now.
        if len(self._seen) != 1:
            what = "belongs to the parent process" if self._inherited else "has dropped"
            raise StorageError(
                f"The PostgreSQL connection that Plait was given {what}, and its search_path and role are "
                "not known. Connect again, or give Plait a URL or a pool."
            )
        session = self.connect()
        (wanted,) = self._seen
        if session.execute(_PATH_AND_ROLE).fetchone() != wanted:
            session.execute(
                "select set_config('search_path', %s, false), set_config('role', %s, false)", wanted
            )
        return session

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Keep the owner's statements, and those of Plait's other threads, out of this transaction."""
        connection = self._connection
        if isinstance(connection, psycopg.Connection):
            with connection.lock:
                yield
            return
        with ExitStack() as stack:
            # While the loop stands still, none of the owner's coroutines can start a statement.
            if (loop := callers_loop() or self._loop) and can_serve(loop):
                loan = stack.enter_context(closing(Loan(loop, _holding(connection.lock))))
                if not loan.wait(POOL_SECONDS):
                    raise _busy()
            stack.enter_context(self._state.mutex)
            if connection.info.transaction_status == TransactionStatus.ACTIVE:
                raise _busy()
            yield

    def close(self) -> None:
        with self._successor_mutex:
            if self._successor:
                self._successor.close()


@asynccontextmanager
async def _holding(lock: asyncio.Lock) -> AsyncIterator[bool]:
    async with lock:
        yield True


def _busy() -> StorageError:
    return StorageError(
        "The async PostgreSQL connection that Plait was given is busy, or its event loop is blocked. Use the "
        "async methods (ainvoke, aget_state, aput and so on), or give Plait a URL or a pool."
    )
