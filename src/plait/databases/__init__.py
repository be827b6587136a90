"""SQLite and PostgreSQL behind one small interface, for checkpointers and stores to share."""

from __future__ import annotations

from os import PathLike

from plait.databases.base import Database, DuplicateKeyError, LockTimeoutError, Schema, Transaction

__all__ = ["Database", "DuplicateKeyError", "LockTimeoutError", "Schema", "Transaction", "is_postgres_url"]


def is_postgres_url(location: str | PathLike[str]) -> bool:
    return isinstance(location, str) and location.startswith(("postgres://", "postgresql://"))
