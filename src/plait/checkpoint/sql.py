"""Threads in SQLite and PostgreSQL: the same two tables and the same statements on both."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Self, TypeAlias

from plait.checkpoint.base import BaseCheckpointSaver
from plait.checkpoint.expiry import ThreadTTL
from plait.checkpoint.records import FORMAT_VERSION, Row
from plait.checkpoint.storage import DEFAULT_LOCK_TIMEOUT, Batch, overtaken
from plait.checkpoint.turns import calls_to, lock_key, off_loop
from plait.checkpoint.unsynced import Unsynced
from plait.databases import Database, DuplicateKeyError, Schema, Transaction
from plait.extras import require_extra

SCHEMA = Schema(
    "threads",
    FORMAT_VERSION,
    (
        """create table if not exists plait_checkpoints (
            thread text not null, namespace text not null, seq integer not null, body {blob} not null,
            primary key (thread, namespace, seq))""",
        """create table if not exists plait_progress (
            thread text not null, namespace text not null, seq integer not null, task text not null,
            body {blob} not null, primary key (thread, namespace, seq, task))""",
    ),
    moving="copy the threads into it with: plait threads import OLD --db NEW",
)

Guard: TypeAlias = Callable[[Transaction], None]

_WHERE = "where thread = ? and namespace = ?"


def write_in(transaction: Transaction, thread: str, batch: Batch, *, checks_head: bool = True) -> None:
    """`Storage.write`, as part of a transaction. That ends in `DuplicateKeyError` if the batch is overtaken."""
    if checks_head:
        _check_head(transaction, thread, batch)
    dropped = [(thread, namespace) for namespace in batch.dropped]
    statements: tuple[tuple[str, Sequence[Sequence[object]]], ...] = (
        (f"delete from plait_checkpoints {_WHERE}", dropped),
        (f"delete from plait_progress {_WHERE}", dropped),
        (
            f"delete from plait_progress {_WHERE} and seq = ?",
            [(thread, *key) for key in batch.dropped_progress],
        ),
        (
            "insert into plait_checkpoints values (?, ?, ?, ?)",
            [(thread, namespace, seq, body) for namespace, seq, _, body in batch.records],
        ),
        (
            "insert into plait_progress values (?, ?, ?, ?, ?) "
            "on conflict (thread, namespace, seq, task) do update set body = excluded.body",
            [(thread, *row) for row in batch.progress.values()],
        ),
    )
    for sql, rows in statements:
        if rows:
            transaction.executemany(sql, rows)
    if not batch:
        # The caller wants earlier writes on disk, but only a transaction that changes something
        # is synced. So add a row and delete it: one for each thread, or they would queue for it.
        mark = (f"sync {thread}",)
        transaction.execute("insert into plait_formats values (?, 0) on conflict do nothing", mark)
        transaction.execute("delete from plait_formats where name = ?", mark)


def _check_head(transaction: Transaction, thread: str, batch: Batch) -> None:
    """Refuse a writer that has lost its lock, even if the seq it wants is free: pruned, or deleted."""
    first = min((row.seq for row in batch.records if not row.namespace), default=0)
    if first and not batch.is_copy:
        expected = first if "" in batch.dropped else first - 1  # pruning writes the latest record anew
        sql = f"select 1 where ? = (select max(seq) from plait_checkpoints {_WHERE})"
        if not transaction.execute(sql, (expected, thread, "")).fetchall():
            raise DuplicateKeyError(f"Another writer changed thread {thread!r}.")


class SqlSaver(BaseCheckpointSaver):
    def __init__(
        self, database: Database, lock_timeout: float, serde: object, ttl: ThreadTTL | timedelta | None = None
    ) -> None:
        self.database = database
        self._has_tables = self._ready = False  # to be read, and to be written
        self._unsynced: dict[int, Unsynced] = {}  # by the key of each lock that is held
        super().__init__(lock_timeout=lock_timeout, serde=serde, ttl=ttl)
        self.queues.calls = calls_to(database.label)

    @classmethod
    def from_conn_string(
        cls, conn_string: str | PathLike[str], *, pipeline: bool = False, **options: Any
    ) -> Self:
        """Open a checkpointer, for `with` or `async with`. `pipeline` is accepted and has no effect."""
        return cls(conn_string, **options)  # type: ignore[arg-type]

    def setup(self) -> Any:
        """Create the tables now. Otherwise the first write does."""
        self._ready = False  # the connection may have been pointed at another schema since
        self._prepare()

    def _prepare(self) -> None:
        if not self._ready:
            if (version := self.database.stored_version(SCHEMA)) is None:
                self.database.prepare(SCHEMA)
            elif version < FORMAT_VERSION:
                self._migrate()
            self._has_tables = self._ready = True

    def _migrate(self) -> None:
        """Rows of format 1 are rows of format 2. The version keeps older releases from the new ones."""
        with self.database.transaction() as transaction:
            sql = "update plait_formats set version = ? where name = ? and version < ?"
            transaction.execute(sql, (FORMAT_VERSION, SCHEMA.name, FORMAT_VERSION))

    def _query(self, sql: str, parameters: Sequence[object] = ()) -> builtins.list[Any]:
        """No rows if the tables are not there yet, so that reading never creates them."""
        self._has_tables = self._has_tables or self.database.stored_version(SCHEMA) is not None
        return self.database.query(sql, parameters) if self._has_tables else []

    def write(self, thread: str, batch: Batch, *, durable: bool, guard: Guard | None = None) -> None:
        """A `guard` is called first in the batch's transaction. It may write rows of its own, or refuse.

        It must refuse if the thread's latest checkpoint is not the one that the batch follows.
        It is called again if the connection drops, and cannot know whether its first call was committed.
        """
        self._prepare()
        attempts = 0
        # A guard's own rows could not be written again, so it is for the guard to notice a loss.
        unsynced = self._unsynced.get(lock_key(thread)) if self._unsynced and not guard else None
        durable = durable or bool(unsynced and unsynced.must_sync(batch))

        def attempt() -> None:
            nonlocal attempts
            attempts += 1
            try:
                with self.database.transaction(durable=durable, evictable=guard is not None) as transaction:
                    if guard:
                        guard(transaction)
                    for lost in unsynced.lost(transaction, thread) if unsynced else ():
                        write_in(transaction, thread, lost)
                    if batch or not guard:
                        write_in(transaction, thread, batch, checks_head=guard is None)
            except DuplicateKeyError:
                # The connection may have dropped after the commit, and before word of it came back.
                if attempts == 1 or not batch.records or not self._is_stored(thread, batch.records[-1]):
                    raise overtaken(thread) from None

        if batch.dropped:  # after an outage this might delete what others have written since
            attempt()
        else:
            self.database.repeatable(attempt, patient=True)
        if unsynced:
            unsynced.note(batch, durable=durable)

    def _is_stored(self, thread: str, row: Row) -> bool:
        return self.read_records(thread, row.namespace, row.seq, 1) == [row]

    def read_records(self, thread: str, namespace: str, upto: int, count: int) -> builtins.list[Row]:
        sql = f"select seq, body from plait_checkpoints {_WHERE} and seq <= ? order by seq desc limit ?"
        return [
            Row(namespace, seq, "", body) for seq, body in self._query(sql, (thread, namespace, upto, count))
        ]

    def read_progress(self, thread: str, namespace: str, seq: int) -> builtins.list[Row]:
        sql = f"select task, body from plait_progress {_WHERE} and seq = ?"
        return [Row(namespace, seq, task, body) for task, body in self._query(sql, (thread, namespace, seq))]

    def thread_ids(self) -> builtins.list[str]:
        return sorted(thread for (thread,) in self._query("select distinct thread from plait_checkpoints"))

    def namespaces(self, thread: str) -> builtins.list[str]:
        sql = "select distinct namespace from plait_checkpoints where thread = ?"
        return sorted(namespace for (namespace,) in self._query(sql, (thread,)))

    def try_lock(self, key: int) -> bool:
        self._prepare()
        if (locked := self.database.try_lock(key)) and self.database.is_a_server:
            self._unsynced[key] = Unsynced()
        return locked

    def unlock(self, key: int) -> None:
        self._unsynced.pop(key, None)
        self.database.unlock(key)

    def close(self) -> None:
        super().close()
        self.database.close()


class SqliteSaver(SqlSaver):
    """Keeps threads in a SQLite file, which several processes may share. Works in sync and async runs.

    It takes a path, or a connection made with `check_same_thread=False`.

    >>> from plait import create_agent
    >>> from plait.checkpoint import SqliteSaver
    >>> from plait.testing import ScriptedModel
    >>> thread = {"configurable": {"thread_id": "1"}}
    >>> with SqliteSaver("chats.db") as saver:
    ...     _ = create_agent(ScriptedModel(["Hello."]), checkpointer=saver).invoke({"messages": "Hi"}, thread)
    >>> with SqliteSaver("chats.db") as saver:
    ...     state = create_agent(ScriptedModel([]), checkpointer=saver).get_state(thread)
    >>> [message.text for message in state.values["messages"]]
    ['Hi', 'Hello.']
    """

    def __init__(
        self,
        conn: Any,
        *,
        lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
        serde: object = None,
        ttl: ThreadTTL | timedelta | None = None,
    ) -> None:
        from plait.databases.sqlite import SqliteDatabase

        self._sqlite = SqliteDatabase(conn)
        super().__init__(self._sqlite, lock_timeout, serde, ttl)

    @property
    def conn(self) -> Any:
        """The `sqlite3` connection that the checkpointer uses."""
        return self._sqlite.conn


class PostgresSaver(SqlSaver):
    """Keeps threads in PostgreSQL, also behind a pooler. Works in sync and async runs.

    It takes a connection string, a psycopg connection or a pool. `pipe` is accepted and has no effect.
    """

    def __init__(
        self,
        conn: Any,
        pipe: object = None,
        serde: object = None,
        *,
        lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
        ttl: ThreadTTL | timedelta | None = None,
    ) -> None:
        require_extra("postgres", "psycopg", "psycopg_pool")
        from plait.databases.postgres import PostgresDatabase

        super().__init__(PostgresDatabase(conn, lock_timeout), lock_timeout, serde, ttl)
        self.conn = conn


class _AwaitedSetup(SqlSaver):
    async def setup(self) -> None:
        await off_loop(self, super().setup)


class AsyncSqliteSaver(_AwaitedSetup, SqliteSaver):
    """`SqliteSaver`, with a `setup` to await."""


class AsyncPostgresSaver(_AwaitedSetup, PostgresSaver):
    """`PostgresSaver`, with a `setup` to await."""
