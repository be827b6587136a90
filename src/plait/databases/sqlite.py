"""SQLite: one connection in WAL mode, used by one thread at a time."""

from __future__ import annotations

import os
import re
import sqlite3
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from typing import Any

from plait.databases import file_locks, wal_presence
from plait.databases.base import Database, DuplicateKeyError, Schema, Transaction
from plait.databases.sharing import ConnectionState, state_of
from plait.databases.sqlite_forks import carry_through_forks
from plait.errors import StorageError

BUSY_SECONDS = 30.0
OLDEST_VERSION = (3, 24)  # the first with `on conflict`
_ADVICE = {
    "same thread": "Connect with check_same_thread=False.",
    "disk I/O error": "Check the disk, its free space and any quota.",
    "unable to open": "Check that its folder exists and can be written to.",
}


class SqliteDatabase(Database):
    """Takes a path, a `sqlite3` connection, or an `aiosqlite` connection to a file."""

    blob = "blob"

    def __init__(self, source: Any) -> None:
        _require_version(OLDEST_VERSION, "Plait")
        self._source = source
        self._state = state_of(source) if isinstance(source, sqlite3.Connection) else ConnectionState()
        self._mutex = self._state.mutex
        self._owned = isinstance(source, str | os.PathLike)
        self.label = f"SQLite database {os.fspath(source)!r}" if self._owned else "The SQLite database"
        if (
            not self._owned
            and not isinstance(source, sqlite3.Connection)
            and not hasattr(source, "_connector")
        ):
            raise StorageError(f"Give a path or a SQLite connection, not a {type(source).__name__}.")
        if getattr(source, "autocommit", None) is False:
            # Such a connection is always inside a transaction, so its reads would miss other writers.
            raise StorageError("Plait runs its own SQLite transactions. Connect without autocommit=False.")
        if isinstance(source, str) and (url := re.match(r"(?!file:)[\w+]{2,}://", source)):
            # The rest may hold a password.
            raise StorageError(
                f"Plait cannot open {url[0]} URLs. Give a SQLite file's path, or postgresql://..."
            )
        self._connection: sqlite3.Connection | None = None
        self._path: str | None = None
        self._inherited: list[sqlite3.Connection] = []
        self._presence = wal_presence.Presence()
        weakref.finalize(self, self._presence.release)
        carry_through_forks(self)

    @property
    def conn(self) -> Any:
        """The connection that was given, or else the one that was opened."""
        with self._mutex:
            return self.connection if isinstance(self._source, str | os.PathLike) else self._source

    @property
    def connection(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = self._connect()
        return self._connection

    def _connect(self) -> sqlite3.Connection:
        source = self._source
        is_uri = isinstance(source, str) and source.startswith("file:")
        if self._inherited and not is_uri:
            source, self._owned = self._path, True
        elif hasattr(source, "_connector"):
            # aiosqlite's connection is tied to its own thread, so open a second one to the same file.
            with closing(source._connector()) as twin:
                source, self._owned = _file_of(twin) or ":memory:", True
        if not self._owned:
            return source  # type: ignore[no-any-return]
        path = os.fspath(source)
        return sqlite3.connect(
            path,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=path.startswith("file:"),
        )

    def _find_path(self) -> str:
        """Empty for a database in memory."""
        if self._path is None:
            with self._mutex:
                path = _file_of(self.connection)
            self._path = path and os.path.realpath(path)
        return self._path

    def _stay_present(self) -> None:
        # Not for the user's connection: their closing it must still leave one complete file.
        if self._owned and (path := self._find_path()):
            self._presence.hold(path)

    def pause(self) -> str | None:
        self._mutex.acquire()
        if not (self._connection or self._inherited or isinstance(self._source, sqlite3.Connection)):
            return None
        with suppress(sqlite3.Error):  # it is closed, or is no database
            self.connection.execute("pragma schema_version").close()  # a first read opens the log
            if (path := self._find_path()) and wal_presence.has_log(path):
                return path
        return None

    def resume(self) -> None:
        self._mutex.release()

    def leave_to_parent(self) -> None:
        """The two would share the position in each file, so the child opens a connection of its own."""
        self._presence.after_fork()
        if self._connection is not None and self._path:
            self._inherited.append(self._connection)
            self._connection, self._state = None, ConnectionState()

    def _failure(self, error: Exception) -> StorageError:
        if isinstance(error, sqlite3.IntegrityError):
            return DuplicateKeyError(f"{self.label}: {error}")
        advice = next((f" {advice}" for words, advice in _ADVICE.items() if words in str(error)), "")
        return StorageError(f"{self.label}: {str(error).rstrip('.')}.{advice}")

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._mutex:
            try:
                cursor = self.connection.cursor()
                cursor.row_factory = None
                rows = cursor.execute(sql, parameters).fetchall()
                self._stay_present()
                return rows
            except (sqlite3.Error, UnicodeEncodeError) as error:
                raise self._failure(error) from error

    @contextmanager
    def transaction(
        self, *, durable: bool = True, evictable: bool = False, wait_seconds: float | None = None
    ) -> Iterator[Transaction]:
        with self._mutex:
            try:
                connection = self.connection
                if connection.in_transaction:  # the owner's own work, which a rollback here would lose
                    connection.execute("commit")  # commit() does nothing under autocommit=True
                if self._state.durable is None:  # on macOS a plain fsync may not reach the disk
                    connection.execute("pragma fullfsync = on")
                if durable is not self._state.durable:
                    connection.execute(f"pragma synchronous = {'full' if durable else 'normal'}")
                    self._state.durable = durable
                connection.execute("begin immediate")
                try:
                    self._stay_present()
                    yield connection
                    connection.execute("commit")
                except BaseException:
                    if connection.in_transaction:
                        connection.execute("rollback")
                    raise
            except sqlite3.Error as error:
                raise self._failure(error) from error

    def prepare(self, schema: Schema) -> None:
        if schema.uses_returning:
            _require_version((3, 35), f"Keeping {schema.name} tables in SQLite")
        super().prepare(schema)

    def _setting_up(self) -> AbstractContextManager[Transaction]:
        # Changing the journal mode needs the file alone, and ignores the busy timeout.
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                with self.transaction():  # ends any of the owner's, in which the mode cannot change
                    pass
                self.query("pragma journal_mode = wal")
                return self.transaction()
            except StorageError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def tables(self) -> set[str]:
        return {name for (name,) in self.query("select name from sqlite_master where type = 'table'")}

    def try_lock(self, key: int) -> bool:
        try:
            path = self._find_path()
            return not path or file_locks.try_lock(f"{path}-locks", key)
        except (OSError, sqlite3.Error) as error:
            raise self._failure(error) from error

    def unlock(self, key: int) -> None:
        if self._path:
            file_locks.unlock(f"{self._path}-locks", key)

    def close(self) -> None:
        with self._mutex:
            self._presence.release()
            if self._owned and self._connection is not None:
                self._connection.close()
        wal_presence.close_unused()


def _require_version(needed: tuple[int, int], what: str) -> None:
    if sqlite3.sqlite_version_info < needed:
        found = ".".join(map(str, sqlite3.sqlite_version_info))
        raise StorageError(
            f"{what} needs SQLite {needed[0]}.{needed[1]} or later, and this Python has {found}. Use a Python "
            "with a newer SQLite (from python.org, uv or conda-forge), or use PostgreSQL."
        )


def _file_of(connection: sqlite3.Connection) -> str:
    cursor = connection.cursor()
    cursor.row_factory = None
    return str(cursor.execute("pragma database_list").fetchall()[0][2])
