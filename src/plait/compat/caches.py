"""`SqliteCache`: a node cache that outlasts the process, kept in a SQLite store."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any

from plait.cache import BaseCache, FullKey, Namespace
from plait.store import GetOp, PutOp, SqliteStore

_ROOT = "node-cache"
_PAGE = 500


def _place(namespace: Namespace) -> tuple[str, str]:
    """A cache's namespace may have dots and empty parts, which a store's may not."""
    return _ROOT, blake2b(json.dumps(namespace).encode(), digest_size=16).hexdigest()


class SqliteCache(BaseCache):
    """Keeps the results of cached nodes in the file at `path`. Entries that LangGraph wrote there are not read."""

    def __init__(self, *, path: str) -> None:
        self._store = SqliteStore(path)

    def get(self, keys: Sequence[FullKey]) -> dict[FullKey, Any]:
        """The values of those keys that are present and have not expired."""
        items = self._store.batch([GetOp(_place(namespace), key, False) for namespace, key in keys])
        return {key: item.value["value"] for key, item in zip(keys, items, strict=True) if item}

    def set(self, pairs: Mapping[FullKey, tuple[Any, float | None]]) -> None:
        """Store each value, with its time to live in seconds or None. Expired entries are deleted."""
        self._store.batch(
            PutOp(_place(namespace), key, {"value": value}, ttl=None if seconds is None else seconds / 60)
            for (namespace, key), (value, seconds) in pairs.items()
        )
        self._store.sweep_ttl()

    def clear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        """Delete the entries of these namespaces, or of all."""
        for prefix in [(_ROOT,)] if namespaces is None else map(_place, namespaces):
            while items := self._store.search(prefix, limit=_PAGE):
                self._store.batch(PutOp(item.namespace, item.key, None) for item in items)
