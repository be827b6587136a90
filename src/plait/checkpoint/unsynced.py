"""Finding out what a database server has lost in a crash, so that it can be written again.

A step is committed without waiting for the disk. If the server crashes just then, or fails over, the run
lives on and connects again, to a database that lacks its last steps. Building on them would damage the thread,
and ending would acknowledge what is not stored. So a run keeps its batches until they are synced, and each of
its writes first looks for the one before. A server only ever loses the end of what it was given.
"""

from __future__ import annotations

from plait.checkpoint.records import Row
from plait.checkpoint.storage import Batch
from plait.databases import Transaction

_MOST_BATCHES, _MOST_BYTES = 64, 2**22
_ROW = "where thread = ? and namespace = ? and seq = ? and substr(body, length(body) - 3) = ?"


class Unsynced:
    """The batches that the holder of one thread has written since its last durable one."""

    def __init__(self) -> None:
        self._batches: list[Batch] = []
        self._bytes = 0

    def must_sync(self, batch: Batch) -> bool:
        """A thread's first rows are synced, or their loss could not be told from the thread's deletion."""
        starts_thread = any(row.seq == 0 and not row.namespace for row in batch.records)
        return (
            starts_thread or len(self._batches) >= _MOST_BATCHES or self._bytes + _size(batch) > _MOST_BYTES
        )

    def note(self, batch: Batch, *, durable: bool) -> None:
        if durable:
            self._batches, self._bytes = [], 0
        elif batch.records or batch.progress:
            self._batches.append(batch)
            self._bytes += _size(batch)

    def lost(self, transaction: Transaction, thread: str) -> list[Batch]:
        """Oldest first. Another writer may have removed them instead, and then they will be refused."""
        stored = len(self._batches)
        while stored and not _is_there(transaction, thread, _last_row(self._batches[stored - 1])):
            stored -= 1
        return self._batches[stored:]


def _size(batch: Batch) -> int:
    return sum(len(row.body) for row in (*batch.records, *batch.progress.values()))


def _last_row(batch: Batch) -> Row:
    """A record if there is one, since the run itself replaces and drops progress."""
    return batch.records[-1] if batch.records else next(reversed(batch.progress.values()))


def _is_there(transaction: Transaction, thread: str, row: Row) -> bool:
    key = thread, row.namespace, row.seq, row.body[-4:]  # its checksum
    if row.task:
        found = transaction.execute(f"select 1 from plait_progress {_ROW} and task = ?", (*key, row.task))
    else:
        found = transaction.execute(f"select 1 from plait_checkpoints {_ROW}", key)
    return bool(found.fetchall())
