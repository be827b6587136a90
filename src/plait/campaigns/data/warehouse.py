"""Tables in PostgreSQL or Snowflake, queried in place."""

import math
import os
import re
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from plait.campaigns.data.mapping import Mapping, mapped_table, read_mapping
from plait.campaigns.data.model import DataError
from plait.campaigns.data.querying.source import Snapshot, SqlSource
from plait.campaigns.data.querying.tables import Database, Table
from plait.campaigns.data.warehouse_parts import parts_of
from plait.extras import require_extra

Rows = list[tuple[Any, ...]]

# Snowflake's codes for a session that is gone, or whose tokens are past renewing.
_SESSION_OVER = frozenset({390104, 390111, 390112, 390113, 390114, 390115, 390318})


class Postgres:
    def __init__(self, mapping: Mapping) -> None:
        require_extra("postgres", "psycopg")
        import psycopg

        self._driver, self._mapping = psycopg, mapping
        self.error: type[Exception] = psycopg.Error

    def connect(self) -> Any:
        settings = {"connect_timeout": 10, **self._mapping.connection}
        connection = self._driver.connect(
            settings.pop("url", ""),
            autocommit=True,
            cursor_factory=self._driver.RawCursor,
            prepare_threshold=None,  # Connection poolers do not keep prepared statements.
            **settings,
        )
        connection.read_only = True
        return connection

    def fetch(self, connection: Any, sql: str, parameters: Sequence[object]) -> Rows:
        with connection.transaction():
            connection.execute(f"SET LOCAL statement_timeout = {1000 * self._mapping.timeout_seconds}")
            return list(connection.execute(sql, parameters))

    def is_lost(self, connection: Any, error: Exception) -> bool:
        return bool(connection.closed)


class Snowflake:
    def __init__(self, mapping: Mapping) -> None:
        require_extra("snowflake", "snowflake")
        # Otherwise the connector probes cloud metadata addresses for its telemetry.
        os.environ.setdefault("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
        import snowflake.connector

        self._driver, self._mapping = snowflake.connector, mapping
        self.error: type[Exception] = snowflake.connector.errors.Error

    def connect(self) -> Any:
        connection = self._driver.connect(
            **{"login_timeout": 30, **self._mapping.connection, "paramstyle": "qmark"}
        )
        connection.telemetry_enabled = False
        return connection

    def fetch(self, connection: Any, sql: str, parameters: Sequence[object]) -> Rows:
        with connection.cursor() as cursor:
            return list(cursor.execute(sql, parameters, timeout=self._mapping.timeout_seconds).fetchall())

    def is_lost(self, connection: Any, error: Exception) -> bool:
        return getattr(error, "errno", None) in _SESSION_OVER or bool(connection.is_closed())


class Warehouse(SqlSource):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._mapping = read_mapping(path)
        self._driver = (
            Postgres(self._mapping) if self._mapping.type == "postgres" else Snowflake(self._mapping)
        )
        self._idle: list[Any] = []
        self._lock = threading.Lock()
        self._latest = (-math.inf, Snapshot([]))
        self._tables()  # A mistake in the mapping should show before any connection is tried.
        weakref.finalize(self, _close_all, self._idle)

    def _tables(self) -> list[Table]:
        database = Database(self._mapping.type, self._fetch)
        return [mapped_table(table, database) for table in self._mapping.tables]

    def _snapshot(self) -> Snapshot:
        """Names, dates and budgets are kept for a while. Sums are always fetched anew."""
        with self._lock:
            if time.monotonic() - self._latest[0] >= self._mapping.refresh_seconds:
                clients = [table.client for table in self._mapping.tables]
                self._latest = (time.monotonic(), Snapshot(parts_of(self._tables(), clients)))
            return self._latest[1]

    def _fetch(self, sql: str, parameters: Sequence[object]) -> Rows:
        while True:
            connection, reused = self._connection()
            try:
                rows = self._driver.fetch(connection, sql, parameters)
            except self._driver.error as error:
                went_stale = reused and self._driver.is_lost(connection, error)
                _close_all([connection])
                if not went_stale:
                    raise self._failure("refused a query", error) from None
            else:
                self._idle.append(connection)
                return rows

    def _connection(self) -> tuple[Any, bool]:
        with suppress(IndexError):
            return self._idle.pop(), True
        try:
            return self._driver.connect(), False
        except (self._driver.error, OSError, TypeError, ValueError) as error:  # The last two for a bad key.
            raise self._failure("cannot be reached", error) from None

    def _failure(self, what: str, error: Exception) -> DataError:
        reason = " ".join(str(error).split("\nLINE ")[0].split())
        settings = self._mapping.connection
        secrets = [
            str(value) for key, value in settings.items() if re.search("url|pass|pwd|token|secret", key)
        ]
        for secret in filter(None, [*secrets, *re.findall(r":([^:/]+)@", str(settings.get("url", "")))]):
            reason = reason.replace(secret, "***")
        return DataError(f"The warehouse in {self._path.name} {what}: {reason}")


def _close_all(connections: list[Any]) -> None:
    for connection in connections:
        with suppress(Exception):  # It may be broken already, and the first error is the one to report.
            connection.close()
