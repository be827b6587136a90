"""Caches for nodes and tasks that have a `CachePolicy`."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

__all__ = ["BaseCache", "InMemoryCache"]

Namespace: TypeAlias = tuple[str, ...]
FullKey: TypeAlias = tuple[Namespace, str]


class BaseCache(ABC):
    """Plait stores bytes in a cache, and calls it off the event loop unless `blocks` is false."""

    blocks: ClassVar[bool] = True

    @abstractmethod
    def get(self, keys: Sequence[FullKey]) -> dict[FullKey, Any]:
        """The values of those keys that are present and have not expired."""

    @abstractmethod
    def set(self, pairs: Mapping[FullKey, tuple[Any, float | None]]) -> None:
        """Store each value, with its time to live in seconds or None."""

    @abstractmethod
    def clear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        """Forget the entries in these namespaces, or all entries."""


class InMemoryCache(BaseCache):
    """Keeps the `max_entries` most recently used values."""

    blocks = False

    def __init__(self, *, max_entries: int = 10_000) -> None:
        self.max_entries = max_entries
        self._entries: OrderedDict[FullKey, tuple[Any, float]] = OrderedDict()
        self._mutex = threading.Lock()

    def get(self, keys: Sequence[FullKey]) -> dict[FullKey, Any]:
        found = {}
        with self._mutex:
            for key in keys:
                if (entry := self._entries.pop(key, None)) and entry[1] > time.monotonic():
                    self._entries[key], found[key] = entry, entry[0]
        return found

    def set(self, pairs: Mapping[FullKey, tuple[Any, float | None]]) -> None:
        with self._mutex:
            for key, (value, ttl) in pairs.items():
                self._entries[key] = value, float("inf") if ttl is None else time.monotonic() + ttl
                self._entries.move_to_end(key)
            while len(self._entries) > self.max_entries:
                self._entries.popitem(last=False)

    def clear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        with self._mutex:
            for key in [key for key in self._entries if namespaces is None or key[0] in namespaces]:
                del self._entries[key]
