"""Stores: memory that all threads share, as dicts under a namespace and a key."""

from __future__ import annotations

from os import PathLike

from plait.databases import is_postgres_url
from plait.store.base import BaseStore, IndexConfig, TTLConfig
from plait.store.memory import InMemoryStore
from plait.store.namespaces import InvalidNamespaceError
from plait.store.operations import GetOp, Item, ListNamespacesOp, MatchCondition, PutOp, SearchItem, SearchOp
from plait.store.parts import for_everyone
from plait.store.postgres import AsyncPostgresStore, PostgresStore
from plait.store.sqlite import AsyncSqliteStore, SqliteStore

__all__ = [
    "AsyncPostgresStore",
    "AsyncSqliteStore",
    "BaseStore",
    "GetOp",
    "InMemoryStore",
    "IndexConfig",
    "InvalidNamespaceError",
    "Item",
    "ListNamespacesOp",
    "MatchCondition",
    "PostgresStore",
    "PutOp",
    "SearchItem",
    "SearchOp",
    "SqliteStore",
    "TTLConfig",
    "for_everyone",
    "open_store",
]


def open_store(
    location: str | PathLike[str], *, index: IndexConfig | None = None, ttl: TTLConfig | None = None
) -> SqliteStore | PostgresStore:
    """A store for a `postgresql://` URL or the path of a SQLite file. Close it when done."""
    return (PostgresStore if is_postgres_url(location) else SqliteStore)(location, index=index, ttl=ttl)
