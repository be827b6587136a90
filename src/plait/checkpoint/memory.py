"""Threads in this process's memory, held as the same bytes that a database would hold."""

from __future__ import annotations

import builtins
import threading
from bisect import bisect_right, insort
from datetime import timedelta
from operator import attrgetter

from plait.checkpoint.base import BaseCheckpointSaver
from plait.checkpoint.expiry import ThreadTTL
from plait.checkpoint.records import Row
from plait.checkpoint.storage import DEFAULT_LOCK_TIMEOUT, Batch, overtaken

_SEQ = attrgetter("seq")


class _Namespace:
    def __init__(self) -> None:
        self.records: list[Row] = []
        self.progress: dict[int, dict[str, Row]] = {}

    def newest(self, upto: int, count: int) -> list[Row]:
        stop = bisect_right(self.records, upto, key=_SEQ)
        return self.records[max(stop - count, 0) : stop][::-1]


class InMemorySaver(BaseCheckpointSaver):
    """A checkpointer for tests and experiments: its threads end with the process."""

    blocks = False

    def __init__(
        self,
        *,
        lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
        serde: object = None,
        ttl: ThreadTTL | timedelta | None = None,
    ) -> None:
        self._threads: dict[str, dict[str, _Namespace]] = {}
        self._mutex = threading.Lock()
        super().__init__(lock_timeout=lock_timeout, serde=serde, ttl=ttl)

    def _find(self, thread: str, namespace: str) -> _Namespace:
        """An empty one, which is not kept, if there is none."""
        return self._threads.get(thread, {}).get(namespace) or _Namespace()

    def write(self, thread: str, batch: Batch, *, durable: bool) -> None:
        with self._mutex:
            for row in batch.records:
                last = self._find(thread, row.namespace).newest(row.seq, 1)
                if last and last[0].seq == row.seq and row.namespace not in batch.dropped:
                    raise overtaken(thread)
            spaces = self._threads.setdefault(thread, {})
            for namespace in batch.dropped:
                spaces.pop(namespace, None)
            for namespace, seq in batch.dropped_progress:
                self._find(thread, namespace).progress.pop(seq, None)
            for row in (*batch.records, *batch.progress.values()):
                space = spaces[row.namespace] = self._find(thread, row.namespace)
                if row.task:
                    space.progress.setdefault(row.seq, {})[row.task] = row
                else:
                    insort(space.records, row, key=_SEQ)
            if not spaces:
                del self._threads[thread]

    def read_records(self, thread: str, namespace: str, upto: int, count: int) -> builtins.list[Row]:
        with self._mutex:
            return self._find(thread, namespace).newest(upto, count)

    def read_progress(self, thread: str, namespace: str, seq: int) -> builtins.list[Row]:
        with self._mutex:
            return [*self._find(thread, namespace).progress.get(seq, {}).values()]

    def thread_ids(self) -> builtins.list[str]:
        return sorted(self._threads.copy())

    def namespaces(self, thread: str) -> builtins.list[str]:
        return sorted(self._threads.get(thread, {}).copy())


MemorySaver = InMemorySaver
