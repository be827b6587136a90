"""DuckDB connections: their settings, forks, Ctrl-C during a query, and literals for their SQL."""

import glob
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from weakref import WeakSet

import duckdb

_shared_databases: WeakSet[duckdb.DuckDBPyConnection] = WeakSet()


def connect(**settings: str) -> duckdb.DuckDBPyConnection:
    """Left alone, DuckDB downloads extensions that it misses and spills into the working folder."""
    return duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": "", **settings})


@cache
def shared(**settings: str) -> duckdb.DuckDBPyConnection:
    """This process's one database with these settings, for its `cursor()`.

    Starting DuckDB takes as long as many small queries.
    """
    database = connect(**settings)
    _shared_databases.add(database)
    return database


def forget_shared() -> None:
    """Have `shared` start anew. After a fault of its own, DuckDB refuses all work until it is restarted."""
    shared.cache_clear()


def _run_on_each_shared(sql: str) -> None:
    for database in list(_shared_databases):
        with suppress(duckdb.FatalException), database.cursor() as cursor:
            cursor.execute(sql)


# A forked process inherits the databases but not their threads, and would wait for those for ever.
# So the threads are stopped for the moment of the fork, and each process then starts its own.
if sys.platform != "win32":
    _start_threads = partial(_run_on_each_shared, "RESET threads; RESET async_threads")
    os.register_at_fork(
        before=partial(_run_on_each_shared, "SET threads = 1; SET async_threads = 0"),
        after_in_parent=_start_threads,
        after_in_child=_start_threads,
    )


@contextmanager
def interruptible(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """DuckDB reports Ctrl-C as a RuntimeError, which would be taken for a failure of the query."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            connection.interrupt()  # Its other threads are still at work, and closing would wait for them.
            raise KeyboardInterrupt from None
        raise


def sql_text(text: str) -> str:
    """A DuckDB string literal, for the places that take no parameter."""
    return "'" + text.replace("'", "''") + "'"


def sql_path(path: Path) -> str:
    """A literal for one file, though DuckDB reads paths as patterns."""
    return sql_text(glob.escape(str(path.absolute())))


def parquet_scan(path: Path) -> str:
    return f"read_parquet({sql_path(path)}, hive_partitioning = false)"
