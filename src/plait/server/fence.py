"""Keeping a superseded attempt off its thread.

A replica can lose its lock and live on, as when PostgreSQL restarts. Its successor reads the thread to
see what is left to do, and that answer holds only if the old attempt can write nothing more.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from plait.databases import Database, DuplicateKeyError, Transaction
from plait.errors import StorageError, ThreadBusyError
from plait.server import run_table
from plait.server.tables import RunRow


class FencedDatabase:
    """The database, but each transaction first confirms that the attempt is still the run's latest."""

    def __init__(self, database: Database, run: RunRow, *, locks_rows: bool) -> None:
        self._database, self._run, self._locks_rows = database, run, locks_rows
        self.failed = False  # whether a write failed through no fault of the run's

    def __getattr__(self, name: str) -> Any:
        return getattr(self._database, name)

    @contextmanager
    def transaction(self, *, durable: bool = True, evictable: bool = False) -> Iterator[Transaction]:
        try:
            with self._database.transaction(durable=durable) as transaction:
                if not run_table.is_current(self._run, transaction, lock=self._locks_rows):
                    raise ThreadBusyError(f"A later attempt has taken over run {self._run.run_id}.")
                yield transaction
            self.failed = False  # the checkpointer has tried again
        except StorageError as error:
            self.failed = self.failed or not isinstance(error, DuplicateKeyError)
            raise
