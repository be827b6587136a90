"""Single connections: those that Plait opens, and its view of those that it borrows."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq.abc import PGconn
from psycopg.rows import TupleRow
from psycopg_pool import PoolClosed, PoolTimeout

from plait.databases.forks import watch_forks

AnyConnection: TypeAlias = psycopg.Connection[Any] | psycopg.AsyncConnection[Any]

# Without these, a server whose machine has vanished is waited for as long as the system likes: hours.
_NETWORK_LIMITS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}


class RefusedError(psycopg.OperationalError):
    """A new connection could not be made."""


class Session(psycopg.Connection[TupleRow]):
    """A blocking connection with psycopg's defaults, on which Plait begins and ends transactions itself."""

    is_set_up = False
    """Whether Plait's settings stay on it, so that statements need not bring them along."""

    def __init__(self, pgconn: PGconn) -> None:
        super().__init__(pgconn)
        self.prepare_threshold = None
        self._autocommit = True  # the property refuses while the owner has a transaction open

    def __del__(self, _: object = None) -> None:
        """No warning: a checkpointer need not be closed, and a borrowed connection is its owner's."""

    def is_direct(self) -> bool:
        """A pooler has no one server process to name when a client connects, so it makes a number up."""
        return self.execute("select pg_backend_pid()").fetchone() == (self.info.backend_pid,)


class OwnSession(Session):
    def __init__(self, pgconn: PGconn) -> None:
        super().__init__(pgconn)
        watch_forks(self)

    def after_fork(self) -> None:
        """Let go of the socket without a goodbye. A child that kept it would keep a dead parent's locks."""
        if not self.closed:
            with open(os.devnull, "rb") as nothing:
                os.dup2(nothing.fileno(), self.fileno(), inheritable=False)


def with_network_limits(address: str, **settings: Any) -> dict[str, Any]:
    """The limits that neither `address` nor `settings` has an opinion on, and `settings`."""
    stated = conninfo_to_dict(address)
    return {name: value for name, value in _NETWORK_LIMITS.items() if name not in stated} | settings


def address_of(connection: AnyConnection) -> str:
    return make_conninfo(password=connection.info.password or None, **connection.info.get_parameters())


@contextmanager
def connecting() -> Iterator[None]:
    try:
        yield
    except psycopg.OperationalError as error:
        raise RefusedError(str(error)) from error


def open_session(address: str) -> OwnSession:
    with connecting():
        settings = with_network_limits(address)
        return OwnSession.connect(address, autocommit=True, prepare_threshold=None, **settings)


def adopt(connection: AnyConnection) -> OwnSession:
    """Take over a connection for good."""
    session = OwnSession(connection.pgconn)
    weakref.finalize(session, lambda: connection.pgconn.finish())
    return session


@contextmanager
def view_of(connection: AnyConnection) -> Iterator[Session]:
    """Use the socket of someone else's connection, which nobody else may use meanwhile.

    What its owner set on the server applies: path, role, timeouts. What they set in Python does not: row
    and cursor factories, autocommit, prepared statements. And an async connection needs no event loop.
    """
    pgconn = connection.pgconn
    handlers = pgconn.notice_handler, pgconn.notify_handler
    session = Session(pgconn)
    pgconn.notice_handler, pgconn.notify_handler = handlers
    if in_pipeline := bool(pgconn.pipeline_status):
        pgconn.exit_pipeline_mode()
    try:
        yield session
    finally:
        if in_pipeline and not session.closed:
            pgconn.enter_pipeline_mode()


def is_drop(error: BaseException | None) -> bool:
    """Whether the connection failed. psycopg calls a full disk or a cancelled statement operational too."""
    if not isinstance(error, psycopg.Error) or isinstance(error, PoolClosed | PoolTimeout):
        return False
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError)
    # A lost connection, a server that is stopping or starting, or one that ended an idle transaction.
    return error.sqlstate.startswith(("08", "57P", "25P03"))
