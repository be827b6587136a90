"""The store on PostgreSQL. Only a store with an index needs pgvector, which ranks on the server."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from plait.databases import Database, Schema
from plait.extras import require_extra
from plait.store import vectors
from plait.store.builtin import Ranking
from plait.store.records import FORMAT_VERSION
from plait.store.sql import IN_SCOPE, ITEMS_AND_VECTORS, NEWEST_FIRST, AwaitedUpkeep, SqlStore

# Vectors have length 1, so the inner product (which <#> negates) is the cosine, and is 0 for a zero vector.
# Items embedded by another model come first, so that the limit cannot hide them.
_NEAREST = f"""
    select item.id, dims, round(
        max(case when dims = ? then -(embedding operator({{home}}.<#>) ?::{{home}}.vector) end)::numeric,
        {vectors.SCORE_DIGITS}
    )::float8 as score
    from {ITEMS_AND_VECTORS} where {IN_SCOPE} group by item.id
    order by (dims <> ?) is true desc, score desc nulls last, {NEWEST_FIRST} limit ?"""


# A database has the extension once, in a schema that need not be on the path. So its names are given in full.
_HOME = "select extnamespace::regnamespace::text from pg_extension where extname = 'vector'"
_CREATE_VECTORS = f"""do $$ begin
    if to_regnamespace('public') is null then
        create extension if not exists vector;
    else -- not in a tenant's schema, which the others may not use and which may be dropped
        create extension if not exists vector schema public;
    end if;
    execute format(
        'create table if not exists plait_store_vectors (
            id bytea not null references plait_store on delete cascade, position integer not null,
            embedding %s.vector not null, primary key (id, position))',
        ({_HOME}));
end $$"""


class PostgresStore(SqlStore):
    """Takes a connection string, a psycopg connection or a pool. Works in sync and async code."""

    _skip_locked = "for update skip locked"
    _vector_schema = Schema("store vectors", FORMAT_VERSION, (_CREATE_VECTORS,))

    def _open(self, conn: Any) -> Database:
        require_extra("postgres", "psycopg", "psycopg_pool")
        from plait.databases.postgres import PostgresDatabase

        return PostgresDatabase(conn)

    def _vector_parameter(self, vector: bytes) -> str:
        return f"[{','.join(f'{number:.9g}' for number in vectors.to_numbers(vector))}]"

    @cached_property
    def _nearest_sql(self) -> str:
        [(home,)] = self._prepared().query(_HOME)
        return _NEAREST.replace("{home}", home)

    def _nearest(self, scope: tuple[bytes, bytes, int], query: bytes, count: int) -> Ranking:
        dims = vectors.dimensions(query)
        parameters = (dims, self._vector_parameter(query), *scope, dims, count)
        rows = self._prepared().query(self._nearest_sql, parameters)
        if rows and rows[0][1] not in (None, dims):
            raise vectors.other_model(rows[0][1], query)
        return [(id, score) for id, _, score in rows]


class AsyncPostgresStore(AwaitedUpkeep, PostgresStore):
    """`PostgresStore`, with `setup` and the sweeping methods to await."""
