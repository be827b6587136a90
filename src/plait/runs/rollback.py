"""Taking back what a run wrote to its thread.

A run only appends checkpoints, each of which names it. But it also changes and deletes the progress of
the step that it began in: the questions that were open, and the tasks that had finished. So that is
copied into the run's note as it begins, and a thread that was paused is paused again.
"""

from __future__ import annotations

from itertools import takewhile

from plait.checkpoint.log import Log
from plait.checkpoint.records import Row
from plait.checkpoint.storage import Storage
from plait.databases import Transaction
from plait.runs.claims import Claim
from plait.runs.formats import ROOT

_OPEN = "thread = ? and (namespace <> '' or seq >= ?)"


def open_progress(thread_id: str, head: int, transaction: Transaction) -> list[Row]:
    """The rows that a run could change, if it begins when the root's latest seq is `head`."""
    if head < 0:
        return []
    sql = f"select namespace, seq, task, body from plait_progress where {_OPEN}"
    return [Row(*row) for row in transaction.execute(sql, (thread_id, head)).fetchall()]


class Rollback:
    """Reads the thread when it is made. The claim must keep every attempt off it until it is applied."""

    def __init__(self, storage: Storage, claim: Claim) -> None:
        run_id, self._thread = claim.run.run_id, claim.run.thread_id
        log = Log(storage, self._thread, hides_expired=False)
        self._first_seqs: dict[str, int] = {}  # by namespace, of the run's own records
        self._progress: list[Row] | None = None
        self.head = log.head("")
        """Where the thread will stand."""
        if claim.is_overtaken:  # another program has built on these checkpoints
            return
        for namespace in storage.namespaces(self._thread):
            for record in takewhile(
                lambda each: each.metadata.get("run_id") == run_id, log.newest_first(namespace)
            ):
                self._first_seqs[namespace] = record.seq
        if "" in self._first_seqs:
            self.head = next(log.newest_first("", self._first_seqs[""] - 1), None)
        if ROOT in claim.notes:
            self._progress = claim.notes[ROOT].progress_before

    def apply(self, transaction: Transaction) -> None:
        if tails := [(self._thread, namespace, seq) for namespace, seq in self._first_seqs.items()]:
            for table in ("plait_checkpoints", "plait_progress"):
                sql = f"delete from {table} where thread = ? and namespace = ? and seq >= ?"
                transaction.executemany(sql, tails)
        if self._progress is not None:
            head = self.head.seq if self.head else 0
            transaction.execute(f"delete from plait_progress where {_OPEN}", (self._thread, head))
        if self._progress:
            rows = [(self._thread, *row) for row in self._progress]
            transaction.executemany("insert into plait_progress values (?, ?, ?, ?, ?)", rows)
