"""The user's own pool, blocking or async. Statements run on its connections, as it has configured them.

There are times when a pool cannot lend: in a forked child, when all its connections are out, or, if it is
async, while its loop is blocked, as by `graph.get_state` in a coroutine. Then one spare connection stands in,
which is made and configured as the pool would do it.
"""

from __future__ import annotations

import asyncio
import inspect
import os
import threading
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from psycopg import Connection
from psycopg_pool import AsyncConnectionPool, ConnectionPool, PoolTimeout

from plait.databases.forks import watch_forks
from plait.databases.postgres import loops
from plait.databases.postgres.loops import Loan, can_serve, run_apart
from plait.databases.postgres.sessions import (
    OwnSession,
    Session,
    adopt,
    connecting,
    view_of,
    with_network_limits,
)
from plait.databases.postgres.sources import Source
from plait.errors import StorageError

Pool = TypeVar("Pool", ConnectionPool[Any], AsyncConnectionPool[Any])


class _Spare:
    """Shared by all that were given one pool, since there may be a checkpointer for each request."""

    def __init__(self) -> None:
        self.after_fork()
        watch_forks(self)

    def after_fork(self) -> None:
        self.session: OwnSession | None = None
        self.mutex = threading.Lock()


_spares: WeakKeyDictionary[object, _Spare] = WeakKeyDictionary()


class _GivenPool(Source, Generic[Pool]):
    def __init__(self, pool: Pool) -> None:
        self._pool: Pool = pool
        self._spare = _spares.get(pool) or _spares.setdefault(pool, _Spare())
        self._process = os.getpid()
        self.size = pool.max_size
        self.address = pool.conninfo if isinstance(pool.conninfo, str) else ""

    @abstractmethod
    def connect(self, *, configured: bool = False) -> OwnSession: ...

    def _lends_plainly(self) -> bool:
        """Whether `configure` is all that prepares a connection. Other code might choose a tenant."""
        base = ConnectionPool if isinstance(self._pool, ConnectionPool) else AsyncConnectionPool
        kind = type(self._pool)
        return (
            kind.connection is base.connection
            and kind.getconn is base.getconn
            and self._pool._check in (None, base.check_connection)
        )

    def _has_free_spare(self) -> bool:
        return self._lends_plainly() and not self._spare.mutex.locked()

    def _is_spare_quicker(self) -> bool:
        """Once the pool has run dry, it is not waited for again while it stays so."""
        session = self._spare.session
        if session is None or session.closed or not self._has_free_spare():
            return False
        figures = self._pool.get_stats()
        return not figures["pool_available"] and figures["pool_size"] >= figures["pool_max"] > 0

    @contextmanager
    def _borrow_spare(self) -> Iterator[Session]:
        if not self._lends_plainly():
            raise StorageError(
                "This PostgreSQL pool prepares each connection as it lends it, and cannot lend one here. "
                "Make the pool in the process that uses it. If it is async, open it and use the async "
                "methods: ainvoke, aget_state, aput and so on."
            )
        spare = self._spare
        with spare.mutex:
            if spare.session is None or spare.session.closed:
                spare.session = self.connect(configured=True)
            yield spare.session

    def close(self) -> None:
        with self._spare.mutex:
            if self._spare.session:
                self._spare.session.close()


class GivenPool(_GivenPool[ConnectionPool[Any]]):
    def connect(self, *, configured: bool = False) -> OwnSession:
        pool = self._pool
        address, settings = _called(pool.conninfo), _called(pool.kwargs) or {}
        with connecting():
            connection = pool.connection_class.connect(address, **with_network_limits(address, **settings))
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            if configured and pool._configure:
                pool._configure(connection)
            on_failure.pop_all()
        return adopt(connection)

    @contextmanager
    def borrow(self) -> Iterator[Session]:
        with ExitStack() as stack:
            if self._process == os.getpid() and (connection := self._lend(stack)):
                yield stack.enter_context(view_of(connection))
            else:
                yield stack.enter_context(self._borrow_spare())

    def _lend(self, stack: ExitStack) -> Connection[Any] | None:
        """None if the spare should stand in: the run's own caller may be holding the last connection."""
        pool: ConnectionPool[Connection[Any]] = self._pool
        if not self._lends_plainly():
            return stack.enter_context(pool.connection())
        if self._is_spare_quicker():
            return None
        for seconds in min(loops.PATIENCE, pool.timeout), pool.timeout:
            with suppress(PoolTimeout):
                return stack.enter_context(pool.connection(seconds))
            if self._has_free_spare():
                break
        return None


class GivenAsyncPool(_GivenPool[AsyncConnectionPool[Any]]):
    def connect(self, *, configured: bool = False) -> OwnSession:
        return run_apart(self._connect(configured))

    async def _connect(self, configured: bool) -> OwnSession:
        pool = self._pool
        address, settings = await _awaited(pool.conninfo), await _awaited(pool.kwargs) or {}
        with connecting():
            settings = with_network_limits(address, **settings)
            connection = await pool.connection_class.connect(address, **settings)
        with ExitStack() as on_failure:
            on_failure.callback(connection.pgconn.finish)
            if configured and pool._configure:
                await pool._configure(connection)
            on_failure.pop_all()
        return adopt(connection)

    def _loop(self) -> asyncio.AbstractEventLoop | None:
        """The loop that the pool was opened on, if it is open and that loop can lend to this thread."""
        scheduler = self._pool._sched_runner
        if self._pool.closed or scheduler is None or self._process != os.getpid():
            return None
        return scheduler.get_loop() if can_serve(scheduler.get_loop()) else None

    @contextmanager
    def borrow(self) -> Iterator[Session]:
        if (loop := self._loop()) and not self._is_spare_quicker():
            with closing(Loan(loop, self._pool.connection())) as loan:
                # The loop may be blocked after all, or the run's caller may hold the pool's last connection.
                if connection := loan.wait(self._pool.timeout, or_until=self._has_free_spare):
                    with view_of(connection) as session:
                        yield session
                    return
        with self._borrow_spare() as session:
            yield session


def _called(setting: Any) -> Any:
    """A pool may give its address and options as functions, for passwords that expire."""
    return setting() if callable(setting) else setting


async def _awaited(setting: Any) -> Any:
    value = _called(setting)
    return await value if inspect.isawaitable(value) else value
