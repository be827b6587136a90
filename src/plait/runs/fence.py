"""One attempt's view of the checkpointer, and the only way in which it writes.

Every write begins by locking the run's row, so the writes of a run happen one after another. It goes on
only if the run is not over, the attempt's token is still the highest, and the thread is as the run
left it. A lock could not promise that, since a process can lose its lock and live on.

The row also counts the attempt's writes. If a database server has crashed and lost the last few, or has
committed one without saying so, the counts differ, and a new attempt goes on from what is really there.

The thread's lock is there only to make other programs queue. A replica holds it. A Temporal worker merely
waits for it to be free, because a run's lanes are in several processes at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from plait.checkpoint.log import LATEST
from plait.checkpoint.records import Row
from plait.checkpoint.sql import SqlSaver
from plait.checkpoint.storage import Batch, Storage
from plait.codec import encode
from plait.databases import Transaction
from plait.errors import StorageError, ThreadBusyError
from plait.runs import event_log, holders, rollback, run_table
from plait.runs.claims import HEAD_OF, RELEASE, Claim, refusal
from plait.runs.event_log import StoredEvent
from plait.runs.formats import ROOT, Note, Outcome
from plait.runs.rows import UNFINISHED, RunRow


@dataclass(frozen=True, slots=True)
class Ending:
    run: RunRow  # as it is once it has ended
    outcome: Outcome
    prepare: Callable[[Transaction], None] | None = None
    """Writes what else follows from it. That comes first, since whoever locks a thread's row does so first."""


@dataclass(slots=True)
class Entry:
    """What one transaction writes."""

    batch: Batch = field(default_factory=Batch)
    events: Sequence[StoredEvent] = ()
    notes: dict[str, Note] = field(default_factory=dict)
    is_last: bool = False  # of this attempt
    ending: Ending | None = None

    @property
    def gets_on(self) -> bool:
        return bool(self.batch or self.notes or self.is_last)


class Fence(Storage):
    def __init__(self, shared: SqlSaver, claim: Claim) -> None:
        super().__init__(lock_timeout=shared.lock_timeout)
        self.recent, self.expiry = shared.recent, shared.expiry
        if claim.holder is None:  # lanes of one run must not queue behind each other
            self.queues.calls = shared.queues.calls
        else:
            self.queues = shared.queues
        self.claim, self.database, self._shared = claim, shared.database, shared
        self.begun = claim.head is not None  # whether the run has taken its input
        self.failure: StorageError | None = None  # the database's own, which is never a node's fault
        self._head = claim.head  # None until the thread has been read
        self._has_task_notes = bool(claim.notes.keys() - {ROOT})
        self._has_lock = False
        self._writes = 0

    def overtaken(self) -> ThreadBusyError:
        outside = "the fleet" if self.claim.holder is None else "the server"
        return ThreadBusyError(
            f"Thread {self.claim.run.thread_id!r} was changed from outside {outside} during this run, so the "
            "run has stopped. That change and the steps before it are saved. Resume with None as the input."
        )

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except ThreadBusyError:
            raise
        except StorageError as error:
            self.failure = self.failure or error
            raise

    def read_records(self, thread: str, namespace: str, upto: int, count: int) -> list[Row]:
        with self._noting_failure():
            rows = self._shared.read_records(thread, namespace, upto, count)
        if self._head is None and not namespace and upto == LATEST:
            self._head = rows[0].seq if rows else -1
        return rows

    def read_progress(self, thread: str, namespace: str, seq: int) -> list[Row]:
        with self._noting_failure():
            return self._shared.read_progress(thread, namespace, seq)

    def thread_ids(self) -> list[str]:
        return self._shared.thread_ids()

    def namespaces(self, thread: str) -> list[str]:
        with self._noting_failure():
            return self._shared.namespaces(thread)

    def try_lock(self, key: int) -> bool:
        with self._noting_failure():
            if self.claim.holder is None:
                return self.begun or self.database.is_free(key)
            self._has_lock = self._shared.try_lock(key)
            return self._has_lock or holders.frozen_one_had(self.database, self.claim.run.thread_id)

    def unlock(self, key: int) -> None:
        if self._has_lock:
            self._shared.unlock(key)

    def write(self, thread: str, batch: Batch, *, durable: bool) -> None:
        self.commit(Entry(batch), durable=durable)

    def commit(self, entry: Entry, *, durable: bool) -> int:
        """Returns the id of the entry's last event."""
        head = -1 if "" in entry.batch.dropped else self._head
        head = max((row.seq for row in entry.batch.records if not row.namespace), default=head)
        begun = self.begun or ROOT in entry.notes
        last_ids: list[int] = []

        def guard(transaction: Transaction) -> None:
            last_ids.append(self._guard(entry, head, begun, transaction))

        # Readers outlive a crash of a database server, so the ids of the events that they saw must too.
        durable = durable or (bool(entry.events) and self.database.is_a_server)
        with self._noting_failure():
            self._shared.write(self.claim.run.thread_id, entry.batch, durable=durable, guard=guard)
        self._has_task_notes = self._has_task_notes and head == self._head
        self._has_task_notes |= bool(entry.notes.keys() - {ROOT})
        self._head, self.begun = head, begun
        self._writes += 1
        return last_ids[-1]

    def _guard(self, entry: Entry, head: int | None, begun: bool, transaction: Transaction) -> int:
        run, ending = self.claim.run, entry.ending
        if ending and ending.prepare:
            ending.prepare(transaction)
        changes: dict[str, object] = {}
        if begun:
            changes |= {"head": head, "input": None}
        if ending:
            changes |= run_table.ended_columns(ending.run, ending.outcome)
        elif ROOT in entry.notes:
            changes["note"] = self._root_note(entry.notes[ROOT], transaction)
        stored_head = self._check(entry, changes, transaction)
        if self._head not in (None, stored_head) and (entry.batch or entry.notes):
            raise self.overtaken()
        last_id = event_log.append(run.run_id, entry.events, transaction) if entry.events else 0
        if not ending:
            self._write_notes(entry.notes, transaction, step_is_over=head != self._head)
        elif self._has_task_notes or self.claim.holder is None or run.attempt > 1:  # or it has neither
            run_table.erase_lanes_and_notes(run.run_id, transaction)
        return last_id

    def _root_note(self, note: Note, transaction: Transaction) -> bytes:
        run = self.claim.run
        if run.kind == "http" and not self.begun and self._head is not None:
            note.progress_before = rollback.open_progress(run.thread_id, self._head, transaction)
        return encode(note)

    def _check(self, entry: Entry, changes: dict[str, object], transaction: Transaction) -> int:
        """Lock the run, make `changes` to its row, and return the seq of its thread's head."""
        claim, run_id = self.claim, self.claim.run.run_id
        counts = "writes = writes + 1, claims = 0" if entry.gets_on else "writes = writes + 1"
        is_ours, ours = "token = ? and writes = ?", [claim.token, self._writes]
        assignments, conditions = [f"{name} = ?" for name in changes], ["run_id = ?", UNFINISHED]
        # A replica's attempt at a cancelled run may still save what it has, since nothing else has begun yet.
        if claim.holder is None or entry.ending:
            conditions.append("cancel_action is null")
        if claim.holder is not None and entry.is_last and not entry.ending:
            assignments.append(RELEASE)
        assignments.append("token = token" if claim.lane else counts)
        conditions.append("holder is null" if claim.lane else is_ours)
        sql = (
            f"update plait_runs set {', '.join(assignments)} where {' and '.join(conditions)} "
            f"returning ({HEAD_OF} plait_runs.thread_id)"
        )
        rows = transaction.execute(sql, [*changes.values(), run_id, *([] if claim.lane else ours)]).fetchall()
        if rows and claim.lane:
            sql = f"update plait_run_lanes set {counts} where run_id = ? and lane = ? and {is_ours}"
            if not transaction.execute(sql, (run_id, claim.lane, *ours)).rowcount:
                rows = []
        if not rows:
            raise refusal(run_id, transaction)
        return int(rows[0][0])

    def _write_notes(self, notes: dict[str, Note], transaction: Transaction, *, step_is_over: bool) -> None:
        run_id = self.claim.run.run_id
        if step_is_over and self._has_task_notes:
            transaction.execute("delete from plait_run_notes where run_id = ?", (run_id,))
        if rows := [(run_id, task, encode(note)) for task, note in notes.items() if task != ROOT]:
            transaction.executemany(
                "insert into plait_run_notes values (?, ?, ?) "
                "on conflict (run_id, task) do update set body = excluded.body",
                rows,
            )
