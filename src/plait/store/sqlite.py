"""The store on SQLite. Vectors are compared in Python, because many builds cannot load an extension."""

from __future__ import annotations

from typing import Any

from plait.databases import Database, Schema
from plait.store import vectors
from plait.store.builtin import Ranking
from plait.store.records import FORMAT_VERSION
from plait.store.sql import IN_SCOPE, ITEMS_AND_VECTORS, AwaitedUpkeep, SqlStore


class SqliteStore(SqlStore):
    """Takes a path, or a connection made with `check_same_thread=False`. Works in sync and async code."""

    _vector_schema = Schema(
        "store vectors",
        FORMAT_VERSION,
        (
            """create table if not exists plait_store_vectors (
                id blob not null, position integer not null, embedding blob not null,
                primary key (id, position))""",
            # Not a foreign key: those are off unless each connection asks for them.
            """create trigger if not exists plait_store_drop_vectors after delete on plait_store
                begin delete from plait_store_vectors where id = old.id; end""",
        ),
    )

    def _open(self, conn: Any) -> Database:
        from plait.databases.sqlite import SqliteDatabase

        self._sqlite = SqliteDatabase(conn)
        return self._sqlite

    @property
    def conn(self) -> Any:
        """The `sqlite3` connection that the store uses."""
        return self._sqlite.conn

    def _vector_parameter(self, vector: bytes) -> bytes:
        return vector

    def _nearest(self, scope: tuple[bytes, bytes, int], query: bytes, count: int) -> Ranking:
        sql = f"select -updated_at, item.id, embedding from {ITEMS_AND_VECTORS} where {IN_SCOPE}"
        # Sorted here, since SQLite would copy every vector to do it.
        rows = sorted(self._prepared().query(sql, scope), key=lambda row: row[:2])
        return vectors.rank(query, (row[1:] for row in rows))


class AsyncSqliteStore(AwaitedUpkeep, SqliteStore):
    """`SqliteStore`, with `setup` and the sweeping methods to await."""
