"""Jobs: runs that have been handed to the fleet, and everything of theirs that is kept out of Temporal.

Every transaction on a job begins by locking its row, so they happen one after another, and
none can change a job that has an outcome.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, Final, NamedTuple
from uuid import uuid4

from msgspec.msgpack import decode

from plait.codec import MAX_BYTES, Tree, encode
from plait.databases import Database, Schema, Transaction
from plait.errors import SerializationError
from plait.temporal.formats import Order, Outcome, RemoteError

SCHEMA = Schema(
    "jobs",
    1,
    (
        "create table if not exists plait_job_database (one integer primary key, identity text not null)",
        """create table if not exists plait_jobs (
            id text primary key, thread text not null, changed bigint not null, request {blob}, input {blob},
            head integer, events bigint not null default 0, outcome {blob})""",
        "create index if not exists plait_jobs_by_age on plait_jobs (changed)",
        """create table if not exists plait_job_lanes (
            job text not null, lane text not null, token bigint not null, losses integer not null,
            primary key (job, lane))""",
        """create table if not exists plait_job_notes (
            job text not null, task text not null, body {blob} not null, primary key (job, task))""",
        """create table if not exists plait_job_events (
            job text not null, upto bigint not null, body {blob} not null, primary key (job, upto))""",
    ),
    uses_returning=True,
)

_LABEL: Final = "plait job"
_PAGE: Final = 500
_EVENT_ROWS: Final = 32

_EVICT: Final = f"""
    select pg_terminate_backend(pid) from pg_stat_activity
    where application_name = '{_LABEL}' and usename = current_user and datname = current_database()
        and wait_event_type = 'Client' and state_change < now() - interval '3 seconds'
        and pid in (select unnest(pg_blocking_pids(pid)) from pg_stat_activity where wait_event_type = 'Lock')
"""


class Pending(NamedTuple):
    """A job without an outcome. `changed` is when it was submitted, in milliseconds since 1970."""

    id: str
    thread: str
    changed: int
    order: Order
    begun: bool


def _now() -> int:
    return time.time_ns() // 1_000_000


class Jobs:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.on_postgres = database.blob == "bytea"
        database.prepare(SCHEMA)
        with database.transaction() as transaction:
            transaction.execute(
                "insert into plait_job_database values (1, ?) on conflict do nothing", (uuid4().hex[:8],)
            )
        self.identity: str = database.query("select identity from plait_job_database")[0][0]

    def add(self, job: str, thread: str, order: Order, value: Tree) -> None:
        """Adding a job again changes nothing."""
        request, body = encode(order), encode(value)
        if len(request) + len(body) > MAX_BYTES:
            raise SerializationError(
                f"A run's input, config and context cannot be more than {MAX_BYTES >> 20} MiB. "
                "Keep the data elsewhere and pass a reference to it."
            )
        with self.database.transaction() as transaction:
            transaction.execute(
                "insert into plait_jobs (id, thread, changed, request, input) values (?, ?, ?, ?, ?) "
                "on conflict do nothing",
                (job, thread, _now(), request, body),
            )

    def lock(self, transaction: Transaction, job: str, changes: str, values: Sequence[Any], read: str) -> Any:
        """Apply `changes` to a job that has no outcome and return the columns `read`, or else None."""
        label = f"set_config('application_name', '{_LABEL}', true)" if self.on_postgres else "0"
        sql = f"update plait_jobs set {changes} where id = ? and outcome is null returning {read}, {label}"
        rows = transaction.execute(sql, (*values, job)).fetchall()
        return rows[0][:-1] if rows else None

    def evict_frozen(self) -> None:
        """Roll back transactions that hold others up because their process stopped half way."""
        if self.on_postgres:
            self.database.query(_EVICT)

    def end(self, job: str, outcome: Outcome) -> None:
        with self.database.transaction() as transaction:
            self.end_in(transaction, job, encode(outcome))

    def end_in(self, transaction: Transaction, job: str, outcome: bytes) -> None:
        # The request goes at once, since a config or a context may hold credentials.
        changes = "outcome = ?, changed = ?, request = null, input = null"
        if self.lock(transaction, job, changes, (outcome, _now()), "id"):
            for table in ("plait_job_lanes", "plait_job_notes"):
                transaction.execute(f"delete from {table} where job = ?", (job,))

    def pending(self, job: str) -> Pending | None:
        sql = "select thread, changed, request, head from plait_jobs where id = ? and outcome is null"
        for thread, changed, request, head in self.database.query(sql, (job,)):
            return Pending(job, thread, changed, decode(request, type=Order), head is not None)
        return None

    def progress(self, jobs: Sequence[str]) -> dict[str, tuple[int, bool]]:
        """For each job that exists, how many stream parts it has written and whether it is over."""
        found: dict[str, tuple[int, bool]] = {}
        for start in range(0, len(jobs), _PAGE):
            page = jobs[start : start + _PAGE]
            marks = ", ".join("?" * len(page))
            sql = f"select id, events, outcome is not null from plait_jobs where id in ({marks})"
            found |= {job: (events, bool(over)) for job, events, over in self.database.query(sql, page)}
        return found

    def parts(self, job: str, after: int) -> list[Tree]:
        """Some of the stream parts that follow the first `after`."""
        sql = f"select upto, body from plait_job_events where job = ? and upto > ? order by upto limit {_EVENT_ROWS}"
        rows = self.database.query(sql, (job, after))
        return [part for upto, body in rows for part in decode(body)[after - upto :]]

    def outcome(self, job: str) -> Outcome:
        sql = "select outcome from plait_jobs where id = ? and outcome is not null"
        for (body,) in self.database.query(sql, (job,)):
            return decode(body, type=Outcome)
        raise RemoteError(
            f"There is no run {job!r} in {self.database.label}. A run is kept for a day after it ends; "
            "its thread is kept for good, so use get_state."
        )

    def drop_parts(self, job: str) -> None:
        with self.database.transaction(durable=False) as transaction:
            transaction.execute("delete from plait_job_events where job = ?", (job,))

    def older_than(self, seconds: float, *, over: bool) -> list[str]:
        sql = f"select id from plait_jobs where changed < ? and outcome is {'not' * over} null limit {_PAGE}"
        return [job for (job,) in self.database.query(sql, (_now() - int(seconds * 1000),))]

    def delete(self, jobs: Sequence[str]) -> None:
        """Forget jobs that are over."""
        rows = [(job,) for job in sorted(jobs)]
        with self.database.transaction(durable=False) as transaction:
            transaction.executemany("delete from plait_jobs where id = ?", rows)
            transaction.executemany("delete from plait_job_events where job = ?", rows)
