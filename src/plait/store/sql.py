"""Items in SQLite and PostgreSQL: the same table and statements on both. Only vectors differ."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from itertools import groupby
from os import PathLike
from typing import Any, ClassVar, Self

from plait.databases import Database, Schema, Transaction
from plait.drivers import current_driver
from plait.store.base import IndexConfig, TTLConfig
from plait.store.builtin import THREADS, BuiltinStore, Change, Ranking
from plait.store.records import AFTER_ALL_LABELS, FORMAT_VERSION, StoredItem

SCHEMA = Schema(
    "store",
    FORMAT_VERSION,
    (
        """create table if not exists plait_store (
            id {blob} not null primary key, namespace {blob} not null, key {blob} not null,
            body {blob} not null, created_at bigint not null, updated_at bigint not null,
            ttl bigint, expires_at bigint, dims integer)""",
        """create index if not exists plait_store_by_namespace
            on plait_store (namespace, updated_at, expires_at, id)""",
        """create index if not exists plait_store_by_expiry
            on plait_store (expires_at) where expires_at is not null""",
    ),
)

_LIVE = "(expires_at is null or expires_at > ?)"
IN_SCOPE = f"namespace >= ? and namespace < ? and {_LIVE}"
NEWEST_FIRST = "updated_at desc, item.id"
# A store without an index leaves vectors alone when it replaces an item, but it does clear `dims`.
ITEMS_AND_VECTORS = "plait_store item left join plait_store_vectors v on v.id = item.id and dims is not null"

_COLUMNS = ", ".join(StoredItem._fields)
_UPSERT = f"""
    insert into plait_store ({_COLUMNS}) values (?, ?, ?, ?, ?, ?, ?, ?, ?) on conflict (id) do update set
    namespace = excluded.namespace, key = excluded.key, body = excluded.body, dims = excluded.dims,
    updated_at = excluded.updated_at, ttl = excluded.ttl, expires_at = excluded.expires_at,
    created_at = case when plait_store.expires_at <= excluded.updated_at
        then excluded.created_at else plait_store.created_at end"""


class SqlStore(BuiltinStore):
    """Methods take rows in the order of their ids, so that two writers cannot deadlock."""

    _vector_schema: ClassVar[Schema]
    _skip_locked: ClassVar[str] = ""

    def __init__(self, conn: Any, *, index: IndexConfig | None = None, ttl: TTLConfig | None = None) -> None:
        super().__init__(index=index, ttl=ttl)
        self._database = self._open(conn)
        self._ready = False

    @abstractmethod
    def _open(self, conn: Any) -> Database: ...

    @abstractmethod
    def _vector_parameter(self, vector: bytes) -> object: ...

    @abstractmethod
    def _nearest(self, scope: tuple[bytes, bytes, int], query: bytes, count: int) -> Ranking:
        """`_rank` for a query. `scope` holds the parameters of `IN_SCOPE`."""

    @classmethod
    def from_conn_string(
        cls,
        conn_string: str | PathLike[str],
        *,
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
        pipeline: bool = False,
        pool_config: object = None,
    ) -> Self:
        """Open a store, for `with` or `async with`. `pipeline` and `pool_config` have no effect."""
        return cls(conn_string, index=index, ttl=ttl)

    def setup(self) -> Any:
        """Create the tables now. Otherwise the first use does."""
        self._ready = False  # the connection may have been pointed at another schema since
        self._prepared()

    def close(self) -> None:
        super().close()
        self._database.close()

    def _prepared(self) -> Database:
        if not self._ready:
            self._database.prepare(SCHEMA)
            if self._embedder:
                self._database.prepare(self._vector_schema)
            self._ready = True
        return self._database

    def _load(self, ids: Sequence[bytes], now: int) -> list[StoredItem]:
        sql = f"select {_COLUMNS} from plait_store where id in ({', '.join('?' * len(ids))}) and {_LIVE}"
        return [StoredItem(*row) for row in self._prepared().query(sql, (*ids, now))]

    def _rank(self, prefix: bytes, query: bytes | None, count: int, now: int) -> Ranking:
        scope = prefix, prefix + AFTER_ALL_LABELS, now
        if query is not None:
            return self._nearest(scope, query, count)
        sql = f"select id from plait_store item where {IN_SCOPE} order by {NEWEST_FIRST} limit ?"
        return [(id, None) for (id,) in self._prepared().query(sql, (*scope, count))]

    def _namespaces(self, prefix: bytes, now: int) -> list[bytes]:
        sql = f"select distinct namespace from plait_store where {IN_SCOPE}"
        return [name for (name,) in self._prepared().query(sql, (prefix, prefix + AFTER_ALL_LABELS, now))]

    def _write(self, changes: Sequence[Change]) -> None:
        self._prepared().repeatable(lambda: self._apply(sorted(changes, key=lambda change: change.id)))

    def _apply(self, changes: Sequence[Change]) -> None:
        with self._database.transaction() as transaction:
            for deleting, run in groupby(changes, lambda change: change.record is None):
                sql = "delete from plait_store where id = ?" if deleting else _UPSERT
                transaction.executemany(sql, [record or (id,) for id, record, _ in run])
            if self._embedder:
                self._write_vectors(transaction, [change for change in changes if change.record])

    def _write_vectors(self, transaction: Transaction, changes: Sequence[Change]) -> None:
        transaction.executemany("delete from plait_store_vectors where id = ?", [(c.id,) for c in changes])
        transaction.executemany(
            "insert into plait_store_vectors (id, position, embedding) values (?, ?, ?)",
            [
                (c.id, n, self._vector_parameter(vector))
                for c in changes
                for n, vector in enumerate(c.vectors)
            ],
        )

    def _refresh(self, ids: Sequence[bytes], now: int) -> None:
        with self._prepared().transaction(durable=False) as transaction:
            sql = "update plait_store set expires_at = ttl + ? where id = ?"
            transaction.executemany(sql, [(now, id) for id in sorted(ids)])

    def _delete_expired(self, now: int) -> int:
        expired = f"select id from plait_store where expires_at <= ? {self._skip_locked}"
        with self._prepared().transaction() as transaction:
            return int(
                transaction.execute(f"delete from plait_store where id in ({expired})", (now,)).rowcount
            )


class AwaitedUpkeep(SqlStore):
    """The methods that are awaited on the stores whose names start with Async."""

    async def setup(self) -> None:
        await current_driver().call_on(THREADS, super().setup)

    async def sweep_ttl(self) -> int:
        return await current_driver().call(self._sweep)

    async def start_ttl_sweeper(self, sweep_interval_minutes: float | None = None) -> Any:
        import asyncio

        return asyncio.wrap_future(super().start_ttl_sweeper(sweep_interval_minutes))

    async def stop_ttl_sweeper(self, timeout: float | None = None) -> bool:
        return bool(await current_driver().call(super().stop_ttl_sweeper, timeout))
