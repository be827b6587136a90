"""Everything that a PostgreSQL checkpointer or store can be given."""

from contextlib import asynccontextmanager

import psycopg
from psycopg_pool import AsyncConnectionPool, ConnectionPool

GIVEN = ["connection", "pool", "async connection", "async pool"]
KINDS = ["url", *GIVEN]
OTHERS = (
    "from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid() "
    "and backend_type = 'client backend'"
)
USUAL = {"autocommit": True, "prepare_threshold": 0}


@asynccontextmanager
async def source(kind, url, first=None, size=2):
    """`first` is a statement to run on each new connection."""

    def configure(connection):
        return first and connection.execute(first)

    async def configure_async(connection):
        return first and await connection.execute(first)

    if kind == "url":
        yield url
    elif kind == "connection":
        with psycopg.connect(url, **USUAL) as connection:
            configure(connection)
            yield connection
    elif kind == "pool":
        with ConnectionPool(url, min_size=size, kwargs=USUAL, configure=configure, open=False) as pool:
            pool.wait()
            yield pool
    elif kind == "async connection":
        async with await psycopg.AsyncConnection.connect(url, **USUAL) as connection:
            await configure_async(connection)
            yield connection
    else:
        options = {"min_size": size, "kwargs": USUAL, "configure": configure_async, "open": False}
        async with AsyncConnectionPool(url, **options) as pool:
            await pool.wait()
            yield pool
