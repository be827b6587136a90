"""One attempt's hold on a lane of a job, and the only way in which it writes.

A worker holds no lock between transactions, because a frozen one would keep it. An attempt claims
its lane with a token instead, and every write checks, in its own transaction, that the job is not
over, that the token is still the lane's, and that the thread is as the job left it.

Stream parts, notes and the outcome queue up in the journal behind the checkpoints that they
describe, and are committed with them. So a reader never hears of a step that is then lost.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, Final

from msgspec import Raw
from msgspec.msgpack import decode

from plait.checkpoint.journal import Journal
from plait.checkpoint.records import Row
from plait.checkpoint.sql import SqlSaver, write_in
from plait.checkpoint.storage import Batch
from plait.checkpoint.turns import Queues
from plait.codec import encode
from plait.databases import Transaction
from plait.errors import StorageError, ThreadBusyError
from plait.temporal.formats import Note, Order, Outcome, pack_for_reader
from plait.temporal.jobs import Jobs

ROOT: Final = "|"  # the note about the root graph; no task has this id

# No subgraph's namespace starts with "|".
_PART, _NOTE, _END = "|part", "|note", "|end"
_HEAD: Final = "select coalesce(max(seq), -1) from plait_checkpoints c where c.namespace = '' and c.thread = "


class Superseded(StorageError):
    """Another attempt has taken the lane over."""


class JobOver(StorageError):
    """The job has an outcome, so there is nothing left to do for it."""


class Fence(SqlSaver):
    """The shared checkpointer, as one attempt sees it. Making one claims the lane."""

    def __init__(self, shared: SqlSaver, jobs: Jobs, job: str, lane: str, token: int) -> None:
        shared.setup()
        vars(self).update(vars(shared))
        self.queues = Queues()
        self.jobs, self.job, self._lane, self._token = jobs, job, lane, token
        self.failure: StorageError | None = None  # the database's own, which is never a node's fault
        with self.database.transaction(durable=False) as transaction:
            read = f"thread, request, input, head, ({_HEAD} plait_jobs.thread)"
            if not (row := jobs.lock(transaction, job, "events = events", (), read)):
                raise JobOver(job)
            claimed = transaction.execute(
                "insert into plait_job_lanes values (?, ?, ?, 0) on conflict (job, lane) do update "
                "set token = excluded.token, losses = plait_job_lanes.losses + 1 "
                "where plait_job_lanes.token < excluded.token returning losses",
                (job, lane, token),
            ).fetchall()
            if not claimed:
                raise Superseded(f"A later attempt has taken over run {job}.")
        self.losses: int = claimed[0][0]  # attempts in a row that vanished without saving anything
        self.thread: str = row[0]
        self.order = decode(row[1], type=Order)
        self.begun = row[3] is not None
        self.input = None if self.begun else decode(row[2])
        self._head: int = row[3] if self.begun else row[4]
        self.is_overtaken = self._head != row[4]
        sql = "select task, body from plait_job_notes where job = ?"
        rows = self.database.query(sql, (job,)) if self.begun else []
        self.notes = {task: decode(body, type=Note) for task, body in rows}
        self._has_task_notes = len(self.notes) > 1

    def overtaken(self) -> ThreadBusyError:
        return ThreadBusyError(
            f"Thread {self.thread!r} was changed from outside the fleet during this run, so the run has "
            "stopped. That change and the steps before it are saved. Resume with None as the input."
        )

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            self.failure = self.failure or error
            raise

    def read_records(self, *args: Any) -> list[Row]:
        with self._noting_failure():
            return super().read_records(*args)

    def read_progress(self, *args: Any) -> list[Row]:
        with self._noting_failure():
            return super().read_progress(*args)

    def try_lock(self, key: int) -> bool:
        """A job waits for a local run on its thread to end, but does not keep the lock."""
        if self.begun:
            return True
        with self._noting_failure():
            if free := self.database.is_free(key):
                self._head = self.database.query(f"{_HEAD} ?", (self.thread,))[0][0]
        return free

    def unlock(self, key: int) -> None:
        pass

    def write(self, thread: str, batch: Batch, *, durable: bool) -> None:
        if not batch:
            return
        own: dict[str, list[Row]] = {_PART: [], _NOTE: [], _END: []}
        for key in [key for key in batch.progress if key[0] in own]:
            own[key[0]].append(batch.progress.pop(key))
        head = max((row.seq for row in batch.records if not row.namespace), default=self._head)
        advances = bool(batch or own[_NOTE] or own[_END])
        # A step that is lost runs again under other task ids, so each is synced. Tokens need not be.
        with self._noting_failure(), self.database.transaction(durable=advances) as transaction:
            events = self._check(transaction, head, len(own[_PART]), advances)
            if batch:
                write_in(transaction, thread, batch)
            if own[_PART]:
                parts = encode([Raw(row.body) for row in own[_PART]])
                transaction.execute(
                    "insert into plait_job_events values (?, ?, ?)", (self.job, events, parts)
                )
            self._write_notes(transaction, own[_NOTE], step_is_over=head != self._head)
            for row in own[_END]:
                if row.body:
                    self.jobs.end_in(transaction, self.job, row.body)
        self._head, self.begun = head, True

    def _check(self, transaction: Transaction, head: int, parts: int, advances: bool) -> int:
        """Returns how many stream parts the job has, with these."""
        changes, read = "head = ?, events = events + ?, input = null", f"events, ({_HEAD} plait_jobs.thread)"
        if not (row := self.jobs.lock(transaction, self.job, changes, (head, parts), read)):
            raise JobOver(self.job)
        # The next claim adds one, so that it finds none.
        losses = "-1" if advances else "losses"
        sql = f"update plait_job_lanes set losses = {losses} where job = ? and lane = ? and token = ?"
        if not transaction.execute(sql, (self.job, self._lane, self._token)).rowcount:
            raise Superseded(f"A later attempt has taken over run {self.job}, so this one's work is dropped.")
        if row[1] != self._head:
            raise self.overtaken()
        return int(row[0])

    def _write_notes(self, transaction: Transaction, rows: list[Row], *, step_is_over: bool) -> None:
        if step_is_over and self._has_task_notes:
            transaction.execute("delete from plait_job_notes where job = ? and task <> ?", (self.job, ROOT))
            self._has_task_notes = False
        if rows:
            transaction.executemany(
                "insert into plait_job_notes values (?, ?, ?) "
                "on conflict (job, task) do update set body = excluded.body",
                [(self.job, row.task, row.body) for row in rows],
            )
            self._has_task_notes |= any(row.task != ROOT for row in rows)

    def release(self, outcome: Outcome | None) -> Row:
        """The row that ends this attempt, and with an outcome the job."""
        return Row(_END, 0, _END, encode(outcome) if outcome else b"")


class JobJournal(Journal):
    """Writes every step before the next begins, and stays open until the attempt adds its ending."""

    def __init__(self, fence: Fence) -> None:
        super().__init__(fence, fence.thread, "async")
        self.fence = fence
        self._parts = count()

    def add(self, row: Row, *, due: bool = True) -> None:
        super().add(row, due=True)

    def add_part(self, part: Any) -> None:
        self.add(Row(_PART, next(self._parts), _PART, encode(pack_for_reader(part))))

    def add_note(self, task: str, note: Note) -> None:
        self.add(Row(_NOTE, 0, task, encode(note)))

    def close(self) -> None:
        pass

    def finish(self, outcome: Outcome | None, *, discard: bool = False) -> None:
        """Write what is waiting, unless told to `discard` it, and give up the lane."""
        ending = self.fence.release(outcome)
        if self.fence.failure:
            raise self.fence.failure
        if discard:
            self.fence.write(self.thread, Batch(progress={ending[:3]: ending}), durable=True)
        else:
            self.add(ending)
            super().close()
        if self.fence.failure:  # of a write that was under way, and took the ending along
            raise self.fence.failure
