"""Writing a thread: one run's turn at it, and the rows that are waiting for the next transaction.

There is no background writer. Tasks add rows from any thread, which is quick, and the run calls
`flush` where it can afford to wait. One flush writes at a time, and goes on until nothing is left,
so rows that arrive meanwhile share its next transaction. What is on disk is always a prefix of what
was added. Only the last flush waits for the disk, unless the durability is "sync".

A run may let go of the thread while it has nothing to do. It then writes again only if it can have
the thread straight back, and finds it exactly as it left it.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable

from plait.checkpoint.log import LATEST, Log
from plait.checkpoint.records import Row
from plait.checkpoint.storage import Batch, Storage
from plait.checkpoint.turns import Turn
from plait.errors import ThreadBusyError
from plait.types import Durability


class Journal:
    """Shared by a run and its subgraphs, on any thread. Rows reach storage in the order they were added."""

    stores_events = False
    """Whether the run's stream is written here too, so that nobody hears of a row before it is stored."""

    def __init__(self, storage: Storage, thread: str, durability: Durability) -> None:
        self.storage, self.thread, self.durability = storage, thread, durability
        self.log = Log(storage, thread)
        self.turn = Turn(storage, thread)
        self.due = False  # whether anything is waiting that should not wait for the next step
        self.flushing = False  # whether a flush under way will take a row that is added now
        self.open_namespaces: set[str] = set()  # of the subgraphs that are running
        self._batch = Batch()
        self._unsynced = self._closed = False
        self._failure: BaseException | None = None
        self._left_as: dict[str, list[Row]] | None = None  # the thread's last rows, while it is let go of
        self._adding = threading.Lock()
        self._writing = threading.Lock()

    def add(self, row: Row, *, due: bool = True) -> None:
        with self._adding:
            if row.task:
                self._batch.progress[row.namespace, row.seq, row.task] = row
            else:
                self._batch.records.append(row)
            self.due = self.due or due

    def drop_progress(self, namespace: str, seq: int) -> None:
        """Delete the progress of the step after a checkpoint, whether it is stored or still waiting."""
        with self._adding:
            self._batch.progress = {
                key: row for key, row in self._batch.progress.items() if key[:2] != (namespace, seq)
            }
            self._batch.dropped_progress.append((namespace, seq))

    def expect_events(self, source: object) -> None:
        """`source` is about to add rows and tell of them. One that `stores_events` writes both or neither."""

    def has_events(self, source: object) -> None:
        """`source` has told all that it will of its rows. Saying so twice is harmless."""

    def flush(self, *, last: bool = False) -> None:
        """Write everything that is waiting. After the `last` flush, others do nothing."""
        with self._writing:
            if self._closed:  # a late write from a thread that outlived its run
                return
            self._closed = last
            self._write(durable=last or self.durability == "sync")

    def _write(self, *, durable: bool) -> None:
        # Later rows build on the lost ones, so none of them may be written. It is raised each
        # time, since a node may have caught it, and the run must not end as if it were saved.
        if self._failure:
            raise self._failure
        try:
            while (batch := self._take(durable)) is not None:
                self._hold_again()
                self.storage.write(self.thread, batch, durable=durable)
                self._unsynced = not durable
        except BaseException as error:
            self._failure, self.flushing = error, False
            raise

    def _take(self, durable: bool) -> Batch | None:
        # Under the lock of `add`, so whoever adds a row and then sees `flushing` knows that it will be taken.
        with self._adding:
            self.flushing = bool(self._batch) or (durable and self._unsynced)
            if not self.flushing:
                return None
            batch, self._batch, self.due = self._batch, Batch(), False
            return batch

    @property
    def holds_thread(self) -> bool:
        return self._left_as is None and not self._closed

    def let_go(self) -> None:
        """Sync everything to disk, and leave the thread to others until it is needed again."""
        with self._writing:
            if not self.holds_thread:
                return
            try:
                self._write(durable=True)
                self._left_as = self._last_rows(["", *self.open_namespaces.copy()])
            except BaseException as error:
                self._failure, self._left_as = error, {}
                raise
            finally:
                self.turn.end()

    def take_back(self) -> None:
        """Raises `ThreadBusyError` if another writer has, or has had, the thread since `let_go`."""
        with self._writing:
            if self._failure:
                raise self._failure
            if self._closed:
                return
            try:
                self._hold_again()
            except BaseException as error:
                self._failure = error
                raise

    def _hold_again(self) -> None:
        if self._left_as is None:
            return
        self.turn = Turn(self.storage, self.thread)
        try:
            if self.turn.take_if_free() and self._last_rows(self._left_as) == self._left_as:
                self._left_as = None
                return
        finally:
            if self._left_as is not None:
                self.turn.end()
        raise ThreadBusyError(
            f"This stream was left unread, so its run gave way to another writer of thread {self.thread!r}, "
            "and has stopped at its last checkpoint. Read the thread with get_state, or go on from where it "
            "stands now with None as the input."
        )

    def _last_rows(self, namespaces: Iterable[str]) -> dict[str, list[Row]]:
        """In each namespace, the latest checkpoint and the progress of the step after it."""
        rows = {}
        for namespace in namespaces:
            head = self.storage.read_records(self.thread, namespace, LATEST, 1)
            progress = self.storage.read_progress(self.thread, namespace, head[0].seq) if head else []
            rows[namespace] = [*head, *sorted(progress)]
        return rows

    def close(self) -> None:
        """Sync everything to disk and give up the thread."""
        try:
            self.flush(last=True)
        finally:
            self.turn.end()
