"""DuckDB connections: their settings, Ctrl-C during a query, and literals for their SQL."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import duckdb


def connect(**settings: str) -> duckdb.DuckDBPyConnection:
    """Left alone, DuckDB downloads extensions that it misses and spills into the working folder."""
    return duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": "", **settings})


def shared(**settings: str) -> duckdb.DuckDBPyConnection:
    """This process's one database with these settings, for its `cursor()`.

    Starting DuckDB takes as long as many small queries.
    """
    return _started(os.getpid(), **settings)


def forget_shared() -> None:
    """Have `shared` start anew. After a fault of its own, DuckDB refuses all work until it is restarted."""
    _started.cache_clear()


@cache
def _started(process: int, **settings: str) -> duckdb.DuckDBPyConnection:
    """A forked process cannot use its parent's database, whose threads it lacks."""
    return connect(**settings)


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
