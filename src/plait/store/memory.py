"""A store that lasts as long as the process."""

from __future__ import annotations

import threading
from collections.abc import Sequence

from plait.store import vectors
from plait.store.base import IndexConfig, TTLConfig
from plait.store.builtin import BuiltinStore, Change, Ranking
from plait.store.records import StoredItem


class InMemoryStore(BuiltinStore):
    """Keeps copies, encoded as the databases do. Without a query, a search lists the oldest item first.

    >>> from plait.store import InMemoryStore
    >>> store = InMemoryStore()
    >>> store.put(("users", "ada"), "food", {"likes": "pizza"})
    >>> store.get(("users", "ada"), "food").value
    {'likes': 'pizza'}
    """

    def __init__(self, *, index: IndexConfig | None = None, ttl: TTLConfig | None = None) -> None:
        super().__init__(index=index, ttl=ttl)
        self._mutex = threading.Lock()
        self._records: dict[bytes, StoredItem] = {}
        self._vectors: dict[bytes, dict[bytes, Sequence[bytes]]] = {}  # by namespace, then by id

    def _load(self, ids: Sequence[bytes], now: int) -> list[StoredItem]:
        with self._mutex:
            return [record for id in ids if (record := self._records.get(id)) and record.is_live(now)]

    def _rank(self, prefix: bytes, query: bytes | None, count: int, now: int) -> Ranking:
        with self._mutex:
            found = [
                (id, own)
                for namespace, members in self._vectors.items()
                if namespace.startswith(prefix)
                for id, own in members.items()
                if self._records[id].is_live(now)
            ]
        if query is None:
            return [(id, None) for id, _ in found]
        return vectors.rank(query, ((id, vector) for id, own in found for vector in (None, *own)))

    def _namespaces(self, prefix: bytes, now: int) -> list[bytes]:
        with self._mutex:
            return [
                namespace
                for namespace, members in self._vectors.items()
                if namespace.startswith(prefix) and any(self._records[id].is_live(now) for id in members)
            ]

    def _write(self, changes: Sequence[Change]) -> None:
        with self._mutex:
            for id, record, own in changes:
                old = self._records.get(id)
                if old and record and old.is_live(record.updated_at):
                    record = record._replace(created_at=old.created_at)
                elif old:
                    self._remove(old)
                if record:
                    self._records[id] = record
                    self._vectors.setdefault(record.namespace, {})[id] = own

    def _remove(self, record: StoredItem) -> None:
        members = self._vectors[record.namespace]
        del self._records[record.id], members[record.id]
        if not members:
            del self._vectors[record.namespace]

    def _refresh(self, ids: Sequence[bytes], now: int) -> None:
        with self._mutex:
            for id in ids:
                if (record := self._records.get(id)) and record.ttl is not None:
                    self._records[id] = record._replace(expires_at=now + record.ttl)

    def _delete_expired(self, now: int) -> int:
        with self._mutex:
            expired = [record for record in self._records.values() if not record.is_live(now)]
            for record in expired:
                self._remove(record)
            return len(expired)
