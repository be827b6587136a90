"""Statements and transactions: where they find their tables, how long they wait, and when they are retried."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Format, TransactionStatus
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from plait.databases.base import Database, DuplicateKeyError, LockTimeoutError, Transaction
from plait.databases.postgres import eviction
from plait.databases.postgres.claims import Claim
from plait.databases.postgres.given_connections import GivenConnection
from plait.databases.postgres.given_pools import GivenAsyncPool, GivenPool
from plait.databases.postgres.locks import LockKeeper, shared_keeper
from plait.databases.postgres.sessions import RefusedError, Session, is_drop
from plait.databases.postgres.sources import OwnPool, Source, unless_set
from plait.errors import StorageError

T = TypeVar("T")

WAIT_SECONDS = 15.0  # for a row or a table that another session has locked
_SHORTEST_WAIT, _LONGEST_WAIT = 2.0, 86_400.0
OUTAGE_SECONDS = 30.0  # for a server to come back, when a result would otherwise be lost
FROZEN_SECONDS = 20.0  # before the server ends a transaction of Plait's whose process has stopped
_SETUP_LOCK = -0x706C616974  # negative, so that no thread's key can equal it

# Tables belong in the first schema of the path, so tenants with the paths "acme, public" and "globex, public"
# each get their own. The exception is the "$user" of the default path: a schema of that name may be made at
# any time and for any reason, and must not hide the tables that this role has been using.
_HOME_SCHEMA = """coalesce(
    (select relnamespace from pg_class where oid = to_regclass('plait_formats')
        and current_schema() = current_user and strpos(current_setting('search_path'), '$user') > 0
        and has_table_privilege(oid, 'select')),
    (select oid from pg_namespace where nspname = current_schema()))"""
_TABLES = f"select relname::text from pg_class where relkind in ('r', 'p') and relnamespace = {_HOME_SCHEMA}"
_CREATE_AT_HOME = f"""
    select set_config('search_path', quote_ident(nspname) || ',' || current_setting('search_path'), true)
    from pg_namespace where oid = {_HOME_SCHEMA}"""
_SCHEMA_AND_ROLE = """
    select relnamespace::regnamespace::text, quote_ident(current_user)
    from pg_class where oid = 'plait_progress'::text::regclass"""


class _Statements:
    def __init__(self, session: Session) -> None:
        self._cursor = psycopg.RawCursor(session)  # any other would parse each long statement anew
        self._cursor.format = Format.BINARY

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Any:
        return self._cursor.execute(_with_placeholders(sql), parameters)

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        rows = list(rows)
        if len(rows) == 1:  # a pipeline costs more than it saves
            self.execute(sql, rows[0])
        else:
            self._cursor.executemany(_with_placeholders(sql), rows)


@lru_cache(maxsize=512)
def _with_placeholders(sql: str) -> bytes:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql).encode()


class _Place(NamedTuple):
    """Where the locks for these tables are kept."""

    keeper: LockKeeper
    schema: str
    role: str


class PostgresDatabase(Database):
    """Takes a connection string, or a connection or a pool, blocking or async."""

    blob = "bytea"
    is_a_server = True
    skip_locked = " for update skip locked"

    def __init__(self, source: object, wait_seconds: float = WAIT_SECONDS) -> None:
        self._wait_seconds = min(max(wait_seconds, _SHORTEST_WAIT), _LONGEST_WAIT)
        try:
            self._source = _source_of(source, self._wait_seconds)
            parts = conninfo_to_dict(self._source.address)
        except (psycopg.Error, TypeError) as error:
            # The rest of such a message may hold the password.
            if unknown := re.search(r'invalid URI query parameter: "(\w+)"', str(error)):
                raise StorageError(
                    f"PostgreSQL's client has no option {unknown[1]!r}. Remove it from the URL."
                ) from None
            raise StorageError(
                "That is not a PostgreSQL address, open connection or pool. Use postgresql://USER@HOST:PORT/NAME"
            ) from None
        self.label = "The PostgreSQL database"
        if parts:
            self.label = (
                f"PostgreSQL database {parts.get('dbname', '')!r} on {parts.get('host', 'this machine')}"
            )
        self._limit_waits = f"select {unless_set('lock_timeout', self._wait_seconds, local=True)}"
        self._own_keeper = LockKeeper() if isinstance(self._source, OwnPool) else None
        self._last_place: _Place | None = None
        self._held: dict[int, tuple[LockKeeper, Claim]] = {}

    def failure(self, error: Exception) -> StorageError:
        reason = " ".join(str(error).split())
        if isinstance(error, psycopg.errors.UniqueViolation):
            return DuplicateKeyError(f"{self.label}: {reason}")
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return LockTimeoutError(
                f"{self.label}: another session has kept a table or a row of Plait's locked for too long. "
                "Find it with pg_blocking_pids(), end its transaction, and try again."
            )
        if isinstance(error, psycopg.errors.InvalidSchemaName):
            return StorageError(
                f"{self.label}: no schema of the search_path exists and is open to this role. Create the schema, "
                "or grant the role usage of it."
            )
        if is_drop(error):
            return StorageError(f"{self.label}: the connection failed: {reason}")
        return StorageError(f"{self.label}: {reason}")

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, UnicodeEncodeError) as error:
            raise self.failure(error) from error

    def repeatable(self, work: Callable[[], T], *, patient: bool = False) -> T:
        # A connection that dropped while idle shows only when used, and so may each of the pool's others.
        deadline, drops = 0.0, 0
        while True:
            try:
                return work()
            except StorageError as error:
                if not is_drop(error.__cause__):
                    raise
                deadline = deadline or time.monotonic() + OUTAGE_SECONDS
                drops += 1
                hopeless = isinstance(error.__cause__, RefusedError) or drops > self._source.size
                if time.monotonic() > deadline or (hopeless and not patient):
                    raise
            self._await_server(deadline if patient else 0)
            if hopeless:  # a pooler may take connections while the server behind it is away
                time.sleep(0.25)

    def _await_server(self, deadline: float) -> None:
        """If the server is gone, say why: a pool would only time out."""
        while True:
            try:
                return self._source.connect().close()
            except psycopg.Error as refusal:
                if time.monotonic() > deadline:
                    raise self.failure(refusal) from refusal
            time.sleep(0.25)

    def _read(self, reader: Callable[[Session], T]) -> T:
        def attempt() -> T:
            with self._naming_failures(), self._source.borrow() as session:
                return reader(session)

        return self.repeatable(attempt)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        return self._read(lambda session: self._rows(session, sql, parameters))

    def _rows(self, session: Session, sql: str, parameters: Sequence[Any]) -> list[Any]:
        statements = _Statements(session)
        if session.is_set_up:
            return list(statements.execute(sql, parameters))
        if session.info.transaction_status == TransactionStatus.IDLE:
            scope: Any = session.pipeline()  # one transaction, and one round trip
        else:
            scope = session.transaction(force_rollback=True)  # leaves the owner's transaction as it was
        with scope:
            session.execute(self._limit_waits.encode())
            rows = statements.execute(sql, parameters)
        return list(rows)

    @contextmanager
    def transaction(
        self, *, durable: bool = True, evictable: bool = False, wait_seconds: float | None = None
    ) -> Iterator[Transaction]:
        session, borrowed = self.repeatable(lambda: self._begin(durable, evictable, wait_seconds))
        with self._naming_failures(), borrowed:
            yield _Statements(session)
            session.commit()

    def _begin(self, durable: bool, evictable: bool, wait_seconds: float | None) -> tuple[Session, ExitStack]:
        """A session in a new transaction, and what rolls back anything not committed and gives it back."""
        # Statements are written for this level: each must see what was committed while it waited for a row.
        begin = (
            f"begin isolation level read committed; {self._limit_waits}, "
            f"{unless_set('idle_in_transaction_session_timeout', FROZEN_SECONDS, local=True)}"
        )
        if not durable:
            begin += "; set local synchronous_commit = off"
        if evictable:
            begin += f"; set local application_name = '{eviction.LABEL}'"
        if wait_seconds is not None:
            begin += f"; set local lock_timeout = {round(wait_seconds * 1000)}"
        with self._naming_failures(), ExitStack() as stack:
            session = stack.enter_context(self._source.borrow())
            # Inside the owner's transaction this would be a savepoint, and not on disk when it ends.
            if session.info.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
                raise StorageError(
                    f"{self.label}: the connection is inside a transaction, so Plait cannot commit. End that "
                    "transaction, connect with autocommit=True, or give Plait a URL or a pool."
                )
            stack.callback(_roll_back, session)
            session.execute(begin.encode(), prepare=False)
            return session, stack.pop_all()

    @contextmanager
    def _setting_up(self) -> Iterator[Transaction]:
        with self.transaction() as transaction:
            transaction.execute("select pg_advisory_xact_lock(?)", (_SETUP_LOCK,))
            transaction.execute(_CREATE_AT_HOME)
            yield transaction

    def tables(self) -> set[str]:
        return {name for (name,) in self.query(_TABLES)}

    def _claim(self, key: int) -> tuple[LockKeeper, Claim]:
        place = self._last_place
        # The owner of a connection or a pool may point it at another schema between runs.
        if place is None or self._own_keeper is None:
            place = self._last_place = self._read(self._find_place)
        return place.keeper, Claim(place.schema, place.role, key)

    def _find_place(self, session: Session) -> _Place:
        [(schema, role)] = session.execute(_SCHEMA_AND_ROLE).fetchall()
        info = session.info
        keeper = self._own_keeper or shared_keeper((info.host, info.port, info.dbname, info.user))
        return _Place(keeper, schema, role)

    def try_lock(self, key: int) -> bool:
        keeper, claim = self._claim(key)
        with self._naming_failures():
            if locked := keeper.try_lock(claim, self._source):
                self._held[key] = keeper, claim
        return locked

    def is_free(self, key: int) -> bool:
        keeper, claim = self._claim(key)
        with self._naming_failures():
            return keeper.is_free(claim, self._source)

    def unlock(self, key: int) -> None:
        if held := self._held.pop(key, None):
            keeper, claim = held
            keeper.unlock(claim)

    def evict_frozen(self) -> None:
        self.query(eviction.FROZEN_TRANSACTIONS)

    def evict_holder(self, key: int) -> None:
        self.query(eviction.LOCK_HOLDER, (self._claim(key)[1].advisory_key,))

    def close(self) -> None:
        if self._last_place:
            self._last_place.keeper.leave(self._source)
        self._source.close()


def _roll_back(session: Session) -> None:
    with suppress(psycopg.Error):  # a connection that has dropped has no transaction
        session.rollback()


def _source_of(given: object, wait_seconds: float) -> Source:
    match given:
        case str():
            return OwnPool(given, wait_seconds)
        case ConnectionPool():
            return GivenPool(given)
        case AsyncConnectionPool():
            return GivenAsyncPool(given)
        case psycopg.Connection() | psycopg.AsyncConnection():
            return GivenConnection(given)
    raise TypeError
